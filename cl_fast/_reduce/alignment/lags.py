"""Finds labels that fit the predictions a few rows further on far better than their own.

That shows a small shift also where neighbours are alike, as the tokens of a name and the frames of a video are. Shifted
labels then still agree with the model better than by chance.
"""

import math
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from .evidence import best_stretch

# Takes labels and predictions, and tells how much each row's differ.
type Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]

LONGEST_LAG = 8
SHARE_MENDED = 0.1  # a shift must mend at least this share of the disagreement in its stretch
MOST_CHUNKS = 1024  # a stretch is put together from chunks of rows


class Shift(NamedTuple):
    """A stretch of rows whose labels fit the predictions at some lag better than their own."""

    evidence: float  # in standard errors
    rows: slice  # places in the sample
    lag: int  # how much further on the predictions are

    def describe(self, unit: str) -> str:
        """Return the end of a sentence that starts with "The labels". `unit` is the word for a row."""
        distance = f"{abs(self.lag)} {unit}s" if abs(self.lag) > 1 else f"one {unit}"
        direction = "later" if self.lag > 0 else "earlier"
        return f"fit the probabilities {distance} {direction} far better than their own"


def _standard_errors(gains: np.ndarray) -> float:
    """Return how far the sum is above 0, were each gain as likely to be a loss."""
    return float(gains.sum() / max(np.linalg.norm(gains), 1e-9))


def find_shift(labels: np.ndarray, predictions: np.ndarray, numbers: np.ndarray, distance: Distance) -> Shift | None:
    """Return the clearest shift among sampled rows. `numbers` are their ascending places in the data set."""
    if len(labels) <= LONGEST_LAG:
        return None
    own = distance(labels, predictions).astype(np.float32)
    chunk_rows = math.ceil(len(own) / MOST_CHUNKS)

    def shift_at(lag: int) -> Shift:
        """Return the stretch that this lag mends best, with the evidence for it."""
        earlier = slice(None, -abs(lag))
        later = slice(abs(lag), None)
        of_labels = earlier if lag > 0 else later
        of_predictions = later if lag > 0 else earlier
        is_paired = numbers[later] - numbers[earlier] == abs(lag)
        shifted = distance(labels[of_labels], predictions[of_predictions])
        gains = (own[of_labels] - shifted) * is_paired
        surplus = gains - SHARE_MENDED * own[of_labels] * is_paired
        chunks = best_stretch(np.add.reduceat(surplus, np.arange(0, len(gains), chunk_rows)))
        rows = slice(chunks.start * chunk_rows, chunks.stop * chunk_rows)
        # Where wrong labels are gathered, any other row fits better. Only a shift fits in one direction alone.
        opposite = distance(labels[of_predictions][rows], predictions[of_labels][rows]).astype(np.float32)
        leads = (opposite - shifted[rows]) * is_paired[rows]
        if leads.sum() < gains[rows].sum() / 2:
            return Shift(0.0, rows, lag)
        return Shift(min(_standard_errors(gains[rows]), _standard_errors(leads)), rows, lag)

    enough = 1 + math.sqrt(2 * math.log(len(own)))  # the best of so many stretches is that good by chance, and 1 more
    # Where neighbours are alike, one step in the right direction already helps. That spares sound data the others.
    best = max(shift_at(1), shift_at(-1), key=attrgetter("evidence"))
    if best.evidence > enough - 2:
        lags = [step * best.lag for step in range(1, LONGEST_LAG + 1)]
        best = max(map(shift_at, lags), key=attrgetter("evidence"))
    return best if best.evidence > enough else None
