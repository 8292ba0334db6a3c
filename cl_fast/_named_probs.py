"""Probabilities that know the label of each column."""

import numpy as np

from ._options import Label


class NamedProbs(np.ndarray):
    """An array of probabilities that carries the label of each column.

    Only the array that was returned has `class_names`. What is made from it may have other columns.
    """

    class_names: list[Label] | None = None

    def __array_wrap__(self, array: np.ndarray, context: object = None, return_scalar: bool = False) -> np.ndarray:  # type: ignore[override]
        return array[()] if return_scalar else array.view(np.ndarray)


def with_names(probs: np.ndarray, names: list[Label]) -> np.ndarray:
    """Return a view of the probabilities that carries these class names."""
    named = probs.view(NamedProbs)
    named.class_names = names
    return named
