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

# The examples are the worst issues of all, of each of the noisiest classes, and of each of the commonest pairs.
WORST = 200
CLASSES = 40
PER_CLASS = 10
PAIRS = 30
PER_PAIR = 4
LONGEST_SHOWN = 4000  # letters of a shown value; the issues have all of it


class Example(TypedDict):
    """An issue as plain values that JSON can hold. Classes are column numbers. It has the task's `place_names` too."""

    row: int
    score: float
    label: int
    suggested: int
    label_prob: float
    suggested_prob: float
    id: NotRequired[str]
    shown: NotRequired[dict[str, str]]
    word: NotRequired[str]  # this and the words around it, if the input has words
    before: NotRequired[str]
    after: NotRequired[str]


Details = dict[str, object]  # the keys of an example that it need not have


def place_in(example: Example, name: str) -> int:
    """Return an example's `row`, or its number under one of the task's `place_names`."""
    return cast(dict[str, int], example)[name]


class Highlights(NamedTuple):
    """What the summary and the report show of the issues."""

    class_issues: np.ndarray  # how many issues each class has
    examples: list[Example]  # worst first
    previews: Sequence[Preview] = ()  # in place of examples, for images


def examples_of(issues: np.ndarray, details: Sequence[Details], rows_together: int) -> list[Example]:
    """Return issues that are in row order as examples, worst first, with their details if there are any."""
    examples = [
        Example(
            row=row // rows_together,
            score=score,
            label=label,
            suggested=suggested,
            label_prob=label_prob,
            suggested_prob=suggested_prob,
        )
        for row, score, label, suggested, label_prob, suggested_prob in issues.tolist()
    ]
    for example, more in zip(examples, details, strict=False):
        example.update(cast(Example, more))
    return sorted(examples, key=lambda example: example["score"])


def shown_text(value: object) -> str:
    """Return a value of a shown column as the report has it."""
    text = _cell_text(value)
    if len(text) > LONGEST_SHOWN:
        return f"{text[:LONGEST_SHOWN]}…"
    return text


def plain_details(rows: list[Details], shown: Sequence[str]) -> list[Details]:
    """Turn the ids and the shown columns of a table's rows into text, in place, and return the rows."""
    for row in rows:
        if shown:
            row["shown"] = {name: shown_text(row.pop(name)) for name in shown}
        if "id" in row:
            row["id"] = _cell_text(row["id"])
    return rows


def _cell_text(value: object) -> str:
    """Return a table's value as text, which is empty for a null."""
    return "" if value is None else id_text(value)


def id_text(value: object) -> str:
    """Return an id as text. Bytes that are not UTF-8 are escaped."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


class ExamplePicker:
    """Picks the worst issues of all, of the noisiest classes, and of the largest cells. Each has a heap."""

    def __init__(self, counts: Counts) -> None:
        self.n_classes = len(counts.diagonal)
        cells = np.sort(counts.largest_cells[:PAIRS])
        classes = counts.noisiest_classes[:CLASSES]
        self._pairs = by_cell(counts.labels[cells], counts.columns[cells], self.n_classes)
        self._spare = len(cells)  # the heap of issues in no chosen pair or class
        self._class_heaps = np.full(self.n_classes, self._spare)
        self._class_heaps[classes] = self._spare + 1 + np.arange(len(classes))
        heap_sizes = [PER_PAIR] * len(cells) + [1] + [PER_CLASS] * len(classes) + [WORST]
        self._starts = np.cumsum([0, *heap_sizes])

    def pick(self, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the places of the picks among issues that are in row order, and the number of issues in each class."""
        heaps = np.full((self._starts[-1], 2), MAX_KEY)
        counts = np.zeros(self.n_classes, np.int64)
        rules.pick_examples(issues, self._pairs, self._class_heaps, self._starts, heaps, counts)
        places = np.unique(np.delete(heaps[:, ROW], self._starts[self._spare]))
        return places[places != MAX_KEY], counts


class FindHighlights(Reduction[Highlights]):
    """Counts the issues by class and picks the examples, in a pass.

    It serves engines whose issues stay with the workers, and examples that need more of the input than issues hold.
    """

    title = "Flags"

    def __init__(
        self,
        flagger: Flagger,
        counts: Counts,
        rows_together: int,
        details_at: Callable[[OpenBlock, np.ndarray], list[Details]],
    ) -> None:
        self._flagger = flagger
        self._picker = ExamplePicker(counts)
        self._rows_together = rows_together
        self._details_at = details_at
        self._class_issues = np.zeros(self._picker.n_classes, np.int64)
        self._issues = np.empty(0, rules.ISSUE[8])
        self._details: list[Details] = []

    def add(self, block: OpenBlock) -> OpenBlock:
        issues = self._flagger.issues(block)
        if len(block.numbering.given):  # these numbers break ties, and come in any order
            issues = issues[block.numbers_of(issues["row"]).argsort(kind="stable")]
        places, counts = self._picker.pick(issues)
        in_block_order = places[issues["row"][places].argsort()]
        picks = issues[in_block_order].astype(self._issues.dtype)
        details = self._details_at(block, picks["row"])
        picks["row"] = block.numbers_of(picks["row"])
        self._join(picks, details, counts)
        return block

    def merge(self, other: Self) -> None:
        self._join(other._issues, other._details, other._class_issues)

    def _join(self, issues: np.ndarray, details: list[Details], counts: np.ndarray) -> None:
        """Add more picks to those so far, and pick again among them all."""
        issues = np.concatenate([self._issues, issues])
        details = self._details + details
        order = issues["row"].argsort(kind="stable")
        places, _ = self._picker.pick(issues[order])
        kept = order[places]
        self._issues = issues[kept]
        self._details = [details[place] for place in kept]
        self._class_issues = self._class_issues + counts

    def finish(self) -> Highlights:
        return Highlights(self._class_issues, examples_of(self._issues, self._details, self._rows_together))
