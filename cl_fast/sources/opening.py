"""Works out what the user passed, and opens it as a source."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, require_choice, require_count
from . import files
from .blocks import Source
from .columns import ArrayPart, Column, Part, SlicedPart
from .labels import LabelCoder, arrow_values, class_names_from, multi_label_error
from .shapes import check_shapes, count_classes

ID_HEADER = re.compile(r'"?([a-z]+[_ ]|file)?(id|key|path|file|name|image|url|uri)s?"?', re.IGNORECASE)


@dataclass(frozen=True)
class InputOptions:
    """How to read the input. docs/inputs.md describes each."""

    class_names: Any = None
    ids: Any = None
    label_col: Any = None
    probs_col: Any = None
    id_col: Any = None
    top_classes: Any = None
    top_classes_col: Any = None
    n_classes: int | None = None
    logits: bool = False
    ignore_label: Any = ()
    on_invalid: str = "raise"
    threads: int | None = None

    def __post_init__(self) -> None:
        require_choice("on_invalid", self.on_invalid, ("raise", "skip"))
        require_count("threads", self.threads, 1, optional=True)
        require_count("n_classes", self.n_classes, 2, optional=True)

    @property
    def names(self) -> list[Any] | None:
        return class_names_from(self.class_names)


def _is_a(value: Any, module: str, name: str) -> bool:
    """isinstance, without importing a library that the user has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _open_file(path: str, is_value: Callable[[str], bool]) -> Any:
    kind = files.format_of(path)
    if kind == "npy":
        return files.NpyPart(path)
    if kind == "npz":
        return _part(files.read_sparse(path), path)
    from .tables import IpcTable, ParquetTable, reading
    from .text import TextTable

    with reading(path):
        if kind == "text":
            return TextTable(path, is_value)
        return ParquetTable(path) if kind == "parquet" else IpcTable(path)


