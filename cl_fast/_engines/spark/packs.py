"""Packs, and how an executor reads them.

Spark hands Python an array column value by value, which costs far more than any pass. So the columns cross once, and
what later passes need of them is kept as *packs*: the pickled digest of a few megabytes of rows each.
"""

import pickle
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from ..._describe.inputs import open_as
from ..._digest.digest import InputNeeded, OpenBlock, Workspace, read_input, reopen
from ..._errors import InputError
from ..._features.model import Model
from ..._options import Inputs
from ..._read.description import Description
from ..._read.schema import Schema
from .. import cluster
from ..partitions import Partition
from .scratch import PackStore

PACK_BYTES = 8 << 20

# What a pack holds. One of INPUT is a table, and never leaves its task. One of FILES is a partition of files with its
# digest, and so can always go back to the input.
INPUT = "input"
DIGEST = "digest"
FILES = "files"
PARTIAL = "partial"
PACK_SCHEMA = "partition long, start long, first_group long, fingerprint long, holds string, data binary"

Batches = Iterator[pa.RecordBatch]


class Pack(NamedTuple):
    """Some rows of one partition, or what has been found of them, as a row of a Spark table."""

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


def partition_of(batch: pa.RecordBatch) -> int:
    """Return the partition that some rows of a DataFrame are from. It is their last column."""
    return int(batch.columns[-1][0].as_py())


def threads_for(cpus: float | Decimal) -> int:
    """Return the threads for a task with this many cores. Spark can give it a fraction of one."""
    return max(int(cpus), 1)


@dataclass(frozen=True)
class PackReader:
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
    def n_threads(self) -> int:
        """How many threads a task has. Only a task can ask this."""
        return self.threads or threads_for(TaskContext.get().cpus())

    def first_row(self, partition: int, start: int) -> int:
        return self.offsets[min(partition, len(self.offsets) - 1)] + start

    def describe(self, table: pa.Table, first_row: int) -> Description:
        """Open a table as the passes read it: for features, with the model's logits."""
        description = self.describe_values(table, first_row)
        return self.model.describe(description) if self.model else description

    def describe_pack(self, pack: Pack) -> Description:
        description = self.describe(pack.data, self.first_row(pack.partition, pack.start))
        first_group = self.group_offsets[min(pack.partition, len(self.group_offsets) - 1)] + pack.first_group
        return replace(description, first_group=first_group)

    def count_rows(self, table: pa.Table) -> int:
        """Return how many flat rows a table has. Input that is refused is left for a pass to explain."""
        try:
            return len(self.describe_values(table, 0).span) if self.schema.task.group else len(table)
        except InputError:
            return len(table)

    def describe_values(self, table: pa.Table, first_row: int) -> Description:
        """Open a table with the values that it has, be they probabilities or features."""
        description = replace(open_as(Inputs(values=table), self.schema, self.n_threads), first_row=first_row)
        if not self.by_id:
            return description
        if table[self.schema.id_col].null_count:
            raise InputError(f"The id column {self.schema.id_col!r} has nulls. Give each row its own id.")
        return replace(description, numbers=table[self.schema.id_col].to_numpy().astype(np.int64, copy=False))

    def read(self, description: Description, make_digest: bool) -> Iterator[OpenBlock]:
        return read_input(description, Workspace(PackStore(self.scratch_name), description.n_threads), make_digest)

    def fingerprint(self, table: pa.Table, start: int) -> int:
        """Return a hash of the rows. Input that is refused is left for the pass to explain."""
        try:
            blocks = self.read(self.describe_values(table, start), make_digest=False)
            return sum(map(cluster.fingerprint, blocks)) % cluster.FINGERPRINTS
        except InputError:
            return 0

    def is_unchanged(self, partition: int, fingerprint: int) -> bool:
        return self.fingerprints[partition : partition + 1] == (fingerprint % cluster.FINGERPRINTS,)

    def inputs(self, batches: Batches) -> Iterator[Pack]:
        """Yield a DataFrame's rows as packs, without fingerprints."""
        for partition, its_batches in groupby(filter(len, batches), partition_of):
            start = 0
            first_group = 0
            for table in _sized(pa.record_batch(batch.columns[:-1], list(self.columns)) for batch in its_batches):
                yield Pack(partition, start, first_group, 0, INPUT, table)
                start += self.count_rows(table)
                first_group += len(table)

    def _unchecked_packs(self, batches: Batches) -> Iterator[Pack]:
        """Yield the packs in a table of packs, or those that the rows of the DataFrame make."""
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
        """Yield the packs of a task. Then refuse them if a partition is not as it was when it was first read."""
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
        """Yield a pack's blocks, whatever it holds."""
        if pack.holds == FILES:
            yield from self.partition(pack).blocks()
        elif pack.holds == INPUT:
            blocks = self.read(self.describe_pack(pack), make_digest)
            yield from with_ids(blocks) if make_digest else blocks
        elif (digest := pickle.loads(pack.data)) is None:  # the pass that was to make it failed
            raise InputNeeded
        else:
            # The first digest was made before the partitions' sizes were known.
            for block in reopen(digest, None):
                first_row = self.first_row(pack.partition, pack.start) + block.digest.span.start
                numbering = block.numbering._replace(first_row=first_row)
                yield block._replace(digest=block.digest._replace(numbering=numbering))


def _sized(batches: Batches) -> Iterator[pa.Table]:
    """Cut and join batches into tables of about PACK_BYTES."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in filter(len, batches):
        step = max(PACK_BYTES * len(batch) // max(batch.nbytes, 1), 1)
        for start in range(0, len(batch), step):
            held.append(batch[start : start + step])
            size += held[-1].nbytes
            if size >= PACK_BYTES // 2:
                yield pa.Table.from_batches(held).combine_chunks()
                held = []
                size = 0
    if held:
        yield pa.Table.from_batches(held).combine_chunks()


def with_ids(blocks: Iterator[OpenBlock]) -> Iterator[OpenBlock]:
    """Add the ids to the digest of each block, so that it can give issues without the input."""
    for block in blocks:
        described = block.input.reader.description  # the issues of groups need the input in any case
        ids = block.ids_at(np.arange(block.n_rows)) if described.info.ids and not described.groups else None
        yield block._replace(digest=block.digest._replace(ids=ids))
