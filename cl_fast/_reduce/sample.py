"""A sample of short runs of rows, in which a stretch that agrees with its labels only by chance shows."""

from typing import Self

import numpy as np

from .._digest.digest import OpenBlock
from .._digest.extracts import CloseRows
from .._kernels.sampling import RUN_ROWS, SAMPLED_ROW, sample_runs
from .base import Reduction

FEWEST_RUNS, MOST_RUNS, ROWS_PER_RUN = 160, 1024, 512


class RunSample(Reduction["RunSample"]):
    """Which rows are taken follows from the number of rows alone, so every engine takes the same."""

    def __init__(self, close_rows: CloseRows, n_rows: int) -> None:
        self._close_rows, self.n_rows = close_rows, n_rows
        wanted = min(max(n_rows // ROWS_PER_RUN, FEWEST_RUNS), MOST_RUNS)
        self.spacing = max(-(-n_rows // wanted), RUN_ROWS)
        n_runs = -(-n_rows // self.spacing)
        self.rows = np.zeros((n_runs, RUN_ROWS), SAMPLED_ROW)
        self.n_labelled, self.n_suspects = np.zeros(n_runs, np.int64), np.zeros(n_runs, np.int64)

    def add(self, block: OpenBlock) -> OpenBlock:
        first_row = block.numbering.first_row
        if first_row + block.n_rows <= self.n_rows:  # or the input has grown, which the engine reports
            rows = block.with_label_probs().rows
            for entries in block.batches(self._close_rows):
                sample_runs(rows, entries, first_row, self.spacing, self.rows, self.n_labelled, self.n_suspects)
        return block

    def finish(self) -> Self:
        return self

    def merge(self, other: Self) -> None:
        self.rows = np.where(other.rows["labelled"], other.rows, self.rows)
        self.n_labelled, self.n_suspects = self.n_labelled + other.n_labelled, self.n_suspects + other.n_suspects
