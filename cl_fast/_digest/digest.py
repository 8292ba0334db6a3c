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
        """The key under which the digest keeps the records. No two extracts of an audit share one."""

    def gather(self, block: OpenBlock) -> Iterator[np.ndarray]:
        """Yield the block's records, in flat batches of bounded size."""


class BlockDigest(NamedTuple):
    """What is kept of one block."""

    span: range  # its rows, within the partition's columns
    numbering: Numbering
    classes: Stored | None = None  # if the labels had to be looked up
    thinned: Thinned = Thinned()
    ids: "pa.Table | None" = None  # only if the digest is to be used without the input
    extracts: Mapping[str, tuple[Stored, ...]] = {}


class Digest(NamedTuple):
    """What is kept of a partition's blocks, and the store that holds their arrays."""

    blocks: tuple[BlockDigest, ...]
    store: Store
    n_threads: int


class Workspace:
    """What the blocks of one pass share."""

    def __init__(self, store: Store, n_threads: int) -> None:
        self.store = store
        self.n_threads = n_threads
        self._buffers: dict[tuple[int, np.dtype], np.ndarray] = {}

    def buffer(self, n_threads: int, size: int, dtype: np.dtype) -> np.ndarray:
        """Return room for at least `size` items for each thread. It is reused, and so costs no page faults."""
        buffer = self._buffers.get((n_threads, dtype))
        if buffer is None or buffer.shape[1] < size:
            buffer = np.empty((n_threads, size), dtype)
            self._buffers[n_threads, dtype] = buffer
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
        """The block's input. In a pass that runs without it, this raises `InputNeeded`."""
        if self.source is None:
            raise InputNeeded
        return self.source

    def numbers_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the numbers that these rows of the block have in the whole data set."""
        if len(self.numbering.given):
            return self.numbering.given[rows]
        return self.numbering.first_row + rows

    def whole(self) -> Block:
        """Return the rows with all of their values."""
        kept = self.digest.thinned.large_values
        if kept is not None and kept.is_whole:
            return kept.block(self.workspace.store, self.numbering)
        return self.input.block

    def above(self, floor: float = 1.0) -> Block:
        """Return the rows with their label, their best rival and the values from `floor` up. The rest may be 0."""
        kept = self.digest.thinned.large_values
        if kept is None or floor <= FLOOR:
            return self.whole()
        return kept.block(self.workspace.store, self.numbering)

    def with_label_probs(self) -> Block:
        """Return the rows with at least their label's probability."""
        kept = self.digest.thinned.label_probs
        if kept is not None:
            return kept.block(self.workspace.store, self.numbering)
        if self.source is not None and self.source.is_read:
            return self.source.block
        return self.above()

    def hard_rows(self, n_classes: int) -> tuple[Rows, np.ndarray | None]:
        """Return at least the close rows, whole, and their places in the block. Those are None for all of its rows."""
        kept = self.digest.thinned.hard_rows
        if kept is None:
            return self.whole().rows, None
        store = self.workspace.store
        places = store.get(kept.places)
        rows = kept.rows(store, n_classes)
        if rows is not None:
            return rows, places
        if not len(places):
            return self.above().rows, None  # no row will be looked at
        if self.input.description.values.are_logits:  # the other rows need no softmax
            return self.input.reader.rows(self.digest.span, store.get(kept.classes), places), places
        return self.whole().rows, None

    def ids_at(self, rows: np.ndarray) -> "pa.Table":
        """Return a table with the ids of these ascending rows of the block."""
        if self.digest.ids is not None:
            return self.digest.ids.take(rows)
        return self.input.reader.ids_at(self.digest.span, rows)

    def batches(self, extract: Extract) -> Iterator[np.ndarray]:
        """Yield the extract's records: from the digest if they were kept, and otherwise gathered now."""
        kept = self.digest.extracts.get(extract.name)
        if kept is None:
            return extract.gather(self)
        return map(self.workspace.store.get, kept)

    def keeping(self, name: str, batches: Iterable[np.ndarray]) -> OpenBlock:
        """Return this block with one more extract, if the store has room. All batches are read either way."""
        stored = [self.workspace.store.put(batch) for batch in batches]
        kept = tuple(each for each in stored if each is not None)
        if len(kept) < len(stored):
            return self
        extracts = {**self.digest.extracts, name: kept}
        return self._replace(digest=self.digest._replace(extracts=extracts))


def read_input(description: Description, workspace: Workspace, make_digest: bool = True) -> Iterator[OpenBlock]:
    """Yield the blocks of the first pass. Without `make_digest`, as for a single pass, each is a view of the input."""
    if description.schema.are_features:
        make_digest = False
    should_thin = make_digest and thinning.is_worth_thinning(description)
    levels = Levels(description.n_classes)
    with closing(InputReader(description, workspace.n_threads)) as reader:
        for span in description.block_spans(workspace.n_threads):
            reader.require_same_ids(span)
            source = description.values.block_input(reader, span)
            classes = None
            if make_digest and source.codes.looked_up:
                classes = workspace.store.put(source.codes.classes)
            thinned = Thinned()
            if should_thin:
                thinned = thinning.thin(source, levels, workspace.n_threads, workspace.store)
            yield OpenBlock(BlockDigest(span, numbering_of(description, span), classes, thinned), workspace, source)


def reopen(digest: Digest, description: Description | None) -> Iterator[OpenBlock]:
    """Yield the blocks of a later pass. Without the description, what the digest lacks raises `InputNeeded`."""
    workspace = Workspace(digest.store, digest.n_threads)
    if description is None:
        yield from (OpenBlock(block, workspace, None) for block in digest.blocks)
        return
    with closing(InputReader(description, digest.n_threads)) as reader:
        for block in digest.blocks:
            classes = None if block.classes is None else digest.store.get(block.classes)
            yield OpenBlock(block, workspace, description.values.block_input(reader, block.span, classes))
