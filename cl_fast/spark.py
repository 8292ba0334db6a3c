"""`audit` on Spark. It uses DataFrame calls only, so it works on Spark Connect too.

Spark hands Python an array column value by value, which costs far more than any pass. So the columns are read once,
and kept on the executors' disks as *packs*: Arrow bytes that later passes take over whole.
"""

import pickle
import uuid
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from . import pipeline, tasks
from .errors import InputError, needs_extra
from .kernels.cuts import HIGHEST, LOWEST
from .passes.flagging import Flagger
from .passes.tally import Tally
from .results.flags import ISSUES_FILE, NO_MASK, LocalFlags
from .results.result import Result
from .results.tables import Labels
from .sources.blocks import Source
from .sources.opening import InputOptions, columns_used, open_source

with needs_extra("spark"):
    from pyspark import StorageLevel, TaskContext
    from pyspark.sql import functions as F
    from pyspark.sql import types as T

PACK_BYTES = 4 << 20
PACKS = "partition long, start long, n_rows long, n_classes long, fingerprint long, data binary"
OUTCOMES = "key long, outcome binary"
ADDED = ("is_label_issue", "label_score", "suggested_label")
Batches = Iterator[pa.RecordBatch]


@dataclass(frozen=True)
class _Reader:
    """Opens rows on an executor. Integer ids number them; otherwise their place in the DataFrame does."""

    inputs: InputOptions
    by_id: bool
    offsets: tuple[int, ...] = ()
    fingerprints: tuple[int, ...] = ()

    def open(self, table: pa.Table, first_row: int) -> Source:
        source = open_source(table, None, replace(self.inputs, threads=self.inputs.threads or TaskContext.get().cpus()))
        source.first_row = first_row
        if self.by_id:
            if table[self.inputs.id_col].null_count:
                raise InputError(f"The id column {self.inputs.id_col!r} has nulls. Give each row its own id.")
            source.numbers = table[self.inputs.id_col].to_numpy().astype(np.int64, copy=False)
        return source

    def fingerprint(self, table: pa.Table, start: int) -> tuple[int | None, int]:
        """The number of classes and a hash of the rows; input that is refused is left for the first pass to explain."""
        try:
            source = self.open(table, start)
            return source.n_classes, sum(map(tasks.fingerprint, source.blocks())) % tasks.FINGERPRINTS
        except InputError:
            return None, 0

    def is_unchanged(self, partition: int, fingerprint: int) -> bool:
        return self.fingerprints[partition : partition + 1] == (fingerprint % tasks.FINGERPRINTS,)

    def first_row(self, partition: int, start: int) -> int:
        return self.offsets[min(partition, len(self.offsets) - 1)] + start

    def sources(self, batches: Batches) -> Iterator[Source]:
        seen: Counter[int] = Counter()
        for batch in batches:
            for index, pack in enumerate(batch.drop_columns("data").to_pylist()):
                seen[pack["partition"]] += pack["fingerprint"]
                table = pa.ipc.open_stream(batch["data"][index].as_buffer()).read_all()
                yield self.open(table, self.first_row(pack["partition"], pack["start"]))
        if not all(self.is_unchanged(*each) for each in seen.items()):  # Spark lost packs, and made them again
            raise tasks.changed_error()


