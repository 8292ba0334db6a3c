"""A loaded result's own copy of its files."""

import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from .._read.locations import chunks_of

if TYPE_CHECKING:
    import pyarrow.parquet as pq

MEMORY_BYTES = 64 << 20


class _Span(io.RawIOBase):
    """Some bytes of a larger file, as a file."""

    def __init__(self, read_at: Callable[[int, int], bytes], span: range) -> None:
        self._read_at = read_at
        self._span = span
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: len(self._span)}
        self._position = origins[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        wanted = self._span[self._position :]
        if size >= 0:
            wanted = wanted[:size]
        self._position += len(wanted)
        return self._read_at(wanted.start, len(wanted))


class Snapshot:
    """The files of a result, in memory or in a nameless file. The folder is then free to be saved over."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES, prefix="cl_fast-")  # noqa: SIM115
        self._lock = threading.Lock()
        self.spans: dict[str, range] = {}  # where each file's bytes lie
        weakref.finalize(self, self._file.close)

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        """Keep a copy of a file, under its name."""
        start = self._file.seek(0, os.SEEK_END)
        for chunk in chunks:
            self._file.write(chunk)
        self.spans[name] = range(start, self._file.tell())

    def _read_at(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def open(self, name: str) -> io.RawIOBase:
        return _Span(self._read_at, self.spans[name])

    def chunks(self, name: str) -> Iterator[bytes]:
        """Yield a file's bytes, some megabytes at a time."""
        return chunks_of(self.open(name))

    def read(self, name: str) -> bytearray:
        data = bytearray()
        for chunk in self.chunks(name):
            data += chunk
        return data

    def parquet(self, name: str) -> pq.ParquetFile:
        """Open one of the files as Parquet."""
        import pyarrow.parquet as pq  # slow to import, and an audit does not need it

        return pq.ParquetFile(self.open(name), pre_buffer=False)

    def table(self, name: str) -> pa.Table:
        """Read the whole of a Parquet file."""
        return self.parquet(name).read(use_threads=False)  # Arrow's threads would wait for the GIL

    def __getstate__(self) -> dict[str, bytearray]:
        return {name: self.read(name) for name in self.spans}

    def __setstate__(self, files: dict[str, bytes]) -> None:
        Snapshot.__init__(self)
        for name, data in files.items():
            self.add(name, [data])
