"""What a reduction is, and what an engine offers."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, Self, TypeVar

from .._digest.digest import BlockDigest, Extract, OpenBlock
from .._read.overview import Overview

# Declared, because mypy would infer from `merge` that a reduction is invariant.
Finished = TypeVar("Finished", covariant=True)


class Reduction(Protocol[Finished]):
    """A state that sees every block once. Any split of the rows, merged in any order, must give the same bits.

    An engine copies the blank state to its tasks, adds each task's blocks to a copy, merges those, and finishes.
    """

    title: str = "Selection"  # for the progress bar
    extends_digest: bool = False  # whether `add` returns a block with one more extract

    def add(self, block: OpenBlock) -> OpenBlock:
        """Take in the block's rows. Return the block that the next reduction sees, and the digest keeps."""
        ...

    def merge(self, other: Self) -> None:
        """Take in what another copy has seen."""
        ...

    def finish(self) -> Finished:
        """Return the outcome for all rows that have been seen."""
        ...


class Reducer(Protocol):
    """The half of an engine that methods use."""

    @property
    def overview(self) -> Overview: ...

    def reduce[Found](self, *reductions: Reduction[Found]) -> list[Found]:
        """Feed all rows to these blank reductions in one pass. Return what each finishes with."""
        ...


class SharedPass:
    """One pass that several reductions share. Index it with one of them to get what that one finished with."""

    def __init__(self, engine: Reducer, *reductions: Reduction[object] | None) -> None:
        wanted = [reduction for reduction in reductions if reduction is not None]
        self._found: dict[Reduction[object], Any] = dict(zip(wanted, engine.reduce(*wanted), strict=True))

    def __getitem__[Found](self, reduction: Reduction[Found]) -> Found:
        return self._found[reduction]


class Keep(Reduction[None]):
    """A reduction that only adds an extract to the digest, for the reductions after it and for later passes."""

    extends_digest = True

    def __init__(self, extract: Extract) -> None:
        self._extract = extract

    def add(self, block: OpenBlock) -> OpenBlock:
        if self._extract.name in block.digest.extracts:
            return block
        return block.keeping(self._extract.name, self._extract.gather(block))

    def merge(self, other: Self) -> None:
        pass

    def finish(self) -> None:
        pass


def feed(blocks: Iterable[OpenBlock], reductions: Sequence[Reduction[object]]) -> tuple[BlockDigest, ...]:
    """Add each block to each reduction. Return the blocks of the new digest."""
    digests = []
    for block in blocks:
        for reduction in reductions:
            block = reduction.add(block)
        digests.append(block.digest)
    return tuple(digests)
