"""Counts the issues by class, and picks the few that a report shows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, NotRequired, Self, TypedDict, cast

import numpy as np

from .._digest.digest import OpenBlock
from .._kernels import rules
from .._kernels.cuts import MAX_KEY, ROW
from .._reduce.base import Reduction
from .._reduce.counts import Counts
from .._reduce.cut_search import by_cell
from .flagger import Flagger
from .regions import Preview

WORST, CLASSES, PER_CLASS, PAIRS, PER_PAIR = 200, 40, 10, 30, 4
LONGEST_SHOWN = 4000  # letters of a shown value; the issues have all of it


class Example(TypedDict):
    """An issue as plain values that JSON can hold. Classes are column numbers."""

    row: int
    score: float
    label: int
    suggested: int
    label_prob: float
    suggested_prob: float
    id: NotRequired[str]
    shown: NotRequired[dict[str, str]]
    sentence: NotRequired[int]  # this and the rest for tokens
    position: NotRequired[int]
    word: NotRequired[str]
    before: NotRequired[str]
    after: NotRequired[str]


Details = dict[str, object]  # the keys of an example that it need not have


class Highlights(NamedTuple):
    class_issues: np.ndarray  # how many issues each class has
    examples: list[Example]  # worst first
    previews: Sequence[Preview] = ()  # in place of examples, for images


def examples_of(issues: np.ndarray, details: Sequence[Details], rows_together: int) -> list[Example]:
    """From issues in row order, and their details if there are any."""
    examples = [
        Example(
            row=row // rows_together,
            score=score,
            label=label,
            suggested=suggested,
            label_prob=given,
            suggested_prob=other,
        )
        for row, score, label, suggested, given, other in issues.tolist()
    ]
    for example, more in zip(examples, details, strict=False):
        example.update(cast(Example, more))
    return sorted(examples, key=lambda example: example["score"])


def shown_text(value: object) -> str:
    """Return a value of a shown column as the report has it."""
    text = "" if value is None else id_text(value)
    return text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}…"


def plain_details(rows: list[Details], shown: Sequence[str]) -> list[Details]:
    """Makes text of the ids and the shown columns in these rows of a table."""

    for row in rows:
        row |= {"shown": {name: shown_text(row.pop(name)) for name in shown}} if shown else {}
        row |= {"id": "" if row["id"] is None else id_text(row["id"])} if "id" in row else {}
    return rows


def id_text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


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
    """For engines whose issues stay with the workers, and for examples that need more of the input than issues hold."""

    title = "Flags"

    def __init__(
        self,
        flagger: Flagger,
        counts: Counts,
        rows_together: int,
        details_at: Callable[[OpenBlock, np.ndarray], list[Details]],
    ) -> None:
        self._flagger, self._picker, self._rows_together, self._details_at = (
            flagger,
            ExamplePicker(counts),
            rows_together,
            details_at,
        )
        self._class_issues = np.zeros(self._picker.n_classes, np.int64)
        self._issues = np.empty(0, rules.ISSUE[8])
        self._details: list[Details] = []

    def add(self, block: OpenBlock) -> OpenBlock:
        issues = self._flagger.issues(block)
        if len(block.numbering.given):  # they break ties, and come in any order
            issues = issues[block.numbers_of(issues["row"]).argsort(kind="stable")]
        places, counts = self._picker.pick(issues)
        picks = issues[places[issues["row"][places].argsort()]].astype(self._issues.dtype)
        details = self._details_at(block, picks["row"])
        picks["row"] = block.numbers_of(picks["row"])
        self._join(picks, details, counts)
        return block

    def merge(self, other: Self) -> None:
        self._join(other._issues, other._details, other._class_issues)

    def _join(self, issues: np.ndarray, details: list[Details], counts: np.ndarray) -> None:
        issues, details = np.concatenate([self._issues, issues]), self._details + details
        order = issues["row"].argsort(kind="stable")
        kept = order[self._picker.pick(issues[order])[0]]
        self._issues, self._details = issues[kept], [details[place] for place in kept]
        self._class_issues = self._class_issues + counts

    def finish(self) -> Highlights:
        return Highlights(self._class_issues, examples_of(self._issues, self._details, self._rows_together))
