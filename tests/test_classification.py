import pickle

import numpy as np
import pytest

cleanlab = pytest.importorskip("cleanlab.classification", reason="needs the extra 'test'")

import pandas as pd  # noqa: E402
from scipy.sparse import coo_matrix  # noqa: E402
from sklearn.datasets import load_digits, make_blobs  # noqa: E402
from sklearn.linear_model import LogisticRegression  # noqa: E402
from sklearn.model_selection import GridSearchCV, train_test_split  # noqa: E402
from sklearn.neighbors import KNeighborsClassifier  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import FunctionTransformer  # noqa: E402
from sklearn.utils.estimator_checks import check_estimator  # noqa: E402
from support import lib  # noqa: E402

from cl_fast import InputError, count  # noqa: E402
from cl_fast.classification import CleanLearning  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")
X, TRUTH = make_blobs(600, centers=3, cluster_std=0.7, random_state=0)
Y = np.where(np.arange(600) % 7 == 0, (TRUTH + 1) % 3, TRUTH)


@pytest.mark.slow
def test_check_estimator():
    results = check_estimator(CleanLearning(seed=0))
    assert sum(result["status"] == "passed" for result in results) > 45
    of_weights = {result["check_name"]: result["status"] for result in results if "weight" in result["check_name"]}
    assert of_weights["check_sample_weight_equivalence_on_dense_data"] == "passed"
    assert set(of_weights.values()) == {"passed"}


@pytest.mark.slow
def test_against_cleanlab():
    ours, theirs = CleanLearning(seed=0).fit(X, labels=Y), cleanlab.CleanLearning(seed=0).fit(X, Y)
    pd.testing.assert_frame_equal(ours.get_label_issues(), theirs.get_label_issues())
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    for name in ("confident_joint", "noise_matrix", "inverse_noise_matrix", "py", "ps", "sample_weight", "num_classes"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name))
    for name in ("noise_matrix", "inverse_noise_matrix"):
        given = {name: np.full((3, 3), 0.1) + 0.7 * np.eye(3)}
        ours, theirs = CleanLearning(seed=0).fit(X, Y, **given), cleanlab.CleanLearning(seed=0).fit(X, Y, **given)
        np.testing.assert_allclose(ours.sample_weight, theirs.sample_weight)


@pytest.mark.parametrize("noise", [0.2, 0.4])
@pytest.mark.slow
def test_digits(noise):
    features, truth = load_digits(return_X_y=True)
    scores = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        train, test, labels, test_labels = train_test_split(features / 16, truth, random_state=seed)
        labels = (labels + (rng.random(len(labels)) < noise) * rng.integers(1, 4, len(labels))) % 10
        reference = cleanlab.CleanLearning(seed=seed, find_label_issues_kwargs={"n_jobs": 1})
        models = LogisticRegression(), reference, CleanLearning(seed=seed)
        scores.append([model.fit(train, labels).score(test, test_labels) for model in models])
    plain, theirs, ours = np.mean(scores, axis=0)
    assert ours > plain
    assert ours > theirs - 0.005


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


def test_classes_with_fewer_rows_than_folds_are_kept():
    labels = Y * 10
    labels[:3] = 7, 8, 8
    model = CleanLearning(seed=0).fit(X, labels)
    assert model.classes_.tolist() == [0, 7, 8, 10, 20]
    assert np.isfinite(model.class_weights_).all()


def test_given_probabilities_and_issues():
    probs = np.eye(4)[TRUTH] * 0.8 + 0.05  # with a class that has no rows
    model = CleanLearning().fit(X, Y, pred_probs=probs)
    assert np.array_equal(model.label_issues_mask, Y != TRUTH)
    for issues in (model.get_label_issues(), Y != TRUTH, np.flatnonzero(Y != TRUTH)):
        assert np.array_equal(CleanLearning().fit(X, Y, label_issues=issues).label_issues_mask, Y != TRUTH)
    with pytest.raises(InputError, match="distinct row numbers"):
        CleanLearning().fit(X, Y, label_issues=(Y != TRUTH).astype(int))
    frame = pd.DataFrame(probs[:, [0, 2, 1]], columns=list("021"))
    assert np.array_equal(CleanLearning().find_label_issues(labels=Y, pred_probs=frame)["is_label_issue"], Y != TRUTH)
    model.save_space()
    assert model.get_label_issues() is None


