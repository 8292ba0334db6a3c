"""Gathers entries for the cells whose quota the clear rivals do not fill."""

import numpy as np

from .compiler.jit import Kernel, inline
from .compiler.simd import element, prefetch
from .cuts import KEY, MAX_KEY, ROW, Grouping, Numbering, cell_of, key_of, number_of, offer, precedes
from .entries import BEST, ROW_SHIFT, put, row_of
from .rows import Rows, column_at, extent, is_sparse, label_at, looked_up, unsigned, value_at

AHEAD = 8


@inline
def _prefetch_cells(rows: Rows, places: np.ndarray, entry: np.record, grouping: Grouping) -> None:
    if not is_sparse(rows) and entry.tag & BEST:
        start = looked_up(places, row_of(entry)) * rows.n_classes
        for group in range(grouping.starts[entry.label], grouping.starts[entry.label + 1]):
            prefetch(rows.values, start + grouping.columns[unsigned(group)])


@Kernel
def gather_cells(
    thread: int,
    n_threads: int,
    cursor: np.ndarray,
    buffers: np.ndarray,
    rows: Rows,
    places: np.ndarray,
    close: np.ndarray,
    grouping: Grouping,
    numbering: Numbering,
    low: float,
    high: float,
    starts: np.ndarray,
    heaps: np.ndarray,
    loosest: np.ndarray,
) -> None:
    """An entry for each cell of each row with a margin in (low, high]; of the rows in `close`, if it has any.

    If `rows` are only the block's hard rows, `places` has each row's place among them, or -1.

    A cell with a heap drops the entries that it has already seen enough better ones than. `loosest[thread, label]` is
    the worst key that any cell of the class still takes, which lets a sparse row pass over all of its zeros at once.
    """
    entries, mine, filled = buffers[thread], heaps[thread], 0
    at, stop = cursor[thread].next, cursor[thread].stop
    while at < stop:
        if len(close):
            if at + AHEAD < stop:
                _prefetch_cells(rows, places, close[at + AHEAD], grouping)
            row, label = row_of(close[at]), np.int64(close[at].label) if close[at].tag & BEST else -1
        else:
            row, label = at, label_at(rows, at)
        first = grouping.starts[max(label, 0)]
        count = grouping.starts[label + 1] - first
        if filled + count > len(entries):
            break
        at += 1
        place = looked_up(places, row)
        if count == 0 or place < 0:
            continue
        label_prob = close[at - 1].label_prob if len(close) else value_at(rows, row, label)
        number, (start, stored) = number_of(numbering, row), extent(rows, place)
        zero_key, worst = key_of(np.float64(label_prob)), loosest[thread, label]
        only_stored = is_sparse(rows) and precedes(worst[KEY], worst[ROW], zero_key, number)
        worst_key, worst_row = -MAX_KEY, -MAX_KEY
        for index in range(stored if only_stored else count):
            if only_stored:
                column, rival_prob = column_at(rows, place, index), element(rows.values, start + index)
                group = cell_of(grouping, label, column) if rival_prob != 0 else grouping.n_groups
                if group == grouping.n_groups:
                    continue
            else:
                group = first + index
                column = np.int64(grouping.columns[unsigned(group)])
                rival_prob = value_at(rows, place, column)
            score = np.float64(label_prob) - rival_prob
            top, size = starts[unsigned(group)], starts[unsigned(group + 1)] - starts[unsigned(group)]
            if low < score <= high and (size == 0 or offer(mine, top, size, key_of(score), number)):
                put(entries, filled, row << ROW_SHIFT, label, column, label_prob, rival_prob)
                filled += 1
            if is_sparse(rows):
                if size == 0 or mine[top, KEY] == MAX_KEY:
                    worst_key, worst_row = key_of(high), MAX_KEY
                elif precedes(worst_key, worst_row, mine[top, KEY], mine[top, ROW]):
                    worst_key, worst_row = mine[top, KEY], mine[top, ROW]
        if is_sparse(rows) and not only_stored:
            worst[KEY], worst[ROW] = worst_key, worst_row
    cursor[thread].next, cursor[thread].filled = at, filled
