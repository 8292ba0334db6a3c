"""The confident joint."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._digest.digest import OpenBlock
from .._digest.extracts import CloseRows, JointCounters
from .._errors import InputError
from .._kernels import scan
from .._kernels.kinds import Collision
from .._options import Threshold
from .base import Reducer, Reduction
from .counts import Counts, merge_cells
from .cut_search import EarlyHistograms
from .thresholds import find_thresholds

COLLISIONS = {"argmax": Collision.ARGMAX, "confident": Collision.CONFIDENT}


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
    n_skipped: int
    highest_suspect: float  # the largest label probability of a suspect
    close_rows: CloseRows
    n_threads: int
    thinned: bool  # whether whole rows are dear to read again
    margins: EarlyHistograms | None = None  # of the close rows in each cell, if the same pass binned them

    @cached_property
    def uncalibrated(self) -> Counts:
        counted = self.counted
        return Counts(np.maximum(counted.diagonal, 1), counted.labels, counted.columns, counted.cells)

    @cached_property
    def calibrated(self) -> Counts:
        return self.uncalibrated.scaled(self.class_sizes, self.n_threads)

    @property
    def confident_joint(self) -> np.ndarray:
        """Calibrated counts [given, true], as a dense matrix."""
        return self.calibrated.dense()

    @property
    def class_weights(self) -> np.ndarray:
        return self.calibrated.class_weights


class _Tally(NamedTuple):
    """The counts of some rows."""

    sizes: np.ndarray
    diagonal: np.ndarray
    keys: np.ndarray  # the non-zero cells off the diagonal, as label * K + column, in order
    cells: np.ndarray
    totals: np.ndarray  # rows, suspects, errors, unlabelled rows and skipped rows
    highest_suspect: float

    @classmethod
    def of(cls, counters: JointCounters, n_classes: int) -> _Tally:
        if counters.listed:
            keys, cells = np.unique(np.concatenate(counters.listed), return_counts=True)
        else:
            table = counters.table.sum(axis=0)
            keys = table.nonzero()[0]
            cells = table[keys]
        sizes, diagonal = np.divmod(counters.counts.sum(axis=0)[:n_classes], scan.ONE_ROW)
        totals = [counters.n_rows, counters.n_suspects, counters.n_errors, counters.n_unlabelled, counters.n_skipped]
        return cls(sizes, diagonal, keys, cells, np.array(totals), max(counters.highest_suspects.tolist()))

    def plus(self, other: _Tally | None) -> _Tally:
        if other is None:
            return self
        keys, cells = merge_cells([self.keys, other.keys], [self.cells, other.cells])
        sizes, diagonal, totals = self.sizes + other.sizes, self.diagonal + other.diagonal, self.totals + other.totals
        return _Tally(sizes, diagonal, keys, cells, totals, max(self.highest_suspect, other.highest_suspect))


class JointCounts(Reduction[Joint]):
    """Counts the confident joint and checks every value. The digest gains the close rows, found on the way."""

    title, extends_digest = "Confident joint", True

    def __init__(self, close_rows: CloseRows) -> None:
        self.thresholds = close_rows.thresholds
        self.close_rows = close_rows
        self._tally: _Tally | None = None
        self._counters: JointCounters | None = None
        self._n_threads, self._thinned = 1, False

    def add(self, block: OpenBlock) -> OpenBlock:
        counters, n_cells = self._counters, len(self._tally.keys) if self._tally else 0
        if counters is None or len(counters.counts) < block.n_threads or counters.is_full(n_cells):
            self._merge_threads()
            counters = self._counters = JointCounters(block.n_threads, len(self.thresholds))
        self._n_threads = block.n_threads
        self._thinned |= bool((kept := block.digest.thinned.large_values) and not kept.is_whole)
        return block.keeping(self.close_rows.name, self.close_rows.gather(block, counters))

    def _merge_threads(self) -> _Tally | None:
        if self._counters is not None:
            self._tally, self._counters = _Tally.of(self._counters, len(self.thresholds)).plus(self._tally), None
        return self._tally

    def __getstate__(self) -> dict[str, object]:
        self._merge_threads()
        return vars(self)

    def merge(self, other: Self) -> None:
        if theirs := other._merge_threads():
            self._tally = theirs.plus(self._tally)
        self._thinned |= other._thinned

    def finish(self) -> Joint:
        n_classes = len(self.thresholds)
        tally = self._merge_threads() or _Tally.of(JointCounters(1, n_classes), n_classes)
        labels, columns = np.divmod(tally.keys, n_classes)
        counted = Counts(tally.diagonal, labels, columns, tally.cells)
        if self.close_rows.collision == Collision.ALWAYS_ARGMAX:  # an easy row is on the diagonal, confident or not
            counted = Counts(tally.diagonal + tally.sizes - counted.given_sizes, labels, columns, tally.cells)
        n_rows, n_suspects, n_errors, n_unlabelled, n_skipped = tally.totals.tolist()
        return Joint(
            thresholds=self.thresholds,
            class_sizes=tally.sizes,
            counted=counted,
            n_rows=n_rows,
            n_suspects=n_suspects,
            n_errors=n_errors,
            n_unlabelled=n_unlabelled,
            n_skipped=n_skipped,
            highest_suspect=tally.highest_suspect,
            close_rows=self.close_rows,
            n_threads=self._n_threads,
            thinned=self._thinned,
        )


def require_rows(joint: Joint) -> Joint:
    if not joint.class_sizes.any():
        raise InputError(
            f"No rows are left: {joint.n_unlabelled:,} have no label, and {joint.n_skipped:,} were skipped."
        )
    return joint


def count_joint(engine: Reducer, threshold: Threshold = "mean", collision: Collision = Collision.ARGMAX) -> Joint:
    close_rows = engine.overview.task.close_rows(find_thresholds(engine, threshold), collision)
    [joint] = engine.reduce(JointCounts(close_rows))
    return require_rows(joint)
