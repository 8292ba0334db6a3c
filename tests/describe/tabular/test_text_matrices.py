"""A matrix of probabilities is read from text in many layouts, or refused."""

import gzip
import json

import numpy as np
import pytest
from support import assert_same

import cl_fast
from cl_fast import InputError
from tests.describe.rounded_rows import BODY, EXPECTED, HEADER, LABELS, NAMES, PROBS, WORDS, lines


def with_commas(value):
    return str(value).replace(".", ",")


MATRICES = {
    "no header": BODY,
    "tabs": lines(PROBS, "\t"),
    "aligned with spaces": lines(PROBS, "", "{:10.4f}".format),
    "spaces and a header": "p0 p1 p2 p3\n" + lines(PROBS, " "),
    "comments": f"# made by a model\n# {HEADER}{BODY}# the end\n",
    "decimal commas": lines([NAMES], ";") + lines(PROBS, ";", with_commas),
    "decimal commas and no header": lines(PROBS, ";", with_commas),
    "decimal commas between spaces": lines(PROBS, " ", with_commas),
    "quoted decimal commas": HEADER + lines(PROBS, ",", lambda value: f'"{with_commas(value)}"'),
    "a named delimiter": "sep=|\n" + lines([NAMES], "|") + lines(PROBS, "|"),
    "a title": f"Scores of May, second run\n\n{HEADER}{BODY}",
    "a padded title": f"Scores,,,\n,,,\n{HEADER}{BODY}",
    "a padded title and no header": f"Scores,,,\n{BODY}",
    "a delimiter at each end of line": (HEADER + BODY).replace("\n", ",\n"),
    "the same without a header": BODY.replace("\n", ",\n"),
    "ids that start like comments": lines([f"#{at}", *row] for at, row in enumerate(PROBS)),
    "blank lines": f"\n{HEADER}{lines(PROBS[:9])}\n   \n{lines(PROBS[9:])}\n\n",
    "empty rows at the end": f"{HEADER}{BODY},,,\n,,,\n",
    "text and ids": f"id,{HEADER[:-1]},note\n" + lines([at, *row, '"a, b"'] for at, row in enumerate(PROBS)),
    "paths and no header": lines([f"{at}.jpg", *row] for at, row in enumerate(PROBS)),
    "row names as R has them": HEADER + lines([f'"{at}"', *row] for at, row in enumerate(PROBS, 1)),
    "JSON objects": "".join(json.dumps(dict(zip(NAMES, row, strict=True))) + "\n" for row in PROBS.tolist()),
    "JSON arrays": "".join(json.dumps(row) + "\n\n" for row in PROBS.tolist()),
}


@pytest.mark.parametrize("form", MATRICES)
def test_matrices_in_text(form, tmp_path, shrink):
    shrink(120)
    (tmp_path / "probs.txt").write_text(MATRICES[form])
    (tmp_path / "probs.txt.gz").write_bytes(gzip.compress(MATRICES[form].replace("\n", "\r\n").encode("utf-8-sig")))
    for name in ("probs.txt", "probs.txt.gz"):
        assert np.array_equal(cl_fast.audit(LABELS, tmp_path / name, threads=1).mask, EXPECTED.mask)


def test_the_summary_says_what_was_read(tmp_path):
    (tmp_path / "probs.csv").write_text("Scores\n" + MATRICES["decimal commas"])
    cl_fast.audit(WORDS, tmp_path / "probs.csv").save(tmp_path / "out")
    expected = "Read: probabilities as text with fields between ';', a header, decimal commas, from line 3"
    assert expected in str(cl_fast.load(tmp_path / "out"))


def test_empty_rows_at_the_end_count_if_the_labels_have_them(tmp_path):
    (tmp_path / "probs.csv").write_text(f"{HEADER}{lines(PROBS[:-2])},,,\n,,,\n")
    assert cl_fast.audit(LABELS, tmp_path / "probs.csv", on_invalid="skip").n_skipped == 2
    (tmp_path / "labels.csv").write_text("label,note\n" + lines(zip(LABELS[:-1], WORDS, strict=False)) + ",\n")
    assert cl_fast.audit(tmp_path / "labels.csv", PROBS, ignore_label=None).n_unlabelled == 1


def test_one_column_of_decimal_commas(tmp_path):
    (tmp_path / "scores.csv").write_text("score\n" + lines(PROBS[:, :1], spell=with_commas))
    assert_same(cl_fast.audit(LABELS == 0, tmp_path / "scores.csv"), cl_fast.audit(LABELS == 0, PROBS[:, 0]))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", json.dumps(PROBS.tolist()), "lines=True"),
        ("a.json", json.dumps(PROBS.tolist(), indent=1), "lines=True"),
        ("a.txt", lines(PROBS[:200], " ") + "0.5 0.5\n" + lines(PROBS[201:], " "), "2 fields in row 200"),
        ("a.txt", lines(PROBS[:200], " ") + "0.5 0.5 x 0\n" + lines(PROBS[201:], " "), "'x'.*row 200"),
        ("a.csv", f"Title\n{HEADER}{lines(PROBS[:7])}0.5,oops,0,0\n{lines(PROBS[8:])}", "'oops'.*'ant' of row 7"),
        ("a.csv", lines([*row, row[0]] for row in PROBS), "do not sum to 1"),
        ("a.jsonl", MATRICES["JSON arrays"][:-9], "one JSON value in each line, but row 299"),
        ("a.txt", "__label__owl 0.9 __label__ant\n" * 300, "predict-prob"),
    ],
)
def test_text_that_is_refused(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        cl_fast.audit(LABELS, tmp_path / name)
