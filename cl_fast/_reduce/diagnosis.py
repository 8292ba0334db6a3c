"""Explains bad rows. Scans only notice that there are some; this pass, made after that, finds them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from .._describe.shapes import FEATURES_ADVICE, NARROWEST_EMBEDDING
from .._digest.digest import OpenBlock
from .._errors import InputError, Message, Option, counted, listed
from .._kernels.kinds import Fault
from .._read.blocks import BadRows, faults_of
from .._read.description import Description
from .._read.overview import Overview
from .._read.parts import Column, Piece
from .._recognise import is_missing
from .base import Reducer, Reduction

SHOWN = 5  # rows or labels in a message
MOST_UNKNOWN = 2000  # distinct labels that are collected, from which the number of classes is guessed
# The highest values that still look like these, with room for rounding.
HIGHEST_LOG_PROBABILITY = 0.01
HIGHEST_PERCENTAGE = 101


@contextmanager
def explaining_bad_rows(engine: Reducer) -> Iterator[None]:
    """Turn a scan's `BadRows` into an `InputError` that says which rows are bad, and why. That takes a pass."""
    try:
        yield
    except BadRows:
        [error] = engine.reduce(Diagnosis(engine.overview))
        raise error from None


class _NamedRow(NamedTuple):
    """A row as a message names it."""

    number: int  # in the whole data set
    name: str
    file: str


def _named_row(description: Description, column: Column, number: int, place: int) -> _NamedRow:
    """Name the row at a place in the column: by its number or, if it is in a group, by its position there."""
    groups = description.groups
    if groups is None:
        return _NamedRow(number, str(number), column.where(place))
    group = int(groups.at(np.array(place)))
    covering = range(group, group + 1)
    offset = place - int(groups.starts_of(covering)[0])
    position = divmod(offset, int(groups.widths_of(covering)[0])) if groups.are_images else offset
    name = f"{description.schema.task.group} {description.first_group + group} at {position}"
    return _NamedRow(number, name, column.parts[column.index_at(place)].name)


@dataclass
class _FaultyRows:
    """How many rows have one kind of fault, and which are the first."""

    unit: str
    count: int = 0
    first: list[_NamedRow] = field(default_factory=list)

    def add(self, block: OpenBlock, rows: np.ndarray, column: Column) -> None:
        """Count these ascending rows of a block, whose fault lies in `column`."""
        numbers = block.numbers_of(rows[:SHOWN]).tolist()
        places = (block.digest.span.start + rows[:SHOWN]).tolist()
        first = [
            _named_row(block.input.description, column, number, place)
            for number, place in zip(numbers, places, strict=True)
        ]
        self.merge(_FaultyRows(self.unit, len(rows), first))

    def merge(self, other: _FaultyRows) -> None:
        self.count += other.count
        self.first = sorted(self.first + other.first)[:SHOWN]

    def __str__(self) -> str:
        names = ", ".join(row.name for row in self.first)
        if self.count > len(self.first):
            names += ", ..."
        return f"{counted(self.count, self.unit, f'{self.unit}s')} ({names}; first in {self.first[0].file})"


@dataclass
class _Extremes:
    """The lowest and the highest of some numbers."""

    low: float = np.inf
    high: float = -np.inf

    def include(self, low: float, high: float) -> None:
        self.low = min(self.low, low)
        self.high = max(self.high, high)


