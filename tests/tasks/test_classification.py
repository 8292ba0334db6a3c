"""Rows with one label each: every method against the oracle."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle_checks import SETTINGS, check_against_oracle, run, tiny_sets
from support import PAPER_METHODS, awkward, shrunk, tied

import cl_fast


@given(tiny_sets(), SETTINGS)
def test_every_method_equals_the_oracle(data, settings):
    for method in PAPER_METHODS:
        check_against_oracle(*data, method, settings)


@given(st.integers(0, 10**6).map(awkward), SETTINGS, st.integers(1, 6), st.integers(1, 3))
def test_the_oracle_holds_in_any_blocks_and_threads(data, settings, n_blocks, threads):
    labels, probs = data
    with shrunk(len(labels) // n_blocks + 1):
        for method in PAPER_METHODS:
            check_against_oracle(labels, probs.astype(np.float32), method, settings, threads=threads)


@pytest.mark.parametrize("method", PAPER_METHODS)
@pytest.mark.parametrize("levels", [1, 8, 2**20])
def test_inputs_large_enough_for_histograms_and_threads(method, levels):
    check_against_oracle(*tied(120_000, 5, levels), method, {"threshold": 90} if levels == 8 else {})


def test_identical_rows_fill_quotas_exactly_from_the_lowest_row():
    labels = np.repeat([0, 0, 1], [6000, 4000, 5000])
    probs = np.repeat([[0.9, 0.1], [0.1, 0.9], [0.1, 0.9]], [6000, 4000, 5000], axis=0)
    assert np.array_equal(np.flatnonzero(run(labels, probs, frac_noise=0.25).mask), np.arange(6000, 7000))


def test_the_two_collision_rules():
    labels, probs = [0, 1], [[0.1, 0.2, 0.3, 0.4], [0, 1, 0, 0]]
    for collision, guess in (("argmax", 3), ("confident", 2)):
        joint = cl_fast.JointAccumulator([0.01, 0.5, 0.01, 0.5], collision).update(labels, probs).finish()
        assert joint.counted.dense()[0].tolist() == np.eye(4)[guess].tolist()
