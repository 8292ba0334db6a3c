"""Refuses input that would pass for something else, from a sample of its rows."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError
from ..kernels.rows import SLACK
from .columns import Column
from .matrices import as_floats

if TYPE_CHECKING:
    from .tables import Table

SAMPLE_ROWS, SAMPLE_VALUES = 2048, 1 << 14
LABEL_NAME = re.compile(r"y|.*(label|class|target|category).*", re.IGNORECASE)
PREDICTION_NAME = re.compile(r"(^y?|[^a-z])pred(s?($|[^a-z])|ict|label|class)|argmax|top_?1|y_?hat", re.IGNORECASE)


def sample_of(column: Column, start: int = 0) -> np.ndarray:
    """A few rows from `start` on, as float64, less those of failed inference."""
    count = min(max(SAMPLE_VALUES // int(np.prod(column.shape[1:]) or 1), 8), SAMPLE_ROWS)
    piece = column.read(start, min(start + count, column.shape[0]))[0]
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


def require_positive_scores(table: "Table", scores: Column, labels: Sequence[str]) -> None:
    """Refuses a column that is the score of each row's predicted class, where that of class 1 is expected."""
    from .arrow import TablePart

    for name in table.schema.names:
        if name in (*labels, *scores.headings) or not (LABEL_NAME.fullmatch(name) or PREDICTION_NAME.search(name)):
            continue
        values = sample_of(scores)[:, 0]
        predicted = TablePart(table, [name], numeric=False).read(0, min(table.n_rows, SAMPLE_ROWS))
        if isinstance(predicted, np.ndarray) or len(values) < 20:
            continue
        # Where two classes are predicted, P(class 1) lies on both sides of a half.
        if len(predicted.drop_null().unique()) >= 2 and 0.5 <= values.min() <= values.max() <= 1 + SLACK:
            raise InputError(
                f"{scores.headings[0]!r} in {table.name} is never below 0.5, so it looks like the score of the class "
                f"in {name!r}, and not the probability of class 1. Pass a probability for each class, or read the "
                "two as top-1 output: top_classes_col with class numbers, and n_classes."
            )
