"""What `CleanLearning` finds and learns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from support import lib

from cl_fast import InputError, count
from cl_fast.classification import CleanLearning
from tests.compat.blobs import TRUTH, X, Y

cleanlab = pytest.importorskip("cleanlab.classification", reason="needs the extra 'test'")
pytestmark = pytest.mark.filterwarnings("ignore")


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


def test_headings_with_a_prefix_are_matched():
    frame = pd.DataFrame((np.eye(3)[TRUTH] * 0.7 + 0.1)[:, ::-1], columns=["p_cow", "p_bee", "p_ant"])
    issues = CleanLearning().find_label_issues(labels=np.array(["ant", "bee", "cow"])[Y], pred_probs=frame)
    assert np.array_equal(issues["is_label_issue"], Y != TRUTH)


def test_words_go_from_cross_validation_into_an_audit():
    audit, words = lib("cl_fast").audit, np.array(["owl", "ant", "bee"])[Y]
    probs = count.estimate_cv_predicted_probabilities(X, words, seed=0)
    assert np.array_equal(audit(words, probs).mask, audit(words, np.asarray(probs), class_names="sorted").mask)
    assert type(probs.sum(axis=1)) is np.ndarray
    with pytest.raises(InputError, match="class_names"):
        audit(words, probs[:, ::-1])
