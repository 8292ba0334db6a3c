"""`audit` on Dask, with whichever scheduler is current."""

import math
import pickle
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from . import pipeline, tasks
from .errors import InputError, needs_extra
from .passes.flagging import Flagger
from .passes.tally import Tally
from .results.flags import LocalFlags, write_mask, write_parquet
from .results.location import Location, SavedFile, chunks_of
from .results.result import Result
from .results.storage import ISSUES_FILE, unshared_error
from .sources import files
from .sources.blocks import Block, Source
from .sources.opening import InputOptions, open_source, resolved

with needs_extra("dask"):
    import dask
    import dask.array as da
    from dask.delayed import delayed
    from dask.system import CPU_COUNT

PORTION_BYTES, MOST_PER_CORE = 1 << 30, 4  # more portions balance the load, but each pass pays for each


class _Chunk:
    """A partition of Dask collections, which a worker opens. Its values are computed anew for each pass."""

    def __init__(
        self, inputs: InputOptions, check_alignment: bool, first_row: int, n_rows: int, columns: dict[str, Any]
    ) -> None:
        self.inputs, self._columns, self.first_row, self.n_rows = inputs, columns, first_row, n_rows
        self._check_alignment = check_alignment

    def open(self, check_sample: bool = False) -> Source:
        columns = dict(self._columns)
        labels, probs = columns.pop("labels", None), columns.pop("probs")
        if probs.shape[0] != self.n_rows:
            raise tasks.changed_error()
        inputs = replace(self.inputs, **columns)
        source = open_source(labels, probs, inputs, check_sample=check_sample, check_alignment=self._check_alignment)
        source.first_row = self.first_row
        return source


def _blocks(partition: Source | _Chunk, expected: int | None, prints: list[int]) -> Iterator[Block]:
    if isinstance(partition, Source):
        with partition.scratch.lock:  # two graphs may use one portion at once
            yield from partition.blocks()
            partition.verify()
        return
    for block in partition.open().blocks():
        prints.append(tasks.fingerprint(block))
        yield block
    if expected not in (None, sum(prints) % tasks.FINGERPRINTS):
        raise tasks.changed_error()


def _run(blank: bytes, partition: Source | _Chunk, expected: int | None) -> tuple[bytes, list[int]]:
    prints: list[int] = []
    blocks: Any = _blocks(partition, expected, prints)
    try:
        return tasks.run(blank, blocks), [sum(prints) % tasks.FINGERPRINTS]
    finally:
        blocks.close()


def _merge(*results: tuple[bytes, list[int]]) -> tuple[bytes, list[int]]:
    return tasks.merge(outcome for outcome, _ in results), [each for _, prints in results for each in prints]


def _describe(chunk: _Chunk) -> Any:
    try:
        source = chunk.open(check_sample=True)
    except InputError as error:
        return error
    return replace(resolved(source, chunk.inputs), n_classes=source.n_classes), source.headings, source.one_score


def _flags(flagger: bytes, most: int, partition: Source | _Chunk, expected: int | None) -> LocalFlags:
    return LocalFlags(_blocks(partition, expected, []), pickle.loads(flagger), most)


def _mask(*arguments: Any) -> np.ndarray:
    return _flags(*arguments).mask


def _frame(*arguments: Any) -> Any:
    import pandas as pd
    import pyarrow as pa

    issues = _flags(*arguments).issues
    frame = issues.to_pandas()
    if "id" in frame and pa.types.is_integer(kind := issues["id"].type):  # with a null, they would become floats
        nullable = pd.Int64Dtype() if pa.types.is_signed_integer(kind) else pd.UInt64Dtype()
        frame["id"] = issues["id"].to_pandas(types_mapper=lambda _: nullable)
    return frame


def _write(folder: Location, index: int, *arguments: Any) -> SavedFile:
    if not folder.is_folder():
        raise unshared_error(folder)
    flags = _flags(*arguments)
    folder.write_file(f"mask-{index}", lambda file: file.write(flags.mask.data))
    return write_parquet(folder, f"{ISSUES_FILE}/part-{index}.parquet", flags.tables())


