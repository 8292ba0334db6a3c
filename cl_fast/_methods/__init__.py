"""The ways to choose which rows to flag. A method is a file with a function `flagger`, and a line in METHODS."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from .._digest.extracts import CloseRows
from .._errors import require_choice
from .._map.flagger import Flagger, ScoreCriterion
from .._options import MethodName, RankBy
from .._reduce.base import Reducer
from .._reduce.cut_search import EarlyHistograms
from .._reduce.joint import Joint
from . import (
    both,
    confident_learning,
    low_normalized_margin,
    low_self_confidence,
    posterior,
    predicted_neq_given,
    prune_by_class,
    prune_by_count,
    prune_by_noise_rate,
)
from .shared import MethodSettings, keep_worst


class Method(NamedTuple):
    flagger: Callable[[Reducer, Joint, MethodSettings], Flagger]
    rank_by: tuple[RankBy, ...] = ("normalized_margin", "self_confidence")  # the first is the default
    has_quotas: bool = False  # which come from the joint, or from the user
    bin_early: Callable[[CloseRows, int], EarlyHistograms | None] = lambda close_rows, n_rows: None


METHODS: dict[MethodName, Method] = {
    "prune_by_noise_rate": Method(
        prune_by_noise_rate.flagger, has_quotas=True, bin_early=prune_by_noise_rate.bin_early
    ),
    "prune_by_class": Method(prune_by_class.flagger, has_quotas=True),
    "both": Method(both.flagger, has_quotas=True),
    "confident_learning": Method(confident_learning.flagger),
    "predicted_neq_given": Method(predicted_neq_given.flagger),
    "low_self_confidence": Method(low_self_confidence.flagger, rank_by=("self_confidence", "normalized_margin")),
    "low_normalized_margin": Method(low_normalized_margin.flagger),
    "prune_by_count": Method(prune_by_count.flagger, rank_by=("self_confidence", "normalized_margin")),
    "posterior": Method(posterior.flagger, rank_by=("posterior",)),
}


def checked(selection: MethodSettings) -> MethodSettings:
    """With the method's default score filled in."""
    require_choice("method", selection.method, METHODS)
    scores = METHODS[selection.method].rank_by
    if selection.rank_by is None:
        return replace(selection, rank_by=scores[0])
    require_choice("rank_by", selection.rank_by, scores)
    return selection


def unlimited(engine: Reducer, joint: Joint, selection: MethodSettings) -> Flagger:
    """Runs the passes that a checked selection needs, but for its `top`."""
    flagger = METHODS[selection.method].flagger(engine, joint, selection)
    return (
        flagger
        if selection.max_score is None
        else Flagger(ScoreCriterion(flagger.scorer, selection.max_score), flagger.scorer)
    )


def within_top(engine: Reducer, joint: Joint, selection: MethodSettings, flagger: Flagger) -> Flagger:
    return flagger if selection.top is None else keep_worst(engine, flagger, [min(selection.top, joint.n_rows)])


def select(engine: Reducer, joint: Joint, selection: MethodSettings) -> Flagger:
    return within_top(engine, joint, selection, unlimited(engine, joint, selection))
