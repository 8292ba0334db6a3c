"""A file or folder, on this machine or in any store that `pyarrow.fs` opens."""

import io
import os
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.fs
import xxhash

from .._read.files import is_url, open_url, without_secrets

CHUNK_BYTES = 4 << 20


class SavedFile(NamedTuple):
    name: str  # within the result's folder
    size: int
    checksum: str


class _ChecksumWriter(io.RawIOBase):
    def __init__(self, stream: pa.NativeFile) -> None:
        self.stream, self.checksum = stream, xxhash.xxh3_64()

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self.stream.tell())

    def write(self, data: bytes | memoryview) -> int:  # type: ignore[override]
        self.checksum.update(data)
        return int(self.stream.write(data))


@dataclass(frozen=True)
class Location:
    """Files are only ever read or written from start to end, which is all that an object store offers."""

    filesystem: pyarrow.fs.FileSystem
    path: str
    shown: str  # for messages, so without a URL's password

    @classmethod
    def of(cls, target: str | os.PathLike[str] | Location) -> Location:
        if isinstance(target, Location):
            return target
        text = os.fspath(target)
        if not is_url(text):
            return cls(pyarrow.fs.LocalFileSystem(), Path(text).expanduser().absolute().as_posix(), text)
        return cls(*open_url(text), without_secrets(text).rstrip("/"))

    def __str__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> Location:
        return Location(self.filesystem, f"{self.path.rstrip('/')}/{name}", f"{self.shown.rstrip('/')}/{name}")

    @property
    def parent(self) -> Location:
        return Location(self.filesystem, posixpath.dirname(self.path), posixpath.dirname(self.shown))

    @property
    def local(self) -> Path | None:
        return Path(self.path) if isinstance(self.filesystem, pyarrow.fs.LocalFileSystem) else None

    def info(self) -> pyarrow.fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info().type != pyarrow.fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self.info().type == pyarrow.fs.FileType.Directory)

    def contents(self, recursive: bool = False) -> list[pyarrow.fs.FileInfo]:
        return list(self.filesystem.get_file_info(pyarrow.fs.FileSelector(self.path, True, recursive)))

    def make_folder(self) -> None:
        """On S3 a folder is there once it has a file. Making one would ask for rights to the whole bucket."""
        if self.filesystem.type_name != "s3":
            self.filesystem.create_dir(self.path)

    def remove(self) -> None:
        if self.local and self.local.is_symlink():
            self.local.unlink()
        elif self.is_folder():
            self.filesystem.delete_dir(self.path)
        elif self.exists():
            self.filesystem.delete_file(self.path)

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_stream(self.path, compression=None)

    def read(self) -> bytes:
        with self.open() as stream:
            return bytes(stream.read())

    def create(self) -> pa.NativeFile:
        return self.filesystem.open_output_stream(self.path, compression=None)

    def write_file(self, name: str, fill: Callable[[io.RawIOBase], object]) -> SavedFile:
        """Makes a file in this folder, and has `fill` write it."""
        with (self / name).create() as stream:
            writer = _ChecksumWriter(stream)
            fill(writer)
            size = writer.tell()
        if self.local:
            with open(self.local / name, "rb+") as file:
                os.fsync(file.fileno())  # a full disk may show only now
        return SavedFile(name, size, writer.checksum.hexdigest())


def chunks_of(stream: pa.NativeFile) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK_BYTES), b"")
