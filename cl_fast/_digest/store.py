"""Where a digest's arrays lie: in memory up to a budget, then in a nameless file."""

import mmap
import os
import tempfile
import threading
import weakref
from typing import IO, NamedTuple

import numpy as np

from .._read.matrices import frozen

BUDGET = 96 << 20


class Spilled(NamedTuple):
    """An array in a store's file."""

    offset: int
    length: int
    dtype: np.dtype
    path: str | None = None  # if the file has a name


Stored = np.ndarray | Spilled


def append(file: IO[bytes], array: np.ndarray) -> Spilled:
    offset = file.seek(0, os.SEEK_END)  # on Windows, mapping a file moves its position
    data = array.view(np.uint8).data
    while data:
        data = data[file.write(data) :]
    file.write(bytes(-array.nbytes % 8))  # so that the next array is aligned
    return Spilled(offset, len(array), array.dtype)


def mapped(file: IO[bytes], stored: Spilled) -> np.ndarray:
    skip = stored.offset % mmap.ALLOCATIONGRANULARITY
    size = skip + stored.length * stored.dtype.itemsize
    mapping = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ, offset=stored.offset - skip)
    return np.frombuffer(mapping, stored.dtype, stored.length, skip)


class Store:
    """Holds flat arrays, which never change. What it has no room for is left out of the digest, and derived again."""

    is_lost = False  # whether it was left behind on another machine

    def __init__(self, budget: int) -> None:
        self._budget, self.bytes_in_memory = budget, 0
        self._file: IO[bytes] | None = None
        self._unspilled: np.ndarray | None = None
        self._is_full, self._lock = False, threading.Lock()

    def __getstate__(self) -> tuple[int, int, np.ndarray | None]:
        """The file's bytes go with it, and into a new file at the same offsets."""
        with self._lock:
            size = self._file.seek(0, os.SEEK_END) if self._file else 0
        size = size if self._unspilled is None else len(self._unspilled)
        return self._budget, self.bytes_in_memory, self.get(Spilled(0, size, np.dtype(np.uint8))) if size else None

    def __setstate__(self, state: tuple[int, int, np.ndarray | None]) -> None:
        budget, bytes_in_memory, spilled = state
        Store.__init__(self, budget)
        self.bytes_in_memory = bytes_in_memory
        if spilled is not None:
            try:
                self._spill(spilled)
            except OSError:  # they stay in memory, then
                self._is_full, self._unspilled = True, spilled

    def put(self, array: np.ndarray) -> Stored | None:
        """None if the disk is full."""
        if array.nbytes <= max(self._budget - self.bytes_in_memory, 64):
            self.bytes_in_memory += array.nbytes
            return array
        with self._lock:
            try:
                return None if self._is_full else self._spill(array)
            except OSError:
                self._is_full = True
                return None

    def put_aside(self, array: np.ndarray) -> Stored | None:
        """For what is large, and is needed only until the cuts are known."""
        return self.put(array)

    def _spill(self, array: np.ndarray) -> Spilled:
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="cl_fast-", buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        return append(self._file, array)

    def get(self, stored: Stored) -> np.ndarray:
        """A read-only array. One from the file is resident only while it is in use."""
        if isinstance(stored, np.ndarray):
            return frozen(stored) if stored.flags.writeable else stored
        if self._unspilled is not None:
            return frozen(np.frombuffer(self._unspilled, stored.dtype, stored.length, stored.offset))
        assert self._file is not None
        with self._lock:  # so that the position does not move while another thread appends
            return mapped(self._file, stored)
