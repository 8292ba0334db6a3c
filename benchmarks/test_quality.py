"""How well each method finds known errors, and how far top-k input moves the flags."""

from functools import partial

import noisy_sets
import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import cl_fast

COLUMNS = {
    "prune_by_noise_rate": "default",
    "prune_by_class": "by class",
    "both": "both",
    "confident_learning": "joint",
    "predicted_neq_given": "argmax",
    "low_self_confidence": "low conf.",
    "low_normalized_margin": "low margin",
    "prune_by_count": "by count",
    "posterior": "posterior",
}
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


@pytest.mark.parametrize("group", ["ten", "eight", "held-out"])
def test_real_sets(group, record):
    names = {"ten": noisy_sets.TEN, "eight": noisy_sets.EIGHT}.get(group)
    sets = {name: partial(noisy_sets.real, name) for name in names} if names else noisy_sets.held_out()
    runs = {}
    for name, make in sets.items():
        labels, probs, truth = make()
        estimate = cl_fast.audit(labels, probs, check_alignment=False).summary["estimated_error_rate"]
        runs[name] = {"wrong": 100 * np.mean(labels != truth), "estimate": 100 * estimate} | quality(
            labels, probs, truth
        )
        record(f"F1 on the {group} real sets", shown(name, [runs[name]]))
    record(f"F1 on the {group} real sets", shown("mean", list(runs.values())))


@pytest.mark.parametrize("name", noisy_sets.generated(0))
def test_generated_sets(name, full, record):
    runs = [quality(*noisy_sets.generated(seed)[name]()) for seed in SEEDS[: None if full else 1]]
    worst = {"worst seed, posterior - default": f"{min(run['posterior'] - run['default'] for run in runs):.1f}"}
    if "AP gain" in runs[0]:
        record("F1 on generated sets", shown(name, runs) | worst)
    else:
        record("Percent of rows flagged on clean labels", shown(name, runs))


@pytest.mark.parametrize("name", noisy_sets.EIGHT)
def test_top_k(name, record):
    labels, probs, truth = noisy_sets.real(name)
    whole = cl_fast.audit(labels, probs).mask
    row = {"set": name, "all 10": f"{f1(whole, labels != truth):.1f}"}
    for k in (5, 3, 2):
        classes = np.argsort(-probs, axis=1, kind="stable")[:, :k]
        mask = cl_fast.audit(labels, np.take_along_axis(probs, classes, 1), top_classes=classes, n_classes=10).mask
        row[f"top {k}"] = f"{f1(mask, labels != truth):.1f} ({(mask & whole).sum() / (mask | whole).sum():.0%})"
    record("F1 with top-k input (and the flags in common, of those in either)", row)
