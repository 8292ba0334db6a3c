"""What runs on Spark's executors, inside `mapInArrow`.

Spark hands Python an array column value by value, which costs far more than any pass. So the columns cross once, and
what later passes need of them is kept as *packs*: the pickled digest of a few megabytes of rows each.
"""

import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from ..._describe.inputs import open_as
from ..._digest.digest import BlockDigest, Digest, InputNeeded, OpenBlock, Workspace, read_input, reopen
from ..._errors import InputError
from ..._features.model import Model
from ..._options import Inputs
from ..._read.description import Description
from ..._read.schema import Schema
from ..._storage.location import Location
from ..._storage.saving import unshared_error
from ..._storage.writing import write_parquet
from .. import cluster
from ..partitions import Partition
from . import scratch
from .scratch import PackStore

PACK_BYTES = 8 << 20

# What a pack holds. One of INPUT is a table, and never leaves its task. One of FILES is a partition of files with its
# digest, and so can always go back to the input.
INPUT, DIGEST, FILES, PARTIAL = "input", "digest", "files", "partial"
PACK_SCHEMA = "partition long, start long, first_group long, fingerprint long, holds string, data binary"
FACTS_SCHEMA = (
    "n_rows long, n_groups long, width long, lowest_id long, highest_id long, ids_ascend long, ids array<long>"
)
FILE_SCHEMA = "name string, size long, checksum string"
Batches = Iterator[pa.RecordBatch]


class Pack(NamedTuple):
    partition: int
    start: int  # its first row within the partition
    first_group: int  # likewise, where each row of the DataFrame is a sentence or has tags
    fingerprint: int
    holds: str
    data: pa.Buffer | pa.Table

    def batch(self) -> pa.RecordBatch:
        numbers = [
            pa.array([number], pa.int64())
            for number in (self.partition, self.start, self.first_group, self.fingerprint)
        ]
        data = pa.array([memoryview(self.data)], pa.binary())
        return pa.record_batch([*numbers, pa.array([self.holds]), data], self._fields)


def _task_number() -> int:
    """After `coalesce` or `union`, this is not the number of the input's partition: see `columns.with_partition`."""
    return int(TaskContext.get().partitionId())


def partition_of(batch: pa.RecordBatch) -> int:
    """Return the partition that some rows of a DataFrame are from. It is their last column."""
    return int(batch.columns[-1][0].as_py())


def threads_for(cpus: float | Decimal) -> int:
    """Spark can give a task a fraction of a core."""
    return max(int(cpus), 1)


