"""Counts and sums stay exact where plain integers would overflow."""

from fractions import Fraction

import numpy as np
import pytest

import cl_fast
from cl_fast._reduce.counts import Counts


def test_calibration_is_exact_past_64_bit_products():
    counts = Counts.from_dense([[2**39 + 1, 2**38 + 3], [1, 2]]).scaled(np.array([2**40 - 1, 4]))
    assert counts.diagonal[0] == round(Fraction((2**39 + 1) * (2**40 - 1), 3 * 2**38 + 4))
    assert counts.given_sizes.tolist() == [2**40 - 1, 4]


def test_threshold_sums_do_not_overflow():
    """Each row adds almost 2**40 to one 64-bit counter, which has room for 2**23 of them."""
    n_rows, value = 2**23 + 2**20, 1 - 2.0**-50
    labels, probs = np.zeros(n_rows, np.int8), np.broadcast_to(value, (n_rows, 1))
    sums = cl_fast.ThresholdAccumulator(17).update(labels, probs, top_classes=labels[:, None], threads=1)
    assert sums.finish()[0] == pytest.approx(value, abs=1e-15)
