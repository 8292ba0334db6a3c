"""Loops that keep what can still matter of a block: a few values of each wide row, or the hard ones of narrow rows."""

from typing import NamedTuple

import numpy as np

from .compiler import simd
from .compiler.jit import Kernel, inline, share
from .compiler.simd import WIDTH, element, load, pick
from .entries import ROW_SHIFT
from .rows import MASK_BITS, Dense, best_rival, label_at, loadable, low_bits, unsigned, value_at
from .scan import CLOSE, MAYBE_CLOSE, NEAR, ONE_ROW, READ_AHEAD, Hint, count_easy_rows, tile_end
from .softmax import fill_tile, rows_per_tile

FLOOR = CLOSE / 2  # below every clear rival


class Kept(NamedTuple):
    """Where thinned rows go."""

    counts: np.ndarray  # for each row, how many of its values are kept
    is_close: np.ndarray  # for each row
    columns: np.ndarray  # for each thread, the class of each kept value
    values: np.ndarray  # for each thread
    filled: np.ndarray  # for each thread, how many values it kept, or -1 if there was no room


@inline
def _thin_row(
    rows: Dense, row: int, columns: np.ndarray, values: np.ndarray, used: int, prefetches: bool
) -> tuple[int, bool]:
    """Append the row's label, its best rival, and the values that are above FLOOR, NEAR ahead, or no probability.

    Return the new `used`, which is how many `columns` and `values` are filled, and whether the row is close.

    A value that is dropped is below every threshold that these rows are used with, and too near the label's to be a
    clear rival, so taking it for 0 changes no count and no entry.
    """
    label = label_at(rows, row)
    if label < 0:
        return used, False
    source, start, count = loadable(rows, row, 0)
    label_prob = value_at(rows, row, label)
    rival_prob = np.float32(0)
    columns[unsigned(used)] = label
    values[unsigned(used)] = label_prob
    floors = simd.splat(source, min(FLOOR, max(label_prob + NEAR * 0.99, 0.0)))
    used += 1
    for offset in range(0, count, MASK_BITS):
        if prefetches:
            for at in range(0, MASK_BITS, 2 * WIDTH):
                simd.prefetch(source, start + offset + at + READ_AHEAD)
        bits = 0
        if offset + MASK_BITS <= count:  # a loop of fixed length is unrolled
            for at in range(0, MASK_BITS, WIDTH):
                bits |= simd.above_by_bits(load(source, start + offset + at), floors) << at
        else:
            for at in range(0, count - offset, WIDTH):
                bits |= simd.above_by_bits(load(source, start + offset + at), floors) << at
        bits &= low_bits(count - offset)
        while bits:
            column = offset + simd.lowest_bit(bits)
            bits &= bits - 1
            value = element(source, start + column)
            columns[unsigned(used)] = column
            values[unsigned(used)] = value
            used += column != label  # without a branch: the label is there already, so it is written over
            rival_prob = pick((column != label) & (value > rival_prob), value, rival_prob)
    if rival_prob <= 0:  # no rival was large enough to keep
        columns[unsigned(used)], values[unsigned(used)] = best_rival(rows, row, label, 0)
        rival_prob = values[unsigned(used)]
        used += rival_prob > 0
    return used, label_prob - rival_prob <= MAYBE_CLOSE


@inline
def _thin_rows(
    rows: Dense, first: int, stop: int, shift: int, thread: int, kept: Kept, used: int, prefetches: bool
) -> int:
    """Thin the rows from `first` to `stop` into a thread's part of `kept`. Return the new `used`, or -1 if it is full.

    `shift` is the place in the block of the first of `rows`.
    """
    columns = kept.columns[thread]
    values = kept.values[thread]
    for row in range(first, stop):
        if used < 0 or used + rows.n_classes + 2 > len(columns):
            return -1
        before = used
        used, kept.is_close[unsigned(shift + row)] = _thin_row(rows, row, columns, values, used, prefetches)
        kept.counts[unsigned(shift + row)] = used - before
    return used


@Kernel
def thin(thread: int, n_threads: int, rows: Dense, kept: Kept) -> None:
    """Write the values of each wide row that can still matter to `kept`."""
    first, stop = share(thread, n_threads, rows.n_rows)
    kept.filled[thread] = _thin_rows(rows, first, stop, 0, thread, kept, 0, True)


