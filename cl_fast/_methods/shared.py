"""The settings that methods take, and the steps that several of them share."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from .._digest.digest import Extract
from .._errors import InputError, Option, require_count
from .._kernels.cuts import Grouping
from .._kernels.entries import OFF_DIAGONAL, SUSPECT
from .._kernels.kinds import Score
from .._map.flagger import FlaggedRows, Flagger, Rule, RuleCriterion
from .._map.scorer import SCORES, RowScorer
from .._options import MethodName, RankBy
from .._reduce.base import Keep, Reducer
from .._reduce.counts import Counts
from .._reduce.cut_search import CutSearch, as_one_group, by_class, by_tag, find_cuts
from .._reduce.entry_counts import CountMarked
from .._reduce.joint import Joint

ABOVE_ALL_SCORES = 1.5


@dataclass(frozen=True, eq=False)
class MethodSettings:
    """Which rows to flag. `audit` describes the first six; the last two come from cleanlab's names."""

    method: MethodName = "prune_by_noise_rate"
    frac_noise: float = 1.0
    min_examples_per_class: int = 1
    top: int | None = None
    rank_by: RankBy | None = None
    max_score: float | None = None
    counts: Counts | None = None  # in place of the calibrated joint
    removals: np.ndarray | None = None  # how many rows each class is to lose

    def __post_init__(self) -> None:
        if not isinstance(self.frac_noise, int | float | np.number) or not 0 < self.frac_noise <= 1:
            raise InputError(t"{Option('frac_noise')}={self.frac_noise!r} is not valid. Pass a number in (0, 1].")
        if self.max_score is not None and not (isinstance(self.max_score, Real) and 0 <= float(self.max_score) <= 1):
            raise InputError(t"{Option('max_score')}={self.max_score!r} is not valid. Pass a number in [0, 1].")
        require_count("min_examples_per_class", self.min_examples_per_class, 0)
        require_count("top", self.top, 0, optional=True)

    def counts_in(self, joint: Joint) -> Counts:
        """Return the counts to prune by: the user's own, or else the calibrated joint."""
        return self.counts or joint.calibrated

    def spare_rows(self, joint: Joint) -> np.ndarray:
        """Return how many rows each class may lose."""
        return np.maximum(joint.class_sizes - int(self.min_examples_per_class), 0)


def flagger_of(settings: MethodSettings, candidates: Extract, marks: int, *rule_lists: list[Rule]) -> Flagger:
    """Return a flagger of the candidates that have the marks and pass a rule of each list, ranked by `rank_by`."""
    score = SCORES[str(settings.rank_by)]
    return Flagger(RuleCriterion(candidates, marks, score, rule_lists), RowScorer(score))


def rule_of(search: CutSearch, extract: Extract | None = None) -> Rule:
    """Return the cuts of a search that has ended as a rule, for its own extract or another."""
    return Rule(search.extract if extract is None else extract, search.grouping, search.cuts)


def low_rows(joint: Joint, rivals: bool = False) -> Extract:
    """Return an extract with at least the rows whose label probability is no higher than the highest suspect's."""
    return joint.close_rows.low_rows(joint.highest_suspect, rivals)


def over_classes(joint: Joint, score: Score) -> Grouping:
    """Return the grouping for a quota that all classes share. Each tag is a problem of its own, and has one."""
    n_problems = joint.close_rows.n_problems
    return by_tag(n_problems, score) if n_problems > 1 else as_one_group(score)


def count_over_classes(engine: Reducer, joint: Joint, marks: int, confident: bool = False) -> np.ndarray:
    """Return how many rows `CountMarked` counts in each group of `over_classes`. That takes a pass."""
    [counts] = engine.reduce(CountMarked(joint, marks, confident))
    return counts.reshape(joint.close_rows.n_problems, -1).sum(axis=1)


def count_errors(engine: Reducer, joint: Joint) -> np.ndarray:
    """Return how many rows `confident_learning` flags in each group of `over_classes`."""
    if joint.close_rows.n_problems == 1:  # the joint has this count, which saves a pass
        return np.array([joint.n_errors])
    return count_over_classes(engine, joint, SUSPECT | OFF_DIAGONAL)


def keep_worst(engine: Reducer, flagger: Flagger, quotas: Sequence[int] | np.ndarray) -> Flagger:
    """Return the flagger limited to its worst rows: to one quota of them in all, or to a quota for each class."""
    grouping = by_class(len(quotas)) if len(quotas) > 1 else as_one_group(Score.SELF_CONFIDENCE)
    flagged = FlaggedRows(flagger)
    search = CutSearch.start(flagged, grouping, quotas, low=0.0, high=ABOVE_ALL_SCORES)
    [search] = find_cuts(engine, search, first=[Keep(flagged)])
    return flagger.limited(search.cuts[:-1])
