"""Turns logits into float32 probabilities, to the same bits on every CPU and from every float width.

Each step is one rounded operation in a fixed order, and no library function is called.
"""

import numpy as np

from .compiler import simd
from .compiler.jit import Kernel, inline, not_inlined, share
from .compiler.simd import WIDTH, load, store
from .compiler.simd import fused_multiply_add as fma
from .rows import Dense, hinted_extent, loadable, looked_up, unsigned
from .scan import Hint

TILE_VALUES = 2048  # one loop over a tile vectorises even when rows are short
LOWEST_LOGIT = -80  # this far below the row's largest, a class gets 0: smaller floats are slow to compute with
_PARTIAL_SUM_VALUES = 512  # the most that are summed in float32
f32 = np.float32


@inline
def exp(x: float) -> float:
    """Return exp(x) for x <= 0 in float32, as 2**n * exp(rest) with the second by its series."""
    rounder = f32(1.5 * 2**23 + 127)  # adding it leaves n + 127 in the low bits
    shifted = fma(x, f32(1.4426950408889634), rounder)  # x / ln 2
    n = shifted - rounder
    rest = fma(n, f32(2.12194440e-4), fma(n, f32(-0.693359375), x))  # ln 2 in two parts
    series = fma(fma(fma(f32(1 / 720), rest, f32(1 / 120)), rest, f32(1 / 24)), rest, f32(1 / 6))
    series = fma(fma(fma(series, rest, f32(1 / 2)), rest, f32(1)), rest, f32(1))
    power = np.int32(f32(shifted).view(np.int32) << 23).view(np.float32)
    return f32(0) if x < f32(LOWEST_LOGIT) else series * power


@inline
def _subtract_largest(rows: Dense, row: int, later: int, tile: np.ndarray, offset: int, width: int) -> None:
    """Write a row's logits, less the largest, to the tile at `offset`, and prefetch the `later` row.

    What is written past the row's end, the next row writes over.
    """
    values, start, count = loadable(rows, row, width)
    best = simd.splat(values, -np.inf)
    other_best = best
    at = 0
    while at + 2 * WIDTH < count:  # two at a time, so that neither waits for the other
        simd.prefetch(values, later * count + at)
        best = simd.maximum(load(values, start + at), best)
        other_best = simd.maximum(load(values, start + at + WIDTH), other_best)
        at += 2 * WIDTH
    while at < count:
        best = simd.maximum(simd.keep_first(load(values, start + at), count - at, -1), best)
        at += WIDTH
    largest = simd.splat(values, simd.largest(simd.maximum(best, other_best)))
    for at in range(0, count, WIDTH):
        store(tile, offset + at, simd.difference(load(values, start + at), largest))


@not_inlined
def _exponentiate(tile: np.ndarray, count: int) -> None:
    for at in range(count):
        tile[unsigned(at)] = exp(tile[unsigned(at)])


@inline
def _sum(tile: np.ndarray, offset: int, count: int) -> float:
    """Return the sum of a row in a tile. Partial sums are added in float64, so that wide rows lose no digits."""
    zeros = simd.splat(tile, 0.0)
    total = 0.0
    for first in range(0, count, _PARTIAL_SUM_VALUES):
        sums = zeros
        other_sums = zeros
        at = first
        stop = min(first + _PARTIAL_SUM_VALUES, count)
        while at + 2 * WIDTH < stop:
            sums = simd.add(sums, load(tile, offset + at))
            other_sums = simd.add(other_sums, load(tile, offset + at + WIDTH))
            at += 2 * WIDTH
        while at < stop:
            sums = simd.add(sums, simd.maximum(zeros, simd.keep_first(load(tile, offset + at), stop - at, -1)))
            at += WIDTH
        total += simd.total(simd.add(sums, other_sums))
    return f32(total)


@inline
def rows_per_tile(rows: Dense) -> int:
    return max(TILE_VALUES // rows.n_classes, 1)


@inline
def fill_tile(
    rows: Dense, chosen: np.ndarray, first: int, stop: int, tile: np.ndarray, probs: np.ndarray, width: int
) -> None:
    """Write the probabilities of one tile's rows to the start of `probs`. NaN, +inf or only -inf make a row NaN.

    `first` and `stop` count the `chosen` rows, or all rows if none are. `tile` is room to work in.
    """
    n_chosen = len(chosen) if len(chosen) else rows.n_rows
    for row in range(first, stop):
        later = looked_up(chosen, min(row + rows_per_tile(rows), n_chosen - 1))
        _subtract_largest(rows, looked_up(chosen, row), later, tile, (row - first) * rows.n_classes, width)
    _exponentiate(tile, (stop - first) * rows.n_classes)
    for row in range(first, stop):
        offset = (row - first) * rows.n_classes
        _, count = hinted_extent(rows, row, width)
        scale = f32(1) / _sum(tile, offset, count)
        if offset + count + WIDTH <= len(probs):
            for at in range(offset, offset + count, WIDTH):
                store(probs, at, simd.multiply(load(tile, at), simd.splat(tile, scale)))
        else:
            for at in range(offset, offset + count):
                probs[at] = tile[at] * scale


@Kernel
def softmax(
    thread: int, n_threads: int, rows: Dense, chosen: np.ndarray, tiles: np.ndarray, probs: np.ndarray, hint: Hint
) -> None:
    """Write the softmax of the chosen rows, or of all if none are, to the flat `probs`. `blank_tiles` gives `tiles`."""
    first, stop = share(thread, n_threads, len(probs) // rows.n_classes)
    for start in range(first, stop, rows_per_tile(rows)):
        mine = probs[start * rows.n_classes : stop * rows.n_classes]  # no vector may reach into the next thread's rows
        fill_tile(rows, chosen, start, min(start + rows_per_tile(rows), stop), tiles[thread], mine, len(hint))


def blank_tiles(n_threads: int, n_classes: int) -> np.ndarray:
    """Return room for each thread to work on one tile of rows."""
    return np.zeros((n_threads, max(TILE_VALUES, n_classes) + 1024), np.float32)  # a page between threads
