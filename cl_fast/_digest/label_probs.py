"""Thins narrow rows. An easy row needs only its label and that label's probability; the others are kept whole.

Which rows are easy depends on the thresholds, which are not known yet. So a block is split at *levels* well below those
that its own rows suggest. If a threshold turns out to be lower still, the block is read again.
"""

from typing import NamedTuple

import numpy as np

from .._kernels import planes, scan, thinning
from .._kernels.cuts import Numbering
from .._kernels.planes import Planes, Tiles
from .._kernels.rows import Dense, Rows
from .._read import matrices
from .._read.blocks import Block
from .store import Store, Stored

LOWEST_LEVEL = 1 / 64
SAMPLED, FEWEST_SAMPLED = 64, 4  # rows of a class: on average in a block, and to go by


class LabelProbs(NamedTuple):
    classes: Stored
    values: Stored
    levels: np.ndarray  # no rival in an easy row reaches its class's
    n_unlabelled: int
    n_skipped: int
    in_runs: bool = False  # whether the classes mostly repeat, as those of pixels do

    def block(self, store: Store, numbering: Numbering) -> Block:
        """Rows of which only the label and its probability may be read."""
        matrix = matrices.Matrix(1, store.get(self.values))
        rows = matrices.rows_of(store.get(self.classes), matrix, len(self.levels))
        return Block(rows, numbering, self.n_unlabelled, self.n_skipped)


class Levels:
    """Half of each class's mean, in a sample of the blocks so far. An image alone would mislead."""

    def __init__(self, n_classes: int) -> None:
        self._sizes, self._sums = np.zeros(n_classes), np.zeros(n_classes)

    def sample(self, labels: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The places and the classes of some labelled rows of a block."""
        step = labels.n_rows // (SAMPLED * labels.n_classes) + 1
        classes = matrices.classes_of(labels)[::step].astype(np.int64)
        sampled = np.flatnonzero((classes >= 0) & (classes < labels.n_classes))
        return sampled * step, classes[sampled]

    def after(self, classes: np.ndarray, label_probs: np.ndarray) -> np.ndarray:
        self._sizes += np.bincount(classes, minlength=len(self._sizes))
        self._sums += np.bincount(classes, label_probs, len(self._sums))
        means = np.where(self._sizes >= FEWEST_SAMPLED, self._sums, 0) / np.maximum(self._sizes, 1)
        return np.fmax(means / 2, LOWEST_LEVEL).astype(f"f{max(label_probs.itemsize, 4)}")


class _Split(NamedTuple):
    """What a kernel writes."""

    classes: np.ndarray
    values: np.ndarray
    hard_rows: np.ndarray  # this and the next for each thread
    n_hard: np.ndarray

    @classmethod
    def blank(cls, labels: Rows, dtype: np.dtype, n_threads: int) -> _Split:
        classes = np.empty(labels.n_rows, np.int8 if labels.n_classes <= 128 else np.int16)
        hard_rows = np.empty((n_threads, labels.n_rows // n_threads + 2), np.int32)
        return cls(classes, np.empty(labels.n_rows, dtype), hard_rows, np.empty(n_threads, np.int64))

    def kept(self, block: Block, levels: np.ndarray, store: Store) -> tuple[LabelProbs, np.ndarray] | None:
        classes, values = store.put(self.classes), store.put_aside(self.values)
        if classes is None or values is None:
            return None
        places = np.concatenate([mine[:count] for mine, count in zip(self.hard_rows, self.n_hard, strict=True)])
        return LabelProbs(classes, values, levels, block.n_unlabelled, block.n_skipped), places


def split(block: Block, guesses: Levels, n_threads: int, store: Store) -> tuple[LabelProbs, np.ndarray] | None:
    """Also gives the places of the hard rows. None if the store is full."""
    rows = block.rows
    assert isinstance(rows, Dense)
    places, classes = guesses.sample(rows)
    levels = guesses.after(classes, matrices.values_of(rows)[places * rows.n_classes + classes])
    found = _Split.blank(rows, rows.values.dtype, n_threads)
    counts = np.zeros((n_threads, 2 * rows.n_classes + 16), np.int64)
    thinning.split.across(n_threads, rows, scan.padded(levels), counts, *found, scan.width_hint(rows))
    return found.kept(block, levels, store)


def split_planes(
    labels: Block, pixels: Planes, guesses: Levels, n_threads: int, store: Store
) -> tuple[LabelProbs, np.ndarray, np.ndarray] | None:
    """The same for pixels, whose block has no values. Also gives those of the hard pixels, as dense rows."""
    places, classes = guesses.sample(labels.rows)
    images, places = np.divmod(pixels.first + places, pixels.image_pixels)
    sampled = pixels.values[(images * pixels.n_classes + classes) * pixels.image_pixels + places]
    levels = guesses.after(classes, matrices.floats_of(sampled))
    found = _Split.blank(labels.rows, pixels.values.dtype, n_threads)
    # Of this room, only what the hard pixels fill is ever resident.
    buffers = np.empty((n_threads, found.hard_rows.shape[1] * pixels.n_classes), pixels.values.dtype)
    floats, bits = matrices.floats_of(pixels.values).dtype, f"u{pixels.values.itemsize}"
    level_bits = np.nextafter(levels.astype(floats), floats.type(0)).view(bits)  # so that none is rounded up
    arguments = pixels.values.view(bits), labels.rows, level_bits, Tiles.blank(n_threads, floats.itemsize), buffers
    planes.split_planes.across(n_threads, pixels, *arguments, *found)
    hard_values = buffers[0, : found.n_hard[0] * pixels.n_classes]
    if n_threads > 1:
        hard_values = np.empty(found.n_hard.sum() * pixels.n_classes, buffers.dtype)
        planes.join.across(n_threads, buffers, found.n_hard * pixels.n_classes, hard_values)
    kept = found.kept(labels, levels, store)
    return kept and (kept[0]._replace(in_runs=True), kept[1], hard_values)
