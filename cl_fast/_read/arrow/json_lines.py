"""Reads text with a record in each line: JSON Lines, and fastText's predictions."""

import json
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ..._errors import InputError, shortened
from ..files import File
from ..parts import Stamp
from .tables import Batches, Table
from .text import Dialect, lines_of, with_room_for_any_row
from .values import list_lengths

VALUE = "value"  # the name of the column, where lines are no objects
FASTTEXT_MARK = "__label__"


class _LinesTable(Table):
    stamp: Stamp

    def __init__(self, file: File, dialect: Dialect) -> None:
        self.name = file.path
        self.stamp = file.stamp()
        with_room_for_any_row(self.name, dialect, self._count)
        self.decoding_offsets = (0, self.n_rows)

    def _count(self, dialect: Dialect) -> None:
        """Adopt the dialect, count the rows, and note the last."""
        self._dialect = dialect
        self.n_rows = 0
        for lines in self._lines():
            self.n_rows += len(lines)
            self._last_line: str = lines[-1].as_py()

    def _lines(self) -> Iterator[pa.Array]:
        return filter(len, lines_of(self.stamp, self._dialect))

    def _parse(self, lines: pa.Array, columns: list[str], first_row: int) -> pa.Table:
        raise NotImplementedError

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        position = 0
        for lines in self._lines():
            if position + len(lines) > row:
                yield position, self._parse(lines, columns, position).combine_chunks().to_batches()[0]
            position += len(lines)


class JsonTable(_LinesTable):
    """The types are those of the first block, and of the last line, where ids that count up are largest."""

    form = "JSON Lines"

    def __init__(self, file: File, dialect: Dialect, has_objects: bool) -> None:
        super().__init__(file, dialect)
        self.has_header = has_objects
        records = self._records(next(self._lines()).to_pylist(), 0) + self._records([self._last_line], self.n_rows - 1)
        del self._last_line  # the table is sent to workers
        names = dict.fromkeys(name for record in records for name in record)
        self.schema = pa.schema((name, _type_of([record.get(name) for record in records])) for name in names)

    def _records(self, lines: list[str], first_row: int) -> list[dict[str, object]]:
        records = []
        for row, line in enumerate(lines, first_row):
            try:
                value = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{self.name} must have one JSON value in each line, but row {row} (from 0) is not: {error}."
                ) from error
            if self.has_header and not isinstance(value, dict):
                raise InputError(f"{self.name} has an object in its first line, and none in row {row} (from 0).")
            records.append(value if self.has_header else {VALUE: value})
        return records

    def _parse(self, lines: pa.Array, columns: list[str], first_row: int) -> pa.Table:
        schema = pa.schema(map(self.schema.field, columns))
        before, after = ("", "\n") if self.has_header else (f'{{"{VALUE}":', "}\n")  # Arrow reads only objects
        objects = pc.binary_join_element_wise(before, lines, after, "")
        data = objects.buffers()[2][: pc.sum(pc.binary_length(objects)).as_py()]
        blocks = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        parsing = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")
        with suppress(pa.ArrowInvalid):
            if len(table := pyarrow.json.read_json(pa.BufferReader(data), blocks, parsing)) == len(lines):
                return table
        # Python writes NaN and integers of any size, which Arrow does not read. It also says which row is at fault.
        records = self._records(lines.to_pylist(), first_row)
        return pa.table([self._column([each.get(field.name) for each in records], field) for field in schema], schema)

    def _column(self, values: list[object], field: pa.Field) -> pa.Array:
        if field.type == pa.string():
            values = list(map(_as_text, values))
        try:
            column = pa.array(values, pa.uint64() if field.type == pa.uint64() else None, from_pandas=True)
            return column.cast(field.type)
        except (pa.ArrowException, OverflowError, TypeError) as error:
            cause = "integers of 2^63 or more" if isinstance(error, OverflowError) else shortened(str(error))
            raise InputError(
                f"{field.name!r} in {self.name} starts with values of type {field.type}, and later has others: "
                f"{cause}. Write them all alike; ids are safest as strings."
            ) from error


def _as_text(value: object) -> str | None:
    if value is None or value != value:
        return None
    return value if isinstance(value, str) else json.dumps(value)


def _type_of(values: list[object]) -> pa.DataType:
    """Return the type that holds these values exactly. Text holds any."""
    integers = [value for value in values if type(value) is int]
    if integers and not -(2**63) <= min(integers) <= max(integers) < 2**63:
        return pa.uint64() if min(integers) >= 0 and max(integers) < 2**64 else pa.string()
    try:
        kind = pa.array(values, from_pandas=True).type
    except pa.ArrowException, OverflowError, TypeError, UnicodeError:
        return pa.string()
    return pa.string() if pa.types.is_null(kind) else kind


class FastTextTable(_LinesTable):
    """Each line is `__label__cat 0.9 __label__dog 0.1`."""

    form, has_header = "fastText's predictions", False
    schema = pa.schema([(VALUE, pa.list_(pa.struct([("label", pa.string()), ("score", pa.float64())])))])

    def _parse(self, lines: pa.Array, columns: list[str], first_row: int) -> pa.Table:
        words = pc.utf8_split_whitespace(lines)
        lengths, flat = list_lengths(words), words.flatten()
        if (lengths % 2).any() or not pc.all(pc.starts_with(flat[::2], FASTTEXT_MARK)).as_py():
            raise InputError(
                f"{self.name} must have a label and its probability in turn, as from `fasttext predict-prob`."
            )
        labels, scores = pc.utf8_slice_codeunits(flat[::2], len(FASTTEXT_MARK)), flat[1::2].cast(pa.float64())
        pairs = pa.StructArray.from_arrays([labels, scores], ["label", "score"])
        return pa.table({VALUE: pa.ListArray.from_arrays(np.append(0, lengths.cumsum() // 2), pairs)})
