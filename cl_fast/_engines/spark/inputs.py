"""Makes the packs that an engine starts from: of a DataFrame's columns, or of files that the executors open."""

import pickle
import uuid
from contextlib import closing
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

from ..._describe.inputs import describe, open_as
from ..._errors import InputError, Option
from ..._options import InputOptions, Inputs
from ..._read.arrow.ids import ids_at
from ..._read.arrow.values import is_text
from ..._read.overview import Overview
from ..._read.parts import Column, ColumnReader
from ..._request import Request
from .. import cluster
from ..partitions import divide, size_of
from . import columns, executors
from .engine import ABANDONED, Persister, SparkEngine
from .executors import FACTS_SCHEMA
from .packs import PACK_SCHEMA, Pack, PackReader, threads_for
from .scratch import ExecutorStore

TASK_BYTES = 1 << 30


def _require_only_a_frame(request: Request) -> None:
    """Refuse data beside a DataFrame, whose rows have no order by which to match it."""
    inputs = request.inputs
    if inputs.values is not None:
        raise InputError(
            f"A DataFrame holds the values too: pass {request.options.values_option}, the name of their column."
        )
    if inputs.ids is not None or inputs.top_classes is not None:
        raise InputError(
            t"With a DataFrame, ids and top classes are columns: pass {Option('id_col')} or "
            t"{Option('top_classes_col')}."
        )
    if not isinstance(inputs.fold_by, str | None):
        raise InputError(t"With a DataFrame, {Option('fold_by')} is the name of a column.")
    if not request.task.takes_tables or inputs.lengths is not None or inputs.words is not None:
        raise InputError(
            t"A DataFrame must have a row of tags or a sentence in each row, and its words in {Option('words_col')}. "
            t"For images, or flat tokens with their lengths, pass paths."
        )


def _detail_types(df: DataFrame, shown: list[str], id_col: str | None) -> dict[str, T.DataType]:
    """Return the types of the issues' id and shown columns."""
    names = {name: name for name in shown}
    if id_col:
        names["id"] = id_col
    return {role: df.select(columns.column(df, name)).schema[0].dataType for role, name in names.items()}


def from_frame(request: Request) -> SparkEngine:
    """Return an engine over a DataFrame. This reads it once, to make the first digest and to learn its size."""
    _require_only_a_frame(request)
    df: DataFrame = request.inputs.labels
    sample = columns.describe_frame(df, request.task, request.inputs, request.options)
    persister = Persister()
    reader = PackReader(
        sample.schema,
        request.options.threads,
        columns=tuple(columns.used(sample.overview)),
        scratch_name=persister.scratch_name(),
        abandoned=tuple(ABANDONED),
    )
    types = _detail_types(df, sample.overview.shown, reader.schema.id_col)
    reader = replace(reader, by_id=isinstance(types.get("id"), T.IntegralType) and not sample.groups)

    selected = columns.numbered(df.select([columns.column(df, name) for name in reader.columns]))
    selected = columns.with_partition(selected)
    # The literal keeps Spark from taking the cached rows of another audit for these.
    selected = persister.persist(selected.withColumn("audit", F.lit(uuid.uuid4().hex))).drop("audit")
    packed = selected.mapInArrow(partial(executors.digest_frame, reader), f"{PACK_SCHEMA}, {FACTS_SCHEMA}")
    packed = persister.persist(packed)
    partitions = _partition_facts(packed)
    filled = [facts for facts in partitions if facts]
    if reader.by_id:
        _require_distinct_ids(packed, filled, str(reader.schema.id_col))

    def offsets(field: str) -> tuple[int, ...]:
        return tuple(accumulate((facts[field] if facts else 0 for facts in partitions), initial=0))

    fingerprints = tuple(facts.fingerprint % cluster.FINGERPRINTS if facts else 0 for facts in partitions)
    reader = replace(reader, offsets=offsets("n_rows"), group_offsets=offsets("n_groups"), fingerprints=fingerprints)
    width = max(facts.width or 0 for facts in filled)  # 0 if every pack was refused, which the first pass explains
    if width:
        reader = replace(reader, schema=reader.schema.changed(width=width))
    overview = _overview(df, reader, request.options)

    # Features get a digest once there is a model. Packs of another width have one that does not fit, and a pass over
    # the input refuses them.
    is_ragged = any(facts.narrowest not in (None, width) for facts in filled)
    has_digest = not (reader.schema.are_features or persister.is_refused or is_ragged)
    digest = packed.select(*Pack._fields) if has_digest else None
    return SparkEngine(selected, digest, reader, overview, types, persister)


