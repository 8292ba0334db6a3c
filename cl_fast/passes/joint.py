"""The confident joint."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import require_choice
from ..kernels import scan
from ..sources.blocks import Block
from .base import Pass
from .counts import Counts
from .gathering import CloseRows, JointLanes
from .thresholds import checked_thresholds

COLLISIONS = {"argmax": scan.ARGMAX, "confident": scan.BEST_CONFIDENT}
CONFUSION = "count every row at its argmax"
_TOTALS = ("n_suspects", "n_errors", "n_unlabelled", "n_failed")


@dataclass(frozen=True, eq=False)
class Joint:
    """What the joint pass learnt of the whole data set."""

    thresholds: np.ndarray
    class_sizes: np.ndarray
    counted: Counts  # as counted: the diagonal is not yet raised to 1
    n_rows: int  # with those that were left out
    n_suspects: int  # rows whose argmax is not their label
    n_errors: int  # suspects that are counted off the diagonal
    n_unlabelled: int
    n_failed: int
    ceiling: float  # the largest own probability of a suspect
    close_rows: CloseRows
    lanes: int
    thinned: bool  # whether whole rows are dear to read again

    @cached_property
    def uncalibrated(self) -> Counts:
        counted = self.counted
        return Counts(np.maximum(counted.diagonal, 1), counted.labels, counted.columns, counted.cells)

    @cached_property
    def calibrated(self) -> Counts:
        return self.uncalibrated.scaled(self.class_sizes, self.lanes)

    @property
    def confident_joint(self) -> np.ndarray:
        """Calibrated counts [given, true], as a dense matrix."""
        return self.calibrated.dense()

    @property
    def class_weights(self) -> np.ndarray:
        return self.calibrated.class_weights


def _sum_cells(keys: list[np.ndarray], counts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Adds up sorted lists of (cell, count)."""
    if not len(keys[0]):
        return keys[1], counts[1]
    joined = np.concatenate(keys)
    order = joined.argsort(kind="stable")
    joined = joined[order]
    firsts = np.flatnonzero(np.diff(joined, prepend=-1))
    return joined[firsts], np.add.reduceat(np.concatenate(counts)[order], firsts)


class JointAccumulator(Pass):
    """Counts the confident joint for given thresholds, and checks every value on the way."""

    title = "Confident joint"

    def __init__(self, thresholds: Any, collision: str = "argmax") -> None:
        require_choice("collision", collision, COLLISIONS if collision != CONFUSION else [CONFUSION])
        self.thresholds = checked_thresholds(thresholds)
        self.n_classes = len(self.thresholds)
        self.close_rows = CloseRows(self.thresholds, COLLISIONS.get(collision, scan.ALWAYS_ARGMAX))
        self._counts = np.zeros((2, self.n_classes), np.int64)
        self._keys = self._cells = np.empty(0, np.int64)
        self._totals, self._ceiling, self._n_rows, self._most_lanes = [0] * len(_TOTALS), -1.0, 0, 1
        self._lanes: JointLanes | None = None
        self._thinned = False

    def _settings(self) -> tuple[Any, ...]:
        return self.thresholds, self.close_rows.collision

    def add(self, block: Block) -> None:
        lanes = self._lanes
        if lanes is None or len(lanes.counts) < block.lanes or lanes.is_full(len(self._keys)):
            self._fold()
            lanes = self._lanes = JointLanes(block.lanes, self.n_classes)
        for _ in block.scratch.keep((self.close_rows.token, block.start), self.close_rows.count(block, lanes)):
            pass
        self._n_rows, self._most_lanes = self._n_rows + block.n_rows, block.lanes
        self._thinned |= block.source.thins

    def _add_counts(self, counts: Any, keys: Any, cells: Any, totals: list[int], ceiling: float) -> None:
        self._counts = self._counts + counts
        self._keys, self._cells = _sum_cells([self._keys, keys], [self._cells, cells])
        self._totals = [mine + theirs for mine, theirs in zip(self._totals, totals, strict=True)]
        self._ceiling = max(self._ceiling, ceiling)

    def _fold(self) -> None:
        lanes, self._lanes = self._lanes, None
        if lanes is None:
            return
        if lanes.listed:
            keys, cells = np.unique(np.concatenate(lanes.listed), return_counts=True)
        else:
            table = lanes.table.sum(axis=0)
            keys = table.nonzero()[0]
            cells = table[keys]
        totals = [lanes.suspects, lanes.errors, lanes.unlabelled, lanes.failed]
        counts = np.divmod(lanes.counts.sum(axis=0)[: self.n_classes], scan.ONE_ROW)
        self._add_counts(counts, keys, cells, totals, max(lanes.ceilings.tolist()))

    def _absorb(self, other: "JointAccumulator") -> None:
        self._add_counts(other._counts, other._keys, other._cells, other._totals, other._ceiling)
        self._n_rows, self._thinned = self._n_rows + other._n_rows, self._thinned or other._thinned

    def finish(self) -> Joint:
        self._fold()
        sizes, diagonal = self._counts
        return Joint(
            thresholds=self.thresholds,
            class_sizes=sizes,
            counted=Counts(diagonal, *np.divmod(self._keys, self.n_classes), self._cells),
            n_rows=self._n_rows,
            ceiling=self._ceiling,
            close_rows=self.close_rows,
            lanes=self._most_lanes,
            thinned=self._thinned,
            **dict(zip(_TOTALS, self._totals, strict=True)),
        )