class Diagnosis(Reduction[InputError]):
    """Finds the rows with unknown labels or with values that are no probabilities, and ends with the error to raise."""

    title = "Finding bad rows"

    def __init__(self, overview: Overview) -> None:
        self._n_classes = overview.n_classes
        self._of_features = overview.n_features > 0
        self._has_groups = overview.n_groups > 0
        self._has_names = overview.names is not None
        self._unknown = _FaultyRows(overview.task.unit)
        self._out_of_range = _FaultyRows(overview.task.unit)
        self._failed = _FaultyRows(overview.task.unit)
        self._unknown_labels: dict[str, object] = {}  # by their repr, in order of appearance
        self._labels = _Extremes()
        self._values = _Extremes()  # of the finite ones

    def add(self, block: OpenBlock) -> OpenBlock:
        description = block.input.description
        codes = block.input.codes
        classes = codes.classes
        faults = faults_of(block.whole().rows, block.n_threads)
        is_used = np.ones(block.n_rows, bool) if codes.ignored is None else ~codes.ignored
        if description.schema.skip_invalid:
            is_used &= faults != Fault.FAILED
        if is_used.any():
            self._labels.include(int(classes[is_used].min()), int(classes[is_used].max()))
        values = block.input.given_probs()
        is_finite = np.isfinite(values)
        self._values.include(
            float(values.min(initial=np.inf, where=is_finite)), float(values.max(initial=-np.inf, where=is_finite))
        )
        unknown = np.flatnonzero(is_used & ((classes < 0) | (classes.astype(np.int64) >= self._n_classes)))
        out_of_range = np.flatnonzero(is_used & (faults == Fault.OUT_OF_RANGE))
        failed = np.flatnonzero(is_used & (faults == Fault.FAILED))
        self._unknown.add(block, unknown, description.labels)
        self._out_of_range.add(block, out_of_range, description.values.column)
        self._failed.add(block, failed, description.values.column)
        if len(unknown) and len(self._unknown_labels) < MOST_UNKNOWN:
            self._note_unknown_labels(block, unknown)
        return block

    def _note_unknown_labels(self, block: OpenBlock, rows: np.ndarray) -> None:
        """Collect the labels of these rows as the input spells them."""
        for piece in block.input.reader.columns["labels"].batches(block.digest.span):
            for label in _distinct_labels(piece, rows[rows < len(piece)])[:MOST_UNKNOWN]:
                self._unknown_labels.setdefault(repr(label), label)
            rows = rows[rows >= len(piece)] - len(piece)

    def merge(self, other: Self) -> None:
        self._unknown.merge(other._unknown)
        self._out_of_range.merge(other._out_of_range)
        self._failed.merge(other._failed)
        if len(self._unknown_labels) < MOST_UNKNOWN:
            self._unknown_labels |= other._unknown_labels
        self._labels.include(other._labels.low, other._labels.high)
        self._values.include(other._values.low, other._values.high)

    def finish(self) -> InputError:
        if self._out_of_range.count:
            return self._range_error(self._out_of_range)
        if self._failed.count and self._values.low < -1:  # as logits with an infinity are
            return self._range_error(self._failed)
        if self._unknown.count:
            labels = list(self._unknown_labels.values())
            return InputError(
                t"The labels of {self._unknown} are not among the {self._n_classes} classes: {listed(labels, SHOWN)}. "
                t"{self._label_advice(labels[0])} For unlabelled {self._unknown.unit}s, pass {Option('ignore_label')}."
            )
        if self._failed.count:
            if self._of_features:
                finding = f"The features of {self._failed} hold NaN or infinity."
            else:
                finding = f"The probabilities of {self._failed} hold NaN or infinity, or are all zero."
            return InputError(t"{finding} To leave such {self._failed.unit}s out, pass {Option('on_invalid', 'skip')}.")
        return InputError("The input changed while it was being read. Run again once it is complete.")

    def _range_error(self, rows: _FaultyRows) -> InputError:
        """Return the error for rows whose values are no probabilities."""
        return InputError(
            t"Probabilities must lie in [0, 1], but {rows} do not: values run from {self._values.low:g} to "
            t"{self._values.high:g}. {self._range_advice()}"
        )

    def _range_advice(self) -> Message:
        """Return what the values may be instead of probabilities, and what to do then."""
        logits = Option("logits", True)
        if self._values.high <= HIGHEST_LOG_PROBABILITY:
            return t"They look like log-probabilities: pass {logits}."
        # Logits have a column for each class. Embeddings have far more, or fewer.
        n_labels = max(self._labels.high + 1, len(self._unknown_labels))
        is_wide = not self._has_groups and self._n_classes >= NARROWEST_EMBEDDING
        if is_wide and not self._n_classes / 2 < n_labels <= self._n_classes + 1:
            return (
                t"They have {self._n_classes:,} columns, and the labels about {n_labels:,} classes. {FEATURES_ADVICE}"
            )
        if self._values.low >= 0 and self._values.high <= HIGHEST_PERCENTAGE:
            return t"If they are percentages, divide by 100; if logits, pass {logits}. Labels come first."
        return t"They look like logits: pass {logits}."

    def _label_advice(self, label: object) -> Message:
        """Return the likely reason for the unknown labels, of which this is the first, and what to do about it."""
        if self._labels == _Extremes(1, self._n_classes):
            return t"They look 1-based: subtract 1, or pass {Option('class_names', range(1, self._n_classes + 1))}."
        if self._n_classes == 2 and self._labels == _Extremes(0, 255) and label == 255:
            return t"If 255 is the second class, pass {Option('class_names', [0, 255])}."
        if is_missing(label):
            return "They are null."
        if isinstance(label, float) and not label.is_integer():
            return "They are fractional: labels must be whole numbers, and come before the probabilities."
        if isinstance(label, str) and not self._has_names:
            return (
                t"Pass {Option('class_names')} with the label of each column, or {Option('class_names', 'sorted')} if "
                t"the columns are in scikit-learn's order."
            )
        return t"Use 0..{self._n_classes - 1}, or pass {Option('class_names')} with the label of each column."


def _distinct_labels(piece: Piece, rows: np.ndarray) -> list[object]:
    """Return the labels at these rows of a piece of the labels' column, each once."""
    if not isinstance(piece, np.ndarray):
        return list(piece.take(rows).unique().to_pylist())
    if piece.size > len(piece):  # a one-hot row that is no class has no label
        return [None] if len(rows) else []
    return list(dict.fromkeys(piece.reshape(-1)[rows[: 100 * MOST_UNKNOWN]].tolist()))
