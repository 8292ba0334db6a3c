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
_BYTE_ORDER_MARK = rb"(?:\xef\xbb\xbf)?"
_LINE = rb"(?:[^\r\n]*(?:\r\n|\r(?!\n)|\n|\Z))"


class Chunk(NamedTuple):
    """Whole lines of a file."""

    text: np.ndarray
    lines: np.ndarray  # where each row lies in the text


class _Encoded(NamedTuple):
    """A column as values and a code for each row, so that rows can share a value that is turned into text once."""

    values: pa.Array
    codes: np.ndarray  # each row's place among the values, or -1 if it has none


class _EditedChunk(NamedTuple):
    """A chunk and its changes. The new fields of all columns are numbered together, and field 0 is empty."""

    chunk: Chunk
    keep: np.ndarray
    new_labels: np.ndarray  # the number of each row's new label
    added: np.ndarray  # that of each added column's field in each row
    fields: pa.Array


def line_chunks(stream: pa.NativeFile, text: bytes, table: TextTable, label_col: str | None) -> Iterator[Chunk]:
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


class _ParsedRows:
    """Hands out some columns of the rows in order, as the audit read them."""

    def __init__(self, table: TextTable, columns: list[str]) -> None:
        self._batches = table.texts(columns)
        self._held: list[pa.RecordBatch] = []

    def take(self, count: int) -> pa.Table | None:
        """Return the next rows, or None if there are fewer than `count`."""
        while sum(map(len, self._held)) < count:
            if (batch := next(self._batches, None)) is None:
                return None
            self._held.append(batch)
        table = pa.Table.from_batches(self._held)
        self._held = table[count:].to_batches()
        return table[:count]


def _encoded(column: pa.Array) -> _Encoded:
    """Return a column as values and codes. Only a dictionary's and a boolean's values are sure to be distinct."""
    if pa.types.is_dictionary(column.type):
        return _Encoded(column.dictionary, column.indices.fill_null(-1).to_numpy())
    if pa.types.is_boolean(column.type):
        return _Encoded(pa.array([False, True]), column.cast(pa.int32()).to_numpy())
    codes = np.full(len(column), -1, np.int32)
    codes[column.is_valid().to_numpy(zero_copy_only=False)] = np.arange(len(column) - column.null_count)
    return _Encoded(column.drop_null(), codes)


def _numbered_together(chunk: Chunk, keep: np.ndarray, columns: list[_Encoded]) -> _EditedChunk:
    """Return a chunk with its changes. The first of the `columns` has the new labels, and the others are added."""
    numbers = np.zeros((len(columns), len(keep)), np.int32)
    fields = [pa.array([""])]
    for index, (values, codes) in enumerate(columns):
        n_before = np.int32(sum(map(len, fields)))
        numbers[index, : len(codes)] = np.where(codes < 0, 0, codes + n_before)
        fields.append(values)
    return _EditedChunk(chunk, keep, new_labels=numbers[0], added=numbers[1:], fields=pa.concat_arrays(fields))


