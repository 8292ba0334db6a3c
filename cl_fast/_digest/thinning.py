"""Thins wide rows to the few values that can still matter, so that input which is dear to read is read once."""

from typing import NamedTuple

import numpy as np

from .._kernels import prepare
from .._kernels.cuts import Numbering
from .._kernels.rows import Dense
from .._kernels.scan import CLOSE
from .._read import matrices
from .._read.blocks import Block
from .._read.description import Description, stored_width
from .store import Store, Stored

FLOOR = CLOSE / 2  # below every clear rival
FEWEST_CLASSES = 64
UNCACHED_BYTES = 8 << 30  # input this large may not stay in the system's cache


def is_worth_thinning(description: Description) -> bool:
    """Otherwise reading the input again is cheaper than copying, and the digest is a view of it."""
    part, n_classes = description.probs.parts[0], description.n_classes
    on_disk = not part.bytes_in_memory and description.probs.shape[0] * n_classes * part.item_size > UNCACHED_BYTES
    return stored_width(part) == n_classes >= FEWEST_CLASSES and (on_disk or part.needs_decoding or description.logits)


class ThinnedRows(NamedTuple):
    """A block as sparse rows: each one's label, its best rival, and its values from FLOOR up."""

    classes: Stored
    values: Stored
    starts: Stored
    columns: Stored
    longest: int
    n_classes: int
    n_unlabelled: int
    n_skipped: int

    def block(self, store: Store, numbering: Numbering) -> Block:
        matrix = matrices.Matrix(self.longest, store.get(self.values), store.get(self.starts), store.get(self.columns))
        rows = matrices.rows_of(store.get(self.classes), matrix, self.n_classes)
        return Block(rows, numbering, self.n_unlabelled, self.n_skipped)


def thin(block: Block, n_threads: int, store: Store) -> ThinnedRows | None:
    """None where too many values are large for that to pay, or the store is full."""
    rows = block.rows
    if not isinstance(rows, Dense):
        return None
    room = rows.n_rows * rows.n_classes // (8 * n_threads) + 2 * rows.n_classes
    counts, filled = np.zeros(rows.n_rows + 1, np.int64), np.zeros(n_threads, np.int64)
    columns, values = (
        np.empty((n_threads, room), np.int32),
        np.empty((n_threads, room), f"f{matrices.float_size(rows)}"),
    )
    prepare.thin.across(n_threads, rows, FLOOR, counts[1:], columns, values, filled)
    if filled.min() < 0:
        return None

    def joined(buffers: np.ndarray) -> np.ndarray:
        return np.concatenate([buffer[:count] for buffer, count in zip(buffers, filled, strict=True)])

    classes = store.put(matrices.classes_of(rows).copy())
    kept_values, starts, kept_columns = (
        store.put(array) for array in (joined(values), counts.cumsum(), joined(columns))
    )
    if classes is None or kept_values is None or starts is None or kept_columns is None:
        return None
    longest = int(counts.max())
    return ThinnedRows(
        classes, kept_values, starts, kept_columns, longest, rows.n_classes, block.n_unlabelled, block.n_skipped
    )
