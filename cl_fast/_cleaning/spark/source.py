"""Joins a DataFrame with a plan, has its rows checked, and writes the copy."""

import re
import uuid
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..._engines.spark import columns
from ..._engines.spark.engine import Persister
from ..._errors import InputError
from ..._read.arrow.frames import FrameTable
from ..._read.locations import Location
from ..._read.parts import thread_map
from ..._result.result import Result
from ..._review.decisions import Line
from ..._review.finding import Wanted
from ..._review.verdicts import AuditedRow
from ..._storage.saving import unshared_error
from ..._storage.writing import write_parquet
from ..checks import Tally, require_row_count
from ..columns import rows_with_ids
from ..destination import SCRATCH, drafted
from ..job import Job, no_integer_ids_error
from ..paths import require_outside_table
from ..source import Source
from . import edits, executors

PARTITION_BITS = 33  # of `monotonically_increasing_id`, the lower ones count the rows of a partition
NO_ID = -(2**63)  # for null; the checks then find that one of the audited rows is missing


class _Checked(NamedTuple):
    """Rows that have been found to be the audited ones."""

    rows: DataFrame
    changes: DataFrame
    labels: edits.LabelColumn | None  # None for tags and sentences
    tally: Tally
    keeps_order: bool  # whether `key` is the row's place


def _score_tables(pieces: Iterator[np.ndarray]) -> Iterator[pa.Table]:
    start = 0
    for scores in pieces:
        yield pa.table({"key": np.arange(start, start + len(scores)), "any_score": pa.array(scores, from_pandas=True)})
        start += len(scores)


def _n_rows_in(folder: Location) -> int:
    def n_rows_of(path: str) -> int:
        return int(pq.read_metadata(path, filesystem=folder.filesystem).num_rows)

    paths = [info.path for info in folder.contents() if info.is_file and info.extension == "parquet"]
    return sum(thread_map(n_rows_of, paths))