def _sized(batches: Batches) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in filter(len, batches):
        step = max(PACK_BYTES * len(batch) // max(batch.nbytes, 1), 1)
        for start in range(0, len(batch), step):
            held.append(batch[start : start + step])
            size += held[-1].nbytes
            if size >= PACK_BYTES // 2:
                yield pa.Table.from_batches(held).combine_chunks()
                held, size = [], 0
    if held:
        yield pa.Table.from_batches(held).combine_chunks()


def _pack(reader: _Reader, used: list[str], _unique: str, batches: Batches) -> Batches:
    """`_unique` keeps Spark from taking the cached packs of another audit for these."""
    names, start = [field.split()[0] for field in PACKS.split(",")], 0
    for table in _sized(batch.rename_columns(used) for batch in batches):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        numbers = TaskContext.get().partitionId(), start, len(table), *reader.fingerprint(table, start)
        data = pa.array([memoryview(sink.getvalue())], pa.binary())
        yield pa.record_batch([*(pa.array([number], pa.int64()) for number in numbers), data], names)
        start += len(table)


def _outcome(outcome: bytes) -> Batches:
    yield pa.record_batch({"key": [TaskContext.get().partitionId()], "outcome": [outcome]})


def _run(reader: _Reader, blank: bytes, batches: Batches) -> Batches:
    outcome = tasks.run(blank, (block for source in reader.sources(batches) for block in source.blocks()))
    for _ in batches:  # after a refusal; Spark wants its input read to the end
        pass
    return _outcome(outcome)


def _merge(batches: Batches) -> Batches:
    outcomes = [outcome for batch in batches for outcome in batch["outcome"].to_pylist()]
    return _outcome(tasks.merge(outcomes)) if outcomes else iter(())


def _issues(reader: _Reader, flagger: bytes, batches: Batches) -> Batches:
    unpickled = pickle.loads(flagger)
    for source in reader.sources(batches):
        yield from LocalFlags(source.blocks(), unpickled, len(source.span)).issues.to_batches()


def _mask(flagger: Flagger, source: Source) -> np.ndarray:
    return pipeline.Local(source).mask(flagger)


def _depends_on_order(reader: _Reader, flagger: Flagger, table: pa.Table) -> bool:
    """Whether some row ties with a cut, so that its flag depends on its number."""
    first, last = reader.open(table, 0), reader.open(table, 0)
    first.numbers, last.numbers = np.full(len(table), LOWEST), np.full(len(table), HIGHEST - 1)
    return bool((_mask(flagger, first) != _mask(flagger, last)).any())


def _added(flagger: Flagger, source: Source) -> list[pa.Array]:
    scores, suggested = np.full(len(source.span), np.nan), np.zeros(len(source.span), np.int64)
    for block in source.blocks():
        scored = flagger.scored(block)
        scores[block.start + scored["row"]], suggested[block.start + scored["row"]] = scored["score"], scored["column"]
    mask = _mask(flagger, source)
    labels = Labels(source.names)(suggested).take(pa.array(np.arange(len(mask)), mask=~mask))
    return [pa.array(mask), pa.array(scores, from_pandas=True), labels]


def _annotate(reader: _Reader, flagger: bytes, used: list[str], names: list[str], batches: Batches) -> Batches:
    unpickled, partition = pickle.loads(flagger), TaskContext.get().partitionId()
    start, fingerprint, has_ties = 0, 0, False
    for batch in filter(len, batches):
        own = len(names) - len(ADDED)
        table = pa.table(batch.columns[own:], used)
        source = reader.open(table, reader.first_row(partition, start))
        added = _added(unpickled, source)
        yield pa.record_batch([*batch.columns[:own], *added], names)
        if not reader.by_id:
            fingerprint += reader.fingerprint(table, start)[1]
            has_ties = has_ties or _depends_on_order(reader, unpickled, table)
        start += len(batch)
    if has_ties and not reader.is_unchanged(partition, fingerprint):
        raise InputError(f"{tasks.changed_error()} An integer id_col also serves.")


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
        reader = _Reader(inputs, isinstance(self.id_type, T.IntegralType))
        columns = _numbered(df.select([_column(df, name) for name in self.used]))
        pack = partial(_pack, reader, self.used, uuid.uuid4().hex)
        self.packs = columns.mapInArrow(pack, PACKS).persist(StorageLevel.DISK_ONLY)
        weakref.finalize(self, _unpersist, self.packs).atexit = False
        sums = F.sum("n_rows"), F.sum("fingerprint"), F.max("n_classes")
        found = {partition: totals for partition, *totals in self.packs.groupBy("partition").agg(*sums).collect()}
        if not found:
            raise InputError("There are no rows: the DataFrame is empty.")
        sizes, prints, widths = zip(*(found.get(index, (0, 0, 0)) for index in range(max(found) + 1)), strict=True)
        self.n_rows, self.n_classes = sum(sizes), max(2, *(width or 0 for width in widths))
        prints = tuple(each % tasks.FINGERPRINTS for each in prints)
        inputs = replace(inputs, n_classes=self.n_classes if any(widths) else inputs.n_classes)
        self.reader = _Reader(inputs, reader.by_id, tuple(accumulate(sizes, initial=0)), prints)

    @property
    def label_type(self) -> Any:
        return T.StringType() if self.names and isinstance(self.names[0], str) else T.LongType()

    def outcome(self, blank: bytes) -> bytes:
        level, count = self.packs.mapInArrow(partial(_run, self.reader, blank), OUTCOMES), len(self.reader.fingerprints)
        while count > tasks.FAN_IN:
            count = -(-count // tasks.FAN_IN)
            level = level.repartition(count, "key").mapInArrow(_merge, OUTCOMES)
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
        return spark.packs.mapInArrow(partial(_issues, spark.reader, self._flagger), schema).orderBy("score", "row")

    def write(self, folder: Path) -> None:
        self.issues.write.parquet(f"file://{(folder / ISSUES_FILE).as_posix()}")

    def annotate(self) -> Any:
        spark, df = self._cluster, self._cluster.df
        if taken := set(ADDED) & set(df.columns):
            raise InputError(f"The DataFrame already has the columns {sorted(taken)}. Rename them.")
        added = map(T.StructField, ADDED, (T.BooleanType(), T.DoubleType(), spark.label_type))
        schema = T.StructType([*df.schema, *added])
        both = _numbered(df.select("*", *(_column(df, name) for name in spark.used)))
        return both.mapInArrow(partial(_annotate, spark.reader, self._flagger, spark.used, schema.names), schema)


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
