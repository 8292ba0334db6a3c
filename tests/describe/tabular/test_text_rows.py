"""No row of a text file is lost or taken for a header."""

import json

import numpy as np
import pytest

import cl_fast
from cl_fast import InputError
from tests.describe.rounded_rows import EXPECTED, LABELS, NAMES, PROBS, WORDS, lines


@pytest.mark.parametrize(
    "text",
    [
        lines(zip((f"train/my dog {at}.jpg" for at in range(300)), LABELS, strict=True), " "),
        lines(zip((f"{at}.jpg" for at in range(300)), LABELS, strict=True), ","),
        "text,label\n" + lines(zip((f'"line\n{at}"' for at in range(300)), WORDS, strict=True)),
        "Labels of May\nid;Label\n" + lines(enumerate(WORDS), ";"),
        "# label\n" + "\n".join(WORDS),
        "".join(json.dumps({"text": "a", "label": word}) + "\n" for word in WORDS),
    ],
)
def test_labels_in_text(text, tmp_path):
    (tmp_path / "labels.txt").write_text(text)
    result = cl_fast.audit(tmp_path / "labels.txt", PROBS, class_names=NAMES)
    assert np.array_equal(result.mask, EXPECTED.mask)
    if text.startswith("train/"):
        assert result.issues["id"].to_pylist() == [
            f"train/my dog {row}.jpg" for row in result.issues["row"].to_pylist()
        ]


SURE = np.where(PROBS[:, 0] > 0.5, 1.0, PROBS[:, 0].round(1))  # as a forest gives them
SPAM = (LABELS == 0).astype(int)


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("score", [0.0, 1.0])
@pytest.mark.parametrize("names", [None, ["ham", "spam"]])
def test_a_sure_first_row_is_no_header(label, score, names, tmp_path):
    labels, scores = np.append(label, SPAM), np.append(score, SURE)
    (tmp_path / "all.csv").write_text(lines(zip(np.array(names or [0, 1])[labels], scores, strict=True)))
    result = cl_fast.audit(tmp_path / "all.csv", label_col="0", class_names=names)
    assert np.array_equal(result.mask, cl_fast.audit(labels, scores).mask)


def with_texts(texts, delimiter=",", header=("text", "label", *NAMES)):
    """`texts` has the odd ones, by row."""
    rows = ([texts.get(at, f"t{at}"), LABELS[at], *PROBS[at]] for at in range(300))
    return lines([header] * bool(header), delimiter) + lines(rows, delimiter)


WHOLE_FILES = {
    "colours between spaces": with_texts({0: "#ff0000", 200: "#tag"}, " ", ("text", "label", "a", "b", "c", "d")),
    "stray quotes between tabs": with_texts({150: '"Great film', 210: 'a 5" disk'}, "\t"),
    "a first row like a comment": with_texts({0: "# Heading"}, header=()),
    "a first row like a delimiter's name": with_texts({0: "sep=x"}, header=()),
    "numbers between spaces in a cell": "label,a,b,c,d,box\n"
    + lines([label, *row, "10 20 30 40"] for label, row in zip(LABELS, PROBS, strict=True)),
    "a long cell": with_texts({0: "word " * 40_000}),
    "a cell of many lines": with_texts({0: '"' + "a; b\n" * 150 + '"'}),
    "headings that are classes and labels": with_texts({}, header=("text", "label", *(f"class_{k}" for k in range(4)))),
    "R's table": '"label" "a" "b" "c" "d"\n' + with_texts({at: f'"row {at}"' for at in range(300)}, " ", ()),
}


@pytest.mark.parametrize("form", WHOLE_FILES)
def test_no_row_is_lost(form, tmp_path):
    (tmp_path / "all.txt").write_text(WHOLE_FILES[form])
    label_col = "1" if form.startswith("a first row") else None if form.startswith("headings") else "label"
    assert np.array_equal(cl_fast.audit(tmp_path / "all.txt", label_col=label_col).mask, EXPECTED.mask)


@pytest.mark.parametrize(
    ("header", "label_col"), [("id,animal,", "animal"), ("id,#stars,x", "#stars"), ("# of items,y,x", "y")]
)
def test_odd_headings(header, label_col, tmp_path):
    (tmp_path / "labels.csv").write_text(f"{header}\n" + lines([at, each, "check"] for at, each in enumerate(LABELS)))
    assert np.array_equal(cl_fast.audit(tmp_path / "labels.csv", PROBS, label_col=label_col).mask, EXPECTED.mask)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_texts({}, header=["text", "label", "p", "p", "p", "p"]), "'p'"),
        (with_texts({200: "# Title, more"}), "columns"),
    ],
    ids=["repeated headings", "a ragged row like a comment"],
)
def test_refused_whole_files(text, message, tmp_path):
    (tmp_path / "all.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        cl_fast.audit(tmp_path / "all.csv")
