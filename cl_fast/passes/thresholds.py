"""Per-class thresholds: the mean of a class's own probabilities, or an exact percentile of them."""

from typing import Any

import numpy as np

from ..errors import InputError, require_count
from ..kernels import scan
from ..kernels.cuts import HIGHEST
from ..kernels.rows import SLACK
from ..sources.blocks import BLOCK_ROWS, Block
from .base import Pass
from .gathering import PADDING, LabelRows
from .search import CutSearch, Rounds, by_class, scores_of

LOWEST_THRESHOLD, UNREACHABLE = 2e-6, 2.0


def checked_thresholds(given: Any, n_classes: int | None = None) -> np.ndarray:
    try:
        thresholds = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        thresholds = np.empty(0)
    fits = thresholds.ndim == 1 and len(thresholds) >= 2 and n_classes in (None, len(thresholds))
    if not fits or not (thresholds.min() >= 0 and thresholds.max() <= UNREACHABLE):
        raise InputError(
            f"Thresholds must be one probability for each of the {n_classes or 'K'} classes (or 2.0, which no row "
            f"reaches). Got shape {thresholds.shape}: {np.array2string(thresholds, threshold=10)}."
        )
    return np.maximum(thresholds, LOWEST_THRESHOLD)


def _bounded(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.where(sizes > 0, np.maximum(values, LOWEST_THRESHOLD), UNREACHABLE)


class ThresholdAccumulator(Pass):
    """Mean thresholds. Sums are fixed-point integers, so batches and merges may come in any order."""

    title = "Thresholds"

    def __init__(self, n_classes: int) -> None:
        require_count("n_classes", n_classes, 2)
        self.n_classes = int(n_classes)
        self._sums = np.zeros((self.n_classes, 3), np.int64)
        self._lanes: np.ndarray | None = None
        self._copies = scan.TURNS if self.n_classes <= 16 else 1
        self._unfolded = self.n_rows = 0

    def add(self, block: Block) -> None:
        if self._lanes is None or len(self._lanes) < block.lanes or self._unfolded >= BLOCK_ROWS:
            self._fold()
            self._lanes = np.zeros((block.lanes, self._copies * self._sums.size + PADDING), np.int64)
        loaded, totals = block.above(), np.zeros((block.lanes, scan.N_TOTALS), np.int64)
        scan.sum_own.across(block.lanes, loaded.rows, self._lanes, totals, (True,) * (self._copies > 1))
        self._unfolded += block.n_rows
        self.n_rows += block.n_rows
        total = totals.sum(axis=0).tolist()
        block.confirm(loaded, total[scan.ABSENT], total[scan.ODD])

    def _add_sums(self, sums: np.ndarray) -> None:
        self._sums = self._sums + sums
        self._sums[:, 1] += self._sums[:, 2] >> scan.LOW_BITS
        self._sums[:, 2] &= (1 << scan.LOW_BITS) - 1

    def _fold(self) -> None:
        if self._lanes is not None:
            self._add_sums(self._lanes[:, :-PADDING].reshape(-1, self.n_classes, self._copies, 3).sum(axis=(0, 2)))
            self._lanes, self._unfolded = None, 0

    def _absorb(self, other: "ThresholdAccumulator") -> None:
        self._add_sums(other._sums)
        self.n_rows += other.n_rows

    @property
    def class_sizes(self) -> np.ndarray:
        self._fold()
        return self._sums[:, 0].copy()

    def finish(self) -> np.ndarray:
        """The thresholds, as float64. Keep them with `numpy.save` to apply them to new data."""
        sizes = self.class_sizes
        sums = (self._sums[:, 1] * 2.0**scan.LOW_BITS + self._sums[:, 2]) * 2.0**-scan.FRACTION_BITS
        return _bounded(sums / np.maximum(sizes, 1), sizes)


class PercentileThresholds(Rounds):
    """Thresholds that equal `numpy.percentile` of each class's own probabilities."""

    title = "Percentiles"

    def __init__(self, counted: ThresholdAccumulator, percentile: float) -> None:
        require_percentile(percentile)
        self._sizes, self.n_classes, self.n_rows = counted.class_sizes, counted.n_classes, counted.n_rows
        position = np.maximum(self._sizes - 1, 0) * (float(percentile) / 100)
        self._fraction = position - np.floor(position)
        ranks = (position.astype(np.int64) + 1) * (self._sizes > 0)
        everything = LabelRows.up_to(2.0, self.n_classes, keep=False)
        search = CutSearch(everything, by_class(self.n_classes), ranks, 0.0, 1 + 2 * SLACK, self.n_rows)
        self._windows = search.windows[:-1]
        self.search = None if search.done else search

    def _advance(self, search: CutSearch) -> None:
        search.advance(values_only=True)
        self._windows = search.windows[:-1]
        bounds = scores_of(np.stack([self._windows["low"], self._windows["high"]], axis=1))  # NaN once closed
        search.gatherer = LabelRows(bounds, keep=False)
        self.search = None if search.done else search

    def finish(self) -> np.ndarray:
        self._require(done=True)
        high, after = self._windows["high"], self._windows["after"]
        below, above = scores_of(high), scores_of(np.where(after == HIGHEST, high, after))
        with np.errstate(invalid="ignore"):  # empty classes have no values
            step = above - below
            values = np.where(self._fraction < 0.5, below + step * self._fraction, above - step * (1 - self._fraction))
            return _bounded(values, self._sizes)


def require_percentile(value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not 0 <= value <= 100:
        raise InputError(
            f"threshold={value!r} is not valid. Pass 'mean', a percentile in [0, 100], or a threshold for each class."
        )
