"""`audit` on Dask, with whichever scheduler is current."""

import math
import os
import pickle
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from . import pipeline, tasks
from .errors import InputError, needs_extra
from .passes.flagging import Flagger
from .passes.tally import Tally
from .results.flags import ISSUES_FILE, MASK_FILE, LocalFlags, write_parquet
from .results.result import Result
from .sources import files
from .sources.blocks import Block, Source
from .sources.opening import InputOptions, open_source

with needs_extra("dask"):
    import dask
    import dask.array as da
    from dask.delayed import delayed

PORTION_BYTES, MOST_PER_CORE = 1 << 30, 4  # more portions balance the load, but each pass pays for each


class _Chunk:
    """A partition of Dask collections, which a worker opens. Its values are computed anew for each pass."""

    def __init__(self, inputs: InputOptions, first_row: int, n_rows: int, columns: dict[str, Any]) -> None:
        self._inputs, self._columns, self.first_row, self.n_rows = inputs, columns, first_row, n_rows

    def open(self) -> Source:
        columns = dict(self._columns)
        labels, probs = columns.pop("labels", None), columns.pop("probs")
        if probs.shape[0] != self.n_rows:
            raise tasks.changed_error()
        source = open_source(labels, probs, replace(self._inputs, **columns))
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
        source = chunk.open()
    except InputError as error:
        return error
    return source.n_classes, source.names


def _flags(flagger: bytes, most: int, partition: Source | _Chunk, expected: int | None) -> LocalFlags:
    return LocalFlags(_blocks(partition, expected, []), pickle.loads(flagger), most)


def _mask(*arguments: Any) -> np.ndarray:
    return _flags(*arguments).mask


def _frame(*arguments: Any) -> Any:
    return _flags(*arguments).issues.to_pandas()


def _write(folder: Path, index: int, offset: int, *arguments: Any) -> None:
    if not folder.is_dir():
        raise InputError(f"A worker cannot see {folder.parent}. Save on a file system that the workers share.")
    flags = _flags(*arguments)
    write_parquet(flags.tables(), folder / ISSUES_FILE / f"part-{index}.parquet")
    with (folder / MASK_FILE).open("rb+") as file:
        file.seek(offset)
        file.write(flags.mask.data)


class _Flags(tasks.ClusterFlags):
    def _each(self, function: Any, leading: Any = None) -> list[Any]:
        cluster, flagger = self._cluster, delayed(self._flagger)
        return [
            delayed(function)(
                *leading(index) if leading else (), flagger, min(self.n_issues, size), partition, expected
            )
            for index, (size, partition, expected) in enumerate(
                zip(cluster.sizes, cluster.partitions, cluster.prints, strict=True)
            )
        ]

    @cached_property
    def mask(self) -> Any:
        parts = zip(self._each(_mask), self._cluster.sizes, strict=True)
        return da.concatenate([da.from_delayed(part, (size,), np.bool_) for part, size in parts])

    @cached_property
    def issues(self) -> Any:
        import dask.dataframe as dd

        return dd.from_delayed(self._each(_frame), verify_meta=False).sort_values(["score", "row"], ignore_index=True)

    def write(self, folder: Path) -> None:
        (folder / ISSUES_FILE).mkdir()
        header = np.lib.format.open_memmap(folder / MASK_FILE, "w+", np.bool_, (self._cluster.n_rows,)).offset
        offsets = list(accumulate(self._cluster.sizes, initial=header))
        dask.compute(self._each(_write, lambda index: (folder, index, offsets[index])))


class _Dask(tasks.Cluster):
    def __init__(self, partitions: list[Any], sizes: list[int], n_classes: int, names: list[Any] | None) -> None:
        self.partitions, self.sizes, self.n_classes, self.names = partitions, sizes, n_classes, names
        self.n_rows, self.prints = sum(sizes), [None] * len(sizes)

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


def _cores() -> int:
    client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
    cores = sum(client.nthreads().values()) if hasattr(client, "nthreads") else dask.config.get("num_workers", None)
    return cores or os.cpu_count() or 1