def test_pulearning_trusts_one_label():
    labels = np.minimum(Y, 1)
    flagged = CleanLearning(seed=0, pulearning=1).fit(X, labels).label_issues_mask
    assert set(labels[flagged]) == {0}


@pytest.mark.slow
def test_grid_search():
    grid = {"clf__C": [0.001, 1], "find_label_issues_kwargs": [None, {"filter_by": "posterior"}]}
    assert (
        GridSearchCV(CleanLearning(LogisticRegression(), seed=0), grid, cv=2, error_score="raise")
        .fit(X, Y)
        .score(X, TRUTH)
        > 0.9
    )


def test_multi_label_is_refused():
    with pytest.raises(InputError, match="multi-label"):
        CleanLearning().fit(X, np.eye(3)[Y])


def test_a_junk_class_does_no_harm():
    features, truth = load_digits(return_X_y=True)
    scores = []
    for seed in range(5):
        train, test, labels, test_labels = train_test_split(features / 16, truth, random_state=seed)
        labels[:12] = 10
        models = LogisticRegression(), CleanLearning(seed=seed)
        scores.append([model.fit(train, labels).score(test, test_labels) for model in models])
        assert models[1].class_weights_.max() <= 12**0.5
    plain, cleaned = np.mean(scores, axis=0)
    assert cleaned >= plain - 0.002


@pytest.mark.parametrize(("marker", "option"), [(-1, -1), (-100, [-100]), (np.nan, None), (None, None)])
def test_unlabelled_rows(marker, option):
    known = np.arange(600) % 5 > 0
    labels = np.where(known, Y, marker)
    with pytest.raises(InputError, match="ignore_label"):
        CleanLearning().fit(X, labels)
    with pytest.raises(InputError, match="ignore_label"):
        count.estimate_cv_predicted_probabilities(X, labels)
    model, expected = CleanLearning(seed=0, ignore_label=option).fit(X, labels), CleanLearning(seed=0)
    np.testing.assert_allclose(model.predict_proba(X), expected.fit(X[known], Y[known]).predict_proba(X))
    assert np.array_equal(np.flatnonzero(model.label_issues_mask), np.flatnonzero(known)[expected.label_issues_mask])
    joint, probs = count.estimate_confident_joint_and_cv_pred_proba(X, labels, seed=0, ignore_label=option)
    assert np.array_equal(joint, expected.confident_joint)
    assert (probs.argmax(axis=1) == TRUTH)[~known].mean() > 0.9


def test_minus_one_can_be_a_class():
    assert CleanLearning(seed=0, ignore_label=None).fit(X, Y - 1).classes_.tolist() == [-1, 0, 1]
    assert CleanLearning(seed=0).fit(X, np.where(Y, 1, -1)).classes_.tolist() == [-1, 1]


def test_a_pipeline_that_resamples():
    steps = lib("imblearn.over_sampling").SMOTE(random_state=0), LogisticRegression()
    model = CleanLearning(lib("imblearn.pipeline").make_pipeline(*steps), seed=0)
    assert model.fit(X, Y).score(X, TRUTH) > 0.9


def test_headings_with_a_prefix_are_matched():
    frame = pd.DataFrame((np.eye(3)[TRUTH] * 0.7 + 0.1)[:, ::-1], columns=["p_cow", "p_bee", "p_ant"])
    issues = CleanLearning().find_label_issues(labels=np.array(["ant", "bee", "cow"])[Y], pred_probs=frame)
    assert np.array_equal(issues["is_label_issue"], Y != TRUTH)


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


def test_words_go_from_cross_validation_into_an_audit():
    audit, words = lib("cl_fast").audit, np.array(["owl", "ant", "bee"])[Y]
    probs = count.estimate_cv_predicted_probabilities(X, words, seed=0)
    assert np.array_equal(audit(words, probs).mask, audit(words, np.asarray(probs), class_names="sorted").mask)
    assert type(probs.sum(axis=1)) is np.ndarray
    with pytest.raises(InputError, match="class_names"):
        audit(words, probs[:, ::-1])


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