@Kernel
def thin_logits(thread: int, n_threads: int, logits: Dense, tiles: np.ndarray, buffers: np.ndarray, kept: Kept) -> None:
    """Write the probabilities that can still matter of each wide row of logits to `kept`.

    The softmax is made a tile at a time, so that it never leaves the cache. `tiles` and `buffers` are room for that,
    from `softmax.blank_tiles`.
    """
    first, stop = share(thread, n_threads, logits.n_rows)
    probs = buffers[thread]
    size = logits.label_size
    n_classes = logits.n_classes
    used = 0
    for start in range(first, stop, rows_per_tile(logits)):
        count = min(rows_per_tile(logits), stop - start)
        all_rows = kept.counts[:0]  # an empty choice, without allocating one
        fill_tile(logits, all_rows, start, start + count, tiles[thread], probs, 0)
        rows = Dense(
            labels=logits.labels[start * size :],
            label_size=size,
            label_limit=logits.label_limit,
            n_rows=count,
            n_classes=n_classes,
            longest=n_classes,
            values=probs,
            tail=probs,
            tail_start=len(probs),  # the buffer has room to spare, so no row is in the tail
        )
        used = _thin_rows(rows, 0, count, start, thread, kept, used, False)
    kept.filled[thread] = used


@Kernel
def split(
    thread: int,
    n_threads: int,
    rows: Dense,
    levels: np.ndarray,
    unused_counts: np.ndarray,
    classes: np.ndarray,
    label_probs: np.ndarray,
    hard_rows: np.ndarray,
    n_hard: np.ndarray,
    hint: Hint,
) -> None:
    """Copy each narrow row's class and label probability, and list the rows that are hard at these levels.

    - `levels` stand in for the thresholds, and come from `scan.padded`.
    - `unused_counts[thread]` takes the counts of `count_easy_rows`, which mean nothing at these levels.
    - `hard_rows[thread]` receives the places of `n_hard[thread]` rows.
    """
    first, stop = share(thread, n_threads, rows.n_rows)
    mine = hard_rows[thread]
    filled = 0
    while first < stop:
        last = tile_end(rows, first, stop)
        found, _, is_doubtful = count_easy_rows(rows, first, last, levels, unused_counts[thread], mine[filled:], hint)
        for row in range(first, last):
            label = label_at(rows, row)
            classes[unsigned(row)] = label
            label_probs[unsigned(row)] = rows.values[unsigned(row * rows.n_classes + max(label, 0))]
        if is_doubtful:  # all are kept, so that the joint's pass sees the value
            for row in range(first, last):
                mine[unsigned(filled)] = row
                filled += classes[unsigned(row)] >= 0
        else:
            filled += found
        first = last
    n_hard[thread] = filled


@inline
def _count_of(label_probs: np.ndarray, row: int, thresholds: np.ndarray, label: int) -> int:
    """Return what an easy row adds to its class's counter: ONE_ROW, and 1 more if it is on the diagonal."""
    return pick(element(label_probs, row) >= element(thresholds, label), ONE_ROW + 1, ONE_ROW)


@Kernel
def count_labelled(
    thread: int,
    n_threads: int,
    classes: np.ndarray,
    label_probs: np.ndarray,
    thresholds: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add all rows to the joint's counters as if they were easy, and count those that have no class."""
    first, stop = share(thread, n_threads, len(classes))
    mine = counts[thread]
    n_absent = 0
    for row in range(first, stop):
        label = np.int64(classes[unsigned(row)])
        if label < 0:
            n_absent += 1
        else:
            mine[unsigned(label)] += _count_of(label_probs, row, thresholds, label)
    totals[thread].n_absent = n_absent


@Kernel
def take_off(
    thread: int,
    n_threads: int,
    classes: np.ndarray,
    label_probs: np.ndarray,
    thresholds: np.ndarray,
    counts: np.ndarray,
    hard_rows: np.ndarray,
) -> None:
    """Take what `count_labelled` added for the hard rows off the counters. That is faster than a branch in it."""
    first, stop = share(thread, n_threads, len(hard_rows))
    for at in range(first, stop):
        row = np.int64(hard_rows[unsigned(at)])
        label = np.int64(classes[unsigned(row)])
        counts[thread, unsigned(label)] -= _count_of(label_probs, row, thresholds, label)


@Kernel
def renumber(thread: int, n_threads: int, cursor: np.ndarray, buffers: np.ndarray, hard_rows: np.ndarray) -> None:
    """Change the gathered entries, whose rows count the hard rows, to ones whose rows count the block's."""
    entries = buffers[thread]
    for at in range(cursor[thread].filled):
        entry = entries[unsigned(at)]
        row = hard_rows[unsigned(entry.marked_row >> ROW_SHIFT)]
        marks = entry.marked_row & ((1 << ROW_SHIFT) - 1)
        entry.marked_row = row << ROW_SHIFT | marks