def _overview(df: DataFrame, reader: PackReader, options: InputOptions) -> Overview:
    """Return the overview of a DataFrame whose partitions have been measured."""
    no_rows = columns.first_rows(columns.readable(df, options.shown), 0)
    empty = open_as(Inputs(values=no_rows), reader.schema.changed(width=reader.schema.width or 2))
    n_groups = reader.group_offsets[-1] if empty.groups else 0
    return empty.overview._replace(n_rows=reader.offsets[-1], n_groups=n_groups)


def from_files(request: Request) -> SparkEngine:
    """Return an engine over files, which the executors open themselves."""
    try:
        session = SparkSession.active()
    except PySparkException as error:
        raise InputError("There is no active Spark session. Start one before an audit of paths.") from error
    threads = request.options.threads or threads_for(_setting(session, "spark.task.cpus", 1))
    description = describe(request.task, request.inputs, replace(request.options, threads=threads))
    slots = _slots(session, threads)
    count = slots * (size_of(description) // (slots * TASK_BYTES) + 1)
    persister = Persister()
    partitions = list(map(pickle.dumps, divide(description, count, partial(ExecutorStore, persister.scratch_name()))))
    numbers = session.range(0, len(partitions), 1, len(partitions))
    packs = numbers.mapInArrow(partial(executors.pack_files, partitions), PACK_SCHEMA)
    reader = PackReader(description.schema, abandoned=tuple(ABANDONED), fingerprints=(0,) * len(partitions))
    types = {name: _type_of(column) for name, column in description.info.shown.items()}
    if description.info.ids:
        types["id"] = _type_of(description.info.ids)
    return SparkEngine(packs, None, reader, description.overview, types, persister)


def _setting(session: SparkSession, name: str, default: float) -> float:
    """Return a setting of the session. Some serverless platforms refuse to tell one, even if there is a default."""
    try:
        return float(session.conf.get(name, str(default)))
    except PySparkException:
        return default


def _slots(session: SparkSession, task_cpus: int) -> int:
    """Return how many tasks can run at once. Spark Connect does not say, so there it is a guess."""
    if "connect" in type(session).__module__:
        return int(_setting(session, "spark.default.parallelism", 8))
    return max(int(session.sparkContext.defaultParallelism) // task_cpus, 1)


def _type_of(column: Column) -> T.DataType:
    """Return the Spark type for ids or a shown column that are read from files."""
    with closing(ColumnReader(column)) as reader:
        kind = ids_at(reader, range(1), np.arange(1))["id"].type
    if pa.types.is_integer(kind):  # Spark has no unsigned types
        return T.DecimalType(20) if kind == pa.uint64() else T.LongType()
    return T.StringType() if is_text(kind) else from_arrow_type(kind)


def _partition_facts(packed: DataFrame) -> list[Row | None]:
    """Return the totals of each partition's packs, and None for one without rows."""
    totals = {"n_rows": F.sum, "n_groups": F.sum, "fingerprint": F.sum, "width": F.max}
    totals |= {"lowest_id": F.min, "highest_id": F.max, "ids_ascend": F.min}
    facts = [total(name).alias(name) for name, total in totals.items()]
    rows = packed.groupBy("partition").agg(*facts, F.min("width").alias("narrowest")).collect()
    if not rows:
        raise InputError("There are no rows: the DataFrame is empty.")
    by_partition = {row.partition: row for row in rows}
    return [by_partition.get(index) for index in range(max(by_partition) + 1)]


def _require_distinct_ids(packs: DataFrame, partitions: list[Row], name: str) -> None:
    """Refuse integer ids that repeat. Ids that ascend within ranges of their own need no shuffle to tell."""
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
