"""Finds the cut of each group in a few rounds: histograms narrow it, and a partial sort makes it exact."""

from typing import Any, Self

import numpy as np

from ..errors import InputError
from ..kernels import cuts
from ..kernels.cuts import BINNING, HIGHEST, LOWEST, WINDOW, Grouping
from ..sources.blocks import Block
from .base import Pass
from .gathering import Gatherer, JointLanes, lanes_for

FIRST_SORT, LATER_SORT = 1 << 11, 1 << 15  # entries that a round may sort, unless there are many groups
MOST_BINS = 1 << 16
_NONE = np.empty(0, np.int64), np.empty(0, np.int32), np.empty((0, 0), np.int32)


def key_of(score: float) -> int:
    bits = int(np.float64(score).view(np.int64))
    return bits ^ HIGHEST if bits < 0 else bits


def scores_of(keys: np.ndarray) -> np.ndarray:
    return (keys ^ ((keys >> 63) & HIGHEST)).view(np.float64)


def by_class(n_classes: int) -> Grouping:
    return Grouping(cuts.BY_CLASS, cuts.SELF_CONFIDENCE, n_classes, *_NONE)


def together(score: int) -> Grouping:
    return Grouping(cuts.TOGETHER, score, 1, *_NONE)


def by_cell(labels: np.ndarray, columns: np.ndarray, n_classes: int) -> Grouping:
    """A group for each of these cells, which are in row-major order."""
    table = _NONE[2]
    if n_classes <= JointLanes.TABLE_CLASSES:
        table = np.full((n_classes, n_classes), len(labels), np.int32)
        table[labels, columns] = np.arange(len(labels))
    starts = labels.searchsorted(np.arange(n_classes + 1))
    return Grouping(cuts.BY_CELL, cuts.MARGIN, len(labels), starts, columns.astype(np.int32), table)


