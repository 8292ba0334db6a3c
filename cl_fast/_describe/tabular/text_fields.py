"""What the fields of a text file look like."""

import re
from collections.abc import Callable, Sequence

import pyarrow as pa

from ..._read.parts import NULLS
from ..headings import ID_HEADER, LABEL_HEADER

NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
_IN_LIST = r"(?:[-+\d.,\se]++|nan|inf|np\.\w+\([^()]*\))"
NUMBER_LIST = re.compile(rf"\[\[?{_IN_LIST}*+\]\]?|\{{{_IN_LIST}*+\}}|\((?=.*,){_IN_LIST}++\)", re.IGNORECASE)
IsValue = Callable[[str], bool]


def is_number(field: str) -> bool:
    return bool(NUMBER.fullmatch(field))


def has_path(text: str) -> bool:
    return bool(re.search(r"/|\.[a-z]\w{1,4}$", text, re.IGNORECASE))


def has_known_name(fields: Sequence[str]) -> bool:
    plain = (field for field in fields if not re.search("[,;\t]", field))
    return any(LABEL_HEADER.fullmatch(field) or ID_HEADER.fullmatch(field) for field in plain)


def kind_of(fields: Sequence[str]) -> pa.DataType:
    """By the majority, so that a bad cell is refused and does not hide its column."""
    filled = [field for field in fields if field not in NULLS]
    lists = list(filter(NUMBER_LIST.fullmatch, filled))
    if 2 * len(lists) > len(filled):
        return pa.list_(pa.float64() if any(re.search(r"\d[.e]|nan|inf", cell) for cell in lists) else pa.int64())
    numbers = list(filter(is_number, filled))
    if 2 * len(numbers) < len(filled):
        return pa.string()
    are_whole = all(re.fullmatch(r"[-+]?\d+", number) for number in numbers)
    return pa.int64() if are_whole and not set(numbers) <= {"0", "1"} else pa.float64()
