"""Shifted tokens and another tagging scheme are refused by name. Sorted sentences are not."""

import re

import numpy as np
import pytest
from support import EVAL, INPUTS, load_real, outside

import cl_fast
from tests.reduce.alignment.orders import refusal, shifted


@pytest.fixture(scope="module")
def conll():
    labels, probs, lengths = load_real("conll", ("labels", "pred_probs", "sentence_lengths"))
    return labels, probs, {"lengths": lengths, "class_names": EVAL / "conll" / "classes.txt"}


def test_real_sentences_pass_in_any_order(conll):
    labels, probs, options = conll
    sentences = np.split(np.arange(len(labels)), options["lengths"].cumsum()[:-1])
    worst_first = cl_fast.audit(labels, probs, task="tokens", **options).groups["group"].to_numpy()
    by_label = sorted(range(len(sentences)), key=lambda at: labels[sentences[at]].tolist())
    for order in (worst_first, by_label, options["lengths"].argsort()):
        tokens = np.concatenate([sentences[at] for at in order])
        assert refusal(labels[tokens], probs[tokens], "tokens", lengths=options["lengths"][order]) is None


@pytest.mark.parametrize("by", [1, 20])
@pytest.mark.parametrize("start", [0, 4600, 23_000, 44_000])
def test_shifted_tokens_are_refused(conll, start, by):
    labels, probs, options = conll
    assert "misaligned" in refusal(shifted(labels, start, by), probs, "tokens", **options)


def test_another_tagging_scheme_is_refused_by_name(conll):
    labels, probs, options = conll  # B- tags are odd, and each one's I- tag is the next
    follows_its_type = (np.append(0, labels[:-1]) + 1) // 2 == (labels + 1) // 2
    iob1 = np.where((labels % 2 == 1) & ~follows_its_type, labels + 1, labels)
    assert re.search("predicts 'B-MISC', 'B-PER', .* IOB1", refusal(iob1, probs, "tokens", **options))
    assert re.search("predicts 1, 3, 5, 7, .* IOB1", refusal(iob1, probs, "tokens", lengths=options["lengths"]))
    without_b = probs.copy()
    without_b[:, 2::2] += probs[:, 1::2]
    without_b[:, 1::2] = 0
    assert "tagging schemes" in refusal(labels, without_b.clip(0, 1), "tokens", **options)


def test_the_shared_sentences_in_both_schemes():
    folder = outside(INPUTS / "conll")

    def labels_in(name):
        sentences = (folder / name).read_text().strip().split("\n\n")
        return [[line.split()[-1] for line in each.splitlines()] for each in sentences if "-DOCSTART-" not in each]

    probs = np.load(folder / "probs.npy")
    options = {"lengths": list(map(len, labels_in("bio.txt"))), "class_names": folder / "names.txt"}
    result = cl_fast.audit(np.concatenate(labels_in("bio.txt")), probs, task="tokens", **options)
    assert np.array_equal(result.mask, np.load(folder / "expected_mask.npy"))
    assert "IOB1" in refusal(np.concatenate(labels_in("iob1.txt")), probs, "tokens", **options)
