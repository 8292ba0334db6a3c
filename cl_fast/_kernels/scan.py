"""The two scans of every row: sums for the thresholds, and the confident joint."""

from typing import NamedTuple

import numpy as np

from .compiler import simd
from .compiler.jit import Kernel, inline, not_inlined, share
from .compiler.simd import WIDTH, element, load, pick
from .entries import BEST, DISAGREES, OFF_DIAGONAL, ROW_SHIFT, SUSPECT, put
from .kinds import Collision
from .rows import (
    DOUBTFUL_ABOVE,
    MASK_BITS,
    Dense,
    Rows,
    best_rival,
    column_at,
    extent,
    fetch_ahead,
    hinted_extent,
    is_probability,
    is_sparse,
    label_at,
    loadable,
    reaching,
    unsigned,
    value_at,
)

TOLERANCE = 1e-6  # by which a label may trail its rival, and a probability its threshold
CLOSE = 1 / 32  # a row is close when a rival comes this near its label; a rival this far ahead is a clear one
MAYBE_CLOSE = CLOSE * 1.01  # with room for float32 rounding, so that no close row is missed
NEAR = 1 / 256  # a thinned row keeps every rival that is this far ahead

# The most that a tile holds. Hard rows are looked at again while their tile is in the cache.
TILE_ROWS = 512
TILE_VALUES = 1 << 14
READ_AHEAD = 1024  # how many values ahead wide rows are prefetched

# A sum of probabilities is held in fixed point, in two limbs.
FRACTION_BITS = 60
LOW_BITS = 40
LOW_MASK = (1 << LOW_BITS) - 1
N_SUMS = 3  # of each class: its rows, the high limb and the low limb
COPIES = 8  # of those sums, if there are few classes

ONE_ROW = 1 << 32  # one counter holds a class's rows in its high half, and its diagonal in the low one

Hint = tuple[bool, ...]  # a tuple's length is known at compile time, so a kernel is compiled for each


class Totals(NamedTuple):
    """What a scan counts in passing."""

    n_absent: int  # rows without a class
    n_doubtful: int  # not 0 if some value may be no probability
    n_suspects: int
    n_errors: int  # suspects that the joint counts off its diagonal
    n_listed: int  # cells, where they are listed and not tabulated

    @staticmethod
    def blank(n_threads: int) -> np.ndarray:
        """Return a record of zeros for each thread to count in."""
        return np.zeros(n_threads, _TOTALS)

    @staticmethod
    def of(*arrays: np.ndarray) -> Totals:
        """Return the sums over all threads of such arrays."""
        threads = [thread for array in arrays for thread in array.tolist()]
        return Totals(*map(sum, zip(*threads, strict=True)))


# Padded, so that each thread has a cache line of its own.
_TOTALS = np.dtype({"names": Totals._fields, "formats": ["i8"] * len(Totals._fields), "itemsize": 128}, align=True)


@Kernel
def sum_label_probs(thread: int, n_threads: int, rows: Rows, sums: np.ndarray, totals: np.ndarray, hint: Hint) -> None:
    """Add each row's count and label probability to its class's N_SUMS counters in `sums[thread]`.

    The sums are integers, so any order of adding gives the same bits. Scaling by a power of two is exact; what lies
    below 2**-60 is cut off, in the same way for every float width. The low limb has room for 2**23 rows.

    A `hint` that is not empty says that there are few classes. Rows then take COPIES copies of the sums in turn, so
    that none waits for the one before.
    """
    first, stop = share(thread, n_threads, rows.n_rows)
    mine = sums[thread]
    my_totals = totals[thread]
    for row in range(first, stop):
        if len(hint) == 0:
            fetch_ahead(rows, row, stop)
        label = label_at(rows, row)
        if label < 0:
            my_totals.n_absent += 1
            continue
        label_prob = np.float64(value_at(rows, row, label))
        if not is_probability(label_prob):
            my_totals.n_doubtful += 1
            continue
        fixed = np.int64(label_prob * 2.0**FRACTION_BITS)
        copy = label * COPIES + (row & (COPIES - 1)) if len(hint) else label
        at = copy * N_SUMS
        mine[unsigned(at)] += 1
        mine[unsigned(at + 1)] += fixed >> LOW_BITS
        mine[unsigned(at + 2)] += fixed & LOW_MASK


