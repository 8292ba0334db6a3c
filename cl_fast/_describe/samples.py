"""Looks at a few rows of a column."""

import numpy as np

from .._errors import InputError
from .._kernels.rows import SLACK
from .._read import arrow
from .._read.matrices import as_floats, filled
from .._read.parts import Column

SAMPLE_ROWS, SAMPLE_VALUES = 2048, 1 << 14


def first_values(column: Column, count: int = 256) -> list[object]:
    piece = column.peek(0, count) if column.shape[0] else np.empty(0)
    if isinstance(piece, np.ndarray):
        return list(piece.tolist())
    with arrow.values.reading(column.name):
        return list(piece.to_pylist())


def sample_of(column: Column, start: int = 0) -> np.ndarray:
    """A few rows from `start` on, as float64, less those of failed inference."""
    count = min(max(SAMPLE_VALUES // int(np.prod(column.shape[1:]) or 1), 8), SAMPLE_ROWS)
    piece = filled(column.peek(start, count))
    rows = as_floats(piece, column.name).reshape(len(piece), -1).astype(np.float64)
    return rows[~np.isnan(rows).any(axis=1) & rows.any(axis=1)]


def require_logits(probs: Column) -> None:
    """Refuses probabilities that were passed as logits: a second softmax would flatten them."""

    def could_be_probabilities(rows: np.ndarray) -> bool:
        return bool((abs(rows - 0.5) <= 0.5 + SLACK).all())

    first = sample_of(probs)
    if len(first) < 3 or not could_be_probabilities(first):
        return
    sum_to_one = first.shape[1] > 1 and (abs(first.sum(axis=1) - 1) < 0.05).all()
    later = (sample_of(probs, start) for start in (probs.shape[0] // 2, max(probs.shape[0] - 8, 0)))
    if sum_to_one or (first.size >= 64 and all(map(could_be_probabilities, later))):
        raise InputError(f"The values of {probs.name} lie in [0, 1], as probabilities do. Leave out logits=True.")
