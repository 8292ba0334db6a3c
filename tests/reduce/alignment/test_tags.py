"""Misaligned tags are refused by name. Those that are merely noisy or sorted are not."""

import re

import numpy as np
import pytest
from support import INPUTS, load_real, outside

from cl_fast._synthetic import planted_tags
from tests.reduce.alignment.orders import N_SEEDS, refusal, refusals_in_any_order, shifted


def first_named(message):
    return int(re.match(r"In \w+ ([\d,]+) to", message)[1].replace(",", ""))


@pytest.mark.parametrize(("name", "task"), [("nlupp", "multilabel"), ("camvid", "segmentation")])
def test_real_tags_and_masks_pass_in_any_order(name, task):
    assert refusals_in_any_order(*load_real(name), task) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(N_SEEDS))
def test_generated_tags_pass_in_any_order(seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.choice([30, 300, 3000, 30_000]))
    n_tags = int(rng.choice([1, 2, 3, 8, 60]))
    tags, probs, _ = planted_tags(n_rows, n_tags, rng.choice([0.5, 2, 6]), rng.choice([0, 0.1, 0.3]), seed=seed)
    if rng.random() < 0.3:  # two tags that are nearly the same, and one that the model cannot learn
        tags = np.hstack([tags, tags[:, :1], rng.random((n_rows, 1)) < 0.2])
        probs = np.hstack([probs, probs[:, :1] ** 3, 0.2 + rng.random((n_rows, 1)) / 100])
    if rng.random() < 0.3:  # a batch that nobody tagged
        tags[: n_rows // 10] = 0
    assert refusals_in_any_order(tags, probs, "multilabel") == []


def test_tags_in_another_order_are_named():
    folder = outside(INPUTS / "joined-tags")
    options = {"class_names": folder / "names.txt"}
    message = refusal(folder / "tags.npy", folder / "probs_in_other_order.npy", "multilabel", **options)
    assert "'haze' fits the column of 'road', 'road' fits the column of 'haze'" in message
    assert refusal(folder / "tags.npy", folder / "probs.npy", "multilabel", **options) is None


@pytest.mark.parametrize("n_tags", [12, 48])
def test_tags_sorted_as_text_are_named(n_tags):
    tags, probs, _ = planted_tags(5000, n_tags)
    assert "2 fits the column of" in refusal(tags, probs[:, sorted(range(n_tags), key=str)], "multilabel")


def test_swapped_tags_that_are_too_rare_for_the_sample(shrink):
    tags, probs, _ = planted_tags(20_000, 300)
    probs[:, 200:250] = tags[:, 200:250].mean(axis=0)  # the model has not learnt these
    assert refusal(tags, probs, "multilabel") is None
    probs[:, [280, 290]] = probs[:, [290, 280]]
    shrink(1_000_000)
    assert "280 fits the column of 290, 290 fits the column of 280." in refusal(tags, probs, "multilabel", threads=2)


@pytest.mark.parametrize("by", [1, 50])
@pytest.mark.parametrize("start", [0, 200, 1000, 1900])
def test_shifted_rows_of_tags_are_named(start, by, shrink):
    tags, probs = load_real("nlupp")
    message = refusal(shifted(tags, start, by), probs, "multilabel")
    assert abs(first_named(message) - start) < 50
    shrink(5000)
    assert refusal(shifted(tags, start, by), probs, "multilabel", threads=3) == message
