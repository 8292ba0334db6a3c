"""The cleaned copy of a text file keeps the rest of the text as it was."""

import gzip
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cl_fast
from cl_fast._cleaning import text as text_copy
from cl_fast._read.arrow.layouts import Dialect
from tests.cleaning.naive_edit import LABELS, NAMES, PROBS, RESULT, TABLE, WORDS, expected

pytestmark = pytest.mark.usefixtures("small_batches")


TEXTS = {
    "a.csv": ("\ufeffid,label,zip,note\r\n", '{id},{word},007,"a ""b"",\r\nc"\r\n'),
    "b.csv.gz": ("Survey of May\nid;label;price\n", "{id};{number};1,50\n"),
    "c.tsv": ("id\tlabel\tnote\n", '{id}\t{number}.0\ta 5" disk\n'),
    "quotes.csv": ('"id","label","a","b"\n', '"{id}","{word}","",NA\n'),
    "spoken.tsv": ("label\ttext\r", '{word}\t"Hi" he said\r'),
    "commas.csv": ("id;label;price\n", "{id};{number},00;1,5\n"),
    "d.txt": ("", "my pictures/{id}.jpg {number}\n"),
    "zeros.csv": ("id,label\n", "{id},0{number}\n"),
    "spaces.csv": ("id, label, note\n", "{id}, {word}, x\n"),
    "e.txt": ("", "{word}\n"),
    "f.txt": ("# label\n", "{number}\n"),
}


@pytest.mark.parametrize("action", ["drop", "relabel"])
@pytest.mark.parametrize("name", TEXTS)
def test_text_is_copied_to_the_letter(name, action, decisions, tmp_path):
    (head, line), packed = TEXTS[name], name.endswith(".gz")

    def text(words, keep):
        rows = (
            line.format(id=row + 7, word=words[row], number=NAMES.index(words[row])) for row in np.flatnonzero(keep)
        )
        return (head + "".join(rows)).encode()

    (tmp_path / name).write_bytes((gzip.compress if packed else bytes)(text(WORDS, np.ones(1000))))
    result = cl_fast.audit(tmp_path / name, PROBS, class_names=NAMES)
    cl_fast.clean(tmp_path / name, result, tmp_path / "out", action=action, decisions=decisions)
    keep, words, _ = expected(action)
    assert (gzip.decompress if packed else bytes)((tmp_path / "out" / name).read_bytes()) == text(words, keep)


def test_annotated_csv_without_every_score(tmp_path):
    pyarrow.csv.write_csv(TABLE.select(["id", "label", "text"]), tmp_path / "a.csv")
    cl_fast.clean(
        tmp_path / "a.csv", cl_fast.audit(LABELS, PROBS, class_names=NAMES), tmp_path / "out", action="annotate"
    )
    found = pyarrow.csv.read_csv(
        tmp_path / "out" / "a.csv", parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True)
    )
    assert np.array_equal(found["is_label_issue"], RESULT.mask)
    assert np.array_equal(found["label_score"], np.where(RESULT.mask, RESULT.scores, np.nan), equal_nan=True)
    assert found["text"].to_pylist() == TABLE["text"].fill_null("").to_pylist()


def test_a_first_line_without_a_label(tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"{label}\n" for label in [-1, *LABELS[1:]]))
    result = cl_fast.audit(tmp_path / "a.txt", PROBS, ignore_label=-1)
    cl_fast.clean(tmp_path / "a.txt", result, tmp_path / "out")
    assert np.array_equal(np.loadtxt(tmp_path / "out" / "a.txt"), np.loadtxt(tmp_path / "a.txt")[~result.mask])


@given(
    st.lists(st.text('a,"\n\r #', max_size=6), min_size=1, max_size=30),
    st.integers(1, 40),
    st.sampled_from(["\n", "\r\n"]),
)
def test_rows_are_found_wherever_a_chunk_ends(cells, chunk_bytes, line_end):
    lines = [f'"{cell.replace(chr(34), 2 * chr(34))}",{at}{line_end}' for at, cell in enumerate(cells)]
    table = SimpleNamespace(dialect=Dialect(","), schema=pa.schema([("text", pa.string()), ("label", pa.string())]))
    with mock.patch.object(text_copy, "CHUNK_BYTES", chunk_bytes):
        chunks = list(text_copy.line_chunks(pa.BufferReader(line_end.join(lines).encode()), b"", table, "label"))
    assert [bytes(text[row["start"] : row["next"]]).decode() for text, rows in chunks for row in rows] == lines
    labels = [int(bytes(text[row["label_start"] : row["label_stop"]])) for text, rows in chunks for row in rows]
    assert labels == list(range(len(cells)))
