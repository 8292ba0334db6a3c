"""Counts the confident joint: how many rows with each label the model confidently puts in each class."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._digest.close_rows import CloseRows, JointCounters
from .._digest.digest import OpenBlock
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
        """The counts, with at least 1 in each cell of the diagonal."""
        counted = self.counted
        return Counts(np.maximum(counted.diagonal, 1), counted.labels, counted.columns, counted.cells)

    @cached_property
    def calibrated(self) -> Counts:
        """The counts, scaled so that those of each label sum to its class's size."""
        return self.uncalibrated.scaled(self.class_sizes, self.n_threads)

    @property
    def confident_joint(self) -> np.ndarray:
        """The calibrated counts [given, true], as a dense matrix."""
        return self.calibrated.dense()

    @property
    def class_weights(self) -> np.ndarray:
        """A weight for each class, which makes up in training for the rows that it loses."""
        return self.calibrated.class_weights


class _Tally(NamedTuple):
    """The counts of some rows."""

    sizes: np.ndarray
    diagonal: np.ndarray
    keys: np.ndarray  # the non-zero cells off the diagonal, as label * K + column, in order
    cells: np.ndarray
    n_rows: int
    n_suspects: int
    n_errors: int
    n_unlabelled: int
    n_skipped: int
    highest_suspect: float

    @classmethod
    def of(cls, counters: JointCounters, n_classes: int) -> _Tally:
        """Return the sum of the threads' counters."""
        if counters.listed:
            keys, cells = np.unique(np.concatenate(counters.listed), return_counts=True)
        else:
            table = counters.table.sum(axis=0)
            keys = table.nonzero()[0]
            cells = table[keys]
        sizes, diagonal = np.divmod(counters.counts.sum(axis=0)[:n_classes], scan.ONE_ROW)
        return cls(
            sizes=sizes,
            diagonal=diagonal,
            keys=keys,
            cells=cells,
            n_rows=counters.n_rows,
            n_suspects=counters.n_suspects,
            n_errors=counters.n_errors,
            n_unlabelled=counters.n_unlabelled,
            n_skipped=counters.n_skipped,
            highest_suspect=max(counters.highest_suspects.tolist()),
        )

    def plus(self, other: _Tally | None) -> _Tally:
        """Return the counts of these rows and the other's together."""
        if other is None:
            return self
        keys, cells = merge_cells([self.keys, other.keys], [self.cells, other.cells])
        return _Tally(
            sizes=self.sizes + other.sizes,
            diagonal=self.diagonal + other.diagonal,
            keys=keys,
            cells=cells,
            n_rows=self.n_rows + other.n_rows,
            n_suspects=self.n_suspects + other.n_suspects,
            n_errors=self.n_errors + other.n_errors,
            n_unlabelled=self.n_unlabelled + other.n_unlabelled,
            n_skipped=self.n_skipped + other.n_skipped,
            highest_suspect=max(self.highest_suspect, other.highest_suspect),
        )


class JointCounts(Reduction[Joint]):
    """Counts the confident joint and checks every value. The digest gains the close rows, found on the way."""

    title = "Confident joint"
    extends_digest = True

    def __init__(self, close_rows: CloseRows) -> None:
        self._close_rows = close_rows
        self._tally: _Tally | None = None
        self._counters: JointCounters | None = None  # with the rows that are not in the tally yet
        self._n_threads = 1
        self._thinned = False

    def add(self, block: OpenBlock) -> OpenBlock:
        counters = self._counters
        n_cells = 0 if self._tally is None else len(self._tally.keys)
        if counters is None or len(counters.counts) < block.n_threads or counters.is_full(n_cells):
            self._merge_threads()
            self._counters = JointCounters(block.n_threads, self._close_rows.n_classes)
        self._n_threads = block.n_threads
        kept = block.digest.thinned.large_values
        self._thinned |= kept is not None and not kept.is_whole
        return block.keeping(self._close_rows.name, self._close_rows.gather(block, self._counters))

    def _merge_threads(self) -> _Tally | None:
        """Move the threads' counters into the tally, and return that. It is None if no block has been seen."""
        if self._counters is not None:
            self._tally = _Tally.of(self._counters, self._close_rows.n_classes).plus(self._tally)
            self._counters = None
        return self._tally

    def __getstate__(self) -> dict[str, object]:
        self._merge_threads()  # the tally is far smaller
        return vars(self)

    def merge(self, other: Self) -> None:
        if theirs := other._merge_threads():
            self._tally = theirs.plus(self._tally)
        self._thinned |= other._thinned

    def finish(self) -> Joint:
        n_classes = self._close_rows.n_classes
        tally = self._merge_threads()
        if tally is None:
            tally = _Tally.of(JointCounters(1, n_classes), n_classes)
        labels, columns = np.divmod(tally.keys, n_classes)
        counted = Counts(tally.diagonal, labels, columns, tally.cells)
        if self._close_rows.collision == Collision.ALWAYS_ARGMAX:  # an easy row is on the diagonal, confident or not
            counted = Counts(tally.diagonal + tally.sizes - counted.given_sizes, labels, columns, tally.cells)
        return Joint(
            thresholds=self._close_rows.thresholds,
            class_sizes=tally.sizes,
            counted=counted,
            n_rows=tally.n_rows,
            n_suspects=tally.n_suspects,
            n_errors=tally.n_errors,
            n_unlabelled=tally.n_unlabelled,
            n_skipped=tally.n_skipped,
            highest_suspect=tally.highest_suspect,
            close_rows=self._close_rows,
            n_threads=self._n_threads,
            thinned=self._thinned,
        )


def require_rows(joint: Joint) -> Joint:
    """Return the joint. Refuse it if every row was left out."""
    if not joint.class_sizes.any():
        raise InputError(
            f"No rows are left: {joint.n_unlabelled:,} have no label, and {joint.n_skipped:,} were skipped."
        )
    return joint


def count_joint(engine: Reducer, threshold: Threshold = "mean", collision: Collision = Collision.ARGMAX) -> Joint:
    """Find the thresholds, and count the joint in a pass of its own."""
    close_rows = engine.overview.task.close_rows(find_thresholds(engine, threshold), collision)
    [joint] = engine.reduce(JointCounts(close_rows))
    return require_rows(joint)
