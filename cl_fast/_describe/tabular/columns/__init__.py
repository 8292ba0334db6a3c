"""Reads the columns of a table by their names, and chooses them where the user has not."""

from .by_name import Taken, ask, column_of, first_of, free, having, is_number, only_column, spelt_in
from .label_guesses import LABEL_NAME, guess_ids, guess_labels, guess_words, list_of_labels, list_of_words
from .value_guesses import (
    guess_top_classes,
    infer_values,
    named_in_values,
    probability_names,
    require_positive_scores,
    values_column,
    with_values,
)

__all__ = [
    "LABEL_NAME",
    "Taken",
    "ask",
    "column_of",
    "first_of",
    "free",
    "guess_ids",
    "guess_labels",
    "guess_top_classes",
    "guess_words",
    "having",
    "infer_values",
    "is_number",
    "list_of_labels",
    "list_of_words",
    "named_in_values",
    "only_column",
    "probability_names",
    "require_positive_scores",
    "spelt_in",
    "values_column",
    "with_values",
]
