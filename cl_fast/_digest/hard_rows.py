"""The rows of a thinned block that are still needed whole: a fifth or so, with every close row among them."""

from typing import NamedTuple

import numpy as np

from .._kernels.rows import Rows
from .._read import matrices
from .store import Store, Stored


class HardRows(NamedTuple):
    """The places, labels and perhaps the values of a block's hard rows."""

    places: Stored  # within the block, ascending
    classes: Stored
    values: Stored | None  # None if they are to be read again

    def rows(self, store: Store, n_classes: int) -> Rows | None:
        """Return the hard rows as kernels take them, or None if their values were not kept."""
        if self.values is None:
            return None
        matrix = matrices.Matrix(n_classes, store.get(self.values))
        return matrices.rows_of(store.get(self.classes), matrix, n_classes)


def keep(rows: Rows, places: np.ndarray, store: Store, with_values: bool) -> HardRows | None:
    """Store the dense rows at these places, with or without their values. Return None if the store is full."""
    kept_places = store.put(places)
    classes = store.put(matrices.classes_of(rows).take(places))
    if kept_places is None or classes is None:
        return None
    if not with_values:
        return HardRows(kept_places, classes, None)
    values = rows.values.reshape(-1, rows.n_classes).take(places, axis=0)
    return HardRows(kept_places, classes, store.put_aside(values.reshape(-1)))


def keep_pixels(labels: Rows, places: np.ndarray, values: np.ndarray, store: Store) -> HardRows | None:
    """Store the pixels at these places, whose values have been copied out. Return None if the store is full."""
    kept = keep(labels, places, store, with_values=False)
    if kept is None:
        return None
    return kept._replace(values=store.put_aside(values))
