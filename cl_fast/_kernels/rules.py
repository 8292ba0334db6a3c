"""Loops that turn cuts into flags, and flags into ranked issues."""

import numpy as np

from .compiler.jit import Kernel, inline, share
from .compiler.simd import prefetch
from .cuts import KEY, ROW, Grouping, Numbering, cell_of, key_of, number_of, offer, place, precedes, score_of
from .entries import BEST, ROW_SHIFT, put, row_of
from .rows import Rows, best_rival, label_at, unsigned, value_at

_FETCH_ISSUES = 16  # how far ahead an issue is prefetched

# By the size of the floats that hold the probabilities.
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
def _set_issue(
    issue: np.record, row: int, score: float, label: int, suggested: int, label_prob: float, suggested_prob: float
) -> None:
    """Write every field of an issue."""
    issue.row = row
    issue.score = score
    issue.label = label
    issue.suggested = suggested
    issue.label_prob = label_prob
    issue.suggested_prob = suggested_prob


@inline
def _whole_rows(thread: int, n_threads: int, entries: np.ndarray) -> tuple[int, int]:
    """Return a thread's share of the entries, moved so that no two threads write to one row."""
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
    """Set `bit` in `passed[row]` for each row with an entry at or below its group's (key, row) pair in `cuts`."""
    first, stop = _whole_rows(thread, n_threads, entries)
    for at in range(first, stop):
        entry = entries[unsigned(at)]
        group, score, row = place(grouping, numbering, entry)
        beyond = precedes(cuts[unsigned(group), KEY], cuts[unsigned(group), ROW], key_of(score), row)
        passed[unsigned(row_of(entry))] |= bit * (not beyond)  # a product, as a branch would be mispredicted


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
    """Set `mask` for the rows that have an entry with all of the `marks`, and `all_bits` in `passed`.

    `counts[thread]` receives how many rows the thread flagged.
    """
    first, stop = _whole_rows(thread, n_threads, entries)
    count = 0
    for at in range(first, stop):
        entry = entries[unsigned(at)]
        flagged = (entry.marked_row & marks == marks) & (passed[unsigned(row_of(entry))] == all_bits)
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
    """Write an issue for each row that `flag_rows` flagged, given the same entries, threads, mask and counts.

    `score` is the value of a `Score`.
    """
    at, _ = _whole_rows(thread, n_threads, entries)
    filled = 0
    for earlier in range(thread):
        filled += counts[earlier]
    stop = filled + counts[thread]
    while filled < stop:
        entry = entries[unsigned(at)]
        issue = issues[unsigned(filled)]  # always written, and kept by moving on
        entry_score = score_of(score, entry.label_prob, entry.rival_prob)
        _set_issue(issue, row_of(entry), entry_score, entry.label, entry.rival, entry.label_prob, entry.rival_prob)
        filled += mask[unsigned(row_of(entry))] & (entry.marked_row & BEST != 0)
        at += 1


@Kernel
def as_entries(thread: int, n_threads: int, issues: np.ndarray, entries: np.ndarray) -> None:
    """Write each issue as an entry with its score for the label probability, so that a search can cut among issues."""
    first, stop = share(thread, n_threads, len(issues))
    for at in range(first, stop):
        issue = issues[unsigned(at)]
        put(entries, at, issue.row << ROW_SHIFT | BEST, issue.label, issue.suggested, issue.score, 0.0)


@Kernel
def keep_within(issues: np.ndarray, numbering: Numbering, limits: np.ndarray, kept: np.ndarray) -> int:
    """Copy to `kept` the issues that are at or below their limit, and return how many they are.

    `limits` has a (key, row) pair for each class, or one for all.
    """
    filled = 0
    for at in range(len(issues)):
        issue = issues[unsigned(at)]
        kept[unsigned(filled)] = issue  # always written, and kept by moving on
        limit = unsigned(issue.label if len(limits) > 1 else 0)
        limit_key = limits[limit, KEY]
        limit_row = limits[limit, ROW]
        filled += not precedes(limit_key, limit_row, key_of(issue.score), number_of(numbering, issue.row))
    return filled


@Kernel
def number_issues(thread: int, n_threads: int, issues: np.ndarray, numbering: Numbering, numbered: np.ndarray) -> None:
    """Copy the issues to `numbered`, with each row's number in the whole data set. The copy's floats may be wider."""
    first, stop = share(thread, n_threads, len(issues))
    for at in range(first, stop):
        issue = issues[unsigned(at)]
        copy = numbered[unsigned(at)]
        number = number_of(numbering, issue.row)
        _set_issue(copy, number, issue.score, issue.label, issue.suggested, issue.label_prob, issue.suggested_prob)


@Kernel
def spread_issues(
    thread: int, n_threads: int, issues: np.ndarray, order: np.ndarray, integers: np.ndarray, floats: np.ndarray
) -> None:
    """Write the issues at the positions in `order` as columns.

    `integers` receives the row, the label and the suggestion; `floats` the probabilities of those two, and the score.
    """
    first, stop = share(thread, n_threads, len(order))
    for at in range(first, stop):
        prefetch(issues, order[min(at + _FETCH_ISSUES, stop - 1)])
        issue = issues[order[at]]
        integers[0, at] = issue.row
        integers[1, at] = issue.label
        integers[2, at] = issue.suggested
        floats[0, at] = issue.label_prob
        floats[1, at] = issue.suggested_prob
        floats[2, at] = issue.score


@Kernel
def pick_examples(
    issues: np.ndarray,
    pairs: Grouping,
    class_heaps: np.ndarray,
    starts: np.ndarray,
    heaps: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count the issues of each class, and offer each one's position to the heaps of its pair, its class and all.

    Heap h is `heaps[starts[h] : starts[h + 1]]`. `pairs` and `class_heaps` give an issue's heaps; the last is of all.
    """
    for at in range(len(issues)):
        issue = issues[at]
        label = np.int64(issue.label)
        key = key_of(issue.score)
        counts[label] += 1
        for heap in (cell_of(pairs, label, np.int64(issue.suggested)), class_heaps[label], len(starts) - 2):
            offer(heaps, starts[heap], starts[heap + 1] - starts[heap], key, at)


@Kernel
def describe_rows(rows: Rows, places: np.ndarray, score: int, issues: np.ndarray) -> None:
    """Write the record that each labelled row at `places` would have as an issue. `score` is a `Score`'s value."""
    for at in range(len(places)):
        row = places[at]
        issue = issues[at]
        label = label_at(rows, row)
        rival, rival_prob = best_rival(rows, row, label, 0)
        label_prob = value_at(rows, row, label)
        _set_issue(issue, row, score_of(score, label_prob, rival_prob), label, rival, label_prob, rival_prob)
