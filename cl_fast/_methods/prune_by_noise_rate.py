"""For each cell (i, j) of the joint, flags as many rows labelled i as it holds, the lowest `p[i] - p[j]` first."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from .._digest.digest import OpenBlock
from .._digest.extracts import CloseRows, Pruning, WeakRivals
from .._kernels.entries import SUSPECT
from .._kernels.rows import SLACK
from .._kernels.scan import CLOSE, NEAR
from .._map.flagger import Flagger, Rule
from .._reduce import cut_search
from .._reduce.base import Keep, Reducer
from .._reduce.cut_search import CutSearch, EarlyHistograms, by_cell, find_cuts
from .._reduce.joint import Joint
from .shared import MethodSettings, flagger_of, rule_of

EARLY_CLASSES = 24


def flagger(engine: Reducer, joint: Joint, selection: MethodSettings) -> Flagger:
    [clear] = find_cuts(engine, first_search(joint, selection))
    return flagger_of(selection, joint.close_rows, SUSPECT, rules(engine, joint, clear))


def _first_margin(close_rows: CloseRows) -> float:
    return CLOSE if close_rows.has_one_rival else -CLOSE


def _margins(joint: Joint) -> list[float]:
    """How far each search reaches.

    Clear rivals fill most cells. The others go on in the thinned rows, in the close rows, and at last in all rows, as
    far as a suspect's margin can reach. With two classes, the close rows hold every entry that can lead to a flag.
    """
    first = _first_margin(joint.close_rows)
    if joint.close_rows.has_one_rival:
        return [first]
    return [first, *[-NEAR] * joint.thinned, CLOSE, max(joint.highest_suspect, CLOSE) + 2 * SLACK]


def bin_early(close_rows: CloseRows, n_rows: int) -> EarlyHistograms | None:
    """With few cells, the joint's pass can bin them all, which saves a pass. Small input needs no bins."""
    n_classes = close_rows.n_classes
    if n_classes > EARLY_CLASSES or n_rows < 8 * cut_search.FIRST_SORT:
        return None
    labels, columns = np.nonzero(~np.eye(n_classes, dtype=bool))
    return EarlyHistograms(close_rows, by_cell(labels, columns, n_classes), -1.0, _first_margin(close_rows), n_rows)


def first_search(joint: Joint, selection: MethodSettings) -> CutSearch:
    counts, sizes = selection.counts or joint.calibrated, joint.class_sizes
    if selection.removals is None:
        quotas = counts.cell_quotas(sizes, int(selection.min_examples_per_class), float(selection.frac_noise))
    else:
        removals = np.minimum(selection.removals, selection.spare_rows(joint))
        counts = replace(counts, diagonal=np.zeros_like(sizes)).scaled(removals)
        quotas = counts.cells
    quotas = quotas * (joint.n_suspects > 0)  # only suspects are flagged, so without any there is nothing to seek
    if joint.margins:
        by_group = np.zeros(joint.margins.grouping.n_groups, np.int64)
        by_group[joint.margins.grouping.table[counts.labels, counts.columns]] = quotas
        return joint.margins.search(by_group)
    grouping = by_cell(counts.labels, counts.columns, len(sizes))
    return CutSearch.start(joint.close_rows, grouping, quotas, -1.0, _first_margin(joint.close_rows))


def rules(engine: Reducer, joint: Joint, search: CutSearch) -> list[Rule]:
    """Takes the first search, once it has ended, and goes on with the cells whose quota it did not fill."""
    found, margins = [rule_of(search)], _margins(joint)
    for low, high in pairwise(margins):
        short = np.flatnonzero(search.shortfalls)
        if not len(short):
            break
        needs, labels = search.shortfalls[short], search.grouping.starts.searchsorted(short, "right") - 1
        grouping = by_cell(labels, search.grouping.columns[short], len(joint.thresholds))
        rivals = WeakRivals(grouping, needs, low, high, joint.close_rows if high <= CLOSE else None)
        [search] = find_cuts(engine, CutSearch.start(rivals, grouping, needs, low, high), first=[_KeepPruned(rivals)])
        found.append(rule_of(search))
    return found


class _KeepPruned(Keep):
    """Carries the pruning from block to block."""

    def __init__(self, rivals: WeakRivals) -> None:
        self._rivals = rivals
        self._pruning: Pruning | None = None

    def add(self, block: OpenBlock) -> OpenBlock:
        self._pruning = self._pruning or self._rivals.blank_pruning(block)
        return block.keeping(self._rivals.name, self._rivals.gather(block, self._pruning))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_pruning": None}  # it may only be carried within one task
