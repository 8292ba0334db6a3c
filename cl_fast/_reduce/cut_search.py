"""Finds the cut of each group in a few rounds: histograms narrow it, and a partial sort makes it exact.

A cut is the last (score, row) pair that a group's quota takes. Each round is a pass, whose state grows with the number
of groups and never with the number of rows.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._digest.batches import threads_for_state
from .._digest.close_rows import TABLE_CLASSES
from .._digest.digest import Extract, OpenBlock
from .._errors import InputError
from .._kernels import cuts
from .._kernels.compiler.jit import Kernel
from .._kernels.cuts import BINNING, KEY, MAX_KEY, MIN_KEY, ROW, WINDOW, Grouping
from .._kernels.kinds import GroupBy, Score
from .base import Reducer, Reduction

FIRST_SORT = 1 << 11  # entries that the first round may sort
LATER_SORT = 1 << 15  # entries that a later round may sort
SORT_PER_GROUP = 8  # or this many for each open group, if that is more
MOST_BINS = 1 << 16  # in a round, besides the fewest that each group gets
MOST_BINS_PER_GROUP = 2048  # on average
FEWEST_BINS_PER_GROUP = 4
ENTRIES_PER_BIN = 16  # of those that the quotas take
SLOT_BYTES = 24  # of a bin; a heap's slot is smaller
BELOW_ALL_SCORES = -1.99  # and near enough to them that the difference of two keys fits in an int64
_NO_STARTS = np.empty(0, np.int64)
_NO_COLUMNS = np.empty(0, np.int32)
_NO_TABLE = np.empty((0, 0), np.int32)


def key_of(score: float) -> int:
    """Return an integer that orders as the score does."""
    bits = int(np.float64(score + 0.0).view(np.int64))  # adding 0 turns -0.0 into 0.0
    return bits ^ MAX_KEY if bits < 0 else bits


def scores_from_keys(keys: np.ndarray) -> np.ndarray:
    """Return the scores for which these keys stand."""
    return (keys ^ ((keys >> 63) & MAX_KEY)).view(np.float64)


def by_class(n_classes: int) -> Grouping:
    """Return a grouping with a group for each label, scored by the label's probability."""
    return Grouping(GroupBy.CLASS.value, Score.SELF_CONFIDENCE.value, n_classes, _NO_STARTS, _NO_COLUMNS, _NO_TABLE)


def as_one_group(score: Score) -> Grouping:
    """Return a grouping that puts all rows in one group."""
    return Grouping(GroupBy.ALL.value, score.value, 1, _NO_STARTS, _NO_COLUMNS, _NO_TABLE)


def by_tag(n_tags: int, score: Score) -> Grouping:
    """Return a grouping with a group for each tag."""
    return Grouping(GroupBy.TAG.value, score.value, n_tags, _NO_STARTS, _NO_COLUMNS, _NO_TABLE)