@dataclass(frozen=True)
class Layout:
    """How an executor reads rows. Integer ids number them; otherwise their place in the DataFrame does."""

    schema: Schema
    threads: int | None = None  # by default, the cores of a task
    by_id: bool = False
    columns: tuple[str, ...] = ()  # the names of a DataFrame's columns, which come numbered
    scratch_name: str = ""
    abandoned: tuple[str, ...] = ()  # the scratch folders of earlier audits
    offsets: tuple[int, ...] = ()  # of each partition; these three are known once the input has been packed
    group_offsets: tuple[int, ...] = ()
    fingerprints: tuple[int, ...] = ()
    model: Model | None = None  # once it has been fitted to features

    @property
    def id_col(self) -> str | None:
        return self.schema.of_rows.ids or self.schema.of_groups.ids

    @property
    def n_threads(self) -> int:
        """How many threads a task has. Only a task can ask this."""
        return self.threads or threads_for(TaskContext.get().cpus())

    def first_row(self, partition: int, start: int) -> int:
        return self.offsets[min(partition, len(self.offsets) - 1)] + start

    def describe(self, table: pa.Table, first_row: int) -> Description:
        description = self.describe_values(table, first_row)
        return self.model.describe(description) if self.model else description

    def describe_pack(self, pack: Pack) -> Description:
        description = self.describe(pack.data, self.first_row(pack.partition, pack.start))
        first_group = self.group_offsets[min(pack.partition, len(self.group_offsets) - 1)] + pack.first_group
        return replace(description, first_group=first_group)

    def count_rows(self, table: pa.Table) -> int:
        """The flat rows. Input that is refused is left for a pass to explain."""
        try:
            return len(self.describe_values(table, 0).span) if self.schema.task.group else len(table)
        except InputError:
            return len(table)

    def describe_values(self, table: pa.Table, first_row: int) -> Description:
        """As they are in the table, be they probabilities or features."""
        description = replace(open_as(Inputs(values=table), self.schema, self.n_threads), first_row=first_row)
        if not self.by_id:
            return description
        if table[self.id_col].null_count:
            raise InputError(f"The id column {self.id_col!r} has nulls. Give each row its own id.")
        return replace(description, numbers=table[self.id_col].to_numpy().astype(np.int64, copy=False))

    def read(self, description: Description, make_digest: bool) -> Iterator[OpenBlock]:
        return read_input(description, Workspace(PackStore(self.scratch_name), description.n_threads), make_digest)

    def fingerprint(self, table: pa.Table, start: int) -> int:
        """A hash of the rows. Input that is refused is left for the pass to explain."""
        try:
            blocks = self.read(self.describe_values(table, start), make_digest=False)
            return sum(map(cluster.fingerprint, blocks)) % cluster.FINGERPRINTS
        except InputError:
            return 0

    def is_unchanged(self, partition: int, fingerprint: int) -> bool:
        return self.fingerprints[partition : partition + 1] == (fingerprint % cluster.FINGERPRINTS,)

    def inputs(self, batches: Batches) -> Iterator[Pack]:
        """A DataFrame's rows as packs, without fingerprints."""
        for partition, its_batches in groupby(filter(len, batches), partition_of):
            start = 0
            first_group = 0
            for table in _sized(pa.record_batch(batch.columns[:-1], list(self.columns)) for batch in its_batches):
                yield Pack(partition, start, first_group, 0, INPUT, table)
                start += self.count_rows(table)
                first_group += len(table)

    def _unchecked_packs(self, batches: Batches) -> Iterator[Pack]:
        if (first := next(batches, None)) is None:
            return
        batches = chain([first], batches)
        if "holds" not in first.schema.names:
            for pack in self.inputs(batches):
                yield pack._replace(fingerprint=self.fingerprint(pack.data, pack.start))
            return
        for batch in batches:
            for index, fields in enumerate(batch.drop_columns("data").to_pylist()):
                yield Pack(**fields, data=batch["data"][index].as_buffer())

    def packs(self, batches: Batches) -> Iterator[Pack]:
        """Of a table of packs, or of the DataFrame itself."""
        seen: Counter[int] = Counter()
        for pack in self._unchecked_packs(batches):
            seen[pack.partition] += pack.fingerprint
            yield pack
        if not all(self.is_unchanged(*each) for each in seen.items()):  # Spark lost rows, and made them again
            raise cluster.changed_error()

    def partition(self, pack: Pack) -> Partition:
        partition: Partition = pickle.loads(pack.data)
        return (
            partition.predicting(self.model) if self.model and partition.description.schema.are_features else partition
        )

    def blocks(self, pack: Pack, make_digest: bool = False) -> Iterator[OpenBlock]:
        if pack.holds == FILES:
            yield from self.partition(pack).blocks()
        elif pack.holds == INPUT:
            blocks = self.read(self.describe_pack(pack), make_digest)
            yield from _with_ids(blocks) if make_digest else blocks
        elif (digest := pickle.loads(pack.data)) is None:  # the pass that was to make it failed
            raise InputNeeded
        else:
            # The first digest was made before the partitions' sizes were known.
            for block in reopen(digest, None):
                first_row = self.first_row(pack.partition, pack.start) + block.digest.span.start
                numbering = block.numbering._replace(first_row=first_row)
                yield block._replace(digest=block.digest._replace(numbering=numbering))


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


def _pickled(blocks: Iterable[BlockDigest], layout: Layout) -> bytes:
    """A pass that failed gives no blocks. That becomes None, so that no later task takes it for a pack without rows."""
    kept = tuple(block._replace(classes=None) for block in blocks)
    return pickle.dumps(Digest(kept, PackStore(layout.scratch_name), layout.n_threads) if kept else None)


def _first_digest(layout: Layout, pack: Pack) -> tuple[Pack, int | None]:
    """Also gives the number of classes, or of features. Input that is refused is left for the first pass to explain."""
    try:
        description = layout.describe(pack.data, pack.start)
        blocks = list(layout.read(description, make_digest=True))
        fingerprint = sum(map(cluster.fingerprint, blocks)) % cluster.FINGERPRINTS
        kept = [] if layout.schema.are_features else [block.digest for block in _with_ids(iter(blocks))]
    except InputError:
        return pack._replace(holds=DIGEST, data=pickle.dumps(None)), None
    width = description.overview.width if len(description.span) else None
    return pack._replace(fingerprint=fingerprint, holds=DIGEST, data=_pickled(kept, layout)), width


