"""What the alignment checks cost, and the least misalignment that they catch."""

import time

import numpy as np
import pytest
from measure import against, data, seconds

import cl_fast
from cl_fast._reduce.alignment.borders import BorderSample
from cl_fast._reduce.alignment.images import ImageSample
from cl_fast._reduce.alignment.runs import RunSample
from cl_fast._reduce.alignment.swapped_tags import TagSample
from cl_fast._synthetic import planted, planted_images, planted_tags
from cl_fast._tasks import classification, multilabel, segmentation, tokens

SHARES = (0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5)
SEEDS = range(10)


def sorted_by_class(n_rows, n_classes):
    labels, probs = data(n_rows, n_classes)
    order = labels.argsort(kind="stable")
    return labels[order], probs[order]


def sentences(n_tokens, n_classes):
    return *data(n_tokens, n_classes), {"task": "tokens", "lengths": np.full(n_tokens // 20, 20)}


def tags(n_rows, n_tags):
    return *planted_tags(n_rows, n_tags)[:2], {"task": "multilabel"}


def tags_of_which_some_are_not_learnt(n_rows, n_tags):
    labels, probs, options = tags(n_rows, n_tags)
    probs[:, n_tags // 2 :] = labels[:, n_tags // 2 :].mean(axis=0)
    return labels, probs, options


def images(n_images, n_classes, side):
    return *planted_images(n_images, n_classes, side, side, np.float16)[:2], {"task": "segmentation"}


INPUTS = {
    "10k x 10": lambda rows: data(10_000, 10),
    "50M x 2": lambda rows: data(rows(50_000_000), 2),
    "30M x 10": lambda rows: data(rows(30_000_000), 10),
    "30M x 10, sorted": lambda rows: sorted_by_class(rows(30_000_000), 10),
    "1M x 1,000, sorted": lambda rows: sorted_by_class(rows(1_000_000), 1000),
    "10M tokens x 9": lambda rows: sentences(rows(10_000_000), 9),
    "3M x 28 tags": lambda rows: tags(rows(3_000_000), 28),
    "100k x 1,000 tags": lambda rows: tags(rows(100_000), 1000),
    "the same, half not learnt": lambda rows: tags_of_which_some_are_not_learnt(rows(100_000), 1000),
    "200 x 19 x 512 x 512": lambda rows: images(rows(200_000) // 1000, 19, 512),
    "20k x 4 x 64 x 64": lambda rows: images(rows(20_000), 4, 64),
}


@pytest.mark.parametrize("name", INPUTS)
def test_cost(name, rows, record, monkeypatch):
    """The checks are timed where they run: their cost is smaller than the difference between two audits."""
    labels, probs, *options = INPUTS[name](rows)
    spent = []

    def timed(function):
        def call(*arguments):
            start = time.perf_counter()
            try:
                return function(*arguments)
            finally:
                spent.append(time.perf_counter() - start)

        return call

    for owner in (RunSample, BorderSample, TagSample, ImageSample):
        for method in ("add", "merge", "finish"):
            monkeypatch.setattr(owner, method, timed(getattr(owner, method)))
    for owner in (classification.RowChecks, multilabel.TagChecks, tokens.TokenChecks, segmentation.MaskChecks):
        for method in ("__init__", "run"):
            monkeypatch.setattr(owner, method, timed(getattr(owner, method)))
    times = []
    for _ in range(9):
        spent.clear()
        times.append((seconds(lambda: cl_fast.audit(labels, probs, **dict(*options)).mask), sum(spent)))
    whole, checks = np.median(times, axis=0)
    percent = 100 * checks / whole
    row = {"input": name, "audit ms": 1000 * whole, "checks ms": 1000 * checks}
    record(
        "Alignment checks", row | {"percent": against(percent, most=2) if len(labels) > 10_000 or options else percent}
    )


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
