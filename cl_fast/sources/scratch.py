"""Keeps what one pass derived from a block for the next: in memory up to a budget, then in a nameless file."""

import mmap
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import IO, Any

import numpy as np

BUDGET = 96 << 20


class Scratch:
    """Only ever a cache: what cannot be kept, as on a full disk, is derived again."""

    def __init__(self, budget: int) -> None:
        self._budget = self._room = budget
        self._kept: dict[Hashable, list[Any]] = {}
        self._buffers: dict[Hashable, np.ndarray] = {}
        self._file: IO[bytes] | None = None
        self._full = False
        self.lock = threading.Lock()
        self.notes: dict[Hashable, Any] = {}  # what a pass carries from block to block to save work

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, (self._budget,)

    def buffer(self, lanes: int, size: int, dtype: np.dtype) -> np.ndarray:
        """Working space of at least this size. Used again and again, it costs no page faults."""
        buffer = self._buffers.get((lanes, dtype))
        if buffer is None or buffer.shape[1] < size:
            buffer = self._buffers[lanes, dtype] = np.empty((lanes, size), dtype)
        return buffer

    def has(self, key: Hashable) -> bool:
        return key in self._kept

    def recall(self, key: Hashable, derive: Callable[[], Iterable[np.ndarray]]) -> Iterator[np.ndarray]:
        """The flat read-only arrays kept under `key`, or else those of `derive`."""
        if key in self._kept:
            return map(self._load, self._kept[key])
        return self.keep(key, derive())

    def keep(self, key: Hashable, arrays: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        kept = []
        for array in arrays:
            kept.append(self._store(array))
            yield array
        if not any(item is None for item in kept):
            self._kept[key] = kept

    def _store(self, array: np.ndarray) -> Any:
        if array.nbytes <= max(self._room, 64):
            self._room -= array.nbytes
            return array
        if self._full:
            return None
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="cl_fast-", buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            offset, data = self._file.tell(), array.view(np.uint8).data
            while data:
                data = data[self._file.write(data) :]
            self._file.write(bytes(-array.nbytes % 8))
        except OSError:
            self._full = True
            return None
        return offset, len(array), array.dtype

    def _load(self, item: Any) -> np.ndarray:
        if isinstance(item, np.ndarray):
            return item
        assert self._file is not None
        offset, count, dtype = item
        skip = offset % mmap.ALLOCATIONGRANULARITY
        size = skip + count * dtype.itemsize
        mapping = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=offset - skip)
        return np.frombuffer(mapping, dtype, count, skip)
