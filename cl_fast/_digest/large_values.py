"""Thins wide rows to the few values that can still matter."""

from typing import NamedTuple

import numpy as np

from .._kernels import softmax, thinning
from .._kernels.cuts import Numbering
from .._kernels.rows import Sparse
from .._read import matrices
from .._read.blocks import Block
from .store import Store, Stored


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
    is_whole: bool = False  # as top-k rows are

    def block(self, store: Store, numbering: Numbering) -> Block:
        matrix = matrices.Matrix(self.longest, store.get(self.values), store.get(self.starts), store.get(self.columns))
        rows = matrices.rows_of(store.get(self.classes), matrix, self.n_classes)
        return Block(rows, numbering, self.n_unlabelled, self.n_skipped)


def thin(block: Block, as_logits: bool, n_threads: int, store: Store) -> tuple[LargeValues, np.ndarray] | None:
    """Also gives the places of the close rows. None where too many values are large, or the store is full."""
    rows = block.rows
    room = rows.n_rows * rows.n_classes // (8 * n_threads) + 2 * rows.n_classes
    counts, filled = np.zeros(rows.n_rows + 1, np.int64), np.zeros(n_threads, np.int64)
    is_close = np.zeros(rows.n_rows, np.bool_)
    columns = np.empty((n_threads, room), np.int32)
    values = np.empty((n_threads, room), f"f{4 if as_logits else matrices.float_size(rows)}")
    kept = thinning.Kept(counts[1:], is_close, columns, values, filled)
    if as_logits:
        tiles, buffers = (softmax.blank_tiles(n_threads, rows.n_classes) for _ in range(2))
        thinning.thin_logits.across(n_threads, rows, tiles, buffers, kept)
    else:
        thinning.thin.across(n_threads, rows, kept)
    if filled.min() < 0:
        return None

    def joined(buffers: np.ndarray) -> np.ndarray:
        return np.concatenate([buffer[:count] for buffer, count in zip(buffers, filled, strict=True)])

    matrix = matrices.Matrix(int(counts.max()), joined(values), counts.cumsum(), joined(columns))
    stored = _stored(block, matrix, store)
    return stored and (stored, np.flatnonzero(is_close).astype(np.int32))


def keep_whole(block: Block, store: Store) -> LargeValues | None:
    """For rows that are sparse already."""
    rows = block.rows
    assert isinstance(rows, Sparse)
    stored = _stored(block, matrices.Matrix(rows.longest, rows.values.copy(), rows.starts, rows.columns.copy()), store)
    return stored and stored._replace(is_whole=True)


def _stored(block: Block, matrix: matrices.Matrix, store: Store) -> LargeValues | None:
    assert matrix.starts is not None
    assert matrix.columns is not None
    arrays = matrices.classes_of(block.rows).copy(), matrix.values, matrix.starts, matrix.columns
    classes, values, starts, columns = map(store.put, arrays)
    if classes is None or values is None or starts is None or columns is None:
        return None
    sizes = matrix.longest, block.rows.n_classes, block.n_unlabelled, block.n_skipped
    return LargeValues(classes, values, starts, columns, *sizes)
