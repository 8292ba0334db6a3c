"""Writes CSV that a spreadsheet can open and save without running any of it, or changing an id or a label."""

import codecs
import io
import re
from collections.abc import Iterable
from itertools import chain

import pyarrow as pa

from .._errors import InputError
from .._map.examples import id_text
from .._read.locations import Location
from .._storage.drafts import replace_file
from .._storage.replaceable import is_issues_csv
from .tables import BATCH_ROWS

# Python, Arrow and the report's JavaScript all run these patterns, without regard to case.
_FORMULA = r"[=+\-@\t\r][\s\S]*"
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?"
)
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
_SIGN = "[ \u00a0.,:/%()+$€£¥₹-]"
# A number, an amount, a date or a time: digits among signs, and the few letters that those can have.
_VALUE = rf"(?:{_SIGN}|{_MONTH}|{_WEEKDAY})*\d(?:\d|{_SIGN}|{_MONTH}|e|t\d)*(?:[ap]m?|z)?"
_DOTS = r"\.[\d.,:/ e+%-]*"
_PADDED = r" [\s\S]*|[\s\S]* "
# Text that a spreadsheet would run or rewrite. An apostrophe in front keeps it as it is, so that needs one too.
AT_RISK = rf"^(?:{_FORMULA}|{_VALUE}|{_DOTS}|{_PADDED}|true|false|'[\s\S]*)$"
SAFE_NUMBER = r"^(?:0|-?[1-9][0-9]{0,10})$"  # Excel saves longer ones as 1.23457E+11
_ANY_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"
_READ_BACK = ("row", "id", "given_label", "suggested_label")  # when the file serves as decisions


def _is_at_risk(text: str) -> bool:
    """Return whether a spreadsheet might run or rewrite this text."""
    return bool(re.fullmatch(AT_RISK, text, re.IGNORECASE))


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would not leave as it is."""
    return f"'{text}" if _is_at_risk(text) and not re.fullmatch(SAFE_NUMBER, text) else text


def unguarded(cell: str) -> str:
    """Take off the apostrophe that `guarded` put on."""
    return cell[1:] if cell.startswith("'") and _is_at_risk(cell[1:]) else cell


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell the values as the report does, so that verdicts from either name the same rows."""
    if pa.types.is_integer(column.type) or column.type in (pa.string(), pa.large_string()):
        return column.cast(pa.large_string())
    texts = [None if value is None else id_text(value) for value in column.to_pylist()]
    return pa.chunked_array([texts], pa.large_string())


def _guarded_column(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """Guard the columns that are read back as `guarded` does. The others need only be no formulas."""
    import pyarrow.compute as pc  # slow to import, and most runs write no CSV

    if name in _READ_BACK:
        if pa.types.is_integer(column.type):
            extremes = pc.min_max(column).as_py().values()
            if all(guarded(str(number)) == str(number) for number in extremes):
                return column
        at_risk = AT_RISK
        safe = SAFE_NUMBER
    elif pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        return column
    else:
        at_risk = f"^{_FORMULA}"
        safe = _ANY_NUMBER
    texts = _as_text(column)
    is_at_risk = pc.match_substring_regex(texts, at_risk, ignore_case=True)
    needs_guard = pc.and_not(is_at_risk, pc.match_substring_regex(texts, safe))
    return pc.if_else(needs_guard, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def csv_pieces(table: pa.Table) -> Iterable[bytes]:
    """Yield the bytes of the table as CSV, some rows at a time."""
    import pyarrow.csv

    step = BATCH_ROWS // 8  # rows take more room as text
    for start in range(0, max(len(table), 1), step):  # an empty table has a header too
        rows = table[start : start + step]
        columns = list(map(_guarded_column, rows.columns, rows.column_names, strict=True))
        output = io.BytesIO()
        options = pyarrow.csv.WriteOptions(include_header=start == 0)
        pyarrow.csv.write_csv(pa.table(columns, rows.column_names), output, options)
        yield output.getvalue()


def require_writable(file: Location) -> None:
    """Refuse to write over a file, unless it is empty or an earlier CSV of issues."""
    if file.exists() and not (is_issues_csv(file) or file.size == 0):
        raise InputError(f"{file} exists and is not a CSV of cl_fast's issues. Choose another file name.")


def write_issues(issues: pa.Table, file: Location) -> None:
    """Write a table of issues as a CSV file, which appears whole or not at all."""
    require_writable(file)
    replace_file(file, chain([codecs.BOM_UTF8], csv_pieces(issues)))  # Excel knows UTF-8 by the mark
