"""Reads CSV, TSV and one-per-line files as tables of strings, and lists of class names."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import InputError
from .columns import Stamp
from .labels import NULLS
from .tables import Batches, Table, bad_cell_error

MOST_COLUMNS = 12_000  # Arrow's reader takes about 25 kB for each
_BAD_CELL = re.compile(r"column #(?P<column>\d+): Row #(?P<row>\d+): .* to double: invalid value '(?P<text>.*)'", re.S)


def _not_utf8(path: str) -> InputError:
    return InputError(f"{path} is not UTF-8 text, nor a .npy, Parquet or Arrow file. Save text as UTF-8.")


class TextTable(Table):
    """The first line is a header, unless it is a single field that `is_value` accepts."""

    from_text = True

    def __init__(self, path: str, is_value: Callable[[str], bool]) -> None:
        self.name, self.stamp = path, Stamp(os.path.abspath(path))
        self._path = self.stamp.path
        try:
            with open(path, encoding="utf-8-sig") as file:
                line = next((line.strip("\n") for line in iter(lambda: file.readline(1 << 24), "") if line.strip()), "")
        except UnicodeError as error:
            raise _not_utf8(path) from error
        if "\0" in line:
            raise _not_utf8(path)
        if not line:
            self.schema, self.n_rows = pa.schema([("label", pa.string())]), 0
            return
        whole_line = is_value(line)  # a class such as "tench, Tinca tinca"
        self._delimiter = "\x1f" if whole_line else max("\x1f,;\t", key=line.count)
        if self._delimiter == "\x1f" and path.lower().endswith(".csv") and not whole_line:
            self._delimiter = ","
        self._names = None
        if line.count(self._delimiter) >= MOST_COLUMNS:
            raise InputError(f"{path} has over {MOST_COLUMNS:,} columns, the limit for text. Save it with numpy.save.")
        # Arrow sets memory aside for each column of each block that it reads ahead, however few rows the block has.
        self._block_size = max(len(line) * 4, line.count(self._delimiter) * 256, 1 << 20)
        names = self._reader([]).schema.names
        if len(names) == 1 and is_value(names[0]):
            self._names, self.has_header = names, False
        self._columns = {name.strip(): name for name in names}
        self.schema = pa.schema((name.strip(), pa.string()) for name in names)
        self.n_rows = sum(len(batch) for _, batch in self.batches(self.schema.names[:1], 0, 0))

    def _reader(self, columns: list[str]) -> Any:
        return pyarrow.csv.open_csv(
            self._path,
            # Without threads, errors have row numbers.
            pyarrow.csv.ReadOptions(column_names=self._names, use_threads=False, block_size=self._block_size),
            pyarrow.csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=columns,
                column_types=dict.fromkeys(columns, pa.float64() if len(columns) > 1 else pa.string()),
                null_values=[*NULLS, *(f" {null}" for null in NULLS)],
            ),
        )

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        """One column comes as text. Several are probabilities, and come as numbers."""
        position = 0
        try:
            for batch in self._reader([self._columns[name] for name in columns]):
                if len(self._columns) == 1:
                    batch = batch.filter(pc.invert(pc.utf8_is_space(batch.column(0))))
                yield position, batch if len(columns) > 1 else batch.rename_columns(columns)
                position += len(batch)
        except pa.ArrowInvalid as error:
            if found := _BAD_CELL.search(str(error)):
                column, row = self.schema.names[int(found["column"])], int(found["row"]) - 2
                raise bad_cell_error(self.name, found["text"], column, row) from error
            raise


def read_class_names(path: str) -> list[Any]:
    """One name a line; or JSON: a list, names by index, or indices by name. Lines of digits are integers."""
    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise _not_utf8(path) from error
    except OSError as error:
        raise InputError(f"Cannot read the class names in {path}: {error.strerror}.") from error
    if not path.lower().endswith(".json"):
        lines = [line.strip() for line in text.strip().split("\n")]
        if "" in lines:
            raise InputError(f"{path} has a blank line where the name of class {lines.index('')} should be.")
        return [int(line) for line in lines] if all(map(_is_integer, lines)) else lines
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


def _is_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and str(int(text)) == text
