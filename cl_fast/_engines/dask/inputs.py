"""Divides files, or Dask collections, into the partitions of an engine."""

import copy
import math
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
from ..._describe.tasks.tokens import read_lengths
from ..._digest import store
from ..._digest.digest import BlockDigest, OpenBlock, Workspace, read_input
from ..._ensemble import Ensemble
from ..._errors import InputError
from ..._features.model import Model
from ..._options import InputOptions, TaskOptions
from ..._read.description import Description, Overview
from .. import cluster
from ..partitions import divide, size_of
from .engine import DaskEngine, current_client, opaque

# More partitions balance the load, but each pass pays for each, and each may hold a scratch file open.
PARTITION_BYTES, MOST_PER_CORE, MOST_PARTITIONS = 1 << 30, 4, 128


def members_of(probs: object) -> list[Any]:
    return probs.members if isinstance(probs, Ensemble) else [probs]


class _Chunk:
    """The same rows of each Dask collection. `place` has how many, and the first flat row and group among them."""

    def __init__(
        self, options: InputOptions, check_alignment: bool, place: tuple[int, int, int], values: dict[str, Any]
    ) -> None:
        self.options, self._check_alignment, self._place, self._values = options, check_alignment, place, values
        self._model: Model | None = None

    def describe(self, check_sample: bool = False) -> Description:
        values, (length, first_row, first_group) = dict(self._values), self._place
        labels, probs = values.pop("labels", None), values.pop("probs")
        if any(member.shape[0] != length for member in members_of(probs)):
            raise cluster.changed_error()
        checks = {"check_sample": check_sample, "check_alignment": self._check_alignment}
        described = describe(labels, probs, replace(self.options, **values), allow_empty=True, **checks)
        return replace(described, first_row=first_row, first_group=first_group)

    def blocks(self, fingerprints: list[int]) -> Iterator[OpenBlock]:
        description = self._model.describe(self.describe()) if self._model else self.describe()
        workspace = Workspace(store.Store(store.BUDGET), description.n_threads)
        for block in read_input(description, workspace, make_digest=description.probs.parts[0].is_planar):
            fingerprints.append(cluster.fingerprint(block))
            yield block

    def after(self, digests: tuple[BlockDigest, ...]) -> _Chunk:
        return self

    def predicting(self, model: Model) -> _Chunk:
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
        value = value.tocsr() if hasattr(value, "tocsr") else value
        require_rows(value.shape[0] if hasattr(value, "shape") else len(value))
        return [opaque(getattr(value, "iloc", value)[span.start : span.stop]) for span in _spans(sizes)]
    array = _as_array(value, name)
    require_rows(len(array))
    return array.rechunk((tuple(sizes), *array.shape[1:])).to_delayed().ravel().tolist()


def _row_options(options: InputOptions) -> dict[str, Any]:
    """The options that have a value for each row."""
    given = {name: getattr(options, name, None) for name in ("ids", "top_classes", "fold_by", "words", "lengths")}
    if isinstance(given["fold_by"], str) and not files.looks_like_path(given["fold_by"]):  # it names a column
        del given["fold_by"]
    return {name: value for name, value in given.items() if value is not None}


def _without_rows(options: InputOptions) -> InputOptions:
    return replace(options, **dict.fromkeys(_row_options(options)))  # type: ignore[arg-type]


def _divided_like(probs: object, sizes: list[int]) -> list[Delayed]:
    if not isinstance(probs, Ensemble):
        return _divided(probs, "pred_probs", sizes)
    members = (_divided(member, "a member of the Ensemble", sizes) for member in probs.members)
    return [delayed(Ensemble)(list(each), probs.weights) for each in zip(*members, strict=True)]


def _divided_probs(labels: object, probs: object, options: InputOptions) -> tuple[list[Delayed], list[int]]:
    """The partitions of the probabilities that have rows, and how many each has."""
    if isinstance(probs, Ensemble):
        _, sizes = _divided_probs(labels, probs.members[0], options)
        return _divided_like(probs, sizes), sizes
    if hasattr(probs, "columns"):
        if not dask.is_dask_collection(probs):
            raise InputError("pred_probs is a local table, and the labels are in Dask. Use dask.dataframe.from_pandas.")
        frames, lengths = _frames(probs)
        return [frame for frame, length in zip(frames, lengths, strict=True) if length], list(filter(None, lengths))
    matrix = _as_array(probs, "pred_probs")
    is_plain = options.top_classes is None and not isinstance(options, TaskOptions)
    if (labels is None or isinstance(labels, np.ndarray | da.Array)) and is_plain:
        # Only for its checks of the shapes: the messages for whole arrays say more than those for a chunk.
        whole = _as_array(labels, "labels") if isinstance(labels, da.Array) else labels
        describe(whole, matrix, replace(_without_rows(options), id_col=None), check_sample=False)
    lengths = (
        matrix.rechunk(("auto", *[-1] * (matrix.ndim - 1))) if max(matrix.numblocks[1:], default=1) > 1 else matrix
    ).chunks[0]
    sizes = [int(length) for length in lengths if length]
    return _divided(matrix, "pred_probs", sizes) if sizes else [], sizes


