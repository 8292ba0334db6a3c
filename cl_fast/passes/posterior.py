"""The `posterior` method: a score for each row from the noise matrix, and a count of rows to flag."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..kernels import posterior, scan
from ..kernels.flags import ISSUE
from ..kernels.posterior import N_BINS, N_HIDDEN, N_PLAUSIBLE, Noise
from ..sources.blocks import Block
from ..sources.matrices import float_size
from .base import Pass
from .counts import LARGEST_WEIGHT, Counts, ratio
from .flagging import Flagger, in_row_order
from .gathering import PADDING, Gatherer, drain
from .joint import Joint
from .search import by_cell

PROFILE_CLASSES = 256  # more classes than this share their profiles
CLEAREST, TYPICAL = (0.8, 1.0), (0.4, 0.6)  # ranges of rank by confidence, within each predicted class


def _noise_of(counts: Counts) -> Noise:
    rates = counts.cells / np.maximum(counts.diagonal, counts.true_sizes / LARGEST_WEIGHT)[counts.columns]
    cells = by_cell(counts.labels, counts.columns, len(counts.diagonal))
    return Noise(cells, np.append(rates, 0.0), counts.by_class(counts.labels, rates).astype(np.float64))


def _blank(lanes: int, n_classes: int) -> list[np.ndarray]:
    classes = min(1 << (n_classes - 1).bit_length(), PROFILE_CLASSES)
    return [np.zeros((lanes, classes, N_BINS, 2), np.int64), np.zeros((lanes, n_classes + PADDING), np.int64)]


class WeighedRows(Gatherer):
    """The candidates, or with `everyone` all rows, as issues."""

    def __init__(self, noise: Noise, everyone: bool = False) -> None:
        super().__init__()
        self.noise, self.everyone = noise, everyone

    def _gather(self, block: Block) -> Iterator[np.ndarray]:
        return self.weigh(block, _blank(block.lanes, block.source.n_classes))

    def weigh(self, block: Block, counters: list[np.ndarray]) -> Iterator[np.ndarray]:
        rows = block.above(scan.CLOSE).rows
        arguments = rows, self.noise, self.everyone, *counters, scan.width_hint(rows)

        def run(cursor: np.ndarray, buffers: np.ndarray) -> None:
            posterior.weigh.across(block.lanes, cursor, buffers, *arguments)

        return drain(block, block.lanes, ISSUE[float_size(rows)], rows.n_rows, 1, run)


class PosteriorFlagger(Flagger):
    def __init__(self, joint: Joint, counts: Counts) -> None:
        super().__init__(joint)
        self.candidates = WeighedRows(_noise_of(counts))

    def _issues(self, block: Block) -> np.ndarray:
        return in_row_order(list(self.candidates.batches(block)))

    def scored(self, block: Block) -> np.ndarray:
        return in_row_order(list(WeighedRows(self.candidates.noise, everyone=True)._gather(block)))


class Census(Pass):
    """Weighs every row, and counts how often the model disagrees at each level of its confidence."""

    def __init__(self, flagger: PosteriorFlagger, counts: Counts) -> None:
        self.n_classes, self._candidates, self.done = flagger.n_classes, flagger.candidates, False
        self._joint_errors = int(counts.cells.sum())
        self._counters = _blank(0, self.n_classes)

    def add(self, block: Block) -> None:
        if len(self._counters[0]) < block.lanes:
            self._join(_blank(block.lanes - len(self._counters[0]), self.n_classes))
        key = self._candidates.token, block.start
        for _ in block.scratch.keep(key, self._candidates.weigh(block, self._counters)):
            pass

    def _join(self, counters: list[np.ndarray]) -> None:
        self._counters = [np.concatenate(pair) for pair in zip(self._counters, counters, strict=True)]

    def _settings(self) -> tuple[Any, ...]:
        return (self._candidates.noise.rates,)

    def _fold(self) -> None:
        self._counters = [lanes.sum(axis=0, keepdims=True) if len(lanes) else lanes for lanes in self._counters]

    def _absorb(self, other: "Census") -> None:
        self._join(other._counters)

    def advance(self) -> None:
        self._profile, self._counts = (lanes.sum(axis=0) for lanes in self._counters)
        self.done = True

    @property
    def class_candidates(self) -> np.ndarray:
        return self._counts[2 : 2 + self.n_classes]

    def _suspects_if_all_were(self, ranks: tuple[float, float]) -> int:
        """The suspects that there would be, if all rows disagreed as often as those in this range of ranks."""
        sizes = self._profile.sum(axis=2)
        ends = sizes.cumsum(axis=1)
        low, high = (rank * ends[:, -1:] for rank in ranks)
        inside = np.maximum(np.minimum(ends, high) - np.maximum(ends - sizes, low), 0)
        shares = (ratio(inside, sizes) * self._profile[..., 1] * 1024).astype(np.int64)  # an exact sum
        return round(int(shares.sum()) / 1024 / (ranks[1] - ranks[0]))

    @property
    def n_errors(self) -> int:
        clearest, typical = self._suspects_if_all_were(CLEAREST), self._suspects_if_all_were(TYPICAL)
        suspects = int(self._profile[..., 1].sum())
        # A fifth of a small data set is mostly chance: within its sampling error, it yields to the joint's estimate.
        gap, variance = self._joint_errors - typical, 5 * typical * (1 - typical / max(int(self._profile.sum()), 1))
        steadied = typical + int(gap * min(2 * variance / max(gap * gap, 1), 1))
        seen = min(steadied, max(self._joint_errors, int(self._counts[N_PLAUSIBLE])), suspects)
        # Noise that depends on the class alone strikes clear rows as often as typical ones; a model's mistakes do not.
        trust = min(max(4 * clearest / max(typical, 1) - 2, 0), 1)
        among_hard_rows = max(min(self._joint_errors, suspects) - seen, 0)
        return seen + int(trust * int(self._counts[N_HIDDEN]) + (1 - trust) * among_hard_rows)
