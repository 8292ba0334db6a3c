"""Loops that turn cuts into flags, and flags into ranked issues."""

import numpy as np

from .compiler.jit import Kernel, inline, share
from .compiler.simd import prefetch
from .cuts import KEY, ROW, Grouping, Numbering, cell_of, key_of, number_of, offer, place, precedes, score_of
from .entries import BEST, ROW_SHIFT, put, row_of
from .rows import Rows, best_rival, label_at, unsigned, value_at

ISSUE = {
    size: np.dtype(
        [
            ("row", "i8"),
            ("score", "f8"),
            ("label", "i4"),
            ("suggested", "i4"),
            ("label_prob", f"f{size}"),
            ("suggested_prob", f"f{size}"),
        ]
    )
    for size in (4, 8)
}


@inline
def _whole_rows(thread: int, n_threads: int, entries: np.ndarray) -> tuple[int, int]:
    """A thread's share of the entries, moved so that no two threads write to one row."""
    first, stop = share(thread, n_threads, len(entries))
    while 0 < first < len(entries) and row_of(entries[first]) == row_of(entries[first - 1]):
        first += 1
    while 0 < stop < len(entries) and row_of(entries[stop]) == row_of(entries[stop - 1]):
        stop += 1
    return first, stop


@Kernel
def mark_passing_rows(
    thread: int,
    n_threads: int,
    entries: np.ndarray,
    grouping: Grouping,
    numbering: Numbering,
    cuts: np.ndarray,
    bit: int,
    passed: np.ndarray,
) -> None:
    """Sets `bit` in `passed` for each row with an entry at or below its group's cut."""
    first, stop = _whole_rows(thread, n_threads, entries)
    for at in range(first, stop):
        entry = entries[unsigned(at)]
        group, score, row = place(grouping, numbering, entry)
        beyond = precedes(cuts[unsigned(group), KEY], cuts[unsigned(group), ROW], key_of(score), row)
        passed[unsigned(row_of(entry))] |= bit * (not beyond)


@Kernel
def flag_rows(
    thread: int,
    n_threads: int,
    entries: np.ndarray,
    marks: int,
    passed: np.ndarray,
    all_bits: int,
    mask: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Flags the rows that have all of the marks and all of the bits, and counts them by thread."""
    first, stop = _whole_rows(thread, n_threads, entries)
    count = 0
    for at in range(first, stop):
        entry = entries[unsigned(at)]
        flagged = (entry.tag & marks == marks) & (passed[unsigned(row_of(entry))] == all_bits)
        mask[unsigned(row_of(entry))] |= flagged
        count += flagged
    counts[thread] = count


@Kernel
def write_issues(
    thread: int,
    n_threads: int,
    entries: np.ndarray,
    mask: np.ndarray,
    counts: np.ndarray,
    score: int,
    issues: np.ndarray,
) -> None:
    """An issue for each row that `flag_rows` flagged, given the same entries and threads."""
    at, _ = _whole_rows(thread, n_threads, entries)
    filled = 0
    for earlier in range(thread):
        filled += counts[earlier]
    stop = filled + counts[thread]
    while filled < stop:
        entry, issue = entries[unsigned(at)], issues[unsigned(filled)]
        issue.row, issue.score = row_of(entry), score_of(score, entry.label_prob, entry.rival_prob)
        issue.label, issue.suggested, issue.label_prob, issue.suggested_prob = (
            entry.label,
            entry.rival,
            entry.label_prob,
            entry.rival_prob,
        )
        filled += mask[unsigned(row_of(entry))] & (entry.tag & BEST != 0)
        at += 1


@Kernel
def as_entries(thread: int, n_threads: int, issues: np.ndarray, entries: np.ndarray) -> None:
    """Each issue as an entry with its score for the label probability, so that a search can cut among issues."""
    first, stop = share(thread, n_threads, len(issues))
    for at in range(first, stop):
        issue = issues[unsigned(at)]
        put(entries, at, issue.row << ROW_SHIFT | BEST, issue.label, issue.suggested, issue.score, 0.0)


@Kernel
def keep_within(issues: np.ndarray, numbering: Numbering, limits: np.ndarray, kept: np.ndarray) -> int:
    """Copies the issues that are at or below their class's limit, or the only one. Returns how many."""
    filled = 0
    for at in range(len(issues)):
        issue = kept[unsigned(filled)] = issues[unsigned(at)]
        limit = unsigned(issue.label if len(limits) > 1 else 0)
        filled += not precedes(
            limits[limit, KEY], limits[limit, ROW], key_of(issue.score), number_of(numbering, issue.row)
        )
    return filled


@Kernel
def number_issues(thread: int, n_threads: int, issues: np.ndarray, numbering: Numbering, numbered: np.ndarray) -> None:
    """Copies the issues, with each row's number in the whole data set. The copy's floats may be wider."""
    first, stop = share(thread, n_threads, len(issues))
    for at in range(first, stop):
        issue, copy = issues[unsigned(at)], numbered[unsigned(at)]
        copy.row, copy.score = number_of(numbering, issue.row), issue.score
        copy.label, copy.label_prob = issue.label, issue.label_prob
        copy.suggested, copy.suggested_prob = issue.suggested, issue.suggested_prob


@Kernel
def spread_issues(
    thread: int, n_threads: int, issues: np.ndarray, order: np.ndarray, integers: np.ndarray, floats: np.ndarray
) -> None:
    """The issues at `order`, as columns."""
    first, stop = share(thread, n_threads, len(order))
    for at in range(first, stop):
        prefetch(issues, order[min(at + 16, stop - 1)])
        issue = issues[order[at]]
        integers[0, at], integers[1, at], integers[2, at] = issue.row, issue.label, issue.suggested
        floats[0, at], floats[1, at], floats[2, at] = issue.label_prob, issue.suggested_prob, issue.score


@Kernel
def pick_examples(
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
        for heap in (cell_of(pairs, label, np.int64(issue.suggested)), class_heaps[label], len(starts) - 2):
            offer(heaps, starts[heap], starts[heap + 1] - starts[heap], key, at)


@Kernel
def describe_rows(rows: Rows, places: np.ndarray, score: int, issues: np.ndarray) -> None:
    """The record that each of these labelled rows would have as an issue."""
    for at in range(len(places)):
        row, issue = places[at], issues[at]
        label = label_at(rows, row)
        issue.suggested, issue.suggested_prob = best_rival(rows, row, label, 0)
        issue.row, issue.label, issue.label_prob = row, label, value_at(rows, row, label)
        issue.score = score_of(score, issue.label_prob, issue.suggested_prob)
