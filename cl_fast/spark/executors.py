"""What runs on Spark's executors, inside `mapInArrow`."""

import pickle
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from .. import pipeline, tasks
from ..errors import InputError, needs_extra
from ..kernels.cuts import HIGHEST, LOWEST
from ..passes.flagging import Flagger
from ..results.flags import LocalFlags
from ..results.tables import Labels
from ..sources.blocks import Source
from ..sources.opening import InputOptions, open_source

with needs_extra("spark"):
    from pyspark import TaskContext

PACK_BYTES = 4 << 20
PACKS = "partition long, start long, n_rows long, n_classes long, fingerprint long, data binary"
OUTCOMES = "key long, outcome binary"
ADDED = ("is_label_issue", "label_score", "suggested_label")
Batches = Iterator[pa.RecordBatch]


@dataclass(frozen=True)
class Reader:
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
            for index, facts in enumerate(batch.drop_columns("data").to_pylist()):
                seen[facts["partition"]] += facts["fingerprint"]
                table = pa.ipc.open_stream(batch["data"][index].as_buffer()).read_all()
                yield self.open(table, self.first_row(facts["partition"], facts["start"]))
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


def pack(reader: Reader, used: list[str], _unique: str, batches: Batches) -> Batches:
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


def run(reader: Reader, blank: bytes, batches: Batches) -> Batches:
    outcome = tasks.run(blank, (block for source in reader.sources(batches) for block in source.blocks()))
    for _ in batches:  # after a refusal; Spark wants its input read to the end
        pass
    return _outcome(outcome)


def merge(batches: Batches) -> Batches:
    outcomes = [outcome for batch in batches for outcome in batch["outcome"].to_pylist()]
    return _outcome(tasks.merge(outcomes)) if outcomes else iter(())


def issues(reader: Reader, flagger: bytes, batches: Batches) -> Batches:
    unpickled = pickle.loads(flagger)
    for source in reader.sources(batches):
        yield from LocalFlags(source.blocks(), unpickled, len(source.span)).issues.to_batches()


def _mask(flagger: Flagger, source: Source) -> np.ndarray:
    return pipeline.Local(source).mask(flagger)


def _depends_on_order(reader: Reader, flagger: Flagger, table: pa.Table) -> bool:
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


def annotate(reader: Reader, flagger: bytes, used: list[str], names: list[str], batches: Batches) -> Batches:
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
