"""Gathers entries for the cells whose quota the clear rivals do not fill."""

import numpy as np

from .cuts import HIGHEST, Grouping, Numbering, cell_of, key_of, number_of, offer, precedes
from .entries import BEST, ROW_SHIFT, put, row_of
from .jit import Kernel, inline
from .rows import Rows, column_at, extent, is_sparse, label_at, unsigned, value_at
from .simd import element, prefetch

AHEAD = 8


@inline
def _prefetch_cells(rows: Rows, entry: np.record, grouping: Grouping) -> None:
    if not is_sparse(rows) and entry.tag & BEST:
        for group in range(grouping.starts[entry.label], grouping.starts[entry.label + 1]):
            prefetch(rows.values, row_of(entry) * rows.n_classes + grouping.columns[unsigned(group)])


@Kernel
def gather_cells(
    lane: int,
    lanes: int,
    cursor: np.ndarray,
    buffers: np.ndarray,
    rows: Rows,
    close: np.ndarray,
    grouping: Grouping,
    numbering: Numbering,
    low: float,
    high: float,
    starts: np.ndarray,
    heaps: np.ndarray,
    loosest: np.ndarray,
) -> None:
    """An entry for each cell of each row with `low < own - other <= high`; of the rows in `close`, if it has any.

    A cell with a heap drops the entries that it has already seen enough better ones than. `loosest[lane, label]` is
    the worst key that any cell of the class still takes, which lets a sparse row pass over all of its zeros at once.
    """
    entries, mine, filled = buffers[lane], heaps[lane], 0
    at, stop = cursor[lane].next, cursor[lane].stop
    while at < stop:
        if len(close):
            if at + AHEAD < stop:
                _prefetch_cells(rows, close[at + AHEAD], grouping)
            row, label = row_of(close[at]), np.int64(close[at].label) if close[at].tag & BEST else -1
        else:
            row, label = at, label_at(rows, at)
        first = grouping.starts[max(label, 0)]
        count = grouping.starts[label + 1] - first
        if filled + count > len(entries):
            break
        at += 1
        if count == 0:
            continue
        own = close[at - 1].own if len(close) else value_at(rows, row, label)
        number, (start, stored) = number_of(numbering, row), extent(rows, row)
        zero_key, worst = key_of(np.float64(own)), loosest[lane, label]
        only_stored = is_sparse(rows) and precedes(worst[0], worst[1], zero_key, number)
        worst_key, worst_row = -HIGHEST, -HIGHEST
        for index in range(stored if only_stored else count):
            if only_stored:
                column, other = column_at(rows, row, index), element(rows.values, start + index)
                group = cell_of(grouping, label, column) if other != 0 else grouping.n_groups
                if group == grouping.n_groups:
                    continue
            else:
                group = first + index
                column = np.int64(grouping.columns[unsigned(group)])
                other = value_at(rows, row, column)
            score = np.float64(own) - other
            top, size = starts[unsigned(group)], starts[unsigned(group + 1)] - starts[unsigned(group)]
            if low < score <= high and (size == 0 or offer(mine, top, size, key_of(score), number)):
                put(entries, filled, row << ROW_SHIFT, label, column, own, other)
                filled += 1
            if is_sparse(rows):
                if size == 0 or mine[top, 0] == HIGHEST:
                    worst_key, worst_row = key_of(high), HIGHEST
                elif precedes(worst_key, worst_row, mine[top, 0], mine[top, 1]):
                    worst_key, worst_row = mine[top, 0], mine[top, 1]
        if is_sparse(rows) and not only_stored:
            worst[0], worst[1] = worst_key, worst_row
    cursor[lane].next, cursor[lane].filled = at, filled
