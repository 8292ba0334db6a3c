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
from .store import Store, Stored, filled_parts

LOWEST_LEVEL = 1 / 64
SAMPLED_PER_CLASS = 64  # rows of a block, on average
FEWEST_SAMPLED = 4  # a class with fewer sampled rows gets the lowest level


class LabelProbs(NamedTuple):
    """A block of which only each row's label and that label's probability are kept."""

    classes: Stored
    values: Stored
    levels: np.ndarray  # no rival in an easy row reaches the level of its class
    n_unlabelled: int
    n_skipped: int
    in_runs: bool = False  # whether the classes mostly repeat, as those of pixels do

    def block(self, store: Store, numbering: Numbering) -> Block:
        """Return the block. Of its rows, only the label and its probability may be read."""
        matrix = matrices.Matrix(1, store.get(self.values))
        rows = matrices.rows_of(store.get(self.classes), matrix, len(self.levels))
        return Block(rows, numbering, self.n_unlabelled, self.n_skipped)


class Levels:
    """Guesses each class's level: half of its mean label probability, in a sample of the blocks so far.

    One block alone, such as an image, would mislead.
    """

    def __init__(self, n_classes: int) -> None:
        self._sizes = np.zeros(n_classes)
        self._sums = np.zeros(n_classes)

    def sample(self, labels: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return the places and the classes of some labelled rows of a block."""
        step = labels.n_rows // (SAMPLED_PER_CLASS * labels.n_classes) + 1
        classes = matrices.classes_of(labels)[::step].astype(np.int64)
        sampled = np.flatnonzero((classes >= 0) & (classes < labels.n_classes))
        return sampled * step, classes[sampled]

    def update(self, classes: np.ndarray, label_probs: np.ndarray) -> np.ndarray:
        """Add these sampled rows, and return the level of each class."""
        self._sizes += np.bincount(classes, minlength=len(self._sizes))
        self._sums += np.bincount(classes, label_probs, len(self._sums))
        means = np.where(self._sizes >= FEWEST_SAMPLED, self._sums, 0) / np.maximum(self._sizes, 1)
        return np.fmax(means / 2, LOWEST_LEVEL).astype(f"f{max(label_probs.itemsize, 4)}")


class SplitRows(NamedTuple):
    """What is kept of every row of a block, and which rows are hard."""

    label_probs: LabelProbs
    hard_places: np.ndarray


class SplitPixels(NamedTuple):
    """What is kept of every pixel of a block, which pixels are hard, and the values of those as dense rows."""

    label_probs: LabelProbs
    hard_places: np.ndarray
    hard_values: np.ndarray


class _SplitBuffers(NamedTuple):
    """The arrays that a splitting kernel writes, in the order of its arguments."""

    classes: np.ndarray
    values: np.ndarray
    hard_rows: np.ndarray  # this and the next for each thread
    n_hard: np.ndarray

    @classmethod
    def blank(cls, labels: Rows, dtype: np.dtype, n_threads: int) -> _SplitBuffers:
        return cls(
            classes=np.empty(labels.n_rows, np.int8 if labels.n_classes <= 128 else np.int16),
            values=np.empty(labels.n_rows, dtype),
            hard_rows=np.empty((n_threads, labels.n_rows // n_threads + 2), np.int32),
            n_hard=np.empty(n_threads, np.int64),
        )

    def keep(self, block: Block, levels: np.ndarray, store: Store, in_runs: bool) -> SplitRows | None:
        """Put the labels and their probabilities into the store. Return None if it is full."""
        classes = store.put(self.classes)
        values = store.put_aside(self.values)
        if classes is None or values is None:
            return None
        places = filled_parts(self.hard_rows, self.n_hard)
        return SplitRows(LabelProbs(classes, values, levels, block.n_unlabelled, block.n_skipped, in_runs), places)


def split(block: Block, guesses: Levels, n_threads: int, store: Store) -> SplitRows | None:
    """Store each dense row's label and its probability, and find the hard rows. Return None if the store is full."""
    rows = block.rows
    assert isinstance(rows, Dense)
    places, classes = guesses.sample(rows)
    levels = guesses.update(classes, matrices.values_of(rows)[places * rows.n_classes + classes])
    found = _SplitBuffers.blank(rows, rows.values.dtype, n_threads)
    unused_counts = np.zeros((n_threads, 2 * rows.n_classes + 16), np.int64)
    thinning.split.across(n_threads, rows, scan.padded(levels), unused_counts, *found, scan.width_hint(rows))
    return found.keep(block, levels, store, in_runs=False)


def split_planes(labels: Block, pixels: Planes, guesses: Levels, n_threads: int, store: Store) -> SplitPixels | None:
    """Store each pixel's label and its probability, and copy out the hard pixels. Return None if the store is full.

    The block has only the labels. The values are read in their planes.
    """
    places, classes = guesses.sample(labels.rows)
    images, places = np.divmod(pixels.first + places, pixels.image_pixels)
    sampled = pixels.values[(images * pixels.n_classes + classes) * pixels.image_pixels + places]
    levels = guesses.update(classes, matrices.floats_of(sampled))

    # The kernel compares the bits of the floats, as unsigned integers.
    float_type = matrices.floats_of(pixels.values).dtype
    bits = pixels.values.view(f"u{float_type.itemsize}")
    level_bits = np.nextafter(levels.astype(float_type), float_type.type(0)).view(bits.dtype)  # none is rounded up
    found = _SplitBuffers.blank(labels.rows, pixels.values.dtype, n_threads)
    # Of this room, only what the hard pixels fill is ever resident.
    buffers = np.empty((n_threads, found.hard_rows.shape[1] * pixels.n_classes), pixels.values.dtype)
    tiles = Tiles.blank(n_threads, float_type.itemsize)
    planes.split_planes.across(n_threads, pixels, bits, labels.rows, level_bits, tiles, buffers, *found)

    n_values = found.n_hard * pixels.n_classes  # in each thread's buffer
    if n_threads == 1:
        hard_values = buffers[0, : n_values[0]]
    else:
        hard_values = np.empty(n_values.sum(), buffers.dtype)
        planes.join.across(n_threads, buffers, n_values, hard_values)
    kept = found.keep(labels, levels, store, in_runs=True)
    return None if kept is None else SplitPixels(kept.label_probs, kept.hard_places, hard_values)
