"""Loops that find, for each group of entries, the cut below which its quota of lowest (score, row) pairs lies."""

from typing import NamedTuple

import numpy as np

from .compiler.jit import Kernel, inline, share
from .compiler.simd import pick
from .entries import BEST, row_of
from .kinds import GroupBy, Score
from .rows import unsigned

MIN_KEY = -(2**63)
MAX_KEY = 2**63 - 1

# The last axis of heaps and cuts.
KEY = 0
ROW = 1
# The last axis of histograms.
COUNT = 0
LEAST = 1
GREATEST = 2

# The (key, row) pairs among which a group's cut is known to lie. Keys are integers that order as the scores do.
WINDOW = np.dtype(
    [
        ("low", "i8"),  # the lowest key. A closed window has `low > high`, and its cut is (high, last_row)
        ("high", "i8"),
        ("first_row", "i8"),  # the bounds on rows narrow only once `low == high`
        ("last_row", "i8"),
        ("need", "i8"),  # how many of the window's pairs are to be taken
        ("after", "i8"),  # the lowest key known to lie past the window
    ]
)
# A window's histogram. A value falls in the bin `start + clip((value - origin) * scale, 0, last)`.
BINNING = np.dtype([("start", "i8"), ("last", "f8"), ("origin", "f8"), ("scale", "f8")])


class Grouping(NamedTuple):
    """Which group an entry is in, and how it is scored. The group after the last takes the entries of none."""

    by: int  # a GroupBy
    score: int  # a Score
    n_groups: int
    starts: np.ndarray  # if it is by cell, each class's first group
    columns: np.ndarray  # if it is by cell, each group's rival
    table: np.ndarray  # if it is by cell and there are few classes, the group of each [label, rival]
    marks: int = BEST  # unless it is by cell, an entry that lacks any of these is in no group


class Numbering(NamedTuple):
    """What breaks ties: a number given for each row of the block, or else its position."""

    first_row: int
    given: np.ndarray


@inline
def key_of(score: float) -> int:
    """Return an integer that orders as the score does."""
    bits = np.float64(score + 0.0).view(np.int64)  # adding 0 turns -0 into 0
    return bits ^ ((bits >> 63) & MAX_KEY)  # a negative float's bits count the wrong way


@inline
def score_of(kind: int, label_prob: float, rival_prob: float) -> float:
    """Return a score of this kind. It is float64 whatever the input's width, so equal values give equal scores."""
    if kind == Score.MARGIN:
        return np.float64(label_prob) - rival_prob
    if kind == Score.SELF_CONFIDENCE:
        return np.float64(label_prob)
    return (np.float64(label_prob) - rival_prob + 1) / 2


@inline
def number_of(numbering: Numbering, row: int) -> int:
    """Return the number in the whole data set of a row of the block."""
    return numbering.given[row] if len(numbering.given) else numbering.first_row + row


@inline
def cell_of(grouping: Grouping, label: int, column: int) -> int:
    """Return a cell's group, or `n_groups` if it has none: from the table, or by bisection among the class's cells."""
    if len(grouping.table):
        return np.int64(grouping.table[unsigned(label), unsigned(column)])
    at = grouping.starts[label]
    stop = grouping.starts[label + 1]
    count = stop - at
    while count > 1:
        half = count >> 1
        at = pick(grouping.columns[unsigned(at + half)] <= column, at + half, at)
        count -= half
    return at if count and grouping.columns[at] == column else grouping.n_groups


@inline
def place(grouping: Grouping, numbering: Numbering, entry: np.record) -> tuple[int, float, int]:
    """Return an entry's group, score and row number."""
    if grouping.by == GroupBy.CELL:
        group = cell_of(grouping, np.int64(entry.label), np.int64(entry.rival))
    else:
        if grouping.by == GroupBy.ALL:
            group = 0
        else:
            shift = np.int64(grouping.by == GroupBy.TAG)  # tag j has the classes 2j and 2j + 1
            group = np.int64(entry.label) >> shift
        group = pick(entry.marked_row & grouping.marks == grouping.marks, group, grouping.n_groups)
    return group, score_of(grouping.score, entry.label_prob, entry.rival_prob), number_of(numbering, row_of(entry))


@inline
def within(window: np.record, key: int, row: int) -> bool:
    """Return whether a (key, row) pair lies in a window."""
    # One unsigned test is nearly always alike. Two that each split the entries would be mispredicted.
    span = pick(window.low <= window.high, window.high - window.low, 0)
    inside = unsigned(key - window.low) <= unsigned(span)
    return inside and window.first_row <= row <= window.last_row


@inline
def precedes(key: int, row: int, other_key: int, other_row: int) -> bool:
    """Return whether one (key, row) pair is lower than another."""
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
    """Add the entries in each group's window to its histogram in `bins[thread]`.

    They are binned by score if `by_score`, or else by key; in a window of one key, by row. A bin holds its count, its
    least and its greatest, so any rising map to bins is exact.
    """
    mine = bins[thread]
    first, stop = share(thread, n_threads, len(entries))
    for at in range(first, stop):
        group, score, row = place(grouping, numbering, entries[unsigned(at)])
        window = windows[unsigned(group)]
        key = key_of(score)
        if within(window, key, row):
            if window.low == window.high:
                key = row
                position = np.float64(row)
            else:
                position = score if by_score else np.float64(key - window.low)
            plan = binning[unsigned(group)]
            offset = min(max((position - plan.origin) * plan.scale, 0.0), plan.last)
            index = unsigned(plan.start + np.int64(offset))
            mine[index, COUNT] += 1
            mine[index, LEAST] = min(mine[index, LEAST], key)
            mine[index, GREATEST] = max(mine[index, GREATEST], key)