class CutSearch(Pass):
    """Seeks, among scores up to `high`, the `quotas[g]` lowest (score, row) pairs of each group.

    The state grows with the number of groups, never with the number of rows. `low` only guides the first histogram.
    """

    def __init__(
        self, gatherer: Gatherer, grouping: Grouping, quotas: np.ndarray, low: float, high: float, n_rows: int
    ) -> None:
        self.gatherer, self.grouping, self.n_rows = gatherer, grouping, n_rows
        self.windows = np.empty(len(quotas) + 1, WINDOW)
        fields = self._fields
        fields[:] = key_of(-1.99), key_of(high), LOWEST, HIGHEST, 0, HIGHEST
        fields[:-1, 4] = quotas
        fields[fields[:, 4] == 0, :2] = HIGHEST, LOWEST
        self.scores: tuple[float, float] | None = (low, high)  # only the first round spreads bins evenly by score
        self._plan(FIRST_SORT)

    @property
    def _fields(self) -> np.ndarray:
        return self.windows.view(np.int64).reshape(len(self.windows), -1)

    def _plan(self, sortable: float) -> None:
        windows = self.windows[:-1]
        is_open = windows["low"] <= windows["high"]
        needs = windows["need"] * is_open
        n_open, total = int(np.count_nonzero(is_open)), int(needs.sum())
        self.done = n_open == 0
        self.state: np.ndarray | None = None
        self.binning = None
        if total <= max(sortable, 8 * n_open):
            self.starts = np.zeros(len(needs) + 1, np.int64)
            np.cumsum(needs + is_open, out=self.starts[1:])
            return
        sizes = (4 + needs * (min(total // 16, 2048 * n_open, MOST_BINS) / total)).astype(np.int64) * is_open
        self.starts = np.concatenate([[0], sizes.cumsum()])
        self.binning = np.zeros(len(needs), BINNING)
        self.binning["start"], self.binning["last"] = self.starts[:-1], sizes - 1
        if self.scores:
            origins, lengths = np.array(self.scores[0]), np.array(max(self.scores[1] - self.scores[0], 1e-9))
        else:
            tied, unbounded = windows["low"] == windows["high"], windows["first_row"] == LOWEST
            first = np.where(unbounded, 0.0, windows["first_row"])
            last = np.where(unbounded, float(self.n_rows), windows["last_row"])
            origins = first * tied
            lengths = np.where(tied, last - first, (windows["high"] - windows["low"]) * is_open) + 1.0
        self.binning["origin"], self.binning["scale"] = origins, sizes / lengths

    def _settings(self) -> tuple[Any, ...]:
        return *self.grouping, self._fields, self.starts

    def _blank(self, lanes: int) -> np.ndarray:
        if self.binning is None:
            return np.full((lanes, self.starts[-1], 2), HIGHEST)
        return np.tile(np.array([0, HIGHEST, LOWEST]), (lanes, self.starts[-1], 1))

    def add(self, block: Block) -> None:
        if self.state is None:
            self.state = self._blank(lanes_for(block, 24 * int(self.starts[-1])))
        lanes, where = min(len(self.state), block.lanes), (self.grouping, block.numbering, self.windows)
        for entries in self.gatherer.batches(block):
            if self.binning is None:
                cuts.fill_heaps.across(lanes, entries, *where, self.starts, self.state)
            else:
                cuts.fill_bins.across(lanes, entries, *where, self.binning, self.scores is not None, self.state)

    def _merge_into_first(self, others: np.ndarray, lanes: int) -> None:
        assert self.state is not None
        if self.binning is None:
            cuts.merge_heaps.across(lanes, self.starts, self.state[0], others)
        else:
            cuts.merge_bins.across(lanes, self.state[0], others)

    def _fold(self) -> None:
        if self.state is not None and len(self.state) > 1:
            self._merge_into_first(self.state[1:], len(self.state))
            self.state = self.state[:1].copy()

    def _absorb(self, other: "CutSearch") -> None:
        if other.state is not None:
            self.state = self._blank(1) if self.state is None else self.state.copy()  # unpickled, it may be read-only
            self._merge_into_first(other.state, 1)

    def advance(self, values_only: bool = False) -> None:
        """Ends a round. With `values_only`, the search stops short of telling tied rows apart."""
        self._fold()
        state = (self._blank(1) if self.state is None else self.state)[0]
        self.windows = self.windows.copy()
        if self.binning is None:
            twins = cuts.settle(self.windows, self.starts, state)
            if twins and not values_only:
                raise InputError(
                    "Two rows have the same number, so their tie cannot be broken. "
                    "Give each batch its own first_row, and each row its own id."
                )
            self.done, self.state = True, None
            return
        narrowed = cuts.narrow(self.windows, self.binning, state)
        if values_only:
            self.windows["low"][self.windows["low"] == self.windows["high"]] = HIGHEST
        self.scores = None
        self._plan(LATER_SORT if narrowed else np.inf)

    @property
    def cuts(self) -> np.ndarray:
        """The last (key, row) that each group takes. The row is a bound only where the cut splits a tie."""
        cuts = self._fields[:, 1:4:2].copy()
        cuts[self.windows["after"] > self.windows["high"], 1] = HIGHEST
        return cuts

    @property
    def shortfalls(self) -> np.ndarray:
        """By how many entries each group's quota was not met."""
        return self.windows["need"][:-1]


class Rounds(Pass):
    """A pass that is made again and again: while not `done`, feed it every row, then call `next_round`."""

    search: CutSearch | None
    n_rows: int
    _seen = 0
    _numbered = True
    _spoilt = 0  # batches that were refused half-way

    @property
    def done(self) -> bool:
        return self.search is None

    def _require(self, done: bool) -> Any:
        if self.done != done:
            state = "needs another round" if done else "is done"
            raise InputError(f"This {type(self).__name__} {state}. Loop `while not done`, then call finish().")
        return self.search

    def add(self, block: Block) -> None:
        self._seen += block.n_rows
        self._require(done=False).add(block)

    def update(self, labels: Any, pred_probs: Any = None, *, first_row: int | None = None, **options: Any) -> Self:
        """Without `first_row`, a batch follows the one before it, and this state cannot be merged."""
        self._numbered &= first_row is not None
        self._spoilt += 1
        super().update(labels, pred_probs, first_row=self._seen if first_row is None else first_row, **options)
        self._spoilt -= 1
        return self

    def _settings(self) -> tuple[Any, ...]:
        return self.n_classes, self.n_rows, *self._require(done=False)._settings()

    def _fold(self) -> None:
        if self.search:
            self.search._fold()

    def _absorb(self, other: "Rounds") -> None:
        if not (self._numbered and other._numbered):
            raise InputError("To merge selection states, give each batch its first_row: ties go to the lower row.")
        self._require(done=False)._absorb(other.search)
        self._seen, self._spoilt = self._seen + other._seen, self._spoilt + other._spoilt

    def next_round(self) -> None:
        search = self._require(done=False)
        if self._spoilt:
            raise InputError("A batch of this round was refused. Start again from the thresholds.")
        if self._seen != self.n_rows:
            raise InputError(f"This round saw {self._seen:,} rows, not {self.n_rows:,}. Each must see every row once.")
        self._seen, self._numbered = 0, True
        self._advance(search)

    def _advance(self, search: CutSearch) -> None:
        raise NotImplementedError
