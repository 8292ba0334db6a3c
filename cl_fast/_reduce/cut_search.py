"""Finds the cut of each group in a few rounds: histograms narrow it, and a partial sort makes it exact.

A cut is the last (score, row) pair that a group's quota takes. Each round is a pass, whose state grows with the number
of groups and never with the number of rows.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._digest.digest import Extract, OpenBlock
from .._digest.extracts import TABLE_CLASSES, threads_for_state
from .._errors import InputError
from .._kernels import cuts
from .._kernels.compiler.jit import Kernel
from .._kernels.cuts import BINNING, MAX_KEY, MIN_KEY, ROW, WINDOW, Grouping
from .._kernels.kinds import GroupBy, Score
from .base import Reducer, Reduction

FIRST_SORT, LATER_SORT = 1 << 11, 1 << 15  # entries that a round may sort, unless there are many groups
MOST_BINS = 1 << 16
_NO_STARTS, _NO_COLUMNS, _NO_TABLE = np.empty(0, np.int64), np.empty(0, np.int32), np.empty((0, 0), np.int32)


def key_of(score: float) -> int:
    bits = int(np.float64(score + 0.0).view(np.int64))
    return bits ^ MAX_KEY if bits < 0 else bits


def scores_from_keys(keys: np.ndarray) -> np.ndarray:
    return (keys ^ ((keys >> 63) & MAX_KEY)).view(np.float64)


def by_class(n_classes: int) -> Grouping:
    return Grouping(GroupBy.CLASS.value, Score.SELF_CONFIDENCE.value, n_classes, _NO_STARTS, _NO_COLUMNS, _NO_TABLE)


def as_one_group(score: Score) -> Grouping:
    return Grouping(GroupBy.ALL.value, score.value, 1, _NO_STARTS, _NO_COLUMNS, _NO_TABLE)


def by_tag(n_tags: int, score: Score) -> Grouping:
    return Grouping(GroupBy.TAG.value, score.value, n_tags, _NO_STARTS, _NO_COLUMNS, _NO_TABLE)


def by_cell(labels: np.ndarray, columns: np.ndarray, n_classes: int) -> Grouping:
    """A group for each of these cells, which are in row-major order."""
    table = _NO_TABLE
    if n_classes <= TABLE_CLASSES:
        table = np.full((n_classes, n_classes), len(labels), np.int32)
        table[labels, columns] = np.arange(len(labels))
    starts = labels.searchsorted(np.arange(n_classes + 1))
    return Grouping(GroupBy.CELL.value, Score.MARGIN.value, len(labels), starts, columns.astype(np.int32), table)


class CutSearch(NamedTuple):
    """Where a search stands between two rounds."""

    extract: Extract
    grouping: Grouping
    windows: np.ndarray  # where each group's cut is known to lie; one more, closed, takes the entries of no group
    sortable: float  # entries that the next round may sort
    score_range: tuple[float, float] | None  # only the first round spreads its bins evenly by score
    splits_ties: bool = True  # otherwise it stops once it knows each cut's score

    @classmethod
    def start(
        cls, extract: Extract, grouping: Grouping, quotas: np.ndarray | Sequence[int], low: float, high: float
    ) -> CutSearch:
        """Seeks, among scores up to `high`, the `quotas[g]` lowest entries of each group. `low` is only a hint."""
        windows = np.empty(len(quotas) + 1, WINDOW)
        windows[:] = key_of(-1.99), key_of(high), MIN_KEY, MAX_KEY, 0, MAX_KEY
        windows["need"][:-1] = quotas
        is_closed = windows["need"] == 0
        windows["low"][is_closed], windows["high"][is_closed] = MAX_KEY, MIN_KEY
        return cls(extract, grouping, windows, FIRST_SORT, (low, high))

    @property
    def is_open(self) -> np.ndarray:
        return self.windows["low"] <= self.windows["high"]

    @property
    def done(self) -> bool:
        return not self.is_open.any()

    @property
    def cuts(self) -> np.ndarray:
        """The last (key, row) that each group takes. The row is a bound only where the cut splits a tie."""
        found = np.empty((len(self.windows), 2), np.int64)
        found[:, cuts.KEY], found[:, ROW] = self.windows["high"], self.windows["last_row"]
        found[self.windows["after"] > self.windows["high"], ROW] = MAX_KEY
        return found

    @property
    def shortfalls(self) -> np.ndarray:
        """By how many entries each group's quota was not met."""
        return self.windows["need"][:-1]

    def next_round(self, n_rows: int) -> Reduction[CutSearch]:
        is_open = self.is_open[:-1]
        needs = self.shortfalls * is_open
        if needs.sum() <= max(self.sortable, 8 * np.count_nonzero(is_open)):
            return _PartialSort(self, needs + is_open)
        return _Histograms(self, needs, n_rows)


def find_cuts(engine: Reducer, *searches: CutSearch, first: Sequence[Reduction[None]] = ()) -> list[CutSearch]:
    """Runs the searches to their ends, in passes that they share. The first pass makes the `first` reductions too."""
    found, n_rows = list(searches), engine.overview.n_rows
    while unfinished := [index for index, search in enumerate(found) if not search.done]:
        rounds = [found[index].next_round(n_rows) for index in unfinished]
        for index, search in zip(unfinished, engine.reduce(*first, *rounds)[len(first) :], strict=True):
            assert search is not None
            found[index] = search
        first = ()
    return found


