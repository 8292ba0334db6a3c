"""A value for every row: the label quality scores, and what the ensemble score is weighted by."""

import numpy as np

from .compiler import simd
from .compiler.jit import Kernel, inline, share
from .compiler.simd import WIDTH, element, load, pick
from .compiler.simd import fused_multiply_add as fma
from .cuts import score_of
from .kinds import Score
from .rows import (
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

FLOOR = 1e-6
_ANCHOR, _STEP = 96.0, 2.0**-46  # adding the anchor rounds a small float to a whole number of steps


@inline
def _steps(value: float) -> int:
    """Integer sums vectorise, and do not depend on the order of a sparse row."""
    return np.float64(value + _ANCHOR).view(np.int64) - np.float64(_ANCHOR).view(np.int64)


@inline
def _surprise(p: float) -> float:
    """-p ln p, and 0 for p <= 0. Unlike libm's logarithm, this one vectorises."""
    bits = np.float64(max(p, 1e-300)).view(np.int64)
    exponent = (bits + 0x00095F619980C433) >> 52  # the mantissa then lies within sqrt(2) of 1
    mantissa = np.int64(bits - ((exponent - 1023) << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    series = fma(
        fma(fma(fma(fma(fma(fma(2 / 15, z, 2 / 13), z, 2 / 11), z, 2 / 9), z, 2 / 7), z, 2 / 5), z, 2 / 3), z, 2.0
    )
    return -max(p, 0.0) * fma(np.float64(np.int32(exponent - 1023)), 0.6931471805599453, s * series)


@inline
def _is_doubtful(rows: Rows, row: int, label: int, label_prob: float, width: int) -> bool:
    """Whether the row may hold something other than probabilities, or nothing."""
    values, start, count = loadable(rows, row, width)
    max_bits, at = simd.splat(values, 0.0), 0
    while at < count:
        if width == 0:
            simd.prefetch(values, start + at + READ_AHEAD)
        max_bits = simd.max_bits(load(values, start + at), max_bits)
        at += WIDTH
    if label_prob <= 0 and best_rival(rows, row, label, width)[1] <= 0:
        return True
    return simd.above_by_bits(max_bits, simd.splat(values, 1 + SLACK / 2)) != 0


@Kernel
def score_rows(
    thread: int, n_threads: int, rows: Rows, kind: int, scores: np.ndarray, totals: np.ndarray, hint: Hint
) -> None:
    """The scores that need no more of a row than its label and best rival."""
    first, stop = share(thread, n_threads, rows.n_rows)
    n_absent = n_doubtful = 0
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
            score = score_of(kind, label_prob, best_rival(rows, row, label, len(hint))[1])
        elif (kind == Score.AGREEMENT) | (kind == Score.DISAGREEMENT):
            rival, rival_prob = best_rival(rows, row, label, len(hint))
            score = np.float64(
                ((rival_prob > label_prob) | ((rival_prob == label_prob) & (rival < label)))
                != (kind == Score.AGREEMENT)
            )
        scores[unsigned(row)] = score
    totals[thread].n_absent, totals[thread].n_doubtful = n_absent, n_doubtful


@inline
def _adjusted(rows: Rows, row: int, label: int, kind: int, shifts: np.ndarray, total: float) -> float:
    label_prob = value_at(rows, row, label) + shifts[label, 0]
    if kind == Score.SELF_CONFIDENCE:
        return label_prob / total
    start, count = extent(rows, row)
    best = _steps(shifts[label, 1])  # what a sparse row's zeros reach
    for offset in range(count):
        column = column_at(rows, row, offset)
        value = element(rows.values, start + offset)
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
    """The scores that sum over a row. With SELF_CONFIDENCE or NORMALIZED_MARGIN, each class is first shifted.

    `shifts[c]` is the shift of class c, and the largest shift of any other.
    """
    first, stop = share(thread, n_threads, rows.n_rows)
    mine, tile = terms[thread], max(1, TILE_VALUES // 8 // (rows.longest + 1))
    n_absent = n_doubtful = 0
    for tile_start in range(first, stop, tile):
        tile_stop = min(tile_start + tile, stop)
        begin, (last, count) = extent(rows, tile_start)[0], extent(rows, tile_stop - 1)
        if kind == Score.ENTROPY:  # one loop over a tile vectorises even when rows are short
            for at in range(last + count - begin):
                mine[unsigned(at)] = _steps(_surprise(np.float64(element(rows.values, begin + at))))
        else:
            floor = FLOOR if kind == Score.CLIPPED_CONFIDENCE else -1.0
            for at in range(last + count - begin):
                mine[unsigned(at)] = _steps(max(np.float64(element(rows.values, begin + at)), floor))
        for row in range(tile_start, tile_stop):
            label = label_at(rows, row)
            if label < 0:
                n_absent += 1
                continue
            label_prob, (start, count), steps = value_at(rows, row, label), extent(rows, row), 0
            n_doubtful += _is_doubtful(rows, row, label, label_prob, 0)
            for at in range(start - begin, start - begin + count):
                steps += mine[unsigned(at)]
            support = max(np.float64(label_prob), FLOOR)
            if kind == Score.ENTROPY:
                spread = steps * _STEP / np.log(np.float64(rows.n_classes)) / support
                scores[row] = np.log(1 + spread) / spread if spread >= FLOOR else np.float64(label_prob >= FLOOR)
            elif kind == Score.CLIPPED_CONFIDENCE:
                scores[row] = support / ((steps + (rows.n_classes - count) * _steps(FLOOR)) * _STEP)
            else:
                scores[row] = _adjusted(rows, row, label, kind, shifts, steps * _STEP + shift_sum)
    totals[thread].n_absent, totals[thread].n_doubtful = n_absent, n_doubtful


@Kernel
def count_labels(thread: int, n_threads: int, rows: Rows, copy_mask: int, counts: np.ndarray) -> None:
    """Rows take `copy_mask + 1` copies of the counts in turn; the first count of each is of rows without a class."""
    first, stop = share(thread, n_threads, rows.n_rows)
    mine = counts[thread]
    for row in range(first, stop):
        mine[unsigned(row & copy_mask), unsigned(label_at(rows, row) + 1)] += 1
