"""Tells the header of a text file from the titles above it and the values below it."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from ..._errors import InputError, Option, listed
from ..._read.csv_module import Record
from ..._read.locations import Location
from ..._read.parts import NULLS
from .text_fields import NUMBER_LIST, IsValue, has_known_name, has_path, is_number, kind_of

MOST_TITLE_LINES = 10
LEAST_PROBS = 10  # in a column, before it is taken for one of probabilities
LARGEST_PROB = 1.01  # with room for rounding


class HeaderAndBody(NamedTuple):
    """The first rows of a text file, without the titles and comments at its top."""

    header: Record | None
    body: list[Record]


class _FieldAbove(NamedTuple):
    """A field of a line that may be the header, with the fields below it."""

    text: str
    column: Sequence[str]

    @property
    def is_word(self) -> bool:
        return self.text not in NULLS and not is_number(self.text)

    @property
    def recurs(self) -> bool:
        return self.text in self.column


class _Unsure(Exception):
    """A line could be the header or a row."""


def split_first_row(rows: list[Record], has_header: bool) -> HeaderAndBody:
    """Split rows that have no titles above them, so that only the first can be the header."""
    if has_header and rows:
        return HeaderAndBody(rows[0], rows[1:])
    return HeaderAndBody(None, rows)


def split_one_column(rows: list[Record], is_value: IsValue, has_header: bool | None) -> HeaderAndBody:
    """Split the rows of a single column. Unless the user has said, all but a value or a fraction is a heading."""
    if has_header is None and rows:
        field = rows[0].fields[0]
        is_fraction = is_number(field) and not field.isdecimal()
        has_header = not (is_value(field) or is_fraction)
    return split_first_row(rows, bool(has_header))


def split_table(rows: list[Record], width: int, is_value: IsValue, file: Location) -> HeaderAndBody:
    """Split the rows of a table that is `width` fields wide. Refuse a line that could be the header or a row."""
    said = file.csv
    n_title_lines = MOST_TITLE_LINES if said.skip_rows is None else 0
    header = None  # from the line above, if that is a comment that names the columns
    for at, row in enumerate(rows):
        below = rows[at + 1 :]
        try:
            names = _names_in_comment(row.fields)
            if len(names) == width and (said.header or _is_header(names, below, is_value)):
                header = None if said.header is False else row._replace(fields=names)
            elif _is_comment(row.fields, width) or (at < n_title_lines and _is_title(row, below, width, is_value)):
                header = None
            elif header and not _is_plain_header(row.fields):
                return HeaderAndBody(header, rows[at:])
            elif said.header or (said.header is None and _is_header(row.fields, below, is_value)):
                return HeaderAndBody(_with_heading_for_row_names(row, width), below)
            else:
                return HeaderAndBody(header, rows[at:])
        except _Unsure:
            raise InputError(
                t"Line {row.start + 1} of {file} could be the header or a row: {listed(row.fields, 5)}. Pass "
                t"{Option('header', True, of_csv=True)} or {Option('header', False, of_csv=True)}."
            ) from None
    return HeaderAndBody(header, [])


def _names_in_comment(fields: list[str]) -> list[str]:
    """Return the fields after a leading "# ", or none without one. NumPy writes its header as such a comment."""
    if fields[0] != "#" and not fields[0].startswith("# "):
        return []
    first = fields[0].lstrip("# ")
    return [first, *fields[1:]] if first else fields[1:]


def _is_comment(fields: list[str], width: int) -> bool:
    """Return whether a line starts with "#" and does not fill a row. One that does may start with a hashtag."""
    return fields[0].startswith("#") and (len(fields) != width or not any(fields[1:]))


def _with_heading_for_row_names(header: Record, width: int) -> Record:
    """Return a header with an empty first heading if it is one short, as R gives its row names none."""
    if len(header.fields) == width - 1:
        return header._replace(fields=["", *header.fields])
    return header


def _is_title(row: Record, below: list[Record], width: int, is_value: IsValue) -> bool:
    """Return whether a line is a note above the table. A spreadsheet pads such a line with empty fields."""
    if not below:
        return False
    fields = row.fields
    is_lone_text = not any(fields[1:]) and not is_number(fields[0])
    is_ragged = len(fields) != width
    is_padded = not fields[-1]
    if is_lone_text and fields[0].lower().startswith("sep="):
        return True  # Excel's note of the delimiter
    from_full_row = _from_first_full_row(below, width)
    if from_full_row and _is_plain_header(from_full_row[0].fields):
        return is_lone_text or is_ragged or (is_padded and not has_known_name(fields))
    if len(fields) in (width - 1, width) and has_known_name(fields):
        return False  # it is the header itself
    is_above_numbers = width > 2 and is_number(below[0].fields[0])
    if is_lone_text and (is_ragged or is_above_numbers):
        return True
    # It may also be a row with missing values, so it takes a header below it to tell.
    return (is_lone_text or is_ragged or is_padded) and _starts_with_header(from_full_row, is_value)


def _from_first_full_row(rows: list[Record], width: int) -> list[Record]:
    """Return the rows from the first that fills every column, or none if it is not near. Column 0 may be empty."""
    for at, row in enumerate(rows[:MOST_TITLE_LINES]):
        if len(row.fields) == width and all(row.fields[1:]):
            return rows[at:]
    return []


def _starts_with_header(rows: list[Record], is_value: IsValue) -> bool:
    """Return whether the first row passes for a header, and also differs from the last in the types of its fields."""
    if not rows:
        return False
    first_kinds = [kind_of([field]) for field in rows[0].fields]
    last_kinds = [kind_of([field]) for field in rows[-1].fields]
    return first_kinds != last_kinds and _is_header(rows[0].fields, rows[1:], is_value)


def _is_header(fields: list[str], below: list[Record], is_value: IsValue) -> bool:
    """Return whether a line names the columns. Raise `_Unsure` if it could as well be a row.

    Classes that are numbers make a header too, and a class can be named "target". So the rows below have to tell.
    """
    if any(map(NUMBER_LIST.fullmatch, fields)):
        return False
    numbers = _numbers_in(fields)
    tops = _with_columns(fields, below)
    if _is_plain_header(fields) and not _has_class_with_known_name(tops):
        return True
    if _are_classes_above_probs(numbers, tops):
        return True
    if has_known_name(fields):
        return _is_known_name_a_heading(numbers, tops)
    if _has_fraction(numbers) or len(set(numbers)) < len(numbers):
        return False  # such numbers are values, and not classes
    if len(numbers) == len(fields):
        return not _is_one_hot_row(fields, tops)
    return _has_word_above_numbers(tops) or not _is_row_of_words(fields, tops, is_value)


def _numbers_in(fields: Sequence[str]) -> list[float]:
    """Return the values of the fields that are numbers, with either decimal mark."""
    return [float(field.replace(",", ".")) for field in fields if is_number(field)]


def _are_rising(numbers: list[float]) -> bool:
    return numbers == sorted(set(numbers))


def _has_fraction(numbers: list[float]) -> bool:
    return not all(number.is_integer() for number in numbers)


def _is_plain_header(fields: list[str]) -> bool:
    """Return whether a line has a name such as "label", and no numbers but whole ones that rise, as classes do."""
    numbers = _numbers_in(fields)
    return has_known_name(fields) and _are_rising(numbers) and not _has_fraction(numbers)


def _with_columns(fields: list[str], below: list[Record]) -> list[_FieldAbove]:
    """Return each field of a line with its column in the rows of the same width, or none if there is no such row."""
    rows = [row.fields for row in below if len(row.fields) == len(fields)]
    if _is_plain_header(fields):
        rows = [row for row in rows if row != fields]  # files that were joined repeat their header
    columns = zip(*rows, strict=True)
    return [_FieldAbove(field, column) for field, column in zip(fields, columns, strict=False)]


def _has_class_with_known_name(tops: list[_FieldAbove]) -> bool:
    """Return whether a name such as "target" recurs in its column, which makes it a class and no heading."""
    return any(has_known_name([top.text]) and top.recurs for top in tops)


def _has_word_above_numbers(tops: list[_FieldAbove]) -> bool:
    """Return whether a word stands above a column that is not text, where it cannot be a value."""
    return any(top.is_word and not pa.types.is_string(kind_of(top.column)) for top in tops)


def _are_classes_above_probs(numbers: list[float], tops: list[_FieldAbove]) -> bool:
    """Return whether a line's numbers rise past 1, as in 0.5, 1, 1.5, while its last column holds probabilities."""
    rise_past_one = len(numbers) > 1 and _are_rising(numbers) and numbers[-1] > LARGEST_PROB
    if not (rise_past_one and tops):
        return False
    last_column = _numbers_in(tops[-1].column)
    return len(last_column) >= LEAST_PROBS and all(0 <= number <= 1 for number in last_column)


