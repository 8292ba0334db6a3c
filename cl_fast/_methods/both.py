"""Flags the rows that both `prune_by_noise_rate` and `prune_by_class` flag."""

from .._kernels.entries import SUSPECT
from .._map.flagger import Flagger
from .._reduce.base import Keep, Reducer
from .._reduce.cut_search import find_cuts
from .._reduce.joint import Joint
from . import prune_by_class, prune_by_noise_rate
from .shared import MethodSettings, flagger_of, rule_of


def flagger(engine: Reducer, joint: Joint, settings: MethodSettings) -> Flagger:
    by_cell = prune_by_noise_rate.first_search(joint, settings)
    by_class = prune_by_class.class_search(joint, settings)
    by_cell, by_class = find_cuts(engine, by_cell, by_class, first=[Keep(by_class.extract)])
    cell_rules = prune_by_noise_rate.rules(engine, joint, by_cell)
    class_rules = [rule_of(by_class, joint.close_rows)]
    return flagger_of(settings, joint.close_rows, SUSPECT, cell_rules, class_rules)
