"""Cleans a Spark DataFrame by Spark's own join and writer, so that every type and all metadata stay as they are.

Only the columns that are checked pass through Python, on the executors.
"""

import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from .._engines.spark import columns
from .._engines.spark.engine import Persister
from .._engines.spark.outputs import label_type
from .._errors import InputError
from .._read.arrow.frames import FrameTable
from .._read.arrow.values import from_values
from .._read.parts import waiting_together
from .._results.findings import Findings
from .._results.location import Location
from .._results.outputs import FLAG, SCORE, SUGGESTION, WEIGHT
from .._results.storage import unshared_error
from .._results.verdicts import NO_CLASS, Row
from .._results.writing import write_parquet
from .._review.decisions import Line
from .._review.finding import Wanted
from .checks import Tally, require_row_count, require_same_rows
from .destination import drafted
from .job import Job, no_integer_ids_error
from .source import Source
from .spelling import Spellings

Answer = TypeVar("Answer")
PARTITION_BITS = 33  # of `monotonically_increasing_id`, the lower ones count the rows of a partition
MOST_DISTINCT_LABELS = 1_000_000


def _answers(
    function: Callable[[pa.RecordBatch], object], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Yield the pickled answer for each batch that has one. A refusal is an answer too, and the last."""
    is_refused = False
    for batch in filter(len, batches):  # Spark wants its input read to the end
        try:
            answer = None if is_refused else function(batch)
        except InputError as error:
            answer = error
            is_refused = True
        if answer:
            yield pa.record_batch({"answer": pa.array([pickle.dumps(answer)], pa.binary())})


def _run(function: Callable[[pa.RecordBatch], Answer], df: DataFrame) -> list[Answer]:
    """Call a function on the executors for each batch of rows, and collect the answers that are not empty."""
    rows = df.mapInArrow(partial(_answers, function), "answer binary").collect()
    answers = [pickle.loads(row.answer) for row in rows]
    for answer in answers:
        if isinstance(answer, InputError):
            raise answer
    return answers


def _own_columns(job: Job, batch: pa.RecordBatch) -> pa.RecordBatch:
    """Return the job's columns, which come first and numbered, under their names."""
    return pa.record_batch(batch.columns[: len(job.columns)], job.columns)


def _find(wanted: Wanted, job: Job, batch: pa.RecordBatch) -> list[Row]:
    return job.rows_among(wanted, job.batch_of(_own_columns(job, batch)), batch["key"].to_numpy())


def _check(job: Job, batch: pa.RecordBatch) -> Tally:
    """Check a batch of rows that are joined with their entries in the plan."""
    rows = job.batch_of(_own_columns(job, batch))
    compared = require_same_rows(job, rows, job.classes_of(rows.labels), batch)
    return Tally(np.zeros(1, np.int64), n_entries=len(batch), compared=compared)


def _score_tables(pieces: Iterator[np.ndarray]) -> Iterator[pa.Table]:
    start = 0
    for scores in pieces:
        yield pa.table({"key": np.arange(start, start + len(scores)), "any_score": pa.array(scores, from_pandas=True)})
        start += len(scores)


def _changes(entries: DataFrame) -> DataFrame:
    """Merge the entries of each row. Only one of them can have a score or a class, but for tags and tokens."""
    highest = ("is_flagged", "is_reviewed", "is_dropped", "new_class", "suggested")
    score = F.min(F.when(~F.isnan("score"), F.col("score"))).alias("score")
    return entries.groupBy("key").agg(score, *(F.max(name).alias(name) for name in highest))


def _n_rows_in(folder: Location) -> int:
    def n_rows_of(path: str) -> int:
        return int(pq.read_metadata(path, filesystem=folder.filesystem).num_rows)

    paths = [info.path for info in folder.contents() if info.is_file and info.extension == "parquet"]
    return sum(waiting_together(n_rows_of, paths))


class SparkSource(Source):
    """Inside, the columns are numbered, as Spark takes a dot in a name for a field access."""

    def __init__(self, df: DataFrame, result: Findings, lines: Sequence[Line], out: str) -> None:
        if len({name.lower() for name in df.columns}) < len(df.columns):
            raise InputError("The DataFrame has two columns of the same name. Rename one.")
        self._df = df
        self._rows = columns.numbered(df)
        self._result = result
        self._out = out
        self._all_verdicts_have_ids = all(line.verdict.id for line in lines)
        self._persister = Persister()
        self._are_distinct: dict[str, bool] = {}
        self.tables = [FrameTable(columns.first_rows(columns.readable(df), columns.SAMPLE_ROWS), "the DataFrame")]

    def _inner_name(self, name: str | None) -> str:
        return str(self._rows.columns[self._df.columns.index(name)])

    @cached_property
    def _by_place(self) -> DataFrame:
        """The rows with their places as `key`. They are kept, as Spark may compute them in another order next time."""
        rows = self._persister.persist(self._rows.withColumn("key", F.monotonically_increasing_id()))
        partition = F.shiftright("key", PARTITION_BITS).cast("int")
        sizes = dict(rows.groupBy(partition).count().collect())
        require_row_count(sum(sizes.values()), self._result)
        starts = accumulate((sizes.get(index, 0) for index in range(max(sizes))), initial=0)
        start = F.array(*(F.lit(each).cast("long") for each in starts))[partition]
        return rows.withColumn("key", start + F.col("key").bitwiseAND(2**PARTITION_BITS - 1))

    def goes_by_id(self, job: Job) -> bool:
        if job.rows_are_ids:
            return True
        needs_places = not self._all_verdicts_have_ids or job.score_pieces(self._result) is not None
        if job.id_col is None or needs_places or not self._result.has_ids:
            return False
        if job.id_col not in self._are_distinct:
            is_plain = isinstance(self._df.schema[job.id_col].dataType, T.StringType | T.IntegralType)
            counts = F.count("*"), F.count_distinct(self._inner_name(job.id_col))
            self._are_distinct[job.id_col] = is_plain and len(set(self._rows.agg(*counts).collect()[0])) == 1
        return self._are_distinct[job.id_col]

    def _by_number(self, job: Job) -> DataFrame:
        """Return the rows with the numbers that the result would have for them as `key`."""
        if not job.rows_are_ids:
            return self._by_place
        if job.id_col is None or not isinstance(self._df.schema[job.id_col].dataType, T.IntegralType):
            raise no_integer_ids_error()
        # A row without an id is not one that was audited. The counts will show that one of those is missing.
        return self._rows.withColumn(
            "key", F.coalesce(F.col(self._inner_name(job.id_col)).cast("long"), F.lit(-(2**63)))
        )

    def _read_columns(self, rows: DataFrame, job: Job) -> DataFrame:
        names = map(self._inner_name, job.columns)
        return rows.select(*(columns.column(rows, name).alias(name) for name in names), "key")

    def find(self, wanted: Wanted, job: Job) -> list[Row]:
        found = _run(partial(_find, wanted, job), self._read_columns(self._by_number(job), job))
        return [row for rows in found for row in rows]

    def _url_of(self, draft: Location) -> str:
        """Return a folder as Spark knows it. Its schemes are not all those of pyarrow."""
        return f"file://{draft.path}" if draft.local else self._out.rstrip("/")

    def _shipped(self, tables: Iterator[pa.Table], draft: Location, name: str) -> DataFrame:
        """Hand tables to Spark through a file, which takes no more memory than one of them."""
        write_parquet(draft / "_scratch", name, tables)
        path = re.sub(r"[\[\]{}*?\\]", r"\\\g<0>", f"{self._url_of(draft)}/_scratch/{name}")  # Spark reads patterns
        try:
            return self._df.sparkSession.read.parquet(path)
        except AnalysisException as error:
            raise unshared_error(draft.parent if draft.local else draft) from error

    def _classes(self, rows: DataFrame, job: Job) -> tuple[DataFrame, np.ndarray, Spellings]:
        """Return a table with the class of each distinct label, the size of each class, and its spelling."""
        name = self._inner_name(job.label_col)
        distinct = rows.groupBy(name).count().orderBy(F.desc("count")).limit(MOST_DISTINCT_LABELS).collect()
        values = [row[0].toArray().tolist() if hasattr(row[0], "toArray") else row[0] for row in distinct]
        labels = from_values(values, "The DataFrame's labels")
        classes = job.classes_of(labels)
        sizes = np.bincount(classes + 1, [row[1] for row in distinct], job.n_classes + 1)[1:].astype(np.int64)
        schema = T.StructType(
            [T.StructField("label", rows.schema[name].dataType), T.StructField("class", T.LongType())]
        )
        table = rows.sparkSession.createDataFrame(
            list(zip([row[0] for row in distinct], classes.tolist(), strict=True)), schema
        )
        return table, sizes, Spellings(job, [labels])

    def _by_class(
        self, classes: Sequence[int], values: Sequence[object], kind: T.DataType, key: str, name: str
    ) -> DataFrame:
        """Return a small table to join with: classes under `key`, and their values under `name`."""
        schema = T.StructType([T.StructField(key, T.LongType()), T.StructField(name, kind)])
        return F.broadcast(self._df.sparkSession.createDataFrame(list(zip(classes, values, strict=True)), schema))

    def _relabelled(self, rows: DataFrame, new_classes: list[int], spellings: Spellings, job: Job) -> DataFrame:
        field = rows.schema[self._inner_name(job.label_col)]
        labels = spellings.labels_for(np.array(new_classes), self.tables[0].schema.field(job.label_col).type)
        new = self._by_class(new_classes, labels.to_pylist(), field.dataType, "new_class", "new_label")
        label = F.coalesce("new_label", field.name).alias(field.name, metadata=field.metadata)
        joined = rows.join(new, "new_class", "left")
        return joined.select(label, *(name for name in rows.columns if name != field.name))

    def _annotations(self, rows: DataFrame, job: Job) -> tuple[DataFrame, list[Column]]:
        """Return the rows with what the added columns are made from, and those columns."""
        is_flagged = F.coalesce("is_flagged", F.lit(False))
        score = F.coalesce(*(name for name in ("score", "any_score") if name in rows.columns))
        if job.task != "classification":
            return rows, [is_flagged.alias(FLAG), score.alias(SCORE)]
        classes = range(job.n_classes)
        names = self._by_class(classes, job.class_names or classes, label_type(job.class_names), "suggested", "name")
        weights = self._by_class(classes, job.class_weights.tolist(), T.DoubleType(), "class", "weight")
        rows = rows.withColumn(
            "class", F.when(F.col("new_class") != NO_CLASS, F.col("new_class")).otherwise(F.col("class"))
        )
        rows = rows.join(names, "suggested", "left").join(weights, "class", "left")
        suggestion = F.when(is_flagged, F.col("name"))
        weight = F.when(is_flagged, 0.0).otherwise(F.coalesce("weight", F.lit(0.0)))
        return rows, [is_flagged.alias(FLAG), score.alias(SCORE), suggestion.alias(SUGGESTION), weight.alias(WEIGHT)]

    def _keyed(self, entries: DataFrame, job: Job) -> tuple[DataFrame, DataFrame]:
        """Return the rows and the plan's entries, each with the `key` to join them by."""
        if job.rows_are_ids or not self.goes_by_id(job):
            return self._by_number(job), entries.withColumn("key", F.col("row"))
        rows = self._rows.withColumn("key", F.col(self._inner_name(job.id_col)).cast("string"))
        return rows, entries.withColumn("key", F.col("id").cast("string"))

    def _checked(self, rows: DataFrame, entries: DataFrame, changes: DataFrame, job: Job, sizes: np.ndarray) -> Tally:
        read = self._read_columns(rows, job)
        joined = read.join(entries, "key").select(*read.columns[:-1], *entries.drop("key").columns)
        flags = [F.col("is_flagged"), F.col("is_reviewed"), F.col("is_dropped"), F.col("new_class") != NO_CLASS]
        n_flagged, n_reviewed, n_dropped, n_relabelled = changes.agg(*map(F.count_if, flags)).collect()[0]
        tally = Tally(sizes, rows.count(), 0, n_flagged, n_reviewed, n_dropped, n_relabelled)
        tally = sum(_run(partial(_check, job), joined), tally)
        tally.require_whole(self._result, entries.count())
        return tally

    def copy(self, result: Findings, plan: Iterator[pa.Table], job: Job, out: Location) -> Tally:
        added_names = [field.name for field in job.added_fields([name.lower() for name in self._df.columns])]
        with drafted(out) as draft:
            (draft / "_scratch").make_folder()
            rows, entries = self._keyed(self._shipped(plan, draft, "plan.parquet"), job)
            changes = _changes(entries)
            sizes = np.zeros(job.n_classes, np.int64)
            if job.task == "classification":
                classes, sizes, spellings = self._classes(rows, job)
            tally = self._checked(rows, entries, changes, job, sizes)

            if added_names and job.task == "classification":
                is_same = rows[self._inner_name(job.label_col)] == classes["label"]
                rows = rows.join(F.broadcast(classes), is_same, "left").drop("label")
            rows = rows.join(changes, "key", "left").where(~F.coalesce("is_dropped", F.lit(False)))
            if tally.n_relabelled:
                new = changes.where(F.col("new_class") != NO_CLASS).select("new_class").distinct().collect()
                rows = self._relabelled(rows, [row.new_class for row in new], spellings, job)
            if pieces := job.score_pieces(result):
                rows = rows.join(self._shipped(_score_tables(pieces), draft, "scores.parquet"), "key", "left")
            rows, added = self._annotations(rows, job) if added_names else (rows, [])
            if not self.goes_by_id(job):
                rows = rows.orderBy("key")

            copy = rows.select(*self._rows.columns, *added).toDF(*self._df.columns, *added_names)
            try:
                copy.write.mode("append").parquet(self._url_of(draft))
            except AnalysisException as error:
                raise InputError(f"Spark cannot write this DataFrame as Parquet: {error}") from error
            (draft / "_scratch").remove()
            tally.require_written(_n_rows_in(draft), out)
        return tally
