"""Tells the header of a text file from the titles above it and the values below it."""

from collections.abc import Sequence

import pyarrow as pa

from ..._errors import InputError, Option, listed
from ..._read.csv_module import Record
from ..._read.locations import Location
from ..._read.parts import NULLS
from .text_fields import NUMBER_LIST, IsValue, has_known_name, has_path, is_number, kind_of

MOST_TITLE_LINES = 10


def _value(number: str) -> float:
    return float(number.replace(",", "."))


class _Unsure(Exception):
    """A line could be the header or a row."""


def _is_plain_header(fields: Sequence[str]) -> bool:
    """Whether a line has a name such as "label", and no numbers but whole ones that rise."""
    numbers = [_value(field) for field in fields if is_number(field)]
    return has_known_name(fields) and numbers == sorted(set(numbers)) and not any(number % 1 for number in numbers)


def _is_header(fields: Sequence[str], below: Sequence[Record], is_value: IsValue) -> bool:
    """Classes that are numbers make a header too, and a class can be named "target". So the rows below have to tell."""
    if any(map(NUMBER_LIST.fullmatch, fields)):
        return False
    same_width = (
        row.fields
        for row in below
        if len(row.fields) == len(fields) and not (row.fields == fields and _is_plain_header(fields))
    )
    headed = list(zip(fields, zip(*same_width, strict=True), strict=False))
    is_a_class = any(has_known_name([field]) and field in column for field, column in headed)
    if _is_plain_header(fields) and not is_a_class:
        return True
    numbers = [_value(field) for field in fields if is_number(field)]
    do_rise = numbers == sorted(set(numbers))
    under_last = [_value(each) for each in headed[-1][1] if is_number(each)] if headed else []
    rise_past_one = len(numbers) > 1 and do_rise and numbers[-1] > 1.01
    if rise_past_one and len(under_last) >= 10 and 0 <= min(under_last) <= max(under_last) <= 1:
        return True  # no probabilities, where all others are
    words = [(field, column) for field, column in headed if field not in NULLS and not is_number(field)]
    has_word_above_numbers = any(not pa.types.is_string(kind_of(column)) for _, column in words)
    if has_known_name(fields):
        has_fractions = any(number % 1 for number in numbers)
        if not do_rise or (has_fractions and is_a_class):
            return False
        if has_fractions or not has_word_above_numbers:
            raise _Unsure
        return True
    if any(number % 1 for number in numbers) or len(set(numbers)) < len(numbers):
        return False
    recurring = [field for field, column in headed if field and field in column]
    if len(numbers) == len(fields):
        is_sure_row = set(numbers) <= {0, 1} and len(recurring) > ("." not in "".join(fields))
        return numbers != [1, 0] and not is_sure_row
    if has_word_above_numbers:
        return True
    is_named_row = len(fields) == 2 and fields[0] and is_value(fields[1]) and not is_value(fields[0])
    has_value = any(field in recurring or (numbers and has_path(field)) for field, _ in words)
    return not (is_named_row or has_value or all(field.lower() == "nan" for field in fields))


def _is_title(row: Record, below: list[Record], width: int, is_value: IsValue) -> bool:
    """A spreadsheet pads a title with empty fields."""
    is_one_text = not any(row.fields[1:]) and not is_number(row.fields[0])
    if is_one_text and row.fields[0].lower().startswith("sep="):
        return True
    full = [each for each in below[:MOST_TITLE_LINES] if len(each.fields) == width and all(each.fields[1:])]
    if full and _is_plain_header(full[0].fields):
        return is_one_text or len(row.fields) != width or not (row.fields[-1] or has_known_name(row.fields))
    if width - 1 <= len(row.fields) <= width and has_known_name(row.fields):
        return False
    if is_one_text and (len(row.fields) != width or (width > 2 and is_number(below[0].fields[0]))):
        return True
    if not full or not (is_one_text or len(row.fields) != width or not row.fields[-1]):
        return False
    kinds = [[kind_of([field]) for field in each.fields] for each in (full[0], below[-1])]
    return kinds[0] != kinds[1] and _is_header(full[0].fields, below[below.index(full[0]) + 1 :], is_value)


def _without_hash(fields: list[str]) -> list[str]:
    """NumPy writes its header as a comment."""
    if fields[0] == "#" or fields[0].startswith("# "):
        return [*filter(None, [fields[0].lstrip("# ")]), *fields[1:]]
    return fields


def first_row(rows: list[Record], width: int, is_value: IsValue, file: Location) -> tuple[Record | None, Record | None]:
    """The header if there is one, and the first row of values. Titles and comments above them are passed over."""
    has_header = file.csv.header
    n_title_lines = MOST_TITLE_LINES if file.csv.skip_rows is None else 0
    comment_header = None
    for at, row in enumerate(rows):
        fields = row.fields
        below = rows[at + 1 :]
        names = _without_hash(fields)
        try:
            if names != fields and len(names) == width and (has_header or _is_header(names, below, is_value)):
                comment_header = None if has_header is False else row._replace(fields=names)
                continue
            is_comment = fields[0].startswith("#") and (len(fields) != width or not any(fields[1:]))
            if is_comment or (at < n_title_lines and below and _is_title(row, below, width, is_value)):
                comment_header = None
                continue
            if comment_header and not _is_plain_header(fields):
                return comment_header, row
            if not (_is_header(fields, below, is_value) if has_header is None else has_header):
                return comment_header, row
        except _Unsure:
            raise InputError(
                t"Line {row.start + 1} of {file} could be the header or a row: {listed(fields, 5)}. Pass "
                t"{Option('header', True, of_csv=True)} or {Option('header', False, of_csv=True)}."
            ) from None
        names = ["", *fields] if len(fields) == width - 1 else fields  # R gives its row names no heading
        return row._replace(fields=names), next(iter(below), None)
    return comment_header, None
