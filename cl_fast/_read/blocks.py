"""Reads a range of rows as a block."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._kernels import prepare
from .._kernels.cuts import Numbering
from .._kernels.kinds import Fault
from .._kernels.rows import Rows
from .._kernels.scan import Totals
from . import arrow, matrices
from .labels import IGNORED, Codes
from .parts import ColumnReader, Part, Piece

if TYPE_CHECKING:
    import pyarrow as pa

    from .description import Description

_BY_POSITION = matrices.frozen(np.empty(0, np.int64))


class BadRows(Exception):
    """A pass met labels or values that it cannot use. Another pass finds out which."""


class Block(NamedTuple):
    """Labels and probabilities as kernels read them. Rows that are left out have no class."""

    rows: Rows
    numbering: Numbering
    n_unlabelled: int
    n_skipped: int


class DenseRows(NamedTuple):
    """Some of the user's rows as matrices of one shape, with a column for each class or tag."""

    is_given: np.ndarray  # whether the row has that label
    is_labelled: np.ndarray  # whether that is known; it may have one column for all
    probs: np.ndarray


def numbering_of(description: Description, span: range) -> Numbering:
    """Return the numbers in the whole data set of a partition's rows."""
    first_row = description.first_row + span.start
    if description.numbers is None:
        return Numbering(first_row, _BY_POSITION)
    return Numbering(first_row, matrices.frozen(description.numbers[span.start : span.stop]))


def faults_of(rows: Rows, n_threads: int, labelled_only: bool = False) -> np.ndarray:
    """Return the `Fault` of each row's values."""
    faults = np.empty(rows.n_rows, np.uint8)
    prepare.find_faults.across(n_threads, rows, labelled_only, faults)
    return faults


def require_sound(block: Block, seen: Totals, n_threads: int) -> None:
    """Raise `BadRows` if a scan has passed labels that are no class, or values that are no probabilities."""
    if seen.n_absent != block.n_unlabelled + block.n_skipped:
        raise BadRows
    if seen.n_doubtful and faults_of(block.rows, n_threads, labelled_only=True).any():
        raise BadRows


class InputReader:
    """The input, open for one pass."""

    def __init__(self, description: Description, n_threads: int) -> None:
        self.description = description
        self.n_threads = n_threads
        self.columns = {role: ColumnReader(column) for role, column in description.columns.items()}
        self._same_ids = [(ColumnReader(one), ColumnReader(other)) for one, other in description.info.same_ids]

    def values(self, span: range) -> Piece:
        """Return the values of some rows, as their part gives them."""
        return self.columns["probs"].read(span)

    def part_at(self, span: range) -> Part:
        """Return the part of the values that holds a block."""
        column = self.description.values.column
        return column.parts[column.index_at(span.start)]

    def rows(
        self, span: range, classes: np.ndarray, chosen: np.ndarray = matrices.ALL_ROWS, softmax: bool = True
    ) -> Rows:
        """Read the values of some rows, and join them with their classes.

        Of logits, the `chosen` rows alone can be asked for. Without `softmax`, logits stay as they are.
        """
        values = self.description.values
        return matrices.rows_of(classes, values.matrix(self, span, chosen, softmax), values.n_columns)

    def ids_at(self, span: range, rows: np.ndarray, role: str = "ids") -> pa.Table:
        """Return a table with the ids, or the values of a shown column, at these ascending rows of a block."""
        reader = self.columns[role]
        groups = self.description.groups
        if groups is None or not reader.column.by_group:
            return arrow.ids.ids_at(reader, span, rows)
        covering = groups.covering(span)
        return arrow.ids.ids_at(reader, covering, groups.at(span.start + rows) - covering.start)

    def group_ids(self, span: range) -> pa.Table | None:
        """Return the ids of the groups that these rows lie in, if it is the groups that have ids."""
        ids = self.description.info.ids
        if ids is None or not ids.by_group:
            return None
        covering = self.description.span_in(ids, span)
        return arrow.ids.ids_at(self.columns["ids"], covering, np.arange(len(covering)))

    def require_same_ids(self, span: range) -> None:
        """Refuse rows in which two tables differ in their ids."""
        description = self.description
        for one, other in self._same_ids:
            first = description.first_group if one.column.by_group else description.first_row
            arrow.ids.require_same_ids(one, other, description.span_in(one.column, span), first)

    def close(self) -> None:
        for reader in self.columns.values():
            reader.close()
        for one, other in self._same_ids:
            one.close()
            other.close()


class BlockInput:
    """The way back to a block's input. Nothing is read until it is asked for, and then once."""

    def __init__(self, reader: InputReader, span: range, classes: np.ndarray | None = None) -> None:
        self.reader = reader
        self.description = reader.description
        self.span = span
        self._classes = classes

    @cached_property
    def codes(self) -> Codes:
        """The column of each row's label."""
        if self._classes is not None:
            return self.description.coder.from_classes(self._classes)
        return self.description.coder.read(self.reader.columns["labels"], self.span)

    @cached_property
    def block(self) -> Block:
        """The rows with all of their probabilities."""
        return self._read(softmax=True)

    @property
    def is_read(self) -> bool:
        return "block" in vars(self)  # where cached_property keeps it

    @property
    def part(self) -> Part:
        return self.reader.part_at(self.span)

    def _read(self, softmax: bool) -> Block:
        codes = self.codes
        rows = self.reader.rows(self.span, codes.classes, softmax=softmax)
        n_skipped = 0
        if self.description.schema.skip_invalid:
            failed = faults_of(rows, self.reader.n_threads) == Fault.FAILED
            if codes.ignored is not None:  # their values do not matter
                failed &= ~codes.ignored
            n_skipped = int(np.count_nonzero(failed))
            rows = matrices.relabelled(rows, np.where(failed, IGNORED, codes.classes.astype(np.int64)))
        return Block(rows, numbering_of(self.description, self.span), codes.n_ignored, n_skipped)

    def labels(self) -> Block:
        """Return the block without its values."""
        rows = matrices.rows_of(self.codes.classes, matrices.NO_VALUES, self.description.n_classes)
        return Block(rows, numbering_of(self.description, self.span), self.codes.n_ignored, 0)

    def logits(self) -> Block:
        """Return the block before its softmax."""
        return self._read(softmax=False)

    def given_probs(self) -> np.ndarray:
        """Return the probabilities that the input has, or that its logits give, as a flat array."""
        return matrices.values_of(self.block.rows)

    def dense_rows(self) -> DenseRows:
        """Return the block as matrices, with its values unchecked."""
        values = self.description.values
        classes = self.codes.classes.astype(np.int64)
        piece = matrices.as_rows(self.reader.values(self.span))
        matrix = matrices.dense(piece, values.column.name, values.are_logits, n_threads=1)
        probs = matrices.floats_of(matrix.values).reshape(len(classes), values.n_classes)
        return DenseRows(classes[:, None] == np.arange(values.n_classes), classes[:, None] >= 0, probs)

    def rows_to_fingerprint(self) -> Rows | None:
        """Return one row for each of the user's, if the block's own labels and their probabilities will not do."""
        return None
