"""Runs passes as Spark jobs. The input and its digest are two tables of packs, kept on the executors' disks."""

import pickle
import uuid
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..._describe.inputs import resolved
from ..._digest import thinning
from ..._digest.digest import InputNeeded, OpenBlock
from ..._errors import InputError
from ..._options import InputOptions
from ..._reduce.base import Outcome, Reduction
from .. import tasks
from . import columns, executors
from .executors import DIGEST, FACTS_SCHEMA, PACK_SCHEMA, PARTIAL, Layout, Pack


class SparkEngine:
    def __init__(self, df: DataFrame, options: InputOptions) -> None:
        description = columns.describe_frame(df, options)
        options, overview = resolved(description, options), description.overview
        self.df, self.used = df, list(dict.fromkeys(name for names in overview.columns.values() for name in names))
        self.id_type = df.schema[options.id_col].dataType if options.id_col else None
        layout = Layout(options, by_id=isinstance(self.id_type, T.IntegralType))
        selected = columns.numbered(df.select([columns.column(df, name) for name in self.used]))
        pack_input = partial(executors.pack_input, layout, self.used, uuid.uuid4().hex)
        packed = self._persisted(selected.mapInArrow(pack_input, f"{PACK_SCHEMA}, {FACTS_SCHEMA}"))
        partitions = _partition_facts(packed)
        if layout.by_id:
            _require_distinct_ids(packed, list(filter(None, partitions)), str(options.id_col))
        sizes = [facts.n_rows if facts else 0 for facts in partitions]
        fingerprints = tuple(facts.fingerprint % tasks.FINGERPRINTS if facts else 0 for facts in partitions)
        width = max(facts.n_classes or 0 for facts in partitions if facts)  # 0 if every pack was refused
        options = replace(options, n_classes=width or options.n_classes)
        self.layout = Layout(options, layout.by_id, tuple(accumulate(sizes, initial=0)), fingerprints)
        self.overview = overview._replace(n_rows=sum(sizes), n_classes=max(width, 2))
        self.input = self._last_read = packed.select(*Pack._fields)
        self._digest: DataFrame | None = None
        self._extensions: list[Reduction[object]] = []  # the blank reductions that made the digest what it is
        self._thins = width >= thinning.FEWEST_CLASSES and options.top_classes_col is None

    def _persisted(self, packs: DataFrame) -> DataFrame:
        """Until this engine is garbage collected."""
        weakref.finalize(self, _unpersist, packs).atexit = False
        return packs.persist(StorageLevel.DISK_ONLY)

    def reduce(self, *reductions: Reduction[Outcome]) -> list[Outcome]:
        extensions = [reduction for reduction in reductions if reduction.extends_digest]
        keeps = bool(extensions) or (self._thins and self._digest is None)
        outcomes = None
        if self._digest is not None:
            with suppress(InputNeeded):
                outcomes = self._run(self._digest, reductions, keeps)
        if outcomes is None:
            # A new digest must hold all that the old one does.
            repeated = self._extensions if keeps else []
            outcomes = self._run(self.input, [*repeated, *reductions], keeps)[len(repeated) :]
        self._extensions += extensions
        return outcomes

    def _run(self, packs: DataFrame, reductions: Sequence[Reduction[object]], keeps_digest: bool) -> list:
        done = packs.mapInArrow(
            partial(executors.reduce, self.layout, pickle.dumps(reductions), keeps_digest), PACK_SCHEMA
        )
        done = self._persisted(done) if keeps_digest else done
        partials, count = done.where(F.col("holds") == PARTIAL), len(self.layout.fingerprints)
        while count > tasks.FAN_IN:
            count = -(-count // tasks.FAN_IN)
            partials = partials.repartition(count, "partition").mapInArrow(executors.merge, PACK_SCHEMA)
        rows = sorted(partials.collect(), key=lambda row: row.partition)
        outcomes = tasks.finish((bytes(row.data) for row in rows), self.overview.n_rows)
        self._last_read = packs
        if keeps_digest:
            self._digest = done.where(F.col("holds") == DIGEST)
        return outcomes

    def map(
        self, function: Callable[[OpenBlock], pa.Table], schema: T.StructType | None = None, needs_input: bool = False
    ) -> DataFrame:
        """A DataFrame of the blocks' tables. Unless it `needs_input`, it reads what sufficed for the last pass."""
        self.require_running()
        packs = self.input if needs_input else self._last_read
        return packs.mapInArrow(partial(executors.map_blocks, self.layout, function), schema)

    def require_running(self) -> None:
        session = self.df.sparkSession
        is_connect = "connect" in type(session).__module__
        if session.is_stopped if is_connect else session.sparkContext._jsc is None:
            raise InputError("The Spark session has stopped. Save the result while it runs, and load that.")


def _unpersist(packs: DataFrame) -> None:
    with suppress(Exception):  # the session may be gone
        packs.unpersist()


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