def by_cell(labels: np.ndarray, columns: np.ndarray, n_classes: int) -> Grouping:
    """Return a grouping with a group for each of these cells, scored by margin. They must be in row-major order."""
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
        """Return a search for the `quotas[g]` lowest entries of each group, among scores up to `high`.

        `low` only guides the first histogram.
        """
        windows = np.empty(len(quotas) + 1, WINDOW)
        # The fields are low, high, first_row, last_row, need and after.
        windows[:] = (key_of(BELOW_ALL_SCORES), key_of(high), MIN_KEY, MAX_KEY, 0, MAX_KEY)
        windows["need"][:-1] = quotas
        is_closed = windows["need"] == 0
        windows["low"][is_closed] = MAX_KEY
        windows["high"][is_closed] = MIN_KEY
        return cls(extract, grouping, windows, sortable=FIRST_SORT, score_range=(low, high))

    @property
    def is_open(self) -> np.ndarray:
        """Whether each group's cut is still sought."""
        return self.windows["low"] <= self.windows["high"]

    @property
    def done(self) -> bool:
        return not self.is_open.any()

    @property
    def cuts(self) -> np.ndarray:
        """The last (key, row) that each group takes. The row is a bound only where the cut splits a tie."""
        found = np.empty((len(self.windows), 2), np.int64)
        found[:, KEY] = self.windows["high"]
        found[:, ROW] = self.windows["last_row"]
        found[self.windows["after"] > self.windows["high"], ROW] = MAX_KEY
        return found

    @property
    def shortfalls(self) -> np.ndarray:
        """By how many entries each group's quota was not met."""
        return self.windows["need"][:-1]

    def next_round(self, n_rows: int) -> Reduction[CutSearch]:
        """Return the next pass: a partial sort if few entries are still needed, and otherwise histograms."""
        is_open = self.is_open[:-1]
        needs = self.shortfalls * is_open
        if needs.sum() <= max(self.sortable, SORT_PER_GROUP * np.count_nonzero(is_open)):
            return _PartialSort(self, needs + is_open)  # one slot more, to see whether the cut splits a tie
        return _Histograms(self, needs, n_rows)


def find_cuts(engine: Reducer, *searches: CutSearch, first: Sequence[Reduction[None]] = ()) -> list[CutSearch]:
    """Run the searches to their ends, in passes that they share. The first pass makes the `first` reductions too."""
    found = list(searches)
    n_rows = engine.overview.n_rows
    while unfinished := [index for index, search in enumerate(found) if not search.done]:
        rounds = [found[index].next_round(n_rows) for index in unfinished]
        advanced = engine.reduce(*first, *rounds)[len(first) :]
        for index, search in zip(unfinished, advanced, strict=True):
            assert search is not None
            found[index] = search
        first = ()
    return found


class _Round(Reduction[CutSearch]):
    """One pass of a search.

    Each group has some slots, from `starts[group]` on. Each thread has its own copy of them until they are merged.
    """

    empty_slot: tuple[int, ...]
    merge_kernel: Kernel

    def __init__(self, search: CutSearch, sizes: np.ndarray) -> None:
        self._search = search
        self._starts = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=self._starts[1:])
        self._slots: np.ndarray | None = None

    def _blank(self, n_threads: int) -> np.ndarray:
        return np.tile(np.array(self.empty_slot), (n_threads, self._starts[-1], 1))

    def _fill(self, kernel: Kernel, block: OpenBlock, *plan: object) -> OpenBlock:
        """Run a kernel that puts the block's entries into the slots. `plan` is its arguments before the slots."""
        if self._slots is None:
            self._slots = self._blank(threads_for_state(block, SLOT_BYTES * int(self._starts[-1])))
        search = self._search
        n_threads = min(len(self._slots), block.n_threads)
        for entries in block.batches(search.extract):
            kernel.across(n_threads, entries, search.grouping, block.numbering, search.windows, *plan, self._slots)
        return block

    def _merged_slots(self) -> np.ndarray:
        """Merge the threads' slots, and return them with a first axis of length 1."""
        if self._slots is None:
            self._slots = self._blank(1)
        elif len(self._slots) > 1:
            self.merge_kernel.across(len(self._slots), self._starts, self._slots[0], self._slots[1:])
            self._slots = self._slots[:1].copy()
        return self._slots

    def __getstate__(self) -> dict[str, object]:
        if self._slots is not None:
            self._merged_slots()  # so that one copy is sent, and not one for each thread
        return vars(self)

    def merge(self, other: Self) -> None:
        if other._slots is not None:
            self._slots = self._merged_slots().copy()  # unpickled, it may be read-only
            self.merge_kernel.across(1, self._starts, self._slots[0], other._merged_slots())