def _describe_first(chunk: _Chunk) -> tuple[InputOptions, Overview] | InputError:
    try:
        description = chunk.describe(check_sample=True)
    except InputError as error:
        return error
    overview = description.overview
    options = resolved(description, chunk.options).with_width(overview.width) if overview.n_rows else chunk.options
    return options, overview


def _count_rows(chunk: _Chunk) -> int | InputError:
    try:
        return len(chunk.describe().span)
    except InputError as error:
        return error


def _computed(*values: Delayed) -> list[Any]:
    """Refusals travel as values, so that Dask does not retry them."""
    found = list(dask.compute(*values))
    for each in found:
        if isinstance(each, InputError):
            raise each
    return found


def _at_sentences(sizes: list[int], lengths: np.ndarray) -> tuple[list[int], list[int]]:
    """The tokens and the sentences of chunks that are about these sizes, but end where a sentence does."""
    ends = np.cumsum(lengths)
    if (total := int(lengths.sum())) != sum(sizes):
        raise InputError(f"The lengths sum to {total:,}, but there are {sum(sizes):,} tokens.")
    token_ends = np.unique(ends[ends.searchsorted(np.cumsum(sizes))])
    return np.diff(token_ends, prepend=0).tolist(), np.diff(ends.searchsorted(token_ends, "right"), prepend=0).tolist()


def from_collections(labels: object, probs: object, options: InputOptions, check_alignment: bool) -> DaskEngine:
    pieces, sizes = _divided_probs(labels, probs, options)
    if not sizes:
        raise InputError("There are no rows: every partition is empty.")
    others: dict[str, Any] = {"labels": labels} | _row_options(options)
    others = {name: value for name, value in others.items() if value is not None and value is not probs}
    n_groups, by_group = sizes, set()
    if "lengths" in others:
        others["lengths"] = lengths = read_lengths(dask.compute(others["lengths"])[0])
        sizes, n_groups = _at_sentences(sizes, lengths)
        pieces = _divided_like(probs, sizes)
        by_group = {name for name in ("lengths", "ids") if name in others and len(others[name]) == len(lengths)}
        assert isinstance(options, TaskOptions)
        options = replace(options, ids_by_sentence="ids" in by_group)
    divided = {"probs": pieces}
    divided |= {name: _divided(value, name, n_groups if name in by_group else sizes) for name, value in others.items()}

    def chunks(options: InputOptions, n_rows: list[int]) -> list[Delayed]:
        shared, firsts = opaque(options), (accumulate(each, initial=0) for each in (n_rows, n_groups))
        return [
            delayed(_Chunk)(shared, check_alignment, place, {name: each[index] for name, each in divided.items()})
            for index, place in enumerate(zip(sizes, *firsts, strict=False))
        ]

    for chunk in chunks(_without_rows(options), sizes):  # the first may hold only empty sentences
        [(options, overview)] = _computed(delayed(_describe_first)(chunk))
        if overview.n_rows:
            break
    n_rows = [size * math.prod(overview.group_shape) for size in sizes]
    if overview.task == "tokens" and not (overview.group_shape or by_group):
        n_rows = _computed(*map(delayed(_count_rows), chunks(options, sizes)))
    collections = list(filter(dask.is_dask_collection, [*members_of(probs), *others.values()]))
    client = current_client()
    holds_futures = bool(client and client.futures_of(collections))
    overview = overview._replace(n_rows=sum(n_rows), n_groups=sum(n_groups) if overview.n_groups else 0)
    filled = [(chunk, count) for chunk, count in zip(chunks(options, n_rows), n_rows, strict=True) if count]
    if not filled:
        raise InputError("There are no rows: every sentence is empty.")
    return DaskEngine([chunk for chunk, _ in filled], [count for _, count in filled], overview, False, holds_futures)
