"""Writes the files of a result, each from start to end."""

import io
from collections.abc import Buffer, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import xxhash

from .._read import npy
from .._read.locations import Location


class SavedFile(NamedTuple):
    """A file of a result, as the summary lists it."""

    name: str  # within the result's folder
    size: int
    checksum: str


class _ChecksumWriter(io.RawIOBase):
    """Passes bytes on to a stream, and keeps their checksum."""

    def __init__(self, stream: pa.NativeFile) -> None:
        self.stream = stream
        self.checksum = xxhash.xxh3_64()

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self.stream.tell())

    def write(self, data: Buffer) -> int:
        self.checksum.update(data)
        return int(self.stream.write(data))


def write_file(folder: Location, name: str, fill: Callable[[io.RawIOBase], object]) -> SavedFile:
    """Make a file in a folder, and have `fill` write it."""
    file = folder / name
    with file.create() as stream:
        writer = _ChecksumWriter(stream)
        fill(writer)
        size = writer.tell()
    file.flush()
    return SavedFile(name, size, writer.checksum.hexdigest())


def write_behind[Item](write: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Write items in another thread, each while the next is made. So two are in memory at a time."""
    with ThreadPoolExecutor(1) as pool:
        writing: Future[object] = pool.submit(lambda: None)  # the first item has nothing to wait for
        for item in items:
            writing.result()
            writing = pool.submit(write, item)
        writing.result()


def _encoding_options(schema: pa.Schema) -> dict[str, object]:
    """Return the options of a Parquet writer that encode and compress only the columns that gain by it."""
    if any(map(pa.types.is_nested, schema.types)):  # as previews are, which shrink a lot
        return {}
    repeating = [name for name in schema.names if name.endswith("_label") or name in ("tag", "problem")]
    # Floats and shuffled row numbers shrink by a third, at four times the time.
    numeric = {field.name for field in schema if pa.types.is_primitive(field.type)}
    uncompressed = numeric - {*repeating, "id"}
    codecs = {name: "none" if name in uncompressed else "snappy" for name in schema.names}
    return {"use_dictionary": repeating, "compression": codecs}


def write_parquet(folder: Location, name: str, tables: Iterable[pa.Table]) -> SavedFile:
    """Write one or more tables of the same schema as a Parquet file."""
    import pyarrow.parquet as pq  # slow to import, and only saving needs it

    def fill(file: io.RawIOBase) -> None:
        remaining = iter(tables)
        first = next(remaining)
        with pq.ParquetWriter(file, first.schema, **_encoding_options(first.schema)) as writer:
            # Nothing else may hold the first table, or it would stay in memory to the end.
            remaining = chain(iter([first]), remaining)
            del first
            write_behind(writer.write_table, filter(len, remaining))  # Spark warns of an empty row group

    return write_file(folder, name, fill)


def write_npy(
    folder: Location, name: str, dtype: type, shape: tuple[int, ...], pieces: Iterable[bytes | memoryview]
) -> SavedFile:
    """Write a `.npy` file from the bytes of its values, which come in pieces and row by row."""

    def fill(file: io.RawIOBase) -> None:
        npy.write_header(file, dtype, shape)
        file.writelines(pieces)

    return write_file(folder, name, fill)
