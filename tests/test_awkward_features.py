"""Features with copies, tiny classes or outliers, and those of a model that has seen the labels."""

import numpy as np
import pytest
from support import INPUTS, f1, outside

import cl_fast
from cl_fast import InputError, out_of_sample_probs
from cl_fast._synthetic import planted_features

LABELS, FEATURES, TRUTH = planted_features(3000, 16, 4)


@pytest.mark.parametrize("rounding", [0, 1e-6, 1e-3])
def test_copies_do_not_vouch_for_a_wrong_label(rounding):
    folder = outside(INPUTS / "copies")
    labels, features, truth = (np.load(folder / f"{name}.npy") for name in ("labels", "embeddings", "true_labels"))
    features = features * (1 + rounding * np.random.default_rng(0).standard_normal(features.shape))
    mask = cl_fast.audit(labels, features=features).mask
    assert np.count_nonzero(mask & (labels != truth)) >= 40


def test_the_order_of_the_rows_changes_no_probability():
    rows = np.random.default_rng(0).integers(3000, size=3000)  # with copies
    order = LABELS[rows].argsort()
    probs = out_of_sample_probs(LABELS[rows], FEATURES[rows])
    np.testing.assert_allclose(out_of_sample_probs(LABELS[rows[order]], FEATURES[rows[order]]), probs[order], atol=1e-4)


def test_many_copies_of_one_row_do_no_harm():
    labels = np.append(LABELS, np.zeros(2000, int))
    features = np.vstack([FEATURES, np.tile(FEATURES[TRUTH == 0].mean(axis=0), (2000, 1))])
    mask = cl_fast.audit(labels, features=features).mask
    assert f1(mask, np.append(LABELS != TRUTH, np.zeros(2000, bool))) > 85


def test_a_few_distinct_rows_need_groups():
    one_hot = np.eye(4)[TRUTH]
    with pytest.raises(InputError, match=r"only 4 distinct rows.*fold_by"):
        cl_fast.audit(LABELS, features=one_hot)
    assert f1(cl_fast.audit(LABELS, features=one_hot, fold_by=np.arange(3000)).mask, LABELS != TRUTH) > 95


@pytest.mark.parametrize("size", [1, 3, 4])
@pytest.mark.parametrize("method", ["prune_by_noise_rate", "predicted_neq_given", "posterior"])
def test_a_class_that_is_too_small_to_judge_is_not_flagged(size, method, tmp_path, shrink):
    kept = (LABELS != 3) & (TRUTH != 3)
    kept[np.flatnonzero((LABELS == 3) & (TRUTH == 3))[:size]] = True
    labels = np.array(["ant", "bee", "cat", "dog"])[LABELS[kept]]
    shrink(500)
    result = cl_fast.audit(labels, features=FEATURES[kept], method=method)
    assert not result.mask[labels == "dog"].any()
    assert "dog" not in result.issues["suggested_label"].to_pylist()
    assert f1(result.mask, (LABELS != TRUTH)[kept]) > 85
    result.save(tmp_path)
    assert "1 class is too small to judge" in str(cl_fast.load(tmp_path))


def test_nor_is_a_class_that_lies_in_one_group():
    groups = np.where(LABELS == 2, 0, np.arange(3000))
    result = cl_fast.audit(LABELS, features=FEATURES, fold_by=groups)
    assert not result.mask[LABELS == 2].any()
    assert "no row of theirs is flagged: 2." in str(result)


def test_classes_that_are_all_too_small_are_refused():
    with pytest.raises(InputError, match="too small to judge"):
        cl_fast.audit(np.arange(3000) // 4, features=FEATURES)


@pytest.mark.parametrize(("cells", "value"), [(7, 1e9), (7, 3e38), (np.s_[::100, 3], -999), (np.s_[5:60:9, ::2], -999)])
def test_outliers_do_not_spoil_the_model(cells, value):
    features = np.hstack([FEATURES, np.zeros((3000, 1), np.float32)])
    features[cells] = value
    result = cl_fast.audit(LABELS, features=features)
    assert f1(result.mask, LABELS != TRUTH) > 92
    assert "far outside their usual range" in str(result)


def test_a_rare_class_that_lies_far_out_is_still_seen():
    rng = np.random.default_rng(0)
    truth = rng.random(10_000) < 0.02
    features = rng.standard_normal((10_000, 8))
    features[truth, 0] += 1000
    labels = truth ^ (np.arange(10_000) < 20)
    assert f1(cl_fast.audit(labels, features=features).mask, labels != truth) > 90


def test_clipping_hides_no_infinity():
    features = FEATURES.copy()
    features[7] = 1e9
    features[9, 0] = np.inf
    assert cl_fast.audit(LABELS, features=features, on_invalid="skip").n_skipped == 1


def test_the_outputs_of_a_model_that_saw_the_labels_are_pointed_out():
    rng = np.random.default_rng(0)
    last_layer = 8 * np.eye(4)[LABELS] + rng.standard_normal((3000, 4))
    probs = 0.9 * np.eye(4)[LABELS] + 0.025
    probs[:60] = np.roll(0.24 + 0.04 * np.eye(4)[LABELS[:60]], 1, axis=1)  # 98% agree
    for result in (cl_fast.audit(LABELS, features=last_layer), cl_fast.audit(LABELS, probs)):
        assert "a model that saw these labels" in str(result).splitlines()[1]
    assert "saw these labels" not in str(cl_fast.audit(LABELS, features=FEATURES))
