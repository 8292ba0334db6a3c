"""Copies of a row do not vouch for its label."""

import numpy as np
import pytest
from support import INPUTS, f1, outside

import cl_fast
from cl_fast import InputError, out_of_sample_probs
from tests.features.planted_rows import FEATURES, LABELS, TRUTH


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
