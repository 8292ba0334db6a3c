"""Explains bad rows. Scans only notice that there are some; this pass, made after that, finds them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .._describe.shapes import EMBEDDINGS, NARROWEST_EMBEDDING
from .._digest.digest import OpenBlock
from .._errors import InputError, listed
from .._kernels.kinds import Fault
from .._read.blocks import BadRows, faults_of
from .._read.description import Description
from .._read.overview import Overview
from .._read.parts import Column, Piece
from .base import Reducer, Reduction

SHOWN, MOST_UNKNOWN = 5, 2000


@contextmanager
def explaining_bad_rows(engine: Reducer) -> Iterator[None]:
    try:
        yield
    except BadRows:
        [error] = engine.reduce(Diagnosis(engine.overview))
        raise error from None


@dataclass
class _Rows:
    """Those with one kind of fault."""

    unit: str
    count: int = 0
    first: list[tuple[int, str, str]] = field(default_factory=list)  # the number of each, its name, and its file

    def add(self, block: OpenBlock, rows: np.ndarray, column: Column) -> None:
        described, shown = block.input.description, rows[:SHOWN]
        numbers, places = block.numbers_of(shown).tolist(), (block.digest.span.start + shown).tolist()
        if described.groups:
            names, files = (
                [_name_of(described, row) for row in places],
                [column.parts[column.index_at(row)].name for row in places],
            )
        else:
            names, files = list(map(str, numbers)), list(map(column.where, places))
        self.merge(_Rows(self.unit, len(rows), list(zip(numbers, names, files, strict=True))))

    def merge(self, other: _Rows) -> None:
        self.count, self.first = self.count + other.count, sorted(self.first + other.first)[:SHOWN]

    def __str__(self) -> str:
        names = ", ".join(name for _, name, _ in self.first) + ", ..." * (self.count > len(self.first))
        return f"{self.count:,} {self.unit}{'s' * (self.count > 1)} ({names}; first in {self.first[0][2]})"


def _name_of(described: Description, row: int) -> str:
    """Of a flat row, by its place in its group."""
    assert described.groups
    covering = range(group := int(described.groups.at(np.array(row))), group + 1)
    place: object = row - int(described.groups.starts_of(covering)[0])
    if described.has_images:
        place = divmod(row - int(described.groups.starts_of(covering)[0]), int(described.groups.widths_of(covering)[0]))
    return f"{described.schema.task.group} {described.first_group + group} at {place}"


class Diagnosis(Reduction[InputError]):
    title = "Finding bad rows"

    def __init__(self, overview: Overview) -> None:
        self.n_classes, self._of_features, self._has_groups = (
            overview.n_classes,
            bool(overview.n_features),
            bool(overview.n_groups),
        )
        self.unknown, self.out_of_range, self.failed = (_Rows(overview.task.unit) for _ in range(3))
        self._has_names = overview.names is not None
        self.unknown_labels: dict[str, object] = {}  # by their repr, in order of appearance
        self.low, self.high, self.low_label, self.high_label = np.inf, -np.inf, np.inf, -np.inf

    def add(self, block: OpenBlock) -> OpenBlock:
        described, codes, rows = block.input.description, block.input.codes, block.whole().rows
        faults, classes = faults_of(rows, block.n_threads), codes.classes
        counted = np.ones(block.n_rows, bool) if codes.ignored is None else ~codes.ignored
        if described.schema.skip_invalid:
            counted &= faults != Fault.FAILED
        if counted.any():
            self.low_label = min(self.low_label, int(classes[counted].min()))
            self.high_label = max(self.high_label, int(classes[counted].max()))
        values = block.input.given_probs()
        self.low = min(self.low, float(values.min(initial=np.inf, where=np.isfinite(values))))
        self.high = max(self.high, float(values.max(initial=-np.inf, where=np.isfinite(values))))
        unknown = np.flatnonzero(counted & ((classes < 0) | (classes.astype(np.int64) >= self.n_classes)))
        self.unknown.add(block, unknown, described.labels)
        self.out_of_range.add(block, np.flatnonzero(counted & (faults == Fault.OUT_OF_RANGE)), described.values.column)
        self.failed.add(block, np.flatnonzero(counted & (faults == Fault.FAILED)), described.values.column)
        if len(unknown) and len(self.unknown_labels) < MOST_UNKNOWN:
            self._note_labels(block, unknown)
        return block

    def _note_labels(self, block: OpenBlock, rows: np.ndarray) -> None:
        for piece in block.input.reader.columns["labels"].batches(block.digest.span):
            for label in _distinct(piece, rows[rows < len(piece)])[:MOST_UNKNOWN]:
                self.unknown_labels.setdefault(repr(label), label)
            rows = rows[rows >= len(piece)] - len(piece)

    def merge(self, other: Self) -> None:
        self.unknown.merge(other.unknown)
        self.out_of_range.merge(other.out_of_range)
        self.failed.merge(other.failed)
        if len(self.unknown_labels) < MOST_UNKNOWN:
            self.unknown_labels |= other.unknown_labels
        self.low, self.low_label = min(self.low, other.low), min(self.low_label, other.low_label)
        self.high, self.high_label = max(self.high, other.high), max(self.high_label, other.high_label)

    def finish(self) -> InputError:
        if self.out_of_range.count or (self.failed.count and self.low < -1):
            rows = self.out_of_range if self.out_of_range.count else self.failed
            return InputError(
                f"Probabilities must lie in [0, 1], but {rows} do not: values run from {self.low:g} to {self.high:g}. "
                f"{self._range_advice()}"
            )
        if self.unknown.count:
            labels = list(self.unknown_labels.values())
            return InputError(
                f"The labels of {self.unknown} are not among the {self.n_classes} classes: {listed(labels, SHOWN)}. "
                f"{self._label_advice(labels[0])} For unlabelled {self.unknown.unit}s, pass ignore_label."
            )
        if self.failed.count:
            values, or_zero = ("features", "") if self._of_features else ("probabilities", ", or are all zero")
            return InputError(
                f"The {values} of {self.failed} hold NaN or infinity{or_zero}. "
                f'To leave such {self.failed.unit}s out, pass on_invalid="skip".'
            )
        return InputError("The input changed while it was being read. Run again once it is complete.")

    def _range_advice(self) -> str:
        if self.high <= 0.01:
            return "They look like log-probabilities: pass logits=True."
        # Logits have a column for each class. Embeddings have far more, or fewer.
        n_labels = max(self.high_label + 1, len(self.unknown_labels))
        is_wide = not self._has_groups and self.n_classes >= NARROWEST_EMBEDDING
        if is_wide and not self.n_classes / 2 < n_labels <= self.n_classes + 1:
            return f"They have {self.n_classes:,} columns, and the labels about {n_labels:,} classes. {EMBEDDINGS}"
        if self.low >= 0 and self.high <= 101:
            return "If they are percentages, divide by 100; if logits, pass logits=True. Labels come first."
        return "They look like logits: pass logits=True."

    def _label_advice(self, label: object) -> str:
        if (self.low_label, self.high_label) == (1, self.n_classes):
            return f"They look 1-based: subtract 1, or pass class_names=range(1, {self.n_classes + 1})."
        if (self.n_classes, self.low_label, self.high_label, label) == (2, 0, 255, 255):
            return "If 255 is the second class, pass class_names=[0, 255]."
        if label is None or label != label:
            return "They are null."
        if isinstance(label, float) and not label.is_integer():
            return "They are fractional: labels must be whole numbers, and come before the probabilities."
        if isinstance(label, str) and not self._has_names:
            return (
                'Pass class_names with the label of each column, or class_names="sorted" if the columns are in '
                "scikit-learn's order."
            )
        return f"Use 0..{self.n_classes - 1}, or pass class_names with the label of each column."


def _distinct(piece: Piece, rows: np.ndarray) -> list[object]:
    """The values at these rows, each once. A one-hot row that is no class has no label."""
    if not isinstance(piece, np.ndarray):
        return list(piece.take(rows).unique().to_pylist())
    if piece.size > len(piece):
        return [None] * bool(len(rows))
    return list(dict.fromkeys(piece.reshape(-1)[rows[: 100 * MOST_UNKNOWN]].tolist()))
