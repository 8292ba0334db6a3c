"""Reads files of decisions, as the report, a spreadsheet or a person writes them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, get_args

from .._describe import files
from .._describe.class_names import not_utf8_error
from .._errors import InputError, Option
from .._options import PathLike
from .._output.spreadsheet import guarded, unguarded
from .._read.csv_module import Record, csv_records
from .._read.labels import as_number
from .._read.locations import Location
from .verdicts import Verdict, VerdictName

DecisionFiles = PathLike | Sequence[PathLike]
COLUMNS = Verdict._fields
MOST_VERDICTS = 1_000_000
HEADER_LINES = 10  # among which the header is looked for
LONGEST_HEADER = 1 << 20  # in characters
_AROUND_HEADINGS = ' "\r\nï»¿'  # the last three are a byte-order mark that a spreadsheet took for text
_VERDICT_NAMES: dict[str, VerdictName] = {name: name for name in get_args(VerdictName)}
_SETTLES = {"yes": True, "true": True, "1": True, "": False, "no": False, "false": False, "0": False}


class Line(NamedTuple):
    """A verdict, and where it was read."""

    verdict: Verdict
    file: str
    number: int

    @property
    def where(self) -> str:
        """The line's number and file, to start a message with."""
        return _where(self.file, self.number)


class _Header(NamedTuple):
    """The line that names a file's columns, and what it shows of the file's layout."""

    headings: list[str]
    delimiter: str
    has_spaces: bool  # after each delimiter
    line_number: int

    @property
    def data_columns(self) -> list[str]:
        """In a CSV of the issues, the columns of the data that `show_cols` put before `given_label`."""
        if not {"given_label", "given_prob", "score"} <= set(self.headings):
            return []
        before = self.headings[: self.headings.index("given_label")]
        return [name for name in before if name not in ("row", "id", "verdict")]


def _where(path: str, line_number: int) -> str:
    return f"Line {line_number} of {path}"


def _read_header(text: io.TextIOWrapper, path: str) -> _Header:
    """Read a file up to the end of its header: the first line that names the columns that a verdict needs."""
    for number in range(1, HEADER_LINES + 1):
        line = text.readline(LONGEST_HEADER)
        if "\0" in line:
            raise not_utf8_error(path)
        for delimiter in ",;\t|":
            headings = [heading.strip(_AROUND_HEADINGS).lower().replace(" ", "_") for heading in line.split(delimiter)]
            if {"verdict", "label"} & set(headings) and {"row", "id"} & set(headings):
                if repeated := [name for name in COLUMNS if headings.count(name) > 1]:
                    raise InputError(f"{path} has two columns named {repeated[0]!r}. Remove one.")
                return _Header(headings, delimiter, has_spaces=f"{delimiter} " in line, line_number=number)
    raise InputError(f"{path} is not a file of decisions: its header must have row or id, and verdict or label.")


def _whole_number(cell: str, column: str, where: str) -> int | None:
    """Return the 64-bit integer in a cell, or None if it is blank. A spreadsheet may have written 7 as "7.00"."""
    if not cell.strip():
        return None
    found = re.fullmatch(r"\s*([-+]?[0-9]{1,19})([.,]00?)?\s*", cell)
    if not found or abs(int(found[1])) >= 2**63:
        raise InputError(f"{where} has {cell!r} as its {column}, which is not a whole number.")
    return int(found[1])


def _verdict_of(cells: dict[str, str], where: str) -> Verdict:
    """Check and convert a line's cells. A label without a verdict says "relabel"."""
    name = cells["verdict"].strip().lower() or "relabel"
    settles = cells["settles"].strip().lower()
    if name not in _VERDICT_NAMES:
        raise InputError(f"{where} has the verdict {cells['verdict']!r}. Use keep, relabel or drop, or leave it empty.")
    if name == "relabel" and not cells["label"].strip():
        raise InputError(f"{where} says relabel, and has no label.")
    if not (cells["row"].strip() or cells["id"]):
        raise InputError(f"{where} has neither a row nor an id.")
    if settles not in _SETTLES:
        raise InputError(f"{where} has {cells['settles']!r} under settles. Write yes, or leave it empty.")
    return Verdict(
        row=_whole_number(cells["row"], "row", where),
        id=cells["id"],
        verdict=_VERDICT_NAMES[name],
        label=cells["label"] if name == "relabel" else "",
        given_label=cells["given_label"],
        n_rows=_whole_number(cells["n_rows"], "n_rows", where),
        reviewer=cells["reviewer"].strip(),
        time=cells["time"].strip(),
        settles=_SETTLES[settles],
        checksum=cells["checksum"].strip(),
    )


