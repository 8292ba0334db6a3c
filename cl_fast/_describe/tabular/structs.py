"""Learns from their first rows how wide Spark ML's vectors are, and which classes lists of (label, score) have."""

import re
from collections.abc import Sequence
from contextlib import closing

import pyarrow as pa

from ..._errors import InputError, Option, listed
from ..._options import Label
from ..._read.arrow import structs
from ..._read.arrow.tables import PEEK_ROWS
from ..._read.arrow.values import list_lengths, reading
from ..._read.labels import LabelCoder
from ..._read.parts import Column, ColumnReader
from ..naming import words_among

PEEK_BYTES = 1 << 18
SPARSE_RATIO = 4  # vectors are read as sparse if they are over this many times as wide as what they store
NUMBERED_CLASS = re.compile(r"(LABEL_)?\d+")  # as Transformers names classes by default, or a bare number


def holds_probabilities(kind: pa.DataType) -> bool:
    """Return whether a type is that of Spark ML's vectors, or of lists of (label, score)."""
    return structs.is_vector(kind) or structs.pair_fields(kind) is not None


def _first_rows(column: Column) -> pa.Array | None:
    """Return the first rows that are not null, or None if all are."""
    with closing(ColumnReader(column)) as reader:
        for piece in reader.batches(range(column.shape[0]), most_bytes=PEEK_BYTES):
            rows = piece.drop_null()
            if len(rows):
                return rows[:PEEK_ROWS]
    return None


def vectors(column: Column, known_width: int | None) -> Column:
    """Return a column of Spark ML's vectors as a matrix. It has the `known_width` if all are null."""
    width = known_width or 0
    values_per_row = None
    with reading(column.name):
        if (rows := _first_rows(column)) is not None:
            width = structs.vector_sizes(rows)[0].as_py()
            n_stored = int(list_lengths(rows.field("values")).mean()) + 1
            if SPARSE_RATIO * n_stored < width:
                values_per_row = n_stored
    return Column.of([structs.vectors_part(part, width, values_per_row) for part in column.parts], column.headings)


def classes_in_pairs(column: Column) -> list[Label] | None:
    """Return the labels in lists of (label, score), in order, or None if all rows are null.

    Refuse first rows that do not all have scores for the same labels.
    """
    with reading(column.name):
        if (rows := _first_rows(column)) is None:
            return None
        lengths, labels, _ = structs.pairs_in(rows)
        distinct = labels.drop_null().unique().to_pylist()
    if (lengths != len(distinct)).any() or len(distinct) < 2:
        raise InputError(
            t"The rows of {column.name} have scores for different labels, such as {listed(distinct, 4)}. Pass "
            t"{Option('class_names')} with every class."
        )
    if all(isinstance(label, str) and label.isdecimal() for label in distinct):
        return sorted(map(int, distinct))
    numbered: list[Label] = [f"LABEL_{index}" for index in range(len(distinct))]
    return numbered if set(distinct) == set(numbered) else sorted(distinct)


def require_matchable(names: Sequence[Label], first_labels: Sequence[object], probs: Column) -> None:
    """Refuse labels that are numbers, if the classes that were found in pairs have no order to count in."""
    has_order = all(isinstance(name, int) or NUMBERED_CLASS.fullmatch(name) for name in names)
    has_labels = any(label is not None for label in first_labels)
    if not has_order and has_labels and not words_among(first_labels):
        raise InputError(
            t"The labels are numbers, and {probs.name} has scores for {listed(names, 4)}. Pass "
            t"{Option('class_names')} with the name of each number, in order."
        )


def pairs(column: Column, names: Sequence[Label] | None, n_classes: int | None) -> Column:
    """Return a column with lists of (label, score) as a sparse matrix, with a column for each class."""
    values_per_row = 1
    with reading(column.name):
        if (rows := _first_rows(column)) is not None:
            lengths, _, _ = structs.pairs_in(rows)
            values_per_row = int(lengths.mean()) + 1
    coder = LabelCoder(names, (), from_text=True)
    width = len(names) if names else n_classes
    parts = [structs.pairs_part(part, coder.columns_of, width or 0, values_per_row) for part in column.parts]
    return Column.of(parts, column.headings)