class TextCopy:
    """The copy of one text file."""

    def __init__(self, table: TextTable, job: Job) -> None:
        self.table = table
        self._added_names = [field.name for field in job.added_fields(table.schema.names)]
        if self._added_names and table.dialect.delimiter == SPACES:
            raise InputError(
                f"{table.name} has spaces between its fields, so it cannot have empty ones. To annotate, use CSV."
            )
        self._fields = FieldWriter(table, job)

    def _new_labels(self, chunk: Chunk, labels: pa.Array, edits: Edits, spellings: Spellings) -> _Encoded:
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
        for_bare = self._fields.of_labels(new, were_quoted=False)
        for_quoted = self._fields.of_labels(new, were_quoted=True)
        return _Encoded(pa.concat_arrays([for_bare, for_quoted]), codes)

    def _edit(self, chunk: Chunk, rows: pa.Table | None, editor: Editor, spellings: Spellings) -> _EditedChunk:
        """Return a chunk with the editor's changes to its rows.

        Lines beyond the `rows` have only delimiters, as a spreadsheet leaves them at the end. They are dropped.
        """
        keep = np.zeros(len(chunk.lines), bool)
        if rows is None:
            no_labels = _Encoded(pa.array([], pa.string()), np.empty(0, np.int32))
            return _numbered_together(chunk, keep, [no_labels])
        batch = editor.job.batch_of(rows)
        edits = editor.edit(batch)
        keep[: len(rows)] = edits.keep
        columns = [self._new_labels(chunk, batch.labels, edits, spellings)]
        for values, codes in map(_encoded, edits.added.values()):
            columns.append(_Encoded(self._fields.of_added(values), codes))
        return _numbered_together(chunk, keep, columns)

    def _edited(self, chunks: Iterator[Chunk], editor: Editor) -> Iterator[_EditedChunk]:
        """Yield each chunk with its changes. Refuse a file whose lines do not match the rows that the audit read."""
        table = self.table
        job = editor.job
        parsed = _ParsedRows(table, job.columns)
        own_labels = (batch[0] for batch in table.texts([str(job.label_col)]))  # another shard may spell them otherwise
        spellings = Spellings(job, own_labels, whole=editor.spellings)
        n_left = table.n_rows
        n_blank_left = table.n_blank_rows
        for chunk in chunks:
            count = min(len(chunk.lines), n_left)
            rows = parsed.take(count) if count else None
            if rows is not None:
                n_left -= len(rows)
            n_blank_left -= len(chunk.lines) - count
            yield self._edit(chunk, rows, editor, spellings)
        if n_left or n_blank_left < 0:
            raise InputError(
                f"The rows of {table.name} cannot be told from its other lines. Save it as Parquet or plain CSV."
            )

    def _text_of(self, edited: _EditedChunk) -> np.ndarray:
        """Return the bytes of a chunk with its changes made."""
        text, lines = edited.chunk
        offsets, fields = text_buffers(edited.fields)
        longest = int(np.diff(offsets).max())
        most_added_to_line = (longest + 1) * (len(edited.added) + 1)  # the added fields and a new label
        out = np.empty(len(text) + len(lines) * most_added_to_line, np.uint8)
        delimiter = ord(self._fields.delimiter)
        size = write_rows(
            text, lines, edited.keep, edited.new_labels, edited.added, frozen(offsets), frozen(fields), delimiter, out
        )
        return out[:size]

    def _with_headings(self, above: bytes) -> bytes:
        """Return the lines above the first row, with the names of the added columns."""
        if not self.table.dialect.has_header:
            return above
        header = above.rstrip(b"\r\n")
        line_breaks = above[len(header) :]
        added = "".join(self._fields.delimiter + name for name in self._added_names)
        return header + added.encode() + line_breaks

    def write(self, editor: Editor, target: Location) -> int:
        """Write the copy, and return how many rows it has."""
        dialect = self.table.dialect
        n_written = 0
        with (
            self.table.location.open_unpacked() as source,
            target.filesystem.open_output_stream(target.path, compression="detect") as sink,
        ):
            text = source.read(max(CHUNK_BYTES, 4 * dialect.block_bytes))
            above = re.match(b"%b%b{%d}" % (_BYTE_ORDER_MARK, _LINE, dialect.n_skipped), text)
            assert above  # the reader has skipped these lines within one block
            sink.write(self._with_headings(above[0]))

            def write_chunk(edited: _EditedChunk) -> None:
                nonlocal n_written
                sink.write(self._text_of(edited))
                n_written += int(np.count_nonzero(edited.keep))

            if self.table.n_rows:
                chunks = line_chunks(source, text[above.end() :], self.table, editor.job.label_col)
                write_behind(write_chunk, self._edited(chunks, editor))
        return n_written
