"""Per-class thresholds: the mean of a class's label probabilities, or an exact percentile of them."""

from typing import NamedTuple, Self

import numpy as np

from .._digest.batches import PADDING
from .._digest.digest import OpenBlock
from .._digest.label_rows import LabelRows
from .._errors import InputError, Option
from .._kernels import planes, scan, tags
from .._kernels.cuts import MAX_KEY
from .._kernels.rows import SLACK
from .._kernels.scan import Totals
from .._options import Threshold
from .._read.blocks import BadRows, require_sound
from .._read.tag_pairs import pair_input
from .base import Reducer, Reduction
from .cut_search import CutSearch, by_class, scores_from_keys

LOWEST_THRESHOLD = 2e-6  # above the scan's tolerance, so that a probability of 0 is never confident
UNREACHABLE = 2.0  # the threshold of a class without rows
FEW_CLASSES = 16  # up to which a thread keeps several copies of its sums, so that no row waits for the one before
UNMERGED_ROWS = 1 << 22  # with one more block, still fewer than a thread's sums have room for
# A class has three sums: its rows, and the high and the low limb of their label probabilities.
_N_SUMS = 3
_HIGH = 1
_LOW = 2


def checked_thresholds(given: object, n_classes: int | None = None) -> np.ndarray:
    """Return a user's thresholds as float64, none below the lowest. Refuse all but a probability for each class."""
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
    """Return a user's percentile as a float. Refuse all but a number from 0 to 100."""
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not 0 <= float(value) <= 100:
        raise InputError(
            t"{Option('threshold')}={value!r} is not valid. Pass 'mean', a percentile in [0, 100], or a threshold for "
            t"each class."
        )
    return float(value)


def _as_thresholds(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return a value for each class as its threshold: not below the lowest, and out of reach if it has no rows."""
    return np.where(sizes > 0, np.maximum(values, LOWEST_THRESHOLD), UNREACHABLE)


class ClassMeans(NamedTuple):
    """The number of rows of each class, and their mean label probability as a threshold."""

    sizes: np.ndarray
    thresholds: np.ndarray


class ThresholdSums(Reduction[ClassMeans]):
    """Sums each class's label probabilities as fixed-point integers, so blocks and merges may come in any order."""

    title = "Thresholds"

    def __init__(self, n_classes: int) -> None:
        self._sums = np.zeros((n_classes, _N_SUMS), np.int64)
        self._n_copies = scan.COPIES if n_classes <= FEW_CLASSES else 1
        self._thread_sums: np.ndarray | None = None
        self._n_unmerged = 0

    def add(self, block: OpenBlock) -> OpenBlock:
        n_threads = block.n_threads
        if self._thread_sums is None or len(self._thread_sums) < n_threads or self._n_unmerged >= UNMERGED_ROWS:
            self._merge_threads()
            self._thread_sums = np.zeros((n_threads, self._n_copies * self._sums.size + PADDING), np.int64)
        loaded = block.with_label_probs()
        totals = Totals.blank(n_threads)
        kept = block.digest.thinned.label_probs
        if kept is not None and kept.in_runs:
            sums = np.zeros((n_threads, self._sums.size + PADDING), np.int64)
            classes = block.workspace.store.get(kept.classes)
            planes.sum_runs.across(n_threads, classes, loaded.rows.values, planes.Tiles.blank(n_threads), sums, totals)
            self._add_sums(sums[:, :-PADDING].sum(axis=0).reshape(-1, _N_SUMS))
        else:
            hint = (True,) if self._n_copies > 1 else ()  # the kernel is compiled for each length of it
            scan.sum_label_probs.across(n_threads, loaded.rows, self._thread_sums, totals, hint)
        self._n_unmerged += block.n_rows
        require_sound(loaded, Totals.of(totals), n_threads)
        return block

    def _add_sums(self, sums: np.ndarray) -> None:
        """Add to each class's sums, and carry from the low limb to the high one."""
        self._sums = self._sums + sums
        self._sums[:, _HIGH] += self._sums[:, _LOW] >> scan.LOW_BITS
        self._sums[:, _LOW] &= (1 << scan.LOW_BITS) - 1

    def _merge_threads(self) -> np.ndarray:
        """Move the threads' sums into those of all rows, and return these."""
        if self._thread_sums is not None:
            copies = self._thread_sums[:, :-PADDING].reshape(-1, len(self._sums), self._n_copies, _N_SUMS)
            self._add_sums(copies.sum(axis=(0, 2)))
            self._thread_sums = None
            self._n_unmerged = 0
        return self._sums

    def __getstate__(self) -> dict[str, object]:
        self._merge_threads()  # one copy is enough to send
        return vars(self)

    def merge(self, other: Self) -> None:
        self._add_sums(other._merge_threads())

    def finish(self) -> ClassMeans:
        sizes, high, low = self._merge_threads().T
        sums = (high * 2.0**scan.LOW_BITS + low) * 2.0**-scan.FRACTION_BITS
        return ClassMeans(sizes.copy(), _as_thresholds(sums / np.maximum(sizes, 1), sizes))


class TagThresholdSums(ThresholdSums):
    """Sums the label probabilities of multi-label data where they lie, without making a row of each pair."""

    def add(self, block: OpenBlock) -> OpenBlock:
        n_threads = block.n_threads
        pairs = pair_input(block.input).pairs.tags
        sums = pairs.blank_chunks(n_threads, _N_SUMS)
        n_bad = np.empty(n_threads, np.int64)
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
    """Return thresholds that equal `numpy.percentile` of each class's label probabilities."""
    position = np.maximum(sizes - 1, 0) * (percentile / 100)
    ranks = (position.astype(np.int64) + 1) * (sizes > 0)
    all_rows = LabelRows.up_to(UNREACHABLE, len(sizes))
    search = CutSearch.start(all_rows, by_class(len(sizes)), ranks, 0.0, 1 + 2 * SLACK)
    while not search.done:
        [search] = engine.reduce(search._replace(splits_ties=False).next_round(engine.overview.n_rows))
        keys = np.stack([search.windows["low"], search.windows["high"]], axis=1)[:-1]
        # A closed window's bounds are NaN, which no row is within.
        search = search._replace(extract=LabelRows("rows in the windows", scores_from_keys(keys)))
    at_rank = search.windows["high"][:-1]
    after_rank = search.windows["after"][:-1]
    below = scores_from_keys(at_rank)
    above = scores_from_keys(np.where(after_rank == MAX_KEY, at_rank, after_rank))
    fraction = position - np.floor(position)
    with np.errstate(invalid="ignore"):  # empty classes have no values
        step = above - below
        # NumPy interpolates from the nearer end, and the last bit depends on that.
        percentiles = np.where(fraction < 0.5, below + step * fraction, above - step * (1 - fraction))
        return _as_thresholds(percentiles, sizes)


def find_thresholds(engine: Reducer, threshold: Threshold = "mean") -> np.ndarray:
    """Return the threshold of each class: as given, or its mean or a percentile of its label probabilities."""
    overview = engine.overview
    if not np.isscalar(threshold):
        return checked_thresholds(overview.task.thresholds_by_class(threshold, overview), overview.n_classes)
    means = find_means(engine)
    if threshold == "mean":
        return means.thresholds
    return find_percentiles(engine, means.sizes, checked_percentile(threshold))
