"""Works out what kind of thing an argument is, and opens it."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._errors import InputError, listed
from .._read import arrow
from .._read.arrays import array_part, sliced_part, sparse_part
from .._read.labels import multi_label_error
from .._read.parts import Column, Part
from . import files, formats, tabular

if TYPE_CHECKING:
    import pyarrow as pa

    from .._read.arrow.tables import Table


class Opened(NamedTuple):
    """An argument: either parts, or tables whose columns are still to be chosen."""

    parts: list[Part]
    tables: "list[Table]"

    @property
    def table(self) -> "Table":
        return tabular.columns.first_of(self.tables)

    @property
    def n_rows(self) -> int:
        return sum(part.shape[0] for part in self.parts) + sum(table.n_rows for table in self.tables)

    def take_blank_rows(self, n_rows: int) -> bool:
        """Rows of empty fields at the end of a file are rows of nulls after all, if that makes it this long."""
        if not (self.tables and 0 < n_rows - self.n_rows <= self.tables[-1].n_blank_rows):
            return False
        self.tables[-1].n_rows += n_rows - self.n_rows
        return True

    def has_column(self, name: str | None) -> bool:
        if not self.tables or name is None:
            return False
        return tabular.columns.spelt_in(self.table, str(name)) in self.table.schema.names

    def column(self, option: str, name: object, guess: "Callable[[Table], str] | None" = None) -> Column:
        """The parts, or else the table column that `option` names. `guess` chooses if it names none."""
        if not self.tables:
            if name is not None:
                raise InputError(f"{option}={name!r} names a column, but {self.parts[0].name} is not a table.")
            return Column.of(self.parts)
        return tabular.columns.column_of(self.tables, [guess(self.table) if guess and name is None else str(name)])


def _is_a(value: object, module: str, name: str) -> bool:
    """isinstance, without importing a library that the user has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _from_sequence(values: list[Any] | tuple[Any, ...] | range, name: str) -> np.ndarray:
    try:
        is_text = len(values) and isinstance(values[0], str | None)  # NumPy would turn numbers among them into text
        return np.array(values, object if is_text else None)
    except ValueError as error:
        shapes = sorted({np.shape(row) for row in values[:10_000]})
        cause = f"{name} is ragged: its rows have shapes {shapes[0]} and {shapes[-1]}."
        cause += ' For sentences, pass task="tokens"; for images, task="segmentation".' * (len(shapes[-1]) > 1)
        raise (multi_label_error(name) if name == "labels" else InputError(cause)) from error


def part_of(value: Any, name: str) -> Part:
    """An array, list, series or matrix of any library."""
    if hasattr(value, "tocsr"):
        return sparse_part(value.tocsr(), name)
    if _is_a(value, "numpy.ma", "MaskedArray") and np.ma.is_masked(value):
        raise InputError(f"{name} has masked values. Fill them, and pass ignore_label or on_invalid='skip'.")
    if hasattr(value, "iloc"):
        value = value.to_numpy() if isinstance(value.dtype, np.dtype) else arrow.values.from_values(value, name)
    elif isinstance(value, list | tuple | range):
        value = _from_sequence(value, name)
    elif _is_a(value, "polars", "Series"):
        value = value.to_arrow()
    if isinstance(value, np.ndarray) and value.dtype == object and any(map(np.ndim, value.flat[:100])):
        if any(np.ndim(row) > 1 for row in value.flat[:100]):
            raise InputError(f'{name} has a matrix in each row. If each is a sentence, pass task="tokens".')
        value = arrow.values.from_values(value, name)
    if hasattr(value, "null_count"):
        return arrow.columns.table_part(arrow.frames.one_column(value, name), [name], numeric=False)
    if not getattr(value, "shape", None) or not hasattr(value, "__getitem__"):
        raise InputError(f"{name} must be an array, a table or a path, not {type(value).__name__}.")
    return array_part(value, name) if isinstance(value, np.ndarray) else sliced_part(value, name, tuple(value.shape))


def as_lists(value: Any) -> "Sequence[Any] | pa.Array | None":
    """Rows in memory that each hold a list, a set or an array; None for anything else."""
    if _is_a(value, "polars", "Series"):
        value = value.to_arrow()
    if hasattr(value, "null_count") and hasattr(value, "type"):
        return None if arrow.values.item_type(value.type) is None else arrow.values.plain(value)
    is_series = hasattr(value, "iloc") and value.ndim == 1
    if is_series and hasattr(value.dtype, "pyarrow_dtype"):
        return as_lists(arrow.values.from_values(value, "the series"))
    if (is_series or isinstance(value, np.ndarray)) and value.ndim == 1 and value.dtype == object:
        value = value.tolist()
    if not isinstance(value, list | tuple) or isinstance(value, Opened):
        return None
    first = next((row for row in value if row is not None and not (isinstance(row, float) and row != row)), None)
    return value if isinstance(first, list | tuple | set | frozenset) or len(getattr(first, "shape", ())) else None


def _holds_pairs(value: object) -> bool:
    """As a pipeline of Transformers returns them: a list of {"label": ..., "score": ...} for each row."""
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, list) and bool(first) and isinstance(first[0], dict)


def _hub_table(value: Any, name: str) -> "Table":
    if isinstance(value, dict):
        raise InputError(f"{name} has the splits {listed(value)}. Pass one of them.")
    if _is_a(value, "datasets", "Dataset"):
        return arrow.hub.HubTable(value, name)
    if not _is_a(getattr(value, "source", None), "datasets", "Dataset"):
        raise InputError(f"{name} is a {type(value).__name__}. Pass a Dataset or one of its own columns, or save it.")
    return arrow.hub.HubTable(value.source.select_columns([value.column_name]), name)


def open_argument(
    value: object, name: str, n_rows: int | None = None, is_value: Callable[[str], bool] = lambda _: False
) -> Opened:
    """`n_rows` tells a list of labels from a list of paths, and `is_value` a text file's first line from a header."""
    if isinstance(value, Opened):
        return value
    if isinstance(value, np.ndarray):
        return Opened([part_of(value, name)], [])
    if files.names_files(value, n_rows):
        items = formats.open_files(files.expand(value), is_value)
        parts = [item for item in items if isinstance(item, Part)]
        if 0 < len(parts) < len(items):
            raise InputError(f"{name} mixes arrays and tables, among {items[0].name} and others. Narrow the glob.")
        return Opened(parts, [item for item in items if not isinstance(item, Part)])
    if type(value).__module__.startswith("datasets."):
        return Opened([], [_hub_table(value, name)])
    if _is_a(value, "polars", "LazyFrame"):
        raise InputError(f"{name} is a LazyFrame. Pass its collect(), or write it with sink_parquet and pass the path.")
    if _is_a(value, "pyarrow._dataset", "Dataset"):
        return Opened([], tabular.datasets.tables_of(value))
    if hasattr(value, "columns") and hasattr(value, "__arrow_c_stream__"):
        with arrow.values.reading(name):
            return Opened([], [arrow.frames.FrameTable(value, name)])
    if _holds_pairs(value):
        table = arrow.frames.one_column(arrow.values.from_values(value, name), name)
        table.has_header = False
        return Opened([], [table])
    return Opened([part_of(value, name)], [])
