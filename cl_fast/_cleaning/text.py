"""Copies delimited text byte for byte, but for the rows and the labels that change."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._errors import InputError
from .._kernels.lines import ANY_SPACES, LAST_FIELD, LINE, QUOTE, find_rows, write_rows
from .._read.arrow.layouts import SPACES, WHOLE_LINE
from .._read.arrow.text import TextTable
from .._read.arrow.values import text_buffers
from .._read.locations import Location
from .._read.matrices import frozen
from .._storage.writing import write_behind
from .editor import Editor, Edits
from .job import Job
from .spelling import Spellings
from .text_fields import FieldWriter

CHUNK_BYTES = 4 << 20
CHUNK_ROWS = 1 << 17
_LINE_BREAK = rb"(?:\r\n|\r(?!\n)|\n)"


class Chunk(NamedTuple):
    """Whole lines of a file."""

    text: np.ndarray
    lines: np.ndarray  # where each row lies in the text


class _Coded(NamedTuple):
    """A column as its distinct values, so that each is turned into text only once."""

    values: pa.Array
    codes: np.ndarray  # each row's place among the values, or -1 if it has none


class _EditedChunk(NamedTuple):
    """What `write_rows` needs. It numbers the fields of all columns together, and field 0 is empty."""

    chunk: Chunk
    keep: np.ndarray
    new_labels: np.ndarray  # the number of each row's new label
    added: np.ndarray  # that of each added column's field in each row
    fields: pa.Array


def chunks_of(stream: pa.NativeFile, text: bytes, table: TextTable, label_col: str | None) -> Iterator[Chunk]:
    """Split a stream into chunks. `text` is its start, which has been read already."""
    dialect = table.dialect
    delimiter = ANY_SPACES if dialect.delimiter == SPACES else ord(dialect.delimiter)
    is_quoted = dialect.quoted and delimiter != ANY_SPACES
    label_field = LAST_FIELD if dialect.splits_once else table.schema.get_field_index(label_col)
    is_last = False
    while not is_last:
        more = stream.read(CHUNK_BYTES)
        is_last = not more
        rest = np.frombuffer(text + more, np.uint8)
        while True:
            lines = np.empty(CHUNK_ROWS, LINE)
            end = np.zeros(1, np.int64)
            count = find_rows(
                rest, delimiter, is_quoted, *dialect.quoting, len(table.schema), label_field, is_last, lines, end
            )
            if not end[0]:
                break
            yield Chunk(rest[: end[0]], lines[:count])
            rest = rest[end[0] :]
        text = rest.tobytes()


class _Values:
    """Hands out some columns of the rows in order, as the audit read them."""

    def __init__(self, table: TextTable, columns: list[str]) -> None:
        self._batches = table.texts(columns)
        self._held: list[pa.RecordBatch] = []

    def take(self, count: int) -> pa.Table | None:
        while sum(map(len, self._held)) < count:
            if (batch := next(self._batches, None)) is None:
                return None
            self._held.append(batch)
        table = pa.Table.from_batches(self._held)
        self._held = table[count:].to_batches()
        return table[:count]


def _coded(column: pa.Array) -> _Coded:
    if pa.types.is_dictionary(column.type):
        return _Coded(column.dictionary, column.indices.fill_null(-1).to_numpy())
    if pa.types.is_boolean(column.type):
        return _Coded(pa.array([False, True]), column.cast(pa.int32()).to_numpy())
    codes = np.full(len(column), -1, np.int32)
    codes[column.is_valid().to_numpy(zero_copy_only=False)] = np.arange(len(column) - column.null_count)
    return _Coded(column.drop_null(), codes)


def _numbered_together(chunk: Chunk, keep: np.ndarray, columns: list[_Coded]) -> _EditedChunk:
    """Join the fields of the new labels and of the added columns."""
    numbers = np.zeros((len(columns), len(keep)), np.int32)
    fields = [pa.array([""])]
    for index, (values, codes) in enumerate(columns):
        n_before = np.int32(sum(map(len, fields)))
        numbers[index, : len(codes)] = np.where(codes < 0, 0, codes + n_before)
        fields.append(values)
    return _EditedChunk(chunk, keep, numbers[0], numbers[1:], pa.concat_arrays(fields))


class TextCopy:
    """The copy of one file."""

    def __init__(self, table: TextTable, job: Job) -> None:
        self.table = table
        self._added_names = [field.name for field in job.added_fields(table.schema.names)]
        if self._added_names and table.dialect.delimiter == SPACES:
            raise InputError(
                f"{table.name} has spaces between its fields, so it cannot have empty ones. To annotate, use CSV."
            )
        self._fields = FieldWriter(table, job)

    def _new_labels(self, chunk: Chunk, labels: pa.Array, edits: Edits, spellings: Spellings) -> _Coded:
        """Return the fields that replace labels."""
        codes = np.full(len(labels), -1, np.int32)
        distinct, which = np.unique(edits.new_classes, return_inverse=True)
        new = spellings.labels_for(distinct, pa.string()) if len(distinct) else pa.array([], pa.string())
        codes[edits.relabelled] = which
        if self._added_names and self.table.dialect.delimiter == WHOLE_LINE:
            # A line was one field, whatever it held. Now that it gets more, it may need quotes.
            has_delimiter = pc.match_substring(labels, self._fields.delimiter).to_numpy(zero_copy_only=False)
            requoted = np.flatnonzero(has_delimiter & (codes < 0))
            codes[requoted] = len(new) + np.arange(len(requoted))
            new = pa.concat_arrays([new, labels.take(requoted)])

        # Each label is there twice: for fields that had no quotes, and then for those that had.
        changed = np.flatnonzero(codes >= 0)
        was_quoted = chunk.text.take(chunk.lines["label_start"][changed], mode="clip") == QUOTE
        codes[changed[was_quoted]] += len(new)
        return _Coded(pa.concat_arrays([self._fields.of_labels(new, quoted) for quoted in (False, True)]), codes)

    def _edit(self, chunk: Chunk, rows: pa.Table | None, editor: Editor, spellings: Spellings) -> _EditedChunk:
        """Lines beyond the `rows` have only delimiters, as a spreadsheet leaves them at the end. They are dropped."""
        keep = np.zeros(len(chunk.lines), bool)
        if rows is None:
            return _numbered_together(chunk, keep, [_Coded(pa.array([], pa.string()), np.empty(0, np.int32))])
        batch = editor.job.batch_of(rows)
        edits = editor.edit(batch)
        keep[: len(rows)] = edits.keep
        columns = [self._new_labels(chunk, batch.labels, edits, spellings)]
        for values, codes in map(_coded, edits.added.values()):
            columns.append(_Coded(self._fields.of_added(values), codes))
        return _numbered_together(chunk, keep, columns)

    def _edited(self, chunks: Iterator[Chunk], editor: Editor) -> Iterator[_EditedChunk]:
        table = self.table
        job = editor.job
        values = _Values(table, job.columns)
        own_labels = (batch[0] for batch in table.texts([str(job.label_col)]))  # another shard may spell them otherwise
        spellings = Spellings(job, own_labels, whole=editor.spellings)
        n_left = table.n_rows
        n_blank_left = table.n_blank_rows
        for chunk in chunks:
            count = min(len(chunk.lines), n_left)
            rows = values.take(count) if count else None
            n_left -= len(rows or ())
            n_blank_left -= len(chunk.lines) - count
            yield self._edit(chunk, rows, editor, spellings)
        if n_left or n_blank_left < 0:
            raise InputError(
                f"The rows of {table.name} cannot be told from its other lines. Save it as Parquet or plain CSV."
            )

    def _text_of(self, edited: _EditedChunk) -> np.ndarray:
        text, lines = edited.chunk
        offsets, fields = text_buffers(edited.fields)
        longest = int(np.diff(offsets).max())
        out = np.empty(len(text) + len(lines) * (longest + 1) * (len(edited.added) + 1), np.uint8)
        changes = (edited.keep, edited.new_labels, edited.added, frozen(offsets), frozen(fields))
        return out[: write_rows(text, lines, *changes, ord(self._fields.delimiter), out)]

    def _with_headings(self, above: bytes) -> bytes:
        """Return the lines above the first row, with the names of the added columns."""
        if not self.table.dialect.has_header:
            return above
        header = above.rstrip(b"\r\n")
        return header + self._fields.delimiter.join(["", *self._added_names]).encode() + above[len(header) :]

    def write(self, editor: Editor, target: Location) -> int:
        """Write the copy, and return how many rows it has."""
        dialect = self.table.dialect
        n_written = 0
        with (
            self.table.location.open_unpacked() as source,
            target.filesystem.open_output_stream(target.path, compression="detect") as sink,
        ):
            text = source.read(max(CHUNK_BYTES, 4 * dialect.block_bytes))
            above = re.match(rb"(?:\xef\xbb\xbf)?(?:[^\r\n]*(?:%b|\Z)){%d}" % (_LINE_BREAK, dialect.n_skipped), text)
            assert above  # the reader has skipped these lines within one block
            sink.write(self._with_headings(above[0]))

            def write_chunk(edited: _EditedChunk) -> None:
                nonlocal n_written
                sink.write(self._text_of(edited))
                n_written += int(np.count_nonzero(edited.keep))

            if self.table.n_rows:
                chunks = chunks_of(source, text[above.end() :], self.table, editor.job.label_col)
                write_behind(write_chunk, self._edited(chunks, editor))
        return n_written
