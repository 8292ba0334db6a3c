"""A column is a run of parts, such as shards, each of which can be opened to read ranges of its rows."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from .._errors import InputError
from .locations import Location

if TYPE_CHECKING:
    from .arrow.layouts import TextLayout

BATCH_BYTES = 16 << 20  # of ids or text that are read at once
NULLS = ("", "null", "NULL", "None", "nan", "NaN", "NA", "N/A", "n/a", "#N/A")  # as text files spell them
REQUESTS = 16  # that are made of a store at once
type Piece = Any  # some rows: a NumPy array, an Arrow array, a SciPy CSR matrix or `Planes`


def thread_map[Item, Answer](function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """Return a function's answer for each item, in order. Threads overlap calls that mostly wait, as for a store."""
    if len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(REQUESTS) as pool:
        return list(pool.map(function, items))


class RowReader(Protocol):
    """An open part. Ranges are mostly asked for in ascending order, so it may keep its place between them."""

    def read(self, start: int, stop: int) -> Piece:
        """Return the rows from `start` up to `stop`, counted within the part."""

    def close(self) -> None:
        """Release the files and the mapped pages that the reader holds."""
        return None


class Part(NamedTuple):
    """An array, or a column of one table. It is small to pickle if it is a file."""

    name: str  # for messages
    shape: tuple[int, ...]
    open: Callable[[], RowReader]
    item_size: int = 8
    needs_decoding: bool = False  # or a copy; smaller blocks are then better, and reading twice is dear
    bytes_in_memory: int = 0
    from_text: bool = False
    is_file: bool = False  # another process can open it
    location: Location | None = None  # of the file that it is read from, with a stamp
    values_per_row: int | None = None  # stored in a sparse matrix, on average
    batch_offsets: Sequence[int] = ()  # rows that a read cannot cross without a copy
    decoding_offsets: Sequence[int] = ()  # rows at which decoding can start, if not at any
    measure_row: Callable[[], int] | None = None  # gives the bytes of a value, where they have no fixed size
    sources: tuple[Part, ...] = ()  # what it is computed from
    form: str = ""  # what was guessed of its file, in words for the summary
    layout: TextLayout | None = None  # if its file is text
    group_rows: int = 1  # if it is read in whole groups, such as images, the rows of each
    is_planar: bool = False  # its pieces are `Planes`

    @property
    def locations(self) -> list[Location]:
        """The files that it is read or computed from."""
        if self.location:
            return [self.location]
        return [location for source in self.sources for location in source.locations]

    @property
    def is_shareable(self) -> bool:
        """Whether several threads may read it. Nothing says so of another library's arrays."""
        if self.sources:
            return all(source.is_shareable for source in self.sources)
        return bool(self.is_file or self.bytes_in_memory or self.location)

    @property
    def row_bytes(self) -> int:
        """The bytes that one row takes, and at least 1."""
        if self.measure_row:
            return max(self.measure_row(), 1)
        return max(self.item_size * math.prod(self.shape[1:]), 1)


class Shard(NamedTuple):
    """One of a column's files, and the column's rows that it holds."""

    name: str
    rows: range


class Column(NamedTuple):
    """The parts that make up one input, such as the labels, in order."""

    name: str
    shape: tuple[int, ...]
    parts: tuple[Part, ...]
    borders: tuple[int, ...]  # where each part starts, and the last one ends
    headings: tuple[str, ...]  # the names of its table columns
    by_group: bool = False  # it has a value for each sentence, say, and not for each token

    @classmethod
    def of(cls, parts: Sequence[Part], headings: Sequence[str] = ()) -> Column:
        """Join parts into a column, without those that are empty. Refuse parts that differ in width."""
        if len(parts) == 1:
            part = parts[0]
            return cls(part.name, part.shape, (part,), (0, part.shape[0]), tuple(headings))
        filled = tuple(part for part in parts if part.shape[0])
        if not filled:
            filled = (parts[0],)
        first = filled[0]
        borders = (0, *accumulate(part.shape[0] for part in filled))
        for part in filled:
            if part.shape[1:] != first.shape[1:]:
                raise InputError(
                    f"The shards differ in width: {first.name} has shape {first.shape}, {part.name} has {part.shape}."
                )
        name = f"{first.name} and {len(parts) - 1} more"
        return cls(name, (borders[-1], *first.shape[1:]), filled, borders, tuple(headings))

    def index_at(self, row: int) -> int:
        """Return the index of the part that holds a row, or of the nearest part if none does."""
        return min(max(bisect_right(self.borders, row), 1), len(self.parts)) - 1

    def where(self, row: int) -> str:
        """Return the name of the part that holds a row, for a message. Among several, add the row's number there."""
        index = self.index_at(row)
        part = self.parts[index]
        if part.shape[0] == self.shape[0]:
            return part.name
        return f"{part.name}, its row {row - self.borders[index]}"

    @property
    def shards(self) -> list[Shard]:
        """The files of a column that has several parts."""
        if len(self.parts) == 1:
            return []
        spans = zip(self.parts, pairwise(self.borders), strict=True)
        return [Shard(part.name, range(*span)) for part, span in spans if part.is_file]

    def partition(self, span: range) -> Column:
        """Return the same column with only the parts that hold these rows."""
        first = self.index_at(span.start)
        last = self.index_at(span.stop - 1)
        return self._replace(parts=self.parts[first : last + 1], borders=self.borders[first : last + 2])

    def peek(self, start: int, count: int) -> Piece:
        """Return up to `count` rows from `start` on, as far as they lie in one part."""
        reader = ColumnReader(self)
        try:
            return next(reader.batches(range(start, min(start + count, self.shape[0])), math.inf))
        finally:
            reader.close()


class ColumnReader:
    """Reads ranges of a column's rows, with one part open at a time."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self._index = -1  # of the open part
        self._reader: RowReader | None = None

    def batches(self, span: range, most_bytes: float = BATCH_BYTES) -> Iterator[Piece]:
        """Yield a range of rows, in pieces that each lie within one part and take about `most_bytes` at most."""
        column = self.column
        start = span.start
        while start < span.stop:
            index = column.index_at(start)
            part = column.parts[index]
            offset = column.borders[index]
            if self._reader is None or index != self._index:
                self.close()
                self._reader = part.open()
                self._index = index
            if part.location and not part.location.store:  # in a store it is a request, so only the last pass checks
                part.location.verify()
            stop = int(min(span.stop, column.borders[index + 1], start + 1 + most_bytes / part.row_bytes))
            yield self._reader.read(start - offset, stop - offset)
            start = stop

    def read(self, span: range) -> Piece:
        """Return a range of rows in one piece."""
        # All but the first are copied: a mapping holds a file open, and a block can span thousands of small shards.
        pieces = [np.array(piece) if index else piece for index, piece in enumerate(self.batches(span, math.inf))]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def close(self) -> None:
        if self._reader is not None:
            self._reader.close()
            self._reader = None
