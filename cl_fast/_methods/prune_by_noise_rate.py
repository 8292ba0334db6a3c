"""For each cell (i, j) of the joint, flags as many rows labelled i as it holds, the lowest `p[i] - p[j]` first."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from .._digest.close_rows import CloseRows
from .._digest.digest import OpenBlock
from .._digest.weak_rivals import Pruning, WeakRivals
from .._kernels.entries import SUSPECT
from .._kernels.rows import SLACK
from .._kernels.scan import CLOSE, NEAR
from .._map.flagger import Flagger, Rule
from .._reduce import cut_search
from .._reduce.base import Keep, Reducer
from .._reduce.cut_search import CutSearch, EarlyHistograms, by_cell, find_cuts
from .._reduce.joint import Joint
from .shared import MethodSettings, flagger_of, rule_of

EARLY_CLASSES = 24  # the most for which the joint's pass bins the margins


def flagger(engine: Reducer, joint: Joint, settings: MethodSettings) -> Flagger:
    [search] = find_cuts(engine, first_search(joint, settings))
    return flagger_of(settings, joint.close_rows, SUSPECT, rules(engine, joint, search))


def _first_margin(close_rows: CloseRows) -> float:
    """Return the margin up to which the first search reaches: that of clear rivals, unless there is only one rival."""
    return CLOSE if close_rows.has_one_rival else -CLOSE


def _margins(joint: Joint) -> list[float]:
    """Return the margin up to which each search reaches, in turn.

    Clear rivals fill most cells. The others go on in the thinned rows, in the close rows, and at last in all rows, as
    far as a suspect's margin can reach. With two classes, the close rows hold every entry that can lead to a flag.
    """
    margins = [_first_margin(joint.close_rows)]
    if joint.close_rows.has_one_rival:
        return margins
    if joint.thinned:
        margins.append(-NEAR)
    widest = max(joint.highest_suspect, CLOSE) + 2 * SLACK
    return [*margins, CLOSE, widest]


def bin_early(close_rows: CloseRows, n_rows: int) -> EarlyHistograms | None:
    """Return histograms of every cell's margins for the joint's pass to fill, which saves a pass.

    Return None if there are too many cells, or so few rows that they need no bins.
    """
    n_classes = close_rows.n_classes
    if n_classes > EARLY_CLASSES or n_rows < 8 * cut_search.FIRST_SORT:
        return None
    labels, columns = np.nonzero(~np.eye(n_classes, dtype=bool))
    grouping = by_cell(labels, columns, n_classes)
    return EarlyHistograms(close_rows, grouping, low=-1.0, high=_first_margin(close_rows), n_rows=n_rows)


def first_search(joint: Joint, settings: MethodSettings) -> CutSearch:
    """Return the search for each cell's cut among the clear rivals."""
    counts = settings.counts_in(joint)
    sizes = joint.class_sizes
    if settings.removals is None:
        quotas = counts.cell_quotas(sizes, int(settings.min_examples_per_class), float(settings.frac_noise))
    else:
        removals = np.minimum(settings.removals, settings.spare_rows(joint))
        counts = replace(counts, diagonal=np.zeros_like(sizes)).scaled(removals)
        quotas = counts.cells
    if not joint.n_suspects:  # only suspects are flagged, so there is nothing to seek
        quotas = np.zeros_like(quotas)
    if early := joint.margins:  # these histograms have a group for every cell, even an empty one
        by_group = np.zeros(early.grouping.n_groups, np.int64)
        by_group[early.grouping.table[counts.labels, counts.columns]] = quotas
        return early.search(by_group)
    grouping = by_cell(counts.labels, counts.columns, len(sizes))
    return CutSearch.start(joint.close_rows, grouping, quotas, low=-1.0, high=_first_margin(joint.close_rows))


def rules(engine: Reducer, joint: Joint, search: CutSearch) -> list[Rule]:
    """Return the rule of the first search, which has ended, and of further ones for the quotas it did not fill."""
    found = [rule_of(search)]
    for low, high in pairwise(_margins(joint)):
        short = np.flatnonzero(search.shortfalls)
        if not len(short):
            break
        needs = search.shortfalls[short]
        labels = search.grouping.starts.searchsorted(short, "right") - 1
        grouping = by_cell(labels, search.grouping.columns[short], len(joint.thresholds))
        close_rows = joint.close_rows if high <= CLOSE else None
        rivals = WeakRivals(grouping, needs, low, high, close_rows)
        [search] = find_cuts(engine, CutSearch.start(rivals, grouping, needs, low, high), first=[_KeepPruned(rivals)])
        found.append(rule_of(search))
    return found


class _KeepPruned(Keep):
    """Adds the weak rivals to the digest, and carries their pruning from block to block."""

    def __init__(self, rivals: WeakRivals) -> None:
        self._rivals = rivals
        self._pruning: Pruning | None = None

    def add(self, block: OpenBlock) -> OpenBlock:
        if self._pruning is None:
            self._pruning = self._rivals.blank_pruning(block)
        return block.keeping(self._rivals.name, self._rivals.gather(block, self._pruning))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_pruning": None}  # it may only be carried within one task
