"""Checksums of what a reviewer saw of a row. Without ids, only they tell that a row number names another example."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import xxhash

from .._errors import InputError
from .._map.examples import shown_text
from .audited import AuditedData
from .decisions import Line

type ColumnsByRole = Mapping[str, Sequence[str]]  # the columns that the audit read, under "labels", "shown" and so on


def _hash(texts: Sequence[str]) -> str:
    return xxhash.xxh32_hexdigest("\0".join(texts).encode(errors="replace"))


def _lasting_columns(columns: ColumnsByRole) -> list[str]:
    """Return the shown columns, but for the labels, which cleaning changes."""
    return sorted(set(columns.get("shown", ())) - set(columns.get("labels", ())))


def checksum_of(shown: Mapping[str, str], columns: ColumnsByRole) -> str:
    """Return a hash of the shown columns' names and one of a row's values, or "" if nothing was shown."""
    names = _lasting_columns(columns)
    if not names:
        return ""
    values = [shown[name].strip() for name in names]
    return f"{_hash(names)}_{_hash(values)}"


def checksums_in(rows: pa.Table, columns: ColumnsByRole) -> dict[int, str]:
    """Return the checksums, by row number, of a table that has `row` and the shown columns."""
    names = _lasting_columns(columns)
    if not names:
        return {}
    checksums = {}
    for number, values in zip(rows["row"].to_pylist(), rows.select(names).to_pylist(), strict=True):
        shown = {name: shown_text(value) for name, value in values.items()}
        checksums[number] = checksum_of(shown, columns)
    return checksums


def lines_to_check(lines: Sequence[Line], audited: AuditedData) -> list[Line]:
    """Return the lines that have a checksum, and go by their row number."""
    return [
        line
        for line in lines
        if line.verdict.checksum and audited.counts_rows_of(line.verdict) and not audited.goes_by_id(line.verdict)
    ]


def require_same_examples(lines: Sequence[Line], checksums: dict[int, str], audited: AuditedData) -> None:
    """Refuse a line whose reviewer saw other values in the same columns than its row has now."""
    for line in lines_to_check(lines, audited):
        if line.verdict.row not in checksums:
            continue
        names_then, _, values_then = line.verdict.checksum.partition("_")
        names_now, _, values_now = checksums[line.verdict.row].partition("_")
        if names_then == names_now and values_then != values_now:
            raise InputError(
                f"{line.where} is about another example than row {line.verdict.row} is now: its shown columns differ. "
                "Row numbers do not last when rows move; ids do. If no row has moved, delete the column checksum."
            )
