"""Runs passes as Spark jobs. The digest is a table of packs, kept on the executors' disks."""

import pickle
import threading
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..._digest.digest import InputNeeded, OpenBlock
from ..._errors import InputError
from ..._features.model import Model
from ..._output.base import Flagging
from ..._read.overview import Overview
from ..._reduce.base import Reduction
from .. import cluster
from . import executors
from .columns import arrow_schema
from .output import SparkOutput
from .packs import PACK_SCHEMA, PARTIAL, PackReader

# Scratch folders that no result needs. The next audit's tasks remove them, as a finalizer should start no job.
ABANDONED: deque[str] = deque(maxlen=64)
UNPERSIST_SECONDS = 1


class Persister:
    """Keeps tables on the executors' disks until it is garbage collected."""

    is_refused = False

    def scratch_name(self) -> str:
        """Return a new name for the executors' scratch folders, which are removed once this is collected."""
        name = f"cl_fast-{uuid.uuid4().hex}"
        weakref.finalize(self, ABANDONED.append, name)
        return name

    def persist(self, packs: DataFrame) -> DataFrame:
        """Persist a table. Where that is refused, as on some serverless platforms, each pass computes it again."""
        try:
            packs = packs.persist(StorageLevel.DISK_ONLY)
        except PySparkException:
            self.is_refused = True
            return packs
        weakref.finalize(self, _unpersist, packs).atexit = False
        return packs


class SparkEngine:
    """Runs each pass as a Spark job, over the columns of a DataFrame or over packs of files."""

    driver_threads: int | None = None

    def __init__(
        self,
        source: DataFrame,
        digest: DataFrame | None,
        reader: PackReader,
        overview: Overview,
        detail_types: dict[str, T.DataType],
        persister: Persister,
    ) -> None:
        self.input = source
        self._last_read = source
        self.reader = reader
        self.overview = overview
        self.detail_types = detail_types  # of the id and the shown columns
        self._digest = digest
        self._persister = persister
        self._extensions: list[Reduction[object]] = []  # the blank reductions that made the digest what it is

    def predicting(self, model: Model) -> SparkEngine:
        reader = replace(self.reader, model=model)
        overview = model.overview(self.overview)
        return SparkEngine(self.input, None, reader, overview, self.detail_types, self._persister)

    def reduce[Found](self, *reductions: Reduction[Found]) -> list[Found]:
        """Make one pass: over the digest if that suffices, and otherwise over the input."""
        extensions = [reduction for reduction in reductions if reduction.extends_digest]
        has_digest = not self._persister.is_refused and (self.reader.model or not self.overview.n_features)
        keeps = bool(has_digest and (extensions or self._digest is None))
        finished = None
        if self._digest is not None:
            with suppress(InputNeeded):
                finished = self._run(self._digest, reductions, keeps)
        if finished is None:
            # A new digest must hold all that the old one does.
            repeated = self._extensions if keeps else []
            finished = self._run(self.input, [*repeated, *reductions], keeps)[len(repeated) :]
        self._extensions += extensions
        return finished

    def _run(self, packs: DataFrame, reductions: Sequence[Reduction[object]], keeps_digest: bool) -> list:
        """Run the reductions over some packs, and merge the tasks' results in a tree."""
        done = packs.mapInArrow(
            partial(executors.reduce, self.reader, pickle.dumps(reductions), keeps_digest), PACK_SCHEMA
        )
        done = self._persister.persist(done) if keeps_digest else done
        partials = done.where(F.col("holds") == PARTIAL)
        count = len(self.reader.fingerprints)
        while count > cluster.FAN_IN:
            count = -(-count // cluster.FAN_IN)
            partials = partials.repartition(count, "partition").mapInArrow(executors.merge, PACK_SCHEMA)
        rows = sorted(partials.collect(), key=lambda row: row.partition)
        finished = cluster.finish((bytes(row.data) for row in rows), self.overview.n_rows)
        self._last_read = packs
        if keeps_digest and not self._persister.is_refused:
            self._digest = done.where(F.col("holds") != PARTIAL)
        return finished

    def map(
        self, function: Callable[[OpenBlock], pa.Table], schema: T.StructType | None = None, needs_input: bool = False
    ) -> DataFrame:
        """Return a DataFrame of the blocks' tables. Unless it `needs_input`, it reads what the last pass read."""
        self.require_running()
        packs = self.input if needs_input else self._last_read
        return packs.mapInArrow(partial(executors.map_blocks, self.reader, function, arrow_schema(schema)), schema)

    def output(self, flagging: Flagging) -> SparkOutput:
        return SparkOutput(self, flagging)

    def require_running(self) -> None:
        """Refuse to go on once the session has stopped."""
        session = self.input.sparkSession
        is_connect = "connect" in type(session).__module__
        if session.is_stopped if is_connect else session.sparkContext._jsc is None:
            raise InputError("The Spark session has stopped. Save the result while it runs, and load that.")


def _unpersist(packs: DataFrame) -> None:
    """Free a table, in a thread of its own.

    The garbage collector calls this, and can have stopped the current thread in the middle of another call to the JVM.
    """

    def call() -> None:
        with suppress(Exception):  # the session may be gone
            packs.unpersist()

    thread = threading.Thread(target=call, daemon=True)
    with suppress(RuntimeError):  # Python is shutting down
        thread.start()
        thread.join(UNPERSIST_SECONDS)  # no longer, as the call that was stopped may hold a lock that it needs
