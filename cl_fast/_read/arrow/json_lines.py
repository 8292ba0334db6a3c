"""Reads text with a record in each line: JSON Lines, and fastText's predictions."""

import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ..._errors import InputError, shortened
from ..._recognise import is_missing
from ..locations import Location
from .layouts import RowCount, TextLayout
from .tables import Batches, Table
from .text import lines_of, with_room_for_any_row
from .values import list_lengths

VALUE = "value"  # the name of the column, where lines are no objects
FASTTEXT_MARK = "__label__"
FASTTEXT_SCHEMA = pa.schema([(VALUE, pa.list_(pa.struct([("label", pa.string()), ("score", pa.float64())])))])


def _count_lines(file: Location, layout: TextLayout) -> TextLayout:
    """Return the layout with the count of the lines that are neither blank nor comments."""
    n_rows = sum(len(lines) for lines in lines_of(file, layout.dialect))
    return replace(layout, count=RowCount(n_rows))


def records_in(lines: pa.Array, file: Location, has_objects: bool, first_row: int) -> list[dict[str, object]]:
    """Parse lines of JSON with Python. Unless they are objects, each value gets the name `VALUE`."""
    records = []
    for row, line in enumerate(lines.to_pylist(), first_row):
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{file} must have one JSON value in each line, but row {row} (from 0) is not: {error}."
            ) from error
        if has_objects and not isinstance(value, dict):
            raise InputError(f"{file} has an object in its first line, and none in row {row} (from 0).")
        records.append(value if has_objects else {VALUE: value})
    return records


class _LinesTable(Table):
    """A table with a row in each line. A subclass parses them."""

    location: Location
    layout: TextLayout

    def __init__(self, file: Location, layout: TextLayout) -> None:
        self.name = str(file)
        self.location = file.stamped()
        if layout.count is None:
            layout = with_room_for_any_row(self.location, layout, _count_lines)
        assert layout.count
        self.layout = replace(layout, count=None)
        self.schema = layout.schema
        self.has_header = layout.dialect.has_header
        self.n_rows = layout.count.n_rows
        self.decoding_offsets = (0, self.n_rows)

    def _parse(self, lines: pa.Array, columns: list[str], first_row: int) -> pa.Table:
        """Return these columns of some lines, with a row for each."""
        raise NotImplementedError

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        position = 0
        for lines in lines_of(self.location, self.layout.dialect):
            if position + len(lines) > row:
                rows = self._parse(lines, columns, position)
                yield position, rows.combine_chunks().to_batches()[0]
            position += len(lines)


class JsonTable(_LinesTable):
    """A file with a JSON value in each line."""

    def _parse(self, lines: pa.Array, columns: list[str], first_row: int) -> pa.Table:
        schema = pa.schema(map(self.schema.field, columns))
        with suppress(pa.ArrowInvalid):
            table = self._parse_with_arrow(lines, schema)
            if len(table) == len(lines):
                return table
        # Python writes NaN and integers of any size, which Arrow does not read. It also says which row is at fault.
        records = records_in(lines, self.location, self.has_header, first_row)
        return pa.table([self._column(records, field) for field in schema], schema)

    def _parse_with_arrow(self, lines: pa.Array, schema: pa.Schema) -> pa.Table:
        """Parse the fields of `schema` with Arrow's reader, which is fast, but reads only objects."""
        if self.has_header:
            objects = pc.binary_join_element_wise(lines, "\n", "")
        else:
            objects = pc.binary_join_element_wise(f'{{"{VALUE}":', lines, "}\n", "")
        _, _, text = objects.buffers()
        n_bytes = pc.sum(pc.binary_length(objects)).as_py()
        blocks = pyarrow.json.ReadOptions(use_threads=False, block_size=n_bytes + 1)
        parsing = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")
        return pyarrow.json.read_json(pa.BufferReader(text[:n_bytes]), blocks, parsing)

    def _column(self, records: list[dict[str, object]], field: pa.Field) -> pa.Array:
        """Return one field of the records that Python has parsed. Refuse values that do not fit its type."""
        values = [record.get(field.name) for record in records]
        if field.type == pa.string():
            values = list(map(_as_text, values))
        kind = pa.uint64() if field.type == pa.uint64() else None  # the one type that Arrow does not infer
        try:
            return pa.array(values, kind, from_pandas=True).cast(field.type)
        except (pa.ArrowException, OverflowError, TypeError) as error:
            cause = "integers of 2^63 or more" if isinstance(error, OverflowError) else shortened(str(error))
            raise InputError(
                f"{field.name!r} in {self.name} starts with values of type {field.type}, and later has others: "
                f"{cause}. Write them all alike; ids are safest as strings."
            ) from error


def _as_text(value: object) -> str | None:
    """Return a string as it is, None for a null or NaN, and any other value as JSON."""
    if is_missing(value):
        return None
    return value if isinstance(value, str) else json.dumps(value)


class FastTextTable(_LinesTable):
    """A file of fastText's predictions, with lines such as `__label__cat 0.9 __label__dog 0.1`."""

    def _parse(self, lines: pa.Array, columns: list[str], first_row: int) -> pa.Table:
        words_by_line = pc.utf8_split_whitespace(lines)
        n_words = list_lengths(words_by_line)
        words = words_by_line.flatten()
        marked_labels = words[::2]
        if (n_words % 2).any() or not pc.all(pc.starts_with(marked_labels, FASTTEXT_MARK)).as_py():
            raise InputError(
                f"{self.name} must have a label and its probability in turn, as from `fasttext predict-prob`."
            )
        labels = pc.utf8_slice_codeunits(marked_labels, len(FASTTEXT_MARK))
        scores = words[1::2].cast(pa.float64())
        pairs = pa.StructArray.from_arrays([labels, scores], ["label", "score"])
        offsets = np.append(0, n_words.cumsum() // 2)
        return pa.table({VALUE: pa.ListArray.from_arrays(offsets, pairs)})
