"""Loops that find, for each group of entries, the cut below which its quota of lowest (score, row) pairs lies."""

from typing import NamedTuple

import numpy as np

from .compiler.jit import Kernel, inline, share
from .compiler.simd import pick
from .entries import BEST, row_of
from .kinds import GroupBy, Score
from .rows import unsigned

MIN_KEY, MAX_KEY = -(2**63), 2**63 - 1

KEY, ROW = 0, 1  # the last axis of heaps and cuts
COUNT, LEAST, GREATEST = 0, 1, 2  # the last axis of histograms

# Keys are integers that order as the scores do. Row bounds narrow only once `low == high`. A closed window has
# `low > high`, and its cut is (high, last_row). `after` is the lowest key known to lie past the window.
WINDOW = np.dtype([(name, "i8") for name in ("low", "high", "first_row", "last_row", "need", "after")])
BINNING = np.dtype([("start", "i8"), ("last", "f8"), ("origin", "f8"), ("scale", "f8")])


class Grouping(NamedTuple):
    """Which group an entry is in, and how it is scored. The group after the last takes the entries of none."""

    by: int  # a GroupBy
    score: int  # a Score
    n_groups: int
    starts: np.ndarray  # by cell: each class's first group,
    columns: np.ndarray  # each group's column,
    table: np.ndarray  # and with few classes the group of each cell
    marks: int = BEST  # unless it is by cell, an entry that lacks any of these is in no group


class Numbering(NamedTuple):
    """What breaks ties: a number given for each row of the block, or else its position."""

    first_row: int
    given: np.ndarray


@inline
def key_of(score: float) -> int:
    """An integer that orders as the score does: a negative float's bits count the wrong way. Adding 0 mends -0.0."""
    bits = np.float64(score + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & MAX_KEY)


@inline
def score_of(kind: int, label_prob: float, rival_prob: float) -> float:
    """In float64 whatever the input's width, so that the same values always give the same score."""
    if kind == Score.MARGIN:
        return np.float64(label_prob) - rival_prob
    return np.float64(label_prob) if kind == Score.SELF_CONFIDENCE else (np.float64(label_prob) - rival_prob + 1) / 2


@inline
def number_of(numbering: Numbering, row: int) -> int:
    return numbering.given[row] if len(numbering.given) else numbering.first_row + row


@inline
def cell_of(grouping: Grouping, label: int, column: int) -> int:
    """The cell's group: from the table, or by bisection among the class's cells."""
    if len(grouping.table):
        return np.int64(grouping.table[unsigned(label), unsigned(column)])
    at, stop = grouping.starts[label], grouping.starts[label + 1]
    count = stop - at
    while count > 1:
        half = count >> 1
        at = pick(grouping.columns[unsigned(at + half)] <= column, at + half, at)
        count -= half
    return at if count and grouping.columns[at] == column else grouping.n_groups


@inline
def place(grouping: Grouping, numbering: Numbering, entry: np.record) -> tuple[int, float, int]:
    """An entry's group, score and row number."""
    if grouping.by == GroupBy.CELL:
        group = cell_of(grouping, np.int64(entry.label), np.int64(entry.rival))
    else:
        group = 0 if grouping.by == GroupBy.ALL else np.int64(entry.label) >> np.int64(grouping.by == GroupBy.TAG)
        group = pick(entry.tag & grouping.marks == grouping.marks, group, grouping.n_groups)
    return group, score_of(grouping.score, entry.label_prob, entry.rival_prob), number_of(numbering, row_of(entry))


@inline
def within(window: np.record, key: int, row: int) -> bool:
    """One test that is nearly always alike; two that each split the entries would be mispredicted."""
    inside = unsigned(key - window.low) <= unsigned(pick(window.low <= window.high, window.high - window.low, 0))
    return inside and window.first_row <= row <= window.last_row


@inline
def precedes(key: int, row: int, other_key: int, other_row: int) -> bool:
    return (key < other_key) | ((key == other_key) & (row < other_row))


@Kernel
def fill_bins(
    thread: int,
    n_threads: int,
    entries: np.ndarray,
    grouping: Grouping,
    numbering: Numbering,
    windows: np.ndarray,
    binning: np.ndarray,
    by_score: bool,
    bins: np.ndarray,
) -> None:
    """Histograms each window. A bin holds its count, least and greatest, so any rising map to bins is exact."""
    mine = bins[thread]
    first, stop = share(thread, n_threads, len(entries))
    for at in range(first, stop):
        group, score, row = place(grouping, numbering, entries[unsigned(at)])
        window, key = windows[unsigned(group)], key_of(score)
        if within(window, key, row):
            if window.low == window.high:
                key, position = row, np.float64(row)
            else:
                position = score if by_score else np.float64(key - window.low)
            plan = binning[unsigned(group)]
            index = unsigned(plan.start + np.int64(min(max((position - plan.origin) * plan.scale, 0.0), plan.last)))
            mine[index, COUNT] += 1
            mine[index, LEAST] = min(mine[index, LEAST], key)
            mine[index, GREATEST] = max(mine[index, GREATEST], key)


