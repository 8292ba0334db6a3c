"""Guesses the columns of JSON Lines and their types."""

from dataclasses import replace

import pyarrow as pa

from ..._read.arrow.json_lines import records_in
from ..._read.arrow.layouts import RowCount, TextLayout
from ..._read.arrow.text import lines_of
from ..._read.locations import Location


def with_json_types(file: Location, layout: TextLayout) -> TextLayout:
    """Return a layout with the types of the first block, and of the last line, where ids that count up are largest."""
    blocks = lines_of(file, layout.dialect)
    first = next(blocks)
    last = first
    n_rows = len(first)
    for block in blocks:
        last = block
        n_rows += len(block)
    has_objects = layout.dialect.has_header
    records = records_in(first, file, has_objects, first_row=0)
    records += records_in(last[-1:], file, has_objects, first_row=n_rows - 1)
    names = dict.fromkeys(name for record in records for name in record)
    schema = pa.schema((name, _type_of([record.get(name) for record in records])) for name in names)
    return replace(layout, schema=schema, count=RowCount(n_rows))


def _type_of(values: list[object]) -> pa.DataType:
    """Return the type that holds these values exactly. Text holds any."""
    integers = [value for value in values if type(value) is int]
    if not all(-(2**63) <= integer < 2**63 for integer in integers):
        fit_unsigned = all(0 <= integer < 2**64 for integer in integers)
        return pa.uint64() if fit_unsigned else pa.string()
    try:
        kind = pa.array(values, from_pandas=True).type
    except pa.ArrowException, OverflowError, TypeError, UnicodeError:
        return pa.string()
    return pa.string() if pa.types.is_null(kind) else kind
