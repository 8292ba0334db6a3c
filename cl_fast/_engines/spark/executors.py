"""The functions that Spark's executors run, inside `mapInArrow`."""

import pickle
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from ..._digest.digest import BlockDigest, Digest, InputNeeded, OpenBlock
from ..._errors import InputError
from ..._read.locations import Location
from ..._storage.saving import unshared_error
from ..._storage.writing import write_parquet
from .. import cluster
from . import scratch
from .packs import DIGEST, FILES, PARTIAL, Batches, Pack, PackReader, with_ids
from .scratch import PackStore

FACTS_SCHEMA = (
    "n_rows long, n_groups long, width long, lowest_id long, highest_id long, ids_ascend long, ids array<long>"
)
FILE_SCHEMA = "name string, size long, checksum string"


def _task_number() -> int:
    """Return the task's number. After `coalesce` or `union`, that is not the number of the input's partition."""
    return int(TaskContext.get().partitionId())


def _pickled(blocks: Iterable[BlockDigest], reader: PackReader) -> bytes:
    """Pickle the digest of a pack.

    A pass that failed gives no blocks. That becomes None, so that no later task takes it for a pack without rows.
    """
    kept = tuple(block._replace(classes=None) for block in blocks)
    return pickle.dumps(Digest(kept, PackStore(reader.scratch_name), reader.n_threads) if kept else None)


def _first_digest(reader: PackReader, pack: Pack) -> tuple[Pack, int | None]:
    """Return a pack with the digest of these rows, and how many classes, tags or features they have.

    Input that is refused is left for the first pass to explain.
    """
    try:
        description = reader.describe(pack.data, pack.start)
        blocks = list(reader.read(description, make_digest=True))
        fingerprint = sum(map(cluster.fingerprint, blocks)) % cluster.FINGERPRINTS
        kept = [] if reader.schema.are_features else [block.digest for block in with_ids(iter(blocks))]
    except InputError:
        return pack._replace(holds=DIGEST, data=pickle.dumps(None)), None
    width = description.overview.width if len(description.span) else None
    return pack._replace(fingerprint=fingerprint, holds=DIGEST, data=_pickled(kept, reader)), width


def digest_frame(reader: PackReader, batches: Batches) -> Batches:
    """Read a DataFrame for the first time. Yield packs of its digest, each with the columns of FACTS_SCHEMA."""
    last_id = None
    for rows in reader.inputs(batches):
        table = rows.data
        (pack, width) = _first_digest(reader, rows)
        ids = table[reader.schema.id_col].drop_null().to_numpy().astype(np.int64) if reader.by_id else np.empty(0, int)
        facts = {"n_rows": reader.count_rows(table), "n_groups": len(table), "width": width}
        facts |= {"lowest_id": None, "highest_id": None, "ids_ascend": 0}
        if len(ids):
            ascend = bool((ids[1:] > ids[:-1]).all()) and (last_id is None or ids[0] > last_id)
            facts |= {"lowest_id": ids.min(), "highest_id": ids.max(), "ids_ascend": int(ascend)}
            last_id = ids[-1]
        batch = pack.batch()
        for name, fact in facts.items():
            batch = batch.append_column(name, pa.array([fact], pa.int64()))
        yield batch.append_column("ids", pa.array([ids], pa.list_(pa.int64())))


def pack_files(partitions: list[bytes], batches: Batches) -> Batches:
    """Turn each task's number into a pack with its pickled partition of files."""
    for task in (task for batch in batches for task in batch["id"].to_pylist()):
        yield Pack(task, 0, 0, 0, FILES, partitions[task]).batch()


def _feed_and_keep(reader: PackReader, worker: cluster.WorkerPass, pack: Pack) -> Pack:
    """Feed a pack to the reductions, and return it with its new digest."""
    if pack.holds == FILES:
        partition = reader.partition(pack)
        return pack._replace(data=pickle.dumps(partition.after(worker.feed(partition.blocks()))))
    return pack._replace(holds=DIGEST, data=_pickled(worker.feed(reader.blocks(pack, make_digest=True)), reader))


def reduce(reader: PackReader, blanks: bytes, keeps_digest: bool, batches: Batches) -> Batches:
    """Run a task of a pass. Yield a pack with its partial result, after the new digest if that is to be kept."""
    scratch.remove(reader.abandoned)
    worker = cluster.WorkerPass(blanks)
    if keeps_digest:
        try:
            yield from (_feed_and_keep(reader, worker, pack).batch() for pack in reader.packs(batches))
        except InputError as error:  # the packs have changed
            worker.fail(error)
    else:
        worker.feed(block for pack in reader.packs(batches) for block in reader.blocks(pack))
    for _ in batches:  # after a refusal; Spark wants its input read to the end
        pass
    yield Pack(_task_number(), 0, 0, 0, PARTIAL, worker.pickled()).batch()


def merge(batches: Batches) -> Batches:
    """Merge the packs with partial results into one."""
    if partials := [partial for batch in batches for partial in batch["data"].to_pylist()]:
        yield Pack(_task_number(), 0, 0, 0, PARTIAL, cluster.merge(partials)).batch()


def map_blocks(
    reader: PackReader, function: Callable[[OpenBlock], pa.Table], schema: pa.Schema, batches: Batches
) -> Batches:
    """Yield the function's table for each block."""
    try:
        for pack in reader.packs(batches):
            for block in reader.blocks(pack):
                yield from function(block).cast(schema).to_batches()
    except InputNeeded:
        raise InputError("Spark lost part of this result, and cannot make it again here. Audit again.") from None


def write(folder: Location, name: str, batches: Batches) -> Batches:
    """Write the partition as a part of the Parquet folder `name`, and yield its `SavedFile`."""
    tables = (pa.table(batch) for batch in batches if len(batch))
    if (first := next(tables, None)) is None:
        return
    if not folder.is_folder():
        raise unshared_error(folder)
    # A task that Spark runs twice does not write over the other attempt's file.
    part = f"{name}/part-{_task_number():05}-{TaskContext.get().taskAttemptId()}.parquet"
    yield pa.RecordBatch.from_pylist([write_parquet(folder, part, chain([first], tables))._asdict()])
