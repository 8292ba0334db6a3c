"""`CleanLearning` works with scikit-learn's tools, and with other models and forms of data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator
from support import lib

from cl_fast import InputError
from cl_fast.classification import CleanLearning
from tests.compat.blobs import TRUTH, X, Y

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.slow
def test_check_estimator():
    results = check_estimator(CleanLearning(seed=0))
    assert sum(result["status"] == "passed" for result in results) > 45
    of_weights = {result["check_name"]: result["status"] for result in results if "weight" in result["check_name"]}
    assert of_weights["check_sample_weight_equivalence_on_dense_data"] == "passed"
    assert set(of_weights.values()) == {"passed"}


@pytest.mark.parametrize(
    "form", [coo_matrix, np.ndarray.tolist, lambda X: pd.DataFrame(X, np.arange(600)[::-1], ["a", "b"])]
)
def test_feature_forms_and_string_labels(form):
    names = np.array(["ant", "bee", "cow"])
    model = pickle.loads(pickle.dumps(CleanLearning(seed=0).fit(form(X), pd.Series(names[Y]))))
    assert np.array_equal(model.predict(form(X)), names[CleanLearning(seed=0).fit(X, Y).predict(X)])
    assert set(model.get_label_issues()["predicted_label"]) == set(names)


def test_weights_reach_the_last_step_of_a_pipeline():
    piped = CleanLearning(make_pipeline(FunctionTransformer(), LogisticRegression()), seed=0).fit(X, Y)
    kept = ~piped.label_issues_mask
    by_hand = LogisticRegression().fit(X[kept], Y[kept], sample_weight=piped.class_weights_[Y[kept]])
    np.testing.assert_allclose(piped.clf_[-1].coef_, by_hand.coef_)
    assert CleanLearning(KNeighborsClassifier(), seed=0).fit(X, Y).score(X, TRUTH) > 0.9
    with pytest.raises(InputError, match="takes none"):
        CleanLearning(KNeighborsClassifier()).fit(X, Y, sample_weight=np.ones(600))


@pytest.mark.slow
def test_grid_search():
    grid = {"clf__C": [0.001, 1], "find_label_issues_kwargs": [None, {"filter_by": "posterior"}]}
    assert (
        GridSearchCV(CleanLearning(LogisticRegression(), seed=0), grid, cv=2, error_score="raise")
        .fit(X, Y)
        .score(X, TRUTH)
        > 0.9
    )


def test_a_pipeline_that_resamples():
    steps = lib("imblearn.over_sampling").SMOTE(random_state=0), LogisticRegression()
    model = CleanLearning(lib("imblearn.pipeline").make_pipeline(*steps), seed=0)
    assert model.fit(X, Y).score(X, TRUTH) > 0.9


class Plain:
    """A model that is no scikit-learn estimator."""

    def fit(self, X, y):
        self.means = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])

    def predict_proba(self, X):
        nearness = np.exp(-((X[:, None] - self.means) ** 2).sum(axis=2))
        return nearness / nearness.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


class Scored(Plain):
    def score(self, X, y):
        return -7.0


def test_models_that_are_not_scikit_learns():
    given = Plain()
    assert CleanLearning(given, seed=0).fit(X, Y).score(X, TRUTH) > 0.95
    assert not hasattr(given, "means")
    assert CleanLearning(Scored(), seed=0).fit(X, Y).score(X, TRUTH) == -7.0


def test_a_model_that_is_fitted_already():
    fitted = LogisticRegression().fit(X, Y)
    model = CleanLearning(fitted)
    assert np.array_equal(model.predict(X), fitted.predict(X))
    assert np.array_equal(model.classes_, fitted.classes_)
    assert model.score(X, Y, sample_weight=Y + 1) == fitted.score(X, Y, sample_weight=Y + 1)
    with pytest.raises(lib("sklearn.exceptions").NotFittedError):
        CleanLearning(LogisticRegression()).predict(X)


def test_a_search_over_the_default_model():
    search = lib("sklearn.model_selection").GridSearchCV(CleanLearning(seed=0), {"clf__C": [1e-9, 3.0]}, cv=2).fit(X, Y)
    assert search.best_params_["clf__C"] == search.best_estimator_.clf_.C
    assert len(set(search.cv_results_["mean_test_score"])) == 2


def test_sample_weight_is_a_parameter_that_can_be_routed():
    sklearn, weights = lib("sklearn"), np.where(Y == 0, 50.0, 1.0)
    assert lib("sklearn.utils.validation").has_fit_parameter(CleanLearning(), "sample_weight")
    with sklearn.config_context(enable_metadata_routing=True):
        step = CleanLearning(seed=0).set_fit_request(sample_weight=True)
        routed = lib("sklearn.pipeline").make_pipeline(step).fit(X, Y, sample_weight=weights)
    direct = CleanLearning(seed=0).fit(X, Y, sample_weight=weights)
    assert np.array_equal(routed[-1].clf_.coef_, direct.clf_.coef_)
    assert not np.allclose(direct.clf_.coef_, CleanLearning(seed=0).fit(X, Y).clf_.coef_)


def test_a_data_set_of_the_users_own_keeps_its_type():
    class Rows:
        def __init__(self, values):
            self.values = values

        def __len__(self):
            return len(self.values)

        def __getitem__(self, rows):
            return Rows(self.values[rows])

    class OfRows(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X.values, y, sample_weight)

        def predict_proba(self, X):
            return super().predict_proba(X.values)

    values = np.random.default_rng(0).normal(size=(200, 3))
    labels = (values[:, 0] > 0) ^ (np.arange(200) % 10 == 0)
    own, plain = CleanLearning(OfRows(), seed=0), CleanLearning(LogisticRegression(), seed=0)
    assert own.fit(Rows(values), labels).get_label_issues().equals(plain.fit(values, labels).get_label_issues())
