"""Reads CSV, TSV and one-per-line files as tables."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..parts import NULLS, Stamp
from .tables import Batches, Table, bad_cell_error

_BAD_CELL = re.compile(r"column #(?P<column>\d+): Row #(?P<row>\d+): .* to double: invalid value '(?P<text>.*)'", re.S)


class Dialect(NamedTuple):
    delimiter: str
    block_bytes: int
    has_header: bool = True


def _open(path: str, dialect: Dialect, columns: list[str], names: list[str] | None) -> pyarrow.csv.CSVStreamingReader:
    return pyarrow.csv.open_csv(
        path,
        # Without threads, errors have row numbers.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=dialect.block_bytes),
        pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            include_columns=columns,
            column_types=dict.fromkeys(columns, pa.float64() if len(columns) > 1 else pa.string()),
            null_values=[*NULLS, *(f" {null}" for null in NULLS)],
        ),
    )


def first_fields(path: str, dialect: Dialect) -> list[str]:
    return list(_open(path, dialect, [], None).schema.names)


class TextTable(Table):
    """`fields` are those of the first line. They name the columns, also if that line is no header."""

    from_text = True
    stamp: Stamp

    def __init__(self, path: str, dialect: Dialect, fields: list[str]) -> None:
        self.name, self.stamp, self.has_header, self._dialect = path, Stamp.of(path), dialect.has_header, dialect
        self._names = None if dialect.has_header else fields
        self._columns = {field.strip(): field for field in fields}
        self.schema = pa.schema((field.strip(), pa.string()) for field in fields or ["label"])
        self.n_rows = sum(len(batch) for _, batch in self.batches(self.schema.names[:1], 0, 0)) if fields else 0
        self.decoding_offsets = (0, self.n_rows)

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        """One column comes as text. Several are probabilities, and come as numbers."""
        position = 0
        try:
            for batch in _open(self.stamp.path, self._dialect, [self._columns[name] for name in columns], self._names):
                if len(self._columns) == 1:
                    batch = batch.filter(pc.invert(pc.utf8_is_space(batch.column(0))))
                yield position, batch if len(columns) > 1 else batch.rename_columns(columns)
                position += len(batch)
        except pa.ArrowInvalid as error:
            if found := _BAD_CELL.search(str(error)):
                column, row = self.schema.names[int(found["column"])], int(found["row"]) - 2
                raise bad_cell_error(self.name, found["text"], column, row) from error
            raise