def _is_known_name_a_heading(numbers: list[float], tops: list[_FieldAbove]) -> bool:
    """Decide on a line that has a name such as "target", but also a sign of a row. Raise `_Unsure` if nothing tells.

    The signs are numbers that do not rise, a fraction, and that name again further down.
    """
    if not _are_rising(numbers):
        return False
    if _has_fraction(numbers):
        if _has_class_with_known_name(tops):
            return False
    elif _has_word_above_numbers(tops):
        return True
    raise _Unsure


def _is_one_hot_row(fields: list[str], tops: list[_FieldAbove]) -> bool:
    """Return whether a line of distinct whole numbers holds the probabilities 0 and 1, and not those classes.

    Nobody heads columns with 1, 0. The line 0, 1 is a row if both recur below it, and 0.0, 1.0 if either does.
    """
    numbers = _numbers_in(fields)
    if numbers == [1, 0]:
        return True
    least_recurring = 1 if "." in "".join(fields) else 2
    return set(numbers) <= {0, 1} and sum(top.recurs for top in tops) >= least_recurring


def _is_row_of_words(fields: list[str], tops: list[_FieldAbove], is_value: IsValue) -> bool:
    """Return whether a line whose words stand above other words shows a sign of being a row."""
    words = [top.text for top in tops if top.is_word]
    is_id_and_label = len(fields) == 2 and fields[0] != "" and is_value(fields[1]) and not is_value(fields[0])
    has_recurring_word = any(top.is_word and top.recurs for top in tops)
    has_path_and_number = any(map(has_path, words)) and any(map(is_number, fields))
    is_all_nan = all(field.lower() == "nan" for field in fields)
    return is_id_and_label or has_recurring_word or has_path_and_number or is_all_nan
