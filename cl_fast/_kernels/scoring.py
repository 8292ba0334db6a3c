"""A value for every row: the label quality scores, and what the ensemble score is weighted by."""

import numpy as np

from .compiler import simd
from .compiler.jit import Kernel, inline, share
from .compiler.simd import WIDTH, element, load, pick
from .compiler.simd import fused_multiply_add as fma
from .cuts import score_of
from .kinds import Score
from .rows import (
    DOUBTFUL_ABOVE,
    SLACK,
    Rows,
    best_rival,
    column_at,
    extent,
    fetch_ahead,
    is_sparse,
    label_at,
    loadable,
    unsigned,
    value_at,
)
from .scan import READ_AHEAD, TILE_VALUES, Hint

LEAST_PROB = 1e-6  # probabilities are clipped to this from below
_STEP = 2.0**-46  # the unit of sums in fixed point
_ANCHOR = 96.0  # adding it rounds a small float to a whole number of steps
MANTISSA_BITS = 52  # of a float64
EXPONENT_BIAS = 1023
_ROUND_UP_FROM_SQRT_2 = 0x00095F619980C433  # the bits of 2.0, less those of sqrt(2)
_LN_2 = 0.6931471805599453


@inline
def _steps(value: float) -> int:
    """Return a small float as a number of steps. Integer sums vectorise, and do not depend on a sparse row's order."""
    return np.float64(value + _ANCHOR).view(np.int64) - np.float64(_ANCHOR).view(np.int64)


@inline
def _entropy_term(p: float) -> float:
    """Return -p ln p, and 0 for p <= 0. Unlike libm's logarithm, this one vectorises."""
    bits = np.float64(max(p, 1e-300)).view(np.int64)
    exponent = (bits + _ROUND_UP_FROM_SQRT_2) >> MANTISSA_BITS  # the mantissa then lies within sqrt(2) of 1
    mantissa = np.int64(bits - ((exponent - EXPONENT_BIAS) << MANTISSA_BITS)).view(np.float64)
    # ln(mantissa) = 2 (s + s**3 / 3 + s**5 / 5 + ...)
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    series = fma(fma(fma(2 / 15, z, 2 / 13), z, 2 / 11), z, 2 / 9)
    series = fma(fma(fma(fma(series, z, 2 / 7), z, 2 / 5), z, 2 / 3), z, 2.0)
    return -max(p, 0.0) * fma(np.float64(np.int32(exponent - EXPONENT_BIAS)), _LN_2, s * series)


@inline
def _is_doubtful(rows: Rows, row: int, label: int, label_prob: float, width: int) -> bool:
    """Return whether the row may hold something other than probabilities, or nothing."""
    values, start, count = loadable(rows, row, width)
    max_bits = simd.splat(values, 0.0)
    at = 0
    while at < count:
        if width == 0:
            simd.prefetch(values, start + at + READ_AHEAD)
        max_bits = simd.max_bits(load(values, start + at), max_bits)
        at += WIDTH
    if label_prob <= 0 and best_rival(rows, row, label, width)[1] <= 0:
        return True
    return simd.above_by_bits(max_bits, simd.splat(values, DOUBTFUL_ABOVE)) != 0


@Kernel
def score_rows(
    thread: int, n_threads: int, rows: Rows, kind: int, scores: np.ndarray, totals: np.ndarray, hint: Hint
) -> None:
    """Write a score for each labelled row, of a kind that needs no more than its label and its best rival.

    `kind` is the value of a `Score`. `totals[thread]` receives how many rows have no class, and how many are doubtful.
    """
    first, stop = share(thread, n_threads, rows.n_rows)
    n_absent = 0
    n_doubtful = 0
    for row in range(first, stop):
        label = label_at(rows, row)
        if label < 0:
            n_absent += 1
            continue
        label_prob = value_at(rows, row, label)
        score = np.float64(label_prob)
        if kind == Score.UNCHECKED_CONFIDENCE:
            fetch_ahead(rows, row, stop)
            n_doubtful += not -SLACK <= score <= 1 + SLACK
        else:
            n_doubtful += _is_doubtful(rows, row, label, label_prob, len(hint))
        if kind == Score.NORMALIZED_MARGIN:
            _, rival_prob = best_rival(rows, row, label, len(hint))
            score = score_of(kind, label_prob, rival_prob)
        elif (kind == Score.AGREEMENT) | (kind == Score.DISAGREEMENT):
            rival, rival_prob = best_rival(rows, row, label, len(hint))
            disagrees = (rival_prob > label_prob) | ((rival_prob == label_prob) & (rival < label))
            score = np.float64(disagrees != (kind == Score.AGREEMENT))
        scores[unsigned(row)] = score
    totals[thread].n_absent = n_absent
    totals[thread].n_doubtful = n_doubtful


