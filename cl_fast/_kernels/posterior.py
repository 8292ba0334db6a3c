"""Weighs each row's label against the noise that would explain it. docs/method.md derives the formula."""

from typing import NamedTuple

import numpy as np

from .compiler import simd
from .compiler.jit import Kernel, inline
from .compiler.simd import element, pick
from .cuts import Grouping, cell_of
from .rows import MASK_BITS, Rows, best_rival, column_at, fetch_row, label_at, loadable, reaching, unsigned, value_at
from .scan import CLOSE, READ_AHEAD, TOLERANCE, Hint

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
    rows: Rows, row: int, label: int, rival: int, rival_prob: float, noise: Noise, argmax: int, top: float
) -> tuple[float, int]:
    """How much of the label's probability comes from other true classes, and the class that gives the most."""
    values, start, count = loadable(rows, row, 0)
    total, most, suggested = 0, -1.0, rival  # summed in fixed point, as a sparse row's classes come in any order
    for offset in range(0, count if rival_prob > 0 else 0, MASK_BITS):
        bits = reaching(values, start + offset, count - offset, min(rival_prob, np.float32(CLOSE)))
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
    return total * 2.0**-32 + BACKGROUND * max(np.float64(rival_prob), 0.0), suggested


@inline
def _confidence_bin(top: float) -> int:
    level = np.float64(top / max(1 - top, 1e-9)).view(np.int64) >> (52 - OCTAVE_BITS)
    return min(max(level - ((1023 + LOWEST_OCTAVE) << OCTAVE_BITS), 0), N_BINS - 1)


@Kernel
def weigh(
    thread: int,
    n_threads: int,
    cursor: np.ndarray,
    buffers: np.ndarray,
    rows: Rows,
    noise: Noise,
    everyone: bool,
    profile: np.ndarray,
    counts: np.ndarray,
    hint: Hint,
) -> None:
    """An issue for each candidate: a suspect, or a row whose label is plausibly noise.

    `profile[thread, argmax, confidence, suspect]` counts rows; its classes wrap around, at a power of two.
    `counts[thread]` has N_PLAUSIBLE, N_HIDDEN and then the candidates of each class.
    """
    issues, my_profile, my_counts, filled = buffers[thread], profile[thread], counts[thread], 0
    row, stop = cursor[thread].next - 1, cursor[thread].stop
    while row + 1 < stop and filled < len(issues):
        row += 1
        label = label_at(rows, row)
        if label < 0:
            continue
        if len(hint) == 0:
            fetch_row(rows, row + 1 + READ_AHEAD // (rows.longest + 1))
        rival, rival_prob = best_rival(rows, row, label, len(hint))
        label_prob = np.float64(value_at(rows, row, label))
        suspect = rival_prob > label_prob + TOLERANCE
        argmax, top = pick(suspect, rival, label), max(label_prob, np.float64(rival_prob))
        my_profile[unsigned(argmax & (len(my_profile) - 1)), unsigned(_confidence_bin(top)), unsigned(suspect)] += 1
        if not (
            everyone
            | suspect
            | (rival_prob * (noise.row_sums[unsigned(label)] + 2 * BACKGROUND) > PLAUSIBLE * label_prob)
        ):
            continue
        explained, suggested = _explained(rows, row, label, rival, rival_prob, noise, argmax, top)
        support = max(label_prob, 0.0) + 1e-30  # so that labels of probability 0 still rank by the noise
        plausible = explained > PLAUSIBLE * support
        my_counts[N_PLAUSIBLE] += plausible
        my_counts[N_HIDDEN] += (explained > LIKELY * support) & (not suspect)
        my_counts[unsigned(label + 2)] += suspect | plausible
        issue = issues[unsigned(filled)]
        issue.row, issue.score, issue.label, issue.suggested = row, support / (support + explained), label, suggested
        issue.label_prob, issue.suggested_prob = label_prob, value_at(rows, row, suggested)
        filled += everyone | suspect | plausible
    cursor[thread].next, cursor[thread].filled = row + 1, filled