class SparkSource(Source):
    """A Spark DataFrame, which is joined with the plan and written by the executors."""

    def __init__(self, df: DataFrame, result: Result, lines: Sequence[Line], out: str) -> None:
        if len({name.lower() for name in df.columns}) < len(df.columns):
            raise InputError("The DataFrame has two columns of the same name. Rename one.")
        self._df = df
        self._rows = columns.numbered(df)
        self._result = result
        self._out = out
        self._all_verdicts_have_ids = all(line.verdict.id for line in lines)
        self._persister = Persister()
        self._are_ids_distinct: bool | None = None  # once they have been counted
        self.tables = [FrameTable(columns.first_rows(columns.readable(df), columns.SAMPLE_ROWS), "the DataFrame")]

    def _inner_name(self, name: str | None) -> str:
        return str(self._rows.columns[self._df.columns.index(name)])

    @cached_property
    def _by_place(self) -> DataFrame:
        """The rows with their places as `key`. They are kept, as Spark may compute them in another order next time."""
        numbered = self._rows.withColumn("key", F.monotonically_increasing_id())
        # The literal keeps Spark from taking the cached rows of another cleaning for these.
        rows = self._persister.persist(numbered.withColumn("run", F.lit(uuid.uuid4().hex))).drop("run")
        partition = F.shiftright("key", PARTITION_BITS).cast("int")
        sizes = dict(rows.groupBy(partition).count().collect())
        require_row_count(sum(sizes.values()), self._result)
        starts = accumulate((sizes.get(index, 0) for index in range(max(sizes))), initial=0)
        start = F.array(*(F.lit(each).cast("long") for each in starts))[partition]
        return rows.withColumn("key", start + F.col("key").bitwiseAND(2**PARTITION_BITS - 1))

    def _may_go_by_id(self, job: Job) -> bool:
        """Return whether the rows have ids that are spelt as the result's are, and nothing needs their places."""
        needs_places = not self._all_verdicts_have_ids or job.score_pieces(self._result) is not None
        if job.id_col is None or needs_places or not self._result.has_ids or self._are_ids_distinct is False:
            return False
        kind = self._df.schema[job.id_col].dataType
        are_integers = all(re.fullmatch("0|-?[1-9][0-9]*", row.id or "") for row in rows_with_ids(self._result))
        return isinstance(kind, T.StringType) or (isinstance(kind, T.IntegralType) and are_integers)

    def goes_by_id(self, job: Job) -> bool:
        if job.rows_are_ids or not self._may_go_by_id(job):
            return job.rows_are_ids
        are_distinct = F.count("*") == F.count_distinct(self._inner_name(job.id_col))
        self._are_ids_distinct = bool(self._rows.agg(are_distinct).collect()[0][0])
        return self._are_ids_distinct

    def _by_number(self, job: Job) -> DataFrame:
        """Return the rows with the numbers that the result would have for them as `key`."""
        if not job.rows_are_ids:
            return self._by_place
        if job.id_col is None or not isinstance(self._df.schema[job.id_col].dataType, T.IntegralType):
            raise no_integer_ids_error()
        ids = F.col(self._inner_name(job.id_col)).cast("long")
        return self._rows.withColumn("key", F.coalesce(ids, F.lit(NO_ID)))

    def _read_columns(self, rows: DataFrame, job: Job) -> DataFrame:
        names = map(self._inner_name, job.columns)
        return rows.select(*(columns.column(rows, name).alias(name) for name in names), "key")

    def find(self, wanted: Wanted, job: Job) -> list[AuditedRow]:
        found = executors.run(partial(executors.find, wanted, job), self._read_columns(self._by_number(job), job))
        return [row for rows in found for row in rows]

    def _local_files(self) -> list[str]:
        return [url for url in self._df.inputFiles() if url.startswith("file:")]

    def _url_of(self, draft: Location) -> str:
        """Return a folder as Spark knows it. Its schemes are not all those of pyarrow."""
        return f"file://{draft.path}" if draft.local else self._out.rstrip("/")

    def _shipped(self, tables: Iterator[pa.Table], draft: Location, name: str) -> DataFrame:
        """Hand tables to Spark through a file, which takes no more memory than one of them."""
        write_parquet(draft / SCRATCH, name, tables)
        path = re.sub(r"[\[\]{}*?\\]", r"\\\g<0>", f"{self._url_of(draft)}/{SCRATCH}/{name}")  # Spark reads patterns
        try:
            return self._df.sparkSession.read.parquet(path)
        except AnalysisException as error:
            raise unshared_error(draft.parent if draft.local else draft) from error

    def _checked(self, rows: DataFrame, entries: DataFrame, job: Job, keeps_order: bool) -> _Checked:
        """Check rows against the entries with their `key`."""
        labels = None
        class_sizes = np.zeros(job.n_classes, np.int64)
        if job.task.has_one_label_a_row:
            labels = edits.LabelColumn(rows, self._inner_name(job.label_col), job)
            class_sizes = labels.class_sizes
        changes = edits.changes_by_row(entries)
        tally = edits.count_changes(changes, rows.count(), class_sizes)
        read = self._read_columns(rows, job)
        joined = read.join(entries, "key").select(*read.drop("key").columns, *entries.drop("key").columns)
        tally = sum(executors.run(partial(executors.check, job), joined), tally)
        tally.require_whole(self._result, entries.count())
        return _Checked(rows, changes, labels, tally, keeps_order)

    def _checked_by_id_or_number(self, entries: DataFrame, job: Job) -> _Checked:
        """Check the rows against the plan: by their ids if those serve, and otherwise by their numbers.

        That some ids repeat shows in the check, at half the cost of counting the distinct ones.
        """
        if not job.rows_are_ids and self._may_go_by_id(job):
            rows = self._rows.withColumn("key", F.col(self._inner_name(job.id_col)))
            kind = "string" if isinstance(rows.schema["key"].dataType, T.StringType) else "long"
            by_id = entries.withColumn("key", F.expr(f"try_cast(id AS {kind})"))
            try:
                return self._checked(rows, by_id, job, keeps_order=False)
            except InputError:
                if self.goes_by_id(job):
                    raise
        by_number = entries.withColumn("key", F.col("row"))
        return self._checked(self._by_number(job), by_number, job, keeps_order=not job.rows_are_ids)

    def _write(self, copy: DataFrame, draft: Location) -> None:
        try:
            copy.write.mode("append").parquet(self._url_of(draft))
        except AnalysisException as error:
            raise InputError(f"Spark cannot write this DataFrame as Parquet: {error}") from error

    def copy(self, result: Result, plan: Iterator[pa.Table], job: Job, out: Location) -> Tally:
        """Check the rows against the plan, and then have Spark write the edited ones."""
        added_names = [field.name for field in job.added_fields([name.lower() for name in self._df.columns])]
        if out.local:
            require_outside_table(out, [Location.of(unquote(urlsplit(url).path)) for url in self._local_files()])
        with drafted(out) as draft:
            (draft / SCRATCH).make_folder()
            entries = self._shipped(plan, draft, "plan.parquet")
            rows, changes, labels, tally, keeps_order = self._checked_by_id_or_number(entries, job)
            if labels and added_names:
                rows = labels.with_classes(rows)
            rows = edits.without_dropped(rows, changes)
            if labels and tally.n_relabelled:
                rows = labels.relabelled(rows, changes, self.tables[0].schema.field(job.label_col).type)
            if pieces := job.score_pieces(result):
                rows = rows.join(self._shipped(_score_tables(pieces), draft, "scores.parquet"), "key", "left")
            rows, added = edits.annotations(rows, job) if added_names else (rows, [])
            if keeps_order:
                rows = rows.orderBy("key")

            self._write(rows.select(*self._rows.columns, *added).toDF(*self._df.columns, *added_names), draft)
            (draft / SCRATCH).remove()
            tally.require_written(_n_rows_in(draft), out)
        return tally
