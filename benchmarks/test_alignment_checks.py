"""What the alignment checks cost, and the least misalignment that they catch."""

import numpy as np
import pytest
from measure import against, data, seconds, shape

import cl_fast
from cl_fast._synthetic import planted

SHARES = (0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5)
SEEDS = range(10)


@pytest.mark.parametrize(
    ("n_rows", "n_classes"), [(10_000, 10), (200_000, 10), (20_000_000, 2), (10_000_000, 10), (400_000, 1000)]
)
def test_cost(n_rows, n_classes, rows, record):
    labels, probs = data(rows(n_rows), n_classes)
    # In turns, as the difference is smaller than the machine's drift.
    times = [
        [seconds(lambda check=check: cl_fast.audit(labels, probs, check_alignment=check)) for check in (True, False)]
        for _ in range(int(np.clip(2e8 / probs.size, 40, 2000)))
    ]
    checked, unchecked = np.quantile(times, 0.25, axis=0)
    row = {"input": shape(*probs.shape), "with the checks, over without": against(checked / unchecked, most=1.03)}
    record("Alignment checks", row | {"added ms": 1000 * (checked - unchecked)})


def is_refused(labels, probs):
    try:
        cl_fast.audit(labels, probs, method="predicted_neq_given")
    except cl_fast.InputError:
        return True
    return False


def least(values, is_caught):
    """The first value that is caught for 9 seeds of 10."""
    return next((value for value in values if sum(is_caught(value, seed) for seed in SEEDS) >= 9), None)


@pytest.mark.parametrize("n_classes", [2, 10, 100])
def test_least_that_is_caught(n_classes, record):
    def swapped(class_rows, seed):
        labels, probs, _ = planted(class_rows * n_classes, n_classes, seed=seed)
        return is_refused(labels, probs[:, [1, 0, *range(2, n_classes)]])

    row = {"classes": n_classes, "swapped pair: rows a class": least((10, 15, 20, 30, 50, 100, 200, 500), swapped)}
    for n_rows in (1000, 10_000, 100_000, 1_000_000):
        labels, probs = data(n_rows, n_classes)

        def shifted(share, seed, labels=labels, probs=probs):
            count, moved = int(share * len(labels)), labels.copy()
            start = np.random.default_rng(seed).integers(len(labels) - count)
            moved[start : start + count] = np.roll(labels[start : start + count], count // 2)
            return is_refused(moved, probs)

        share = least(SHARES, shifted)
        row[f"stretch of {n_rows:,} rows"] = f"{share:.1%}" if share else "none"
    record("The least misalignment that is refused", row)