@inline
def _tile_rows(rows: Rows) -> int:
    """Return how many rows a full tile has."""
    return max(1, min(TILE_ROWS, TILE_VALUES // (rows.longest + 1)))


@inline
def tile_end(rows: Rows, first: int, stop: int) -> int:
    """Return the end of the tile that starts at row `first`. A row that lies in the tail is a tile of its own."""
    last = min(first + _tile_rows(rows), stop)
    while last > first + 1 and extent(rows, last - 1)[0] >= rows.tail_start:
        last -= 1
    return last


@not_inlined
def count_easy_rows(
    rows: Rows, first: int, stop: int, thresholds: np.ndarray, counts: np.ndarray, hard: np.ndarray, hint: Hint
) -> tuple[int, int, bool]:
    """Count a tile's easy rows, in which no rival is confident or close, and list the rest in `hard`.

    Return how many rows are hard, how many have no class, and whether any value is doubtful. `counts[label]` gains
    ONE_ROW for each row, and 1 more for an easy one on the diagonal. `thresholds` come from `padded`.

    The label always reaches `level`, so a row is easy if it is the only value that reaches the level or its own
    threshold. The level is a little lower than CLOSE asks: float32 rounding may then call an easy row hard, which only
    costs time, and never the reverse.

    A sparse row is tried only if its label comes first, and is held against the lowest threshold, which comes last.
    """
    n_hard = 0
    n_absent = 0
    values, shift, _ = loadable(rows, first, len(hint))  # only a tile of one row can lie in the tail
    shift -= extent(rows, first)[0]
    max_bits = simd.splat(rows.values, 0.0)
    lowest = simd.splat(rows.values, thresholds[-1])
    for row in range(first, stop):
        label = label_at(rows, row)
        if label < 0:
            n_absent += 1
            continue
        start, count = hinted_extent(rows, row, len(hint))
        start += shift
        if len(hint) == 0 and not is_sparse(rows) and row + 2 < rows.n_rows:
            simd.prefetch(rows.values, (row + 2) * count + label_at(rows, row + 2))
        label_prob = element(values, start if is_sparse(rows) else start + label)
        level = simd.splat(values, label_prob - np.float32(MAYBE_CLOSE))
        n_reaching = 0
        at = 0
        while at < count:
            if len(hint) == 0:
                simd.prefetch(values, start + at + READ_AHEAD)
            vector = load(values, start + at)
            max_bits = simd.max_bits(vector, max_bits)
            if is_sparse(rows):
                vector = simd.keep_first(vector, count - at, -1)
                bounds = lowest
            else:
                bounds = load(thresholds, at)  # NaN follows the last class's, and hides the values of the next row
            n_reaching += simd.count_bits(simd.at_least(vector, simd.minimum(level, bounds)))
            at += WIDTH
        easy = n_reaching == 1
        if is_sparse(rows):  # the zeros that are not stored must not be close either
            easy = count > 0 and easy & (column_at(rows, row, 0) == label) & (label_prob > 2 * CLOSE)
        # Without a branch: every row is written to `hard`, and an easy one is written over.
        counts[unsigned(label)] += ONE_ROW + (easy & (label_prob >= element(thresholds, label)))
        hard[unsigned(n_hard)] = row
        n_hard += not easy
    is_doubtful = simd.above_by_bits(max_bits, simd.splat(rows.values, DOUBTFUL_ABOVE)) != 0
    return n_hard, n_absent, is_doubtful


@inline
def _confident(rows: Rows, row: int, offset: int, thresholds: np.ndarray, width: int) -> int:
    """Return a bit for each of a row's MASK_BITS values from `offset` on that reaches its threshold."""
    values, start, count = loadable(rows, row, width)
    bits = 0
    at = 0
    while at < min(count - offset, MASK_BITS):
        if is_sparse(rows):
            value = element(values, start + offset + at)
            bits |= np.int64(value > 0 and value >= element(thresholds, column_at(rows, row, offset + at))) << at
            at += 1
        else:
            bits |= simd.at_least(load(values, start + offset + at), load(thresholds, offset + at)) << at
            at += WIDTH
    return bits


@inline
def _guess(rows: Rows, row: int, argmax: int, top: float, thresholds: np.ndarray, collision: int, width: int) -> int:
    """Return the class that the joint counts a row as, or -1 if it is confident in none.

    `top` is the probability of `argmax`, and `collision` is the value of a `Collision`.
    """
    sure = (top >= element(thresholds, argmax)) | (collision == Collision.ALWAYS_ARGMAX)
    if width and collision != Collision.CONFIDENT:  # in a narrow row, looking costs less than a branch
        bits = _confident(rows, row, 0, thresholds, width)
        has_several = bits & (bits - 1) != 0
        only_class = pick(bits != 0, simd.lowest_bit(bits), -1)
        return pick(sure | has_several, argmax, only_class)
    if sure:
        return argmax
    start, count = extent(rows, row)
    guess = -1
    best = 0.0
    offset = 0
    while offset < count:
        bits = _confident(rows, row, offset, thresholds, width)
        while bits:
            if guess >= 0 and collision == Collision.ARGMAX:
                return argmax
            at = offset + simd.lowest_bit(bits)
            bits &= bits - 1
            column = column_at(rows, row, at)
            value = element(rows.values, start + at)
            if value > best or (value == best and column < guess):
                guess = column
                best = value
        offset += MASK_BITS
    return guess


@inline
def _put_clear_rivals(
    rows: Rows, row: int, label: int, label_prob: float, best: int, entries: np.ndarray, filled: int, width: int
) -> int:
    """Append an entry for each rival but the `best` that is CLOSE ahead. Return the new `filled`.

    A few more are let in, against float32 rounding.
    """
    values, start, count = loadable(rows, row, width)
    offset = 0
    while offset < count:
        bits = reaching(values, start + offset, count - offset, label_prob + np.float32(CLOSE * 0.99))
        if width:  # most rows have two more at most: write two regardless, and keep those that are real
            bits &= ~(1 << best)
            for _ in range(2):
                at = simd.lowest_bit(bits | 1 << (count - 1))
                put(entries, filled, row << ROW_SHIFT, label, at, label_prob, element(values, start + at))
                filled += bits != 0
                bits &= bits - 1
        while bits:
            at = offset + simd.lowest_bit(bits)
            bits &= bits - 1
            column = column_at(rows, row, at)
            put(entries, filled, row << ROW_SHIFT, label, column, label_prob, element(values, start + at))
            filled += column != best
        offset += MASK_BITS
    return filled


def padded(thresholds: np.ndarray) -> np.ndarray:
    """Return thresholds as kernels take them: followed by NaN, as they load past the end, and then by the lowest."""
    extended = np.full(len(thresholds) + WIDTH + 1, np.nan, thresholds.dtype)
    extended[: len(thresholds)] = thresholds
    extended[-1] = thresholds.min()
    return extended


def width_hint(rows: Rows) -> Hint:
    """Return a tuple whose length is the width that kernels are compiled for: 2, 8 or 16, or 0 for any width."""
    if isinstance(rows, Dense):
        for width in (2, WIDTH, 2 * WIDTH):
            if rows.n_classes <= width:
                return (True,) * width
    return ()


@Kernel
def count_joint(
    thread: int,
    n_threads: int,
    cursor: np.ndarray,
    buffers: np.ndarray,
    rows: Rows,
    thresholds: np.ndarray,
    collision: int,
    counts: np.ndarray,
    cells: np.ndarray,
    tabulate: bool,
    totals: np.ndarray,
    highest_suspects: np.ndarray,
    hard_rows: np.ndarray,
    hint: Hint,
) -> None:
    """Count the confident joint, and gather entries for the best rival of close rows and for every clear rival.

    Each tile is scanned for its easy rows first. Only the rest are then looked at one by one.

    - `thresholds` come from `padded`, and `collision` is the value of a `Collision`.
    - `counts[thread, label]` gains ONE_ROW for each row, and 1 more if it is on the diagonal.
    - `cells[thread]` is a flat K x K table if `tabulate`, or else receives a list of cells.
    - `totals[thread]` receives this call's `Totals`.
    - `highest_suspects[thread]` is raised to the largest label probability of a suspect.
    - `hard_rows[thread]` is room for the hard rows of one tile.
    """
    entries = buffers[thread]
    my_counts = counts[thread]
    my_cells = cells[thread]
    hard = hard_rows[thread]
    first = cursor[thread].next
    stop = cursor[thread].stop
    filled = 0
    n_listed = 0
    n_absent = 0
    n_doubtful = 0
    n_suspects = 0
    n_errors = 0
    highest_suspect = highest_suspects[thread]
    width = len(hint)
    while first < stop and filled + _tile_rows(rows) * (rows.longest + 2) <= len(entries):
        last = tile_end(rows, first, stop)
        n_hard, tile_absent, tile_doubtful = count_easy_rows(rows, first, last, thresholds, my_counts, hard, hint)
        n_absent += tile_absent
        n_doubtful += tile_doubtful
        first = last
        for index in range(n_hard):
            row = np.int64(hard[index])
            label = label_at(rows, row)
            if label < 0:  # another process has rewritten the file
                continue
            label_prob = value_at(rows, row, label)
            rival, rival_prob = best_rival(rows, row, label, width)
            n_doubtful += (label_prob <= 0) & (rival_prob <= 0)
            # As with argmax, the lower class wins a tie.
            disagrees = (rival_prob > label_prob) | ((rival_prob == label_prob) & (rival < label))
            boosted = np.float64(label_prob) + TOLERANCE
            suspect = (rival_prob > boosted) | ((rival_prob == boosted) & (rival < label))
            argmax = pick(disagrees, rival, label)
            guess = _guess(rows, row, argmax, max(label_prob, rival_prob), thresholds, collision, width)
            off_diagonal = (guess >= 0) & (guess != label)

            # These flags cannot be predicted, so they are added and multiplied, and never branched on.
            my_counts[unsigned(label)] += guess == label
            if width or tabulate:
                my_cells[unsigned(label * rows.n_classes + max(guess, 0))] += off_diagonal
            else:
                my_cells[unsigned(n_listed)] = label * rows.n_classes + guess
                n_listed += off_diagonal
            n_suspects += suspect
            n_errors += suspect & off_diagonal
            highest_suspect = max(highest_suspect, pick(suspect, np.float64(label_prob), highest_suspect))
            marks = BEST | DISAGREES * disagrees | SUSPECT * suspect | OFF_DIAGONAL * off_diagonal
            put(entries, filled, row << ROW_SHIFT | marks, label, rival, label_prob, rival_prob)
            filled += off_diagonal | (np.float64(label_prob) - rival_prob <= CLOSE)
            if width != 2:
                filled = _put_clear_rivals(rows, row, label, label_prob, rival, entries, filled, width)
    cursor[thread].next = first
    cursor[thread].filled = filled
    highest_suspects[thread] = highest_suspect
    mine = totals[thread]
    mine.n_absent = n_absent
    mine.n_doubtful = n_doubtful
    mine.n_listed = n_listed
    mine.n_suspects = n_suspects
    mine.n_errors = n_errors
