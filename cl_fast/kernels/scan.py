"""The two scans of every row: sums for the thresholds, and the confident joint."""

from typing import Any

import numpy as np

from . import simd
from .entries import BEST, DISAGREES, OFF_DIAGONAL, ROW_SHIFT, SUSPECT, put
from .jit import Kernel, apart, inline, share
from .rows import (
    SLACK,
    SPAN,
    Dense,
    Rows,
    best_rival,
    column_at,
    extent,
    fetch_ahead,
    hinted_extent,
    is_sparse,
    label_at,
    loadable,
    reaching,
    unsigned,
    value_at,
)
from .simd import WIDTH, element, load, pick

TOLERANCE = 1e-6
CLOSE = 1 / 32  # a row is close when a rival comes this near its label; a rival this far ahead is a clear one
NEAR = 1 / 256  # a thinned row keeps every rival that is this far ahead
TILE_ROWS, TILE_VALUES = 512, 1 << 14  # hard rows are looked at again while their tile is in the cache
FRACTION_BITS, LOW_BITS = 60, 40  # a sum is held in fixed point, in two limbs
TURNS = 8
ONE_ROW = 1 << 32
READ_AHEAD = 1024  # values

# What a row that is confident in several classes is counted as.
ARGMAX, BEST_CONFIDENT, ALWAYS_ARGMAX = range(3)

# Columns of a lane's totals, padded to a cache line of their own.
ABSENT, ODD, SUSPECTS, ERRORS, LISTED, N_TOTALS = 0, 1, 2, 3, 4, 16


@Kernel
def sum_own(lane: int, lanes: int, rows: Rows, sums: np.ndarray, totals: np.ndarray, hint: tuple[bool, ...]) -> None:
    """Adds each row's count and own probability to its class's sums.

    With a hint that there are few classes, rows take TURNS copies of the sums in turn, and none waits for the last.
    """
    first, stop = share(lane, lanes, rows.n_rows)
    mine, my_totals = sums[lane], totals[lane]
    for row in range(first, stop):
        if len(hint) == 0:
            fetch_ahead(rows, row, stop)
        label = label_at(rows, row)
        if label < 0:
            my_totals[ABSENT] += 1
            continue
        own = np.float64(value_at(rows, row, label))
        if not abs(own - 0.5) <= 0.5 + SLACK:
            my_totals[ODD] += 1
            continue
        fixed = np.int64(own * 2.0**FRACTION_BITS)
        at = (label * TURNS + (row & (TURNS - 1)) if len(hint) else label) * 3
        mine[unsigned(at)] += 1
        mine[unsigned(at + 1)] += fixed >> LOW_BITS
        mine[unsigned(at + 2)] += fixed & ((1 << LOW_BITS) - 1)


@apart
def _sift(rows: Rows, first: int, stop: int, bars: np.ndarray, counts: np.ndarray, hard: np.ndarray, hint: Any) -> Any:
    """Counts the easy rows, in which no rival is confident or close, and lists the rest in `hard`."""
    n_hard = absent = 0
    values, shift, _ = loadable(rows, first, len(hint))  # only a tile of one row can lie in the tail
    shift -= extent(rows, first)[0]
    wildest = simd.splat(rows.values, 0.0)
    for row in range(first, stop):
        label = label_at(rows, row)
        if label < 0:
            absent += 1
            continue
        start, count = hinted_extent(rows, row, len(hint))
        start += shift
        if len(hint) == 0 and not is_sparse(rows) and row + 2 < rows.n_rows:
            simd.prefetch(rows.values, (row + 2) * count + label_at(rows, row + 2))
        own = element(values, start if is_sparse(rows) else start + label)
        level = simd.splat(values, own - np.float32(CLOSE * 1.01))
        notable = at = 0
        while at < count:
            if len(hint) == 0:
                simd.prefetch(values, start + at + READ_AHEAD)
            vector = load(values, start + at)
            wildest = simd.wildest(vector, wildest)
            if not is_sparse(rows):  # bars end in NaN, which hides the values of the next row
                notable += simd.count_bits(simd.at_least(vector, simd.minimum(level, load(bars, at))))
            at += WIDTH
        easy = notable == 1
        counts[unsigned(label)] += ONE_ROW + (easy & (own >= element(bars, label)))
        hard[unsigned(n_hard)] = row
        n_hard += not easy
    return n_hard, absent, simd.wilder(wildest, simd.splat(rows.values, 1 + SLACK / 2)) != 0


@inline
def _confident(rows: Rows, row: int, offset: int, bars: np.ndarray, width: int) -> int:
    """A bit for each of the next SPAN values of a row that reaches its bar."""
    values, start, count = loadable(rows, row, width)
    bits = at = 0
    while at < min(count - offset, SPAN):
        if is_sparse(rows):
            value = element(values, start + offset + at)
            bits |= np.int64(value > 0 and value >= element(bars, column_at(rows, row, offset + at))) << at
            at += 1
        else:
            bits |= simd.at_least(load(values, start + offset + at), load(bars, offset + at)) << at
            at += WIDTH
    return bits