@inline
def _adjusted(rows: Rows, row: int, label: int, kind: int, shifts: np.ndarray, total: float) -> float:
    """Return a row's self-confidence or normalized margin, with its classes shifted and then divided by `total`."""
    label_prob = value_at(rows, row, label) + shifts[label, 0]
    if kind == Score.SELF_CONFIDENCE:
        return label_prob / total
    start, count = extent(rows, row)
    best = _steps(shifts[label, 1])  # what a sparse row's zeros reach
    for offset in range(count):
        column = column_at(rows, row, offset)
        value = element(rows.values, start + offset)
        # A stored zero may have any column, so it is passed over as the label is.
        inside = unsigned(pick(value != 0, column, label)) if is_sparse(rows) else unsigned(column)
        best = max(best, _steps(value + shifts[inside, 0]) if inside != unsigned(label) else 0)
    return ((label_prob - best * _STEP) / total + 1) / 2


@Kernel
def score_whole_rows(
    thread: int,
    n_threads: int,
    rows: Rows,
    kind: int,
    shifts: np.ndarray,
    shift_sum: float,
    terms: np.ndarray,
    scores: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Write a score for each labelled row, of a kind that sums over the whole row.

    - `kind` is the value of a `Score`. With SELF_CONFIDENCE or NORMALIZED_MARGIN, each class is first shifted.
    - `shifts[c]` is the shift of class c, and the largest shift of any other. `shift_sum` is the sum over the classes.
    - `terms[thread]` is room for the terms of one tile's sums.
    - `totals[thread]` receives how many rows have no class, and how many are doubtful.
    """
    first, stop = share(thread, n_threads, rows.n_rows)
    mine = terms[thread]
    tile = max(1, TILE_VALUES // 8 // (rows.longest + 1))
    n_absent = 0
    n_doubtful = 0
    for tile_start in range(first, stop, tile):
        tile_stop = min(tile_start + tile, stop)
        begin = extent(rows, tile_start)[0]
        last, count = extent(rows, tile_stop - 1)
        if kind == Score.ENTROPY:  # one loop over a tile vectorises even when rows are short
            for at in range(last + count - begin):
                mine[unsigned(at)] = _steps(_entropy_term(np.float64(element(rows.values, begin + at))))
        else:
            floor = LEAST_PROB if kind == Score.CLIPPED_CONFIDENCE else -1.0
            for at in range(last + count - begin):
                mine[unsigned(at)] = _steps(max(np.float64(element(rows.values, begin + at)), floor))
        for row in range(tile_start, tile_stop):
            label = label_at(rows, row)
            if label < 0:
                n_absent += 1
                continue
            label_prob = value_at(rows, row, label)
            start, count = extent(rows, row)
            steps = 0
            n_doubtful += _is_doubtful(rows, row, label, label_prob, 0)
            for at in range(start - begin, start - begin + count):
                steps += mine[unsigned(at)]
            support = max(np.float64(label_prob), LEAST_PROB)
            if kind == Score.ENTROPY:
                spread = steps * _STEP / np.log(np.float64(rows.n_classes)) / support
                if spread >= LEAST_PROB:
                    scores[row] = np.log(1 + spread) / spread
                else:
                    scores[row] = np.float64(label_prob >= LEAST_PROB)
            elif kind == Score.CLIPPED_CONFIDENCE:
                unstored_steps = (rows.n_classes - count) * _steps(LEAST_PROB)
                scores[row] = support / ((steps + unstored_steps) * _STEP)
            else:
                scores[row] = _adjusted(rows, row, label, kind, shifts, steps * _STEP + shift_sum)
    totals[thread].n_absent = n_absent
    totals[thread].n_doubtful = n_doubtful


@Kernel
def count_labels(thread: int, n_threads: int, rows: Rows, copy_mask: int, counts: np.ndarray) -> None:
    """Count the rows of each class in `counts[thread, copy, class + 1]`, and those without one at 0.

    Rows take `copy_mask + 1` copies of the counts in turn, so that none waits for the one before.
    """
    first, stop = share(thread, n_threads, rows.n_rows)
    mine = counts[thread]
    for row in range(first, stop):
        mine[unsigned(row & copy_mask), unsigned(label_at(rows, row) + 1)] += 1
