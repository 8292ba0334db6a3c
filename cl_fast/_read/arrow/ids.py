"""Reads ids, and compares those of two tables that are meant to have the same rows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._errors import InputError
from ..parts import Column, ColumnReader
from .values import as_flat_array, is_text, reading


def as_ids(values: pa.Array, from_text: bool) -> pa.Array:
    """Return values as they are compared as ids: without a dictionary, and trimmed if they are from a text file."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if from_text and pa.types.is_string(values.type):
        return pc.utf8_trim_whitespace(values)
    return values


def _as_arrow(piece: np.ndarray | pa.Array, column: Column) -> pa.Array:
    """Return a piece of the column as Arrow ids. Refuse text that is not UTF-8."""
    ids = as_ids(as_flat_array(piece, column.name), column.parts[0].from_text)
    try:
        ids.validate(full=True)
    except pa.ArrowInvalid as error:
        raise InputError(f"{column.name} has a value that is not UTF-8 text. Store such ids as binary.") from error
    return ids


def id_pieces(reader: ColumnReader, span: range) -> Iterator[pa.Array]:
    """Yield the ids of these rows, piece by piece."""
    with reading(reader.column.name):
        yield from (_as_arrow(piece, reader.column) for piece in reader.batches(span))


def ids_at(reader: ColumnReader, span: range, rows: np.ndarray) -> pa.Table:
    """Return a table with the ids of these ascending rows, which count from the start of `span`."""
    column = reader.column
    taken = []
    start = 0
    with reading(column.name):
        for piece in reader.batches(span):
            first, stop = rows.searchsorted([start, start + len(piece)])
            inside = rows[first:stop] - start
            ids = piece[inside] if isinstance(piece, np.ndarray) else piece.take(inside)
            taken.append(pa.table({"id": _as_arrow(ids, column)}))
            start += len(piece)
        return pa.concat_tables(taken, promote_options="permissive")


def joined_at(tables: list[pa.Table], places: np.ndarray) -> pa.ChunkedArray:
    """Return the ids at these places of the concatenated tables, with null for -1."""
    with reading("the ids"):
        ids = pa.concat_tables(tables, promote_options="permissive")["id"]
        return ids.take(pa.array(places, mask=places < 0))


def differ(ids: pa.Array, others: pa.Array) -> pa.Array:
    """Return a mask of where two arrays of ids differ. One may hold as numbers what the other holds as text."""
    if is_text(ids.type):
        ids, others = others, ids
    try:
        others = others.cast(ids.type)
    except pa.ArrowException:
        ids = ids.cast(pa.large_string())
        others = others.cast(pa.large_string())
    return pc.coalesce(pc.not_equal(ids, others), pc.xor(ids.is_null(), others.is_null()))


def require_same_ids(reader: ColumnReader, other_reader: ColumnReader, span: range, first_row: int) -> None:
    """Refuse two columns whose ids differ in these rows.

    `first_row` is the place of the columns' first row in the whole data set.
    """
    one = reader.column
    other = other_reader.column
    row = span.start
    with reading(f"the ids of {one.name} and {other.name}"):
        for piece in reader.batches(span):
            ids = _as_arrow(piece, one)
            for other_piece in other_reader.batches(range(row, row + len(ids))):
                others = _as_arrow(other_piece, other)
                at = pc.index(differ(ids[: len(others)], others), True).as_py()
                if at >= 0:
                    key = repr(one.headings[0]) if one.headings else "..."  # a file without a header names none
                    raise InputError(
                        f"The ids differ at row {first_row + row + at}: {ids[at].as_py()!r} in {one.where(row + at)} "
                        f"and {others[at].as_py()!r} in {other.where(row + at)}. Rows are matched by position. Join "
                        f"the tables first, as with pandas' labels.merge(probs, on={key}), and pass that."
                    )
                ids = ids[len(others) :]
                row += len(others)
