"""What every part of a cleaning has to know. It is small, so that it can be sent to a cluster's workers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from .._errors import InputError, Option, listed
from .._options import Label
from .._output.tables import FLAG, SCORE, SUGGESTION, WEIGHT, LabelNames
from .._read.arrow.ids import as_ids
from .._read.arrow.values import item_type, list_matrix, plain
from .._read.labels import LabelCoder
from .._read.parts import Piece
from .._result.result import Result
from .._review.finding import Wanted, rows_of
from .._review.verdicts import NO_CLASS, AuditedRow
from .._tasks.base import Task

Action = Literal["keep", "drop", "relabel", "annotate"]


class Batch(NamedTuple):
    """Some rows of the data, with the columns that cleaning reads."""

    labels: Piece
    ids: pa.Array | None
    shown: Mapping[str, pa.Array]

    def take(self, places: np.ndarray) -> Batch:
        labels = self.labels[places] if isinstance(self.labels, np.ndarray) else self.labels.take(places)
        ids = None if self.ids is None else self.ids.take(places)
        return Batch(labels, ids, {name: column.take(places) for name, column in self.shown.items()})


@dataclass(frozen=True)
class Job:
    """The action, the result's classes, and the columns of the data to read."""

    action: Action
    task: Task
    n_classes: int  # or tags
    class_names: list[Label] | None
    class_weights: np.ndarray
    rows_are_ids: bool  # as after the audit of a Spark DataFrame with integer ids; otherwise they are places
    from_text: bool
    label_col: str | None = None  # None if the data is an array of labels
    id_col: str | None = None
    shown: Mapping[str, str] = field(default_factory=dict)  # the columns that the audit showed, and their kinds

    @classmethod
    def of(cls, result: Result, action: Action, from_text: bool) -> Job:
        """Return a job whose columns are yet to be chosen."""
        weights = np.where(result.counts.given_sizes > 0, result.counts.class_weights, 0.0)
        return cls(
            action, result.task, result.n_classes, result.class_names, weights, result.output.rows_are_ids, from_text
        )

    @property
    def columns(self) -> list[str]:
        """The names of the columns that make a `Batch`."""
        return [name for name in dict.fromkeys([self.label_col, self.id_col, *self.shown]) if name is not None]

    @cached_property
    def coder(self) -> LabelCoder:
        return LabelCoder(self.class_names, None, from_text=True)  # a frame too may hold numbers as text

    def batch_of(self, table: pa.Table | pa.RecordBatch) -> Batch:
        ids = None if self.id_col is None else plain(table[self.id_col])
        return Batch(plain(table[self.label_col]), ids, {name: plain(table[name]) for name in self.shown})

    def classes_of(self, labels: Piece) -> np.ndarray:
        """Return each row's class, or NO_CLASS. Rows of tags and sentences have none."""
        if not self.task.has_one_label_a_row:
            return np.full(len(labels), NO_CLASS)
        if not isinstance(labels, np.ndarray) and item_type(labels.type) is not None:
            labels = list_matrix(labels, len(labels[0]), "The data", 0)  # one-hot
        classes = self.coder.columns_of(labels, "The data")
        classes[classes.view(np.uint64) >= self.n_classes] = NO_CLASS
        return classes

    def numbers_of(self, batch: Batch, first_row: int) -> np.ndarray:
        """Return the numbers by which the result knows the rows of a batch."""
        if not self.rows_are_ids:
            return np.arange(first_row, first_row + len(batch.labels))
        try:
            if batch.ids is not None:
                return np.asarray(as_ids(batch.ids, self.from_text).cast(pa.int64()).to_numpy())
        except pa.ArrowException:
            pass
        raise no_integer_ids_error()

    def rows_among(self, wanted: Wanted, batch: Batch, numbers: np.ndarray) -> list[AuditedRow]:
        """Return the wanted rows of a batch."""
        ids = None if batch.ids is None else as_ids(batch.ids, self.from_text)
        places = wanted.places_in(numbers, ids)
        if not len(places):
            return []
        found = batch._replace(ids=ids).take(places)
        return rows_of(numbers[places], found.ids, self.classes_of(found.labels), self.n_classes)

    def score_pieces(self, result: Result) -> Iterator[np.ndarray] | None:
        """Return every row's score in row order, if the action needs them and the result has them."""
        has_several_a_row = self.task.group and self.task.scores_each_label
        return result.output.score_pieces() if self.action == "annotate" and not has_several_a_row else None

    def added_fields(self, columns: list[str]) -> list[pa.Field]:
        """Return the fields that the action adds to a table with these columns."""
        if self.action != "annotate":
            return []
        fields = [pa.field(FLAG, pa.bool_()), pa.field(SCORE, pa.float64())]
        if self.task.has_one_label_a_row:
            label_type = LabelNames(self.class_names).labels(np.empty(0, np.int64)).type
            fields += [pa.field(SUGGESTION, label_type), pa.field(WEIGHT, pa.float64())]
        if taken := [each.name for each in fields if each.name in columns]:
            raise InputError(f"The data has the columns {listed(taken)} already. Rename or remove them.")
        return fields


def no_integer_ids_error() -> InputError:
    return InputError(
        t"This result knows its rows by their integer ids. Pass {Option('id_col')}, a column with one for each row."
    )
