"""Reads files of decisions, as the report, a spreadsheet or a person writes them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast, get_args

from .._describe import files
from .._describe.class_names import not_utf8_error
from .._errors import InputError
from .._options import PathLike
from .._read import arrow
from .._read.files import File
from .._results.review import VerdictName

DecisionFiles = PathLike | Sequence[PathLike]
COLUMNS = "row", "id", "verdict", "label", "given_label", "n_rows"
MOST_DECISIONS, HEADER_LINES = 1_000_000, 10
# What a spreadsheet would run as a formula, or would rewrite as a number, a date or a truth value.
_AT_RISK = re.compile(r"[=+\-@\t\r'].*|[\d.][\d.,:/ e+%-]*|true|false", re.IGNORECASE | re.DOTALL)
_SAFE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,10}")


class Decision(NamedTuple):
    """A line of a file. Empty fields are "" or None."""

    where: str
    row: int | None
    id: str
    verdict: VerdictName
    label: str
    given_label: str  # as the row had it then
    n_rows: int | None  # of the data that `row` counts in


def guarded(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would not leave it as it is."""
    return "'" + text if _AT_RISK.fullmatch(text) and not _SAFE_NUMBER.fullmatch(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _AT_RISK.fullmatch(cell[1:]) else cell


def _whole_number(cell: str, column: str, where: str) -> int | None:
    if not cell.strip():
        return None
    if not (found := re.fullmatch(r"\s*([-+]?[0-9]{1,19})([.,]00?)?\s*", cell)) or abs(int(found[1])) >= 2**63:
        raise InputError(f"{where} has {cell!r} as its {column}, which is not a whole number.")
    return int(found[1])


def _header(text: io.TextIOWrapper, path: str) -> tuple[list[str], str, int]:
    """The headings, the delimiter with any space that follows it, and the number of their line."""
    for number in range(1, HEADER_LINES + 1):
        line = text.readline(1 << 20)
        if "\0" in line:
            raise not_utf8_error(path)
        for delimiter in ",;\t|":
            headings = [heading.strip(' "\r\n').lower().replace(" ", "_") for heading in line.split(delimiter)]
            if "verdict" in headings and {"row", "id"} & set(headings):
                if repeated := [name for name in COLUMNS if headings.count(name) > 1]:
                    raise InputError(f"{path} has two columns named {repeated[0]!r}. Remove one.")
                return headings, delimiter + " " * (f"{delimiter} " in line), number
    raise InputError(f"{path} is not a file of decisions: its header must have the column verdict, and row or id.")


def _decision(cells: dict[str, str], where: str) -> Decision:
    row, id_cell, verdict, label, given_label, n_rows = (cells.get(name, "") for name in COLUMNS)
    if (name := verdict.strip().lower()) not in get_args(VerdictName):
        raise InputError(f"{where} has the verdict {verdict!r}. Use keep, relabel or drop, or leave it empty.")
    if name == "relabel" and not label.strip():
        raise InputError(f"{where} says relabel, and has no label.")
    if not (row.strip() or id_cell):
        raise InputError(f"{where} has neither a row nor an id.")
    return Decision(
        where=where,
        row=_whole_number(row, "row", where),
        id=unguarded(id_cell),
        verdict=cast(VerdictName, name),
        label=unguarded(label),
        given_label=unguarded(given_label),
        n_rows=_whole_number(n_rows, "n_rows", where),
    )


def _decisions_in(text: io.TextIOWrapper, path: str) -> Iterator[Decision]:
    headings, delimiter, header_line = _header(text, path)
    lines = csv.reader(text, delimiter=delimiter[0], skipinitialspace=len(delimiter) > 1, strict=True)
    for fields in lines:
        cells, where = dict(zip(headings, fields, strict=False)), f"Line {header_line + lines.line_num} of {path}"
        if any(field.strip() for field in fields[len(headings) :]):
            raise InputError(f"{where} has more fields than the header. Put text with a {delimiter!r} in quotes.")
        if cells.get("verdict", "").strip():  # the others are yet to be reviewed
            yield _decision(cells, where)


def _read(file: File) -> Iterator[Decision]:
    try:
        with io.TextIOWrapper(arrow.text.open_stream(file), "utf-8-sig", newline="") as text:
            yield from _decisions_in(text, file.path)
    except UnicodeError as error:
        raise not_utf8_error(file.path) from error
    except (csv.Error, OSError) as error:
        raise InputError(f"Cannot read {file.path}: {error}.") from error


def read_decisions(paths: DecisionFiles | None) -> list[Decision]:
    if paths is None or (isinstance(paths, list | tuple) and not paths):
        return []
    if not files.names_files(paths):
        raise InputError(f"decisions must be the path of a CSV file, or a list of those, not {type(paths).__name__}.")
    decisions: list[Decision] = []
    for file in files.expand(paths):
        for decision in _read(file):
            decisions.append(decision)
            if len(decisions) > MOST_DECISIONS:
                raise InputError(
                    f"There are over {MOST_DECISIONS:,} decisions, the limit. Apply some with clean first."
                )
    return decisions
