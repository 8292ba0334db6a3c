"""Flags as many rows as `confident_learning` does, the lowest normalized margin first."""

from .._kernels.kinds import Score
from .._map.flagger import Flagger
from .._reduce.base import Reducer
from .._reduce.cut_search import CutSearch, as_one_group, find_cuts
from .._reduce.joint import Joint
from .selection import Selection, flagger_of, rule_of


def flagger(engine: Reducer, joint: Joint, selection: Selection) -> Flagger:
    # There are no more errors than suspects, and those all score below a half, so the close rows hold the lowest.
    search = CutSearch.start(joint.close_rows, as_one_group(Score.NORMALIZED_MARGIN), [joint.n_errors], 0.0, 0.5)
    [search] = find_cuts(engine, search)
    return flagger_of(selection, joint.close_rows, 0, [rule_of(search)])
