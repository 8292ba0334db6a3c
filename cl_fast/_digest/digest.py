"""The digest of a partition, and its blocks as a pass sees them.

The first pass reads the input and makes the digest. A later pass can add an *extract* to each block. Nothing in a
digest changes: a pass that adds to it makes a new one, which the engine keeps in place of the old.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from .._kernels.cuts import Numbering
from .._kernels.rows import Rows
from .._kernels.thinning import FLOOR
from .._read.blocks import Block, BlockInput, InputReader, numbering_of
from .._read.description import Description
from . import thinning
from .label_probs import Levels
from .store import Store, Stored
from .thinning import Thinned

if TYPE_CHECKING:
    import pyarrow as pa


class InputNeeded(Exception):
    """A pass needs more than the digest holds, and was run without the input."""


class Extract(Protocol):
    """Records that are drawn from each block, such as the rows with a close rival."""

    @property
    def name(self) -> str:
        """What the digest keeps it under. No two extracts of an audit share one."""

    def gather(self, block: OpenBlock) -> Iterator[np.ndarray]:
        """The block's records, in flat batches of bounded size."""


class BlockDigest(NamedTuple):
    """What is kept of one block."""

    span: range  # its rows, within the partition's columns
    numbering: Numbering
    classes: Stored | None = None  # if the labels had to be looked up
    thinned: Thinned = Thinned()
    ids: "pa.Table | None" = None  # only if the digest is to be used without the input
    extracts: Mapping[str, tuple[Stored, ...]] = {}


class Digest(NamedTuple):
    blocks: tuple[BlockDigest, ...]
    store: Store
    n_threads: int


class Workspace:
    """What the blocks of one pass share."""

    def __init__(self, store: Store, n_threads: int) -> None:
        self.store, self.n_threads = store, n_threads
        self._buffers: dict[tuple[int, np.dtype], np.ndarray] = {}

    def buffer(self, n_threads: int, size: int, dtype: np.dtype) -> np.ndarray:
        """At least this many items for each thread. Used again and again, it costs no page faults."""
        buffer = self._buffers.get((n_threads, dtype))
        if buffer is None or buffer.shape[1] < size:
            buffer = self._buffers[n_threads, dtype] = np.empty((n_threads, size), dtype)
        return buffer


class OpenBlock(NamedTuple):
    """A block during a pass: its digest first, and its input for what that lacks."""

    digest: BlockDigest
    workspace: Workspace
    source: BlockInput | None

    @property
    def n_rows(self) -> int:
        return len(self.digest.span)

    @property
    def n_threads(self) -> int:
        return self.workspace.n_threads

    @property
    def numbering(self) -> Numbering:
        return self.digest.numbering

    @property
    def input(self) -> BlockInput:
        if self.source is None:
            raise InputNeeded
        return self.source

    def numbers_of(self, rows: np.ndarray) -> np.ndarray:
        """The numbers in the whole data set of these rows of the block."""
        return self.numbering.given[rows] if len(self.numbering.given) else self.numbering.first_row + rows

    def whole(self) -> Block:
        """The rows with all of their values."""
        kept = self.digest.thinned.large_values
        return kept.block(self.workspace.store, self.numbering) if kept and kept.is_whole else self.input.block

    def above(self, floor: float = 1.0) -> Block:
        """The rows with at least their label, their best rival and the values from `floor` up. The rest may be 0."""
        kept = self.digest.thinned.large_values
        if kept is None or floor <= FLOOR:
            return self.whole()
        return kept.block(self.workspace.store, self.numbering)

    def with_label_probs(self) -> Block:
        """The rows with at least their label's probability."""
        kept = self.digest.thinned.label_probs
        if kept is not None:
            return kept.block(self.workspace.store, self.numbering)
        return self.source.block if self.source and self.source.is_read else self.above()

    def hard_rows(self, n_classes: int) -> tuple[Rows, np.ndarray | None]:
        """At least the close rows, whole. Unless they are all the rows, also their places in the block."""
        kept, store = self.digest.thinned.hard_rows, self.workspace.store
        if kept is not None:
            places = store.get(kept.places)
            if rows := kept.rows(store, n_classes):
                return rows, places
            if not len(places):
                return self.above().rows, None  # no row will be looked at
            if self.input.description.values.are_logits:  # the other rows need no softmax
                return self.input.reader.rows(self.digest.span, store.get(kept.classes), places), places
        return self.whole().rows, None

    def ids_at(self, rows: np.ndarray) -> "pa.Table":
        """A table with the ids of these ascending rows of the block."""
        if self.digest.ids is not None:
            return self.digest.ids.take(rows)
        return self.input.reader.ids_at(self.digest.span, rows)

    def batches(self, extract: Extract) -> Iterator[np.ndarray]:
        """The extract's records: from the digest if they were kept, and otherwise gathered now."""
        kept = self.digest.extracts.get(extract.name)
        return extract.gather(self) if kept is None else map(self.workspace.store.get, kept)

    def keeping(self, name: str, batches: Iterable[np.ndarray]) -> OpenBlock:
        """This block with one more extract, if the store has room. The batches are read to their end either way."""
        stored = [self.workspace.store.put(batch) for batch in batches]
        kept = tuple(each for each in stored if each is not None)
        if len(kept) < len(stored):
            return self
        return self._replace(digest=self.digest._replace(extracts={**self.digest.extracts, name: kept}))


def read_input(description: Description, workspace: Workspace, make_digest: bool = True) -> Iterator[OpenBlock]:
    """The first pass. Without `make_digest`, as for a single pass, each block is only a view of the input."""
    make_digest = make_digest and not description.schema.are_features
    thins, store = make_digest and thinning.is_worth_thinning(description), workspace.store
    levels = Levels(description.n_classes * thins)
    with closing(InputReader(description, workspace.n_threads)) as reader:
        for span in description.block_spans(workspace.n_threads):
            reader.require_same_ids(span)
            source = description.values.block_input(reader, span)
            classes = store.put(source.codes.classes) if make_digest and source.codes.looked_up else None
            thinned = thinning.thin(source, levels, workspace.n_threads, store) if thins else Thinned()
            yield OpenBlock(BlockDigest(span, numbering_of(description, span), classes, thinned), workspace, source)


def reopen(digest: Digest, description: Description | None) -> Iterator[OpenBlock]:
    """A later pass. Without the description, what the digest lacks raises `InputNeeded`."""
    workspace = Workspace(digest.store, digest.n_threads)
    if description is None:
        yield from (OpenBlock(block, workspace, None) for block in digest.blocks)
        return
    with closing(InputReader(description, digest.n_threads)) as reader:
        for block in digest.blocks:
            classes = None if block.classes is None else digest.store.get(block.classes)
            yield OpenBlock(block, workspace, description.values.block_input(reader, block.span, classes))
