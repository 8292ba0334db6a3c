"""Flags as many suspects as have a confident argmax, the lowest label probability first."""

from .._kernels.entries import BEST, SUSPECT
from .._kernels.kinds import Score
from .._map.flagger import Flagger
from .._reduce.base import Reducer
from .._reduce.cut_search import CutSearch, find_cuts
from .._reduce.joint import Joint
from .shared import MethodSettings, count_over_classes, flagger_of, over_classes, rule_of


def flagger(engine: Reducer, joint: Joint, settings: MethodSettings) -> Flagger:
    n_confident = count_over_classes(engine, joint, SUSPECT, confident=True)
    quotas = (n_confident * settings.frac_noise).astype(int)
    grouping = over_classes(joint, Score.SELF_CONFIDENCE)._replace(marks=BEST | SUSPECT)
    search = CutSearch.start(joint.close_rows, grouping, quotas, low=0.0, high=joint.highest_suspect)
    [search] = find_cuts(engine, search)
    return flagger_of(settings, joint.close_rows, SUSPECT, [rule_of(search)])
