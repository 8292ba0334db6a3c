"""Takes as many rows as there are suspects with a confident argmax, lowest label probability first."""

from .._kernels.entries import SUSPECT
from .._kernels.kinds import Score
from .._map.flagger import Flagger
from .._reduce.base import Keep, Reducer
from .._reduce.cut_search import CutSearch, find_cuts
from .._reduce.joint import Joint
from .selection import Selection, count_over_classes, flagger_of, low_rows, over_classes, rule_of


def flagger(engine: Reducer, joint: Joint, selection: Selection) -> Flagger:
    quotas = (count_over_classes(engine, joint, SUSPECT, confident=True) * selection.frac_noise).astype(int)
    rows, grouping = low_rows(joint), over_classes(joint, Score.SELF_CONFIDENCE)
    [search] = find_cuts(
        engine, CutSearch.start(rows, grouping, quotas, 0.0, joint.highest_suspect), first=[Keep(rows)]
    )
    return flagger_of(selection, joint.close_rows, SUSPECT, [rule_of(search, joint.close_rows)])
