"""Partitions of files that the workers open themselves."""

import math
from collections.abc import Iterator
from itertools import pairwise

from .._digest.digest import BlockDigest, Digest, OpenBlock, Workspace, read_input, reopen
from .._digest.store import Store
from .._errors import InputError
from .._read.description import Description


class FilePartition:
    """Some rows of the files, and their digest once a pass has made it. Both go with it to another worker."""

    def __init__(self, description: Description, store: Store, digest: Digest | None = None) -> None:
        self.description, self._store, self._digest = description, store, digest

    def blocks(self, fingerprints: list[int] | None = None) -> Iterator[OpenBlock]:
        """Files have stamps, and need no fingerprints."""
        if self._digest:
            yield from reopen(self._digest, self.description)
        else:
            yield from read_input(self.description, Workspace(self._store, self.description.n_threads))
        self.description.verify()

    def after(self, digests: tuple[BlockDigest, ...]) -> "FilePartition":
        return FilePartition(self.description, self._store, Digest(digests, self._store, self.description.n_threads))

    def __sizeof__(self) -> int:
        """Dask weighs this before it moves a task."""
        return 1000 + self._store.bytes_in_memory


def size_of(description: Description) -> int:
    """The bytes of the probabilities, once they are decoded. Refuses input that is not all in files."""
    for column in description.columns.values():
        if not all(part.is_file for part in column.parts):
            raise InputError(f"{column.name} is not a file. Pass paths for all of the input, or for none of it.")
    return sum(math.prod(part.shape) * part.item_size for part in description.probs.parts)


def divide(description: Description, count: int, budget: int) -> list[FilePartition]:
    """Up to `count` partitions of about one size. Each keeps `budget` bytes of its digest in memory."""
    probs, n_rows = description.probs, len(description.span)
    borders = {0, n_rows}
    for index in range(1, count):
        row = n_rows * index // count
        offset, part = probs.borders[probs.index_at(row)], probs.parts[probs.index_at(row)]
        # A reader that starts within a row group decodes it from its start, so a border moves to one that is near.
        nearest = min(part.decoding_offsets, key=lambda start: abs(offset + start - row), default=row - offset)
        borders.add(offset + nearest if abs(offset + nearest - row) <= n_rows // count // 2 else row)
    return [FilePartition(description.partition(range(*span)), Store(budget)) for span in pairwise(sorted(borders))]
