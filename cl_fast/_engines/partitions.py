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
        self.description, self._store, self._digest = description, store, digest

    def open(self, n_threads: int, make_digest: bool = True) -> Iterator[OpenBlock]:
        if self._digest and not self._store.is_lost:
            return reopen(Digest(self._digest, self._store, n_threads), self.description)
        return read_input(self.description, Workspace(self._store, n_threads), make_digest)

    def blocks(self, fingerprints: list[int] | None = None) -> Iterator[OpenBlock]:
        """As a task of a cluster reads them. Files have stamps, and need no fingerprints."""
        yield from self.open(self.description.n_threads)
        self.description.verify()

    def after(self, digests: tuple[BlockDigest, ...]) -> Partition:
        return Partition(self.description, self._store, digests)

    def predicting(self, model: Model) -> Partition:
        return Partition(model.describe(self.description), self._store)

    def __sizeof__(self) -> int:
        """Dask weighs this before it moves a task."""
        return 1000 + self._store.bytes_in_memory


def size_of(description: Description) -> int:
    """The bytes of the probabilities, once they are decoded. Refuses input that is not all in files."""
    for column in description.columns.values():
        if not all(part.is_file for part in column.parts):
            raise InputError(
                f"{column.name} is not a file. Pass paths for all of the input, or the engine's own collections."
            )
    return sum(math.prod(part.shape) * part.item_size for part in description.values.column.parts)


def divide(
    description: Description, count: int, new_store: Callable[[], Store], splits_row_groups: bool = True
) -> list[Partition]:
    """Up to `count` partitions of about one size."""
    probs, n_rows = description.values.column, len(description.span)
    borders = {0, n_rows}
    for index in range(1, count):
        row = n_rows * index // count
        offset, part = probs.borders[probs.index_at(row)], probs.parts[probs.index_at(row)]
        row -= (row - offset) % part.group_rows
        # A reader that starts within a row group decodes it from its start, so a border moves to one that is near.
        nearest = min(part.decoding_offsets, key=lambda start: abs(offset + start - row), default=row - offset)
        is_near = abs(offset + nearest - row) <= n_rows // count // 2
        borders.add(offset + nearest if is_near or not splits_row_groups else row)
    return [Partition(description.partition(range(*span)), new_store()) for span in pairwise(sorted(borders))]
