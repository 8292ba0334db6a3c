"""The ways to choose which rows to flag. A method is a file with a function `flagger`, and a line in METHODS."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from .._digest.close_rows import CloseRows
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
    """A way to choose the rows to flag, and what the rest of an audit needs to know of it."""

    flagger: Callable[[Reducer, Joint, MethodSettings], Flagger]
    rank_by: tuple[RankBy, ...] = ("normalized_margin", "self_confidence")  # the first is the default
    has_quotas: bool = False  # which come from the joint, or from the user
    # Gives a reduction that shares the joint's pass, if that saves the method one of its own.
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


def checked(settings: MethodSettings) -> MethodSettings:
    """Return the settings with the method's default score filled in. Refuse an unknown method, or a score it lacks."""
    require_choice("method", settings.method, METHODS)
    scores = METHODS[settings.method].rank_by
    if settings.rank_by is None:
        return replace(settings, rank_by=scores[0])
    require_choice("rank_by", settings.rank_by, scores)
    return settings


def unlimited(engine: Reducer, joint: Joint, settings: MethodSettings) -> Flagger:
    """Run the method's passes for checked settings, and return a flagger that takes no notice of `top`."""
    flagger = METHODS[settings.method].flagger(engine, joint, settings)
    if settings.max_score is None:
        return flagger
    return Flagger(ScoreCriterion(flagger.scorer, settings.max_score), flagger.scorer)


def within_top(engine: Reducer, joint: Joint, settings: MethodSettings, flagger: Flagger) -> Flagger:
    """Return the flagger, limited to its `top` worst rows if the settings have a limit."""
    if settings.top is None:
        return flagger
    return keep_worst(engine, flagger, [min(settings.top, joint.n_rows)])


def select(engine: Reducer, joint: Joint, settings: MethodSettings) -> Flagger:
    """Run all passes that checked settings need, and return the flagger."""
    return within_top(engine, joint, settings, unlimited(engine, joint, settings))
