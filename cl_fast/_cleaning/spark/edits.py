"""Carries out a plan in Spark's own expressions."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..._engines.spark.output import label_type
from ..._read.arrow.values import from_values
from ..._review.verdicts import NO_CLASS
from ..checks import Tally
from ..job import Job
from ..spelling import Spellings

MOST_DISTINCT_LABELS = 1_000_000  # that come to the driver; rarer ones are no class


def _lookup(session: SparkSession, pairs: Iterable[tuple[object, object]], **types: T.DataType) -> DataFrame:
    """Return a small table of two columns, to join with."""
    schema = T.StructType([T.StructField(name, kind) for name, kind in types.items()])
    return F.broadcast(session.createDataFrame(list(pairs), schema))


def _has_new_class() -> Column:
    return F.col("new_class") != NO_CLASS


def _is_true(name: str) -> Column:
    """Return a boolean column of the plan, with False for the rows that have no entry."""
    return F.coalesce(name, F.lit(False))


def changes_by_row(entries: DataFrame) -> DataFrame:
    """Merge the entries of each row. The score is the lowest of its issues, and null without any."""
    highest = ("is_flagged", "is_reviewed", "is_dropped", "new_class", "suggested")
    score = F.min(F.when(~F.isnan("score"), F.col("score"))).alias("score")
    return entries.groupBy("key").agg(score, *(F.max(name).alias(name) for name in highest))


def count_changes(changes: DataFrame, n_rows: int, class_sizes: np.ndarray) -> Tally:
    [counts] = changes.agg(
        F.count_if("is_flagged").alias("n_flagged"),
        F.count_if("is_reviewed").alias("n_reviewed"),
        F.count_if("is_dropped").alias("n_dropped"),
        F.count_if(_has_new_class()).alias("n_relabelled"),
    ).collect()
    return Tally(class_sizes, n_rows, **counts.asDict())


def without_dropped(rows: DataFrame, changes: DataFrame) -> DataFrame:
    """Return the rows that stay, with the columns of their changes."""
    return rows.join(changes, "key", "left").where(~_is_true("is_dropped"))


class LabelColumn:
    """The column with each row's one label. Its distinct values are turned into classes on the driver."""

    def __init__(self, rows: DataFrame, name: str, job: Job) -> None:
        self._field = rows.schema[name]
        distinct = rows.groupBy(name).count().orderBy(F.desc("count")).limit(MOST_DISTINCT_LABELS).collect()
        self._values = [row[name] for row in distinct]
        plain = [each.toArray().tolist() if hasattr(each, "toArray") else each for each in self._values]  # ML vectors
        labels = from_values(plain, "The DataFrame's labels")
        self._classes = job.classes_of(labels)
        self._spellings = Spellings(job, [labels])
        sizes = np.bincount(self._classes + 1, [row["count"] for row in distinct], job.n_classes + 1)
        self.class_sizes = sizes[1:].astype(np.int64)

    def relabelled(self, rows: DataFrame, changes: DataFrame, kind: pa.DataType) -> DataFrame:
        """Give rows their new labels. `kind` is the column's type in Arrow."""
        field = self._field
        classes = [row.new_class for row in changes.where(_has_new_class()).select("new_class").distinct().collect()]
        labels = self._spellings.labels_for(np.array(classes), kind).to_pylist()
        pairs = zip(classes, labels, strict=True)
        new = _lookup(rows.sparkSession, pairs, new_class=T.LongType(), new_label=field.dataType)
        label = F.coalesce("new_label", field.name).alias(field.name, metadata=field.metadata)
        return rows.join(new, "new_class", "left").select(label, *rows.drop(field.name).columns)

    def with_classes(self, rows: DataFrame) -> DataFrame:
        """Add `given`, the class of each row's label."""
        pairs = zip(self._values, self._classes.tolist(), strict=True)
        classes = _lookup(rows.sparkSession, pairs, value=self._field.dataType, given=T.LongType())
        return rows.join(classes, F.col(self._field.name) == F.col("value"), "left")


def annotations(rows: DataFrame, job: Job) -> tuple[DataFrame, list[Column]]:
    """Return the rows with what the added columns are made from, and those columns in their order."""
    is_flagged = _is_true("is_flagged")
    score = F.coalesce(*(name for name in ("score", "any_score") if name in rows.columns))
    if not job.task.has_one_label_a_row:
        return rows, [is_flagged, score]

    session = rows.sparkSession
    names = enumerate(job.class_names or range(job.n_classes))
    suggestions = _lookup(session, names, suggested=T.LongType(), name=label_type(job.class_names))
    weights = _lookup(session, enumerate(job.class_weights.tolist()), final=T.LongType(), weight=T.DoubleType())
    rows = rows.withColumn("final", F.when(_has_new_class(), F.col("new_class")).otherwise(F.col("given")))
    rows = rows.join(suggestions, "suggested", "left").join(weights, "final", "left")
    suggestion = F.when(is_flagged, F.col("name"))
    weight = F.when(is_flagged, 0.0).otherwise(F.coalesce("weight", F.lit(0.0)))
    return rows, [is_flagged, score, suggestion, weight]
