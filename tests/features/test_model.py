"""The model on features: what its probabilities may depend on, and their quality."""

from functools import partial

import numpy as np
import pytest
from support import EVAL, f1, load_real, outside

import cl_fast
from cl_fast import InputError, out_of_sample_probs
from cl_fast._describe.inputs import describe
from cl_fast._engines.local import LocalEngine
from cl_fast._features import fitting
from cl_fast._features.discriminants import Axes, Discriminants
from cl_fast._features.folds import N_FOLDS, folds_of
from cl_fast._features.moments import GatherMoments
from cl_fast._features.preparation import Preparation, flat_values
from cl_fast._options import InputOptions, Inputs
from cl_fast._synthetic import planted_features
from cl_fast._tasks.classification import Classification
from tests.features.planted_rows import FEATURES, LABELS, TRUTH


def folds_by_value(features):
    width = features.shape[1]
    return folds_of(Preparation(0).hashes(flat_values(features, "", width), width), range(len(features)), None, 0)


def test_the_audit_is_that_of_the_probabilities(probs, expected, tmp_path):
    assert expected.issues.equals(cl_fast.audit(LABELS, probs).issues)
    assert f1(expected.mask, LABELS != TRUTH) > 90
    assert expected.summary["agreement"] == pytest.approx(np.mean(probs.argmax(axis=1) == LABELS))
    expected.save(tmp_path)
    assert f"16 features. It agrees with {expected.summary['agreement']:.1%}" in str(cl_fast.load(tmp_path))
    assert "weak" not in str(expected)


@pytest.mark.parametrize("n_classes", [3, 40])
def test_discriminants_equal_a_naive_version(n_classes, shrink):
    labels, features, _ = planted_features(2000, 8, n_classes)
    features = features * np.logspace(-3, 3, 8) + 1e5 * np.arange(8)
    shrink(300)
    description = describe(Classification(), Inputs(labels, features), InputOptions(are_features=True, threads=3))
    [gathered] = LocalEngine(description).reduce(GatherMoments(description.coder, n_classes, Preparation(0), 1.0))
    axes = Axes.of(gathered.moments)
    model = Discriminants(gathered.moments, axes).shrunk(0.3)
    folds = folds_by_value(features)
    logits = model.held_out((features - gathered.moments.centre - axes.mean) @ axes.rotation, folds)
    rows = (features - features.mean(axis=0)) / features.std(axis=0)
    for fold in range(N_FOLDS):
        classes = [rows[(folds != fold) & (labels == label)] for label in range(n_classes)]
        means = np.array([each.mean(axis=0) for each in classes])
        between = sum(len(each) * np.outer(mean, mean) for each, mean in zip(classes, means, strict=True))
        weights = np.linalg.inv((rows.T @ rows - between) / 2000 + 0.3 * np.eye(8)) @ means.T
        naive = rows[folds == fold] @ weights - np.diag(means @ weights) / 2
        np.testing.assert_allclose(logits[folds == fold], naive, atol=1e-3)


def test_no_row_depends_on_its_own_label(monkeypatch):
    """With more features than rows, a model that had seen a label would repeat it."""
    labels, features, _ = planted_features(200, 300, 4, separation=12)
    before, unchanged = out_of_sample_probs(labels, features), 0
    for row in range(20):
        after = out_of_sample_probs(np.where(np.arange(200) == row, (labels + 1) % 4, labels), features)
        unchanged += np.array_equal(after[row], before[row])
        assert not np.array_equal(after, before)
    assert unchanged >= 7  # the other flips moved a shared setting

    # With those held still, all of a fold's labels can change.
    fixed = fitting.Calibration(loss=0.0, scale=1.0, noise=0.1)
    monkeypatch.setattr(fitting, "calibrate", lambda *_: fixed)
    monkeypatch.setattr(fitting, "SHARES", (1.0,))
    in_fold = folds_by_value(features) == 2
    before, after = (out_of_sample_probs(each, features) for each in (labels, (labels + in_fold) % 4))
    assert np.array_equal(after[in_fold], before[in_fold])


