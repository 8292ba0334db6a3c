"""Divides files, or Dask collections, into the partitions of an engine."""

import copy
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed
from dask.system import CPU_COUNT

from ..._describe import files
from ..._describe.inputs import describe, resolved
from ..._digest import store
from ..._digest.digest import BlockDigest, OpenBlock, Workspace, read_input
from ..._ensemble import Ensemble
from ..._errors import InputError
from ..._features.model import Model
from ..._options import InputOptions
from ..._read.description import Description, Overview
from .. import tasks
from ..partitions import divide, size_of
from .engine import DaskEngine, current_client, opaque

# More partitions balance the load, but each pass pays for each, and each may hold a scratch file open.
PARTITION_BYTES, MOST_PER_CORE, MOST_PARTITIONS = 1 << 30, 4, 128


def members_of(probs: object) -> list[Any]:
    return probs.members if isinstance(probs, Ensemble) else [probs]


class _Chunk:
    """The same rows of each Dask collection."""

    def __init__(self, options: InputOptions, check_alignment: bool, span: range, values: dict[str, Any]) -> None:
        self.options, self._check_alignment, self._span, self._values = options, check_alignment, span, values
        self._model: Model | None = None

    def describe(self, check_sample: bool = False) -> Description:
        values = dict(self._values)
        labels, probs = values.pop("labels", None), values.pop("probs")
        if any(member.shape[0] != len(self._span) for member in members_of(probs)):
            raise tasks.changed_error()
        options = replace(self.options, **values)
        described = describe(labels, probs, options, check_sample=check_sample, check_alignment=self._check_alignment)
        return replace(described, first_row=self._span.start)

    def blocks(self, fingerprints: list[int]) -> Iterator[OpenBlock]:
        description = self._model.describe(self.describe()) if self._model else self.describe()
        workspace = Workspace(store.Store(store.BUDGET), description.n_threads)
        for block in read_input(description, workspace, make_digest=False):
            fingerprints.append(tasks.fingerprint(block))
            yield block

    def after(self, digests: tuple[BlockDigest, ...]) -> "_Chunk":
        return self

    def predicting(self, model: Model) -> "_Chunk":
        chunk = copy.copy(self)
        chunk._model = model
        return chunk


def _spans(sizes: list[int]) -> list[range]:
    return [range(*span) for span in pairwise(accumulate(sizes, initial=0))]


