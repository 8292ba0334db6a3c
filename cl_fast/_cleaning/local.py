"""Cleans files, and tables and arrays in memory, on this machine."""

import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from typing import cast

import pyarrow as pa
import pyarrow.fs

from .._describe import files, row_ids
from .._describe.arguments import Opened, as_lists, open_argument
from .._describe.tabular.columns import column_of
from .._errors import InputError
from .._options import Data, PathLike
from .._read.arrow.json_lines import FastTextTable, JsonTable
from .._read.arrow.text import TextTable
from .._read.arrow.values import from_values, reading
from .._read.labels import UNKNOWN, LabelCoder, as_number
from .._read.locations import Location
from .._read.parts import Column, ColumnReader, Piece
from .._recognise import is_data_frame
from .._result.result import Result
from .._review.finding import Wanted
from .._review.verdicts import AuditedRow
from .._storage.writing import write_behind
from . import paths
from .arrays import copy_arrays
from .checks import Tally, n_audited_rows, require_row_count
from .destination import drafted
from .editor import Editor, Scores, with_ids
from .job import Batch, Job
from .plan_file import PlanFile, PlanReader
from .source import Source
from .spelling import Spellings
from .tables import TableCopies

LABEL_BYTES = 4 << 20  # that are read at once
FIND_ROWS = 1 << 17  # likewise, of labels and ids


def _as_table(data: object, result: Result) -> object:
    """Return a frame as an Arrow table, and lists of tags or tokens as one too. Other data stays as it is."""
    library = type(data).__module__.partition(".")[0]
    if not result.task.has_one_label_a_row and (lists := as_lists(data)) is not None:
        return pa.table(
            {"labels": lists if isinstance(lists, pa.Array) else from_values(list(map(list, lists)), "data")}
        )
    if library == "pandas" and is_data_frame(data):
        return pa.Table.from_pandas(data)  # with its index, and one type for each column
    return data.to_arrow() if library == "polars" and hasattr(data, "to_arrow") else data


def _open(data: object, result: Result, label_col: str | None) -> Opened:
    """Open the data as an audit would. Refuse it unless it has as many rows, and a format that can be copied."""
    n_rows = n_audited_rows(result)
    coder = LabelCoder(result.class_names, None, from_text=True)

    def is_label(line: str) -> bool:
        is_heading = line.strip() in (label_col, *result.columns.get("labels", ()))
        return not is_heading and (coder.code(line) != UNKNOWN or as_number(line.strip()) is not None)

    with reading("the data"):
        opened = open_argument(_as_table(data, result), "data", n_rows, is_label, result.schema.label_layouts)
    opened.take_blank_rows(n_rows)
    require_row_count(opened.n_rows, result)
    for table in opened.tables:
        if isinstance(table, JsonTable | FastTextTable):
            raise InputError(f"{table.name} cannot be cleaned as it is. Save it as Parquet or CSV, and pass that.")
    return opened


def _pieces_of(column: Column) -> Generator[Piece]:
    with closing(ColumnReader(column)) as reader:
        yield from reader.batches(range(column.shape[0]), LABEL_BYTES)


class LocalSource(Source):
    """Data that this process reads and copies itself."""

    def __init__(self, data: Data, result: Result, label_col: str | None, ids: Data | None, id_col: str | None) -> None:
        self._opened = _open(data, result, label_col)
        self.tables = list(self._opened.tables)
        n_rows = self._opened.n_rows
        if not self.tables:
            self._opened.choose("label_col", label_col)  # refuses the name of a column
        self._dataset_schema = getattr(data, "schema", None) if hasattr(data, "get_fragments") else None
        self._given: list[Location] = []
        if files.names_files(data, n_rows):
            self._given = [
                Location.of(cast(PathLike, path)) for path in (data if isinstance(data, list | tuple) else [data])
            ]

        self._own_ids = None
        if ids is not None:
            opened_ids = row_ids.open_ids(ids, n_rows, id_col)
            self._own_ids = row_ids.id_column(opened_ids, row_ids.choose_ids(opened_ids, id_col, []), [])
        self.has_own_ids = self._own_ids is not None
        if self._own_ids and self._own_ids.shape[0] != n_rows:
            raise InputError(
                f"ids has {self._own_ids.shape[0]:,} rows, and the data {n_rows:,}. Pass one for each row."
            )

    def _labels(self, job: Job) -> Column:
        if job.label_col is None:
            return Column.of(self._opened.parts)
        return column_of(self.tables, [job.label_col], ragged=True)

    def _batches(self, job: Job) -> Iterator[Batch]:
        """Yield the labels, and the ids if they are a column."""
        if not self.tables:
            yield from (Batch(labels, None, {}) for labels in _pieces_of(self._labels(job)))
        job = replace(job, shown={})
        for table in (paths.file_of(table) for table in self.tables if table.n_rows):
            with reading(table.name):
                if isinstance(table, TextTable):
                    yield from map(job.batch_of, table.texts(job.columns))
                else:
                    yield from (job.batch_of(rows) for _, rows in table.batches(job.columns, 0, FIND_ROWS))

    def find(self, wanted: Wanted, job: Job) -> list[AuditedRow]:
        """Return the wanted rows, from one pass over the labels and the ids."""
        rows: list[AuditedRow] = []
        start = 0
        id_reader = self._own_ids and ColumnReader(self._own_ids)

        def search(batch: Batch) -> None:
            nonlocal start
            batch = with_ids(batch, start, id_reader)
            rows.extend(job.rows_among(wanted, batch, job.numbers_of(batch, start)))
            start += len(batch.labels)

        with closing(id_reader) if id_reader else nullcontext():
            write_behind(search, self._batches(job))  # one batch is searched while the next is read
        return rows

    def _shards(self) -> list[Location]:
        locations = [table.location for table in self.tables] + [part.location for part in self._opened.parts]
        return [location for location in locations if location]

    def copy(self, result: Result, plan: Iterator[pa.Table], job: Job, out: Location) -> Tally:
        """Stream the data through an `Editor` into a draft of the folder, which takes its place at the end."""
        names = paths.names_of_copies(self.tables, self._given) if self.tables else ["labels.npy"]
        paths.require_outside_paths(out, names, self._given)
        paths.require_outside_table(out, self._shards())
        with ExitStack() as stack:
            scratch = Location.of(stack.enter_context(tempfile.TemporaryDirectory(prefix="cl_fast-")))
            plan_file = PlanFile(plan, scratch / "plan.arrow", job.rows_are_ids)
            copies = None
            if self.tables:
                copies = TableCopies(self.tables, names, job, plan_file.drops_rows, self._dataset_schema)
            editor = Editor(
                job,
                stack.enter_context(closing(PlanReader(plan_file))),
                Spellings(job, stack.enter_context(closing(_pieces_of(self._labels(job))))),
                Scores(job.score_pieces(result)),
                ids=self._own_ids and stack.enter_context(closing(ColumnReader(self._own_ids))),
            )
            with drafted(out) as draft:
                if copies:
                    n_written = copies.write(editor, draft)
                    editor.tally.require_written(n_written, out)
                else:
                    copy_arrays(self._labels(job), editor, draft)
                editor.tally.require_whole(result, plan_file.n_entries)
        return editor.tally
