"""Works out the delimiter of a text file, and whether it has a header."""

from collections.abc import Callable

from ..._errors import InputError
from ..._read.arrow.text import Dialect, TextTable, first_fields
from ..._read.arrow.values import reading
from ..class_names import not_utf8_error

MOST_COLUMNS = 12_000  # Arrow's reader takes about 25 kB for each
_NO_DELIMITER = "\x1f"


def _first_line(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            line = next((line.strip("\n") for line in iter(lambda: file.readline(1 << 24), "") if line.strip()), "")
    except UnicodeError as error:
        raise not_utf8_error(path) from error
    if "\0" in line:
        raise not_utf8_error(path)
    return line


def open_text(path: str, is_value: Callable[[str], bool]) -> TextTable:
    """The first line is a header, unless it is a single field that `is_value` accepts."""
    line = _first_line(path)
    if line and is_value(line):  # a class such as "tench, Tinca tinca"
        delimiter = _NO_DELIMITER
    else:
        delimiter = max(("," if path.lower().endswith(".csv") else _NO_DELIMITER) + ",;\t", key=line.count)
    if line.count(delimiter) >= MOST_COLUMNS:
        raise InputError(f"{path} has over {MOST_COLUMNS:,} columns, the limit for text. Save it with numpy.save.")
    # Arrow sets memory aside for each column of each block that it reads ahead, however few rows the block has.
    dialect = Dialect(delimiter, block_bytes=max(len(line) * 4, line.count(delimiter) * 256, 1 << 20))
    with reading(path):
        fields = first_fields(path, dialect) if line else []
        has_header = len(fields) != 1 or not is_value(fields[0])
        return TextTable(path, dialect._replace(has_header=has_header), fields)
