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
from ..._digest import thinning
from ..._errors import InputError
from ..._options import InputOptions
from ..._read.arrow.ids import ids_at
from ..._read.arrow.values import is_text
from ..._read.parts import Column, ColumnReader
from .. import files, tasks
from . import columns, executors
from .engine import Persister, SparkEngine
from .executors import FACTS_SCHEMA, NO_SPILL, PACK_SCHEMA, Layout, Pack

PARTITION_BYTES = 128 << 20  # of files; its digest must fit in one value of a Spark table
TASK_BYTES = 1 << 30


def from_frame(df: DataFrame, options: InputOptions) -> SparkEngine:
    if options.ids is not None or options.top_classes is not None:
        raise InputError("With a DataFrame, ids and top classes are columns: pass id_col or top_classes_col.")
    description, persister = columns.describe_frame(df, options), Persister()
    options, overview = resolved(description, options), description.overview
    id_type = df.schema[options.id_col].dataType if options.id_col else None
    layout, used = Layout(options, by_id=isinstance(id_type, T.IntegralType)), columns.used(overview)
    selected = columns.numbered(df.select([columns.column(df, name) for name in used]))
    pack_input = partial(executors.pack_input, layout, used, uuid.uuid4().hex)
    packed = persister.persist(selected.mapInArrow(pack_input, f"{PACK_SCHEMA}, {FACTS_SCHEMA}"))
    partitions = _partition_facts(packed)
    if layout.by_id:
        _require_distinct_ids(packed, list(filter(None, partitions)), str(options.id_col))
    sizes = [facts.n_rows if facts else 0 for facts in partitions]
    fingerprints = tuple(facts.fingerprint % tasks.FINGERPRINTS if facts else 0 for facts in partitions)
    width = max(facts.n_classes or 0 for facts in partitions if facts)  # 0 if every pack was refused
    options = replace(options, n_classes=width or options.n_classes)
    layout = Layout(options, layout.by_id, tuple(accumulate(sizes, initial=0)), fingerprints)
    overview = overview._replace(n_rows=sum(sizes), n_classes=max(width, 2))
    thins = width >= thinning.FEWEST_CLASSES and options.top_classes_col is None
    return SparkEngine(packed.select(*Pack._fields), layout, overview, id_type, thins, persister)


def from_files(labels: object, pred_probs: object, options: InputOptions, check_alignment: bool) -> SparkEngine:
    try:
        session = SparkSession.active()
    except PySparkException as error:
        raise InputError("There is no active Spark session. Start one before an audit of paths.") from error
    options = replace(options, threads=options.threads or int(session.conf.get("spark.task.cpus", "1")))
    description = describe(labels, pred_probs, options, check_alignment=check_alignment)
    size, slots = files.size_of(description), _slots(session, options.threads or 1)
    n_tasks = slots * (size // (slots * TASK_BYTES) + 1)
    partitions = files.divide(description, n_tasks * (size // (n_tasks * PARTITION_BYTES) + 1), NO_SPILL)
    shares = np.array_split(np.arange(len(partitions)), min(n_tasks, len(partitions)))
    pickled = [[pickle.dumps(partitions[index]) for index in share] for share in shares]
    packs = session.range(0, len(shares), 1, len(shares)).mapInArrow(
        partial(executors.pack_files, pickled), PACK_SCHEMA
    )
    layout = Layout(InputOptions(), by_id=False, fingerprints=(0,) * len(shares))
    id_type = description.ids and _id_type(description.ids)
    return SparkEngine(
        packs, layout, description.overview, id_type, thinning.is_worth_thinning(description), Persister()
    )


def _slots(session: SparkSession, task_cpus: int) -> int:
    """How many tasks can run at once. Spark Connect does not say."""
    if "connect" in type(session).__module__:
        return int(session.conf.get("spark.default.parallelism", "8"))
    return max(int(session.sparkContext.defaultParallelism) // task_cpus, 1)


def _id_type(ids: Column) -> T.DataType:
    reader = ColumnReader(ids)
    kind = ids_at(reader, range(1), np.arange(1))["id"].type
    reader.close()
    if pa.types.is_integer(kind):  # Spark has no unsigned types
        return T.DecimalType(20) if kind == pa.uint64() else T.LongType()
    return T.StringType() if is_text(kind) else from_arrow_type(kind)


def _partition_facts(packed: DataFrame) -> list[Row | None]:
    """The totals of each partition's packs; None for one without rows."""
    totals = {"n_rows": F.sum, "fingerprint": F.sum, "n_classes": F.max}
    totals |= {"lowest_id": F.min, "highest_id": F.max, "ids_ascend": F.min}
    rows = packed.groupBy("partition").agg(*(total(name).alias(name) for name, total in totals.items())).collect()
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
