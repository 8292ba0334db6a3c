"""Copies delimited text byte for byte, but for the rows and the labels that change."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._errors import InputError
from .._kernels.lines import ANY_SPACES, LAST_FIELD, LINE, QUOTE, find_rows
from .._read.arrow.ids import as_ids
from .._read.arrow.text import SPACES, WHOLE_LINE, Dialect, TextTable, open_stream
from .._read.files import File
from .._results.location import Location
from .._results.writing import write_behind
from .editor import Editor, Edits, Roles, added_fields
from .spelling import relabelled_column

CHUNK_BYTES, CHUNK_ROWS = 8 << 20, 1 << 18
_LINE_BREAK = rb"(?:\r\n|\r(?!\n)|\n)"


class Splices(NamedTuple):
    """Spans of bytes, and what takes the place of each."""

    starts: np.ndarray
    stops: np.ndarray
    texts: pa.Array


def _chunks(
    stream: pa.NativeFile, text: bytes, table: TextTable, label_col: str
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Whole lines of bytes, and the rows among them. `text` has been read already."""
    dialect, is_last = table.dialect, False
    delimiter = ANY_SPACES if dialect.delimiter == SPACES else ord(dialect.delimiter)
    field = LAST_FIELD if dialect.splits_once else table.schema.get_field_index(label_col)
    layout = delimiter, dialect.quoted and delimiter != ANY_SPACES, len(table.schema), field
    while not is_last:
        more = stream.read(CHUNK_BYTES)
        rest, is_last, n_bytes = np.frombuffer(text + more, np.uint8), not more, 1
        while n_bytes:
            lines, end = np.empty(CHUNK_ROWS, LINE), np.zeros(1, np.int64)
            count = find_rows(rest, *layout, is_last, lines, end)
            n_bytes = int(end[0])
            yield rest[:n_bytes], lines[:count]
            rest = rest[n_bytes:]
        text = rest.tobytes()


class _Values:
    """Hands out the labels and the ids of the rows in order, as the audit read them."""

    def __init__(self, table: TextTable, roles: Roles) -> None:
        self._batches = table.texts([name for name in roles if name is not None])
        self._held: list[pa.RecordBatch] = []

    def take(self, count: int) -> pa.Table | None:
        while sum(map(len, self._held)) < count:
            if (batch := next(self._batches, None)) is None:
                return None
            self._held.append(batch)
        table = pa.Table.from_batches(self._held)
        self._held = table[count:].to_batches()
        return table[:count]


def _as_fields(values: pa.Array, dialect: Dialect, were_quoted: np.ndarray | bool = False) -> pa.Array:
    texts = values.cast(pa.string()).fill_null("")
    if dialect.decimal_comma:
        texts = pc.replace_substring_regex(texts, r"^(-?[0-9]+)\.([0-9]+(e[-+]?[0-9]+)?)$", r"\1,\2")
    if not dialect.quoted or dialect.delimiter == SPACES or not (dialect.decimal_comma or values.type == pa.string()):
        return texts
    needs_quotes = pc.or_(pc.match_substring_regex(texts, f'[\\x{ord(dialect.delimiter):02x}\r\n"]'), were_quoted)
    if not pc.any(needs_quotes).as_py():
        return texts
    return pc.if_else(
        needs_quotes, pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', ""), texts
    )


def _added_text(column: pa.Array, dialect: Dialect) -> pa.Array:
    """Most values repeat or are null, and text is slow to make."""
    encoded = column.dictionary_encode()
    return _as_fields(encoded.dictionary, dialect).take(encoded.indices).fill_null("")


