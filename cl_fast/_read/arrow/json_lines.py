"""Reads text with a record in each line: JSON Lines, and fastText's predictions."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ..._errors import InputError
from ..files import File
from ..parts import Stamp
from .tables import Batches, Table
from .text import Dialect, lines_of
from .values import list_lengths

VALUE = "value"  # the name of the column, where lines are no objects
FASTTEXT_MARK = "__label__"


class _LinesTable(Table):
    stamp: Stamp

    def __init__(self, file: File, dialect: Dialect) -> None:
        self.name, self.stamp, self._dialect = file.path, file.stamp(), dialect
        self.n_rows = sum(map(len, self._lines()))
        self.decoding_offsets = (0, self.n_rows)

    def _lines(self) -> Iterator[pa.Array]:
        return filter(len, lines_of(self.stamp, self._dialect))

    def _parse(self, lines: pa.Array, columns: list[str]) -> pa.Table:
        raise NotImplementedError

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        position = 0
        for lines in self._lines():
            if position + len(lines) > row:
                yield position, self._parse(lines, columns).combine_chunks().to_batches()[0]
            position += len(lines)


class JsonTable(_LinesTable):
    """The types are those of the first block."""

    form = "JSON Lines"

    def __init__(self, file: File, dialect: Dialect, has_objects: bool) -> None:
        super().__init__(file, dialect)
        self.has_header = has_objects
        guessed = self._read(next(self._lines()), pyarrow.json.ParseOptions()).schema
        self.schema = pa.schema(field.with_type(_widened(field.type)) for field in guessed)

    def _read(self, lines: pa.Array, options: pyarrow.json.ParseOptions) -> pa.Table:
        before, after = ("", "\n") if self.has_header else (f'{{"{VALUE}":', "}\n")  # Arrow reads only objects
        records = pc.binary_join_element_wise(before, lines, after, "")
        data = records.buffers()[2][: pc.sum(pc.binary_length(records)).as_py()]
        table = pyarrow.json.read_json(pa.BufferReader(data), pyarrow.json.ReadOptions(False, len(data) + 1), options)
        if len(table) != len(lines):
            raise InputError(f"{self.name} must have one JSON value in each line.")
        return table

    def _parse(self, lines: pa.Array, columns: list[str]) -> pa.Table:
        schema = pa.schema(map(self.schema.field, columns))
        return self._read(lines, pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"))


def _widened(kind: pa.DataType) -> pa.DataType:
    """Arrow takes text for a time if it can, though later rows may have any."""
    return pa.string() if pa.types.is_timestamp(kind) or pa.types.is_null(kind) else kind


class FastTextTable(_LinesTable):
    """Each line is `__label__cat 0.9 __label__dog 0.1`."""

    form, has_header = "fastText's predictions", False
    schema = pa.schema([(VALUE, pa.list_(pa.struct([("label", pa.string()), ("score", pa.float64())])))])

    def _parse(self, lines: pa.Array, columns: list[str]) -> pa.Table:
        words = pc.utf8_split_whitespace(lines)
        lengths, flat = list_lengths(words), words.flatten()
        if (lengths % 2).any() or not pc.all(pc.starts_with(flat[::2], FASTTEXT_MARK)).as_py():
            raise InputError(
                f"{self.name} must have a label and its probability in turn, as from `fasttext predict-prob`."
            )
        labels, scores = pc.utf8_slice_codeunits(flat[::2], len(FASTTEXT_MARK)), flat[1::2].cast(pa.float64())
        pairs = pa.StructArray.from_arrays([labels, scores], ["label", "score"])
        return pa.table({VALUE: pa.ListArray.from_arrays(np.append(0, lengths.cumsum() // 2), pairs)})
