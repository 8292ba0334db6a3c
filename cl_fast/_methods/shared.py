"""The settings that methods take, and the steps that several of them share."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from .._digest.digest import Extract
from .._errors import InputError, require_count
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
            raise InputError(f"frac_noise={self.frac_noise!r} is not valid. Pass a number in (0, 1].")
        if not (self.max_score is None or (isinstance(self.max_score, Real) and 0 <= float(self.max_score) <= 1)):
            raise InputError(f"max_score={self.max_score!r} is not valid. Pass a number in [0, 1].")
        require_count("min_examples_per_class", self.min_examples_per_class, 0)
        require_count("top", self.top, 0, optional=True)

    def spare_rows(self, joint: Joint) -> np.ndarray:
        """How many rows each class may lose."""
        return np.maximum(joint.class_sizes - int(self.min_examples_per_class), 0)


def flagger_of(selection: MethodSettings, candidates: Extract, marks: int, *rule_lists: list[Rule]) -> Flagger:
    """Flags the candidates that have the marks and pass a rule of each list, and ranks them as the selection says."""
    score = SCORES[str(selection.rank_by)]
    return Flagger(RuleCriterion(candidates, marks, score, rule_lists), RowScorer(score))


def rule_of(search: CutSearch, extract: Extract | None = None) -> Rule:
    """The cuts of a search that has ended, for its own extract or another."""
    return Rule(extract or search.extract, search.grouping, search.cuts)


def low_rows(joint: Joint, rivals: bool = False) -> Extract:
    """At least the rows whose label probability is no higher than that of every suspect."""
    return joint.close_rows.low_rows(joint.highest_suspect, rivals)


def over_classes(joint: Joint, score: Score) -> Grouping:
    """For a quota that all classes share. Each tag is a problem of its own, and has one."""
    n_problems = joint.close_rows.n_problems
    return by_tag(n_problems, score) if n_problems > 1 else as_one_group(score)


def count_over_classes(engine: Reducer, joint: Joint, marks: int, confident: bool = False) -> np.ndarray:
    """Such quotas, from the rows that `CountMarked` counts."""
    [counts] = engine.reduce(CountMarked(joint, marks, confident))
    return counts.reshape(joint.close_rows.n_problems, -1).sum(axis=1)


def count_errors(engine: Reducer, joint: Joint) -> np.ndarray:
    """The same for the rows that `confident_learning` flags."""
    if joint.close_rows.n_problems == 1:  # which needs no pass
        return np.array([joint.n_errors])
    return count_over_classes(engine, joint, SUSPECT | OFF_DIAGONAL)


def keep_worst(engine: Reducer, flagger: Flagger, quotas: Sequence[int] | np.ndarray) -> Flagger:
    """Limits the flags to the worst: one number of them, or one for each class."""
    grouping = by_class(len(quotas)) if len(quotas) > 1 else as_one_group(Score.SELF_CONFIDENCE)
    flagged = FlaggedRows(flagger)
    [search] = find_cuts(engine, CutSearch.start(flagged, grouping, quotas, 0.0, 1.5), first=[Keep(flagged)])
    return flagger.limited(search.cuts[:-1])
