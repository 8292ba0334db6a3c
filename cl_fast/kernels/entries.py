"""Entries: the (row, class) pairs that could decide a flag, and loops that gather them from a block.

A gathering kernel works from `cursor[lane]` until its share ends or its buffer is full, and notes how far it came.
"""

import numpy as np

from .jit import Kernel, inline
from .rows import Rows, best_rival, fetch_ahead, label_at, unsigned, value_at

# An entry's tag is its row in the block, shifted, with these marks.
BEST = 1  # the class is the row's best rival; the other marks stand on this entry alone
DISAGREES = 2  # the argmax is not the label
SUSPECT = 4  # nor is it once the label gains the tolerance
OFF_DIAGONAL = 8  # the confident joint counts the row off its diagonal
ROW_SHIFT = 4

CURSOR = np.dtype([("next", "i8"), ("stop", "i8"), ("filled", "i8")])
ENTRY = {
    size: np.dtype([("tag", "i4"), ("label", "i4"), ("column", "i4"), ("own", f"f{size}"), ("other", f"f{size}")])
    for size in (4, 8)
}


@inline
def put(entries: np.ndarray, at: int, tag: int, label: int, column: int, own: float, other: float) -> None:
    entry = entries[unsigned(at)]
    entry.tag, entry.label, entry.column, entry.own, entry.other = tag, label, column, own, other


@inline
def row_of(entry: np.record) -> int:
    return np.int64(entry.tag) >> ROW_SHIFT


@Kernel
def pack(lane: int, lanes: int, cursor: np.ndarray, buffers: np.ndarray, packed: np.ndarray) -> None:
    """Joins the filled parts of the lanes' buffers."""
    start = 0
    for earlier in range(lane):
        start += cursor[earlier].filled
    source = buffers[lane]
    for at in range(cursor[lane].filled):
        packed[unsigned(start + at)] = source[unsigned(at)]


@Kernel
def gather_rows(
    lane: int, lanes: int, cursor: np.ndarray, buffers: np.ndarray, rows: Rows, bounds: np.ndarray, rivals: bool
) -> None:
    """An entry for each row whose own probability is within its class's bounds; its best rival only if asked for."""
    entries, filled = buffers[lane], 0
    row, stop = cursor[lane].next, cursor[lane].stop
    while row < stop and filled < len(entries):
        fetch_ahead(rows, row, stop)
        label = label_at(rows, row)
        if label >= 0:
            own = value_at(rows, row, label)
            put(entries, filled, row << ROW_SHIFT | BEST, label, label, own, own)
            filled += (own >= bounds[unsigned(label), 0]) & (own <= bounds[unsigned(label), 1])
        row += 1
    if rivals:
        for at in range(filled):
            entry = entries[at]
            entry.column, entry.other = best_rival(rows, row_of(entry), np.int64(entry.label), 0)
    cursor[lane].next, cursor[lane].filled = row, filled