@inline
def _guess(rows: Rows, row: int, argmax: int, top: float, bars: np.ndarray, collision: int, width: int) -> int:
    """The class that a row is counted as, or -1."""
    sure = (top >= element(bars, argmax)) | (collision == ALWAYS_ARGMAX)
    if width and collision != BEST_CONFIDENT:  # in a narrow row, looking costs less than a branch
        bits = _confident(rows, row, 0, bars, width)
        return pick(sure | (bits & (bits - 1) != 0), argmax, pick(bits != 0, simd.lowest_bit(bits), -1))
    if sure:
        return argmax
    start, count = extent(rows, row)
    guess, best, offset = -1, 0.0, 0
    while offset < count:
        bits = _confident(rows, row, offset, bars, width)
        while bits:
            if guess >= 0 and collision == ARGMAX:
                return argmax
            at = offset + simd.lowest_bit(bits)
            bits &= bits - 1
            column, value = column_at(rows, row, at), element(rows.values, start + at)
            if value > best or (value == best and column < guess):
                guess, best = column, value
        offset += SPAN
    return guess


@inline
def _put_clear_rivals(
    rows: Rows, row: int, label: int, own: float, best: int, entries: np.ndarray, filled: int, width: int
) -> int:
    values, start, count = loadable(rows, row, width)
    offset = 0
    while offset < count:
        bits = reaching(values, start + offset, count - offset, own + np.float32(CLOSE * 0.99))
        if width:  # most rows have two more at most: write two regardless, and keep those that are real
            bits &= ~(1 << best)
            for _ in range(2):
                at = simd.lowest_bit(bits | 1 << (count - 1))
                put(entries, filled, row << ROW_SHIFT, label, at, own, element(values, start + at))
                filled += bits != 0
                bits &= bits - 1
        while bits:
            at = offset + simd.lowest_bit(bits)
            bits &= bits - 1
            column = column_at(rows, row, at)
            put(entries, filled, row << ROW_SHIFT, label, column, own, element(values, start + at))
            filled += column != best
        offset += SPAN
    return filled


def width_hint(rows: Rows) -> tuple[bool, ...]:
    """A tuple's length is known at compile time. Narrow rows get one of three builds, wide rows a fourth."""
    widths = (2, WIDTH, 2 * WIDTH) if isinstance(rows, Dense) else ()
    return (True,) * next((width for width in widths if rows.n_classes <= width), 0)


@Kernel
def count_joint(
    lane: int,
    lanes: int,
    cursor: np.ndarray,
    buffers: np.ndarray,
    rows: Rows,
    bars: np.ndarray,
    collision: int,
    counts: np.ndarray,
    cells: np.ndarray,
    tabulate: bool,
    totals: np.ndarray,
    ceilings: np.ndarray,
    hard_rows: np.ndarray,
    hint: tuple[bool, ...],
) -> None:
    """Counts the confident joint, and gathers the best rival of close rows and every clear rival.

    `counts[lane, label]` gains ONE_ROW for each row, and 1 if it is on the diagonal. `cells[lane]` is a flat K x K
    table if `tabulate`, or else receives a list of cells. `ceilings[lane]` is the largest own probability of a suspect.
    """
    entries, my_counts, my_cells, hard = buffers[lane], counts[lane], cells[lane], hard_rows[lane]
    first, stop = cursor[lane].next, cursor[lane].stop
    tile = max(1, min(TILE_ROWS, TILE_VALUES // (rows.longest + 1)))
    filled = listed = absent = odd = suspects = errors = 0
    ceiling, width = ceilings[lane], len(hint)
    while first < stop and filled + tile * (rows.longest + 2) <= len(entries):
        last = min(first + tile, stop)
        while last > first + 1 and extent(rows, last - 1)[0] >= rows.tail_start:
            last -= 1
        n_hard, tile_absent, tile_odd = _sift(rows, first, last, bars, my_counts, hard, hint)
        absent, odd, first = absent + tile_absent, odd + tile_odd, last
        for index in range(n_hard):
            row = np.int64(hard[index])
            label = label_at(rows, row)
            if label < 0:  # another process has rewritten the file
                continue
            own = value_at(rows, row, label)
            rival, other = best_rival(rows, row, label, width)
            odd += (own <= 0) & (other <= 0)
            disagrees = (other > own) | ((other == own) & (rival < label))
            boosted = np.float64(own) + TOLERANCE
            suspect = (other > boosted) | ((other == boosted) & (rival < label))
            guess = _guess(rows, row, pick(disagrees, rival, label), max(own, other), bars, collision, width)
            off_diagonal = (guess >= 0) & (guess != label)
            my_counts[unsigned(label)] += guess == label
            if width or tabulate:
                my_cells[unsigned(label * rows.n_classes + max(guess, 0))] += off_diagonal
            else:
                my_cells[unsigned(listed)] = label * rows.n_classes + guess
                listed += off_diagonal
            suspects += suspect
            errors += suspect & off_diagonal
            ceiling = max(ceiling, pick(suspect, np.float64(own), ceiling))
            marks = BEST | DISAGREES * disagrees | SUSPECT * suspect | OFF_DIAGONAL * off_diagonal
            put(entries, filled, row << ROW_SHIFT | marks, label, rival, own, other)
            filled += off_diagonal | (np.float64(own) - other <= CLOSE)
            if width != 2:
                filled = _put_clear_rivals(rows, row, label, own, rival, entries, filled, width)
    cursor[lane].next, cursor[lane].filled = first, filled
    ceilings[lane] = ceiling
    mine = totals[lane]
    mine[ABSENT], mine[ODD], mine[SUSPECTS], mine[ERRORS], mine[LISTED] = absent, odd, suspects, errors, listed