class _Round(Reduction[CutSearch]):
    """Each group has some slots, from `starts[group]` on. Each thread has its own copy until they are merged."""

    empty_slot: tuple[int, ...]
    merge_kernel: Kernel

    def __init__(self, search: CutSearch, sizes: np.ndarray) -> None:
        self._search, self._starts = search, np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=self._starts[1:])
        self._slots: np.ndarray | None = None

    def _blank(self, n_threads: int) -> np.ndarray:
        return np.tile(np.array(self.empty_slot), (n_threads, self._starts[-1], 1))

    def _fill(self, kernel: Kernel, block: OpenBlock, *plan: object) -> OpenBlock:
        if self._slots is None:
            self._slots = self._blank(threads_for_state(block, 24 * int(self._starts[-1])))
        search, n_threads = self._search, min(len(self._slots), block.n_threads)
        for entries in block.batches(search.extract):
            kernel.across(n_threads, entries, search.grouping, block.numbering, search.windows, *plan, self._slots)
        return block

    def _merged_slots(self) -> np.ndarray:
        if self._slots is None:
            self._slots = self._blank(1)
        elif len(self._slots) > 1:
            self.merge_kernel.across(len(self._slots), self._starts, self._slots[0], self._slots[1:])
            self._slots = self._slots[:1].copy()
        return self._slots

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_slots": None if self._slots is None else self._merged_slots()}

    def merge(self, other: Self) -> None:
        if other._slots is not None:
            self._slots = self._merged_slots().copy()  # unpickled, it may be read-only
            self.merge_kernel.across(1, self._starts, self._slots[0], other._merged_slots())


class _PartialSort(_Round):
    """The last round: a heap for each group keeps its lowest pairs."""

    empty_slot, merge_kernel = (MAX_KEY, MAX_KEY), cuts.merge_heaps

    def add(self, block: OpenBlock) -> OpenBlock:
        return self._fill(cuts.fill_heaps, block, self._starts)

    def finish(self) -> CutSearch:
        windows = self._search.windows.copy()
        if cuts.settle(windows, self._starts, self._merged_slots()[0]) and self._search.splits_ties:
            raise InputError(
                "Two rows have the same number, so their tie cannot be broken. "
                "Give each batch its own first_row, and each row its own id."
            )
        return self._search._replace(windows=windows)


class _Histograms(_Round):
    """Bins each window: by score or, once all of its scores are equal, by row."""

    empty_slot, merge_kernel = (0, MAX_KEY, MIN_KEY), cuts.merge_bins

    def __init__(self, search: CutSearch, needs: np.ndarray, n_rows: int) -> None:
        windows, is_open, total = search.windows[:-1], needs > 0, int(needs.sum())
        n_bins = min(total // 16, 2048 * int(np.count_nonzero(is_open)), MOST_BINS)
        sizes = (4 + needs * (n_bins / total)).astype(np.int64) * is_open
        super().__init__(search, sizes)
        if search.score_range:
            low, high = search.score_range
            origins, lengths = np.array(low), np.array(max(high - low, 1e-9))
        else:
            is_tied, is_unbounded = windows["low"] == windows["high"], windows["first_row"] == MIN_KEY
            first = np.where(is_unbounded, 0.0, windows["first_row"])
            last = np.where(is_unbounded, float(n_rows), windows["last_row"])
            origins = first * is_tied
            lengths = np.where(is_tied, last - first, (windows["high"] - windows["low"]) * is_open) + 1.0
        self._binning = np.zeros(len(needs), BINNING)
        self._binning["start"], self._binning["last"] = self._starts[:-1], sizes - 1
        self._binning["origin"], self._binning["scale"] = origins, sizes / lengths

    def add(self, block: OpenBlock) -> OpenBlock:
        return self._fill(cuts.fill_bins, block, self._binning, self._search.score_range is not None)

    def finish(self) -> CutSearch:
        return self.narrowed(self._search)

    def narrowed(self, search: CutSearch) -> CutSearch:
        windows = search.windows.copy()
        has_narrowed = cuts.narrow(windows, self._binning, self._merged_slots()[0])
        if not search.splits_ties:
            windows["low"][windows["low"] == windows["high"]] = MAX_KEY
        # If nothing narrowed, as when rows share a number, only a sort can end the search.
        return search._replace(windows=windows, sortable=LATER_SORT if has_narrowed else np.inf, score_range=None)


class EarlyHistograms(Reduction["EarlyHistograms"]):
    """A first round that is made before the quotas are known, in an earlier pass. Each group gets as many bins."""

    def __init__(self, extract: Extract, grouping: Grouping, low: float, high: float, n_rows: int) -> None:
        self.grouping, self._start = grouping, partial(CutSearch.start, extract, grouping, low=low, high=high)
        guesses = np.full(grouping.n_groups, n_rows // grouping.n_groups + 1)
        self._round = _Histograms(self._start(guesses), guesses, n_rows)

    def add(self, block: OpenBlock) -> OpenBlock:
        return self._round.add(block)

    def merge(self, other: Self) -> None:
        self._round.merge(other._round)

    def finish(self) -> Self:
        return self

    def search(self, quotas: np.ndarray) -> CutSearch:
        """As it would stand after its first round."""
        return self._round.narrowed(self._start(quotas))
