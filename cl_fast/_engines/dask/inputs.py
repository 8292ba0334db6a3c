"""Makes the partitions of an engine, from files or from Dask collections."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed
from dask.system import CPU_COUNT

from ..._describe import files
from ..._describe.class_names import class_names_from, wants_sorted
from ..._describe.grouped.flat_tokens import read_lengths
from ..._describe.inputs import describe, infer, open_as
from ..._describe.shapes import require_rows
from ..._digest import store
from ..._digest.digest import BlockDigest, OpenBlock, Workspace, read_input
from ..._errors import InputError
from ..._features.model import Model
from ..._options import InputOptions, Inputs
from ..._read.description import Description
from ..._read.overview import Overview
from ..._read.schema import Schema
from ..._recognise import is_data_frame
from ..._request import Request
from ..._tasks.base import Task
from .. import cluster
from ..partitions import divide, size_of
from . import pieces
from .engine import DaskEngine, current_client, opaque
from .pieces import members_of

# More partitions balance the load, but each pass pays for each, and each may hold a scratch file open.
PARTITION_BYTES = 1 << 30
MOST_PER_CORE = 4
MOST_PARTITIONS = 128

type Pieces = dict[str, Any]  # the same rows of each argument, by its name in `Inputs`


def engine_for(request: Request) -> DaskEngine:
    """Return an engine over the request's Dask collections or, if it has none, over its files."""
    inputs = request.inputs
    options = replace(request.options, threads=request.options.threads or 1)  # a task has one core
    if not wants_sorted(options.class_names):  # a file of names is read here, where its path holds
        options = replace(options, class_names=class_names_from(options.class_names))
    if not any(map(dask.is_dask_collection, (*members_of(inputs.labels), *members_of(inputs.values)))):
        return _from_files(describe(request.task, inputs, options))
    if inputs.values is None:
        inputs = replace(inputs, labels=None, values=inputs.labels)
    return _from_collections(request.task, inputs, options)


