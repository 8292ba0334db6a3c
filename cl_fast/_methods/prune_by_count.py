"""Flags as many suspects as have a confident argmax, the lowest label probability first."""

from .._kernels.entries import BEST, SUSPECT
from .._kernels.kinds import Score
from .._map.flagger import Flagger
from .._reduce.base import Reducer
from .._reduce.cut_search import CutSearch, find_cuts
from .._reduce.joint import Joint
from .shared import MethodSettings, count_over_classes, flagger_of, over_classes, rule_of


def flagger(engine: Reducer, joint: Joint, selection: MethodSettings) -> Flagger:
    quotas = (count_over_classes(engine, joint, SUSPECT, confident=True) * selection.frac_noise).astype(int)
    grouping = over_classes(joint, Score.SELF_CONFIDENCE)._replace(marks=BEST | SUSPECT)
    [search] = find_cuts(engine, CutSearch.start(joint.close_rows, grouping, quotas, 0.0, joint.highest_suspect))
    return flagger_of(selection, joint.close_rows, SUSPECT, [rule_of(search)])
