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

TaskResult = tuple[bytes, list[int]]  # a pickled partial result, and the fingerprint of each partition that it covers


class DaskPartition(Protocol):
    """What a task works on. It is no tuple or dataclass, which Dask would take apart."""

    def blocks(self, fingerprints: list[int]) -> Iterator[OpenBlock]:
        """Yield the blocks. Input that Dask computes anew for each pass adds their fingerprints to the list."""
        ...

    def after(self, digests: tuple[BlockDigest, ...]) -> DaskPartition:
        """Return the partition for the next pass, which has this digest."""
        ...

    def predicting(self, model: Model) -> DaskPartition: ...


def opaque(value: object) -> Delayed:
    """Wrap a value so that Dask passes it to tasks as it is, and each scheduler keeps one copy."""
    return delayed(pickle.loads)(pickle.dumps(value))


def current_client() -> Any:
    """Return the distributed client that is the current scheduler, or None."""
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    return client if hasattr(client, "nthreads") else None


def _checked_blocks(partition: DaskPartition, expected: int | None, fingerprints: list[int]) -> Iterator[OpenBlock]:
    """Yield a partition's blocks, and then refuse it if its fingerprint is not the `expected` one of the last pass."""
    yield from partition.blocks(fingerprints)
    if expected not in (None, sum(fingerprints) % cluster.FINGERPRINTS):
        raise cluster.changed_error()


def _reduce(blanks: bytes, partition: DaskPartition, expected: int | None) -> tuple[DaskPartition, list[TaskResult]]:
    """Feed a partition to the reductions. Return it as the next pass gets it, and the result as a bag would hold it."""
    worker = cluster.WorkerPass(blanks)
    fingerprints = list[int]()
    digests = worker.feed(_checked_blocks(partition, expected, fingerprints))
    return partition.after(digests), [(worker.pickled(), [sum(fingerprints) % cluster.FINGERPRINTS])]


def _reduce_only(blanks: bytes, partition: DaskPartition, expected: int | None) -> list[TaskResult]:
    return _reduce(blanks, partition, expected)[1]


def _merge(found: Iterable[TaskResult]) -> TaskResult:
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
    """Runs each pass as a task for each partition.

    It `keeps_digest` of files. A collection is computed for each pass, so its digest is a view of it. It
    `holds_futures` if the input was persisted on a cluster.
    """

    driver_threads: int | None = None

    def __init__(
        self, partitions: list[Delayed], sizes: list[int], overview: Overview, keeps_digest: bool, holds_futures: bool
    ) -> None:
        self.sizes = sizes
        self.overview = overview
        self._unread = partitions
        self._partitions = partitions
        self._keeps_digest = keeps_digest
        self._holds_futures = holds_futures
        self._client = current_client()
        self._fingerprints: list[int | None] = [None] * len(sizes)

    def predicting(self, model: Model) -> DaskEngine:
        shared = opaque(model)
        partitions = [partition.predicting(shared) for partition in self._unread]
        return DaskEngine(
            partitions, self.sizes, model.overview(self.overview), self._keeps_digest, self._holds_futures
        )

    def reduce[Found](self, *reductions: Reduction[Found]) -> list[Found]:
        """Make one pass. If it changes the digest, the partitions are persisted with the new one."""
        blanks = delayed(pickle.dumps(reductions))
        is_first = self._fingerprints[0] is None
        shares = list(zip(self._partitions, self._fingerprints, strict=True))
        if self._keeps_digest and (is_first or any(reduction.extends_digest for reduction in reductions)):
            done = [delayed(_reduce)(blanks, *share) for share in shares]
            partitions, found = dask.persist([each[0] for each in done], [each[1] for each in done])
        else:
            partitions = self._partitions
            found = [delayed(_reduce_only)(blanks, *share) for share in shares]
        if len(found) > cluster.FAN_IN:
            tree = dask.bag.from_delayed(found).reduction(_merge, _merge, split_every=cluster.FAN_IN)
            merged = [tree.to_delayed(optimize_graph=False).compute()]  # a bag would take processes by default
        else:
            merged = [each for [each] in dask.compute(*found)]
        partials, fingerprints = zip(*merged, strict=True)
        finished = cluster.finish(partials, self.overview.n_rows)
        self._partitions = partitions
        self._fingerprints = [each for some in fingerprints for each in some]
        return finished

    def map(
        self, function: Callable[[OpenBlock], object], collect: Callable[..., object] = list, numbered: bool = False
    ) -> list[Delayed]:
        """Return a task for each partition, which calls `collect` on an iterator over the function's values.

        With `numbered`, `collect` gets the partition's number too.
        """
        steps = opaque(function), opaque(collect)
        shares = list(zip(self._live_partitions(), self._fingerprints, strict=True))
        if numbered:
            return [delayed(_map)(*steps, *share, index) for index, share in enumerate(shares)]
        return [delayed(_map)(*steps, *share) for share in shares]

    def output(self, flagging: Flagging) -> DaskOutput:
        return DaskOutput(self, flagging)

    def _live_partitions(self) -> list[Delayed]:
        """Return the partitions to map over. Once the audit's client is closed, those read the input again."""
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
