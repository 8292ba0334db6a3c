"""Looks through the data for the rows that verdicts name."""

import re
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from .._digest.digest import OpenBlock
from .._map.examples import id_text
from .._output.details import details_at
from .._output.tables import LabelNames
from .._read.arrow.hashes import hashes_of, text_hashes
from .._read.arrow.ids import id_pieces
from .._read.arrow.values import is_text
from .._read.lookup import KeySet
from .._read.overview import Overview
from .._reduce.base import Reduction
from .verdicts import NO_CLASS, AuditedRow, Verdict


class Wanted:
    """Some ids and row numbers to look for. A search takes no longer when there are many."""

    def __init__(self, ids: Iterable[str], numbers: Iterable[int] = ()) -> None:
        self._ids = set(ids)
        self._numbers = KeySet(list(numbers))
        self._text_hashes = KeySet(text_hashes(pa.array(self._ids, pa.large_string())))
        # Integer ids are looked up by their 64 bits, as turning them into text would take ten times as long.
        integers = [int(text) % 2**64 for text in self._ids if re.fullmatch(r"-?[0-9]{1,20}", text)]
        self._integers = KeySet(np.array(integers, np.uint64))

    @classmethod
    def of(cls, verdicts: Sequence[Verdict], has_ids: bool) -> Wanted:
        """Return the row numbers that these verdicts name, and their ids too if the data has any."""
        ids = [verdict.id for verdict in verdicts if verdict.id] if has_ids else []
        numbers = [verdict.row for verdict in verdicts if verdict.row is not None]
        return cls(ids, numbers)

    def _may_have_id(self, ids: pa.Array) -> np.ndarray:
        """Return a mask of the wanted ids. It may have a few others too, which does no harm."""
        if pa.types.is_integer(ids.type):
            return self._integers.contains(hashes_of(ids))
        if is_text(ids.type):
            return self._text_hashes.contains(hashes_of(ids))
        return np.array([id_text(each) in self._ids for each in ids.to_pylist()], bool)

    def places_in(self, numbers: np.ndarray, ids: pa.Array | None) -> np.ndarray:
        """Return the places of the wanted rows among rows with these numbers and ids."""
        is_wanted = self._numbers.contains(numbers)
        if ids is not None and self._ids:
            is_wanted |= self._may_have_id(ids)
        return np.flatnonzero(is_wanted)


def rows_of(numbers: np.ndarray, ids: pa.Array | None, classes: np.ndarray, n_classes: int) -> list[AuditedRow]:
    """Return a record of each row. A label outside the classes becomes NO_CLASS."""
    values = [None] * len(numbers) if ids is None else ids.to_pylist()
    texts = [None if value is None else id_text(value) for value in values]
    labels = [label if 0 <= label < n_classes else NO_CLASS for label in classes.tolist()]
    return list(map(AuditedRow, numbers.tolist(), texts, labels, strict=True))


class FindRows(Reduction[list[AuditedRow]]):
    """Collects the number, the id and the label of each wanted row."""

    title = "Decisions"

    def __init__(self, wanted: Wanted, n_classes: int) -> None:
        self._wanted = wanted
        self._n_classes = n_classes
        self._rows: list[AuditedRow] = []

    def add(self, block: OpenBlock) -> OpenBlock:
        reader = block.input.reader.columns.get("ids")
        if not reader:
            self._add_piece(block, 0, block.n_rows, ids=None)
            return block
        start = 0
        for ids in id_pieces(reader, block.digest.span):
            self._add_piece(block, start, start + len(ids), ids)
            start += len(ids)
        return block

    def _add_piece(self, block: OpenBlock, start: int, stop: int, ids: pa.Array | None) -> None:
        """Collect the wanted ones among the block's rows from `start` to `stop`, which have these ids."""
        numbers = block.numbers_of(np.arange(start, stop))
        places = self._wanted.places_in(numbers, ids)
        if len(places):
            classes = block.input.codes.classes[start + places]
            found_ids = None if ids is None else ids.take(places)
            self._rows += rows_of(numbers[places], found_ids, classes, self._n_classes)

    def merge(self, other: Self) -> None:
        self._rows += other._rows

    def finish(self) -> list[AuditedRow]:
        return self._rows


class DescribeRows(Reduction[pa.Table]):
    """Collects what a reviewer needs to see of some rows: `row`, `id`, the shown columns and `given_label`."""

    title = "Decisions"

    def __init__(self, rows: Iterable[AuditedRow], overview: Overview) -> None:
        self._labels = {row.number: row.label for row in rows}
        self._numbers = KeySet(list(self._labels))
        self._overview = overview
        self._tables: list[pa.Table] = []

    def add(self, block: OpenBlock) -> OpenBlock:
        numbers = block.numbers_of(np.arange(block.n_rows))
        places = np.flatnonzero(self._numbers.contains(numbers))
        if len(places):
            details = details_at(self._overview, block, places)
            columns = {name: details[name] for name in details.column_names} if details else {}
            classes = np.array([self._labels[number] for number in numbers[places].tolist()])
            labels = LabelNames(self._overview.names).labels(classes, is_null=classes == NO_CLASS)
            self._tables.append(pa.table({"row": numbers[places], **columns, "given_label": labels}))
        return block

    def merge(self, other: Self) -> None:
        self._tables += other._tables

    def finish(self) -> pa.Table:
        return pa.concat_tables(self._tables, promote_options="permissive").sort_by("row").combine_chunks()
