"""Loops that turn cuts into flags, and flags into ranked issues."""

import numpy as np

from .cuts import Grouping, Numbering, cell_of, key_of, number_of, offer, place, precedes, score_of
from .entries import BEST, ROW_SHIFT, put, row_of
from .jit import Kernel, inline, share
from .rows import unsigned
from .simd import prefetch

ISSUE = {
    size: np.dtype(
        [("row", "i8"), ("score", "f8"), ("label", "i4"), ("column", "i4"), ("own", f"f{size}"), ("other", f"f{size}")]
    )
    for size in (4, 8)
}


@inline
def _whole_rows(lane: int, lanes: int, entries: np.ndarray) -> tuple[int, int]:
    """A lane's share of the entries, moved so that no two lanes write to one row."""
    first, stop = share(lane, lanes, len(entries))
    while 0 < first < len(entries) and row_of(entries[first]) == row_of(entries[first - 1]):
        first += 1
    while 0 < stop < len(entries) and row_of(entries[stop]) == row_of(entries[stop - 1]):
        stop += 1
    return first, stop


@Kernel
def vote(
    lane: int,
    lanes: int,
    entries: np.ndarray,
    grouping: Grouping,
    numbering: Numbering,
    cuts: np.ndarray,
    ballot: int,
    votes: np.ndarray,
) -> None:
    """Sets the bit `ballot` for each row with an entry at or below its group's cut."""
    first, stop = _whole_rows(lane, lanes, entries)
    for at in range(first, stop):
        entry = entries[unsigned(at)]
        group, score, row = place(grouping, numbering, entry)
        beyond = precedes(cuts[unsigned(group), 0], cuts[unsigned(group), 1], key_of(score), row)
        votes[unsigned(row_of(entry))] |= ballot * (not beyond)


@Kernel
def elect(
    lane: int,
    lanes: int,
    entries: np.ndarray,
    marks: int,
    votes: np.ndarray,
    ballots: int,
    mask: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Flags the rows that have all of the marks and ballots, and counts them by lane."""
    first, stop = _whole_rows(lane, lanes, entries)
    count = 0
    for at in range(first, stop):
        entry = entries[unsigned(at)]
        flagged = (entry.tag & marks == marks) & (votes[unsigned(row_of(entry))] == ballots)
        mask[unsigned(row_of(entry))] |= flagged
        count += flagged
    counts[lane] = count


@Kernel
def describe(
    lane: int,
    lanes: int,
    entries: np.ndarray,
    mask: np.ndarray,
    counts: np.ndarray,
    score: int,
    issues: np.ndarray,
) -> None:
    """An issue for each row that `elect` flagged, given the same entries and lanes."""
    at, _ = _whole_rows(lane, lanes, entries)
    filled = 0
    for earlier in range(lane):
        filled += counts[earlier]
    stop = filled + counts[lane]
    while filled < stop:
        entry, issue = entries[unsigned(at)], issues[unsigned(filled)]
        issue.row, issue.score = row_of(entry), score_of(score, entry.own, entry.other)
        issue.label, issue.column, issue.own, issue.other = entry.label, entry.column, entry.own, entry.other
        filled += mask[unsigned(row_of(entry))] & (entry.tag & BEST != 0)
        at += 1


@Kernel
def as_entries(lane: int, lanes: int, issues: np.ndarray, entries: np.ndarray) -> None:
    first, stop = share(lane, lanes, len(issues))
    for at in range(first, stop):
        issue = issues[unsigned(at)]
        put(entries, at, issue.row << ROW_SHIFT | BEST, issue.label, issue.column, issue.score, 0.0)


@Kernel
def keep_within(issues: np.ndarray, numbering: Numbering, limits: np.ndarray, kept: np.ndarray) -> int:
    """Copies the issues that are at or below their class's limit, or the only one. Returns how many."""
    filled = 0
    for at in range(len(issues)):
        issue = kept[unsigned(filled)] = issues[unsigned(at)]
        limit = unsigned(issue.label if len(limits) > 1 else 0)
        filled += not precedes(limits[limit, 0], limits[limit, 1], key_of(issue.score), number_of(numbering, issue.row))
    return filled


@Kernel
def spread_issues(
    lane: int, lanes: int, issues: np.ndarray, order: np.ndarray, integers: np.ndarray, floats: np.ndarray
) -> None:
    """The issues at `order`, as columns."""
    first, stop = share(lane, lanes, len(order))
    for at in range(first, stop):
        prefetch(issues, order[min(at + 16, stop - 1)])
        issue = issues[order[at]]
        integers[0, at], integers[1, at], integers[2, at] = issue.row, issue.label, issue.column
        floats[0, at], floats[1, at], floats[2, at] = issue.own, issue.other, issue.score


@Kernel
def shortlist(
    issues: np.ndarray,
    pairs: Grouping,
    class_heaps: np.ndarray,
    starts: np.ndarray,
    heaps: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Counts the issues of each class, and offers each to the heaps of its pair, of its class and of all."""
    for at in range(len(issues)):
        issue = issues[at]
        label, key = np.int64(issue.label), key_of(issue.score)
        counts[label] += 1
        for heap in (cell_of(pairs, label, np.int64(issue.column)), class_heaps[label], len(starts) - 2):
            offer(heaps, starts[heap], starts[heap + 1] - starts[heap], key, at)
