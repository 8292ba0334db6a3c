"""Divides the arguments of an audit, be they Dask collections or not, into pieces with the same rows."""

import os
from itertools import accumulate, compress, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from ..._describe import files
from ..._ensemble import Ensemble
from ..._errors import InputError
from ..._recognise import is_dask_table, is_data_frame, is_pandas, is_scipy_sparse
from .engine import opaque


def members_of(argument: object) -> list[Any]:
    """Return the members of an ensemble, and any other argument as a list of one."""
    return argument.members if isinstance(argument, Ensemble) else [argument]


def as_array(value: Any, name: str) -> da.Array:
    """Return an argument as a Dask array whose chunks have known sizes."""
    if is_dask_table(value):
        return value.to_dask_array(lengths=True)
    if files.names_files(value) and not isinstance(value, list | tuple):
        raise InputError(f"{name} is a path. Pass paths for all of the input, or Dask collections.")
    array = value if isinstance(value, da.Array) else da.from_array(np.asarray(value), name=False)
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _frames(table: Any) -> tuple[list[Delayed], list[int]]:
    """Return the partitions of a Dask DataFrame or Series, and how many rows each has."""
    frames = table.to_delayed()
    lengths = dask.compute(*map(delayed(len), frames))
    return frames, list(map(int, lengths))


def _rows_of(frames: list[Any], start: int, stop: int) -> object:
    import pandas as pd

    joined = frames[0] if len(frames) == 1 else pd.concat(frames)
    return joined.iloc[start:stop]


def divided(value: Any, name: str, sizes: list[int]) -> list[Delayed]:
    """Return a piece for each of these numbers of rows. Tables stay tables, with their headings and nullable types."""
    spans = list(pairwise(accumulate(sizes, initial=0)))

    def require_rows(n_rows: int) -> None:
        if n_rows != sum(sizes):
            raise InputError(f"The lengths differ: {name} has {n_rows:,} rows and the probabilities {sum(sizes):,}.")

    if is_dask_table(value):
        frames, lengths = _frames(value)
        require_rows(sum(lengths))
        borders = np.cumsum([0, *lengths])
        pieces = []
        for start, stop in spans:
            first = borders.searchsorted(start, "right") - 1
            covering = frames[first : borders.searchsorted(stop)]
            pieces.append(delayed(_rows_of)(covering, start - borders[first], stop - borders[first]))
        return pieces
    is_plain = type(value) in (np.ndarray, np.memmap) and value.dtype != object
    if is_plain or isinstance(value, da.Array | str | os.PathLike):
        array = as_array(value, name)
        require_rows(len(array))
        return array.rechunk((tuple(sizes), *array.shape[1:])).to_delayed().ravel().tolist()
    # Anything else is sliced as it is, so that each piece is read as `audit` would read the whole.
    if is_scipy_sparse(value):
        value = value.tocsr()
    require_rows(value.shape[0] if hasattr(value, "shape") else len(value))
    by_position = value.iloc if is_pandas(value) else value
    return [opaque(by_position[start:stop]) for start, stop in spans]


def values_divided(values: object, sizes: list[int]) -> list[Delayed]:
    """Return a piece of the values, which may be an ensemble, for each of these numbers of rows."""
    if not isinstance(values, Ensemble):
        return divided(values, "pred_probs", sizes)
    members = (divided(member, "a member of the Ensemble", sizes) for member in values.members)
    return [delayed(Ensemble)(list(each), values.weights) for each in zip(*members, strict=True)]


def partitions_of(values: object) -> tuple[list[Delayed], list[int]]:
    """Return the values' own partitions that have rows, and how many each has."""
    if isinstance(values, Ensemble):
        _, sizes = partitions_of(values.members[0])
        return values_divided(values, sizes), sizes
    if is_data_frame(values):
        if not dask.is_dask_collection(values):
            raise InputError("pred_probs is a local table, and the labels are in Dask. Use dask.dataframe.from_pandas.")
        frames, lengths = _frames(values)
        return list(compress(frames, lengths)), [length for length in lengths if length]
    matrix = as_array(values, "pred_probs")
    row_chunks = matrix.chunks[0]
    if max(matrix.numblocks[1:], default=1) > 1:  # whole rows are wider, so fewer of them fit in a chunk
        row_chunks = matrix.rechunk(("auto", *[-1] * (matrix.ndim - 1))).chunks[0]
    sizes = [int(length) for length in row_chunks if length]
    if not sizes:
        return [], []
    return divided(matrix, "pred_probs", sizes), sizes


def at_sentence_ends(sizes: list[int], lengths: np.ndarray) -> tuple[list[int], list[int]]:
    """Return the tokens and the sentences of chunks that are about these sizes, but end where a sentence does."""
    total = int(lengths.sum())
    if total != sum(sizes):
        raise InputError(f"The lengths sum to {total:,}, but there are {sum(sizes):,} tokens.")
    ends = np.cumsum(lengths)
    token_ends = np.unique(ends[ends.searchsorted(np.cumsum(sizes))])
    sentence_ends = ends.searchsorted(token_ends, "right")
    return np.diff(token_ends, prepend=0).tolist(), np.diff(sentence_ends, prepend=0).tolist()
