"""Where a digest's arrays lie: in memory up to a budget, then in a nameless file."""

import mmap
import os
import tempfile
import threading
import weakref
from typing import IO, NamedTuple

import numpy as np

from .._read.matrices import frozen

BUDGET = 96 << 20  # bytes in memory
TINY_BYTES = 64  # an array of this size stays in memory even past the budget; an empty one could not be mapped


class Spilled(NamedTuple):
    """An array in a store's file."""

    offset: int
    length: int
    dtype: np.dtype
    path: str | None = None  # if the file has a name


Stored = np.ndarray | Spilled


class _PickledStore(NamedTuple):
    budget: int
    bytes_in_memory: int
    file_bytes: np.ndarray | None


def filled_parts(buffers: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the first `counts[thread]` items of each thread's buffer, as one flat array."""
    return np.concatenate([buffer[:count] for buffer, count in zip(buffers, counts, strict=True)])


def append(file: IO[bytes], array: np.ndarray) -> Spilled:
    """Write a flat array at the end of a file, and return where it lies."""
    offset = file.seek(0, os.SEEK_END)  # on Windows, mapping a file moves its position
    data = array.view(np.uint8).data
    while data:  # an unbuffered file may take only a part
        data = data[file.write(data) :]
    file.write(bytes(-array.nbytes % 8))  # so that the next array is aligned
    return Spilled(offset, len(array), array.dtype)


def mapped(file: IO[bytes], stored: Spilled) -> np.ndarray:
    """Return a read-only mapping of an array in a file."""
    skip = stored.offset % mmap.ALLOCATIONGRANULARITY
    size = skip + stored.length * stored.dtype.itemsize
    mapping = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ, offset=stored.offset - skip)
    return np.frombuffer(mapping, stored.dtype, stored.length, skip)


class Store:
    """Holds flat arrays, which never change. What it has no room for is left out of the digest, and derived again."""

    is_lost = False  # whether it was left behind on another machine

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.bytes_in_memory = 0
        self._file: IO[bytes] | None = None
        self._unspilled: np.ndarray | None = None  # the file's bytes, if they came by pickle and found no room on disk
        self._is_full = False
        self._lock = threading.Lock()

    def __getstate__(self) -> _PickledStore:
        """Return the state with the file's bytes, which go into a new file at the same offsets."""
        with self._lock:
            size = self._file.seek(0, os.SEEK_END) if self._file else 0
        if self._unspilled is not None:
            size = len(self._unspilled)
        file_bytes = self.get(Spilled(0, size, np.dtype(np.uint8))) if size else None
        return _PickledStore(self._budget, self.bytes_in_memory, file_bytes)

    def __setstate__(self, state: _PickledStore) -> None:
        Store.__init__(self, state.budget)
        self.bytes_in_memory = state.bytes_in_memory
        if state.file_bytes is not None:
            try:
                self._spill(state.file_bytes)
            except OSError:
                self._is_full = True
                self._unspilled = state.file_bytes

    def put(self, array: np.ndarray) -> Stored | None:
        """Keep an array, and return what `get` takes to give it back. Return None if the disk is full."""
        if array.nbytes <= max(self._budget - self.bytes_in_memory, TINY_BYTES):
            self.bytes_in_memory += array.nbytes
            return array
        with self._lock:
            if self._is_full:
                return None
            try:
                return self._spill(array)
            except OSError:
                self._is_full = True
                return None

    def put_aside(self, array: np.ndarray) -> Stored | None:
        """Keep an array that is large, and is needed only until the cuts are known. A subclass may put it elsewhere."""
        return self.put(array)

    def _spill(self, array: np.ndarray) -> Spilled:
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="cl_fast-", buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        return append(self._file, array)

    def get(self, stored: Stored) -> np.ndarray:
        """Return a stored array, read-only. One from the file is resident only while it is in use."""
        if isinstance(stored, np.ndarray):
            return frozen(stored) if stored.flags.writeable else stored
        if self._unspilled is not None:
            return frozen(np.frombuffer(self._unspilled, stored.dtype, stored.length, stored.offset))
        assert self._file is not None
        with self._lock:  # so that the position does not move while another thread appends
            return mapped(self._file, stored)