def _keeps_and_relabels(cells: dict[str, str]) -> bool:
    """Return whether a line says "keep", and yet has a label other than the given one."""
    given = cells["given_label"].strip()
    label = cells["label"].strip()
    if cells["verdict"].strip().lower() != "keep" or not given or not label:
        return False
    is_same_number = as_number(label) is not None and as_number(label) == as_number(given)
    return label != given and not is_same_number


def _labels_came_with_the_sheet(header: _Header, has_label_in_every_line: bool) -> bool:
    """Return whether the column `label` in a CSV of the issues is the data's own, or the suggestion renamed.

    Nobody has judged those labels, so only the column `verdict` can make verdicts of them.
    """
    is_renamed = "suggested_prob" in header.headings and "suggested_label" not in header.headings
    return has_label_in_every_line and (is_renamed or "label" in header.data_columns)


def _cells_in(records: Iterable[Record], header: _Header, path: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number of each record that is not empty, and its cell under each of `COLUMNS`."""
    ignored = set(header.data_columns) - {"label"}
    places = {name: at for at, name in enumerate(header.headings) if name in COLUMNS and name not in ignored}
    for record in records:
        fields = record.fields
        if not any(fields):
            continue
        number = header.line_number + record.stop
        if any(field.strip() for field in fields[len(header.headings) :]):
            raise InputError(
                f"{_where(path, number)} has more fields than the header. "
                f"Put text with a {header.delimiter!r} in quotes."
            )
        cells = dict.fromkeys(COLUMNS, "")
        cells |= {name: unguarded(fields[at]) for name, at in places.items() if at < len(fields)}
        yield number, cells


def _lines_in(records: Iterable[Record], header: _Header, path: str, most: int) -> list[Line]:
    """Return the verdicts in the records below a header. Refuse more than `most`."""
    lines: list[Line] = []
    with_verdict: list[Line] = []
    kept_with_other_label: list[Line] = []
    has_label_in_every_line = True
    for number, cells in _cells_in(records, header, path):
        has_verdict = bool(cells["verdict"].strip())
        has_label = bool(cells["label"].strip())
        has_label_in_every_line &= has_label
        if not (has_verdict or has_label):  # it is yet to be reviewed
            continue
        line = Line(_verdict_of(cells, _where(path, number)), path, number)
        lines.append(line)
        if has_verdict:
            with_verdict.append(line)
        if _keeps_and_relabels(cells):
            kept_with_other_label.append(line)
        if len(lines) > most:
            raise InputError(f"There are over {MOST_VERDICTS:,} verdicts, the limit. Apply some with clean first.")
    if kept_with_other_label and not has_label_in_every_line:  # so somebody has typed it
        raise InputError(
            f"{kept_with_other_label[0].where} says keep, and has another label. Write relabel, or no label."
        )
    if not (lines and _labels_came_with_the_sheet(header, has_label_in_every_line)):
        return lines
    if not with_verdict:
        raise InputError(
            f"{path} has no verdict. Its column label seems to have come with the issues, and not from a reviewer. "
            "Write relabel under verdict where that label is right, or make label a column after suggested_label."
        )
    return with_verdict


def _read_file(file: Location, most: int) -> list[Line]:
    """Return the verdicts in one file. Refuse more than `most`."""
    try:
        with io.TextIOWrapper(file.open_unpacked(), "utf-8-sig", newline="") as text:
            header = _read_header(text, file.path)
            with csv_records(text, header.delimiter, skip_spaces=header.has_spaces, strict=True) as records:
                return _lines_in(records, header, file.path, most)
    except UnicodeError as error:
        raise not_utf8_error(file.path) from error
    except (csv.Error, OSError) as error:
        raise InputError(f"Cannot read {file.path}: {error}.") from error


def read_decisions(paths: DecisionFiles | None) -> list[Line]:
    """Return the verdicts in a file, a glob or a list of those, in the order in which they stand."""
    if paths is None or (isinstance(paths, list | tuple) and not paths):
        return []
    if not files.names_files(paths):
        raise InputError(
            t"{Option('decisions')} must be the path of a CSV file, or a list of those, not {type(paths).__name__}."
        )
    by_path = {file.path: file for file in files.expand(paths)}  # a file that is named twice is read once
    lines: list[Line] = []
    for file in by_path.values():
        lines += _read_file(file, MOST_VERDICTS - len(lines))
    return lines


def cells_of(verdict: Verdict) -> dict[str, str]:
    """Return a verdict as the cells of a line, from which `read_decisions` gets it back unchanged."""
    fields = verdict._asdict() | {"settles": "yes" if verdict.settles else ""}
    return {name: "" if value is None else guarded(str(value)) for name, value in fields.items()}
