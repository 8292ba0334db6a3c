"""Looks at a few rows of a column."""

import math

import numpy as np

from .._errors import InputError, Option
from .._kernels.rows import SLACK
from .._read import arrow
from .._read.matrices import as_floats, as_rows
from .._read.parts import Column

SAMPLE_ROWS = 2048  # at most
SAMPLE_VALUES = 1 << 14  # so wide rows give a shorter sample
FEWEST_SAMPLE_ROWS = 8


def first_values(column: Column, count: int = 256) -> list[object]:
    """Return up to `count` of the column's first values, as Python objects."""
    piece = column.peek(0, count) if column.shape[0] else np.empty(0)
    if isinstance(piece, np.ndarray):
        return list(piece.tolist())
    with arrow.values.reading(column.name):
        return list(piece.to_pylist())


def sample_of(column: Column, start: int = 0) -> np.ndarray:
    """Return a few rows from `start` on, as float64. Rows of failed inference, with NaN or all zeros, are left out."""
    width = max(math.prod(column.shape[1:]), 1)
    count = min(max(SAMPLE_VALUES // width, FEWEST_SAMPLE_ROWS), SAMPLE_ROWS)
    piece = as_rows(column.peek(start, count))
    rows = as_floats(piece, column.name).reshape(len(piece), -1).astype(np.float64)
    return rows[~np.isnan(rows).any(axis=1) & rows.any(axis=1)]


def _could_be_probabilities(rows: np.ndarray) -> bool:
    return bool((abs(rows - 0.5) <= 0.5 + SLACK).all())


def refuse_probabilities(probs: Column) -> None:
    """Refuse probabilities that were passed as logits: a second softmax would flatten them."""
    first = sample_of(probs)
    if len(first) < 3 or not _could_be_probabilities(first):
        return
    sum_to_one = first.shape[1] > 1 and (abs(first.sum(axis=1) - 1) < 0.05).all()
    # A few logits can lie in [0, 1] by chance. So without the sums it takes many, from the middle and the end too.
    n_rows = probs.shape[0]
    later = (sample_of(probs, start) for start in (n_rows // 2, max(n_rows - FEWEST_SAMPLE_ROWS, 0)))
    if sum_to_one or (first.size >= 64 and all(map(_could_be_probabilities, later))):
        raise InputError(
            t"The values of {probs.name} lie in [0, 1], as probabilities do. Leave out {Option('logits', True)}."
        )
