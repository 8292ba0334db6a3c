"""Outliers among the features do not spoil the model."""

import numpy as np
import pytest
from support import f1

import cl_fast
from tests.features.planted_rows import FEATURES, LABELS, TRUTH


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
