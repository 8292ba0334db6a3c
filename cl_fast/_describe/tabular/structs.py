"""Learns from their first rows how wide Spark ML's vectors are, and which classes lists of (label, score) have."""

import re
from collections.abc import Sequence

import pyarrow as pa

from ..._errors import InputError, listed
from ..._options import Label
from ..._read.arrow import structs
from ..._read.arrow.tables import PEEK_ROWS
from ..._read.arrow.values import list_lengths, reading
from ..._read.labels import LabelCoder
from ..._read.parts import Column, ColumnReader
from ..naming import words_among


def holds_probabilities(kind: pa.DataType) -> bool:
    return structs.is_vector(kind) or structs.pair_fields(kind) is not None


def _first_rows(column: Column) -> pa.Array | None:
    """That are not null."""
    reader = ColumnReader(column)
    try:
        pieces = (piece.drop_null() for piece in reader.batches(range(column.shape[0]), most_bytes=1 << 18))
        return next((piece[:PEEK_ROWS] for piece in pieces if len(piece)), None)
    finally:
        reader.close()


def vectors(column: Column, known_width: int | None) -> Column:
    with reading(column.name):
        rows = _first_rows(column)
        width = (known_width or 0) if rows is None else structs.vector_sizes(rows)[0].as_py()
        stored = width if rows is None else int(list_lengths(rows.field("values")).mean()) + 1
    parts = [structs.vectors_part(part, width, stored if 4 * stored < width else None) for part in column.parts]
    return Column.of(parts, column.headings)


def classes_in_pairs(column: Column) -> list[Label] | None:
    """Sorted, if the first rows all have scores for the same labels."""
    with reading(column.name):
        if (rows := _first_rows(column)) is None:
            return None
        lengths, labels, _ = structs.pairs_in(rows)
        distinct = labels.drop_null().unique().to_pylist()
    if (lengths != len(distinct)).any() or len(distinct) < 2:
        raise InputError(
            f"The rows of {column.name} have scores for different labels, such as {listed(distinct, 4)}. Pass "
            "class_names with every class."
        )
    numbered = [f"LABEL_{index}" for index in range(len(distinct))]  # as Transformers names classes by default
    if all(isinstance(label, str) and label.isdecimal() for label in distinct):
        distinct = list(map(int, distinct))
    return list(numbered) if set(distinct) == set(numbered) else sorted(distinct)


def require_matchable(names: Sequence[Label], first_labels: Sequence[object], probs: Column) -> None:
    """Classes that were found in pairs have no order for labels that are numbers to count in."""
    has_order = all(isinstance(name, int) or re.fullmatch(r"(LABEL_)?\d+", name) for name in names)
    if not has_order and any(each is not None for each in first_labels) and not words_among(first_labels):
        raise InputError(
            f"The labels are numbers, and {probs.name} has scores for {listed(names, 4)}. Pass class_names with the "
            "name of each number, in order."
        )


def pairs(column: Column, names: Sequence[Label] | None, n_classes: int | None) -> Column:
    with reading(column.name):
        rows = _first_rows(column)
        stored = 1 if rows is None else int(structs.pairs_in(rows)[0].mean()) + 1
    coder, width = LabelCoder(names, (), from_text=True), len(names) if names else n_classes or 0
    return Column.of(
        [structs.pairs_part(part, coder.columns_of, width, stored) for part in column.parts], column.headings
    )
