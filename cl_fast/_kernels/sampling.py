"""Copies short runs of rows for the alignment checks."""

import numpy as np

from .compiler.jit import Kernel, inline
from .entries import OFF_DIAGONAL, SUSPECT, row_of
from .rows import Rows, label_at

SAMPLED_ROW = np.dtype(
    [
        ("label", "i4"),
        ("labelled", "?"),
        ("suspect", "?"),
        ("confident", "?"),
        # The rest are set for suspects only.
        ("rival", "i4"),
        ("label_prob", "f4"),
        ("rival_prob", "f4"),
    ],
    align=True,
)


@inline
def _first_entry_from(entries: np.ndarray, row: int) -> int:
    """Return the position of the first entry of this row or a later one, by bisection."""
    low = 0
    high = len(entries)
    while low < high:
        middle = (low + high) >> 1
        if row_of(entries[middle]) < row:
            low = middle + 1
        else:
            high = middle
    return low


@Kernel
def sample_runs(rows: Rows, entries: np.ndarray, starts: np.ndarray, runs: np.ndarray) -> None:
    """Fill in this block's part of each run. A run may start before the block, or end after it.

    `runs[run]` has a SAMPLED_ROW for each row from `starts[run]` on. The block's entries hold each of its suspects, in
    row order, so no probability is read again.
    """
    for run in range(len(starts)):
        origin = starts[run]
        start = max(origin, 0)
        stop = min(origin + runs.shape[1], rows.n_rows)
        for row in range(start, stop):
            sampled = runs[run, row - origin]
            sampled.label = label_at(rows, row)
            sampled.labelled = sampled.label >= 0
        at = _first_entry_from(entries, start)
        while at < len(entries) and row_of(entries[at]) < stop:
            entry = entries[at]
            if entry.marked_row & SUSPECT:
                sampled = runs[run, row_of(entry) - origin]
                sampled.suspect = True
                sampled.confident = entry.marked_row & OFF_DIAGONAL != 0
                sampled.rival = entry.rival
                sampled.label_prob = entry.label_prob
                sampled.rival_prob = entry.rival_prob
            at += 1
