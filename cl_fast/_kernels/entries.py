"""Entries: the (row, class) pairs that could decide a flag, and loops that gather them from a block.

A gathering kernel works from `cursor[thread]` until its share ends or its buffer is full, and notes how far it came.
"""

import numpy as np

from .compiler.jit import Kernel, inline
from .rows import Rows, best_rival, fetch_ahead, label_at, unsigned, value_at

# An entry's `marked_row` is its row in the block, shifted, with these marks.
BEST = 1  # the class is the row's best rival; the other marks stand on this entry alone
DISAGREES = 2  # the argmax is not the label
SUSPECT = 4  # nor is it once the label gains the tolerance
OFF_DIAGONAL = 8  # the confident joint counts the row off its diagonal
ROW_SHIFT = 4

CURSOR = np.dtype([("next", "i8"), ("stop", "i8"), ("filled", "i8")])
# By the size of the floats. They are the input's values, unchanged, so scores from entries equal scores from rows.
ENTRY = {
    size: np.dtype(
        [("marked_row", "i4"), ("label", "i4"), ("rival", "i4"), ("label_prob", f"f{size}"), ("rival_prob", f"f{size}")]
    )
    for size in (4, 8)
}


@inline
def put(
    entries: np.ndarray, at: int, marked_row: int, label: int, rival: int, label_prob: float, rival_prob: float
) -> None:
    """Write an entry at a position."""
    entry = entries[unsigned(at)]
    entry.marked_row = marked_row
    entry.label = label
    entry.rival = rival
    entry.label_prob = label_prob
    entry.rival_prob = rival_prob


@inline
def row_of(entry: np.record) -> int:
    """Return an entry's row in its block."""
    return np.int64(entry.marked_row) >> ROW_SHIFT


@Kernel
def pack(thread: int, n_threads: int, cursor: np.ndarray, buffers: np.ndarray, packed: np.ndarray) -> None:
    """Join the filled parts of the threads' buffers in `packed`."""
    start = 0
    for earlier in range(thread):
        start += cursor[earlier].filled
    source = buffers[thread]
    for at in range(cursor[thread].filled):
        packed[unsigned(start + at)] = source[unsigned(at)]


@Kernel
def gather_rows(
    thread: int, n_threads: int, cursor: np.ndarray, buffers: np.ndarray, rows: Rows, bounds: np.ndarray, rivals: bool
) -> None:
    """Gather an entry for each row whose label probability is within its class's bounds.

    `bounds[label]` is the lowest and the highest. The entry's rival is the best if `rivals`, or else the label.
    """
    entries = buffers[thread]
    filled = 0
    row = cursor[thread].next
    stop = cursor[thread].stop
    while row < stop and filled < len(entries):
        fetch_ahead(rows, row, stop)
        label = label_at(rows, row)
        if label >= 0:  # always written, and kept by moving on: a branch here would be mispredicted
            label_prob = value_at(rows, row, label)
            put(entries, filled, row << ROW_SHIFT | BEST, label, label, label_prob, label_prob)
            filled += (label_prob >= bounds[unsigned(label), 0]) & (label_prob <= bounds[unsigned(label), 1])
        row += 1
    if rivals:
        for at in range(filled):
            entry = entries[at]
            entry.rival, entry.rival_prob = best_rival(rows, row_of(entry), np.int64(entry.label), 0)
    cursor[thread].next = row
    cursor[thread].filled = filled


@Kernel
def count_marked(entries: np.ndarray, marks: int, thresholds: np.ndarray, counts: np.ndarray) -> None:
    """Count by label the entries that have all of the marks, and a rival that reaches its threshold."""
    for at in range(len(entries)):
        entry = entries[unsigned(at)]
        is_confident = entry.rival_prob >= thresholds[unsigned(entry.rival)]
        counts[unsigned(entry.label)] += (entry.marked_row & marks == marks) & is_confident


@Kernel
def list_suspects(entries: np.ndarray, n_classes: int, cells: np.ndarray) -> int:
    """List each suspect's cell in the confusion matrix, as label * K + argmax. Return how many there are."""
    filled = 0
    for at in range(len(entries)):
        entry = entries[unsigned(at)]
        cells[unsigned(filled)] = np.int64(entry.label) * n_classes + entry.rival
        filled += entry.marked_row & SUSPECT != 0
    return filled
