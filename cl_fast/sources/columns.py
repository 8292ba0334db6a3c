"""A column is a run of parts, such as shards, each of which can read a range of its rows."""

import copy
import math
import mmap
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError

RESIDENT_BYTES = 64 << 20  # of one mapping, before its pages are handed back
BATCH_BYTES = 16 << 20  # of labels or ids that are read at once
FAULT_BYTES = 4 << 20  # the most that one page fault maps


class Shard(NamedTuple):
    name: str
    rows: range


class Part:
    name: str  # for messages
    shape: tuple[int, ...]
    item_size = 8
    costly = False  # reading decodes or copies, so smaller blocks are better and reading twice is dear
    bytes_in_memory = 0
    from_text = False
    is_file = False  # another process can open it
    stored: int | None = None  # values stored in a row of a sparse matrix, on average

    def read(self, start: int, stop: int) -> Any:
        """A NumPy array, an Arrow array or a SciPy matrix."""
        raise NotImplementedError

    @property
    def row_bytes(self) -> int:
        """About how much memory a row takes once it is read."""
        return self.item_size * math.prod(self.shape[1:])

    def seams(self) -> Sequence[int]:
        """Rows that a read cannot cross without a copy."""
        return ()

    def close(self) -> None:
        """Lets go of files and pages. The part can be read again."""

    def verify(self) -> None:
        """Refuses a file that has changed since it was opened."""


class Stamp:
    """What a file looked like when it was opened."""

    def __init__(self, path: str, filesystem: Any = None) -> None:
        self.path, self.filesystem = path, filesystem
        self._state = self._look()

    def _look(self) -> tuple[Any, ...] | None:
        if self.filesystem is not None:
            info = self.filesystem.get_file_info(self.path)
            return info.size, info.mtime_ns
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        return status.st_size, status.st_mtime_ns

    def verify(self) -> None:
        if self._look() != self._state:
            raise InputError(f"{self.path} changed while it was being read. Run again once it is complete.")