class _PartialSort(_Round):
    """The last round: a heap for each group keeps its lowest pairs."""

    empty_slot = (MAX_KEY, MAX_KEY)  # key and row
    merge_kernel = cuts.merge_heaps

    def add(self, block: OpenBlock) -> OpenBlock:
        return self._fill(cuts.fill_heaps, block, self._starts)

    def finish(self) -> CutSearch:
        windows = self._search.windows.copy()
        n_repeated = cuts.settle(windows, self._starts, self._merged_slots()[0])
        if n_repeated and self._search.splits_ties:
            raise InputError(
                "Two rows have the same number, so their tie cannot be broken. "
                "Give each batch its own first_row, and each row its own id."
            )
        return self._search._replace(windows=windows)


class _Histograms(_Round):
    """A round that bins each window: by score or, once all of its scores are equal, by row."""

    empty_slot = (0, MAX_KEY, MIN_KEY)  # count, least and greatest
    merge_kernel = cuts.merge_bins

    def __init__(self, search: CutSearch, needs: np.ndarray, n_rows: int) -> None:
        is_open = needs > 0
        total = int(needs.sum())
        n_bins = min(total // ENTRIES_PER_BIN, MOST_BINS_PER_GROUP * int(np.count_nonzero(is_open)), MOST_BINS)
        sizes = (FEWEST_BINS_PER_GROUP + needs * (n_bins / total)).astype(np.int64) * is_open
        super().__init__(search, sizes)
        if search.score_range:
            low, high = search.score_range
            origins = np.array(low)
            lengths = np.array(max(high - low, 1e-9))
        else:
            # The bins span a window's keys, counted from its lowest, or its rows if all of its keys are equal.
            windows = search.windows[:-1]
            is_tied = windows["low"] == windows["high"]
            is_unbounded = windows["first_row"] == MIN_KEY
            first_rows = np.where(is_unbounded, 0.0, windows["first_row"])
            last_rows = np.where(is_unbounded, float(n_rows), windows["last_row"])
            origins = first_rows * is_tied
            lengths = np.where(is_tied, last_rows - first_rows, (windows["high"] - windows["low"]) * is_open) + 1.0
        self._binning = np.zeros(len(needs), BINNING)
        self._binning["start"] = self._starts[:-1]
        self._binning["last"] = sizes - 1
        self._binning["origin"] = origins
        self._binning["scale"] = sizes / lengths

    def add(self, block: OpenBlock) -> OpenBlock:
        by_score = self._search.score_range is not None
        return self._fill(cuts.fill_bins, block, self._binning, by_score)

    def finish(self) -> CutSearch:
        return self.narrowed(self._search)

    def narrowed(self, search: CutSearch) -> CutSearch:
        """Return the search with each window shrunk to the bin that holds its cut."""
        windows = search.windows.copy()
        has_narrowed = cuts.narrow(windows, self._binning, self._merged_slots()[0])
        if not search.splits_ties:  # a window with one score left is done
            windows["low"][windows["low"] == windows["high"]] = MAX_KEY
        # If nothing narrowed, as when rows share a number, only a sort can end the search.
        sortable = LATER_SORT if has_narrowed else np.inf
        return search._replace(windows=windows, sortable=sortable, score_range=None)


class EarlyHistograms(Reduction["EarlyHistograms"]):
    """A first round that is made before the quotas are known, in an earlier pass. Each group gets as many bins."""

    def __init__(self, extract: Extract, grouping: Grouping, low: float, high: float, n_rows: int) -> None:
        self.grouping = grouping
        self._start = partial(CutSearch.start, extract, grouping, low=low, high=high)
        guesses = np.full(grouping.n_groups, n_rows // grouping.n_groups + 1)
        self._round = _Histograms(self._start(guesses), guesses, n_rows)

    def add(self, block: OpenBlock) -> OpenBlock:
        return self._round.add(block)

    def merge(self, other: Self) -> None:
        self._round.merge(other._round)

    def finish(self) -> Self:
        return self

    def search(self, quotas: np.ndarray) -> CutSearch:
        """Return the search for these quotas, as it would stand after its first round."""
        return self._round.narrowed(self._start(quotas))
