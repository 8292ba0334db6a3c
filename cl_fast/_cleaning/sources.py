"""Opens the data that is to be cleaned, and finds its columns."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .._describe import tabular
from .._describe.arguments import Opened, as_lists, open_argument
from .._errors import InputError
from .._read.arrow.ids import id_pieces
from .._read.arrow.json_lines import FastTextTable, JsonTable
from .._read.arrow.values import from_values, reading
from .._read.labels import UNKNOWN, LabelCoder, as_number
from .._read.parts import ColumnReader
from .._results.findings import Findings
from .._results.review import Verdict
from .._review import matching
from .._review.decisions import Decision
from .editor import Roles, not_audited_error, numbers_of

BATCH_ROWS = 1 << 20


def _spilled(tables: Iterable[pa.Table], scratch: Path) -> list[Path]:
    """A cluster's table comes to this machine a piece at a time."""
    paths = []
    for index, table in enumerate(tables):
        paths.append(scratch / f"part-{index:05}.parquet")
        pq.write_table(table, paths[-1])
    return paths


def _local(data: object, scratch: Path) -> object:
    library = type(data).__module__.partition(".")[0]
    if library == "pyspark":
        from .._engines.spark.columns import tables_of

        return _spilled(tables_of(data), scratch)
    if library in ("dask", "dask_expr") and hasattr(data, "columns") and hasattr(data, "to_delayed"):
        return _spilled((pa.Table.from_pandas(each.compute()) for each in data.to_delayed()), scratch)
    if library == "pandas" and hasattr(data, "columns"):
        return pa.Table.from_pandas(data)  # with its index, and one type for each column
    return data.to_arrow() if library == "polars" and hasattr(data, "to_arrow") else data


def open_data(data: object, result: Findings, label_col: str | None, scratch: Path) -> Opened:
    n_rows = result.n_groups if result.task == "tokens" else result.n_rows
    coder = LabelCoder(result.class_names, None, from_text=True)

    def is_label(line: str) -> bool:
        is_heading = line.strip() in (label_col, *result.columns.get("labels", ()))
        return not is_heading and (coder.code(line) != UNKNOWN or as_number(line.strip()) is not None)

    with reading("the data"):
        if result.task != "classification" and (lists := as_lists(data)) is not None:
            data = pa.table(
                {"labels": lists if isinstance(lists, pa.Array) else from_values(list(map(list, lists)), "data")}
            )
        opened = open_argument(_local(data, scratch), "data", n_rows, is_label)
    opened.take_blank_rows(n_rows)
    if opened.n_rows != n_rows:
        unit = "sentences, and cleaning needs a row for each" if result.task == "tokens" else "rows"
        raise not_audited_error(f"it has {opened.n_rows:,} rows, and the audit had {n_rows:,} {unit}")
    for table in opened.tables:
        if isinstance(table, JsonTable | FastTextTable):
            raise InputError(f"{table.name} cannot be cleaned as it is. Save it as Parquet or CSV, and pass that.")
    return opened


def roles_in(opened: Opened, result: Findings, label_col: str | None, id_col: str | None) -> Roles:
    """By default, the columns are those that the audit read."""

    def as_audited(role: str) -> str | None:
        return next((name for name in result.columns.get(role, ()) if opened.has_column(name)), None)

    id_col = id_col or as_audited("ids") or opened.table.id_column
    taken = [id_col, *(name for role, names in result.columns.items() if role != "labels" for name in names)]
    if result.task != "classification" and not label_col and len(result.columns.get("labels", ())) > 1:
        raise InputError(
            "Cleaning needs a list of tags in each row. With a column for each, drop result.mask.any(axis=1)."
        )
    roles = Roles(label_col or as_audited("labels") or tabular.columns.guess_labels(opened.table, taken), id_col)
    tabular.columns.having(opened.tables, [name for name in roles if name is not None])
    return roles


def _ids_as_numbers(reader: ColumnReader | None, span: range) -> np.ndarray:
    return np.concatenate(list(map(numbers_of, id_pieces(reader, span)))) if reader else numbers_of(None)


def verdicts_in(
    opened: Opened, roles: Roles | None, decisions: list[Decision], result: Findings, coder: LabelCoder
) -> list[Verdict]:
    """A pass over the labels and the ids, before anything is written."""
    labels = opened.column("label_col", roles and roles.labels)
    ids = opened.column("id_col", roles.ids) if roles and roles.ids else None
    wanted, rows = matching.Wanted(decisions, ids is not None), []
    with ExitStack() as stack:
        label_reader = stack.enter_context(closing(ColumnReader(labels)))
        id_reader = ids and stack.enter_context(closing(ColumnReader(ids)))
        for start in range(0, result.n_rows, BATCH_ROWS):
            span = range(start, min(start + BATCH_ROWS, result.n_rows))
            numbers = (
                _ids_as_numbers(id_reader, span) if result.flags.rows_are_ids else np.arange(span.start, span.stop)
            )
            if found := wanted.among(numbers, id_reader, span):
                classes = coder.read(label_reader, span).classes
                rows += [matching.Row(int(numbers[at]), text, int(classes[at])) for at, text in found.items()]
    audited = matching.Audited(result.n_rows, result.n_classes, result.class_names, ids is not None)
    return matching.verdicts_of(decisions, rows, audited)
