"""Scores each row by the noise that would explain its label, and estimates how many to flag. See docs/method.md."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from .._digest.batches import PADDING, in_batches
from .._digest.digest import OpenBlock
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
# Ranges of rank by confidence, within each predicted class.
CLEAREST = (0.8, 1.0)
TYPICAL = (0.4, 0.6)
LOWEST_CUT = 0.5  # the score of a label whose whole probability is explained by noise
FIXED_POINT = 1024  # shares of rows are summed as whole multiples of 1 / this, which is exact


def posterior_scorer(engine: Reducer, joint: Joint) -> PosteriorScorer:
    """Count the confusion matrix, and return the scorer that takes its noise rates from it."""
    [confusion] = engine.reduce(CountConfusion(joint))
    return PosteriorScorer(confusion)


def flagger(engine: Reducer, joint: Joint, settings: MethodSettings) -> Flagger:
    scorer = posterior_scorer(engine, joint)
    [counted] = engine.reduce(CountDisagreement(scorer))
    flagger = Flagger(criterion=scorer, scorer=scorer)
    spare = settings.spare_rows(joint)
    if (counted.by_class > spare).any():
        flagger = keep_worst(engine, flagger, np.minimum(counted.by_class, spare))
    counts = settings.counts_in(joint)
    n_flags = _count_flags(counted, joint_errors=int(counts.cells.sum()))
    return keep_worst(engine, flagger, [int(n_flags * settings.frac_noise)])


class PosteriorCounters(NamedTuple):
    """What the kernel counts as it scores. Until they are summed, each array has a first axis for the threads."""

    profile: np.ndarray  # rows by predicted class, confidence, and whether they are suspects
    by_score: np.ndarray  # candidates by their score
    by_class: np.ndarray  # candidates by their label

    @classmethod
    def blank(cls, n_threads: int, n_classes: int) -> PosteriorCounters:
        n_profiles = min(1 << (n_classes - 1).bit_length(), PROFILE_CLASSES)  # the kernel needs a power of two
        return cls(
            profile=np.zeros((n_threads, n_profiles, CONFIDENCE_BINS, 2), np.int64),
            by_score=np.zeros((n_threads, SCORE_BINS), np.int64),
            by_class=np.zeros((n_threads, n_classes + PADDING), np.int64),
        )


def _suspects_if_all_were(profile: np.ndarray, ranks: tuple[float, float]) -> int:
    """Return how many suspects there would be, if all rows disagreed as often as those in this range of ranks."""
    low_rank, high_rank = ranks
    sizes = profile.sum(axis=2)
    ends = sizes.cumsum(axis=1)
    class_sizes = ends[:, -1:]
    # Of each bin of confidence, the rows whose rank lies in the range.
    inside = np.maximum(np.minimum(ends, high_rank * class_sizes) - np.maximum(ends - sizes, low_rank * class_sizes), 0)
    suspects = (ratio(inside, sizes) * profile[..., 1] * FIXED_POINT).astype(np.int64)
    return round(int(suspects.sum()) / FIXED_POINT / (high_rank - low_rank))


def _count_flags(counted: PosteriorCounters, joint_errors: int) -> int:
    """Return an estimate of how many labels are wrong. `joint_errors` is the estimate of the joint."""
    clearest = _suspects_if_all_were(counted.profile, CLEAREST)
    typical = _suspects_if_all_were(counted.profile, TYPICAL)
    # Noise that depends on the class alone strikes clear rows as often as typical ones; a model's mistakes do not.
    evenness = min(clearest / max(typical, 1), 1)
    cut = 1 - (1 - LOWEST_CUT) * evenness**2
    below_cut = int(counted.by_score[: int(cut * SCORE_BINS)].sum())
    fewest = min(clearest, typical)  # an unsure model leaves too few rows below any cut
    most = max(joint_errors, min(typical, 3 * clearest), 2 * clearest)  # only clear rows can outvote the joint
    return min(max(below_cut, fewest), most)


class PosteriorScorer(Criterion, Scorer):
    """Scores each row as p / (p + e), where p is its label's probability and e is as much of it as noise explains.

    It is also a criterion that finds the candidates, and the extract that holds them as issues.
    """

    name = "posterior candidates"

    def __init__(self, confusion: Counts) -> None:
        self.n_classes = len(confusion.diagonal)
        agreeing = np.maximum(np.maximum(confusion.diagonal, 1), confusion.true_sizes / LARGEST_WEIGHT)
        rates = confusion.cells / agreeing[confusion.columns]
        row_sums = confusion.sum_by_class(confusion.labels, rates).astype(np.float64)
        cells = by_cell(confusion.labels, confusion.columns, self.n_classes)
        self._noise = Noise(cells, np.append(rates, 0.0), row_sums)

    def gather(
        self, block: OpenBlock, counters: PosteriorCounters | None = None, everyone: bool = False
    ) -> Iterator[np.ndarray]:
        """Yield batches of issues for the candidates, or with `everyone` for all labelled rows. Add to the counters."""
        rows = block.above(scan.CLOSE).rows
        if counters is None:
            counters = PosteriorCounters.blank(block.n_threads, self.n_classes)
        hint = scan.width_hint(rows)

        def run(cursor: np.ndarray, buffers: np.ndarray) -> None:
            posterior.weigh.across(block.n_threads, cursor, buffers, rows, self._noise, everyone, *counters, hint)

        return in_batches(block, block.n_threads, ISSUE[float_size(rows)], rows.n_rows, 1, run)

    def issues(self, block: OpenBlock) -> np.ndarray:
        return in_row_order(list(block.batches(self)))

    def issues_at(self, block: OpenBlock, places: np.ndarray) -> np.ndarray:
        batches = self.gather(block, everyone=True)
        return in_row_order([batch[np.isin(batch["row"], places)] for batch in batches])

    def fill(self, block: OpenBlock, scores: np.ndarray) -> None:
        scores[:] = np.nan
        for batch in self.gather(block, everyone=True):
            scores[batch["row"]] = batch["score"]


class CountDisagreement(Reduction[PosteriorCounters]):
    """Scores every row, and counts the suspects and the candidates. The digest gains the candidates."""

    extends_digest = True

    def __init__(self, scorer: PosteriorScorer) -> None:
        self._scorer = scorer
        self._counters = PosteriorCounters.blank(0, scorer.n_classes)

    def _join(self, more: PosteriorCounters) -> None:
        """Append the counters of more threads."""
        pairs = zip(self._counters, more, strict=True)
        self._counters = PosteriorCounters(*(np.concatenate(pair) for pair in pairs))

    def add(self, block: OpenBlock) -> OpenBlock:
        missing_threads = block.n_threads - len(self._counters.profile)
        if missing_threads > 0:
            self._join(PosteriorCounters.blank(missing_threads, self._scorer.n_classes))
        return block.keeping(self._scorer.name, self._scorer.gather(block, self._counters))

    def merge(self, other: Self) -> None:
        self._join(other._counters)
        self._counters = PosteriorCounters(*(each.sum(axis=0, keepdims=True) for each in self._counters))

    def finish(self) -> PosteriorCounters:
        profile, by_score, by_class = (each.sum(axis=0) for each in self._counters)
        return PosteriorCounters(profile, by_score, by_class[: self._scorer.n_classes])
