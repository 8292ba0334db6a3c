"""Recognises numbers, lists, paths and usual headings in the fields of a text file."""

import re
from collections.abc import Callable, Sequence

import pyarrow as pa

from ..._read.parts import NULLS
from ..headings import ID_HEADER, LABEL_HEADER

_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
_IN_LIST = r"(?:[-+\d.,\se]++|nan|inf|np\.\w+\([^()]*\))"
# Numbers between [], [[]], {} or, if there is a comma, ().
NUMBER_LIST = re.compile(rf"\[\[?{_IN_LIST}*+\]\]?|\{{{_IN_LIST}*+\}}|\((?=.*,){_IN_LIST}++\)", re.IGNORECASE)

type IsValue = Callable[[str], bool]  # whether some text is a label or an id, and so no heading


def is_number(field: str) -> bool:
    """Return whether a field is a number, with either decimal mark. Infinity is one, and NaN is not."""
    return bool(_NUMBER.fullmatch(field))


def has_path(text: str) -> bool:
    """Return whether some text has a slash, or ends in a file's suffix."""
    return bool(re.search(r"/|\.[a-z]\w{1,4}$", text, re.IGNORECASE))


def has_known_name(fields: Sequence[str]) -> bool:
    """Return whether any field is a usual heading of labels or of ids, such as "target" or "image_id"."""
    # `LABEL_HEADER` also takes any text that has a delimiter.
    names = (field for field in fields if not re.search("[,;\t]", field))
    return any(LABEL_HEADER.fullmatch(name) or ID_HEADER.fullmatch(name) for name in names)


def kind_of(fields: Sequence[str]) -> pa.DataType:
    """Return the type of most of a column's fields, so that a bad cell is refused and does not hide its column."""
    filled = [field for field in fields if field not in NULLS]
    lists = list(filter(NUMBER_LIST.fullmatch, filled))
    if 2 * len(lists) > len(filled):
        has_floats = any(re.search(r"\d[.e]|nan|inf", cell) for cell in lists)
        return pa.list_(pa.float64() if has_floats else pa.int64())
    numbers = list(filter(is_number, filled))
    if 2 * len(numbers) < len(filled):
        return pa.string()
    are_whole = all(re.fullmatch(r"[-+]?\d+", number) for number in numbers)
    may_be_probs = set(numbers) <= {"0", "1"}
    return pa.int64() if are_whole and not may_be_probs else pa.float64()