class _Flags(tasks.ClusterFlags):
    def _each(self, function: Any, leading: Any = None) -> list[Any]:
        cluster, flagger = self._cluster, delayed(self._flagger)
        return [
            delayed(function)(
                *leading(index) if leading else (), flagger, min(self.n_issues, size), partition, expected
            )
            for index, (size, partition, expected) in enumerate(
                zip(cluster.sizes, cluster.live_partitions(), cluster.prints, strict=True)
            )
        ]

    @property
    def mask(self) -> Any:
        parts = zip(self._each(_mask), self._cluster.sizes, strict=True)
        return da.concatenate([da.from_delayed(part, (size,), np.bool_) for part, size in parts])

    @property
    def issues(self) -> Any:
        import dask.dataframe as dd

        return dd.from_delayed(self._each(_frame), verify_meta=False).sort_values(["score", "row"], ignore_index=True)

    def write(self, folder: Location) -> list[SavedFile]:
        def mask_pieces() -> Iterator[bytes]:
            """Workers cannot each write to their place in one file of an object store, so the driver joins them."""
            for piece in (folder / f"mask-{index}" for index in range(len(parts))):
                if not piece.exists():
                    raise unshared_error(folder)
                with piece.open() as stream:
                    yield from chunks_of(stream)
                piece.remove()

        (folder / ISSUES_FILE).make_folder()
        place = delayed(pickle.loads)(pickle.dumps(folder))  # Dask would take a dataclass apart
        [parts] = dask.compute(self._each(_write, lambda index: (place, index)))
        return [*parts, write_mask(folder, self._cluster.n_rows, mask_pieces())]


class _Dask(tasks.Cluster):
    def __init__(self, partitions: list[Any], sizes: list[int], source: Source | None = None) -> None:
        self.partitions = self._unpersisted = partitions
        self.sizes, self.n_rows, self.prints = sizes, sum(sizes), [None] * len(sizes)
        self._source, self._client = source, _client()
        self.holds_futures = False  # whether the input itself lives on the cluster
        self.shards = source.shards if source else []

    def live_partitions(self) -> list[Any]:
        """Once the audit's client is closed, the current scheduler reads the input again."""
        client = _client()
        if client is not None and (client.status != "running" or _is_closed(client.cluster)):
            raise InputError("The Dask cluster has stopped. Save the result while it runs, or close its client.")
        if client is self._client:
            return self.partitions
        if self.holds_futures:
            raise InputError(
                "The input was persisted on a Dask cluster that has stopped. Save the result while it runs."
            )
        return self._unpersisted

    def outcome(self, blank: bytes) -> bytes:
        shared = delayed(blank)
        level = [delayed(_run)(shared, *partition) for partition in zip(self.partitions, self.prints, strict=True)]
        while len(level) > 1:
            level = [delayed(_merge)(*group) for group in tasks.groups(level)]
        outcome, prints = level[0].compute()
        if self.prints[0] is None and not isinstance(pickle.loads(outcome).state, Exception):
            self.prints = prints
        return outcome

    def flags(self, flagger: Flagger, tally: Tally) -> _Flags:
        return _Flags(self, flagger, tally)


def _client() -> Any:
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    return client if hasattr(client, "nthreads") else None


def _is_closed(cluster: Any) -> bool:
    return cluster is not None and cluster.status.name in ("closing", "closed")


def _holds_futures(collections: list[Any]) -> bool:
    from distributed import futures_of

    return bool(futures_of(list(filter(dask.is_dask_collection, collections))))


def _cores() -> int:
    client = _client()
    cores = sum(client.nthreads().values()) if client else dask.config.get("num_workers", None)
    return cores or CPU_COUNT


