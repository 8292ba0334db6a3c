"""Finds the rows that decisions are about, and refuses decisions that do not fit the data."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._digest.digest import OpenBlock
from .._errors import InputError, listed
from .._map.examples import id_text
from .._options import Label
from .._read.arrow.ids import id_pieces
from .._read.arrow.values import is_text
from .._read.labels import LabelCoder
from .._read.parts import ColumnReader
from .._reduce.base import Reduction
from .._results.findings import Findings
from .._results.outputs import Labels
from .._results.review import Verdict
from .decisions import Decision


class Row(NamedTuple):
    """One that some decision may be about."""

    number: int
    id: str | None
    label: int


class Audited(NamedTuple):
    """What decisions are checked against."""

    n_rows: int
    n_classes: int
    names: list[Label] | None
    has_ids: bool

    def name_of(self, column: int) -> Label | None:
        return None if column < 0 else self.names[column] if self.names else column


class Wanted:
    """The ids and the row numbers that decisions name."""

    def __init__(self, decisions: Sequence[Decision], has_ids: bool) -> None:
        self._ids = sorted({each.id for each in decisions if each.id}) if has_ids else []
        by_row = {each.row for each in decisions if each.row is not None and not (has_ids and each.id)}
        self._rows = np.array(sorted(by_row), np.int64)

    def _has_id(self, ids: pa.Array) -> np.ndarray:
        if is_text(ids.type):
            wanted = pa.array(self._ids, pa.large_string())
            return np.asarray(pc.is_in(ids.cast(wanted.type), wanted))
        if pa.types.is_integer(ids.type):  # as text they would take ten times as long
            limits = np.iinfo(ids.type.to_pandas_dtype())
            numbers = (int(text) for text in self._ids if re.fullmatch(r"-?[0-9]{1,20}", text))
            return np.asarray(pc.is_in(ids, pa.array([n for n in numbers if limits.min <= n <= limits.max], ids.type)))
        texts = set(self._ids)
        return np.array([id_text(each) in texts for each in ids.to_pylist()], bool)

    def among(self, numbers: np.ndarray, ids: ColumnReader | None, span: range) -> dict[int, str | None]:
        """The places of the wanted rows within the span, each with its id."""
        is_wanted = np.isin(numbers, self._rows)
        if ids is None or not (self._ids or is_wanted.any()):
            return dict.fromkeys(np.flatnonzero(is_wanted).tolist())
        found, start = {}, 0
        for piece in id_pieces(ids, span):
            places = np.flatnonzero(is_wanted[start : start + len(piece)] | self._has_id(piece))
            for place, value in zip(places.tolist(), piece.take(places).to_pylist(), strict=True):
                found[start + place] = None if value is None else id_text(value)
            start += len(piece)
        return found


class FindRows(Reduction[list[Row]]):
    title = "Decisions"

    def __init__(self, wanted: Wanted) -> None:
        self._wanted, self._rows = wanted, list[Row]()

    def add(self, block: OpenBlock) -> OpenBlock:
        numbers, source = block.numbers_of(np.arange(block.n_rows)), block.input
        for place, text in self._wanted.among(numbers, source.reader.columns.get("ids"), block.digest.span).items():
            self._rows.append(Row(int(numbers[place]), text, int(source.codes.classes[place])))
        return block

    def merge(self, other: Self) -> None:
        self._rows += other._rows

    def finish(self) -> list[Row]:
        return self._rows


class _Matcher:
    def __init__(self, rows: Iterable[Row], audited: Audited, are_all: bool, decisions: Sequence[Decision]) -> None:
        self._audited, self._are_all = audited, are_all
        self._coder = LabelCoder(audited.names, (), from_text=True)
        self._by_number = {row.number: row for row in rows}
        self._by_id: dict[str | None, list[Row]] = defaultdict(list)
        for row in self._by_number.values():
            self._by_id[row.id].append(row)
        numbered = {(each.id, each.row) for each in decisions if each.id and each.row is not None}
        self._ids_repeat = len(dict(numbered)) < len(numbered) or any(
            len(each) > 1 for key, each in self._by_id.items() if key
        )

    def _with_id(self, decision: Decision) -> Row | None:
        rows, is_same_data = self._by_id.get(decision.id, []), decision.n_rows in (None, self._audited.n_rows)
        if is_same_data and (exact := [row for row in rows if row.number == decision.row]):
            return exact[0]
        if self._ids_repeat and not self._are_all and decision.row is not None and is_same_data:
            return None  # it is about another row with this id
        if len(rows) > 1:
            numbers = listed(sorted(row.number for row in rows), 5)
            raise InputError(
                f"{decision.where} has the id {decision.id!r}, which the rows {numbers} share. Add its row."
            )
        was_cleaned_away = decision.verdict == "drop" and not is_same_data
        if not rows and self._are_all and not was_cleaned_away:
            is_rounded = re.fullmatch(r"[0-9][.,]?[0-9]*E\+[0-9]+", decision.id)
            hint = " A spreadsheet seems to have rounded it." if is_rounded else " If it was removed, delete this line."
            raise InputError(f"{decision.where} has the id {decision.id!r}, which no row has.{hint}")
        return rows[0] if rows else None

    def _with_number(self, decision: Decision) -> Row | None:
        n_rows = self._audited.n_rows
        if decision.row is None:
            raise InputError(f"{decision.where} has only an id, and the audit has no ids. Audit with id_col or ids.")
        if decision.n_rows not in (None, n_rows):
            raise InputError(
                f"{decision.where} is about row {decision.row} of another input, with {decision.n_rows:,} rows; "
                f"this has {n_rows:,}. Audit with ids, which last. If rows were only added at the end, delete the "
                "column n_rows."
            )
        row = self._by_number.get(decision.row)
        if row is None and self._are_all:
            raise InputError(f"{decision.where} is about row {decision.row}, which is not among these {n_rows:,} rows.")
        return row

    def _class_of(self, decision: Decision) -> int:
        if not 0 <= (column := self._coder.code(decision.label)) < self._audited.n_classes:
            known = listed(self._audited.names or range(self._audited.n_classes), 8)
            raise InputError(f"{decision.where} has the label {decision.label!r}, which is not a class: {known}.")
        return column

    def verdict(self, decision: Decision) -> Verdict | None:
        is_by_id = bool(decision.id) and self._audited.has_ids
        label = self._class_of(decision) if decision.verdict == "relabel" else -1
        if (row := self._with_id(decision) if is_by_id else self._with_number(decision)) is None:
            return None
        given = row.label if 0 <= row.label < self._audited.n_classes else -1
        seen = self._coder.code(decision.given_label) if decision.given_label else given
        if not is_by_id and given != seen and given != label:  # it is `label` once the verdict has been applied
            raise InputError(
                f"{decision.where} is about a row {row.number} with the label {decision.given_label!r}, but here "
                f"that row has {self._audited.name_of(given)!r}. These row numbers are from another input."
            )
        if decision.verdict == "keep" and given != seen >= 0:
            return None  # the label that was kept has changed since
        if decision.verdict == "keep" or label == given >= 0:
            return Verdict(row.number, row.id, "keep", given, given)
        return Verdict(row.number, row.id, decision.verdict, label, given)


def verdicts_of(
    decisions: Sequence[Decision], rows: Iterable[Row], audited: Audited, are_all: bool = True
) -> list[Verdict]:
    """In row order. Unless the rows `are_all` that the data has for them, decisions on others are passed over."""
    matcher, found = _Matcher(rows, audited, are_all, decisions), dict[int, tuple[Verdict, Decision]]()
    for decision in decisions:
        if (verdict := matcher.verdict(decision)) is None:
            continue
        first_verdict, first = found.setdefault(verdict.row, (verdict, decision))
        if first_verdict != verdict:
            said = (
                f"{each.where} says {each.verdict} {each.label * (each.verdict == 'relabel')}".rstrip()
                for each in (first, decision)
            )
            subject = f"row {verdict.row}" if verdict.id is None else f"the id {verdict.id!r}"
            raise InputError(f"The verdicts on {subject} conflict. {'. '.join(said)}. Remove one.")
    return [found[row][0] for row in sorted(found)]


def dropped_ids(decisions: Sequence[Decision], rows: Iterable[Row]) -> list[str]:
    """Those that no row has any more."""
    present = {row.id for row in rows}
    return sorted({each.id for each in decisions if each.id and each.verdict == "drop" and each.id not in present})


def verdicts_on(rows: pa.Table, decisions: Sequence[Decision], result: Findings) -> list[Verdict]:
    """On those rows alone, which have the columns of the issues."""
    has_ids = "id" in rows.column_names
    ids = rows["id"].to_pylist() if has_ids else [None] * len(rows)
    labels = Labels(result.class_names).classes(rows["given_label"]).tolist()
    known = map(Row, rows["row"].to_pylist(), [None if each is None else id_text(each) for each in ids], labels)
    return verdicts_of(decisions, known, Audited(result.n_rows, result.n_classes, result.class_names, has_ids), False)
