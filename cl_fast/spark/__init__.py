"""`audit` on Spark. It uses DataFrame calls only, so it works on Spark Connect too.

Spark hands Python an array column value by value, which costs far more than any pass. So the columns are read once,
and kept on the executors' disks as *packs*: Arrow bytes that later passes take over whole.
"""

import uuid
import weakref
from collections import Counter
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from .. import pipeline, tasks
from ..errors import InputError, needs_extra
from ..passes.flagging import Flagger
from ..passes.tally import Tally
from ..results.flags import NO_MASK, write_parquet
from ..results.location import Location, SavedFile
from ..results.result import Result
from ..results.storage import ISSUES_FILE
from ..sources.lookalikes import SAMPLE_ROWS
from ..sources.opening import InputOptions, open_source, resolved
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


def _is_readable(kind: Any) -> bool:
    if isinstance(kind, T.ArrayType):
        return isinstance(kind.elementType, T.NumericType)
    scalars = T.NumericType, T.StringType, T.BooleanType, T.BinaryType, T.DateType, T.TimestampType, T.TimestampNTZType
    return isinstance(kind, scalars) or type(kind).__name__ == "VectorUDT"


def _with_text_intervals(kind: Any) -> Any:
    """The type with text for each interval that Arrow cannot carry."""
    if isinstance(kind, T.ArrayType):
        return T.ArrayType(_with_text_intervals(kind.elementType), kind.containsNull)
    if isinstance(kind, T.MapType):
        key, value = map(_with_text_intervals, (kind.keyType, kind.valueType))
        return T.MapType(key, value, kind.valueContainsNull)
    if isinstance(kind, T.StructType):
        return T.StructType(
            [T.StructField(f.name, _with_text_intervals(f.dataType), f.nullable, f.metadata) for f in kind]
        )
    return T.StringType() if isinstance(kind, T.YearMonthIntervalType | T.CalendarIntervalType) else kind


def _cast(df: Any, kinds: list[Any]) -> Any:
    """Only the columns that change are cast, so that the others keep their metadata."""
    pairs = zip(df.schema, kinds, strict=True)
    return df.select(
        [F.col(f.name) if f.dataType == kind else F.col(f.name).cast(kind).alias(f.name) for f, kind in pairs]
    )


