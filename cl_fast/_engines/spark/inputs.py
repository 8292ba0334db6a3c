"""Makes the packs that an engine starts from: of a DataFrame's columns, or of files that the executors open."""

import pickle
import uuid
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from ..._describe.inputs import describe, resolved
from ..._errors import InputError
from ..._options import FeatureOptions, InputOptions, TaskOptions
from ..._read.arrow.ids import ids_at
from ..._read.arrow.values import is_text
from ..._read.parts import Column, ColumnReader
from .. import cluster
from ..partitions import divide, size_of
from . import columns, executors
from .engine import ABANDONED, Persister, SparkEngine
from .executors import FACTS_SCHEMA, PACK_SCHEMA, Layout, Pack
from .scratch import ExecutorStore

TASK_BYTES = 1 << 30


def from_frame(df: DataFrame, options: InputOptions, check_alignment: bool) -> SparkEngine:
    if options.ids is not None or options.top_classes is not None:
        raise InputError("With a DataFrame, ids and top classes are columns: pass id_col or top_classes_col.")
    if isinstance(options, FeatureOptions) and not isinstance(options.fold_by, str | None):
        raise InputError("With a DataFrame, fold_by is the name of a column.")
    if isinstance(options, TaskOptions) and (
        options.task == "segmentation" or options.lengths is not None or options.words is not None
    ):
        raise InputError(
            "A DataFrame must have a row of tags or a sentence in each row, and its words in words_col. For "
            "images, or flat tokens with their lengths, pass paths."
        )
    description, persister = columns.describe_frame(df, options, check_alignment), Persister()
    options, overview = resolved(description, options), description.overview
    details = {name: name for name in overview.shown} | ({"id": options.id_col} if options.id_col else {})
    types = {role: df.select(columns.column(df, name)).schema[0].dataType for role, name in details.items()}
    by_id = isinstance(types.get("id"), T.IntegralType) and not description.groups
    layout = Layout(options, by_id, tuple(columns.used(overview)))
    layout = replace(layout, scratch_name=persister.scratch_name(), abandoned=tuple(ABANDONED))
    selected = columns.numbered(df.select([columns.column(df, name) for name in layout.columns]))
    selected = columns.with_partition(selected)
    # The literal keeps Spark from taking the cached rows of another audit for these.
    selected = persister.persist(selected.withColumn("audit", F.lit(uuid.uuid4().hex))).drop("audit")
    packed = selected.mapInArrow(partial(executors.digest_frame, layout), f"{PACK_SCHEMA}, {FACTS_SCHEMA}")
    packed = persister.persist(packed)
    partitions = _partition_facts(packed)
    if layout.by_id:
        _require_distinct_ids(packed, list(filter(None, partitions)), str(options.id_col))
    sizes = [facts.n_rows if facts else 0 for facts in partitions]
    fingerprints = tuple(facts.fingerprint % cluster.FINGERPRINTS if facts else 0 for facts in partitions)
    width = max(facts.n_classes or 0 for facts in partitions if facts)  # 0 if every pack was refused
    layout = replace(layout, offsets=tuple(accumulate(sizes, initial=0)), fingerprints=fingerprints)
    n_groups = [facts.n_groups if facts else 0 for facts in partitions]
    layout = replace(layout, group_offsets=tuple(accumulate(n_groups, initial=0)))
    layout = replace(layout, options=options.with_width(width)) if width else layout
    overview = overview._replace(n_rows=sum(sizes), n_groups=sum(n_groups) if description.groups else 0)
    if overview.n_tags:
        overview = overview._replace(n_classes=2 * max(width, 1), group_shape=(width,))
    else:
        overview = overview._replace(n_classes=max(width, 2))
    if description.holds_features:  # their digest is made once there is a model
        return SparkEngine(selected, None, layout, overview._replace(n_features=max(width, 1)), types, persister)
    # Packs of another width have a digest that does not fit. A pass over the input refuses them.
    is_ragged = any(facts.fewest_classes not in (None, width) for facts in partitions if facts)
    digest = None if persister.is_refused or is_ragged else packed.select(*Pack._fields)
    return SparkEngine(selected, digest, layout, overview, types, persister)


def from_files(labels: object, pred_probs: object, options: InputOptions, check_alignment: bool) -> SparkEngine:
    try:
        session = SparkSession.active()
    except PySparkException as error:
        raise InputError("There is no active Spark session. Start one before an audit of paths.") from error
    options = replace(
        options, threads=options.threads or executors.threads_for(_setting(session, "spark.task.cpus", 1))
    )
    description = describe(labels, pred_probs, options, check_alignment=check_alignment)
    size, slots = size_of(description), _slots(session, options.threads or 1)
    persister, count = Persister(), slots * (size // (slots * TASK_BYTES) + 1)
    partitions = list(map(pickle.dumps, divide(description, count, partial(ExecutorStore, persister.scratch_name()))))
    numbers = session.range(0, len(partitions), 1, len(partitions))
    packs = numbers.mapInArrow(partial(executors.pack_files, partitions), PACK_SCHEMA)
    layout = Layout(InputOptions(), False, abandoned=tuple(ABANDONED), fingerprints=(0,) * len(partitions))
    details = {**description.shown, **({"id": description.ids} if description.ids else {})}
    types = {name: _type_of(column) for name, column in details.items()}
    return SparkEngine(packs, None, layout, description.overview, types, persister)


def _setting(session: SparkSession, name: str, default: float) -> float:
    """Some serverless platforms refuse to tell a setting, even if there is a default."""
    try:
        return float(session.conf.get(name, str(default)))
    except PySparkException:
        return default


def _slots(session: SparkSession, task_cpus: int) -> int:
    """How many tasks can run at once. Spark Connect does not say."""
    if "connect" in type(session).__module__:
        return int(_setting(session, "spark.default.parallelism", 8))
    return max(int(session.sparkContext.defaultParallelism) // task_cpus, 1)


def _type_of(column: Column) -> T.DataType:
    reader = ColumnReader(column)
    kind = ids_at(reader, range(1), np.arange(1))["id"].type
    reader.close()
    if pa.types.is_integer(kind):  # Spark has no unsigned types
        return T.DecimalType(20) if kind == pa.uint64() else T.LongType()
    return T.StringType() if is_text(kind) else from_arrow_type(kind)


def _partition_facts(packed: DataFrame) -> list[Row | None]:
    """The totals of each partition's packs; None for one without rows."""
    totals = {"n_rows": F.sum, "n_groups": F.sum, "fingerprint": F.sum, "n_classes": F.max}
    totals |= {"lowest_id": F.min, "highest_id": F.max, "ids_ascend": F.min}
    facts = [total(name).alias(name) for name, total in totals.items()]
    rows = packed.groupBy("partition").agg(*facts, F.min("n_classes").alias("fewest_classes")).collect()
    if not rows:
        raise InputError("There are no rows: the DataFrame is empty.")
    by_partition = {row.partition: row for row in rows}
    return [by_partition.get(index) for index in range(max(by_partition) + 1)]


def _require_distinct_ids(packs: DataFrame, partitions: list[Row], name: str) -> None:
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