@Kernel
def merge_bins(thread: int, n_threads: int, starts: np.ndarray, bins: np.ndarray, others: np.ndarray) -> None:
    first, stop = share(thread, n_threads, starts[-1])
    for other in range(len(others)):
        for index in range(first, stop):
            bins[index, COUNT] += others[other, index, COUNT]
            bins[index, LEAST] = min(bins[index, LEAST], others[other, index, LEAST])
            bins[index, GREATEST] = max(bins[index, GREATEST], others[other, index, GREATEST])


@Kernel
def narrow(windows: np.ndarray, binning: np.ndarray, bins: np.ndarray) -> int:
    """Shrinks each window to the bin that holds its cut; one with too few entries closes. Returns how many split."""
    split = 0
    for group in range(len(binning)):
        window = windows[group]
        if window.low > window.high:
            continue
        index = start = binning[group].start
        stop = start + np.int64(binning[group].last) + 1
        need = window.need
        while index < stop and bins[index, COUNT] < window.need:
            window.need -= bins[index, COUNT]
            index += 1
        if index == stop:
            window.low = MAX_KEY
            continue
        later = index + 1
        while later < stop and bins[later, COUNT] == 0:
            later += 1
        bounds = window.low, window.high, window.first_row, window.last_row
        if window.low == window.high:
            window.first_row, window.last_row = bins[index, LEAST], bins[index, GREATEST]
        else:
            window.low, window.high = bins[index, LEAST], bins[index, GREATEST]
            if later < stop:
                window.after = bins[later, LEAST]
            if window.low == window.high and bins[index, COUNT] > window.need:
                window.after = window.low
        split += need != window.need or bounds != (window.low, window.high, window.first_row, window.last_row)
    return split


@inline
def offer(heaps: np.ndarray, start: int, size: int, key: int, row: int) -> bool:
    """Puts a pair into the max-heap `heaps[start : start + size]` in place of its top, if it is lower."""
    if not precedes(key, row, heaps[unsigned(start), KEY], heaps[unsigned(start), ROW]):
        return False
    at = 0
    while 2 * at + 1 < size:
        left, right = start + 2 * at + 1, start + min(2 * at + 2, size - 1)
        ahead = precedes(
            heaps[unsigned(left), KEY],
            heaps[unsigned(left), ROW],
            heaps[unsigned(right), KEY],
            heaps[unsigned(right), ROW],
        )
        child = pick(ahead, right, left)
        child_key, child_row = heaps[unsigned(child), KEY], heaps[unsigned(child), ROW]
        if not precedes(key, row, child_key, child_row):
            break
        heaps[unsigned(start + at), KEY], heaps[unsigned(start + at), ROW] = child_key, child_row
        at = child - start
    heaps[unsigned(start + at), KEY], heaps[unsigned(start + at), ROW] = key, row
    return True


@Kernel
def fill_heaps(
    thread: int,
    n_threads: int,
    entries: np.ndarray,
    grouping: Grouping,
    numbering: Numbering,
    windows: np.ndarray,
    starts: np.ndarray,
    heaps: np.ndarray,
) -> None:
    """The partial sort: keeps the lowest `need + 1` pairs of each window. Heaps start full of MAX_KEY."""
    mine = heaps[thread]
    first, stop = share(thread, n_threads, len(entries))
    for at in range(first, stop):
        group, score, row = place(grouping, numbering, entries[unsigned(at)])
        window, key = windows[unsigned(group)], key_of(score)
        if within(window, key, row):
            offer(mine, starts[unsigned(group)], window.need + 1, key, row)


@Kernel
def merge_heaps(thread: int, n_threads: int, starts: np.ndarray, heaps: np.ndarray, others: np.ndarray) -> None:
    first, stop = share(thread, n_threads, len(starts) - 1)
    for other in range(len(others)):
        for group in range(first, stop):
            start, end = starts[group], starts[group + 1]
            for at in range(start, end):
                offer(heaps, start, end - start, others[other, at, KEY], others[other, at, ROW])


@Kernel
def settle(windows: np.ndarray, starts: np.ndarray, heaps: np.ndarray) -> int:
    """Closes each window at its cut, leaving any shortfall in `need`. Returns how many cuts have a repeated pair."""
    repeats = 0
    for group in range(len(starts) - 1):
        window, top, stop = windows[group], starts[group], starts[group + 1]
        if top == stop:
            continue
        # The heap holds one pair more than is needed, so the cut is its second largest: one of the top's children.
        cut = top + 1
        if top + 2 < stop and precedes(heaps[cut, KEY], heaps[cut, ROW], heaps[cut + 1, KEY], heaps[cut + 1, ROW]):
            cut += 1
        window.low, window.need = MAX_KEY, 0
        if heaps[cut, KEY] == MAX_KEY:
            for at in range(top + 1, stop):
                window.need += heaps[at, KEY] == MAX_KEY
        else:
            window.high, window.last_row = heaps[cut, KEY], heaps[cut, ROW]
            window.after = min(window.after, heaps[top, KEY])
            repeats += heaps[top, KEY] == heaps[cut, KEY] and heaps[top, ROW] == heaps[cut, ROW]
    return repeats
