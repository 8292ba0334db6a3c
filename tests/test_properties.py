"""The audit against itself, under changes that must not matter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle_checks import DATA_SETS, SETTINGS, run, tiny_sets
from support import METHODS, assert_same, shrunk

import cl_fast
from cl_fast._synthetic import planted


@given(tiny_sets(), st.sampled_from(METHODS), st.randoms())
def test_the_order_of_rows_changes_no_estimate(data, method, random):
    labels, probs = data
    order = random.sample(range(len(labels)), len(labels))
    one, other = (run(labels[rows], probs[rows], method=method, scores=True) for rows in (slice(None), order))
    assert one.thresholds.tobytes() == other.thresholds.tobytes()
    assert np.array_equal(one.confident_joint, other.confident_joint)
    assert np.array_equal(one.scores[order], other.scores)


@pytest.mark.slow
@given(DATA_SETS, SETTINGS, st.integers(0, 100))
def test_layout_width_threads_and_blocks_change_no_bit(data, settings, seed):
    labels, probs = data
    expected = {method: run(labels, probs.astype(np.float64), method=method, **settings) for method in METHODS}
    shuffled = np.random.default_rng(seed).random(probs.shape).argsort(axis=1)
    order = np.take_along_axis(shuffled, (np.take_along_axis(probs, shuffled, 1) == 0).argsort(1, kind="stable"), 1)
    classes = order[:, : max(np.count_nonzero(probs, axis=1).max(), 2)]
    sparse = {"top_classes": classes, "n_classes": probs.shape[1]}
    values = np.take_along_axis(probs, classes, 1)
    with shrunk(len(labels) // 2 + 1):
        for method in METHODS:
            assert_same(run(labels, probs, method=method, threads=3, **settings), expected[method])
            assert_same(run(labels, values, method=method, **sparse, **settings), expected[method])


def test_inputs_are_not_written_to():
    labels, probs, _ = planted(2000, 10)
    before = labels.tobytes(), probs.tobytes()
    for method in METHODS:
        run(labels, probs, method=method, ignore_label=3, on_invalid="skip")
    assert (labels.tobytes(), probs.tobytes()) == before
    assert labels.flags.writeable
    assert probs.flags.writeable


@pytest.mark.parametrize("method", METHODS)
def test_negative_zero_is_zero(method):
    labels, probs = np.array([0, 0, 0, 1, 1, 1, 1]), np.eye(2, dtype=np.float32)[[0, 0, 0, 1, 1, 1, 0]]
    plain, negative = (
        cl_fast.audit(labels, each, method=method).mask for each in (probs, np.where(probs, probs, -0.0))
    )
    assert np.array_equal(plain, negative)
