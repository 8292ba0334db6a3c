"""What runs on Spark's executors, inside `mapInArrow`.

Spark hands Python an array column value by value, which costs far more than any pass. So the columns are read once, and
kept as *packs*: a few megabytes of Arrow bytes each, which later passes take over whole. A digest is kept likewise.
"""

import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from ..._describe.inputs import describe
from ..._digest.digest import Digest, OpenBlock, Workspace, read_input, reopen
from ..._digest.store import Store
from ..._errors import InputError
from ..._options import InputOptions
from ..._read.description import Description
from ..._results.location import Location
from ..._results.storage import unshared_error
from ..._results.writing import write_parquet
from .. import tasks
from ..files import FilePartition

PACK_BYTES = 4 << 20
NO_SPILL = 1 << 62  # a budget: a pack is small, so all that is kept of it stays in memory
# What a pack holds. One of FILES is a partition of files with its digest, and so can always go back to the input.
INPUT, DIGEST, FILES, PARTIAL = "input", "digest", "files", "partial"
PACK_SCHEMA = "partition long, start long, fingerprint long, holds string, data binary"
FACTS_SCHEMA = "n_rows long, n_classes long, lowest_id long, highest_id long, ids_ascend long, ids array<long>"
FILE_SCHEMA = "name string, size long, checksum string"
Batches = Iterator[pa.RecordBatch]


class Pack(NamedTuple):
    partition: int
    start: int  # its first row within the partition
    fingerprint: int
    holds: str
    data: pa.Buffer | bytes

    def batch(self) -> pa.RecordBatch:
        numbers = [pa.array([number], pa.int64()) for number in (self.partition, self.start, self.fingerprint)]
        data = pa.array([memoryview(self.data)], pa.binary())
        return pa.record_batch([*numbers, pa.array([self.holds]), data], self._fields)

    def table(self) -> pa.Table:
        return pa.ipc.open_stream(self.data).read_all()


def _partition_id() -> int:
    return int(TaskContext.get().partitionId())


@dataclass(frozen=True)
class Layout:
    """How an executor reads rows. Integer ids number them; otherwise their place in the DataFrame does."""

    options: InputOptions
    by_id: bool
    offsets: tuple[int, ...] = ()  # of each partition; these two are known once the input has been packed
    fingerprints: tuple[int, ...] = ()

    def first_row(self, partition: int, start: int) -> int:
        return self.offsets[min(partition, len(self.offsets) - 1)] + start

    def describe(self, table: pa.Table, first_row: int) -> Description:
        options = replace(self.options, threads=self.options.threads or TaskContext.get().cpus())
        description = replace(describe(table, None, options, check_sample=False), first_row=first_row)
        if not self.by_id:
            return description
        if table[options.id_col].null_count:
            raise InputError(f"The id column {options.id_col!r} has nulls. Give each row its own id.")
        return replace(description, numbers=table[options.id_col].to_numpy().astype(np.int64, copy=False))

    def fingerprint(self, table: pa.Table, start: int) -> tuple[int | None, int]:
        """The number of classes and a hash of the rows; input that is refused is left for the first pass to explain."""
        try:
            description = self.describe(table, start)
            blocks = _read(description, make_digest=False)
            return description.n_classes, sum(map(tasks.fingerprint, blocks)) % tasks.FINGERPRINTS
        except InputError:
            return None, 0

    def is_unchanged(self, partition: int, fingerprint: int) -> bool:
        return self.fingerprints[partition : partition + 1] == (fingerprint % tasks.FINGERPRINTS,)

    def packs(self, batches: Batches) -> Iterator[Pack]:
        seen: Counter[int] = Counter()
        for batch in batches:
            for index, fields in enumerate(batch.drop_columns("data").to_pylist()):
                seen[fields["partition"]] += fields["fingerprint"]
                yield Pack(**fields, data=batch["data"][index].as_buffer())
        if not all(self.is_unchanged(*each) for each in seen.items()):  # Spark lost packs, and made them again
            raise tasks.changed_error()

    def blocks(self, pack: Pack, make_digest: bool = False) -> Iterator[OpenBlock]:
        if pack.holds == FILES:
            yield from pickle.loads(pack.data).blocks()
        elif pack.holds == DIGEST:
            yield from reopen(pickle.loads(pack.data), None)
        else:
            yield from _read(self.describe(pack.table(), self.first_row(pack.partition, pack.start)), make_digest)


