"""Weighs each row's label against the noise that would explain it. docs/method.md derives the formula."""

from typing import NamedTuple

import numpy as np

from .compiler import simd
from .compiler.jit import Kernel, inline
from .compiler.simd import element, pick
from .cuts import Grouping, cell_of
from .rows import MASK_BITS, Rows, best_rival, column_at, fetch_row, label_at, loadable, reaching, unsigned, value_at
from .scan import CLOSE, READ_AHEAD, TOLERANCE, Hint
from .scoring import EXPONENT_BIAS, MANTISSA_BITS

BACKGROUND = CLOSE  # the rate at which the best rival explains a label, even if no other row has that pair
PLAUSIBLE = 0.6  # below this score, a label can be flagged although it is the argmax
SCORE_BINS = 256

# Confidence is binned by its odds: 2**OCTAVE_BITS bins to each doubling, from odds of 2**LOWEST_OCTAVE on.
OCTAVE_BITS = 2
LOWEST_OCTAVE = -10
CONFIDENCE_BINS = 128


class Noise(NamedTuple):
    """How often the rows of one class are given the label of another."""

    cells: Grouping
    rates: np.ndarray  # P(label i | argmax j) / P(label j | argmax j) for each cell, and a 0
    row_sums: np.ndarray  # of the rates, for each label


@inline
def _explained(rows: Rows, row: int, label: int, rival: int, rival_prob: float, noise: Noise) -> tuple[float, int]:
    """Return how much of the label's probability comes from other true classes, and the class that gives the most."""
    values, start, count = loadable(rows, row, 0)
    total = 0  # in fixed point, as a sparse row's classes come in any order
    most = -1.0
    suggested = rival
    for offset in range(0, count if rival_prob > 0 else 0, MASK_BITS):
        bits = reaching(values, start + offset, count - offset, min(rival_prob, np.float32(CLOSE)))
        while bits:
            at = offset + simd.lowest_bit(bits)
            bits &= bits - 1
            column = column_at(rows, row, at)
            value = np.float64(element(values, start + at))
            part = noise.rates[unsigned(cell_of(noise.cells, label, column))] * value
            part = pick((value >= CLOSE) | (column == rival), part, 0.0)
            total += np.int64(part * 2.0**32)
            part += pick(column == rival, BACKGROUND * value, 0.0)
            better = (column != label) & ((part > most) | ((part == most) & (column < suggested)))
            most = pick(better, part, most)
            suggested = pick(better, column, suggested)
    return total * 2.0**-32 + BACKGROUND * max(np.float64(rival_prob), 0.0), suggested


@inline
def _confidence_bin(top: float) -> int:
    """Return the bin of a row's largest probability, from the exponent and the leading bits of its odds."""
    odds = np.float64(top / max(1 - top, 1e-9))
    level = odds.view(np.int64) >> (MANTISSA_BITS - OCTAVE_BITS)
    return min(max(level - ((EXPONENT_BIAS + LOWEST_OCTAVE) << OCTAVE_BITS), 0), CONFIDENCE_BINS - 1)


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
    score_counts: np.ndarray,
    class_counts: np.ndarray,
    hint: Hint,
) -> None:
    """Gather an issue for each candidate: a suspect, or a row whose label is plausibly noise.

    - With `everyone`, each labelled row gets an issue, but is counted only if it is a candidate.
    - `profile[thread, argmax, confidence, suspect]` counts all rows. Its classes wrap around, at a power of two.
    - `score_counts[thread]` and `class_counts[thread]` count the candidates.
    """
    issues = buffers[thread]
    my_profile = profile[thread]
    filled = 0
    by_score = score_counts[thread]
    by_class = class_counts[thread]
    row = cursor[thread].next - 1
    stop = cursor[thread].stop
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
        argmax = pick(suspect, rival, label)
        top = max(label_prob, np.float64(rival_prob))
        my_profile[unsigned(argmax & (len(my_profile) - 1)), unsigned(_confidence_bin(top)), unsigned(suspect)] += 1
        most_explained = rival_prob * (noise.row_sums[unsigned(label)] + 2 * BACKGROUND)  # with room for rounding
        if not (everyone | suspect | (label_prob < PLAUSIBLE * (label_prob + most_explained))):
            continue
        explained, suggested = _explained(rows, row, label, rival, rival_prob, noise)
        support = max(label_prob, 0.0) + 1e-30  # so that labels of probability 0 still rank by the noise
        issue = issues[unsigned(filled)]
        issue.row = row
        issue.score = support / (support + explained)
        issue.label = label
        issue.suggested = suggested
        issue.label_prob = label_prob
        issue.suggested_prob = value_at(rows, row, suggested)
        # Without a branch: the flag is added, and an issue that is not wanted is written over.
        candidate = suspect | (issue.score < PLAUSIBLE)
        by_score[unsigned(min(np.int64(issue.score * SCORE_BINS), SCORE_BINS - 1))] += candidate
        by_class[unsigned(label)] += candidate
        filled += everyone | candidate
    cursor[thread].next = row + 1
    cursor[thread].filled = filled
