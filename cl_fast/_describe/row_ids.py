"""The ids of the rows or groups, the columns of other tables that must equal them, and the columns to show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._errors import InputError, Option
from .._options import InputOptions
from .._read.description import Description
from .._read.parts import Column
from .._read.row_info import RowInfo
from .._read.schema import InfoColumns, Schema
from . import files, tabular
from .arguments import Opened, holder_of, open_argument, part_of
from .headings import ID_HEADER, ID_NAME
from .inferred import Inferred
from .samples import first_values

type EqualColumns = list[tuple[Column, Column]]

DISTINCT_SHARE = 0.9  # of the first values of a column that is taken for ids


def open_ids(ids: object, n_rows: int, id_col: str | None = None) -> Opened:
    """Open the argument `ids`."""
    if isinstance(ids, list | tuple) and len(ids) == n_rows:
        if files.names_files(ids):
            ids = list(map(str, ids))  # the paths of images, not of shards
        elif all(isinstance(each, int) for each in ids) and max(ids, default=0) >= 2**63:  # NumPy would round them
            ids = np.array(ids, np.uint64 if min(ids) >= 0 and max(ids) < 2**64 else str)

    def is_id(line: str) -> bool:
        # Any text can be an id, and a header guessed from the number of lines would shift them all if it is wrong.
        return id_col is None and not ID_HEADER.fullmatch(line.strip())

    return open_argument(ids, "ids", n_rows, is_id)


def holders(name: str | None, values: Opened, labels: Opened, schema: Schema) -> list[Opened]:
    """Return the arguments in which to look for a column, in order. One of the values has no second role."""
    return [labels, values] if name in schema.value_cols else [values, labels]


def choose_ids(own: Opened | None, id_col: str | None, others: Sequence[Opened]) -> str | None:
    """Return the column with the ids: in their `own` argument if there is one, or else in one of the others."""
    if own is not None:
        return own.choose("id_col", id_col, lambda table: tabular.columns.guess_ids(table, ()))
    if id_col is not None:
        return holder_of(id_col, others).choose("id_col", id_col)
    return next((each.table.id_column for each in others if each.tables and each.table.id_column), None)


def id_column(own: Opened | None, name: str | None, others: Sequence[Opened]) -> Column | None:
    """Return the ids that `choose_ids` has found, if any."""
    if own is None:
        return None if name is None else holder_of(name, others).column(name)
    column = own.column(name)
    if column.shape[1:] not in ((), (1,)):
        raise InputError(f"{column.name} has shape {column.shape}. Pass one id for each row.")
    return column


def _columns_named(name: str, arguments: Sequence[Opened]) -> list[Column]:
    return [opened.column(name) for opened in dict.fromkeys(arguments) if opened.has_column(name)]


def _copies_of_ids(ids: Column | None, are_own: bool, arguments: Sequence[Opened]) -> list[Column]:
    """Return the ids of each table that has a column of their name."""
    if ids is None or not ids.headings:
        return []
    copies = _columns_named(ids.headings[0], arguments)
    return [ids, *copies] if are_own else copies


def _is_distinct(column: Column) -> bool:
    values = first_values(column)
    return len(set(map(repr, values))) > DISTINCT_SHARE * len(values)


def guess_shared_ids(ids: Column | None, are_own: bool, arguments: Sequence[Opened]) -> str | None:
    """Return a column that several tables have and that looks like ids, unless they share the `ids` themselves."""
    tables = [opened for opened in dict.fromkeys(arguments) if opened.tables]
    if len(tables) < 2 or len(_copies_of_ids(ids, are_own, tables)) > 1:
        return None
    for name in tables[0].table.schema.names:
        if ID_NAME.fullmatch(name) and not tabular.columns.LABEL_NAME.fullmatch(name):
            columns = _columns_named(name, tables)
            if len(columns) > 1 and all(map(_is_distinct, columns)):
                return name
    return None


def equal_ids(ids: Column | None, are_own: bool, shared: str | None, arguments: Sequence[Opened]) -> EqualColumns:
    """Return the columns of different tables that must be equal: those named `shared`, or else those of the ids."""
    columns = _copies_of_ids(ids, are_own, arguments) if shared is None else _columns_named(shared, arguments)
    return [(columns[0], other) for other in columns[1:]]


def shared_index(labels: Opened, values: Opened) -> EqualColumns:
    """Return the indexes of two pandas objects if they have one name, which makes them ids, and are not equal."""
    one = getattr(labels.original, "index", None)
    other = getattr(values.original, "index", None)
    if one is None or other is None or one.name is None or one.name != other.name or one.equals(other):
        return []
    label_ids = Column.of([part_of(one.to_series(), "the index of labels")], [str(one.name)])
    value_ids = Column.of([part_of(other.to_series(), "the index of pred_probs")])
    return [(label_ids, value_ids)]


def _holder_of_shown(name: str, arguments: Sequence[Opened], own_ids: Opened | None) -> Opened:
    tables = [each for each in (*arguments, own_ids) if each is not None and each.tables]
    if not tables:
        raise InputError(
            t"{Option('show_cols')} names the column {name!r}, but the input is not a table. Pass the labels in one."
        )
    return holder_of(name, tables)


def infer(
    ids: object, options: InputOptions, n_rows: int, arguments: Sequence[Opened], shown_from: Sequence[Opened]
) -> tuple[Opened | None, InfoColumns]:
    """Return the argument `ids` opened, and the columns to read beside the labels and the values.

    Ids are looked for in the `arguments`, and shown columns in `shown_from`, each in that order.
    """
    own = None if ids is None else open_ids(ids, n_rows, options.id_col)
    id_col = choose_ids(own, options.id_col, arguments)
    shown = (tabular.columns.spelt_in(_holder_of_shown(name, shown_from, own).table, name) for name in options.shown)
    shared = None
    if options.check_alignment:
        shared = guess_shared_ids(id_column(own, id_col, arguments), own is not None, arguments)
    return own, InfoColumns(id_col, tuple(shown), shared)


def open_as(
    ids: object, names: InfoColumns, n_rows: int, arguments: Sequence[Opened], shown_from: Sequence[Opened]
) -> RowInfo:
    """Open the columns that `infer` has found."""
    own = None if ids is None else open_ids(ids, n_rows)
    column = id_column(own, names.ids, arguments)
    shown = {name: _holder_of_shown(name, shown_from, own).column(name, ragged=True) for name in names.shown}
    for name, each in shown.items():
        if each.shape[0] != n_rows:
            raise InputError(f"{name!r} in {each.name} has {each.shape[0]:,} rows, and not {n_rows:,}.")
    return RowInfo(column, shown, equal_ids(column, own is not None, names.shared_ids, arguments))


def infer_of_groups(
    rows: Inferred, ids: object, options: InputOptions, n_groups: int, arguments: Sequence[Opened]
) -> Inferred:
    """Add the ids and the shown columns of sentences, images or rows of tags. `arguments` have a row for each."""
    if ids is None and options.id_col is not None and not any(each.tables for each in arguments):
        raise InputError(
            t"{Option('id_col')}={options.id_col!r} names a column, but the input is not a table. Pass ids."
        )
    own, names = infer(ids, options, n_groups, arguments, shown_from=arguments)
    return Inferred(replace(rows.inputs, ids=own), replace(rows.schema, of_groups=names, ids_by_group=True))


def with_group_info(
    rows: Description, ids: object, arguments: Sequence[Opened], same_ids: Sequence[tuple[Column, Column]] = ()
) -> Description:
    """Add the columns that `infer_of_groups` has found, and more pairs of the groups' ids that must be equal."""
    assert rows.groups
    n_groups = rows.groups.n_groups
    info = open_as(ids, rows.schema.of_groups, n_groups, arguments, shown_from=arguments)
    if info.ids is not None and info.ids.shape[0] != n_groups:
        raise InputError(
            f"{info.ids.name} has shape {info.ids.shape}. Pass one id for each of the {n_groups:,} "
            f"{rows.schema.task.group}s."
        )
    info = replace(info, same_ids=[*info.same_ids, *same_ids]).converted(lambda each: each._replace(by_group=True))
    joined = replace(
        rows.info, ids=info.ids, shown={**rows.info.shown, **info.shown}, same_ids=[*rows.info.same_ids, *info.same_ids]
    )
    return replace(rows, info=joined)
