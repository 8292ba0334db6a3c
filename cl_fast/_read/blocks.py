"""Reads a range of rows as a block."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._kernels import prepare
from .._kernels.cuts import Numbering
from .._kernels.kinds import Fault
from .._kernels.rows import Rows
from .._kernels.scan import Totals
from . import arrow, matrices, tag_pairs
from .description import Description
from .labels import IGNORED, Codes, LabelCoder
from .parts import ColumnReader, Part, Piece
from .tag_pairs import Pairs

if TYPE_CHECKING:
    import pyarrow as pa

_BY_POSITION = matrices.frozen(np.empty(0, np.int64))


class BadRows(Exception):
    """A pass met labels or values that it cannot use. Another pass finds out which."""


class Block(NamedTuple):
    """Labels and probabilities as kernels read them. Rows that are left out have no class."""

    rows: Rows
    numbering: Numbering
    n_unlabelled: int
    n_skipped: int


def numbering_of(description: Description, span: range) -> Numbering:
    numbers = description.numbers
    given = _BY_POSITION if numbers is None else matrices.frozen(numbers[span.start : span.stop])
    return Numbering(description.first_row + span.start, given)


def faults_of(rows: Rows, n_threads: int, labelled_only: bool = False) -> np.ndarray:
    faults = np.empty(rows.n_rows, np.uint8)
    prepare.find_faults.across(n_threads, rows, labelled_only, faults)
    return faults


def require_sound(block: Block, seen: Totals, n_threads: int) -> None:
    """Takes what a scan saw in passing: rows without a class, and values that may be no probabilities."""
    if seen.n_absent != block.n_unlabelled + block.n_skipped:
        raise BadRows
    if seen.n_doubtful and faults_of(block.rows, n_threads, labelled_only=True).any():
        raise BadRows


class InputReader:
    """The input, open for one pass."""

    def __init__(self, description: Description, n_threads: int) -> None:
        self.description, self.n_threads = description, n_threads
        self.columns = {role: ColumnReader(column) for role, column in description.columns.items()}
        self._top_coder = LabelCoder(description.names if description.top_classes else None, (), from_text=True)
        self._same_ids = [(ColumnReader(one), ColumnReader(other)) for one, other in description.same_ids]

    def codes(self, span: range) -> Codes:
        return self.description.coder.read(self.columns["labels"], span)

    def values(self, span: range) -> Piece:
        return self.columns["probs"].read(span)

    def part_at(self, span: range) -> Part:
        return self.description.probs.parts[self.description.probs.index_at(span.start)]

    def pairs(self, span: range, codes: Codes) -> Pairs:
        """For multi-label data, in place of a block."""
        described = self.description
        read = tag_pairs.view(
            codes, self.values(span), self.part_at(span).name, described.n_tags, described.logits, self.n_threads
        )
        return tag_pairs.without_failed(read, codes) if described.skip_invalid else Pairs(read, codes.n_ignored, 0)

    def rows(
        self, span: range, codes: np.ndarray, chosen: np.ndarray = matrices.ALL_ROWS, softmax: bool = True
    ) -> Rows:
        """Of logits, only the `chosen` rows can be asked for. Without `softmax`, logits stay as they are."""
        described, first_row = self.description, self.description.first_row + span.start
        piece, name = self.values(span), self.part_at(span).name
        if described.top_classes is not None:
            classes = np.asarray(self.columns["top_classes"].read(span))
            if classes.dtype.kind in "OUST":
                classes = self._top_coder.columns_of(classes.reshape(-1), name).reshape(classes.shape)
            matrix = matrices.top_k(classes, piece, described.n_classes, name, first_row)
        elif hasattr(piece, "indptr"):
            matrix = matrices.compressed(piece, name, first_row)
        else:
            matrix = matrices.dense(piece, name, described.logits and softmax, self.n_threads, chosen)
        return matrices.rows_of(codes, matrix, described.n_classes)

    def block(self, span: range, codes: Codes, softmax: bool = True) -> Block:
        rows, n_skipped = self.rows(span, codes.classes, softmax=softmax), 0
        if self.description.skip_invalid:
            failed = faults_of(rows, self.n_threads) == Fault.FAILED
            if codes.ignored is not None:  # their values do not matter
                failed &= ~codes.ignored
            n_skipped = int(np.count_nonzero(failed))
            rows = matrices.relabelled(rows, np.where(failed, IGNORED, codes.classes.astype(np.int64)))
        return Block(rows, numbering_of(self.description, span), codes.n_ignored, n_skipped)

    def ids_at(self, span: range, rows: np.ndarray, role: str = "ids") -> "pa.Table":
        """A shown column is read as ids are."""
        reader, groups = self.columns[role], self.description.groups
        if groups is None or not reader.column.by_group:
            return arrow.ids.ids_at(reader, span, rows)
        covering = groups.covering(span)
        return arrow.ids.ids_at(reader, covering, groups.at(span.start + rows) - covering.start)

    def group_ids(self, span: range) -> "pa.Table | None":
        """Of the groups that these rows lie in, if it is the groups that have ids."""
        ids = self.description.ids
        if ids is None or not ids.by_group:
            return None
        covering = self.description.span_in(ids, span)
        return arrow.ids.ids_at(self.columns["ids"], covering, np.arange(len(covering)))

    def require_same_ids(self, span: range) -> None:
        described = self.description
        for one, other in self._same_ids:
            first = described.first_group if one.column.by_group else described.first_row
            arrow.ids.require_same_ids(one, other, described.span_in(one.column, span), first)

    def close(self) -> None:
        for reader in (*self.columns.values(), *(reader for pair in self._same_ids for reader in pair)):
            reader.close()


class BlockInput:
    """The way back to a block's input. Nothing is read until it is asked for, and then once."""

    def __init__(self, reader: InputReader, span: range, classes: np.ndarray | None = None) -> None:
        self.reader, self.span, self._classes = reader, span, classes

    @cached_property
    def codes(self) -> Codes:
        if self._classes is not None:
            return self.reader.description.coder.from_classes(self._classes)
        return self.reader.codes(self.span)

    @cached_property
    def block(self) -> Block:
        if self.reader.description.n_tags:
            return self.pairs_as_rows(None)
        return self.reader.block(self.span, self.codes)

    @cached_property
    def pairs(self) -> Pairs:
        return self.reader.pairs(self.span, self.codes)

    def pairs_as_rows(self, chosen: np.ndarray | None) -> Block:
        pairs, numbering = self.pairs, numbering_of(self.reader.description, self.span)
        return Block(
            tag_pairs.rows_of(pairs.tags, chosen, self.reader.n_threads), numbering, pairs.n_unlabelled, pairs.n_skipped
        )

    @property
    def is_read(self) -> bool:
        return "block" in vars(self)  # where cached_property keeps it

    @property
    def part(self) -> Part:
        return self.reader.part_at(self.span)

    def labels(self) -> Block:
        """The block without its values."""
        described = self.reader.description
        rows = matrices.rows_of(self.codes.classes, matrices.NO_VALUES, described.n_classes)
        return Block(rows, numbering_of(described, self.span), self.codes.n_ignored, 0)

    def logits(self) -> Block:
        """The block before its softmax."""
        return self.reader.block(self.span, self.codes, softmax=False)
