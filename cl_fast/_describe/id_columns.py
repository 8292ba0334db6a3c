"""Finds the ids, the columns of other tables that must equal them, and the columns to show beside them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._errors import InputError
from .._options import InputOptions, TaskName, TaskOptions
from .._read.description import Description
from .._read.parts import Column
from .._tasks.base import TASKS
from . import files, tabular
from .arguments import Opened, open_argument, part_of
from .headings import ID_HEADER, ID_NAME
from .samples import first_values

Pairs = list[tuple[Column, Column]]


def find_ids(options: InputOptions, n_rows: int, others: Sequence[Opened]) -> Column | None:
    """From `ids`, or else from the first of the other arguments that has `id_col`."""
    if options.ids is None:
        if options.id_col is None:
            listing = next((each for each in others if each.tables and each.table.id_column), None)
            return listing.column("id_col", listing.table.id_column) if listing else None
        holder = max(others, key=lambda opened: (opened.has_column(options.id_col), bool(opened.tables)))
        return holder.column("id_col", options.id_col)
    ids: object = options.ids
    if isinstance(ids, list | tuple) and len(ids) == n_rows:
        if files.names_files(ids):
            ids = list(map(str, ids))  # the paths of images, not of shards
        elif all(isinstance(each, int) for each in ids) and max(ids, default=0) >= 2**63:  # NumPy would round them
            ids = np.array(ids, np.uint64 if min(ids) >= 0 and max(ids) < 2**64 else str)

    def is_id(line: str) -> bool:
        """Any text can be an id, and a header guessed from the number of lines would shift them all if it is wrong."""
        return options.id_col is None and not ID_HEADER.fullmatch(line.strip())

    opened = open_argument(ids, "ids", n_rows, is_id)
    column = opened.column("id_col", options.id_col, lambda table: tabular.columns.guess_ids(table, ()))
    if column.shape[1:] not in ((), (1,)):
        raise InputError(f"{column.name} has shape {column.shape}. Pass one id for each row.")
    return column


def _taken_names(task: TaskName) -> list[str]:
    """Those that the issues, or the files of decisions, have for columns of their own."""
    own = ["tag", "column", "problem", "tag_prob"] if task == "multilabel" else ["given_label", "suggested_label"]
    own += ["sentence", "position", "word"] if task == "tokens" else []
    return ["row", "id", "score", "given_prob", "suggested_prob", *own]


def find_shown(options: InputOptions, n_rows: int, others: Sequence[Opened]) -> dict[str, Column]:
    """Each is in the table of the labels, the probabilities or the ids."""
    holders, shown = [each for each in others if each.tables], {}
    for name in options.shown:
        if name in _taken_names(options.task if isinstance(options, TaskOptions) else "classification"):
            advice = "Pass it as id_col, or rename it" if name == "id" else "Rename yours"
            raise InputError(f"show_cols has {name!r}, and the issues have a column of that name already. {advice}.")
        if options.ids is not None and not any(each.has_column(name) for each in holders):
            holders += [each for each in [open_argument(options.ids, "ids", n_rows)] if each.tables]
        if not holders:
            raise InputError(
                f"show_cols names the column {name!r}, but the input is not a table. Pass the labels in one."
            )
        holder = max(holders, key=lambda opened: opened.has_column(name))
        name = tabular.columns.spelt_in(holder.table, name)
        shown[name] = tabular.columns.column_of(holder.tables, [name], ragged=True)
        if shown[name].shape[0] != n_rows:
            raise InputError(f"{name!r} in {shown[name].name} has {shown[name].shape[0]:,} rows, and not {n_rows:,}.")
    return shown


def shared_ids(arguments: Sequence[Opened], ids: Column | None, options: InputOptions, guess: bool) -> Pairs:
    """The id columns of different tables, in pairs that must be equal. With `guess`, also those that look like ids."""
    tables = list({id(opened): opened for opened in arguments if opened.tables}.values())
    if not tables:
        return []

    def columns_named(name: str) -> list[Column]:
        return [opened.column("id_col", name) for opened in tables if opened.has_column(name)]

    def is_distinct(column: Column) -> bool:
        values = first_values(column)
        return len(set(map(repr, values))) > 0.9 * len(values)

    columns = []
    if ids is not None and ids.headings:
        columns = [ids] * (options.ids is not None) + columns_named(ids.headings[0])
    if len(columns) < 2 and len(tables) > 1 and guess:
        likely = [name for name in tables[0].table.schema.names if ID_NAME.fullmatch(name)]
        found = (columns_named(name) for name in likely if not tabular.columns.LABEL_NAME.fullmatch(name))
        columns = next((each for each in found if len(each) > 1 and all(map(is_distinct, each))), [])
    return [(columns[0], other) for other in columns[1:]]


def shared_index(labels: object, pred_probs: object) -> Pairs:
    """pandas objects whose indexes have one name are indexed by id."""
    one, other = (getattr(each, "index", None) if hasattr(each, "iloc") else None for each in (labels, pred_probs))
    if one is None or other is None or one.name is None or one.name != other.name or one.equals(other):
        return []
    labels_ids = Column.of([part_of(one.to_series(), "the index of labels")], [str(one.name)])
    return [(labels_ids, Column.of([part_of(other.to_series(), "the index of pred_probs")]))]


def by_group(pairs: Pairs) -> Pairs:
    return [(one._replace(by_group=True), other._replace(by_group=True)) for one, other in pairs]


def with_group_ids(
    described: Description, options: InputOptions, arguments: Sequence[Opened], guess: bool
) -> Description:
    """Adds the ids of sentences, images or rows of tags. `arguments` have a row for each of those."""
    assert described.groups
    n_groups, arguments = described.groups.n_groups, [each for each in arguments if each.parts or each.tables]
    if options.ids is None and options.id_col is not None and not any(each.tables for each in arguments):
        raise InputError(f"id_col={options.id_col!r} names a column, but the input is not a table. Pass ids.")
    ids = find_ids(options, n_groups, arguments)
    if ids is not None and ids.shape[0] != n_groups:
        group = TASKS[described.task].group
        raise InputError(f"{ids.name} has shape {ids.shape}. Pass one id for each of the {n_groups:,} {group}s.")
    same = [*described.same_ids, *by_group(shared_ids(arguments, ids, options, guess))]
    shown = described.shown or {
        name: column._replace(by_group=True) for name, column in find_shown(options, n_groups, arguments).items()
    }
    return replace(described, ids=ids and ids._replace(by_group=True), same_ids=same, shown=shown)
