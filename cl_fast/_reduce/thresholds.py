"""Per-class thresholds: the mean of a class's label probabilities, or an exact percentile of them."""

from typing import NamedTuple, Self

import numpy as np

from .._digest.digest import OpenBlock
from .._digest.extracts import PADDING, LabelRows
from .._errors import InputError
from .._kernels import planes, scan, tags
from .._kernels.cuts import MAX_KEY
from .._kernels.rows import SLACK
from .._kernels.scan import Totals
from .._options import Threshold
from .._read.blocks import BadRows, require_sound
from .._read.tag_pairs import pair_input
from .base import Reducer, Reduction
from .cut_search import CutSearch, by_class, scores_from_keys

LOWEST_THRESHOLD, UNREACHABLE = 2e-6, 2.0
UNMERGED_ROWS = 1 << 22  # with one more block, still fewer than a thread's sums have room for
_HIGH, _LOW = 1, 2  # the columns with the two limbs of a class's sum; column 0 counts its rows


def checked_thresholds(given: object, n_classes: int | None = None) -> np.ndarray:
    try:
        thresholds = np.asarray(given, np.float64)
    except TypeError, ValueError:
        thresholds = np.empty(0)
    fits = thresholds.ndim == 1 and len(thresholds) >= 2 and n_classes in (None, len(thresholds))
    if not fits or not (thresholds.min() >= 0 and thresholds.max() <= UNREACHABLE):
        raise InputError(
            f"Thresholds must be one probability for each of the {n_classes or 'K'} classes (or 2.0, which no row "
            f"reaches). Got shape {thresholds.shape}: {np.array2string(thresholds, threshold=10)}."
        )
    return np.maximum(thresholds, LOWEST_THRESHOLD)


def checked_percentile(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not 0 <= float(value) <= 100:
        raise InputError(
            f"threshold={value!r} is not valid. Pass 'mean', a percentile in [0, 100], or a threshold for each class."
        )
    return float(value)


def _bounded(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.where(sizes > 0, np.maximum(values, LOWEST_THRESHOLD), UNREACHABLE)


class ClassMeans(NamedTuple):
    sizes: np.ndarray
    thresholds: np.ndarray


class ThresholdSums(Reduction[ClassMeans]):
    """Sums are fixed-point integers, so blocks and merges may come in any order."""

    title = "Thresholds"

    def __init__(self, n_classes: int) -> None:
        self._sums = np.zeros((n_classes, 3), np.int64)
        self._copies = scan.COPIES if n_classes <= 16 else 1
        self._thread_sums: np.ndarray | None = None
        self._n_unmerged = 0

    def add(self, block: OpenBlock) -> OpenBlock:
        n_threads = block.n_threads
        if self._thread_sums is None or len(self._thread_sums) < n_threads or self._n_unmerged >= UNMERGED_ROWS:
            self._merge_threads()
            self._thread_sums = np.zeros((n_threads, self._copies * self._sums.size + PADDING), np.int64)
        loaded, totals = block.with_label_probs(), Totals.blank(n_threads)
        if (kept := block.digest.thinned.label_probs) and kept.in_runs:
            sums = np.zeros((n_threads, self._sums.size + PADDING), np.int64)
            arrays = block.workspace.store.get(kept.classes), loaded.rows.values
            planes.sum_runs.across(n_threads, *arrays, planes.Tiles.blank(n_threads), sums, totals)
            self._add_sums(sums[:, :-PADDING].sum(axis=0).reshape(-1, 3))
        else:
            scan.sum_label_probs.across(n_threads, loaded.rows, self._thread_sums, totals, (True,) * (self._copies > 1))
        self._n_unmerged += block.n_rows
        require_sound(loaded, Totals.of(totals), n_threads)
        return block

    def _add_sums(self, sums: np.ndarray) -> None:
        self._sums = self._sums + sums
        self._sums[:, _HIGH] += self._sums[:, _LOW] >> scan.LOW_BITS
        self._sums[:, _LOW] &= (1 << scan.LOW_BITS) - 1

    def _merge_threads(self) -> np.ndarray:
        if self._thread_sums is not None:
            copies = self._thread_sums[:, :-PADDING].reshape(-1, len(self._sums), self._copies, 3)
            self._add_sums(copies.sum(axis=(0, 2)))
            self._thread_sums, self._n_unmerged = None, 0
        return self._sums

    def __getstate__(self) -> dict[str, object]:
        self._merge_threads()
        return vars(self)

    def merge(self, other: Self) -> None:
        self._add_sums(other._merge_threads())

    def finish(self) -> ClassMeans:
        sizes, high, low = self._merge_threads().T
        sums = (high * 2.0**scan.LOW_BITS + low) * 2.0**-scan.FRACTION_BITS
        return ClassMeans(sizes.copy(), _bounded(sums / np.maximum(sizes, 1), sizes))


class TagThresholdSums(ThresholdSums):
    def add(self, block: OpenBlock) -> OpenBlock:
        pairs, n_threads = pair_input(block.input).pairs.tags, block.n_threads
        sums, n_bad = pairs.blank_chunks(n_threads, 3), np.empty(n_threads, np.int64)
        tags.sum_tag_probs.across(n_threads, pairs, pairs.tile, sums.reshape(n_threads, -1), n_bad)
        if n_bad.any():
            raise BadRows
        self._add_sums(pairs.by_class(sums))
        return block


def find_means(engine: Reducer) -> ClassMeans:
    """Return the size and the mean label probability of each class."""
    [means] = engine.reduce(engine.overview.task.threshold_sums(engine.overview.n_classes))
    return means


def find_percentiles(engine: Reducer, sizes: np.ndarray, percentile: float) -> np.ndarray:
    """Thresholds that equal `numpy.percentile` of each class's label probabilities."""
    position = np.maximum(sizes - 1, 0) * (percentile / 100)
    ranks = (position.astype(np.int64) + 1) * (sizes > 0)
    search = CutSearch.start(LabelRows.up_to(2.0, len(sizes)), by_class(len(sizes)), ranks, 0.0, 1 + 2 * SLACK)
    while not search.done:
        [search] = engine.reduce(search._replace(splits_ties=False).next_round(engine.overview.n_rows))
        keys = np.stack([search.windows["low"], search.windows["high"]], axis=1)[:-1]
        # A closed window's bounds are NaN, which no row is within.
        search = search._replace(extract=LabelRows("rows in the windows", scores_from_keys(keys)))
    high, after = search.windows["high"][:-1], search.windows["after"][:-1]
    below, above = scores_from_keys(high), scores_from_keys(np.where(after == MAX_KEY, high, after))
    with np.errstate(invalid="ignore"):  # empty classes have no values
        step, fraction = above - below, position - np.floor(position)
        return _bounded(np.where(fraction < 0.5, below + step * fraction, above - step * (1 - fraction)), sizes)


def find_thresholds(engine: Reducer, threshold: Threshold = "mean") -> np.ndarray:
    """Return the threshold of each class: as given, or its mean or a percentile of its label probabilities."""
    overview = engine.overview
    if not np.isscalar(threshold):
        return checked_thresholds(overview.task.thresholds_by_class(threshold, overview), overview.n_classes)
    means = find_means(engine)
    if threshold == "mean":
        return means.thresholds
    return find_percentiles(engine, means.sizes, checked_percentile(threshold))
