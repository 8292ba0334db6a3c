"""Works out what the user passed, and opens it as a source."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError, require_choice, require_count
from . import files, headings, lookalikes
from .blocks import Source
from .columns import ArrayPart, Column, Part, SlicedPart
from .labels import NULLS, LabelCoder, arrow_values, as_number, class_names_from, multi_label_error
from .shapes import check_shapes, count_classes

ID_NAME = re.compile(r"(.*[_ .]|file)?(u?u?id|key|path|file|name|image|url|uri)s?|.*[a-z](?-i:Id|ID)", re.IGNORECASE)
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
    if _is_a(value, "polars", "LazyFrame"):
        raise InputError(f"{name} is a LazyFrame. Pass its collect(), or write it with sink_parquet and pass the path.")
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
    parts = [arrow.TablePart(each, names, False) for each in opened if each.n_rows or each is table]
    return Column(parts, names if table.has_header else ())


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
    guessed = options.probs_col is None and len(columns) > 1 and not (names and headings.headings_of(names, columns))
    if guessed and table.n_rows and not headings.merely_count(columns):
        arrow.require_no_stray(table, column, options.logits)
    return column


def _names_from_headings(columns: Sequence[str]) -> list[Any] | None:
    if headings.merely_count(columns):
        return None
    return class_names_from([int(name) for name in columns] if all(map(str.isdecimal, columns)) else columns)


def _names_within(columns: Sequence[str], labels: Sequence[Any]) -> list[str] | None:
    """The classes, if the labels are words that the headings have after a prefix."""
    words = [label.strip() for label in labels if isinstance(label, str)]
    words = [word for word in dict.fromkeys(words) if word not in NULLS and as_number(word) is None]
    return None if set(words) & set(columns) else headings.names_within(columns, words)


def _first_values(column: Column, count: int = 256) -> list[Any]:
    pieces = column.read(0, min(column.borders[1], count))
    if not pieces or isinstance(pieces[0], np.ndarray):
        return pieces[0].tolist() if pieces else []
    from .tables import reading

    with reading(column.name):
        return pieces[0].to_pylist()


def open_labels(labels: Any, options: InputOptions) -> Column:
    return _column(_open(labels, "labels", -1), "label_col", options.label_col, "label_column", ())


def resolved(source: Source, options: InputOptions) -> InputOptions:
    """Options that leave nothing to guess, so that every partition of a table is read as this source is."""
    used = source.headings
    [label_col], columns = used.get("labels", [options.label_col]), used.get("probs", [])
    probs_col = columns[0] if len(columns) == 1 else columns or None
    return replace(options, label_col=label_col, probs_col=probs_col, class_names=source.names)


def open_source(
    labels: Any,
    pred_probs: Any,
    options: InputOptions,
    allow_empty: bool = False,
    check_sample: bool = True,
    check_alignment: bool = False,
) -> Source:
    """With one of `labels` and `pred_probs` None, the other is a table that holds both.

    `check_sample` is for the whole input, and not for one of its partitions. With `check_alignment`, a column that two
    tables share is compared if it looks like an id.
    """
    names = options.names
    shared = labels is None or pred_probs is None or labels is pred_probs
    shared = shared or (isinstance(labels, str) and isinstance(pred_probs, str) and labels == pred_probs)
    opened_probs = _open(labels if pred_probs is None else pred_probs, "pred_probs")
    if (labels is None or pred_probs is None) and _first_table(opened_probs) is None:
        raise InputError("Pass both labels and pred_probs, or one table that holds both.")
    probs = _probabilities(opened_probs, options, names, shared)
    n_rows = probs.shape[0]
    top_classes, opened_top, named_by_headings = None, opened_probs, False
    if options.top_classes is not None or options.top_classes_col is not None:
        opened_top = opened_probs if options.top_classes is None else _open(options.top_classes, "top_classes")
        top_classes = _column(
            opened_top, "top_classes_col", options.top_classes_col, "top_classes_column", probs.headings
        )
    elif names is None and len(probs.headings) > 1:
        names = _names_from_headings(probs.headings)
        named_by_headings = names is not None

    def is_label(line: str) -> bool:
        if options.label_col is not None:
            return False
        known = LabelCoder(names, options.ignore_label, from_text=True).is_label(line)
        return known or (named_by_headings and _names_within(probs.headings, [line]) is not None)

    opened_labels = opened_probs if shared else _open(labels, "labels", n_rows, is_label)
    taken = [options.id_col, options.top_classes_col, *(probs.headings if shared else ())]
    label_column = _column(opened_labels, "label_col", options.label_col, "label_column", taken)
    if named_by_headings:
        names = _names_within(probs.headings, _first_values(label_column)) or names
    ids = _ids(options, n_rows, [opened_probs, opened_labels])

    n_classes = count_classes(probs, top_classes, names, options.n_classes, options.logits)
    if n_rows or not allow_empty:
        check_shapes(label_column, probs, n_classes)
    for column in (ids, top_classes):
        if column is not None and column.shape[0] != n_rows:
            hint = " If its first line is a header, name the column with id_col." * column.parts[0].from_text
            raise InputError(f"{column.name} has shape {column.shape} but {probs.name} has shape {probs.shape}.{hint}")
    if check_sample and n_rows and options.logits:
        lookalikes.require_logits(probs)
    elif check_sample and n_rows and probs.headings and probs.shape[1:] == () and top_classes is None:
        lookalikes.require_positive_scores(_first_table(opened_probs), probs, label_column.headings if shared else ())
    same_ids = _shared_ids([opened_probs, opened_labels, opened_top], ids, options, check_alignment)
    same_ids += _shared_index(labels, pred_probs) if check_alignment else []
    coder = LabelCoder(names, options.ignore_label, any(part.from_text for part in label_column.parts))
    skip, logits = options.on_invalid == "skip", options.logits
    return Source(
        label_column, probs, n_classes, coder, names, ids, top_classes, logits, skip, options.threads, same_ids
    )


def _shared_ids(
    inputs: list[list[Any]], ids: Column | None, options: InputOptions, guess: bool
) -> list[tuple[Column, Column]]:
    """The id columns of different tables, in pairs that must be equal."""
    tables = [opened for index, opened in enumerate(inputs) if _first_table(opened) and opened not in inputs[:index]]

    def columns_named(name: str) -> list[Column]:
        holders = [opened for opened in tables if name in _first_table(opened).schema.names]
        return [_column(opened, "id_col", name, "", ()) for opened in holders]

    def is_distinct(column: Column) -> bool:
        values = _first_values(column)
        return len(set(map(repr, values))) > 0.9 * len(values)

    columns = []
    if ids is not None and ids.headings:
        columns = [ids] * (options.ids is not None) + columns_named(ids.headings[0])
    if len(columns) < 2 and len(tables) > 1 and guess:
        likely = [name for name in _first_table(tables[0]).schema.names if ID_NAME.fullmatch(name)]
        found = (columns_named(name) for name in likely if not lookalikes.LABEL_NAME.fullmatch(name))
        columns = next((each for each in found if len(each) > 1 and all(map(is_distinct, each))), [])
    return [(columns[0], other) for other in columns[1:]]


def _shared_index(labels: Any, pred_probs: Any) -> list[tuple[Column, Column]]:
    """pandas objects whose indexes have one name are indexed by id."""
    if not all(hasattr(each, "iloc") and each.index.name is not None for each in (labels, pred_probs)):
        return []
    if labels.index.name != pred_probs.index.name or labels.index.equals(pred_probs.index):
        return []
    one, other = (
        Column([_part(each.index.to_series(), f"the index of {name}")], [str(each.index.name)])
        for name, each in (("labels", labels), ("pred_probs", pred_probs))
    )
    return [(one, other)]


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
