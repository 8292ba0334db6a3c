"""Counts the issues by class, and picks the few that a report shows."""

from collections.abc import Sequence
from typing import NamedTuple, NotRequired, Self, TypedDict

import numpy as np

from .._digest.digest import OpenBlock
from .._kernels import rules
from .._kernels.cuts import MAX_KEY, ROW
from .._reduce.base import Reduction
from .._reduce.counts import Counts
from .._reduce.cut_search import by_cell
from .flagger import Flagger

WORST, CLASSES, PER_CLASS, PAIRS, PER_PAIR = 200, 40, 10, 30, 4


class Example(TypedDict):
    """An issue as plain values that JSON can hold. Classes are column numbers."""

    row: int
    score: float
    label: int
    suggested: int
    label_prob: float
    suggested_prob: float
    id: NotRequired[str]


class Highlights(NamedTuple):
    class_issues: np.ndarray  # how many issues each class has
    examples: list[Example]  # worst first


def examples_of(issues: np.ndarray, ids: Sequence[object]) -> list[Example]:
    """From issues in row order, and their ids if there are any."""
    examples = [
        Example(row=row, score=score, label=label, suggested=suggested, label_prob=given, suggested_prob=other)
        for row, score, label, suggested, given, other in issues.tolist()
    ]
    for example, value in zip(examples, ids, strict=False):
        example["id"] = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return sorted(examples, key=lambda example: example["score"])


class ExamplePicker:
    """Picks the worst issues of all, of the noisiest classes, and of the largest cells. Each has a heap."""

    def __init__(self, counts: Counts) -> None:
        self.n_classes = len(counts.diagonal)
        cells, classes = np.sort(counts.largest_cells[:PAIRS]), counts.noisiest_classes[:CLASSES]
        self._pairs = by_cell(counts.labels[cells], counts.columns[cells], self.n_classes)
        self._spare = len(cells)  # the heap of issues in no chosen pair or class
        self._class_heaps = np.full(self.n_classes, self._spare)
        self._class_heaps[classes] = self._spare + 1 + np.arange(len(classes))
        self._starts = np.cumsum([0, *[PER_PAIR] * len(cells), 1, *[PER_CLASS] * len(classes), WORST])

    def pick(self, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of the picks among issues that are in row order, and the number of issues in each class."""
        heaps, counts = np.full((self._starts[-1], 2), MAX_KEY), np.zeros(self.n_classes, np.int64)
        rules.pick_examples(issues, self._pairs, self._class_heaps, self._starts, heaps, counts)
        places = np.unique(np.delete(heaps[:, ROW], self._starts[self._spare]))
        return places[places != MAX_KEY], counts


class FindHighlights(Reduction[Highlights]):
    """For engines whose issues stay with the workers."""

    title = "Flags"

    def __init__(self, flagger: Flagger, counts: Counts, with_ids: bool) -> None:
        self._flagger, self._picker, self._with_ids = flagger, ExamplePicker(counts), with_ids
        self._class_issues = np.zeros(self._picker.n_classes, np.int64)
        self._issues = np.empty(0, rules.ISSUE[8])
        self._ids: list[object] = []

    def add(self, block: OpenBlock) -> OpenBlock:
        issues = self._flagger.issues(block)
        if len(block.numbering.given):  # they break ties, and come in any order
            issues = issues[block.numbers_of(issues["row"]).argsort(kind="stable")]
        places, counts = self._picker.pick(issues)
        picks = issues[places[issues["row"][places].argsort()]].astype(self._issues.dtype)
        ids = block.ids_at(picks["row"])["id"].to_pylist() if self._with_ids else []
        picks["row"] = block.numbers_of(picks["row"])
        self._join(picks, ids, counts)
        return block

    def merge(self, other: Self) -> None:
        self._join(other._issues, other._ids, other._class_issues)

    def _join(self, issues: np.ndarray, ids: list[object], counts: np.ndarray) -> None:
        issues, ids = np.concatenate([self._issues, issues]), self._ids + ids
        order = issues["row"].argsort(kind="stable")
        kept = order[self._picker.pick(issues[order])[0]]
        self._issues, self._ids = issues[kept], [ids[place] for place in kept] if ids else []
        self._class_issues = self._class_issues + counts

    def finish(self) -> Highlights:
        return Highlights(self._class_issues, examples_of(self._issues, self._ids))
