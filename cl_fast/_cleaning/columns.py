"""Finds the data's columns of labels and ids, and those that the audit showed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from .._describe.headings import ID_NAME
from .._describe.samples import first_values
from .._describe.tabular.columns import column_of, first_of, guess_labels, having, spelt_in
from .._errors import InputError, Option
from .._map.examples import place_in
from .._read.arrow.tables import Table
from .._read.arrow.values import item_type
from .._result.result import Result
from .._review.finding import Wanted
from .._review.known import held_rows
from .._review.verdicts import NO_CLASS, AuditedRow
from .checks import TEXT, kind_of
from .job import Job
from .paths import file_of
from .source import Source

FEWEST_IDS = 5  # by which a column is known; with fewer, another might hold them by chance
MOST_IDS = 1000
MOST_CANDIDATES = 4  # columns that are searched for the ids; each takes a pass over the data


def rows_with_ids(result: Result) -> list[AuditedRow]:
    """Return some rows whose ids the result holds."""
    rows = []
    for example in result.output.highlights.examples:
        label = example["label"] if result.task.has_one_label_a_row else NO_CLASS
        rows.append(AuditedRow(place_in(example, result.task.row_column), example.get("id"), label))
    return [row for row in (*rows, *held_rows(result)) if row.id][:MOST_IDS]


def _could_be_ids(table: Table, name: str) -> bool:
    """Return whether a column has a type that ids have, and mostly distinct values at its start."""
    if table.schema.get_field_index(name) < 0:
        return False
    if kind_of(table.schema.field(name).type) not in (TEXT, "integer", "bytes"):
        return False
    values = first_values(column_of([table], [name]))
    return 2 * len(set(values)) > len(values)


def _column_with_the_ids(source: Source, result: Result, job: Job) -> str | None:
    """Return the column that holds the result's ids under another name, best of all in the same rows.

    In other rows they must have their labels, or any column that counts the rows would pass for them.
    """
    known = rows_with_ids(result)
    known_ids = {row.id or "" for row in known}
    if len(known_ids) < FEWEST_IDS:
        return None
    table = file_of(first_of(source.tables))
    wanted = Wanted(known_ids)
    likeliest_first = sorted(table.schema.names, key=lambda name: not ID_NAME.fullmatch(name))
    candidates = (name for name in likeliest_first if name != job.label_col and _could_be_ids(table, name))
    holders = []
    for name in islice(candidates, MOST_CANDIDATES):
        with suppress(InputError):  # a column that cannot be read as ids holds none
            found = source.find(wanted, replace(job, id_col=name))
            if {(row.id, row.number) for row in known} <= {(row.id, row.number) for row in found}:
                return name
            if {(row.id, row.label) for row in known} <= {(row.id, row.label) for row in found}:
                holders.append(name)
    return next(iter(holders), None)


def _shown_kinds(tables: Sequence[Table], result: Result, label_col: str) -> dict[str, str]:
    """Return the columns that the audit showed and every shard has, if their values can be compared."""
    files = [file_of(table) for table in tables if table.n_rows]
    kinds = {}
    for name in result.columns.get("shown", ()):
        if name != label_col and files and all(file.schema.get_field_index(name) >= 0 for file in files):
            kind = files[0].schema.field(name).type
            kinds[name] = kind_of(pa.string() if files[0].from_text and item_type(kind) is None else kind)
    return {name: kind for name, kind in kinds.items() if kind}


def _audited_columns(table: Table, result: Result) -> dict[str, list[str]]:
    """Return the columns that the audit read, by role, as far as their names hold for this table.

    Headings hold for any table. The numbers that stand in for them hold only for the very file that was audited.
    """
    schema = result.schema
    if table.layout is None or table.layout.file_key not in (layout.file_key for layout in schema.label_layouts):
        return result.columns
    columns = result.columns | {"labels": list(schema.label_cols)}
    if schema.ids_beside_labels and schema.id_col is not None:
        columns["ids"] = [schema.id_col]
    return columns


def with_columns(job: Job, source: Source, result: Result, label_col: str | None, id_col: str | None) -> Job:
    """Return the job with its columns. By default, they are those that the audit read."""
    if not source.tables:
        if id_col is not None and not source.has_own_ids:
            raise InputError(t"{Option('id_col')}={id_col!r} names a column, but the data is not a table. Pass ids.")
        return job
    table = first_of(source.tables)

    audited = _audited_columns(table, result)

    def as_audited(role: str) -> str | None:
        return next((name for name in audited.get(role, ()) if name in table.schema.names), None)

    if not result.task.has_one_label_a_row and not label_col and len(audited.get("labels", ())) > 1:
        raise InputError(
            "Cleaning needs a list of tags in each row. With a column for each, drop result.mask.any(axis=1)."
        )
    label_col = label_col and spelt_in(table, label_col)
    id_col = id_col and spelt_in(table, id_col)
    id_col = id_col or as_audited("ids") or table.id_column
    taken = [id_col, *(name for role, names in result.columns.items() if role != "labels" for name in names)]
    label_col = label_col or as_audited("labels") or guess_labels(table, taken)
    job = replace(job, label_col=label_col, id_col=None if source.has_own_ids else id_col)
    for shard in having(source.tables, job.columns):
        if keys := [name for name in job.columns if name in shard.partition_keys]:
            raise InputError(f"{keys[0]!r} is in the folder names of {shard.name}. Cleaning needs it as a column.")
    if job.id_col is None and not source.has_own_ids:
        job = replace(job, id_col=_column_with_the_ids(source, result, job))
    return replace(job, shown=_shown_kinds(source.tables, result, label_col))