def _read(description: Description, make_digest: bool) -> Iterator[OpenBlock]:
    return read_input(description, Workspace(Store(NO_SPILL), description.n_threads), make_digest)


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


def pack_input(layout: Layout, used: list[str], _unique: str, batches: Batches) -> Batches:
    """Packs with their facts. `_unique` keeps Spark from taking the cached packs of another audit for these."""
    start, last_id = 0, None
    for table in _sized(batch.rename_columns(used) for batch in batches):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        n_classes, fingerprint = layout.fingerprint(table, start)
        ids = table[layout.options.id_col].drop_null().to_numpy().astype(np.int64) if layout.by_id else np.empty(0, int)
        facts = {"n_rows": len(table), "n_classes": n_classes, "lowest_id": None, "highest_id": None, "ids_ascend": 0}
        if len(ids):
            ascend = bool((ids[1:] > ids[:-1]).all()) and (last_id is None or ids[0] > last_id)
            facts |= {"lowest_id": ids.min(), "highest_id": ids.max(), "ids_ascend": int(ascend)}
            last_id = ids[-1]
        batch = Pack(_partition_id(), start, fingerprint, INPUT, sink.getvalue()).batch()
        for name, fact in facts.items():
            batch = batch.append_column(name, pa.array([fact], pa.int64()))
        yield batch.append_column("ids", pa.array([ids], pa.list_(pa.int64())))
        start += len(table)


def _with_ids(blocks: Iterator[OpenBlock]) -> Iterator[OpenBlock]:
    """So that the digest can give issues without the input."""
    for block in blocks:
        yield block._replace(digest=block.digest._replace(ids=block.ids_at(np.arange(block.n_rows))))


def pack_files(partitions: list[list[bytes]], batches: Batches) -> Batches:
    """Takes the numbers of tasks, and gives each its pickled partitions."""
    for task in (task for batch in batches for task in batch["id"].to_pylist()):
        yield from (Pack(task, 0, 0, FILES, partition).batch() for partition in partitions[task])


def _feed_and_keep(layout: Layout, task: tasks.Task, pack: Pack) -> Pack:
    """Returns the pack with the new digest."""
    if pack.holds == FILES:
        partition: FilePartition = pickle.loads(pack.data)
        return pack._replace(data=pickle.dumps(partition.after(task.feed(partition.blocks()))))
    blocks = layout.blocks(pack, make_digest=True)
    digests = task.feed(_with_ids(blocks) if layout.options.id_col and pack.holds == INPUT else blocks)
    n_threads = layout.options.threads or TaskContext.get().cpus()
    digest = Digest(tuple(block._replace(classes=None) for block in digests), Store(NO_SPILL), n_threads)
    return pack._replace(holds=DIGEST, data=pickle.dumps(digest))


def reduce(layout: Layout, blanks: bytes, keeps_digest: bool, batches: Batches) -> Batches:
    """A pack with this task's partial result, after one with the new digest of each pack if that is to be kept."""
    task = tasks.Task(blanks)
    if keeps_digest:
        try:
            yield from (_feed_and_keep(layout, task, pack).batch() for pack in layout.packs(batches))
        except InputError as error:  # the packs have changed
            task.fail(error)
    else:
        task.feed(block for pack in layout.packs(batches) for block in layout.blocks(pack))
    for _ in batches:  # after a refusal; Spark wants its input read to the end
        pass
    yield Pack(_partition_id(), 0, 0, PARTIAL, task.pickled()).batch()


def merge(batches: Batches) -> Batches:
    if partials := [partial for batch in batches for partial in batch["data"].to_pylist()]:
        yield Pack(_partition_id(), 0, 0, PARTIAL, tasks.merge(partials)).batch()


def map_blocks(
    layout: Layout, function: Callable[[OpenBlock], pa.Table], schema: pa.Schema, batches: Batches
) -> Batches:
    for pack in layout.packs(batches):
        for block in layout.blocks(pack):
            yield from function(block).cast(schema).to_batches()


def write(folder: Location, name: str, batches: Batches) -> Batches:
    """Writes the partition as a part of the Parquet folder `name`."""
    tables = (pa.table(batch) for batch in batches if len(batch))
    if (first := next(tables, None)) is None:
        return
    if not folder.is_folder():
        raise unshared_error(folder)
    # A task that Spark runs twice does not write over the other attempt's file.
    part = f"{name}/part-{_partition_id():05}-{TaskContext.get().taskAttemptId()}.parquet"
    yield pa.RecordBatch.from_pylist([write_parquet(folder, part, chain([first], tables))._asdict()])