def _splices(
    text: np.ndarray, lines: np.ndarray, labels: pa.Array, edits: Edits, dialect: Dialect
) -> Iterator[Splices]:
    """`labels` are the new ones of the relabelled rows."""
    dropped, changed = lines[~edits.keep], lines[edits.relabelled]
    yield Splices(dropped["start"], dropped["next"], pa.repeat("", len(dropped)))
    were_quoted = text.take(changed["label_start"], mode="clip") == QUOTE
    yield Splices(changed["label_start"], changed["label_stop"], _as_fields(labels, dialect, were_quoted))
    if edits.added:
        fields = (_added_text(column.filter(edits.keep), dialect) for column in edits.added.values())
        ends = lines["end"][edits.keep]
        yield Splices(ends, ends, pc.binary_join_element_wise("", *fields, dialect.delimiter))


def _spliced(text: np.ndarray, splices: list[Splices]) -> pa.Buffer:
    starts, stops, texts = zip(*splices, strict=True)
    order = np.concatenate(starts).argsort(kind="stable")
    spans = np.stack([np.concatenate(starts)[order], np.concatenate(stops)[order]], axis=1)
    borders = np.concatenate([[0], spans.ravel(), [len(text)]])
    own = pa.Array.from_buffers(pa.large_binary(), len(borders) - 1, [None, pa.py_buffer(borders), pa.py_buffer(text)])
    pieces = pa.concat_arrays([own, *(each.cast(own.type) for each in texts)])
    chosen = np.arange(len(own))
    chosen[1::2] = len(own) + order
    joined = pieces.take(chosen)
    return joined.buffers()[2][: pc.sum(pc.binary_length(joined)).as_py()]


def _edited(
    chunks: Iterator[tuple[np.ndarray, np.ndarray]], table: TextTable, roles: Roles, editor: Editor, dialect: Dialect
) -> Iterator[tuple[np.ndarray, list[Splices]]]:
    values, n_left, n_blank = _Values(table, roles), table.n_rows, table.n_blank_rows
    for text, found in chunks:
        lines, blank = found[:n_left], found[n_left:]  # a spreadsheet leaves rows of only delimiters
        splices = [Splices(blank["start"], blank["next"], pa.repeat("", len(blank)))]
        n_left, n_blank = n_left - len(lines), n_blank - len(blank)
        if len(lines) and (rows := values.take(len(lines))):
            labels, *ids = (column.combine_chunks() for column in rows.columns)
            edits = editor.edit(labels, as_ids(ids[0], from_text=True) if ids else None)
            labels = relabelled_column(labels, edits, editor.result.class_names).take(edits.relabelled)
            splices += _splices(text, lines, labels, edits, dialect)
        yield text, splices
    if n_left or n_blank < 0:
        raise InputError(
            f"The rows of {table.name} cannot be told from its other lines. Save it as Parquet or plain CSV."
        )


def copy_text(table: TextTable, roles: Roles, editor: Editor, target: Location) -> None:
    dialect, added = table.dialect, [field.name for field in added_fields(editor, table)]
    if added and dialect.delimiter == SPACES:
        raise InputError(
            f"{table.name} has spaces between its fields, so it cannot have empty ones. To annotate, use CSV."
        )
    if added and dialect.delimiter == WHOLE_LINE:
        dialect = dialect._replace(delimiter="\t")
    source, sink = (
        open_stream(File.of(table.stamp)),
        target.filesystem.open_output_stream(target.path, compression="detect"),
    )
    with source, sink:
        text = source.read(max(CHUNK_BYTES, 4 * dialect.block_bytes))
        above = re.match(rb"(?:\xef\xbb\xbf)?(?:[^\r\n]*(?:%b|\Z)){%d}" % (_LINE_BREAK, dialect.n_skipped), text)
        assert above  # the reader has skipped these lines within one block
        head = above[0].rstrip(b"\r\n")
        sink.write(head + dialect.delimiter.join(["", *added]).encode() * dialect.has_header + above[0][len(head) :])
        if table.n_rows:
            chunks = _chunks(source, text[above.end() :], table, roles.labels)
            write_behind(lambda edited: sink.write(_spliced(*edited)), _edited(chunks, table, roles, editor, dialect))
