"""A sample of short runs of rows, with the label and the prediction of each."""

import math
from typing import Self

import numpy as np

from ..._digest.close_rows import CloseRows
from ..._digest.digest import OpenBlock
from ..._kernels.sampling import SAMPLED_ROW, sample_runs
from ..base import Reduction

RUN_ROWS = 32  # the length of a run
FEWEST_RUNS = 160
MOST_RUNS = 1024
ROWS_PER_RUN = 512  # within those limits, one run is taken for so many rows of the data
ALIKE = 0.9  # neighbours are alike below this share of the changes of class that shuffled rows have


def copy_runs(block: OpenBlock, close_rows: CloseRows, starts: np.ndarray, runs: np.ndarray) -> None:
    """Fill in the block's part of the runs that start at these ascending rows of it."""
    rows = block.with_label_probs().rows
    for entries in block.batches(close_rows):
        sample_runs(rows, entries, starts, runs)


def predictions_of(rows: np.ndarray) -> np.ndarray:
    """Return the likeliest class of each sampled row, or -1 if it has no label."""
    return np.where(rows["suspect"], rows["rival"], rows["label"])


def _count_in_each_run(is_true: np.ndarray) -> np.ndarray:
    """Return how many rows of each run are true. Counting the bits of one integer a run is faster than a sum."""
    bits = np.packbits(is_true).view(f"u{RUN_ROWS // 8}")
    return np.bitwise_count(bits).astype(np.int64)


class RunSample(Reduction["RunSample"]):
    """Evenly spaced runs of consecutive rows.

    Which rows are taken follows from the number of rows alone, so every engine takes the same.
    """

    def __init__(self, close_rows: CloseRows, n_rows: int, most_runs: int = MOST_RUNS) -> None:
        self._close_rows = close_rows
        self.n_rows = n_rows
        wanted = min(max(n_rows // ROWS_PER_RUN, FEWEST_RUNS), most_runs)
        self.spacing = max(math.ceil(n_rows / wanted), RUN_ROWS)
        self.rows = np.zeros((math.ceil(n_rows / self.spacing), RUN_ROWS), SAMPLED_ROW)

    def add(self, block: OpenBlock) -> OpenBlock:
        first_row = block.numbering.first_row
        if first_row + block.n_rows <= self.n_rows:  # or the input has grown, which the engine reports
            first = first_row // self.spacing
            stop = (first_row + block.n_rows - 1) // self.spacing + 1
            starts = np.arange(first, stop) * self.spacing - first_row
            copy_runs(block, self._close_rows, starts, self.rows[first:stop])
        return block

    def merge(self, other: Self) -> None:
        self.rows = np.where(other.rows["labelled"], other.rows, self.rows)

    def finish(self) -> Self:
        self.labels = np.where(self.rows["labelled"], self.rows["label"], -1)
        self.predictions = np.where(self.rows["suspect"], self.rows["rival"], self.labels)
        self.n_changes = np.count_nonzero(self.labels[:, 1:] != self.labels[:, :-1])  # from one row to the next
        self.n_labelled = _count_in_each_run(self.labels >= 0)
        self.n_suspects = _count_in_each_run(self.labels != self.predictions)
        return self

    def has_alike_neighbours(self, class_sizes: np.ndarray) -> bool:
        """Return whether a label is the next row's more often than by chance, as in sorted data or a time series."""
        shares = class_sizes / class_sizes.sum()
        return bool(self.n_changes < ALIKE * (1 - shares @ shares) * self.labels[:, 1:].size)


class Agreement:
    """How often the sampled rows agree with their labels, and how often they would if they were shuffled."""

    def __init__(self, runs: np.ndarray) -> None:
        rows = runs[runs["labelled"]]
        self.labels = rows["label"]
        self.predictions = predictions_of(rows)
        self.suspects = rows[rows["suspect"]]
        self.n_rows = len(rows)
        self.n_agreeing = len(rows) - len(self.suspects)
        self.rate = self.n_agreeing / max(self.n_rows, 1)
        self.chance = chance_of_match(self.labels, self.predictions)


def chance_of_match(classes: np.ndarray, others: np.ndarray) -> float:
    """Return the chance that two classes are the same, if one is drawn from each array."""
    ordered = np.sort(others)
    matches = ordered.searchsorted(classes, "right") - ordered.searchsorted(classes)
    return float(matches.sum()) / max(len(classes) * len(others), 1)
