"""Tells the header of a text file from the titles above it and the values below it."""

from collections.abc import Sequence

import pyarrow as pa

from ..._read.parts import NULLS
from .text_fields import IsValue, Row, has_known_name, has_path, is_number, kind_of

MOST_TITLE_LINES = 10


def _value(number: str) -> float:
    return float(number.replace(",", "."))


def _is_header(fields: Sequence[str], below: Sequence[Row], is_value: IsValue) -> bool:
    """Classes that are numbers make a header too, so the rows below have to tell."""
    if has_known_name(fields):
        return True
    columns = zip(*(row.fields for row in below if len(row.fields) == len(fields)), strict=True)
    headed = list(zip(fields, columns, strict=False))
    numbers = [_value(field) for field in fields if is_number(field)]
    rise_past_one = len(numbers) > 1 and numbers == sorted(set(numbers)) and numbers[-1] > 1.01
    under_last = [_value(each) for each in headed[-1][1] if is_number(each)] if headed else []
    if rise_past_one and len(under_last) >= 10 and 0 <= min(under_last) <= max(under_last) <= 1:
        return True  # no probabilities, where all others are
    if any(number % 1 for number in numbers) or len(set(numbers)) < len(numbers):
        return False
    recurring = [field for field, column in headed if field and field in column]
    if len(numbers) == len(fields):
        is_sure_row = set(numbers) <= {0, 1} and len(recurring) > ("." not in "".join(fields))
        return numbers != [1, 0] and not is_sure_row
    words = [(field, column) for field, column in headed if field not in NULLS and not is_number(field)]
    if any(not pa.types.is_string(kind_of(column)) for _, column in words):
        return True
    is_named_row = len(fields) == 2 and fields[0] and is_value(fields[1]) and not is_value(fields[0])
    has_value = any(field in recurring or (numbers and has_path(field)) for field, _ in words)
    return not (is_named_row or has_value or all(field.lower() == "nan" for field in fields))


def _is_title(row: Row, below: list[Row], width: int, is_value: IsValue) -> bool:
    """A spreadsheet pads a title with empty fields."""
    is_one_text = not any(row.fields[1:]) and not is_number(row.fields[0])
    if is_one_text and row.fields[0].lower().startswith("sep="):
        return True
    full = [each for each in below[:MOST_TITLE_LINES] if len(each.fields) == width and all(each.fields[1:])]
    if full and has_known_name(full[0].fields):
        return is_one_text or len(row.fields) != width or not (row.fields[-1] or has_known_name(row.fields))
    if width - 1 <= len(row.fields) <= width and has_known_name(row.fields):
        return False
    if is_one_text and (len(row.fields) != width or (width > 2 and is_number(below[0].fields[0]))):
        return True
    if not full or not (is_one_text or len(row.fields) != width or not row.fields[-1]):
        return False
    kinds = [[kind_of([field]) for field in each.fields] for each in (full[0], below[-1])]
    return kinds[0] != kinds[1] and _is_header(full[0].fields, below[below.index(full[0]) + 1 :], is_value)


def first_row(rows: list[Row], width: int, is_value: IsValue) -> tuple[Row | None, Row | None]:
    """The header if there is one, and the first row of values. Titles and comments above them are passed over."""
    header = None
    for at, row in enumerate(rows):
        fields, below = row.fields, rows[at + 1 :]
        if fields[0] == "#" or fields[0].startswith("# "):  # NumPy writes its header as a comment
            names = [*filter(None, [fields[0].lstrip("# ")]), *fields[1:]]
            if len(names) == width and _is_header(names, below, is_value):
                header = row._replace(fields=names)
                continue
        is_comment = fields[0].startswith("#") and (len(fields) != width or not any(fields[1:]))
        if is_comment or (at < MOST_TITLE_LINES and below and _is_title(row, below, width, is_value)):
            header = None
        elif has_known_name(fields) if header else _is_header(fields, below, is_value):
            names = ["", *fields] if len(fields) == width - 1 else fields  # R gives its row names no heading
            return row._replace(fields=names), next(iter(below), None)
        else:
            return header, row
    return header, None
