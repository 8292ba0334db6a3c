"""Reads probabilities that are no plain lists: Spark ML's vectors, and lists of (label, score)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._errors import InputError, Option, listed
from ..matrices import SparsePiece
from ..parts import Part, Piece, RowReader
from .values import is_text, item_type, list_lengths, list_matrix, plain, reading

type Lookup = Callable[[pa.Array, str], np.ndarray]  # the columns of labels; it also takes their name, for messages
type Converter = Callable[[pa.Array, str, int], Piece]  # takes some rows, and for messages their name and first row


class ScoredLabels(NamedTuple):
    """Lists of (label, score) pairs, flattened."""

    lengths: np.ndarray  # the number of pairs in each row
    labels: pa.Array
    scores: pa.Array


def is_vector(kind: pa.DataType) -> bool:
    """Return whether a type is that of Spark ML's vectors, which may be dense or sparse."""
    return pa.types.is_struct(kind) and [field.name for field in kind] == ["type", "size", "indices", "values"]


def _preferring(names: tuple[str, ...], fields: list[pa.Field]) -> list[pa.Field]:
    """Return the fields that have one of these names, or all of them if none has."""
    return [field for field in fields if field.name in names] or fields


def pair_fields(kind: pa.DataType) -> tuple[pa.Field, pa.Field] | None:
    """Return the fields of the label and the score in a map or a list of such pairs, and None for any other type."""
    items = kind.field(0).type if pa.types.is_map(kind) else item_type(kind)
    if items is None or not pa.types.is_struct(items):
        return None
    scores = [field for field in items if pa.types.is_floating(field.type)]
    labels = [field for field in items if is_text(field.type)]
    if not labels:
        labels = [field for field in items if pa.types.is_integer(field.type)]
    labels = _preferring(("label",), labels)
    scores = _preferring(("score", "prob", "probability"), scores)
    return (labels[0], scores[0]) if len(labels) == len(scores) == 1 else None


def pairs_in(lists: pa.Array) -> ScoredLabels:
    """Return the labels and scores in a column of maps or of lists of pairs."""
    if pa.types.is_map(lists.type):
        lists = lists.cast(pa.list_(lists.type.field(0)))
    fields = pair_fields(lists.type)
    assert fields is not None
    pairs = lists.flatten()
    labels, scores = (plain(pc.struct_field(pairs, field.name)) for field in fields)
    return ScoredLabels(list_lengths(lists), labels, scores)


def vector_sizes(vectors: pa.Array) -> pa.Array:
    """Return the length of each Spark ML vector. Only a sparse one states its size."""
    return pc.coalesce(pc.struct_field(vectors, "size"), pc.list_value_length(pc.struct_field(vectors, "values")))


class _ConvertingReader(RowReader):
    """Reads rows of a part and passes them through a function."""

    def __init__(self, source: Part, convert: Converter) -> None:
        self._name = source.name
        self._reader = source.open()
        self._convert = convert

    def read(self, start: int, stop: int) -> Piece:
        with reading(self._name):
            return self._convert(self._reader.read(start, stop), self._name, start)

    def close(self) -> None:
        self._reader.close()


def _sparse(lengths: np.ndarray, columns: np.ndarray, values: pa.Array, width: int) -> SparsePiece:
    starts = np.append(0, lengths.cumsum())
    return SparsePiece(starts, columns, values.to_numpy(zero_copy_only=False), shape=(len(lengths), width))


def _from_vectors(width: int, as_sparse: bool, vectors: pa.Array, name: str, first_row: int) -> Piece:
    """Return Spark ML vectors as a dense matrix, or with `as_sparse` as sparse rows."""
    values = pc.struct_field(vectors, "values")
    indices = pc.struct_field(vectors, "indices")
    sizes = vector_sizes(vectors).fill_null(width).to_numpy()
    if (sizes != width).any():
        row = int((sizes != width).argmax())
        raise InputError(f"{name} has a vector of {sizes[row]} values in row {first_row + row}, and others of {width}.")
    is_dense = indices.is_null().to_numpy(zero_copy_only=False)
    if is_dense.all() and not as_sparse:
        return list_matrix(values, width, name, first_row)
    lengths = list_lengths(values)
    given = indices.flatten().to_numpy()
    if (list_lengths(indices) != lengths * ~is_dense).any() or ((given < 0) | (given >= width)).any():
        raise InputError(f"{name} has a sparse vector whose indices do not fit it, in row {first_row} or soon after.")
    columns = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)  # 0, 1, 2, ... in each row
    columns[np.repeat(~is_dense, lengths)] = given
    piece = _sparse(lengths, columns, values.flatten(), width)
    return piece if as_sparse else piece.toarray()


def _from_pairs(columns_of: Lookup, width: int, lists: pa.Array, name: str, first_row: int) -> SparsePiece:
    """Return lists of (label, score) as sparse rows. Refuse labels that are none of the classes."""
    lengths, labels, scores = pairs_in(lists)
    columns = columns_of(labels, name) if len(labels) else np.empty(0, np.int64)
    unknown = np.flatnonzero((columns < 0) | (columns >= width))
    if len(unknown):
        row = lengths.cumsum().searchsorted(unknown[0], "right")
        shown = labels.take(unknown[:1000]).unique().to_pylist()
        raise InputError(
            t"{name} has scores for labels that are not among the {width:,} classes, first in row {first_row + row}: "
            t"{listed(shown, 5)}. Pass {Option('class_names')} with every class."
        )
    return _sparse(lengths, columns, scores, width)


def _converted(source: Part, width: int, values_per_row: int | None, convert: Converter) -> Part:
    """Return a part that gives the source's rows, converted to `width` probabilities each."""
    reader = partial(_ConvertingReader, source, convert)
    return source._replace(
        shape=(source.shape[0], width), open=reader, measure_row=None, values_per_row=values_per_row, item_size=8
    )


def vectors_part(source: Part, width: int, values_per_row: int | None) -> Part:
    """Return a part that reads Spark ML vectors as probabilities: as sparse rows, if `values_per_row` is given."""
    as_sparse = values_per_row is not None
    return _converted(source, width, values_per_row, partial(_from_vectors, width, as_sparse))


def pairs_part(source: Part, columns_of: Lookup, width: int, values_per_row: int) -> Part:
    """Return a part that reads lists of (label, score) as sparse rows of probabilities."""
    return _converted(source, width, values_per_row, partial(_from_pairs, columns_of, width))
