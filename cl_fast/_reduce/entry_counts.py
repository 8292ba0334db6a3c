"""Counts that need only the close rows."""

from typing import Self

import numpy as np

from .._digest.digest import OpenBlock
from .._kernels import entries, scan
from .base import Reduction
from .counts import Counts, merge_cells
from .joint import Joint


class CountMarked(Reduction[np.ndarray]):
    """Counts each class's rows that have all of the `marks`.

    With `confident`, a row's best rival must also reach its threshold.
    """

    def __init__(self, joint: Joint, marks: int, confident: bool) -> None:
        self._close_rows = joint.close_rows
        self._marks = marks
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


class CountConfusion(Reduction[Counts]):
    """Counts the rows by label and argmax."""

    def __init__(self, joint: Joint) -> None:
        self._close_rows = joint.close_rows
        self._class_sizes = joint.class_sizes
        self._keys = np.empty(0, np.int64)  # label * n_classes + argmax, ascending
        self._cells = np.empty(0, np.int64)

    def _add_cells(self, keys: np.ndarray, cells: np.ndarray) -> None:
        self._keys, self._cells = merge_cells([self._keys, keys], [self._cells, cells])

    def add(self, block: OpenBlock) -> OpenBlock:
        n_classes = len(self._class_sizes)
        for batch in block.batches(self._close_rows):
            keys = np.empty(len(batch), np.int64)
            n_suspects = entries.list_suspects(batch, n_classes, keys)
            keys = keys[:n_suspects]
            if n_classes**2 <= n_suspects:  # a table is then quicker than a sort, and no larger
                table = np.bincount(keys)
                self._add_cells(np.flatnonzero(table), table[table > 0])
            else:
                self._add_cells(*np.unique(keys, return_counts=True))
        return block

    def merge(self, other: Self) -> None:
        self._add_cells(other._keys, other._cells)

    def finish(self) -> Counts:
        labels, columns = np.divmod(self._keys, len(self._class_sizes))
        suspects = np.bincount(labels, self._cells, len(self._class_sizes)).astype(np.int64)
        return Counts(self._class_sizes - suspects, labels, columns, self._cells)
