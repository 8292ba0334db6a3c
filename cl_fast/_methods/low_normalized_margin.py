"""Flags as many rows as `confident_learning` does, the lowest normalized margin first."""

from .._kernels.kinds import Score
from .._map.flagger import Flagger
from .._reduce.base import Reducer
from .._reduce.cut_search import CutSearch, find_cuts
from .._reduce.joint import Joint
from .shared import MethodSettings, count_errors, flagger_of, over_classes, rule_of


def flagger(engine: Reducer, joint: Joint, settings: MethodSettings) -> Flagger:
    # There are no more errors than suspects, and those all score below a half, so the close rows hold the lowest.
    grouping = over_classes(joint, Score.NORMALIZED_MARGIN)
    search = CutSearch.start(joint.close_rows, grouping, count_errors(engine, joint), low=0.0, high=0.5)
    [search] = find_cuts(engine, search)
    return flagger_of(settings, joint.close_rows, 0, [rule_of(search)])  # no marks: a row need not be a suspect