def _part(value: Any, name: str) -> Part:
    if hasattr(value, "tocsr"):
        matrix = value.tocsr()
        return SlicedPart(matrix, name, matrix.shape, matrix.nnz // max(matrix.shape[0], 1) + 1)
    if _is_a(value, "numpy.ma", "MaskedArray") and np.ma.is_masked(value):
        raise InputError(f"{name} has masked values. Fill them, and pass ignore_label or on_invalid='skip'.")
    if hasattr(value, "iloc"):
        value = value.to_numpy() if isinstance(value.dtype, np.dtype) else arrow_values(value, name)
    elif isinstance(value, list | tuple | range):
        try:
            mixed = len(value) and isinstance(value[0], str | None)  # NumPy would turn numbers among them into text
            value = np.array(value, object if mixed else None)
        except ValueError as error:
            shapes = sorted({np.shape(row) for row in value[:10_000]})
            cause = f"{name} is ragged: its rows have shapes {shapes[0]} and {shapes[-1]}."
            raise (multi_label_error(name) if name == "labels" else InputError(cause)) from error
    elif _is_a(value, "polars", "Series"):
        value = value.to_arrow()
    if isinstance(value, np.ndarray) and value.dtype == object and value.size and np.ndim(value.flat[0]):
        value = arrow_values(value, name)
    if hasattr(value, "null_count"):
        from .arrow import column_part

        return column_part(value, name)
    if not getattr(value, "shape", None) or not hasattr(value, "__getitem__"):
        raise InputError(f"{name} must be an array, a table or a path, not {type(value).__name__}.")
    return ArrayPart(value, name) if isinstance(value, np.ndarray) else SlicedPart(value, name, tuple(value.shape))


def _open(value: Any, name: str, n_rows: int | None = None, is_value: Any = lambda _: False) -> list[Any]:
    """Parts, or tables whose columns are still to be chosen."""
    if isinstance(value, np.ndarray):
        return [_part(value, name)]
    if files.names_files(value, n_rows):
        opened = [_open_file(path, is_value) for path in files.expand(value)]
        if len({isinstance(item, Part) for item in opened}) > 1:
            raise InputError(f"{name} mixes arrays and tables, among {opened[0].name} and others. Narrow the glob.")
        return opened
    if _is_a(value, "pyarrow._dataset", "Dataset"):
        from .tables import tables_of_dataset

        return tables_of_dataset(value)
    if hasattr(value, "columns") and hasattr(value, "__arrow_c_stream__"):
        from .tables import FrameTable, reading

        with reading(name):
            return [FrameTable(value, name)]
    return [_part(value, name)]


def _first_table(opened: list[Any]) -> Any:
    return None if isinstance(opened[0], Part) else next((table for table in opened if table.n_rows), opened[0])


def _column(opened: list[Any], option: str, wanted: Any, chooser: str, taken: Sequence[Any]) -> Column:
    table = _first_table(opened)
    if table is None:
        if wanted is not None:
            raise InputError(f"{option}={wanted!r} names a column, but {opened[0].name} is not a table.")
        return Column(opened)
    from . import arrow

    names = [str(wanted)] if wanted is not None else getattr(arrow, chooser)(table, taken)
    return Column([arrow.TablePart(each, names, False) for each in opened if each.n_rows or each is table], names)


def _probabilities(opened: list[Any], options: InputOptions, names: Any, holds_labels: bool) -> Column:
    table = _first_table(opened)
    if table is None:
        return _column(opened, "probs_col", options.probs_col, "", ())
    from . import arrow

    taken = [str(name) for name in (options.label_col, options.id_col, options.top_classes_col) if name is not None]
    if holds_labels and options.label_col is None and table.from_text and options.probs_col is None:
        taken += arrow.label_column(table, taken)
    columns = arrow.probability_columns(table, options.probs_col, taken, names)
    parts = [arrow.TablePart(each, columns, True) for each in opened if each.n_rows or each is table]
    for part in parts:
        if part.shape[1:] == (0,):  # all of its lists are null
            part.shape = (part.shape[0], max(each.shape[-1] for each in parts) or options.n_classes or 0)
    column = Column(parts, columns)
    guessed = options.probs_col is None and len(columns) > 1 and columns != list(map(str, names or ()))
    if guessed and table.n_rows and not _merely_count(columns):
        arrow.require_no_stray(table, column, options.logits)
    return column


def _merely_count(headings: Sequence[str]) -> bool:
    """As p0, p1, ... do."""
    return list(headings) == [f"{headings[0].removesuffix('0')}{index}" for index in range(len(headings))]


def _names_from_headings(headings: Sequence[str]) -> list[Any] | None:
    if _merely_count(headings):
        return None
    return class_names_from([int(name) for name in headings] if all(map(str.isdecimal, headings)) else headings)


def open_labels(labels: Any, options: InputOptions) -> Column:
    return _column(_open(labels, "labels", -1), "label_col", options.label_col, "label_column", ())


def columns_used(table: Any, options: InputOptions) -> list[str]:
    """The columns of an Arrow table that an audit of it reads."""
    return list(
        dict.fromkeys(
            name for column in open_source(table, None, options, True).columns.values() for name in column.headings
        )
    )


def open_source(labels: Any, pred_probs: Any, options: InputOptions, allow_empty: bool = False) -> Source:
    """With one of `labels` and `pred_probs` None, the other is a table that holds both."""
    names = options.names
    shared = labels is None or pred_probs is None or labels is pred_probs
    shared = shared or (isinstance(labels, str) and isinstance(pred_probs, str) and labels == pred_probs)
    opened_probs = _open(labels if pred_probs is None else pred_probs, "pred_probs")
    if (labels is None or pred_probs is None) and _first_table(opened_probs) is None:
        raise InputError("Pass both labels and pred_probs, or one table that holds both.")
    probs = _probabilities(opened_probs, options, names, shared)
    n_rows = probs.shape[0]
    top_classes = None
    if options.top_classes is not None or options.top_classes_col is not None:
        opened = opened_probs if options.top_classes is None else _open(options.top_classes, "top_classes")
        top_classes = _column(opened, "top_classes_col", options.top_classes_col, "top_classes_column", probs.headings)
    elif names is None and len(probs.headings) > 1:
        names = _names_from_headings(probs.headings)

    is_label = LabelCoder(names, options.ignore_label, from_text=True).is_label if files.names_files(labels) else None
    is_value = is_label if options.label_col is None and is_label else lambda _: False
    opened_labels = opened_probs if shared else _open(labels, "labels", n_rows, is_value)
    taken = [options.id_col, options.top_classes_col, *(probs.headings if shared else ())]
    label_column = _column(opened_labels, "label_col", options.label_col, "label_column", taken)
    ids = _ids(options, n_rows, [opened_probs, opened_labels])

    n_classes = count_classes(probs, top_classes, names, options.n_classes, options.logits)
    if n_rows or not allow_empty:
        check_shapes(label_column, probs, n_classes)
    for column in (ids, top_classes):
        if column is not None and column.shape[0] != n_rows:
            hint = " If its first line is a header, name the column with id_col." * column.parts[0].from_text
            raise InputError(f"{column.name} has shape {column.shape} but {probs.name} has shape {probs.shape}.{hint}")
    coder = LabelCoder(names, options.ignore_label, any(part.from_text for part in label_column.parts))
    skip = options.on_invalid == "skip"
    return Source(label_column, probs, n_classes, coder, names, ids, top_classes, options.logits, skip, options.threads)


def _ids(options: InputOptions, n_rows: int, others: list[list[Any]]) -> Column | None:
    if options.ids is None and options.id_col is None:
        return None
    if options.ids is None:
        tables = [opened for opened in others if _first_table(opened)] or others
        holders = [opened for opened in tables if _first_table(opened) and options.id_col in opened[0].schema.names]
        return _column((holders or tables)[0], "id_col", options.id_col, "id_column", ())
    ids = options.ids
    if isinstance(ids, list | tuple) and len(ids) == n_rows:
        if files.names_files(ids):
            ids = list(map(str, ids))  # the paths of images, not of shards
        elif all(isinstance(each, int) for each in ids) and max(ids, default=0) >= 2**63:  # NumPy would round them
            ids = np.array(ids, np.uint64 if min(ids) >= 0 and max(ids) < 2**64 else str)
    # Any text can be an id, and a header that is guessed from the number of lines would shift them all if it is wrong.
    opened = _open(ids, "ids", n_rows, lambda line: options.id_col is None and not ID_HEADER.fullmatch(line.strip()))
    column = _column(opened, "id_col", options.id_col, "id_column", ())
    if column.shape[1:] not in ((), (1,)):
        raise InputError(f"{column.name} has shape {column.shape}. Pass one id for each row.")
    return column
