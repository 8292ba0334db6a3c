"""Where a field of text ends: quotes, escapes and long fields."""

import csv
import json

import numpy as np
import pytest

import cl_fast
from cl_fast import InputError
from cl_fast._read.arrow import quoting
from tests.describe.tabular.text_rows import EXPECTED, LABELS, PROBS, scored

TEXTS = ['say "hi", ok', '5"', "c:\\dir\\", "a,b\\", 'a\\"b', '"', "x\ny", '"q" first', "plain"]


def as_spark_writes(text):
    needs_quotes = any(each in text for each in ',"\n')
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"')) if needs_quotes else text


def as_others_write(text):
    return '"{}"'.format(text.replace('"', '""'))


@pytest.mark.parametrize("n_plain", [0, 200])
@pytest.mark.parametrize(
    ("quote", "delimiter"), [(as_spark_writes, ","), (as_others_write, ", "), (as_others_write, ",")]
)
def test_quotes(quote, delimiter, n_plain, write, tmp_path, monkeypatch):
    """Also where the first lines show nothing of them."""
    monkeypatch.setattr(quoting, "CHUNK_BYTES", 300)
    names = ["ant", 'bee, "wild"', "cat"] if not n_plain else ["ant", "bee", "cat"]
    texts = ["plain"] * n_plain + [TEXTS[row % len(TEXTS)] for row in range(300 - n_plain)]
    cells = ([text if text.isalpha() else quote(text) for text in each] for each in (texts, np.array(names)[LABELS]))
    path = write(zip(range(300), *cells, strict=True), delimiter.join(["id", "text", "label"]), delimiter=delimiter)
    options = {"class_names": names, "show_cols": "text", "id_col": "id"}
    result = cl_fast.audit(path, PROBS, max_score=1, **options)
    assert result.issues.sort_by("row")["text"].to_pylist() == texts
    cl_fast.clean(path, cl_fast.audit(path, PROBS, **options), tmp_path / "out", action="relabel")
    again = cl_fast.audit(tmp_path / "out/a.csv", PROBS, max_score=1, **options).issues.sort_by("row")
    assert again["text"].to_pylist() == texts
    assert again["given_label"].to_pylist() == [names[each] for each in np.where(EXPECTED, PROBS.argmax(1), LABELS)]


def test_an_escaped_quote_at_the_end_of_a_field_joins_no_rows(write):
    texts = ['"5\\""' if row in (150, 160) else "plain" for row in range(300)]
    assert np.array_equal(cl_fast.audit(write(scored(texts, LABELS), "text,label,p0,p1,p2")).mask, EXPECTED)


def test_a_long_field_far_down(write, tmp_path):
    limit = csv.field_size_limit()
    texts = ["word " * 700_000 if row == 250 else "short" for row in range(300)]
    as_json = [
        [json.dumps({"text": text, "label": int(y), "p": p})]
        for text, y, p in zip(texts, LABELS, PROBS.tolist(), strict=True)
    ]
    for path in (write(as_json, name="a.jsonl"), write(scored(texts, LABELS), "text,label,p0,p1,p2")):
        result = cl_fast.audit(path, show_cols="text")
        assert np.array_equal(result.mask, EXPECTED)
    assert cl_fast.clean(path, result, tmp_path / "out").n_dropped == EXPECTED.sum()
    assert csv.field_size_limit() == limit


def test_a_row_past_the_limit_is_refused(write):
    texts = ["x" * (40 << 20) if row == 250 else "short" for row in range(300)]
    with pytest.raises(InputError, match="over 16 MB, the limit"):
        cl_fast.audit(write(scored(texts, LABELS), "text,label,p0,p1,p2"))