@Kernel
def merge_bins(thread: int, n_threads: int, starts: np.ndarray, bins: np.ndarray, others: np.ndarray) -> None:
    """Add each of the histograms in `others` to `bins`. The last of `starts` is the number of bins."""
    first, stop = share(thread, n_threads, starts[-1])
    for other in range(len(others)):
        for index in range(first, stop):
            bins[index, COUNT] += others[other, index, COUNT]
            bins[index, LEAST] = min(bins[index, LEAST], others[other, index, LEAST])
            bins[index, GREATEST] = max(bins[index, GREATEST], others[other, index, GREATEST])


@Kernel
def narrow(windows: np.ndarray, binning: np.ndarray, bins: np.ndarray) -> int:
    """Shrink each window to the bin that holds its cut, or close it if it has too few entries.

    Return how many of those that stay open have changed.
    """
    n_changed = 0
    for group in range(len(binning)):
        window = windows[group]
        if window.low > window.high:
            continue
        index = binning[group].start
        stop = index + np.int64(binning[group].last) + 1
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
            window.first_row = bins[index, LEAST]
            window.last_row = bins[index, GREATEST]
        else:
            window.low = bins[index, LEAST]
            window.high = bins[index, GREATEST]
            if later < stop:
                window.after = bins[later, LEAST]
            if window.low == window.high and bins[index, COUNT] > window.need:
                window.after = window.low
        n_changed += need != window.need or bounds != (window.low, window.high, window.first_row, window.last_row)
    return n_changed


@inline
def offer(heaps: np.ndarray, start: int, size: int, key: int, row: int) -> bool:
    """Put a pair into the max-heap `heaps[start : start + size]` in place of a higher top. Return whether it did."""
    if not precedes(key, row, heaps[unsigned(start), KEY], heaps[unsigned(start), ROW]):
        return False
    at = 0
    while 2 * at + 1 < size:
        left = start + 2 * at + 1
        right = start + min(2 * at + 2, size - 1)
        right_is_higher = precedes(
            heaps[unsigned(left), KEY],
            heaps[unsigned(left), ROW],
            heaps[unsigned(right), KEY],
            heaps[unsigned(right), ROW],
        )
        child = pick(right_is_higher, right, left)
        child_key = heaps[unsigned(child), KEY]
        child_row = heaps[unsigned(child), ROW]
        if not precedes(key, row, child_key, child_row):
            break
        heaps[unsigned(start + at), KEY] = child_key
        heaps[unsigned(start + at), ROW] = child_row
        at = child - start
    heaps[unsigned(start + at), KEY] = key
    heaps[unsigned(start + at), ROW] = row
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
    """Keep the lowest `need + 1` pairs of each group's window, as a partial sort.

    A group's heap starts at `heaps[thread, starts[group]]`, and is full of MAX_KEY at first.
    """
    mine = heaps[thread]
    first, stop = share(thread, n_threads, len(entries))
    for at in range(first, stop):
        group, score, row = place(grouping, numbering, entries[unsigned(at)])
        window = windows[unsigned(group)]
        key = key_of(score)
        if within(window, key, row):
            offer(mine, starts[unsigned(group)], window.need + 1, key, row)


@Kernel
def merge_heaps(thread: int, n_threads: int, starts: np.ndarray, heaps: np.ndarray, others: np.ndarray) -> None:
    """Offer every pair in each of `others` to its group's heap in `heaps`."""
    first, stop = share(thread, n_threads, len(starts) - 1)
    for other in range(len(others)):
        for group in range(first, stop):
            start = starts[group]
            end = starts[group + 1]
            for at in range(start, end):
                offer(heaps, start, end - start, others[other, at, KEY], others[other, at, ROW])


@Kernel
def settle(windows: np.ndarray, starts: np.ndarray, heaps: np.ndarray) -> int:
    """Close each window at its cut, and leave any shortfall in `need`. Return how many cuts have a repeated pair."""
    repeats = 0
    for group in range(len(starts) - 1):
        window = windows[group]
        top = starts[group]
        stop = starts[group + 1]
        if top == stop:
            continue
        # The heap holds one pair more than is needed, so the cut is its second largest: one of the top's children.
        cut = top + 1
        if top + 2 < stop and precedes(heaps[cut, KEY], heaps[cut, ROW], heaps[cut + 1, KEY], heaps[cut + 1, ROW]):
            cut += 1
        window.low = MAX_KEY
        window.need = 0
        if heaps[cut, KEY] == MAX_KEY:
            for at in range(top + 1, stop):
                window.need += heaps[at, KEY] == MAX_KEY
        else:
            window.high = heaps[cut, KEY]
            window.last_row = heaps[cut, ROW]
            window.after = min(window.after, heaps[top, KEY])
            repeats += heaps[top, KEY] == heaps[cut, KEY] and heaps[top, ROW] == heaps[cut, ROW]
    return repeats
