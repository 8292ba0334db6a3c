"""Works out what kind of thing an argument is, and opens it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import InputError, Option, listed
from .._read import arrow
from .._read.arrays import array_part, sliced_part, sparse_part
from .._read.groups import Groups
from .._read.labels import multi_label_error
from .._read.parts import Column, Part
from .._recognise import is_a, is_arrow_array, is_data_frame, is_nan, is_pandas, is_scipy_sparse
from . import files, formats, tabular

if TYPE_CHECKING:
    import pyarrow as pa

    from .._read.arrow.layouts import TextLayout
    from .._read.arrow.tables import Table


@dataclass(frozen=True, eq=False)
class Opened:
    """An argument: either parts, or tables whose columns are still to be chosen."""

    parts: Sequence[Part] = ()
    tables: Sequence[Table] = ()
    original: object = None  # if it is a pandas object, whose index may hold ids

    @property
    def table(self) -> Table:
        """The shard that stands for all."""
        return tabular.columns.first_of(self.tables)

    @property
    def name(self) -> str:
        """What messages call it."""
        return (self.parts or self.tables)[0].name

    @property
    def n_rows(self) -> int:
        return sum(part.shape[0] for part in self.parts) + sum(table.n_rows for table in self.tables)

    def take_blank_rows(self, n_rows: int) -> None:
        """Count rows of empty fields at the end of a file as rows of nulls, if that makes it this long."""
        n_missing = n_rows - self.n_rows
        if self.tables and 0 < n_missing <= self.tables[-1].n_blank_rows:
            self.tables[-1].n_rows += n_missing

    def has_column(self, name: str | None) -> bool:
        if not self.tables or name is None:
            return False
        return tabular.columns.spelt_in(self.table, str(name)) in self.table.schema.names

    def choose(self, option: str, name: object, guess: Callable[[Table], str] | None = None) -> str | None:
        """Return the column that an option names, or else the one that `guess` finds. Parts have none."""
        if not self.tables:
            if name is not None:
                raise InputError(t"{Option(option)}={name!r} names a column, but {self.name} is not a table.")
            return None
        if name is None and guess:
            return guess(self.table)
        return tabular.columns.spelt_in(self.table, str(name))

    def headings(self, names: Sequence[str]) -> tuple[str, ...]:
        """Return the names of some columns, unless they only stand in for a header that the table lacks."""
        return tuple(names) if self.tables and self.table.has_header else ()

    def column(self, *names: str | None, ragged: bool = False) -> Column:
        """Return the parts, or else these columns of the tables. Without a name, a table has only one."""
        if not self.tables:
            return Column.of(self.parts)
        chosen = [name for name in names if name is not None] or self.table.schema.names[:1]
        return tabular.columns.column_of(self.tables, chosen, ragged=ragged)


@dataclass(frozen=True, eq=False, kw_only=True)
class Flattened(Opened):
    """An argument that had a sentence or an image in each row, and now has a token or a pixel."""

    groups: Groups
    source: Opened = Opened()  # as it was, if its rows can have ids


def holder_of(name: str | None, arguments: Sequence[Opened]) -> Opened:
    """Return the first of the arguments that has a column. If none has, return the one to name in an error."""
    return max(arguments, key=lambda opened: (opened.has_column(name), bool(opened.tables)))


def _from_sequence(values: list[Any] | tuple[Any, ...] | range, name: str) -> np.ndarray:
    """Return a Python sequence as an array. Refuse rows that differ in shape."""
    try:
        is_text = len(values) and isinstance(values[0], str | None)  # NumPy would turn numbers among them into text
        return np.array(values, object if is_text else None)
    except ValueError as error:
        if name == "labels":
            raise multi_label_error(name) from error
        shapes = sorted({np.shape(row) for row in values[:10_000]})
        cause = t"{name} is ragged: its rows have shapes {shapes[0]} and {shapes[-1]}."
        if len(shapes[-1]) > 1:
            cause += t" For sentences, pass {Option('task', 'tokens')}; for images, {Option('task', 'segmentation')}."
        raise InputError(cause) from error


def part_of(value: Any, name: str) -> Part:
    """Return an array, list, series or matrix of any library as a part."""
    if is_scipy_sparse(value):
        return sparse_part(value.tocsr(), name)
    if is_a(value, "numpy.ma", "MaskedArray") and np.ma.is_masked(value):
        raise InputError(
            t"{name} has masked values. Fill them, and pass {Option('ignore_label')} or {Option('on_invalid', 'skip')}."
        )
    if is_pandas(value):
        value = value.to_numpy() if isinstance(value.dtype, np.dtype) else arrow.values.from_values(value, name)
    elif isinstance(value, list | tuple | range):
        value = _from_sequence(value, name)
    elif is_a(value, "polars", "Series"):
        value = value.to_arrow()
    if isinstance(value, np.ndarray) and value.dtype == object and any(map(np.ndim, value.flat[:100])):
        if any(np.ndim(row) > 1 for row in value.flat[:100]):
            raise InputError(
                t"{name} has a matrix in each row. If each is a sentence, pass {Option('task', 'tokens')}."
            )
        value = arrow.values.from_values(value, name)
    if is_arrow_array(value):
        return arrow.columns.table_part(arrow.frames.one_column(value, name), [name], numeric=False)
    if not getattr(value, "shape", None) or not hasattr(value, "__getitem__"):
        raise InputError(f"{name} must be an array, a table or a path, not {type(value).__name__}.")
    return array_part(value, name) if isinstance(value, np.ndarray) else sliced_part(value, name, tuple(value.shape))


def as_lists(value: Any) -> Sequence[Any] | pa.Array | None:
    """Return rows in memory that each hold a list, a set or an array, and None for anything else."""
    if is_a(value, "polars", "Series"):
        value = value.to_arrow()
    if is_arrow_array(value) and hasattr(value, "type"):
        return None if arrow.values.item_type(value.type) is None else arrow.values.plain(value)
    is_series = is_pandas(value) and value.ndim == 1
    if is_series and hasattr(value.dtype, "pyarrow_dtype"):
        return as_lists(arrow.values.from_values(value, "the series"))
    if (is_series or isinstance(value, np.ndarray)) and value.ndim == 1 and value.dtype == object:
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return None
    first = next(filterfalse(_is_blank_row, value), None)
    is_array = len(getattr(first, "shape", ())) > 0
    return value if is_array or isinstance(first, list | tuple | set | frozenset) else None


def _is_blank_row(row: object) -> bool:
    return row is None or (isinstance(row, float) and is_nan(row))


def _holds_pairs(value: object) -> bool:
    """Return whether each row is a list of {"label": ..., "score": ...}, as from a pipeline of Transformers."""
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, list) and bool(first) and isinstance(first[0], dict)


def _hub_table(value: Any, name: str) -> Table:
    """Open a Hugging Face `Dataset`, or one of its columns."""
    if isinstance(value, dict):
        raise InputError(f"{name} has the splits {listed(value)}. Pass one of them.")
    if is_a(value, "datasets", "Dataset"):
        return arrow.hub.HubTable(value, name)
    if not is_a(getattr(value, "source", None), "datasets", "Dataset"):
        raise InputError(f"{name} is a {type(value).__name__}. Pass a Dataset or one of its own columns, or save it.")
    return arrow.hub.HubTable(value.source.select_columns([value.column_name]), name)


def open_lists(lists: Sequence[Any] | pa.Array, name: str) -> Opened:
    """Open a list for each row, as `as_lists` returns them, as a table of one column without a header."""
    if isinstance(lists, Sequence):
        lists = arrow.values.from_lists(lists, name)
    table = arrow.frames.one_column(lists, name)
    table.has_header = False
    return Opened(tables=[table])


def _open_files(paths: object, name: str, is_value: Callable[[str], bool], layouts: Sequence[TextLayout]) -> Opened:
    items = formats.open_files(files.expand(paths), is_value, {layout.file_key: layout for layout in layouts})
    parts = [item for item in items if isinstance(item, Part)]
    if 0 < len(parts) < len(items):
        raise InputError(f"{name} mixes arrays and tables, among {items[0].name} and others. Narrow the glob.")
    return Opened(parts, [item for item in items if not isinstance(item, Part)])


def open_argument(
    value: object,
    name: str,
    n_rows: int | None = None,
    is_value: Callable[[str], bool] = lambda _: False,
    layouts: Sequence[TextLayout] = (),
) -> Opened:
    """Open any array, table or files that users can pass. What is open already is returned as it is.

    `n_rows` tells a list of labels from a list of paths, and `is_value` a text file's first line from a header.
    A text file that one of the `layouts` was guessed from is read by that.
    """
    if isinstance(value, Opened):
        return value
    if isinstance(value, np.ndarray):
        return Opened([part_of(value, name)])
    if files.names_files(value, n_rows):
        return _open_files(value, name, is_value, layouts)
    if type(value).__module__.startswith("datasets."):
        return Opened(tables=[_hub_table(value, name)])
    if is_a(value, "polars", "LazyFrame"):
        raise InputError(f"{name} is a LazyFrame. Pass its collect(), or write it with sink_parquet and pass the path.")
    if is_a(value, "pyarrow._dataset", "Dataset"):
        return Opened(tables=tabular.datasets.tables_of(value))
    if _holds_pairs(value):
        return open_lists(arrow.values.from_values(value, name), name)
    original = value if is_pandas(value) else None
    if is_data_frame(value) and hasattr(value, "__arrow_c_stream__"):
        with arrow.values.reading(name):
            return Opened(tables=[arrow.frames.FrameTable(value, name)], original=original)
    return Opened([part_of(value, name)], original=original)