def drop_pages(mapping: mmap.mmap, start: int = 0, stop: int | None = None) -> None:
    """Takes pages of a shared mapping out of the resident set. They stay in the system's cache."""
    if hasattr(mmap, "MADV_DONTNEED"):
        start = max(start, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        mapping.madvise(mmap.MADV_DONTNEED, start, min(stop or len(mapping), len(mapping)) - start)


class ArrayPart(Part):
    """A NumPy array, perhaps a memory map."""

    def __init__(self, array: np.ndarray, name: str) -> None:
        self.name, self.shape, self.item_size = name, array.shape, array.itemsize
        self.costly = not (array.flags.c_contiguous and array.dtype.isnative)
        self._array, self._last = np.asarray(array), (0, 0)
        self._mapping = self._stamp = None
        root = array
        while isinstance(root.base, np.ndarray):
            root = root.base
        if not isinstance(root, np.memmap) or not isinstance(root.base, mmap.mmap):
            self.bytes_in_memory = array.nbytes
            return
        self._stamp = Stamp(str(root.filename)) if root.filename else None
        if root.mode != "c" and root.nbytes > RESIDENT_BYTES:  # dropping private pages would undo the user's changes
            self._mapping = root.base

    def read(self, start: int, stop: int) -> np.ndarray:
        self.verify()
        self.close()
        self._last = start, stop
        piece = self._array[start:stop]
        if self._mapping is None or piece.flags.c_contiguous:
            return piece
        # Scattered values, as in Fortran order, each bring in their neighbours: copy a few at a time.
        gathered, axis = np.empty_like(piece), int(np.argmax(np.abs(piece.strides)))
        step = RESIDENT_BYTES // min(abs(piece.strides[axis]) + 1, FAULT_BYTES) + 1
        source, target = piece.swapaxes(0, axis), gathered.swapaxes(0, axis)
        for first in range(0, len(source), step):
            target[first : first + step] = source[first : first + step]
            self._drop(source[first : first + step])
        return gathered

    def _drop(self, piece: np.ndarray) -> None:
        if self._mapping is not None and piece.size:
            origin = np.frombuffer(self._mapping, np.uint8).ctypes.data
            low, high = np.lib.array_utils.byte_bounds(piece)
            drop_pages(self._mapping, low - origin - FAULT_BYTES, high - origin + FAULT_BYTES)

    def close(self) -> None:
        if self._mapping is not None:
            self._drop(self._array[slice(*self._last)])

    def verify(self) -> None:
        if self._stamp:
            self._stamp.verify()


class SlicedPart(Part):
    """Anything else that can be sliced by row: a Zarr, HDF5 or SciPy array, or a tensor."""

    costly = True

    def __init__(self, array: Any, name: str, shape: tuple[int, ...], stored: int | None = None) -> None:
        self.name, self.shape, self.stored, self._array = name, shape, stored, array

    def read(self, start: int, stop: int) -> Any:
        piece = self._array[start:stop]
        if hasattr(piece, "detach"):  # NumPy has no view of a tensor with gradients, or in bfloat16
            piece = piece.detach().cpu()
            return (piece.float() if "bfloat16" in str(piece.dtype) else piece).numpy()
        return piece if hasattr(piece, "indptr") else np.asarray(piece)


class Column:
    def __init__(self, parts: Sequence[Part], headings: Sequence[str] = ()) -> None:
        self.parts = [part for part in parts if part.shape[0]] or list(parts[:1])
        self.headings = headings  # the names of its table columns
        self.borders = [0, *accumulate(part.shape[0] for part in self.parts)]
        first = self.parts[0]
        self.shape = (self.borders[-1], *first.shape[1:])
        self.name = first.name if len(parts) == 1 else f"{first.name} and {len(parts) - 1} more"
        self._open = first
        for part in self.parts:
            if part.shape[1:] != first.shape[1:]:
                raise InputError(
                    f"The shards differ in width: {first.name} has shape {first.shape}, {part.name} has {part.shape}."
                )

    def index_at(self, row: int) -> int:
        return min(bisect_right(self.borders, row), len(self.parts)) - 1

    def where(self, row: int) -> str:
        """The row's place, for a message."""
        index = self.index_at(row)
        name = self.parts[index].name
        return name if self.shape[0] == self.parts[index].shape[0] else f"{name}, its row {row - self.borders[index]}"

    def batches(self, start: int, stop: int, most_bytes: float = BATCH_BYTES) -> Iterator[Any]:
        """The rows, in pieces that each lie within one part."""
        while start < stop:
            index = self.index_at(start)
            part, offset, end = self.parts[index], self.borders[index], min(stop, self.borders[index + 1])
            if part is not self._open:
                self.close()
                self._open = part
            end = int(min(end, start + 1 + most_bytes / max(part.row_bytes, 1)))
            yield part.read(start - offset, end - offset)
            start = end

    def read(self, start: int, stop: int) -> list[Any]:
        """The rows, one piece from each part that has some."""
        # A mapping holds a file open, and one block of probabilities can span thousands of shards of top classes.
        pieces = enumerate(self.batches(start, stop, math.inf))
        return [piece.copy() if index and isinstance(piece, np.ndarray) else piece for index, piece in pieces]

    @property
    def shards(self) -> list[Shard]:
        """Its files, if it has several."""
        spans = zip(self.parts, pairwise(self.borders), strict=True)
        return [Shard(part.name, range(*span)) for part, span in spans if part.is_file and len(self.parts) > 1]

    def portion(self, start: int, stop: int) -> "Column":
        """The same column, knowing only the parts that hold these rows."""
        first, last = self.index_at(start), self.index_at(stop - 1)
        column = copy.copy(self)
        column.parts, column.borders = self.parts[first : last + 1], self.borders[first : last + 2]
        column._open = column.parts[0]
        return column

    def close(self) -> None:
        self._open.close()

    def verify(self) -> None:
        for part in self.parts:
            part.verify()
