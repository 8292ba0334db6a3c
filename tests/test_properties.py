"""The pipeline against the oracle, and against itself under changes that must not matter."""

import os
from fractions import Fraction

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import METHODS, PAPER_METHODS, assert_same, awkward, shrunk, tied

import cl_fast
from cl_fast._digest import thinning
from cl_fast._kernels import ranking
from cl_fast._read import description
from cl_fast._reduce.counts import Counts
from cl_fast._synthetic import planted

CHOICES = {
    "threshold": [None, None, 0, 37.5, 90, 100],
    "collision": ["argmax", "confident"],
    "frac_noise": [1.0, 1.0, 0.5, 0.3],
    "min_examples_per_class": [1, 1, 0, 10],
    "top": [None, None, None, 0, 7],
}
SETTINGS = st.fixed_dictionaries({name: st.sampled_from(values) for name, values in CHOICES.items()})
N_SEEDS = int(os.environ.get("CL_FAST_SEEDS", 80))


def drawn_settings(seed):
    rng = np.random.default_rng([seed, 1])
    return {name: values[rng.integers(len(values))] for name, values in CHOICES.items()}


@st.composite
def tiny_sets(draw):
    """Any values on a grid that float16 holds: rows need not sum to 1, and ties are everywhere. These shrink well."""
    n_rows, n_classes = draw(st.integers(2, 30)), draw(st.sampled_from([2, 3, 5, 9, 17]))
    labels = draw(
        arrays(np.int64, n_rows, elements=st.integers(0, n_classes - 1)).filter(lambda each: len(set(each)) > 1)
    )
    steps = draw(arrays(np.int64, (n_rows, n_classes), elements=st.integers(0, 64)))
    steps[~steps.any(axis=1), 0] = 1
    return labels, (steps / 64).astype(np.float32)


DATA_SETS = tiny_sets() | st.integers(0, 10**6).map(awkward)


def run(labels, probs, threshold=None, **options):
    return cl_fast.audit(
        labels, probs, threshold="mean" if threshold is None else threshold, check_alignment=False, **options
    )


def check_against_oracle(labels, probs, method, settings, **options):
    result = run(labels, probs, method=method, **settings, **options)
    thresholds, joint, mask = oracle.audit(labels, probs, method, **settings)
    np.testing.assert_allclose(
        result.thresholds, thresholds, rtol=0 if settings.get("threshold") is not None else 1e-11
    )
    assert np.array_equal(result.confident_joint, joint)
    assert np.array_equal(result.mask, mask)
    scores = oracle.scores(labels, probs)[result.settings["rank_by"]]
    rows = oracle.lowest(np.flatnonzero(mask), scores[mask], len(mask))
    rivals, others = oracle.rivals(labels, probs)
    expected = [rows, labels[rows], rivals[rows], probs[rows, labels[rows]], others[rows], scores[rows]]
    for column, values in zip(result.issues.columns, expected, strict=True):
        assert np.array_equal(column, values)
    assert np.array_equal(result.classes["issues"], np.bincount(labels[mask], minlength=probs.shape[1]))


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


def test_calibration_is_exact_past_64_bit_products():
    counts = Counts.from_dense([[2**39 + 1, 2**38 + 3], [1, 2]]).scaled(np.array([2**40 - 1, 4]))
    assert counts.diagonal[0] == round(Fraction((2**39 + 1) * (2**40 - 1), 3 * 2**38 + 4))
    assert counts.given_sizes.tolist() == [2**40 - 1, 4]


@pytest.mark.parametrize("count", [0, 1, 10, 5000, 9999])
def test_ranking_is_a_stable_argsort(count):
    rng = np.random.default_rng(0)
    scores = rng.choice([-1.0, -0.0, 0.0, 0.5, np.nan, -np.inf], 5000) * (1 + rng.integers(0, 50, 5000) * 2.0**-52)
    assert np.array_equal(ranking.lowest(scores, count, 2), scores.argsort(kind="stable")[:count])


@pytest.mark.slow
def test_ranking_in_several_threads():
    scores = np.random.default_rng(0).integers(0, 1000, 3 << 20) / 1000
    assert np.array_equal(ranking.ascending(scores, 3), scores.argsort(kind="stable"))


def test_inputs_are_not_written_to():
    labels, probs, _ = planted(2000, 10)
    before = labels.tobytes(), probs.tobytes()
    for method in METHODS:
        run(labels, probs, method=method, ignore_label=3, on_invalid="skip")
    assert (labels.tobytes(), probs.tobytes()) == before
    assert labels.flags.writeable
    assert probs.flags.writeable


def test_threshold_sums_do_not_overflow():
    """Each row adds almost 2**40 to one 64-bit counter, which has room for 2**23 of them."""
    n_rows, value = 2**23 + 2**20, 1 - 2.0**-50
    labels, probs = np.zeros(n_rows, np.int8), np.broadcast_to(value, (n_rows, 1))
    sums = cl_fast.ThresholdAccumulator(17).update(labels, probs, top_classes=labels[:, None], threads=1)
    assert sums.finish()[0] == pytest.approx(value, abs=1e-15)


@pytest.mark.parametrize("method", METHODS)
def test_negative_zero_is_zero(method):
    labels, probs = np.array([0, 0, 0, 1, 1, 1, 1]), np.eye(2, dtype=np.float32)[[0, 0, 0, 1, 1, 1, 0]]
    plain, negative = (
        cl_fast.audit(labels, each, method=method).mask for each in (probs, np.where(probs, probs, -0.0))
    )
    assert np.array_equal(plain, negative)
