"""Classes that are too small to judge are not flagged, and do no harm."""

import numpy as np
import pytest
from support import f1

import cl_fast
from cl_fast import InputError
from tests.features.planted_rows import FEATURES, LABELS, TRUTH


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


def test_tiny_classes_do_no_harm(expected):
    labels = LABELS.copy()
    labels[:3] = 4, 5, 5
    result = cl_fast.audit(labels, features=FEATURES)
    assert np.count_nonzero(result.mask != expected.mask) < 10
    assert not result.mask[0]