def _from_files(labels: Any, pred_probs: Any, inputs: InputOptions) -> _Dask:
    source = open_source(labels, pred_probs, inputs)
    for column in source.columns.values():
        if not all(part.is_file for part in column.parts):
            raise InputError(f"{column.name} is not a file. Pass paths for all of the input, or Dask collections.")
    cores, size = _cores(), sum(math.prod(part.shape) * part.item_size for part in source.probs.parts)
    count = min(cores * min(size // (cores * PORTION_BYTES) + 1, MOST_PER_CORE), len(source.span))
    borders = [len(source.span) * index // count for index in range(count + 1)]
    # Persisted, a portion keeps its scratch from pass to pass; if its worker is lost, that is derived again.
    portions = [delayed(pickle.loads, pure=False)(pickle.dumps(source.portion(*span))) for span in pairwise(borders)]
    return _Dask(list(dask.persist(*portions)), np.diff(borders).tolist(), source.n_classes, source.names)


def _as_array(value: Any, name: str) -> Any:
    if hasattr(value, "to_dask_array"):
        return value.to_dask_array(lengths=True)
    if files.names_files(value) and not isinstance(value, list | tuple):
        raise InputError(f"{name} is a path. Pass paths for all of the input, or Dask collections.")
    array = value if isinstance(value, da.Array) else da.from_array(np.asarray(value), name=False)
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _from_collections(labels: Any, probs: Any, inputs: InputOptions) -> _Dask:
    given = {"labels": labels, "probs": probs, "ids": inputs.ids, "top_classes": inputs.top_classes}
    is_frame = hasattr(probs, "columns")
    if is_frame and not dask.is_dask_collection(probs):  # as an array, it would lose its headings
        raise InputError("pred_probs is a local table, and the labels are in Dask. Use dask.dataframe.from_pandas.")
    arrays = {
        name: _as_array(value, name)
        for name, value in given.items()
        if value is not None and not (is_frame and value is probs)
    }
    parts = {}
    if is_frame:
        frames = probs.to_delayed()
        lengths = dask.compute(*map(delayed(len), frames))
        parts["probs"] = [frame for frame, length in zip(frames, lengths, strict=True) if length]
    else:
        others: dict[str, Any] = {name: arrays.get(name) for name in ("ids", "top_classes")}
        open_source(arrays.get("labels"), arrays["probs"], replace(inputs, **others))  # checks the shapes
        matrix = arrays["probs"]
        lengths = (matrix.rechunk(("auto", -1)) if max(matrix.numblocks[1:], default=1) > 1 else matrix).chunks[0]
    sizes = [int(length) for length in lengths if length]
    if not sizes:
        raise InputError("There are no rows: every partition is empty.")
    for name, array in arrays.items():
        if len(array) != sum(sizes):
            raise InputError(f"The lengths differ: {name} has shape {array.shape} and the table {sum(sizes):,} rows.")
        parts[name] = array.rechunk((tuple(sizes), *array.shape[1:])).to_delayed().ravel().tolist()
    inputs = replace(inputs, ids=None, top_classes=None)

    def chunks() -> list[Any]:
        options = delayed(pickle.loads)(pickle.dumps(inputs))  # Dask would take a dataclass apart
        return [
            delayed(_Chunk)(options, start, size, {name: part[index] for name, part in parts.items()})
            for index, (start, size) in enumerate(zip(accumulate(sizes, initial=0), sizes, strict=False))
        ]

    described = delayed(_describe)(chunks()[0]).compute()
    if isinstance(described, InputError):
        raise described
    inputs = replace(inputs, n_classes=described[0])
    return _Dask(chunks(), sizes, *described)


def audit(labels: Any, pred_probs: Any = None, **options: Any) -> Result:
    """`cl_fast.audit` for Dask arrays, a Dask DataFrame, or paths that the workers can open.

    The result's `mask` is a Dask array and its `issues` a Dask DataFrame; `save` has the workers write them.
    """
    settings, inputs = pipeline.split_options(options)
    inputs = replace(inputs, threads=inputs.threads or 1, class_names=inputs.names)  # a task has one core
    if not any(map(dask.is_dask_collection, (labels, pred_probs))):
        return _from_files(labels, pred_probs, inputs).audit(settings)
    if pred_probs is None:
        labels, pred_probs = None, labels
    return _from_collections(labels, pred_probs, inputs).audit(settings)
