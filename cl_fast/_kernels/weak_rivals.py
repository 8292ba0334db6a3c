"""Gathers entries for the cells whose quota the clear rivals do not fill."""

import numpy as np

from .compiler.jit import Kernel, inline
from .compiler.simd import element, prefetch
from .cuts import KEY, MAX_KEY, ROW, Grouping, Numbering, cell_of, key_of, number_of, offer, precedes
from .entries import BEST, ROW_SHIFT, put, row_of
from .rows import Rows, column_at, extent, is_sparse, label_at, looked_up, unsigned, value_at

_FETCH_ENTRIES = 8  # how far ahead a close row is prefetched


@inline
def _prefetch_cells(rows: Rows, places: np.ndarray, entry: np.record, grouping: Grouping) -> None:
    """Prefetch the values that an entry's dense row has in the cells of its label."""
    if not is_sparse(rows) and entry.marked_row & BEST:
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
    """Gather an entry for each cell of each row with a margin in (low, high].

    - `close` has the entries of the rows to look at. If it is empty, all rows are looked at.
    - If `rows` are only the block's hard rows, `places` has each row's place among them, or -1.
    - A cell's heap is `heaps[thread, starts[group] : starts[group + 1]]`. If that is not empty, the cell drops the
      entries that it has already seen enough better ones than.
    - `loosest[thread, label]` is the worst (key, row) pair that any cell of the class still takes. It lets a sparse row
      pass over all of its zeros at once.
    """
    entries = buffers[thread]
    mine = heaps[thread]
    filled = 0
    at = cursor[thread].next
    stop = cursor[thread].stop
    while at < stop:
        if len(close):
            if at + _FETCH_ENTRIES < stop:
                _prefetch_cells(rows, places, close[at + _FETCH_ENTRIES], grouping)
            row = row_of(close[at])
            label = np.int64(close[at].label) if close[at].marked_row & BEST else -1  # so that each row is taken once
        else:
            row = at
            label = label_at(rows, at)
        first = grouping.starts[max(label, 0)]
        count = grouping.starts[label + 1] - first  # 0 for the label -1
        if filled + count > len(entries):
            break
        at += 1
        place = looked_up(places, row)
        if count == 0 or place < 0:
            continue
        label_prob = close[at - 1].label_prob if len(close) else value_at(rows, row, label)
        number = number_of(numbering, row)
        start, stored = extent(rows, place)
        zero_key = key_of(np.float64(label_prob))
        worst = loosest[thread, label]
        only_stored = is_sparse(rows) and precedes(worst[KEY], worst[ROW], zero_key, number)
        worst_key = -MAX_KEY
        worst_row = -MAX_KEY
        for index in range(stored if only_stored else count):
            if only_stored:
                column = column_at(rows, place, index)
                rival_prob = element(rows.values, start + index)
                group = cell_of(grouping, label, column) if rival_prob != 0 else grouping.n_groups
                if group == grouping.n_groups:
                    continue
            else:
                group = first + index
                column = np.int64(grouping.columns[unsigned(group)])
                rival_prob = value_at(rows, place, column)
            score = np.float64(label_prob) - rival_prob
            top = starts[unsigned(group)]
            size = starts[unsigned(group + 1)] - starts[unsigned(group)]
            if low < score <= high and (size == 0 or offer(mine, top, size, key_of(score), number)):
                put(entries, filled, row << ROW_SHIFT, label, column, label_prob, rival_prob)
                filled += 1
            if is_sparse(rows):
                if size == 0 or mine[top, KEY] == MAX_KEY:
                    worst_key = key_of(high)
                    worst_row = MAX_KEY
                elif precedes(worst_key, worst_row, mine[top, KEY], mine[top, ROW]):
                    worst_key = mine[top, KEY]
                    worst_row = mine[top, ROW]
        if is_sparse(rows) and not only_stored:
            worst[KEY] = worst_key
            worst[ROW] = worst_row
    cursor[thread].next = at
    cursor[thread].filled = filled
