"""Flags as many rows as `confident_learning` does, the lowest label probability first."""

from .._kernels.kinds import Score
from .._map.flagger import Flagger
from .._reduce.base import Keep, Reducer
from .._reduce.cut_search import CutSearch, find_cuts
from .._reduce.joint import Joint
from .shared import MethodSettings, count_errors, flagger_of, low_rows, over_classes, rule_of


def flagger(engine: Reducer, joint: Joint, settings: MethodSettings) -> Flagger:
    # There are no more errors than suspects, so no row that scores above every suspect is among the lowest.
    rows = low_rows(joint, rivals=True)
    grouping = over_classes(joint, Score.SELF_CONFIDENCE)
    search = CutSearch.start(rows, grouping, count_errors(engine, joint), low=0.0, high=joint.highest_suspect)
    [search] = find_cuts(engine, search, first=[Keep(rows)])
    return flagger_of(settings, rows, 0, [rule_of(search)])  # no marks: a row need not be a suspect
