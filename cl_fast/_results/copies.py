"""A loaded result's own copy of its files."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from .location import CHUNK_BYTES

if TYPE_CHECKING:
    import pyarrow.parquet as pq

MEMORY_BYTES = 64 << 20


class Copies:
    """The files of a result, in memory or in a nameless file. The folder is then free to be saved over."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES, prefix="cl_fast-")  # noqa: SIM115
        self._lock = threading.Lock()
        self.spans: dict[str, range] = {}
        weakref.finalize(self, self._file.close)

    def add(self, name: str, chunks: Iterator[bytes]) -> None:
        start = self._file.seek(0, os.SEEK_END)
        for chunk in chunks:
            self._file.write(chunk)
        self.spans[name] = range(start, self._file.tell())

    def chunks(self, name: str) -> Iterator[bytes]:
        span = self.spans[name]
        for start in span[::CHUNK_BYTES]:
            with self._lock:
                self._file.seek(start)
                chunk = self._file.read(min(CHUNK_BYTES, span.stop - start))
            yield chunk

    def read(self, name: str) -> bytearray:
        data = bytearray()
        for chunk in self.chunks(name):
            data += chunk
        return data

    def parquet(self, name: str) -> "pq.ParquetFile":
        import pyarrow.parquet as pq  # slow to import, and an audit does not need it

        return pq.ParquetFile(pa.BufferReader(self.read(name)))

    def table(self, name: str) -> pa.Table:
        return self.parquet(name).read()

    def __getstate__(self) -> dict[str, bytearray]:
        return {name: self.read(name) for name in self.spans}

    def __setstate__(self, files: dict[str, bytes]) -> None:
        Copies.__init__(self)
        for name, data in files.items():
            self.add(name, iter([data]))
