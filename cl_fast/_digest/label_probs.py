"""Thins narrow rows. An easy row needs only its label and that label's probability; the others are kept whole.

Which rows are easy depends on the thresholds, which are not known yet. So a block is split at *levels* well below those
that its own rows suggest. If a threshold turns out to be lower still, the block is read again.
"""

from typing import NamedTuple

import numpy as np

from .._kernels import scan, thinning
from .._kernels.cuts import Numbering
from .._kernels.rows import Dense, Rows
from .._read import matrices
from .._read.blocks import Block
from .store import Store, Stored

LOWEST_LEVEL = 1 / 64
SAMPLED, FEWEST_SAMPLED = 64, 4  # rows of a class: on average, and to go by


class LabelProbs(NamedTuple):
    classes: Stored
    values: Stored
    levels: np.ndarray  # no rival in an easy row reaches its class's
    n_unlabelled: int
    n_skipped: int

    def labels(self, store: Store) -> Rows:
        """Rows without values."""
        return matrices.rows_of(store.get(self.classes), matrices.NO_VALUES, len(self.levels))

    def block(self, store: Store, numbering: Numbering) -> Block:
        """With 0 for every rival."""
        classes, values, n_classes = store.get(self.classes), store.get(self.values), len(self.levels)
        dense = np.zeros(len(classes) * n_classes, values.dtype)
        dense[np.arange(0, len(dense), n_classes) + np.maximum(classes, 0)] = values
        rows = matrices.rows_of(classes, matrices.Matrix(n_classes, matrices.frozen(dense)), n_classes)
        return Block(rows, numbering, self.n_unlabelled, self.n_skipped)


def _levels(rows: Dense) -> np.ndarray:
    """Half of each class's mean in a sample."""
    step = rows.n_rows // (SAMPLED * rows.n_classes) + 1
    classes = matrices.classes_of(rows)[::step].astype(np.int64)
    sampled = np.flatnonzero((classes >= 0) & (classes < rows.n_classes))
    classes = classes[sampled]
    label_probs = matrices.values_of(rows)[sampled * step * rows.n_classes + classes]
    sizes, sums = (np.bincount(classes, weights, rows.n_classes) for weights in (None, label_probs))
    means = np.where(sizes >= FEWEST_SAMPLED, sums, 0) / np.maximum(sizes, 1)
    return np.fmax(means / 2, LOWEST_LEVEL).astype(f"f{matrices.float_size(rows)}")


def split(block: Block, n_threads: int, store: Store) -> tuple[LabelProbs, np.ndarray] | None:
    """Also gives the places of the hard rows. None if the store is full."""
    rows = block.rows
    assert isinstance(rows, Dense)
    levels = _levels(rows)
    classes, values = np.empty(rows.n_rows, np.int8), np.empty(rows.n_rows, rows.values.dtype)
    hard_rows, n_hard = np.empty((n_threads, rows.n_rows // n_threads + 2), np.int32), np.empty(n_threads, np.int64)
    counts = np.zeros((n_threads, 2 * rows.n_classes + 16), np.int64)
    outputs = counts, classes, values, hard_rows, n_hard
    thinning.split.across(n_threads, rows, scan.padded(levels), *outputs, scan.width_hint(rows))
    kept_classes, kept_values = store.put(classes), store.put_aside(values)
    if kept_classes is None or kept_values is None:
        return None
    places = np.concatenate([mine[:count] for mine, count in zip(hard_rows, n_hard, strict=True)])
    return LabelProbs(kept_classes, kept_values, levels, block.n_unlabelled, block.n_skipped), places
