"""For each class, flags as many rows as its off-diagonal cells hold, the lowest label probability first."""

import numpy as np

from .._kernels.entries import SUSPECT
from .._map.flagger import Flagger
from .._reduce.base import Keep, Reducer
from .._reduce.cut_search import CutSearch, by_class, find_cuts
from .._reduce.joint import Joint
from .shared import MethodSettings, flagger_of, low_rows, rule_of


def flagger(engine: Reducer, joint: Joint, settings: MethodSettings) -> Flagger:
    search = class_search(joint, settings)
    [search] = find_cuts(engine, search, first=[Keep(search.extract)])
    # The close rows hold every suspect, and all that a cut by class looks at.
    return flagger_of(settings, joint.close_rows, SUSPECT, [rule_of(search, joint.close_rows)])


def class_search(joint: Joint, settings: MethodSettings) -> CutSearch:
    """Return the search for each class's cut, before its first round."""
    counts = settings.counts_in(joint)
    sizes = joint.class_sizes
    if settings.removals is None:
        quotas = counts.class_quotas(sizes, int(settings.min_examples_per_class), float(settings.frac_noise))
    else:
        quotas = np.minimum(settings.removals, settings.spare_rows(joint))
    if not joint.n_suspects:  # only suspects are flagged, so there is nothing to seek
        quotas = np.zeros_like(quotas)
    # A cut above every suspect flags them all, wherever exactly it lies, so higher rows are left out.
    return CutSearch.start(low_rows(joint), by_class(len(sizes)), quotas, low=0.0, high=joint.highest_suspect)
