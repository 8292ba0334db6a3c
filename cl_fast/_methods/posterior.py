"""Scores each row by the noise that would explain its label, and estimates how many to flag. See docs/method.md."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from .._digest.digest import OpenBlock
from .._digest.extracts import PADDING, in_batches
from .._kernels import posterior, scan
from .._kernels.posterior import N_BINS, N_HIDDEN, N_PLAUSIBLE, Noise
from .._kernels.rules import ISSUE
from .._map.flagger import Finder, Flagger, in_row_order
from .._map.scorer import Scorer
from .._read.matrices import float_size
from .._reduce.base import Reducer, Reduction
from .._reduce.counts import LARGEST_WEIGHT, Counts, ratio
from .._reduce.cut_search import by_cell
from .._reduce.joint import Joint
from .selection import Selection, keep_worst

PROFILE_CLASSES = 256  # more classes than this share their profiles
CLEAREST, TYPICAL = (0.8, 1.0), (0.4, 0.6)  # ranges of rank by confidence, within each predicted class


def flagger(engine: Reducer, joint: Joint, selection: Selection) -> Flagger:
    counts = selection.counts or joint.calibrated
    weigher = Weigher(counts)
    [profile] = engine.reduce(CountDisagreement(weigher))
    flagger, spare = Flagger(weigher, weigher), selection.spare_rows(joint)
    if (profile.class_candidates > spare).any():
        flagger = keep_worst(engine, flagger, np.minimum(profile.class_candidates, spare))
    return keep_worst(engine, flagger, [int(profile.n_errors(int(counts.cells.sum())) * selection.frac_noise)])


class Counters(NamedTuple):
    """What the kernel counts as it weighs, for each thread."""

    profile: np.ndarray  # rows by predicted class, confidence, and whether they are suspects
    counts: np.ndarray  # N_PLAUSIBLE, N_HIDDEN, and then the candidates of each class

    @classmethod
    def blank(cls, n_threads: int, n_classes: int) -> "Counters":
        classes = min(1 << (n_classes - 1).bit_length(), PROFILE_CLASSES)
        profile = np.zeros((n_threads, classes, N_BINS, 2), np.int64)
        return cls(profile, np.zeros((n_threads, n_classes + PADDING), np.int64))


class Weigher(Finder, Scorer):
    """Its extract is the candidates, as issues."""

    name = "weighed rows"

    def __init__(self, counts: Counts) -> None:
        self.n_classes = len(counts.diagonal)
        rates = counts.cells / np.maximum(counts.diagonal, counts.true_sizes / LARGEST_WEIGHT)[counts.columns]
        row_sums = counts.sum_by_class(counts.labels, rates).astype(np.float64)
        self._noise = Noise(by_cell(counts.labels, counts.columns, self.n_classes), np.append(rates, 0.0), row_sums)

    def gather(
        self, block: OpenBlock, counters: Counters | None = None, everyone: bool = False
    ) -> Iterator[np.ndarray]:
        rows = block.above(scan.CLOSE).rows
        counters = counters or Counters.blank(block.n_threads, self.n_classes)
        arguments = rows, self._noise, everyone, *counters, scan.width_hint(rows)

        def run(cursor: np.ndarray, buffers: np.ndarray) -> None:
            posterior.weigh.across(block.n_threads, cursor, buffers, *arguments)

        return in_batches(block, block.n_threads, ISSUE[float_size(rows)], rows.n_rows, 1, run)

    def issues(self, block: OpenBlock) -> np.ndarray:
        return in_row_order(list(block.batches(self)))

    def fill(self, block: OpenBlock, scores: np.ndarray) -> None:
        scores[:] = np.nan
        for weighed in self.gather(block, everyone=True):
            scores[weighed["row"]] = weighed["score"]


class Disagreement(NamedTuple):
    """How often the model disagrees with the labels, at each level of its confidence."""

    profile: np.ndarray
    n_plausible: int
    n_hidden: int
    class_candidates: np.ndarray

    def _suspects_if_all_were(self, ranks: tuple[float, float]) -> int:
        """The suspects that there would be, if all rows disagreed as often as those in this range of ranks."""
        sizes = self.profile.sum(axis=2)
        ends = sizes.cumsum(axis=1)
        low, high = (rank * ends[:, -1:] for rank in ranks)
        inside = np.maximum(np.minimum(ends, high) - np.maximum(ends - sizes, low), 0)
        shares = (ratio(inside, sizes) * self.profile[..., 1] * 1024).astype(np.int64)  # an exact sum
        return round(int(shares.sum()) / 1024 / (ranks[1] - ranks[0]))

    def n_errors(self, joint_errors: int) -> int:
        clearest, typical = self._suspects_if_all_were(CLEAREST), self._suspects_if_all_were(TYPICAL)
        suspects = int(self.profile[..., 1].sum())
        # A fifth of a small data set is mostly chance: within its sampling error, it yields to the joint's estimate.
        gap, variance = joint_errors - typical, 5 * typical * (1 - typical / max(int(self.profile.sum()), 1))
        steadied = typical + int(gap * min(2 * variance / max(gap * gap, 1), 1))
        seen = min(steadied, max(joint_errors, self.n_plausible), suspects)
        # Noise that depends on the class alone strikes clear rows as often as typical ones; a model's mistakes do not.
        trust = min(max(4 * clearest / max(typical, 1) - 2, 0), 1)
        among_hard_rows = max(min(joint_errors, suspects) - seen, 0)
        return seen + int(trust * self.n_hidden + (1 - trust) * among_hard_rows)


class CountDisagreement(Reduction[Disagreement]):
    """Weighs every row. The digest gains the candidates."""

    extends_digest = True

    def __init__(self, weigher: Weigher) -> None:
        self._weigher, self._counters = weigher, Counters.blank(0, weigher.n_classes)

    def _join(self, more: Counters) -> None:
        self._counters = Counters(*map(np.concatenate, zip(self._counters, more, strict=True)))

    def add(self, block: OpenBlock) -> OpenBlock:
        if (missing := block.n_threads - len(self._counters.counts)) > 0:
            self._join(Counters.blank(missing, self._weigher.n_classes))
        return block.keeping(self._weigher.name, self._weigher.gather(block, self._counters))

    def merge(self, other: Self) -> None:
        self._join(other._counters)
        self._counters = Counters(*(each.sum(axis=0, keepdims=True) for each in self._counters))

    def finish(self) -> Disagreement:
        profile, counts = (each.sum(axis=0) for each in self._counters)
        return Disagreement(
            profile, int(counts[N_PLAUSIBLE]), int(counts[N_HIDDEN]), counts[2 : 2 + self._weigher.n_classes]
        )
