"""Partitions that a thread or a worker reads by itself."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

from .._digest.digest import BlockDigest, Digest, OpenBlock, Workspace, read_input, reopen
from .._digest.store import Store
from .._errors import InputError
from .._features.model import Model
from .._read.description import Description


class Partition:
    """Some rows of the input, and their digest once a pass has made it. Both go with it to another worker."""

    def __init__(self, description: Description, store: Store, digest: tuple[BlockDigest, ...] = ()) -> None:
        self.description = description
        self._store = store
        self._digest = digest

    def open(self, n_threads: int, make_digest: bool = True) -> Iterator[OpenBlock]:
        """Yield the blocks: from the digest if there is one, and otherwise from the input."""
        if self._digest and not self._store.is_lost:
            return reopen(Digest(self._digest, self._store, n_threads), self.description)
        return read_input(self.description, Workspace(self._store, n_threads), make_digest)

    def blocks(self, fingerprints: list[int] | None = None) -> Iterator[OpenBlock]:
        """Yield the blocks for a task of a cluster. Files have stamps, and so need no fingerprints."""
        yield from self.open(self.description.n_threads)
        self.description.verify()

    def after(self, digests: tuple[BlockDigest, ...]) -> Partition:
        """Return the partition for the next pass, which has this digest."""
        return Partition(self.description, self._store, digests)

    def predicting(self, model: Model) -> Partition:
        return Partition(model.describe(self.description), self._store)

    def __sizeof__(self) -> int:
        """Return the bytes that Dask weighs before it moves a task."""
        return 1000 + self._store.bytes_in_memory


def size_of(description: Description) -> int:
    """Return the bytes of the values, once they are decoded. Refuse input that is not all in files."""
    for column in description.columns.values():
        if not all(part.is_file for part in column.parts):
            raise InputError(
                f"{column.name} is not a file. Pass paths for all of the input, or the engine's own collections."
            )
    return sum(math.prod(part.shape) * part.item_size for part in description.values.column.parts)


def divide(
    description: Description, count: int, new_store: Callable[[], Store], splits_row_groups: bool = True
) -> list[Partition]:
    """Return up to `count` partitions of about one size, each with a store of its own."""
    probs = description.values.column
    n_rows = len(description.span)
    borders = {0, n_rows}
    for index in range(1, count):
        row = n_rows * index // count
        offset = probs.borders[probs.index_at(row)]
        part = probs.parts[probs.index_at(row)]
        row -= (row - offset) % part.group_rows
        # A reader that starts within a row group decodes it from its start, so a border moves to one that is near.
        nearest = min(part.decoding_offsets, key=lambda start: abs(offset + start - row), default=row - offset)
        is_near = abs(offset + nearest - row) <= n_rows // count // 2
        borders.add(offset + nearest if is_near or not splits_row_groups else row)
    return [Partition(description.partition(range(*span)), new_store()) for span in pairwise(sorted(borders))]