def _from_files(labels: Any, pred_probs: Any, inputs: InputOptions, check_alignment: bool) -> _Dask:
    source = open_source(labels, pred_probs, inputs, check_alignment=check_alignment)
    for column in source.columns.values():
        if not all(part.is_file for part in column.parts):
            raise InputError(f"{column.name} is not a file. Pass paths for all of the input, or Dask collections.")
    cores, size = _cores(), sum(math.prod(part.shape) * part.item_size for part in source.probs.parts)
    count = min(cores * min(size // (cores * PORTION_BYTES) + 1, MOST_PER_CORE), len(source.span))
    borders = [len(source.span) * index // count for index in range(count + 1)]
    # Persisted, a portion keeps its scratch from pass to pass; if its worker is lost, that is derived again.
    portions = [delayed(pickle.loads, pure=False)(pickle.dumps(source.portion(*span))) for span in pairwise(borders)]
    cluster = _Dask(portions, np.diff(borders).tolist(), source)
    cluster.partitions = list(dask.persist(*portions))
    cluster.n_classes, cluster.names = source.n_classes, source.names
    cluster.columns, cluster.one_score = source.headings, source.one_score
    return cluster


def _is_pandas_like(value: Any) -> bool:
    return dask.is_dask_collection(value) and hasattr(value, "to_dask_array")


def _as_array(value: Any, name: str) -> Any:
    if hasattr(value, "to_dask_array"):
        return value.to_dask_array(lengths=True)
    if files.names_files(value) and not isinstance(value, list | tuple):
        raise InputError(f"{name} is a path. Pass paths for all of the input, or Dask collections.")
    array = value if isinstance(value, da.Array) else da.from_array(np.asarray(value), name=False)
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _rows_of(frames: list[Any], start: int, stop: int) -> Any:
    import pandas as pd

    return (frames[0] if len(frames) == 1 else pd.concat(frames)).iloc[start:stop]


def _divided(value: Any, name: str, sizes: list[int]) -> list[Any]:
    """A delayed piece for each of these numbers of rows. Tables stay tables, with their headings and nullable types."""
    if _is_pandas_like(value):
        frames = value.to_delayed()
        borders = np.cumsum([0, *dask.compute(*map(delayed(len), frames))])
        _require_rows(name, int(borders[-1]), sizes)
        pieces = []
        for start, stop in pairwise(accumulate(sizes, initial=0)):
            first, last = borders.searchsorted(start, "right") - 1, borders.searchsorted(stop)
            pieces.append(delayed(_rows_of)(frames[first:last], start - borders[first], stop - borders[first]))
        return pieces
    if _is_local_table(value):
        _require_rows(name, len(value), sizes)
        rows = getattr(value, "iloc", value)
        spans = pairwise(accumulate(sizes, initial=0))
        return [delayed(pickle.loads)(pickle.dumps(rows[start:stop])) for start, stop in spans]
    array = _as_array(value, name)
    _require_rows(name, len(array), sizes)
    return array.rechunk((tuple(sizes), *array.shape[1:])).to_delayed().ravel().tolist()


def _is_local_table(value: Any) -> bool:
    return not dask.is_dask_collection(value) and (hasattr(value, "iloc") or hasattr(value, "__arrow_c_stream__"))


def _require_rows(name: str, n_rows: int, sizes: list[int]) -> None:
    if n_rows != sum(sizes):
        raise InputError(f"The lengths differ: {name} has {n_rows:,} rows and the probabilities {sum(sizes):,}.")


def _from_collections(labels: Any, probs: Any, inputs: InputOptions, check_alignment: bool) -> _Dask:
    given = {"labels": labels, "ids": inputs.ids, "top_classes": inputs.top_classes}
    if hasattr(probs, "columns"):
        if not dask.is_dask_collection(probs):
            raise InputError("pred_probs is a local table, and the labels are in Dask. Use dask.dataframe.from_pandas.")
        frames = probs.to_delayed()
        lengths = dask.compute(*map(delayed(len), frames))
        sizes = [int(length) for length in lengths if length]
        parts = {"probs": [frame for frame, length in zip(frames, lengths, strict=True) if length]}
    else:
        matrix = _as_array(probs, "pred_probs")
        if labels is None or isinstance(labels, np.ndarray | da.Array):
            shown = None if labels is None else _as_array(labels, "labels")
            _check_shapes(shown, matrix, inputs)
        lengths = (matrix.rechunk(("auto", -1)) if max(matrix.numblocks[1:], default=1) > 1 else matrix).chunks[0]
        sizes = [int(length) for length in lengths if length]
        parts = {"probs": _divided(matrix, "pred_probs", sizes)} if sizes else {}
    if not sizes:
        raise InputError("There are no rows: every partition is empty.")
    for name, value in given.items():
        if value is not None and value is not probs:
            parts[name] = _divided(value, name, sizes)

    def chunks(inputs: InputOptions) -> list[Any]:
        options = delayed(pickle.loads)(pickle.dumps(inputs))  # Dask would take a dataclass apart
        return [
            delayed(_Chunk)(options, check_alignment, start, size, {name: part[index] for name, part in parts.items()})
            for index, (start, size) in enumerate(zip(accumulate(sizes, initial=0), sizes, strict=False))
        ]

    described = delayed(_describe)(chunks(replace(inputs, ids=None, top_classes=None))[0]).compute()
    if isinstance(described, InputError):
        raise described
    inputs, columns, one_score = described
    cluster = _Dask(chunks(inputs), sizes)
    cluster.holds_futures = _client() is not None and _holds_futures([probs, *given.values()])
    cluster.n_classes, cluster.names = inputs.n_classes or 0, inputs.names
    cluster.columns, cluster.one_score = columns, one_score
    return cluster


def _check_shapes(labels: Any, matrix: Any, inputs: InputOptions) -> None:
    """The messages for whole arrays say more than those for a chunk."""
    if inputs.top_classes is None:
        open_source(labels, matrix, replace(inputs, ids=None, id_col=None), check_sample=False)


def audit(labels: Any, pred_probs: Any = None, **options: Any) -> Result:
    """`cl_fast.audit` for Dask arrays, a Dask DataFrame, or paths that the workers can open.

    The result's `mask` is a Dask array and its `issues` a Dask DataFrame; `save` has the workers write them.
    """
    settings, inputs = pipeline.split_options(options)
    inputs = replace(inputs, threads=inputs.threads or 1, class_names=inputs.names)  # a task has one core
    if not any(map(dask.is_dask_collection, (labels, pred_probs))):
        return _from_files(labels, pred_probs, inputs, settings.check_alignment).audit(settings)
    if pred_probs is None:
        labels, pred_probs = None, labels
    return _from_collections(labels, pred_probs, inputs, settings.check_alignment).audit(settings)
