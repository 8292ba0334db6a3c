"""Writes tables as CSV that a spreadsheet can open without running any of it."""

import codecs
import io
from collections.abc import Iterable
from itertools import chain

import pyarrow as pa

from .._errors import InputError
from .._map.examples import id_text
from . import storage
from .location import Location
from .outputs import BATCH_ROWS

_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """An apostrophe keeps a cell from being taken for a formula."""
    import pyarrow.compute as pc  # slow to import, and most runs write no CSV

    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        return column
    try:
        texts = column.cast(pa.large_string())
    except pa.ArrowException:  # bytes that are no text, or a list
        texts = pa.chunked_array(
            [[None if each is None else id_text(each) for each in column.to_pylist()]], pa.large_string()
        )
    is_formula = pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def csv_pieces(table: pa.Table) -> Iterable[bytes]:
    import pyarrow.csv

    for start in range(0, max(len(table), 1), BATCH_ROWS // 8):
        rows, output = table[start : start + BATCH_ROWS // 8], io.BytesIO()
        guarded = pa.table(list(map(_as_text, rows.columns)), rows.column_names)
        pyarrow.csv.write_csv(guarded, output, pyarrow.csv.WriteOptions(include_header=not start))
        yield output.getvalue()


def require_writable(file: Location) -> None:
    if file.exists() and not (storage.is_issues_csv(file) or file.info().size == 0):
        raise InputError(f"{file} exists and is not a CSV of cl_fast's issues. Choose another file name.")


def write_issues(issues: pa.Table, file: Location) -> None:
    require_writable(file)
    storage.replace_file(file, chain([codecs.BOM_UTF8], csv_pieces(issues)))  # by which Excel knows UTF-8
