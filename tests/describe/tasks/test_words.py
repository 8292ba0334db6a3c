"""Tokens get the right words, also in cut documents and among word pieces."""

import json

import numpy as np
import pytest
from support import INPUTS, lib, outside

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted


@pytest.mark.parametrize("in_memory", [False, True])
def test_cut_documents_show_their_own_words(in_memory, shrink):
    folder = outside(INPUTS / "cut-documents")
    labels = np.load(folder / "label_ids.npy")
    words = folder / "words.jsonl"
    if in_memory:
        words = [json.loads(line)["tokens"] for line in words.read_text().splitlines()]
    shrink(100)
    issues = cl_fast.audit(labels, folder / "logits.npy", task="tokens", logits=True, words=words).issues.to_pylist()
    assert issues
    for issue in issues:
        n_before = np.count_nonzero(labels[issue["sentence"], : issue["position"]] != -100)
        assert issue["word"] == f"s{issue['sentence']}w{n_before}"


def word_pieces():
    """40 sentences of 30 positions: [CLS], and then words of which every third has a second piece."""
    labels, probs, _ = planted(1200, 4)
    labels = np.where(np.arange(30) % 4 == 0, -100, labels.reshape(40, 30))
    return labels, probs.reshape(40, 30, 4)


def test_uncut_word_pieces_still_go_by_position():
    labels, probs = word_pieces()
    words = [["[CLS]", *(f"p{position}" for position in range(1, 50))]] * 40
    issues = cl_fast.audit(labels, probs, task="tokens", words=words).issues
    assert issues["word"].to_pylist() == [f"p{position}" for position in issues["position"].to_pylist()]


def test_a_label_that_is_ignored_keeps_its_word():
    labels, probs = word_pieces()
    labels[:, 2] = -1
    words = [[f"p{position}" for position in range(30) if position % 4]] * 40
    issues = cl_fast.audit(list(labels), list(probs), task="tokens", words=words, ignore_label=-1).issues
    assert issues["word"].to_pylist() == [f"p{position}" for position in issues["position"].to_pylist()]


def test_a_sentence_with_a_word_too_many_is_refused():
    labels, probs = word_pieces()
    labels[3, 10:] = -100
    words = [["word"] * np.count_nonzero(row != -100) for row in labels]
    words[3].append("more")
    with pytest.raises(InputError, match="Sentence 3 has 8 words for 7 labels"):
        cl_fast.audit(labels, probs, task="tokens", words=words)


def test_word_pieces_of_another_length_get_advice_that_fits():
    labels, probs = word_pieces()
    with pytest.raises(InputError, match="word pieces") as refusal:
        cl_fast.audit([row[row != -100] for row in labels], list(probs), task="tokens")
    assert "multilabel" not in str(refusal.value)


def test_a_partition_pairs_words_as_the_first_sentences_did():
    """On its own, the last sentence could have a word for each position. The others show that it has not."""
    da = lib("dask.array")
    labels, probs = word_pieces()
    n_words = [22] * 39 + [30]
    words = [[f"w{number}" for number in range(count)] for count in n_words]
    expected = cl_fast.audit(labels, probs, task="tokens", words=words).issues
    assert 39 in expected["sentence"].to_pylist()

    chunks = da.from_array(probs, chunks=((39, 1), 30, 4))
    issues = lib("cl_fast.dask").audit(labels, chunks, task="tokens", words=words).issues.compute()
    assert issues.sort_values("row")["word"].tolist() == expected.sort_by("row")["word"].to_pylist()
