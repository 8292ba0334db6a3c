"""Reads probabilities that are no plain lists: Spark ML's vectors, and lists of (label, score)."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._errors import InputError, listed
from ..matrices import SparsePiece
from ..parts import Part, Piece, RowReader
from .values import is_text, item_type, list_lengths, list_matrix, plain, reading

Lookup = Callable[[pa.Array, str], np.ndarray]  # the columns of labels; it also takes their name, for messages


def is_vector(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and [field.name for field in kind] == ["type", "size", "indices", "values"]


def pair_fields(kind: pa.DataType) -> tuple[pa.Field, pa.Field] | None:
    """The label and the score, in a map or a list of such pairs."""
    items = kind.field(0).type if pa.types.is_map(kind) else item_type(kind)
    if items is None or not pa.types.is_struct(items):
        return None
    scores = [field for field in items if pa.types.is_floating(field.type)]
    labels = [field for field in items if is_text(field.type)]
    labels = labels or [field for field in items if pa.types.is_integer(field.type)]
    labels = [field for field in labels if field.name == "label"] or labels
    scores = [field for field in scores if field.name in ("score", "prob", "probability")] or scores
    return (labels[0], scores[0]) if len(labels) == len(scores) == 1 else None


def pairs_in(lists: pa.Array) -> tuple[np.ndarray, pa.Array, pa.Array]:
    """How many pairs each row has, and all labels and scores."""
    if pa.types.is_map(lists.type):
        lists = lists.cast(pa.list_(lists.type.field(0)))
    labels, scores = (plain(pc.struct_field(lists.flatten(), field.name)) for field in pair_fields(lists.type) or ())
    return list_lengths(lists), labels, scores


def vector_sizes(vectors: pa.Array) -> pa.Array:
    return pc.coalesce(pc.struct_field(vectors, "size"), pc.list_value_length(pc.struct_field(vectors, "values")))


class _ConvertingReader(RowReader):
    def __init__(self, source: Part, convert: Callable[[pa.Array, str, int], Piece]) -> None:
        self._name, self._reader, self._convert = source.name, source.open(), convert

    def read(self, start: int, stop: int) -> Piece:
        with reading(self._name):
            return self._convert(self._reader.read(start, stop), self._name, start)

    def close(self) -> None:
        self._reader.close()


def _sparse(lengths: np.ndarray, columns: np.ndarray, values: pa.Array, width: int) -> SparsePiece:
    return SparsePiece(
        np.append(0, lengths.cumsum()), columns, values.to_numpy(zero_copy_only=False), (len(lengths), width)
    )


def _from_vectors(width: int, as_sparse: bool, vectors: pa.Array, name: str, first_row: int) -> Piece:
    values, indices = pc.struct_field(vectors, "values"), pc.struct_field(vectors, "indices")
    sizes = vector_sizes(vectors).fill_null(width).to_numpy()
    if (sizes != width).any():
        row = int((sizes != width).argmax())
        raise InputError(f"{name} has a vector of {sizes[row]} values in row {first_row + row}, and others of {width}.")
    is_dense = indices.is_null().to_numpy(zero_copy_only=False)
    if is_dense.all() and not as_sparse:
        return list_matrix(values, width, name, first_row)
    lengths = list_lengths(values)
    columns, given = (
        np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths),
        indices.flatten().to_numpy(),
    )
    if (list_lengths(indices) != lengths * ~is_dense).any() or ((given < 0) | (given >= width)).any():
        raise InputError(f"{name} has a sparse vector whose indices do not fit it, in row {first_row} or soon after.")
    columns[np.repeat(~is_dense, lengths)] = given
    piece = _sparse(lengths, columns, values.flatten(), width)
    return piece if as_sparse else piece.toarray()


def _from_pairs(columns_of: Lookup, width: int, lists: pa.Array, name: str, first_row: int) -> SparsePiece:
    lengths, labels, scores = pairs_in(lists)
    columns = columns_of(labels, name) if len(labels) else np.empty(0, np.int64)
    if len(unknown := np.flatnonzero((columns < 0) | (columns >= width))):
        row, shown = (
            lengths.cumsum().searchsorted(unknown[0], "right"),
            labels.take(unknown[:1000]).unique().to_pylist(),
        )
        raise InputError(
            f"{name} has scores for labels that are not among the {width:,} classes, first in row {first_row + row}: "
            f"{listed(shown, 5)}. Pass class_names with every class."
        )
    return _sparse(lengths, columns, scores, width)


def _converted(
    source: Part, width: int, values_per_row: int | None, convert: Callable[[pa.Array, str, int], Piece]
) -> Part:
    reader = partial(_ConvertingReader, source, convert)
    return source._replace(
        shape=(source.shape[0], width), open=reader, measure_row=None, values_per_row=values_per_row, item_size=8
    )


def vectors_part(source: Part, width: int, values_per_row: int | None) -> Part:
    """With `values_per_row`, they are read as sparse rows."""
    return _converted(source, width, values_per_row, partial(_from_vectors, width, values_per_row is not None))


def pairs_part(source: Part, columns_of: Lookup, width: int, values_per_row: int) -> Part:
    return _converted(source, width, values_per_row, partial(_from_pairs, columns_of, width))