def from_files(labels: object, pred_probs: object, options: InputOptions, check_alignment: bool) -> DaskEngine:
    description = describe(labels, pred_probs, options, check_alignment=check_alignment)
    client, size = current_client(), size_of(description)
    cores = (sum(client.nthreads().values()) if client else dask.config.get("num_workers", None)) or CPU_COUNT
    # An adaptive cluster may have few workers yet, or none, so large input is divided by its size alone.
    count = min(cores * (size // (cores * PARTITION_BYTES) + 1), max(cores * MOST_PER_CORE, MOST_PARTITIONS))
    budget = min(store.BUDGET // 2, cores * MOST_PER_CORE * store.BUDGET // 2 // count)
    divided = divide(description, count, lambda: store.Store(budget))
    partitions, sizes = list(map(opaque, divided)), [len(each.description.span) for each in divided]
    return DaskEngine(partitions, sizes, description.overview, keeps_digest=True, holds_futures=False)


def _as_array(value: Any, name: str) -> da.Array:
    if hasattr(value, "to_dask_array"):
        return value.to_dask_array(lengths=True)
    if files.names_files(value) and not isinstance(value, list | tuple):
        raise InputError(f"{name} is a path. Pass paths for all of the input, or Dask collections.")
    array = value if isinstance(value, da.Array) else da.from_array(np.asarray(value), name=False)
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _frames(table: Any) -> tuple[list[Delayed], list[int]]:
    frames = table.to_delayed()
    return frames, list(map(int, dask.compute(*map(delayed(len), frames))))


def _rows_of(frames: list[Any], start: int, stop: int) -> object:
    import pandas as pd

    return (frames[0] if len(frames) == 1 else pd.concat(frames)).iloc[start:stop]


def _divided(value: Any, name: str, sizes: list[int]) -> list[Delayed]:
    """A piece for each of these numbers of rows. Tables stay tables, with their headings and nullable types."""

    def require_rows(n_rows: int) -> None:
        if n_rows != sum(sizes):
            raise InputError(f"The lengths differ: {name} has {n_rows:,} rows and the probabilities {sum(sizes):,}.")

    if hasattr(value, "to_dask_array"):
        frames, lengths = _frames(value)
        require_rows(sum(lengths))
        borders, pieces = np.cumsum([0, *lengths]), []
        for span in _spans(sizes):
            first, last = borders.searchsorted(span.start, "right") - 1, borders.searchsorted(span.stop)
            pieces.append(
                delayed(_rows_of)(frames[first:last], span.start - borders[first], span.stop - borders[first])
            )
        return pieces
    is_plain = type(value) in (np.ndarray, np.memmap) and value.dtype != object
    if not (is_plain or isinstance(value, da.Array | str | os.PathLike)):  # each piece is read as `audit` reads it
        require_rows(len(value))
        return [opaque(getattr(value, "iloc", value)[span.start : span.stop]) for span in _spans(sizes)]
    array = _as_array(value, name)
    require_rows(len(array))
    return array.rechunk((tuple(sizes), *array.shape[1:])).to_delayed().ravel().tolist()


def _row_options(options: InputOptions) -> dict[str, Any]:
    """The options that have a value for each row."""
    given = {name: getattr(options, name, None) for name in ("ids", "top_classes", "fold_by")}
    if isinstance(given["fold_by"], str) and not files.looks_like_path(given["fold_by"]):  # it names a column
        del given["fold_by"]
    return {name: value for name, value in given.items() if value is not None}


def _without_rows(options: InputOptions) -> InputOptions:
    return replace(options, **dict.fromkeys(_row_options(options)))  # type: ignore[arg-type]


def _divided_probs(labels: object, probs: object, options: InputOptions) -> tuple[list[Delayed], list[int]]:
    """The partitions of the probabilities that have rows, and how many each has."""
    if isinstance(probs, Ensemble):
        first, sizes = _divided_probs(labels, probs.members[0], options)
        others = (_divided(member, "a member of the Ensemble", sizes) for member in probs.members[1:])
        return [delayed(Ensemble)(list(each), probs.weights) for each in zip(first, *others, strict=True)], sizes
    if hasattr(probs, "columns"):
        if not dask.is_dask_collection(probs):
            raise InputError("pred_probs is a local table, and the labels are in Dask. Use dask.dataframe.from_pandas.")
        frames, lengths = _frames(probs)
        return [frame for frame, length in zip(frames, lengths, strict=True) if length], list(filter(None, lengths))
    matrix = _as_array(probs, "pred_probs")
    if (labels is None or isinstance(labels, np.ndarray | da.Array)) and options.top_classes is None:
        # Only for its checks of the shapes: the messages for whole arrays say more than those for a chunk.
        whole = _as_array(labels, "labels") if isinstance(labels, da.Array) else labels
        describe(whole, matrix, replace(_without_rows(options), id_col=None), check_sample=False)
    lengths = (matrix.rechunk(("auto", -1)) if max(matrix.numblocks[1:], default=1) > 1 else matrix).chunks[0]
    sizes = [int(length) for length in lengths if length]
    return _divided(matrix, "pred_probs", sizes) if sizes else [], sizes


def _describe_first(chunk: _Chunk) -> tuple[InputOptions, Overview] | InputError:
    try:
        description = chunk.describe(check_sample=True)
    except InputError as error:
        return error
    overview = description.overview
    return resolved(description, chunk.options).with_width(overview.n_features or overview.n_classes), overview


def from_collections(labels: object, probs: object, options: InputOptions, check_alignment: bool) -> DaskEngine:
    pieces, sizes = _divided_probs(labels, probs, options)
    if not sizes:
        raise InputError("There are no rows: every partition is empty.")
    others = {"labels": labels} | _row_options(options)
    others = {name: value for name, value in others.items() if value is not None and value is not probs}
    divided = {"probs": pieces} | {name: _divided(value, name, sizes) for name, value in others.items()}

    def chunks(options: InputOptions) -> list[Delayed]:
        shared = opaque(options)
        return [
            delayed(_Chunk)(shared, check_alignment, span, {name: each[index] for name, each in divided.items()})
            for index, span in enumerate(_spans(sizes))
        ]

    described = delayed(_describe_first)(chunks(_without_rows(options))[0]).compute()
    if isinstance(described, InputError):
        raise described
    options, overview = described
    collections = list(filter(dask.is_dask_collection, [*members_of(probs), *others.values()]))
    client = current_client()
    holds_futures = bool(client and client.futures_of(collections))
    return DaskEngine(chunks(options), sizes, overview._replace(n_rows=sum(sizes)), False, holds_futures)