def digest_frame(layout: Layout, batches: Batches) -> Batches:
    """The first reading of a DataFrame: packs of its digest, with their facts."""
    last_id = None
    for rows in layout.inputs(batches):
        table, (pack, width) = rows.data, _first_digest(layout, rows)
        ids = table[layout.id_col].drop_null().to_numpy().astype(np.int64) if layout.by_id else np.empty(0, int)
        facts = {"n_rows": layout.count_rows(table), "n_groups": len(table), "width": width}
        facts |= {"lowest_id": None, "highest_id": None, "ids_ascend": 0}
        if len(ids):
            ascend = bool((ids[1:] > ids[:-1]).all()) and (last_id is None or ids[0] > last_id)
            facts |= {"lowest_id": ids.min(), "highest_id": ids.max(), "ids_ascend": int(ascend)}
            last_id = ids[-1]
        batch = pack.batch()
        for name, fact in facts.items():
            batch = batch.append_column(name, pa.array([fact], pa.int64()))
        yield batch.append_column("ids", pa.array([ids], pa.list_(pa.int64())))


def _with_ids(blocks: Iterator[OpenBlock]) -> Iterator[OpenBlock]:
    """So that the digest can give issues without the input."""
    for block in blocks:
        described = block.input.reader.description  # the issues of groups need the input in any case
        ids = block.ids_at(np.arange(block.n_rows)) if described.info.ids and not described.groups else None
        yield block._replace(digest=block.digest._replace(ids=ids))


def pack_files(partitions: list[bytes], batches: Batches) -> Batches:
    """Takes the numbers of tasks, and gives each its pickled partition."""
    for task in (task for batch in batches for task in batch["id"].to_pylist()):
        yield Pack(task, 0, 0, 0, FILES, partitions[task]).batch()


def _feed_and_keep(layout: Layout, task: cluster.WorkerPass, pack: Pack) -> Pack:
    """Returns the pack with the new digest."""
    if pack.holds == FILES:
        partition = layout.partition(pack)
        return pack._replace(data=pickle.dumps(partition.after(task.feed(partition.blocks()))))
    return pack._replace(holds=DIGEST, data=_pickled(task.feed(layout.blocks(pack, make_digest=True)), layout))


def reduce(layout: Layout, blanks: bytes, keeps_digest: bool, batches: Batches) -> Batches:
    """A pack with this task's partial result, after one with the new digest of each pack if that is to be kept."""
    scratch.remove(layout.abandoned)
    task = cluster.WorkerPass(blanks)
    if keeps_digest:
        try:
            yield from (_feed_and_keep(layout, task, pack).batch() for pack in layout.packs(batches))
        except InputError as error:  # the packs have changed
            task.fail(error)
    else:
        task.feed(block for pack in layout.packs(batches) for block in layout.blocks(pack))
    for _ in batches:  # after a refusal; Spark wants its input read to the end
        pass
    yield Pack(_task_number(), 0, 0, 0, PARTIAL, task.pickled()).batch()


def merge(batches: Batches) -> Batches:
    if partials := [partial for batch in batches for partial in batch["data"].to_pylist()]:
        yield Pack(_task_number(), 0, 0, 0, PARTIAL, cluster.merge(partials)).batch()


def map_blocks(
    layout: Layout, function: Callable[[OpenBlock], pa.Table], schema: pa.Schema, batches: Batches
) -> Batches:
    try:
        for pack in layout.packs(batches):
            for block in layout.blocks(pack):
                yield from function(block).cast(schema).to_batches()
    except InputNeeded:
        raise InputError("Spark lost part of this result, and cannot make it again here. Audit again.") from None


def write(folder: Location, name: str, batches: Batches) -> Batches:
    """Writes the partition as a part of the Parquet folder `name`."""
    tables = (pa.table(batch) for batch in batches if len(batch))
    if (first := next(tables, None)) is None:
        return
    if not folder.is_folder():
        raise unshared_error(folder)
    # A task that Spark runs twice does not write over the other attempt's file.
    part = f"{name}/part-{_task_number():05}-{TaskContext.get().taskAttemptId()}.parquet"
    yield pa.RecordBatch.from_pylist([write_parquet(folder, part, chain([first], tables))._asdict()])
