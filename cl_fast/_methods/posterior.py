"""Scores each row by the noise that would explain its label, and estimates how many to flag. See docs/method.md."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from .._digest.digest import OpenBlock
from .._digest.extracts import PADDING, in_batches
from .._kernels import posterior, scan
from .._kernels.posterior import CONFIDENCE_BINS, SCORE_BINS, Noise
from .._kernels.rules import ISSUE
from .._map.flagger import Criterion, Flagger, in_row_order
from .._map.scorer import Scorer
from .._read.matrices import float_size
from .._reduce.base import Reducer, Reduction
from .._reduce.counts import LARGEST_WEIGHT, Counts, ratio
from .._reduce.cut_search import by_cell
from .._reduce.entry_counts import CountConfusion
from .._reduce.joint import Joint
from .shared import MethodSettings, keep_worst

PROFILE_CLASSES = 256  # more classes than this share their profiles
CLEAREST, TYPICAL = (0.8, 1.0), (0.4, 0.6)  # ranges of rank by confidence, within each predicted class
LOWEST_CUT = 0.5  # the score of a label whose whole probability is explained by noise


def weigher_of(engine: Reducer, joint: Joint) -> Weigher:
    [confusion] = engine.reduce(CountConfusion(joint))
    return Weigher(confusion)


def flagger(engine: Reducer, joint: Joint, selection: MethodSettings) -> Flagger:
    weigher = weigher_of(engine, joint)
    [counted] = engine.reduce(CountDisagreement(weigher))
    flagger, spare = Flagger(weigher, weigher), selection.spare_rows(joint)
    if (counted.by_class > spare).any():
        flagger = keep_worst(engine, flagger, np.minimum(counted.by_class, spare))
    n_flags = _count_flags(counted, int((selection.counts or joint.calibrated).cells.sum()))
    return keep_worst(engine, flagger, [int(n_flags * selection.frac_noise)])


class Counters(NamedTuple):
    """What the kernel counts as it weighs. Until they are summed, each has a first axis for the threads."""

    profile: np.ndarray  # rows by predicted class, confidence, and whether they are suspects
    by_score: np.ndarray  # candidates
    by_class: np.ndarray

    @classmethod
    def blank(cls, n_threads: int, n_classes: int) -> Counters:
        classes = min(1 << (n_classes - 1).bit_length(), PROFILE_CLASSES)
        shapes = (classes, CONFIDENCE_BINS, 2), (SCORE_BINS,), (n_classes + PADDING,)
        return cls(*(np.zeros((n_threads, *shape), np.int64) for shape in shapes))


def _suspects_if_all_were(profile: np.ndarray, ranks: tuple[float, float]) -> int:
    """The suspects that there would be, if all rows disagreed as often as those in this range of ranks."""
    sizes = profile.sum(axis=2)
    ends = sizes.cumsum(axis=1)
    low, high = (rank * ends[:, -1:] for rank in ranks)
    inside = np.maximum(np.minimum(ends, high) - np.maximum(ends - sizes, low), 0)
    shares = (ratio(inside, sizes) * profile[..., 1] * 1024).astype(np.int64)  # an exact sum
    return round(int(shares.sum()) / 1024 / (ranks[1] - ranks[0]))


def _count_flags(counted: Counters, joint_errors: int) -> int:
    clearest, typical = (_suspects_if_all_were(counted.profile, ranks) for ranks in (CLEAREST, TYPICAL))
    # Noise that depends on the class alone strikes clear rows as often as typical ones; a model's mistakes do not.
    evenness = min(clearest / max(typical, 1), 1)
    cut = 1 - (1 - LOWEST_CUT) * evenness**2
    below_cut = int(counted.by_score[: int(cut * SCORE_BINS)].sum())
    fewest = min(clearest, typical)  # an unsure model leaves too few rows below any cut
    most = max(joint_errors, min(typical, 3 * clearest), 2 * clearest)  # only clear rows can outvote the joint
    return min(max(below_cut, fewest), most)


class Weigher(Criterion, Scorer):
    """Its extract is the candidates, as issues."""

    name = "weighed rows"

    def __init__(self, confusion: Counts) -> None:
        self.n_classes, labels, columns = len(confusion.diagonal), confusion.labels, confusion.columns
        agreeing = np.maximum(np.maximum(confusion.diagonal, 1), confusion.true_sizes / LARGEST_WEIGHT)
        rates = confusion.cells / agreeing[columns]
        row_sums = confusion.sum_by_class(labels, rates).astype(np.float64)
        self._noise = Noise(by_cell(labels, columns, self.n_classes), np.append(rates, 0.0), row_sums)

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

    def issues_at(self, block: OpenBlock, places: np.ndarray) -> np.ndarray:
        return in_row_order([each[np.isin(each["row"], places)] for each in self.gather(block, everyone=True)])

    def fill(self, block: OpenBlock, scores: np.ndarray) -> None:
        scores[:] = np.nan
        for weighed in self.gather(block, everyone=True):
            scores[weighed["row"]] = weighed["score"]


class CountDisagreement(Reduction[Counters]):
    """Weighs every row. The digest gains the candidates."""

    extends_digest = True

    def __init__(self, weigher: Weigher) -> None:
        self._weigher, self._counters = weigher, Counters.blank(0, weigher.n_classes)

    def _join(self, more: Counters) -> None:
        self._counters = Counters(*map(np.concatenate, zip(self._counters, more, strict=True)))

    def add(self, block: OpenBlock) -> OpenBlock:
        if (missing := block.n_threads - len(self._counters.profile)) > 0:
            self._join(Counters.blank(missing, self._weigher.n_classes))
        return block.keeping(self._weigher.name, self._weigher.gather(block, self._counters))

    def merge(self, other: Self) -> None:
        self._join(other._counters)
        self._counters = Counters(*(each.sum(axis=0, keepdims=True) for each in self._counters))

    def finish(self) -> Counters:
        profile, by_score, by_class = (each.sum(axis=0) for each in self._counters)
        return Counters(profile, by_score, by_class[: self._weigher.n_classes])
