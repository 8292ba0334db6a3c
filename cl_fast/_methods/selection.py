"""The settings that methods take, and the steps that several of them share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._digest.digest import Extract
from .._errors import InputError, require_count
from .._kernels.kinds import Score
from .._map.flagger import FlaggedRows, Flagger, Rule, RuleFinder
from .._map.scorer import SCORES, RowScorer
from .._options import MethodName, RankBy
from .._reduce.base import Keep, Reducer
from .._reduce.counts import Counts
from .._reduce.cut_search import CutSearch, as_one_group, by_class, find_cuts
from .._reduce.joint import Joint


@dataclass(frozen=True, eq=False)
class Selection:
    """Which rows to flag. `audit` describes the first five; the last two come from cleanlab's names."""

    method: MethodName = "prune_by_noise_rate"
    frac_noise: float = 1.0
    min_examples_per_class: int = 1
    top: int | None = None
    rank_by: RankBy | None = None
    counts: Counts | None = None  # in place of the calibrated joint
    removals: np.ndarray | None = None  # how many rows each class is to lose

    def __post_init__(self) -> None:
        if not isinstance(self.frac_noise, int | float | np.number) or not 0 < self.frac_noise <= 1:
            raise InputError(f"frac_noise={self.frac_noise!r} is not valid. Pass a number in (0, 1].")
        require_count("min_examples_per_class", self.min_examples_per_class, 0)
        require_count("top", self.top, 0, optional=True)

    def spare_rows(self, joint: Joint) -> np.ndarray:
        """How many rows each class may lose."""
        return np.maximum(joint.class_sizes - int(self.min_examples_per_class), 0)


def flagger_of(selection: Selection, candidates: Extract, marks: int, *rule_lists: list[Rule]) -> Flagger:
    """Flags the candidates that have the marks and pass a rule of each list, and ranks them as the selection says."""
    score = SCORES[str(selection.rank_by)]
    return Flagger(RuleFinder(candidates, marks, score, rule_lists), RowScorer(score))


def rule_of(search: CutSearch, extract: Extract | None = None) -> Rule:
    """The cuts of a search that has ended, for its own extract or another."""
    return Rule(extract or search.extract, search.grouping, search.cuts)


def keep_worst(engine: Reducer, flagger: Flagger, quotas: Sequence[int] | np.ndarray) -> Flagger:
    """Limits the flags to the worst: one number of them, or one for each class."""
    grouping = by_class(len(quotas)) if len(quotas) > 1 else as_one_group(Score.SELF_CONFIDENCE)
    flagged = FlaggedRows(flagger)
    [search] = find_cuts(engine, CutSearch.start(flagged, grouping, quotas, 0.0, 1.5), first=[Keep(flagged)])
    return flagger.limited(search.cuts[:-1])
