"""Runs passes as Dask tasks. The digest of files is kept as persisted partitions."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import dask
import dask.bag
from dask.delayed import Delayed, delayed

from ..._digest.digest import BlockDigest, OpenBlock
from ..._errors import InputError
from ..._features.model import Model
from ..._output.base import Flagging
from ..._read.overview import Overview
from ..._reduce.base import Reduction
from .. import cluster
from .output import DaskOutput

Found = tuple[bytes, list[int]]  # a pickled partial result, and the fingerprint of each partition that it covers


class DaskPartition(Protocol):
    """What a task works on. It is no tuple or dataclass, which Dask would take apart."""

    def blocks(self, fingerprints: list[int]) -> Iterator[OpenBlock]:
        """Input that Dask computes anew for each pass adds its blocks' fingerprints to the list."""
        ...

    def after(self, digests: tuple[BlockDigest, ...]) -> DaskPartition:
        """The partition for the next pass."""
        ...

    def predicting(self, model: Model) -> DaskPartition: ...


def opaque(value: object) -> Delayed:
    """A value that Dask passes to tasks as it is, and of which each scheduler keeps one copy."""
    return delayed(pickle.loads)(pickle.dumps(value))


def current_client() -> Any:
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    return client if hasattr(client, "nthreads") else None


def _checked_blocks(partition: DaskPartition, expected: int | None, fingerprints: list[int]) -> Iterator[OpenBlock]:
    yield from partition.blocks(fingerprints)
    if expected not in (None, sum(fingerprints) % cluster.FINGERPRINTS):
        raise cluster.changed_error()


def _reduce(blanks: bytes, partition: DaskPartition, expected: int | None) -> tuple[DaskPartition, list[Found]]:
    """What it found is in a list, as a partition of a bag is."""
    task, fingerprints = cluster.WorkerPass(blanks), list[int]()
    digests = task.feed(_checked_blocks(partition, expected, fingerprints))
    return partition.after(digests), [(task.pickled(), [sum(fingerprints) % cluster.FINGERPRINTS])]


def _reduce_only(blanks: bytes, partition: DaskPartition, expected: int | None) -> list[Found]:
    return _reduce(blanks, partition, expected)[1]


def _merge(found: Iterable[Found]) -> Found:
    partials, fingerprints = zip(*found, strict=True)
    merged = cluster.merge(partials) if len(partials) > 1 else partials[0]
    return merged, [each for some in fingerprints for each in some]


def _map(
    function: Callable[[OpenBlock], object],
    collect: Callable[..., object],
    partition: DaskPartition,
    expected: int | None,
    *more: object,
) -> object:
    return collect(map(function, _checked_blocks(partition, expected, [])), *more)


class DaskEngine:
    """`keeps_digest` is for files. Dask collections are computed for each pass, so their digest is a view of them."""

    driver_threads: int | None = None

    def __init__(
        self, partitions: list[Delayed], sizes: list[int], overview: Overview, keeps_digest: bool, holds_futures: bool
    ) -> None:
        self.sizes, self.overview = sizes, overview
        self._partitions = self._unread = partitions
        self._keeps_digest, self._holds_futures, self._client = keeps_digest, holds_futures, current_client()
        self._fingerprints: list[int | None] = [None] * len(sizes)

    def predicting(self, model: Model) -> DaskEngine:
        shared = opaque(model)
        partitions = [partition.predicting(shared) for partition in self._unread]
        return DaskEngine(
            partitions, self.sizes, model.overview(self.overview), self._keeps_digest, self._holds_futures
        )

    def reduce[Found](self, *reductions: Reduction[Found]) -> list[Found]:
        blanks, is_first = delayed(pickle.dumps(reductions)), self._fingerprints[0] is None
        shares = list(zip(self._partitions, self._fingerprints, strict=True))
        if self._keeps_digest and (is_first or any(reduction.extends_digest for reduction in reductions)):
            done = [delayed(_reduce)(blanks, *share) for share in shares]
            partitions, found = dask.persist([each[0] for each in done], [each[1] for each in done])
        else:
            partitions, found = self._partitions, [delayed(_reduce_only)(blanks, *share) for share in shares]
        if len(found) > cluster.FAN_IN:
            tree = dask.bag.from_delayed(found).reduction(_merge, _merge, split_every=cluster.FAN_IN)
            merged = [tree.to_delayed(optimize_graph=False).compute()]  # a bag would take processes by default
        else:
            merged = [each for [each] in dask.compute(*found)]
        partials, fingerprints = zip(*merged, strict=True)
        outcomes = cluster.finish(partials, self.overview.n_rows)
        self._partitions, self._fingerprints = partitions, [each for some in fingerprints for each in some]
        return outcomes

    def map(
        self, function: Callable[[OpenBlock], object], collect: Callable[..., object] = list, numbered: bool = False
    ) -> list[Delayed]:
        """For each partition, `collect` of an iterator over its blocks' values; with `numbered`, and of its number."""
        steps = opaque(function), opaque(collect)
        shares = enumerate(zip(self._live_partitions(), self._fingerprints, strict=True))
        return [delayed(_map)(*steps, *share, *[index] * numbered) for index, share in shares]

    def output(self, flagging: Flagging) -> DaskOutput:
        return DaskOutput(self, flagging)

    def _live_partitions(self) -> list[Delayed]:
        """Once the audit's client is closed, the current scheduler reads the input again."""
        client = current_client()
        is_closed = client and client.cluster is not None and client.cluster.status.name in ("closing", "closed")
        if client and (is_closed or client.status != "running"):
            raise InputError("The Dask cluster has stopped. Save the result while it runs, or close its client.")
        if client is self._client:
            return self._partitions
        if self._holds_futures:
            raise InputError(
                "The input was persisted on a Dask cluster that has stopped. Save the result while it runs."
            )
        return self._unread
