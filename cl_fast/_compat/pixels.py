"""cleanlab's rule for flagging pixels."""

from dataclasses import replace

import numpy as np

from .._engines.local import LocalEngine
from .._kernels.entries import SUSPECT
from .._kernels.kinds import Score
from .._methods.shared import MethodSettings, count_over_classes, flagger_of, low_rows, over_classes, rule_of
from .._reduce.base import Keep
from .._reduce.cut_search import CutSearch, find_cuts
from .._reduce.thresholds import LOWEST_THRESHOLD
from . import shared


def flat_mask(engine: LocalEngine) -> np.ndarray:
    """Return whether each pixel is flagged, with all images in one vector.

    The rule is `prune_by_count`, except that a pixel which is no suspect can use up a place in the quota, and that
    any argmax in a class without pixels is confident.
    """
    joint = shared.count_joint(engine)
    thresholds = np.where(joint.class_sizes > 0, joint.thresholds, LOWEST_THRESHOLD)
    candidates = low_rows(joint)
    quotas = count_over_classes(engine, replace(joint, thresholds=thresholds), SUSPECT, confident=True)
    grouping = over_classes(joint, Score.SELF_CONFIDENCE)
    search = CutSearch.start(candidates, grouping, quotas, low=0.0, high=joint.highest_suspect)
    [search] = find_cuts(engine, search, first=[Keep(candidates)])
    rules = [rule_of(search, joint.close_rows)]
    return engine.mask(flagger_of(MethodSettings(rank_by="self_confidence"), joint.close_rows, SUSPECT, rules))
