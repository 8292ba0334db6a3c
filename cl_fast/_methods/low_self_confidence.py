"""Flags as many rows as `confident_learning` does, the lowest label probability first."""

from .._digest.extracts import LabelRows
from .._kernels.kinds import Score
from .._map.flagger import Flagger
from .._reduce.base import Keep, Reducer
from .._reduce.cut_search import CutSearch, as_one_group, find_cuts
from .._reduce.joint import Joint
from .selection import Selection, flagger_of, rule_of


def flagger(engine: Reducer, joint: Joint, selection: Selection) -> Flagger:
    # There are no more errors than suspects, so no row that scores above every suspect is among the lowest.
    rows = LabelRows.up_to(joint.highest_suspect, len(joint.thresholds), rivals=True)
    search = CutSearch.start(rows, as_one_group(Score.SELF_CONFIDENCE), [joint.n_errors], 0.0, joint.highest_suspect)
    [search] = find_cuts(engine, search, first=[Keep(rows)])
    return flagger_of(selection, rows, 0, [rule_of(search)])
