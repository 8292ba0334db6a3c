"""Counts rows of one kind by their label, from the close rows."""

from typing import Self

import numpy as np

from .._digest.digest import OpenBlock
from .._kernels import entries, scan
from .base import Reduction
from .joint import Joint


class CountMarked(Reduction[np.ndarray]):
    """The rows with all of the `marks` and, if `confident`, with a best rival that reaches its threshold."""

    def __init__(self, joint: Joint, marks: int, confident: bool) -> None:
        self._close_rows, self._marks = joint.close_rows, marks
        self._thresholds = joint.thresholds - scan.TOLERANCE if confident else np.zeros_like(joint.thresholds)
        self._counts = np.zeros(len(joint.thresholds), np.int64)

    def add(self, block: OpenBlock) -> OpenBlock:
        for batch in block.batches(self._close_rows):
            entries.count_marked(batch, self._marks, self._thresholds, self._counts)
        return block

    def merge(self, other: Self) -> None:
        self._counts = self._counts + other._counts

    def finish(self) -> np.ndarray:
        return self._counts
