"""Counts the flags by class, and keeps the few that a report shows."""

from typing import Any

import numpy as np

from ..kernels import flags
from ..kernels.cuts import HIGHEST
from ..sources.blocks import Block
from .base import Pass
from .counts import Counts
from .flagging import Flagger
from .search import by_cell

WORST, CLASSES, PER_CLASS, PAIRS, PER_PAIR = 200, 40, 10, 30, 4


class Shortlist:
    """Picks the worst issues of all, of the noisiest classes, and of the largest cells."""

    def __init__(self, counts: Counts) -> None:
        self.n_classes = len(counts.diagonal)
        cells, classes = np.sort(counts.largest_cells[:PAIRS]), counts.noisiest_classes[:CLASSES]
        self._pairs = by_cell(counts.labels[cells], counts.columns[cells], self.n_classes)
        self._spare = len(cells)  # the heap of issues in no chosen pair or class
        self._class_heaps = np.full(self.n_classes, self._spare)
        self._class_heaps[classes] = self._spare + 1 + np.arange(len(classes))
        self._starts = np.cumsum([0, *[PER_PAIR] * len(cells), 1, *[PER_CLASS] * len(classes), WORST])

    def __call__(self, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of the picks among issues that are in row order, and the number of issues in each class."""
        heaps, counts = np.full((self._starts[-1], 2), HIGHEST), np.zeros(self.n_classes, np.int64)
        flags.shortlist(issues, self._pairs, self._class_heaps, self._starts, heaps, counts)
        places = np.unique(np.delete(heaps[:, 1], self._starts[self._spare]))
        return places[places != HIGHEST], counts


class Tally(Pass):
    title = "Flags"

    def __init__(self, flagger: Flagger, counts: Counts) -> None:
        self.n_classes, self._flagger, self._shortlist = flagger.n_classes, flagger, Shortlist(counts)
        self.class_issues = np.zeros(self.n_classes, np.int64)
        self.issues = np.empty(0, flags.ISSUE[8])
        self.ids: list[Any] = []

    def add(self, block: Block) -> None:
        issues = self._flagger.issues(block)
        if block.source.numbers is not None:  # they break ties, and come in any order
            issues = issues[block.numbers_of(issues["row"]).argsort(kind="stable")]
        places, counts = self._shortlist(issues)
        picks = issues[places[issues["row"][places].argsort()]].astype(self.issues.dtype)
        ids = block.ids_at(picks["row"])["id"].to_pylist() if block.source.ids else []
        picks["row"] = block.numbers_of(picks["row"])
        self._join(picks, ids, counts)

    def _absorb(self, other: "Tally") -> None:
        self._join(other.issues, other.ids, other.class_issues)

    def _join(self, issues: np.ndarray, ids: list[Any], counts: np.ndarray) -> None:
        issues, ids = np.concatenate([self.issues, issues]), self.ids + ids
        order = issues["row"].argsort(kind="stable")
        kept = order[self._shortlist(issues[order])[0]]
        self.issues, self.ids = issues[kept], [ids[place] for place in kept] if ids else []
        self.class_issues = self.class_issues + counts
