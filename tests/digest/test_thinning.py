"""Rows that are thinned to their large values give the result of whole rows."""

import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle_checks import DATA_SETS, SETTINGS, check_against_oracle, drawn_settings, run
from support import METHODS, PAPER_METHODS, assert_same, shrunk

from cl_fast._digest import thinning
from cl_fast._read import description
from cl_fast._synthetic import planted

N_SEEDS = int(os.environ.get("CL_FAST_SEEDS", 80))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n_classes", "accuracy"), [(150, 0.94), (150, 0.3), (2, 0.9), (20, 0.94), (20, 0.2)])
def test_thinned_rows_give_the_same_result(method, n_classes, accuracy, monkeypatch):
    labels, probs, _ = planted(6000, n_classes, accuracy=accuracy)
    expected = run(labels, probs, method=method, scores=True)
    monkeypatch.setattr(thinning, "is_worth_thinning", lambda _: True)
    monkeypatch.setattr(description, "BLOCK_ROWS", 2500)
    result = run(labels, probs, method=method, scores=True)
    assert_same(result, expected)
    assert np.array_equal(result.scores, expected.scores)


@given(DATA_SETS, SETTINGS, st.integers(1, 4), st.integers(1, 3))
def test_the_oracle_holds_for_input_that_is_read_once(data, settings, n_blocks, threads):
    """Fortran order has to be copied, so it is thinned, and shared out among threads."""
    labels, probs = data
    with shrunk(len(labels) // n_blocks + 1):
        for method in PAPER_METHODS:
            check_against_oracle(labels, np.asfortranarray(probs, np.float32), method, settings, threads=threads)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_threshold_below_the_level_of_a_block(dtype, shrink):
    """Class 0 is sure in the first block and unsure later, so rivals that looked weak there are confident."""
    labels, probs, _ = planted(8000, 3, dtype)
    labels[2000:], probs[2000:7000] = 0, (0.02, 0.49, 0.49)
    labels[5], probs[5], probs[6, 1] = -1, np.nan, -0.0
    expected = run(labels, probs, ignore_label=-1)
    shrink(2000)
    assert_same(run(labels, np.asfortranarray(probs), ignore_label=-1, threads=2), expected)


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [64, 777, 3000])
def test_logits_that_are_thinned_as_they_are_read(n_classes, monkeypatch):
    labels, probs, _ = planted(3000, n_classes, accuracy=0.8)
    labels[::50] = -1
    options = {"logits": True, "ignore_label": -1, "scores": True}
    result = run(labels, np.log(probs), **options)
    monkeypatch.setattr(thinning, "is_worth_thinning", lambda _: False)
    expected = run(labels, np.log(probs), **options)
    assert_same(result, expected)
    assert np.array_equal(result.scores, expected.scores, equal_nan=True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(N_SEEDS // 4))
def test_thinned_rows_equal_the_oracle(seed, shrink, monkeypatch):
    rng = np.random.default_rng(seed)
    labels, probs, _ = planted(1500, 70, noise=rng.choice([0.1, 0.6]), accuracy=rng.choice([0.9, 0.999]), seed=seed)
    probs = np.round(probs.astype(np.float64) ** 2 * 2**10) / 2**10 - rng.choice([0, 2**-8]) * (
        rng.random(probs.shape) < 0.02
    )
    probs[probs.max(axis=1) <= 0, 0] = 1
    monkeypatch.setattr(thinning, "is_worth_thinning", lambda _: True)
    shrink(600)
    for method in PAPER_METHODS:
        check_against_oracle(labels, probs, method, drawn_settings(seed))
