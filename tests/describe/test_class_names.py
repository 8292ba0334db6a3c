"""Labels are matched to the columns of the probabilities by the classes' names."""

import json
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import assert_same, lib

import cl_fast
from tests.read.exact_rows import LABELS, NAMES, PROBS, TEXT, N, clean

NAMED_FORMS = {
    "strings": lambda: TEXT,
    "list": TEXT.tolist,
    "decomposed, as macOS names folders": lambda: [unicodedata.normalize("NFD", text) for text in TEXT],
    "bytes": lambda: np.char.encode(TEXT),
    "pandas": lambda: lib("pandas").Series(TEXT),
    "pandas category": lambda: lib("pandas").Series(TEXT, dtype="category"),
    "polars": lambda: lib("polars").Series(TEXT),
    "polars category": lambda: lib("polars").Series(TEXT.tolist(), dtype=lib("polars").Categorical),
    "arrow dictionary": lambda: pa.array(TEXT).dictionary_encode(),
}


@pytest.mark.parametrize("form", NAMED_FORMS)
def test_string_labels(form):
    result = cl_fast.audit(NAMED_FORMS[form](), PROBS, class_names=NAMES)
    assert_same(result, clean(class_names=NAMES))
    assert result.issues["given_label"].to_pylist() == TEXT[result.issues["row"]].tolist()


@pytest.mark.parametrize("names", [range(1, 6), [0, 2, 4, 6, 8], [4, 3, 2, 1, 0]])
def test_integer_labels_with_names(names):
    result = cl_fast.audit(np.array(names)[LABELS], PROBS, class_names=names)
    assert np.array_equal(result.mask, clean().mask)
    assert result.classes["label"].to_pylist() == list(names)


def test_columns_are_matched_by_name():
    table = pa.table({NAMES[index]: PROBS[:, index] for index in (3, 0, 4, 1, 2)})
    assert_same(cl_fast.audit(TEXT, table, class_names=NAMES), clean(class_names=NAMES))
    assert cl_fast.audit(TEXT, table).issues["given_prob"].equals(clean().issues["given_prob"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.txt", "\n".join(NAMES)),
        ("names.txt", "\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n"),
        ("names.json", json.dumps(NAMES)),
        ("names.json", json.dumps({"id2label": dict(reversed(list(enumerate(NAMES))))})),
        ("names.json", json.dumps({name: NAMES.index(name) for name in sorted(NAMES)})),
    ],
)
def test_class_names_from_a_file(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert clean(class_names=tmp_path / name).class_names == NAMES


def test_folders_named_key_equals_value_are_no_classes(tmp_path):
    (folder := tmp_path / "lr=0.001").mkdir()
    pq.write_table(pa.table({"truth": LABELS, **dict(zip(NAMES, PROBS.T, strict=True))}), folder / "a.parquet")
    assert_same(cl_fast.audit(folder), clean(class_names=NAMES))


def test_default_headings_and_unused_objects():
    frame = lib("pandas").DataFrame(PROBS).assign(other=[object()] * N)
    result = cl_fast.audit(4 - LABELS, frame, class_names=[4, 3, 2, 1, 0])
    assert np.array_equal(result.mask, clean().mask)


@pytest.mark.parametrize("labels", [LABELS, LABELS.astype(float), TEXT, np.eye(5)[LABELS]])
def test_a_class_can_be_ignored_by_name(labels):
    assert cl_fast.audit(labels, PROBS, class_names=NAMES, ignore_label="dog").n_unlabelled == (LABELS == 1).sum()
