"""Guesses the delimiter of a text file from its first lines, and splits them at it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..._read.arrow.layouts import SPACES, WHOLE_LINE
from ..._read.csv_module import Record, csv_records
from .text_fields import IsValue, has_known_name, has_path, is_number

DELIMITERS = "\t;,|"  # of those that fit equally well, the first is taken: commas may be decimal ones
FILE_LIST_ROWS = 5  # that are looked at to tell a list of files


class UsualWidth(NamedTuple):
    """The commonest number of fields in a row, and how many rows have it."""

    n_fields: int
    n_rows: int


def usual_width(rows: Sequence[Record]) -> UsualWidth:
    """Return the commonest width of these rows. A tie goes to the last, as titles and headers come first."""
    if not rows:
        return UsualWidth(0, 0)
    widths = Counter(len(row.fields) for row in reversed(rows))
    return UsualWidth(*widths.most_common(1)[0])


def split_lines(lines: Sequence[str], delimiter: str) -> list[Record]:
    """Return the records that are not blank, with their fields trimmed."""
    if delimiter == SPACES:
        return [Record(at, at + 1, line.split()) for at, line in enumerate(lines) if line.strip()]
    with csv_records(lines, delimiter, skip_spaces=delimiter not in " \t") as records:
        trimmed = [record._replace(fields=[field.strip() for field in record.fields]) for record in records]
    return [record for record in trimmed if any(record.fields)]


def with_path_joined(row: Record) -> Record:
    """Return a row of a list of files as its path and its label. The path may have been split at its spaces."""
    return row._replace(fields=[" ".join(row.fields[:-1]), row.fields[-1]])


def is_file_list(rows: Sequence[Record], is_value: IsValue) -> bool:
    """Return whether the first rows are each a path and a label, as in "train/a cat.jpg 3"."""
    pairs = [with_path_joined(row).fields for row in rows[:FILE_LIST_ROWS]]
    return bool(pairs) and all(has_path(path) and is_value(label) for path, label in pairs)


def guess_delimiter(lines: Sequence[str], is_value: IsValue) -> str:
    """Return the character between the fields of these lines, or else `SPACES` or `WHOLE_LINE`."""
    first, *rest = (line.strip("\n") for line in lines if line.strip())
    if excel_note := re.fullmatch(r'"?sep=(.)"?', first.rstrip(" "), re.IGNORECASE):
        return excel_note[1]
    if _is_r_table(first, rest):
        return " "  # and not `SPACES`, which knows no quotes
    if _starts_with_value(first, rest, is_value) or _are_decimal_fractions(rest):
        return WHOLE_LINE

    widths = {delimiter: usual_width(split_lines(lines, delimiter)) for delimiter in DELIMITERS}
    candidates = [delimiter for delimiter in DELIMITERS if widths[delimiter].n_fields > 1]
    for delimiter in candidates:
        headings = first.split(delimiter)
        if len(headings) == widths[delimiter].n_fields and has_known_name(headings):
            return delimiter

    spaced = [row for row in split_lines(lines, SPACES) if not row.fields[0].startswith("#")]
    if candidates:
        steadiest = max(candidates, key=lambda delimiter: widths[delimiter].n_rows)
        if steadiest == "," and _is_matrix_with_decimal_commas(spaced):
            return SPACES
        return steadiest
    if _is_matrix(spaced) or _is_table_with_numbers(spaced) or is_file_list(spaced, is_value):
        return SPACES
    return WHOLE_LINE


def _is_r_table(first: str, rest: Sequence[str]) -> bool:
    """Return whether lines are as R's write.table leaves them: quoted headings, and one space between fields."""
    return bool(rest and re.match(r'"[^"]*"( "|$)', first) and re.match(r'("[^"]*"|[-\d.]+) ', rest[0]))


def _starts_with_value(first: str, rest: Sequence[str], is_value: IsValue) -> bool:
    """Return whether the first line, or the one below a lone heading, is a value as a whole.

    Its commas are then no delimiters: a class may be "tench, Tinca tinca".
    """
    if is_value(first):
        return True
    is_lone_heading = not any(delimiter in first for delimiter in DELIMITERS)
    return is_lone_heading and bool(rest) and is_value(rest[0])


def _are_decimal_fractions(lines: Sequence[str]) -> bool:
    """Return whether each line is one probability with a decimal comma, as 0,25 is, and not two whole numbers."""
    fields = [line.strip() for line in lines]
    are_below_two = all(re.fullmatch(r"[01](,\d+(e[-+]?\d+)?)?", field, re.IGNORECASE) for field in fields)
    return are_below_two and any(len(field) > len("0,1") for field in fields)


def _is_matrix(rows: Sequence[Record]) -> bool:
    """Return whether rows have several fields, and most end in two numbers. Names with spaces do not."""
    n_numeric = sum(all(map(is_number, row.fields[-2:])) for row in rows)
    return usual_width(rows).n_fields > 1 and 2 * n_numeric > len(rows)


def _is_matrix_with_decimal_commas(rows: Sequence[Record]) -> bool:
    """Return whether rows are like "0,9 0,1", which commas split as evenly as spaces do."""
    return _is_matrix(rows) and any("," in row.fields[-1] for row in rows[1:])


def _is_table_with_numbers(rows: Sequence[Record]) -> bool:
    """Return whether all rows but perhaps a header are equally wide, and the last has a number among its fields."""
    width = usual_width(rows)
    return width.n_fields > 1 and width.n_rows >= len(rows) - 1 and any(map(is_number, rows[-1].fields))
