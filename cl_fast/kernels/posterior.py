"""Weighs each row's label against the noise that would explain it. docs/method.md derives the formula."""

from typing import NamedTuple

import numpy as np

from . import simd
from .cuts import Grouping, cell_of
from .jit import Kernel, inline
from .rows import SPAN, Rows, best_rival, column_at, fetch_row, label_at, loadable, reaching, unsigned, value_at
from .scan import CLOSE, READ_AHEAD, TOLERANCE
from .simd import element, pick

BACKGROUND = 1 / 16  # the rate at which the best rival explains a label, whatever the joint says
LEAST_KEPT = 1 / 4  # of a rival's probability, once what the argmax leaks into it is taken off
PLAUSIBLE, LIKELY = 0.4, 2 / 3  # shares of the label's probability that noise explains
OCTAVE_BITS, LOWEST_OCTAVE, N_BINS = 2, -10, 128  # confidence is binned by its odds
N_PLAUSIBLE, N_HIDDEN = 0, 1


class Noise(NamedTuple):
    cells: Grouping
    rates: np.ndarray  # P(given = i | true = j) / P(given = j | true = j) for each cell, and a 0
    row_sums: np.ndarray


@inline
def _explained(
    rows: Rows, row: int, label: int, rival: int, other: float, noise: Noise, argmax: int, top: float
) -> tuple:
    """How much of the label's probability comes from other true classes, and the class that gives the most."""
    values, start, count = loadable(rows, row, 0)
    total, most, suggested = 0, -1.0, rival  # summed in fixed point, as a sparse row's classes come in any order
    for offset in range(0, count if other > 0 else 0, SPAN):
        bits = reaching(values, start + offset, count - offset, min(other, np.float32(CLOSE)))
        while bits:
            at = offset + simd.lowest_bit(bits)
            bits &= bits - 1
            column, value = column_at(rows, row, at), np.float64(element(values, start + at))
            leak = noise.rates[unsigned(cell_of(noise.cells, column, argmax))] * top
            part = noise.rates[unsigned(cell_of(noise.cells, label, column))] * max(value - leak, LEAST_KEPT * value)
            part = pick((value >= CLOSE) | (column == rival), part, 0.0)
            total += np.int64(part * 2.0**32)
            part += pick(column == rival, BACKGROUND * value, 0.0)
            better = (column != label) & ((part > most) | ((part == most) & (column < suggested)))
            most, suggested = pick(better, part, most), pick(better, column, suggested)
    return total * 2.0**-32 + BACKGROUND * max(np.float64(other), 0.0), suggested


@inline
def _confidence_bin(top: float) -> int:
    level = np.float64(top / max(1 - top, 1e-9)).view(np.int64) >> (52 - OCTAVE_BITS)
    return min(max(level - ((1023 + LOWEST_OCTAVE) << OCTAVE_BITS), 0), N_BINS - 1)


@Kernel
def weigh(
    lane: int,
    lanes: int,
    cursor: np.ndarray,
    buffers: np.ndarray,
    rows: Rows,
    noise: Noise,
    everyone: bool,
    profile: np.ndarray,
    counts: np.ndarray,
    hint: tuple[bool, ...],
) -> None:
    """An issue for each candidate: a suspect, or a row whose label is plausibly noise.

    `profile[lane, argmax, confidence, suspect]` counts rows; its classes wrap around, at a power of two.
    `counts[lane]` has N_PLAUSIBLE, N_HIDDEN and then the candidates of each class.
    """
    issues, my_profile, my_counts, filled = buffers[lane], profile[lane], counts[lane], 0
    row, stop = cursor[lane].next - 1, cursor[lane].stop
    while row + 1 < stop and filled < len(issues):
        row += 1
        label = label_at(rows, row)
        if label < 0:
            continue
        if len(hint) == 0:
            fetch_row(rows, row + 1 + READ_AHEAD // (rows.longest + 1))
        rival, other = best_rival(rows, row, label, len(hint))
        own = np.float64(value_at(rows, row, label))
        suspect = other > own + TOLERANCE
        argmax, top = pick(suspect, rival, label), max(own, np.float64(other))
        my_profile[unsigned(argmax & (len(my_profile) - 1)), unsigned(_confidence_bin(top)), unsigned(suspect)] += 1
        if not (everyone | suspect | (other * (noise.row_sums[unsigned(label)] + 2 * BACKGROUND) > PLAUSIBLE * own)):
            continue
        explained, suggested = _explained(rows, row, label, rival, other, noise, argmax, top)
        support = max(own, 0.0) + 1e-30  # so that labels of probability 0 still rank by the noise
        plausible = explained > PLAUSIBLE * support
        my_counts[N_PLAUSIBLE] += plausible
        my_counts[N_HIDDEN] += (explained > LIKELY * support) & (not suspect)
        my_counts[unsigned(label + 2)] += suspect | plausible
        issue = issues[unsigned(filled)]
        issue.row, issue.score, issue.label, issue.column = row, support / (support + explained), label, suggested
        issue.own, issue.other = own, value_at(rows, row, suggested)
        filled += everyone | suspect | plausible
    cursor[lane].next, cursor[lane].filled = row + 1, filled