def _from_files(description: Description) -> DaskEngine:
    """Return an engine whose workers open the files themselves, and keep a digest of them."""
    client = current_client()
    cores = sum(client.nthreads().values()) if client else dask.config.get("num_workers", None)
    cores = cores or CPU_COUNT
    # An adaptive cluster may have few workers yet, or none, so large input is divided by its size alone.
    rounds = size_of(description) // (cores * PARTITION_BYTES) + 1
    count = min(cores * rounds, max(cores * MOST_PER_CORE, MOST_PARTITIONS))
    budget = min(store.BUDGET // 2, cores * MOST_PER_CORE * store.BUDGET // 2 // count)
    partitions = divide(description, count, lambda: store.Store(budget))
    sizes = [len(each.description.span) for each in partitions]
    return DaskEngine(
        list(map(opaque, partitions)), sizes, description.overview, keeps_digest=True, holds_futures=False
    )


class _Place(NamedTuple):
    """Where a chunk lies in the whole data set."""

    length: int  # the rows of its values, as they were passed
    first_row: int = 0
    first_group: int = 0


class _Chunk:
    """A partition that is the same rows of each Dask collection. It is computed anew for each pass."""

    def __init__(self, schema: Schema, threads: int, place: tuple[int, ...], arguments: Pieces) -> None:
        self._schema = schema
        self._threads = threads
        self._place = _Place(*place)
        self._inputs = Inputs(**arguments)
        self._model: Model | None = None

    def open(self) -> Description:
        if any(member.shape[0] != self._place.length for member in members_of(self._inputs.values)):
            raise cluster.changed_error()
        description = open_as(self._inputs, self._schema, self._threads)
        return replace(description, first_row=self._place.first_row, first_group=self._place.first_group)

    def blocks(self, fingerprints: list[int]) -> Iterator[OpenBlock]:
        description = self._model.describe(self.open()) if self._model else self.open()
        workspace = Workspace(store.Store(store.BUDGET), description.n_threads)
        for block in read_input(description, workspace, make_digest=description.values.column.parts[0].is_planar):
            fingerprints.append(cluster.fingerprint(block))
            yield block

    def after(self, digests: tuple[BlockDigest, ...]) -> _Chunk:
        return self

    def predicting(self, model: Model) -> _Chunk:
        chunk = copy.copy(self)
        chunk._model = model
        return chunk


# Refusals travel from these two tasks as values, so that Dask does not retry them.


def _infer_overview(task: Task, options: InputOptions, length: int, arguments: Pieces) -> Overview | InputError:
    """Infer the schema from one chunk, and return that chunk's overview, which holds it."""
    if any(member.shape[0] != length for member in members_of(arguments["values"])):
        return cluster.changed_error()
    try:
        return describe(task, Inputs(**({"fold_by": options.fold_col} | arguments)), options, allow_empty=True).overview
    except InputError as error:
        return error


def _count_rows(chunk: _Chunk) -> int | InputError:
    try:
        return len(chunk.open().span)
    except InputError as error:
        return error


def _computed(*values: Delayed) -> list[Any]:
    """Compute some tasks, and raise the first refusal that any of them returns."""
    found = list(dask.compute(*values))
    for each in found:
        if isinstance(each, InputError):
            raise each
    return found


def _require_fitting_shapes(task: Task, inputs: Inputs, options: InputOptions) -> None:
    """Refuse plain arrays whose shapes do not fit, since the messages for whole arrays say more than for a chunk."""
    values = members_of(inputs.values)[0]
    is_plain = inputs.top_classes is None and not task.group and not is_data_frame(values)
    if is_plain and isinstance(inputs.labels, np.ndarray | da.Array | None):
        labels = pieces.as_array(inputs.labels, "labels") if isinstance(inputs.labels, da.Array) else inputs.labels
        arrays = Inputs(labels, pieces.as_array(values, "pred_probs"))
        whole = open_as(*infer(task, arrays, replace(options, id_col=None, show_cols=())))
        require_rows(whole.labels, whole.values.column)


class _Division(NamedTuple):
    """The arguments in chunks."""

    chunks: list[Pieces]
    lengths: list[int]  # the rows of each chunk's values
    n_groups: list[int]  # its sentences, if flat tokens have lengths; otherwise the same
    ids_by_sentence: bool


def _divide(inputs: Inputs) -> _Division:
    """Divide every argument where the values are divided, or for flat tokens at the next ends of sentences."""
    values, lengths = pieces.partitions_of(inputs.values)
    if not lengths:
        raise InputError("There are no rows: every partition is empty.")
    others = {name: each for name, each in vars(inputs).items() if each is not None and each is not inputs.values}
    if isinstance(inputs.fold_by, str) and not files.looks_like_path(inputs.fold_by):  # it names a column
        del others["fold_by"]
    n_groups = lengths
    by_sentence = set()
    if "lengths" in others:
        others["lengths"] = read_lengths(dask.compute(inputs.lengths)[0])
        lengths, n_groups = pieces.at_sentence_ends(lengths, others["lengths"])
        values = pieces.values_divided(inputs.values, lengths)
        by_sentence = {"lengths"}
        if "ids" in others and len(others["ids"]) == len(others["lengths"]):
            by_sentence.add("ids")
    divided = {"values": values}
    for name, argument in others.items():
        divided[name] = pieces.divided(argument, name, n_groups if name in by_sentence else lengths)
    chunks = [dict(zip(divided, each, strict=True)) for each in zip(*divided.values(), strict=True)]
    return _Division(chunks, lengths, n_groups, ids_by_sentence="ids" in by_sentence)


def _first_overview(task: Task, options: InputOptions, division: _Division) -> Overview:
    """Return the overview of the first chunk that settles the schema. Some hold only empty sentences, or null lists."""
    shared = opaque(options)
    for length, arguments in zip(division.lengths, division.chunks, strict=True):
        [overview] = _computed(delayed(_infer_overview)(opaque(task), shared, length, arguments))
        if overview.n_rows and overview.schema.multi_hot is not None:
            break
    return overview


def _from_collections(task: Task, inputs: Inputs, options: InputOptions) -> DaskEngine:
    """Return an engine over chunks of the collections. The schema is inferred from the first."""
    _require_fitting_shapes(task, inputs, options)
    division = _divide(inputs)
    overview = _first_overview(task, options, division)
    schema = overview.schema.changed(width=overview.width) if overview.n_rows else overview.schema
    if inputs.lengths is not None:  # one chunk can have as many sentences as tokens
        schema = schema.changed(ids_by_group=division.ids_by_sentence)
    shared = opaque(schema)

    def chunks(n_rows: list[int]) -> list[Delayed]:
        first_rows = accumulate(n_rows, initial=0)
        first_groups = accumulate(division.n_groups, initial=0)
        places = zip(division.lengths, first_rows, first_groups, strict=False)
        return [delayed(_Chunk)(shared, options.threads, *each) for each in zip(places, division.chunks, strict=True)]

    n_rows = [length * math.prod(overview.group_shape) for length in division.lengths]
    if overview.n_groups and not overview.group_shape and inputs.lengths is None:  # the groups differ in size
        n_rows = _computed(*map(delayed(_count_rows), chunks(division.lengths)))
    if not any(n_rows):
        raise InputError("There are no rows: every sentence is empty.")
    overview = overview._replace(n_rows=sum(n_rows), n_groups=sum(division.n_groups) if overview.n_groups else 0)

    arguments = [member for argument in vars(inputs).values() for member in members_of(argument)]
    client = current_client()
    holds_futures = bool(client and client.futures_of(list(filter(dask.is_dask_collection, arguments))))
    filled = [chunk for chunk, count in zip(chunks(n_rows), n_rows, strict=True) if count]
    return DaskEngine(filled, list(filter(None, n_rows)), overview, keeps_digest=False, holds_futures=holds_futures)
