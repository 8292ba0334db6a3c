"""Thins wide rows to the few values that can still matter."""

from typing import NamedTuple

import numpy as np

from .._kernels import softmax, thinning
from .._kernels.cuts import Numbering
from .._kernels.rows import Sparse
from .._read import matrices
from .._read.blocks import Block
from .store import Store, Stored, filled_parts

LEAST_THINNING = 8  # a block is thinned only if it shrinks to about one value in this many


class LargeValues(NamedTuple):
    """A block as sparse rows: each one's label, its best rival, and its values from FLOOR up."""

    classes: Stored
    values: Stored
    starts: Stored
    columns: Stored
    longest: int
    n_classes: int
    n_unlabelled: int
    n_skipped: int
    is_whole: bool = False  # whether no value was left out, as with top-k rows

    def block(self, store: Store, numbering: Numbering) -> Block:
        """Return the block, with sparse rows."""
        matrix = matrices.Matrix(self.longest, store.get(self.values), store.get(self.starts), store.get(self.columns))
        rows = matrices.rows_of(store.get(self.classes), matrix, self.n_classes)
        return Block(rows, numbering, self.n_unlabelled, self.n_skipped)


class ThinnedRows(NamedTuple):
    """The large values of a block, and which of its rows are close."""

    large_values: LargeValues
    close_places: np.ndarray


def thin(block: Block, as_logits: bool, n_threads: int, store: Store) -> ThinnedRows | None:
    """Store the large values of dense rows. Return None if there are too many of them, or the store is full."""
    rows = block.rows
    room = rows.n_rows * rows.n_classes // (LEAST_THINNING * n_threads) + 2 * rows.n_classes
    float_size = 4 if as_logits else matrices.float_size(rows)
    counts = np.zeros(rows.n_rows + 1, np.int64)  # with a 0 in front, so that their running sum gives the starts
    kept = thinning.Kept(
        counts=counts[1:],
        is_close=np.zeros(rows.n_rows, np.bool_),
        columns=np.empty((n_threads, room), np.int32),
        values=np.empty((n_threads, room), f"f{float_size}"),
        filled=np.zeros(n_threads, np.int64),
    )
    if as_logits:
        tiles = softmax.blank_tiles(n_threads, rows.n_classes)
        buffers = softmax.blank_tiles(n_threads, rows.n_classes)
        thinning.thin_logits.across(n_threads, rows, tiles, buffers, kept)
    else:
        thinning.thin.across(n_threads, rows, kept)
    if kept.filled.min() < 0:  # some thread had no room
        return None
    values = filled_parts(kept.values, kept.filled)
    columns = filled_parts(kept.columns, kept.filled)
    stored = _stored(block, matrices.Matrix(int(counts.max()), values, counts.cumsum(), columns), store, is_whole=False)
    if stored is None:
        return None
    return ThinnedRows(stored, np.flatnonzero(kept.is_close).astype(np.int32))


def keep_whole(block: Block, store: Store) -> LargeValues | None:
    """Store all values of rows that are sparse already. Return None if the store is full."""
    rows = block.rows
    assert isinstance(rows, Sparse)
    matrix = matrices.Matrix(rows.longest, rows.values.copy(), rows.starts, rows.columns.copy())
    return _stored(block, matrix, store, is_whole=True)


def _stored(block: Block, matrix: matrices.Matrix, store: Store, is_whole: bool) -> LargeValues | None:
    """Put the block's labels and a sparse matrix into the store. Return None if it is full."""
    assert matrix.starts is not None
    assert matrix.columns is not None
    classes = store.put(matrices.classes_of(block.rows).copy())
    values = store.put(matrix.values)
    starts = store.put(matrix.starts)
    columns = store.put(matrix.columns)
    if classes is None or values is None or starts is None or columns is None:
        return None
    return LargeValues(
        classes,
        values,
        starts,
        columns,
        longest=matrix.longest,
        n_classes=block.rows.n_classes,
        n_unlabelled=block.n_unlabelled,
        n_skipped=block.n_skipped,
        is_whole=is_whole,
    )