def _describe(df: Any, inputs: InputOptions) -> tuple[Any, InputOptions]:
    """Chooses the columns, from the schema and, where that cannot tell, from the first rows."""
    uses = Counter(name.lower() for name in df.columns)  # Spark's names ignore case
    usable = [field.name for field in df.schema if uses[field.name.lower()] == 1 and _is_readable(field.dataType)]
    for name in {inputs.label_col, inputs.id_col, inputs.top_classes_col, str(inputs.probs_col)} & set(df.columns):
        if name not in usable:
            cause = (
                "is named twice" if uses[name.lower()] > 1 else f"has type {df.schema[name].dataType.simpleString()}"
            )
            raise InputError(f"The column {name!r} cannot be read, as it {cause}. Select a column that can.")
    candidates = df.select([_column(df, name).alias(name) for name in usable])
    sample = candidates.limit(0).toArrow()
    source = open_source(sample, None, inputs, allow_empty=True)
    is_list = isinstance(candidates.schema[source.probs.headings[0]].dataType, T.ArrayType)
    if inputs.logits or not is_list:
        source = open_source(candidates.limit(SAMPLE_ROWS // 8).toArrow(), None, inputs, allow_empty=True)
    return source, resolved(source, inputs)


class _Spark(tasks.Cluster):
    def __init__(self, df: Any, inputs: InputOptions) -> None:
        source, inputs = _describe(df, inputs)
        self.df, self.names, self.columns, self.one_score = df, source.names, source.headings, source.one_score
        self.used = list(dict.fromkeys(name for names in self.columns.values() for name in names))
        self.id_type = df.schema[inputs.id_col].dataType if inputs.id_col else None
        reader = executors.Reader(inputs, isinstance(self.id_type, T.IntegralType))
        columns = _numbered(df.select([_column(df, name) for name in self.used]))
        pack = partial(executors.pack, reader, self.used, uuid.uuid4().hex)
        packs = columns.mapInArrow(pack, executors.PACKS).persist(StorageLevel.DISK_ONLY)
        weakref.finalize(self, _unpersist, packs).atexit = False
        self.packs = packs.drop("ids")
        found = {row.partition: row for row in packs.groupBy("partition").agg(*_partition_facts()).collect()}
        if not found:
            raise InputError("There are no rows: the DataFrame is empty.")
        if reader.by_id:
            _require_distinct_ids(packs, list(found.values()), str(inputs.id_col))
        partitions = [found.get(index) for index in range(max(found) + 1)]
        sizes = [row.n_rows if row else 0 for row in partitions]
        prints = tuple(row.fingerprint % tasks.FINGERPRINTS if row else 0 for row in partitions)
        width = max(row.n_classes or 0 for row in found.values())
        self.n_rows, self.n_classes = sum(sizes), max(2, width)
        inputs = replace(inputs, n_classes=self.n_classes if width else inputs.n_classes)
        self.reader = executors.Reader(inputs, reader.by_id, tuple(accumulate(sizes, initial=0)), prints)

    def require_running(self) -> None:
        session = self.df.sparkSession
        is_connect = "connect" in type(session).__module__
        if session.is_stopped if is_connect else session.sparkContext._jsc is None:
            raise InputError("The Spark session has stopped. Save the result while it runs, and load that.")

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


def _partition_facts() -> list[Any]:
    totals = {"n_rows": F.sum, "fingerprint": F.sum, "n_classes": F.max}
    totals |= {"lowest_id": F.min, "highest_id": F.max, "ids_ascend": F.min}
    return [total(name).alias(name) for name, total in totals.items()]


def _require_distinct_ids(packs: Any, partitions: list[Any], name: str) -> None:
    """Integer ids stand for the rows. Ids that ascend within ranges of their own need no shuffle to tell."""
    if all(row.ids_ascend for row in partitions):
        ranges = sorted((row.lowest_id, row.highest_id) for row in partitions)
        if all(highest < lowest for (_, highest), (lowest, _) in pairwise(ranges)):
            return
    counts = packs.select(F.explode("ids").alias("id")).dropna().groupBy("id").agg(F.count("*").alias("n_rows"))
    if repeated := counts.where("n_rows > 1").orderBy("id").first():
        raise InputError(
            f"The id {repeated.id} is in {repeated.n_rows:,} rows of {name!r}, and an integer id is taken for the "
            "row's number. Give each row its own id, or cast the ids to strings."
        )


def _unpersist(packs: Any) -> None:
    with suppress(Exception):  # the session may be gone
        packs.unpersist()


class _Flags(tasks.ClusterFlags):
    @property
    def mask(self) -> Any:
        raise InputError(NO_MASK)

    @property
    def issues(self) -> Any:
        spark = self._cluster
        spark.require_running()
        types = {"row": T.LongType(), "id": spark.id_type} | dict.fromkeys(
            ("given_label", "suggested_label"), spark.label_type
        )
        types |= dict.fromkeys(("given_prob", "suggested_prob", "score"), T.DoubleType())
        schema = T.StructType([T.StructField(name, kind) for name, kind in types.items() if kind])
        return spark.packs.mapInArrow(partial(executors.issues, spark.reader, self._flagger), schema).orderBy(
            "score", "row"
        )

    def write(self, folder: Location) -> list[SavedFile]:
        """Spark's own writer would rename files, and knows other URLs than pyarrow does."""
        issues = self.issues
        (folder / ISSUES_FILE).make_folder()
        parts = issues.mapInArrow(partial(executors.write, folder), executors.FILES).collect()
        if not parts:
            return [write_parquet(folder, f"{ISSUES_FILE}/part-00000.parquet", [issues.limit(0).toArrow()])]
        return sorted(SavedFile(*part) for part in parts)

    def annotate(self) -> Any:
        spark, df = self._cluster, self._cluster.df
        spark.require_running()
        if taken := set(executors.ADDED) & set(df.columns):
            raise InputError(f"The DataFrame already has the columns {sorted(taken)}. Rename them.")
        own = [field.dataType for field in df.schema]
        both = _numbered(df.select("*", *(_column(df, name) for name in spark.used)))
        both = _cast(both, [_with_text_intervals(field.dataType) for field in both.schema])
        added = [T.BooleanType(), T.DoubleType(), spark.label_type, T.StringType()]
        added_names = [*executors.ADDED, executors.TIE_KEY]
        schema = T.StructType([*both.schema[: len(own)], *map(T.StructField, added_names, added)])
        annotated = both.mapInArrow(
            partial(executors.annotate, spark.reader, self._flagger, spark.used, schema.names), schema
        )
        if spark.reader.joins_ties and self._splits_ties:
            ties = spark.packs.mapInArrow(partial(executors.ties, spark.reader, self._flagger), executors.TIES)
            annotated = _settle_ties(annotated, ties)
        return _cast(annotated.select(schema.names[:-1]), own + added[:-1]).toDF(*df.columns, *executors.ADDED)


def _settle_ties(annotated: Any, flagged_ties: Any) -> Any:
    """Rows that tie with a cut come flagged, and stay so if the audit flagged them, wherever Spark has put them now."""
    key, (flag, _, suggestion) = executors.TIE_KEY, executors.ADDED
    # With null as their key, a shuffle would send all of the other rows to one task.
    spread = annotated.withColumn("join_key", F.coalesce(key, F.monotonically_increasing_id().cast("string")))
    joined = spread.join(flagged_ties.distinct(), spread["join_key"] == F.col("flagged_key"), "left")
    is_flagged = F.col(flag) & (F.col(key).isNull() | F.col("flagged_key").isNotNull())
    return joined.withColumns({flag: is_flagged, suggestion: F.when(is_flagged, F.col(suggestion))})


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