@pytest.mark.slow
@pytest.mark.parametrize(("n_rows", "n_features", "n_classes"), [(4000, 20, 2), (400, 600, 4), (3000, 64, 50)])
def test_random_labels_agree_by_chance(n_rows, n_features, n_classes):
    labels = np.random.default_rng(0).integers(n_classes, size=n_rows)
    probs = out_of_sample_probs(labels, planted_features(n_rows, n_features, n_classes)[1])
    assert abs(np.mean(probs.argmax(axis=1) == labels) - 1 / n_classes) < 3.5 * (1 / n_classes / n_rows) ** 0.5
    assert probs.max(axis=1).mean() < 1 / n_classes + 0.1


def test_a_weak_model_shows():
    labels, features, _ = planted_features(5000, 8, 3, separation=1)
    assert "The model is weak" in str(cl_fast.audit(labels, features=features))
    with pytest.raises(InputError, match="features predicts the labels no better than chance"):
        cl_fast.audit(np.roll(labels, 1), features=features)


@pytest.mark.parametrize("as_group", [lambda numbers: numbers, lambda numbers: [f"patient {each}" for each in numbers]])
def test_fold_by_keeps_similar_rows_from_vouching_for_each_other(as_group):
    rng, groups = np.random.default_rng(0), np.arange(1500) % 300
    labels, features = rng.integers(2, size=300)[groups], rng.standard_normal((300, 400))[groups]
    features += rng.standard_normal(features.shape) / 5
    assert np.mean(out_of_sample_probs(labels, features).argmax(axis=1) == labels) > 0.9
    assert np.mean(out_of_sample_probs(labels, features, fold_by=as_group(groups)).argmax(axis=1) == labels) < 0.6


def test_the_seed_alone_decides_the_folds(probs, shrink):
    assert np.array_equal(out_of_sample_probs(LABELS, FEATURES), probs)
    assert abs(out_of_sample_probs(LABELS, FEATURES, seed=1) - probs).max() > 0.01
    shrink(170)
    np.testing.assert_allclose(out_of_sample_probs(LABELS, FEATURES, threads=3), probs, atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda features: features * np.logspace(-6, 6, 16),
        lambda features: features.astype(np.float64) + 1e9,
        lambda features: np.hstack([features, np.full((3000, 3), 0.1), np.zeros((3000, 2))]),
    ],
)
def test_scales_offsets_and_constants_change_only_the_folds(change):
    same_folds = partial(out_of_sample_probs, LABELS, fold_by=np.arange(3000))
    assert abs(same_folds(change(FEATURES)) - same_folds(FEATURES)).mean() < 0.002


@pytest.mark.slow
def test_real_embeddings_do_as_well_as_tuned_logistic_regression():
    gains = []
    for name in ("banking77-instance15", "banking77-similar20", "banking77-uniform10", "labelme", "sentiment", "sms"):
        labels, probs, truth = load_real(name, ("labels", "pred_probs", "true_labels"))
        ours = cl_fast.audit(labels, features=outside(EVAL / name.partition("-")[0]) / "embeddings.npy")
        gains.append(f1(ours.mask, labels != truth) - f1(cl_fast.audit(labels, probs).mask, labels != truth))
    assert np.mean(gains) >= 0
    assert min(gains) >= -3


def test_the_outputs_of_a_model_that_saw_the_labels_are_pointed_out():
    rng = np.random.default_rng(0)
    last_layer = 8 * np.eye(4)[LABELS] + rng.standard_normal((3000, 4))
    probs = 0.9 * np.eye(4)[LABELS] + 0.025
    probs[:60] = np.roll(0.24 + 0.04 * np.eye(4)[LABELS[:60]], 1, axis=1)  # 98% agree
    for result in (cl_fast.audit(LABELS, features=last_layer), cl_fast.audit(LABELS, probs)):
        assert "a model that saw these labels" in str(result).splitlines()[1]
    assert "saw these labels" not in str(cl_fast.audit(LABELS, features=FEATURES))
