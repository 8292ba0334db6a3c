"""How well each method finds known errors, and how far top-k input moves the flags."""

import noisy_sets
import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import cl_fast
from cl_fast._methods import METHODS

COLUMNS = dict(
    zip(
        METHODS, ("default", "by class", "both", "joint", "argmax", "low conf.", "low margin", "posterior"), strict=True
    )
)
SEEDS = (7, 8, 9)  # posterior was designed on seeds 0 to 6, and on the real sets


def f1(mask, wrong):
    return 200 * (mask & wrong).sum() / (mask.sum() + wrong.sum())


def quality(labels, probs, truth):
    """F1 of each method, and what posterior's score adds to self-confidence's average precision; or flags, if clean."""
    wrong = labels != truth
    masks = {
        name: cl_fast.filter.find_label_issues(labels, probs, filter_by=method) for method, name in COLUMNS.items()
    }
    if not wrong.any():
        return {name: 100 * mask.mean() for name, mask in masks.items()}
    ours, plain = (
        average_precision_score(wrong, -cl_fast.rank.get_label_quality_scores(labels, probs, method=method))
        for method in ("posterior", "self_confidence")
    )
    return {name: f1(mask, wrong) for name, mask in masks.items()} | {"AP gain": 100 * (ours - plain)}


def shown(name, runs):
    return {"set": name} | {key: f"{np.mean([run[key] for run in runs]):.1f}" for key in runs[0]}


def real(name):
    if not noisy_sets.DATA.is_dir():
        pytest.skip(f"needs the real data in {noisy_sets.DATA}")
    return noisy_sets.real(name)


def test_real_sets(record):
    runs = {name: quality(*real(name)) for name in noisy_sets.REAL}
    for name, run in runs.items():
        record("F1 on real sets", shown(name, [run]))
    record("F1 on real sets", shown("mean", list(runs.values())))


@pytest.mark.parametrize("name", noisy_sets.generated(0))
def test_generated_sets(name, full, record):
    runs = [quality(*noisy_sets.generated(seed)[name]()) for seed in SEEDS[: None if full else 1]]
    worst = {"worst seed, posterior - default": f"{min(run['posterior'] - run['default'] for run in runs):.1f}"}
    if "AP gain" in runs[0]:
        record("F1 on generated sets", shown(name, runs) | worst)
    else:
        record("Percent of rows flagged on clean labels", shown(name, runs))


@pytest.mark.parametrize("name", noisy_sets.REAL)
def test_top_k(name, record):
    labels, probs, truth = real(name)
    whole = cl_fast.audit(labels, probs).mask
    row = {"set": name, "all 10": f"{f1(whole, labels != truth):.1f}"}
    for k in (5, 3, 2):
        classes = np.argsort(-probs, axis=1, kind="stable")[:, :k]
        mask = cl_fast.audit(labels, np.take_along_axis(probs, classes, 1), top_classes=classes, n_classes=10).mask
        row[f"top {k}"] = f"{f1(mask, labels != truth):.1f} ({(mask & whole).sum() / (mask | whole).sum():.0%})"
    record("F1 with top-k input (and the flags in common, of those in either)", row)
