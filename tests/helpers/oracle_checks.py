"""Audits with drawn data and settings, and their comparison with the oracle."""

import numpy as np
import oracle
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import awkward

import cl_fast

CHOICES = {
    "threshold": [None, None, 0, 37.5, 90, 100],
    "collision": ["argmax", "confident"],
    "frac_noise": [1.0, 1.0, 0.5, 0.3],
    "min_examples_per_class": [1, 1, 0, 10],
    "top": [None, None, None, 0, 7],
}
SETTINGS = st.fixed_dictionaries({name: st.sampled_from(values) for name, values in CHOICES.items()})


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
