"""`audit` on Spark. It uses DataFrame calls only, so it works on Spark Connect too.

Spark hands Python an array column value by value, which costs far more than any pass. So the columns are read once,
and kept on the executors' disks as *packs*: Arrow bytes that later passes take over whole.
"""

import uuid
import weakref
from contextlib import suppress
from dataclasses import fields, replace
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from .. import pipeline, tasks
from ..errors import InputError, needs_extra
from ..passes.flagging import Flagger
from ..passes.tally import Tally
from ..results.flags import ISSUES_FILE, NO_MASK
from ..results.result import Result
from ..sources.opening import InputOptions, columns_used, open_source
from . import executors

with needs_extra("spark"):
    from pyspark import StorageLevel
    from pyspark.sql import functions as F
    from pyspark.sql import types as T


def _column(df: Any, name: str) -> Any:
    column = F.col("`" + name.replace("`", "``") + "`")
    if type(df.schema[name].dataType).__name__ == "VectorUDT":
        from pyspark.ml.functions import vector_to_array

        return vector_to_array(column)
    return column


def _numbered(df: Any) -> Any:
    """mapInArrow takes a dot in a column's name for a field access."""
    return df.toDF(*(f"c{index}" for index in range(len(df.columns))))


class _Spark(tasks.Cluster):
    def __init__(self, df: Any, inputs: InputOptions) -> None:
        empty = df.select([_column(df, name).alias(name) for name in df.columns]).limit(0).toArrow()
        self.df, self.used = df, columns_used(empty, inputs)
        self.id_type = df.schema[inputs.id_col].dataType if inputs.id_col else None
        self.names = open_source(empty.select(self.used), None, inputs, allow_empty=True).names
        reader = executors.Reader(inputs, isinstance(self.id_type, T.IntegralType))
        columns = _numbered(df.select([_column(df, name) for name in self.used]))
        pack = partial(executors.pack, reader, self.used, uuid.uuid4().hex)
        self.packs = columns.mapInArrow(pack, executors.PACKS).persist(StorageLevel.DISK_ONLY)
        weakref.finalize(self, _unpersist, self.packs).atexit = False
        sums = F.sum("n_rows"), F.sum("fingerprint"), F.max("n_classes")
        found = {partition: totals for partition, *totals in self.packs.groupBy("partition").agg(*sums).collect()}
        if not found:
            raise InputError("There are no rows: the DataFrame is empty.")
        sizes, prints, widths = zip(*(found.get(index, (0, 0, 0)) for index in range(max(found) + 1)), strict=True)
        self.n_rows, self.n_classes = sum(sizes), max(2, *(width or 0 for width in widths))
        prints = tuple(each % tasks.FINGERPRINTS for each in prints)
        inputs = replace(inputs, n_classes=self.n_classes if any(widths) else inputs.n_classes)
        self.reader = executors.Reader(inputs, reader.by_id, tuple(accumulate(sizes, initial=0)), prints)

    @property
    def label_type(self) -> Any:
        return T.StringType() if self.names and isinstance(self.names[0], str) else T.LongType()

    def outcome(self, blank: bytes) -> bytes:
        level, count = (
            self.packs.mapInArrow(partial(executors.run, self.reader, blank), executors.OUTCOMES),
            len(self.reader.fingerprints),
        )
        while count > tasks.FAN_IN:
            count = -(-count // tasks.FAN_IN)
            level = level.repartition(count, "key").mapInArrow(executors.merge, executors.OUTCOMES)
        return tasks.merge(bytes(row.outcome) for row in sorted(level.collect(), key=lambda row: row.key))

    def flags(self, flagger: Flagger, tally: Tally) -> "_Flags":
        return _Flags(self, flagger, tally)


def _unpersist(packs: Any) -> None:
    with suppress(Exception):  # the session may be gone
        packs.unpersist()


class _Flags(tasks.ClusterFlags):
    @property
    def mask(self) -> Any:
        raise InputError(NO_MASK)

    @cached_property
    def issues(self) -> Any:
        spark = self._cluster
        types = {"row": T.LongType(), "id": spark.id_type} | dict.fromkeys(
            ("given_label", "suggested_label"), spark.label_type
        )
        types |= dict.fromkeys(("given_prob", "suggested_prob", "score"), T.DoubleType())
        schema = T.StructType([T.StructField(name, kind) for name, kind in types.items() if kind])
        return spark.packs.mapInArrow(partial(executors.issues, spark.reader, self._flagger), schema).orderBy(
            "score", "row"
        )

    def write(self, folder: Path) -> None:
        self.issues.write.parquet(f"file://{(folder / ISSUES_FILE).as_posix()}")

    def annotate(self) -> Any:
        spark, df = self._cluster, self._cluster.df
        if taken := set(executors.ADDED) & set(df.columns):
            raise InputError(f"The DataFrame already has the columns {sorted(taken)}. Rename them.")
        added = map(T.StructField, executors.ADDED, (T.BooleanType(), T.DoubleType(), spark.label_type))
        schema = T.StructType([*df.schema, *added])
        both = _numbered(df.select("*", *(_column(df, name) for name in spark.used)))
        return both.mapInArrow(
            partial(executors.annotate, spark.reader, self._flagger, spark.used, schema.names), schema
        )


class SparkResult(Result):
    flags: _Flags

    def annotate(self) -> Any:
        """The input, with `is_label_issue`, `label_score` and, for flagged rows, `suggested_label`."""
        return self.flags.annotate()


def audit(
    df: Any, label_col: str | None = None, probs_col: Any = None, id_col: str | None = None, **options: Any
) -> SparkResult:
    """`cl_fast.audit` for a DataFrame. `probs_col` is an array or ML vector column, or a column for each class.

    The result's `issues` is a DataFrame. Ties go to the lower id if ids are integers, and else to the earlier row.
    """
    settings, inputs = pipeline.split_options(
        options | {"label_col": label_col, "probs_col": probs_col, "id_col": id_col}
    )
    if inputs.ids is not None or inputs.top_classes is not None:
        raise InputError("On Spark, ids and top classes are columns: pass id_col or top_classes_col.")
    result = _Spark(df, replace(inputs, class_names=inputs.names)).audit(settings)
    return SparkResult(*(getattr(result, field.name) for field in fields(Result)))
