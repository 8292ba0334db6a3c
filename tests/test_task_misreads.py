"""Blank tags, the words of cut documents, and masks of other bit depths."""

import json
import struct
import zlib

import numpy as np
import pyarrow as pa
import pytest
from support import INPUTS, cli, lib, outside

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted, planted_images, planted_tags


def test_blank_tags_are_asked_about_and_read_as_told():
    folder = outside(INPUTS / "unknown-tags")
    arguments = folder / "train.csv", folder / "probs.npy"
    options = {"task": "multilabel", "class_names": folder / "names.txt", "ignore_label": -1}
    with pytest.raises(InputError, match=r'blank or NaN in row 0, column 0.*blank_tags="absent"'):
        cl_fast.audit(*arguments, **options)
    result = cl_fast.audit(*arguments, blank_tags="absent", **options)
    assert np.array_equal(result.mask, np.load(folder / "expected_mask.npy"))
    command = "audit", "--task", "multilabel", "--labels", arguments[0], "--probs", arguments[1], "--ignore-label", "-1"
    assert "--blank-tags" in cli(*command, code=2).stderr
    assert json.loads(cli(*command, "--blank-tags", "absent", "--json").stdout)["n_issues"] == result.n_issues


@pytest.mark.parametrize(
    ("options", "value"), [({"blank_tags": "absent"}, 0), ({"blank_tags": "unknown"}, -1), ({"ignore_label": None}, -1)]
)
def test_nan_and_null_lists_are_blanks(options, value, tmp_path):
    tags, probs, _ = planted_tags(400, 5)
    is_blank = np.arange(400) % 7 == 0
    expected = cl_fast.audit(
        np.where(is_blank[:, None], value, tags.astype(int)), probs, task="multilabel", ignore_label=-1
    )
    lists = [None if blank else np.flatnonzero(row).tolist() for blank, row in zip(is_blank, tags, strict=True)]
    for labels in (np.where(is_blank[:, None], np.nan, tags), lists):
        result = cl_fast.audit(labels, probs, task="multilabel", **options)
        assert np.array_equal(result.mask, expected.mask)
        assert result.n_unlabelled == expected.n_unlabelled
    assert cl_fast.clean(pa.table({"tags": lists}), result, tmp_path).n_dropped == result.mask.any(axis=1).sum()


def test_tags_that_are_never_absent_are_refused():
    tags, probs, _ = planted_tags(400, 3)
    with pytest.raises(InputError, match="No tag is absent"):
        cl_fast.audit(2 * tags.astype(int) - 1, probs, task="multilabel", ignore_label=-1)


def test_blank_rows_at_the_end_of_a_file_are_rows_without_tags(tmp_path):
    tags, probs, _ = planted_tags(400, 3)
    tags[-2:] = 0
    (tmp_path / "a.csv").write_text(
        "a,b,c\n" + "".join(",".join("1" * tag for tag in row) + "\n" for row in tags.tolist())
    )
    result = cl_fast.audit(tmp_path / "a.csv", probs, task="multilabel", blank_tags="absent")
    assert np.array_equal(result.mask, cl_fast.audit(tags, probs, task="multilabel").mask)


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


def png(mask, n_bits, n_channels):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    bits = mask.repeat(n_channels, axis=1)[..., None].astype(int) >> np.arange(n_bits)[::-1] & 1
    rows = b"".join(b"\0" + np.packbits(row.reshape(-1)).tobytes() for row in bits)
    header = struct.pack(">IIBBBBB", mask.shape[1], mask.shape[0], n_bits, 2 if n_channels == 3 else 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize(("n_bits", "n_channels"), [(1, 1), (2, 1), (4, 1), (8, 1), (16, 1), (8, 3), (16, 3)])
def test_masks_of_any_depth_give_their_stored_values(n_bits, n_channels, tmp_path):
    lib("PIL")
    masks, probs, _ = planted_images(4, min(2**n_bits, 4), 32, 33)
    for index, mask in enumerate(masks):
        (tmp_path / f"{index}.png").write_bytes(png(mask, n_bits, n_channels))
    if (n_bits, n_channels) == (16, 3):
        with pytest.raises(InputError, match="16 bits in each of several channels"):
            cl_fast.audit(tmp_path, probs, task="segmentation")
    else:
        result = cl_fast.audit(tmp_path, probs, task="segmentation")
        assert np.array_equal(result.mask, cl_fast.audit(masks, probs, task="segmentation").mask)
        assert result.classes["size"].to_pylist() == np.bincount(masks.ravel()).tolist()
