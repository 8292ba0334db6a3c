"""Copies short runs of rows, spread evenly over the data set, for the alignment check."""

import numpy as np

from .compiler.jit import Kernel, inline
from .entries import OFF_DIAGONAL, SUSPECT, row_of
from .rows import Rows, label_at

RUN_ROWS = 32
SAMPLED_ROW = np.dtype(
    [
        ("label", "i4"),
        ("labelled", "?"),
        ("suspect", "?"),
        ("confident", "?"),
        ("rival", "i4"),
        ("label_prob", "f4"),
        ("rival_prob", "f4"),
    ],  # of suspects only
    align=True,
)


@inline
def _first_entry_from(entries: np.ndarray, row: int) -> int:
    low, high = 0, len(entries)
    while low < high:
        middle = (low + high) >> 1
        if row_of(entries[middle]) < row:
            low = middle + 1
        else:
            high = middle
    return low


@Kernel
def sample_runs(
    rows: Rows,
    entries: np.ndarray,
    first_row: int,
    spacing: int,
    sample: np.ndarray,
    n_labelled: np.ndarray,
    n_suspects: np.ndarray,
) -> None:
    """Fills in this block's part of each run. Run `r` starts at row `r * spacing` of the data set.

    The block's entries hold each of its suspects, in row order, so no probability is read again.
    """
    for run in range(first_row // spacing, (first_row + rows.n_rows - 1) // spacing + 1):
        origin = run * spacing - first_row
        start, stop = max(origin, 0), min(origin + RUN_ROWS, rows.n_rows)
        for row in range(start, stop):
            sampled = sample[run, row - origin]
            sampled.label = label_at(rows, row)
            n_labelled[run] += (sampled.label >= 0) & (not sampled.labelled)  # a block can have several batches
            sampled.labelled = sampled.label >= 0
        at = _first_entry_from(entries, start)
        while at < len(entries) and row_of(entries[at]) < stop:
            entry = entries[at]
            if entry.tag & SUSPECT:
                sampled = sample[run, row_of(entry) - origin]
                sampled.rival, sampled.label_prob, sampled.rival_prob = entry.rival, entry.label_prob, entry.rival_prob
                sampled.suspect, sampled.confident = True, entry.tag & OFF_DIAGONAL != 0
                n_suspects[run] += 1
            at += 1
