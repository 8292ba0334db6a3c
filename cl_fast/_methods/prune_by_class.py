"""For each class, flags as many rows as its off-diagonal cells hold, the lowest label probability first."""

import numpy as np

from .._kernels.entries import SUSPECT
from .._map.flagger import Flagger
from .._reduce.base import Keep, Reducer
from .._reduce.cut_search import CutSearch, by_class, find_cuts
from .._reduce.joint import Joint
from .shared import MethodSettings, flagger_of, low_rows, rule_of


def flagger(engine: Reducer, joint: Joint, selection: MethodSettings) -> Flagger:
    search = class_search(joint, selection)
    [search] = find_cuts(engine, search, first=[Keep(search.extract)])
    # The close rows hold every suspect, and all that a cut by class looks at.
    return flagger_of(selection, joint.close_rows, SUSPECT, [rule_of(search, joint.close_rows)])


def class_search(joint: Joint, selection: MethodSettings) -> CutSearch:
    """A cut above every suspect flags them all, wherever exactly it lies, so higher rows are left out."""
    counts, sizes, highest = selection.counts or joint.calibrated, joint.class_sizes, joint.highest_suspect
    if selection.removals is None:
        quotas = counts.class_quotas(sizes, int(selection.min_examples_per_class), float(selection.frac_noise))
    else:
        quotas = np.minimum(selection.removals, selection.spare_rows(joint))
    return CutSearch.start(low_rows(joint), by_class(len(sizes)), quotas * (joint.n_suspects > 0), 0.0, highest)
