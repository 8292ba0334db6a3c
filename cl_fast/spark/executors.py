"""What runs on Spark's executors, inside `mapInArrow`."""

import pickle
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import xxhash

from .. import pipeline, tasks
from ..errors import InputError, needs_extra
from ..kernels.cuts import HIGHEST, LOWEST
from ..passes.flagging import Flagger
from ..results.flags import LocalFlags, write_parquet
from ..results.location import Location
from ..results.storage import ISSUES_FILE, unshared_error
from ..results.tables import Labels
from ..sources.blocks import Source
from ..sources.opening import InputOptions, open_source

with needs_extra("spark"):
    from pyspark import TaskContext

PACK_BYTES = 4 << 20
PACKS = (
    "partition long, start long, n_rows long, n_classes long, fingerprint long, "
    "lowest_id long, highest_id long, ids_ascend long, ids array<long>, data binary"
)
FILES = "name string, size long, checksum string"
TIES, TIE_KEY = "flagged_key string", "tie_key"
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

    @property
    def joins_ties(self) -> bool:
        """Whether ties go by position, but a row can be told by its id if Spark moves it."""
        return not self.by_id and self.inputs.id_col is not None

    def open(self, table: pa.Table, first_row: int) -> Source:
        inputs = replace(self.inputs, threads=self.inputs.threads or TaskContext.get().cpus())
        source = open_source(table, None, inputs, check_sample=False)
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
        return (self.open(table, first_row) for table, first_row in self.tables(batches))

    def tables(self, batches: Batches) -> Iterator[tuple[pa.Table, int]]:
        seen: Counter[int] = Counter()
        for batch in batches:
            for index, facts in enumerate(batch.drop_columns("data").to_pylist()):
                seen[facts["partition"]] += facts["fingerprint"]
                table = pa.ipc.open_stream(batch["data"][index].as_buffer()).read_all()
                yield table, self.first_row(facts["partition"], facts["start"])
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
    names, start, last_id = [field.split()[0] for field in PACKS.split(",")], 0, None
    for table in _sized(batch.rename_columns(used) for batch in batches):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        ids = table[reader.inputs.id_col].drop_null().to_numpy().astype(np.int64) if reader.by_id else np.empty(0, int)
        id_facts: tuple[int | None, ...] = None, None, 0
        if len(ids):
            ascend = bool((ids[1:] > ids[:-1]).all()) and (last_id is None or ids[0] > last_id)
            id_facts, last_id = (ids.min(), ids.max(), int(ascend)), ids[-1]
        numbers = TaskContext.get().partitionId(), start, len(table), *reader.fingerprint(table, start), *id_facts
        id_list, data = pa.array([ids], pa.list_(pa.int64())), pa.array([memoryview(sink.getvalue())], pa.binary())
        yield pa.record_batch([*(pa.array([number], pa.int64()) for number in numbers), id_list, data], names)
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


def write(folder: Location, batches: Batches) -> Batches:
    tables = (pa.table(batch) for batch in batches if len(batch))
    if (first := next(tables, None)) is None:
        return
    if not folder.is_folder():
        raise unshared_error(folder)
    # A task that Spark runs twice does not write over the other attempt's file.
    name = f"{ISSUES_FILE}/part-{TaskContext.get().partitionId():05}-{TaskContext.get().taskAttemptId()}.parquet"
    yield pa.RecordBatch.from_pylist([write_parquet(folder, name, chain([first], tables))._asdict()])


def _flags_by_order(reader: Reader, flagger: Flagger, table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The flags if each row won its ties, and the rows for which that decides."""
    first, last = reader.open(table, 0), reader.open(table, 0)
    first.numbers, last.numbers = np.full(len(table), LOWEST), np.full(len(table), HIGHEST - 1)
    winning = _mask(flagger, first)
    return winning, winning != _mask(flagger, last)


def _tie_keys(table: pa.Table, is_wanted: np.ndarray) -> pa.Array:
    """A hash of the id, the label and the values, as ids may repeat. Null for the other rows."""
    keys = np.full(len(table), None)
    rows = table.filter(is_wanted).to_pylist()
    keys[is_wanted] = [xxhash.xxh3_128_hexdigest(repr(row).encode()) for row in rows]
    return pa.array(keys, pa.string())


def ties(reader: Reader, flagger: bytes, batches: Batches) -> Batches:
    """The keys of the rows that tie with a cut and are flagged."""
    unpickled = pickle.loads(flagger)
    for table, first_row in reader.tables(batches):
        is_tied = _flags_by_order(reader, unpickled, table)[1]
        if is_tied.any():
            is_tied &= _mask(unpickled, reader.open(table, first_row))
            yield pa.record_batch({"flagged_key": _tie_keys(table, is_tied).drop_null()})


def _added(flagger: Flagger, source: Source, mask: np.ndarray) -> list[pa.Array]:
    scores, suggested = np.full(len(source.span), np.nan), np.zeros(len(source.span), np.int64)
    for block in source.blocks():
        scored = flagger.scored(block)
        scores[block.start + scored["row"]], suggested[block.start + scored["row"]] = scored["score"], scored["column"]
    labels = Labels(source.names)(suggested).take(pa.array(np.arange(len(mask)), mask=~mask))
    return [pa.array(mask), pa.array(scores, from_pandas=True), labels]


def annotate(reader: Reader, flagger: bytes, used: list[str], names: list[str], batches: Batches) -> Batches:
    unpickled, partition = pickle.loads(flagger), TaskContext.get().partitionId()
    start, fingerprint, has_ties = 0, 0, False
    for batch in filter(len, batches):
        own = batch.num_columns - len(used)
        table = pa.table(batch.columns[own:], used)
        source = reader.open(table, reader.first_row(partition, start))
        keys = pa.nulls(len(table), pa.string())
        if reader.joins_ties:
            mask, is_tied = _flags_by_order(reader, unpickled, table)
            keys = _tie_keys(table, is_tied)
        else:
            mask = _mask(unpickled, source)
        yield pa.record_batch([*batch.columns[:own], *_added(unpickled, source, mask), keys], names)
        if reader.inputs.id_col is None:
            fingerprint += reader.fingerprint(table, start)[1]
            has_ties = has_ties or bool(_flags_by_order(reader, unpickled, table)[1].any())
        start += len(batch)
    if has_ties and not reader.is_unchanged(partition, fingerprint):
        raise InputError(f"{tasks.changed_error()} An id_col also serves.")
