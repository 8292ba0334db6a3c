"""Files and folders, on this machine or in any store that `pyarrow.fs` opens.

pyarrow is imported only by what needs it, so that a local `.npy` file is read without it.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple
from urllib.parse import quote, urlsplit

from .._csv import Csv
from .._errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.fs


CHUNK_BYTES = 4 << 20
NO_CSV_OPTIONS = Csv("")  # for a file whose layout is all to be guessed


class Stamp(NamedTuple):
    """What a file looked like. Both fields are None if it was missing."""

    size: int | None
    modified: int | None  # in nanoseconds


@dataclass(frozen=True)
class Location:
    """A file or folder. A file is only ever written from start to end, which is all that an object store offers."""

    path: str  # in a store, without the URL's scheme, password and options
    store: pyarrow.fs.FileSystem | None = None  # None on this machine
    shown: str = ""  # for messages, if not the path
    _: KW_ONLY
    csv: Csv = NO_CSV_OPTIONS  # what the user has said of its layout, should it be delimited text
    stamp: Stamp | None = None  # from when it was described

    @classmethod
    def as_given(cls, text: str) -> Location:
        """Return the location of a path or a URL. A relative path stays relative."""
        if not is_url(text):
            return cls(os.path.expanduser(text))
        filesystem, path = _open_url(text)
        return cls(path) if filesystem.type_name == "local" else cls(path, filesystem)

    @classmethod
    def of(cls, target: str | os.PathLike[str] | Location) -> Location:
        """Return the absolute location of a path or a URL. Messages show it as it was given, without a password."""
        if isinstance(target, Location):
            return target
        text = os.fspath(target)
        if is_url(text):
            return replace(cls.as_given(text), shown=without_secrets(text).rstrip("/"))
        return cls(Path(text).expanduser().absolute().as_posix(), shown=text)

    def __str__(self) -> str:
        return self.shown or self.path

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.path.rstrip('/')}/{name}", self.store, f"{str(self).rstrip('/')}/{name}")

    @property
    def parent(self) -> Location:
        return Location(posixpath.dirname(self.path), self.store, posixpath.dirname(self.shown))

    @property
    def local(self) -> Path | None:
        """The path, if it is on this machine."""
        return None if self.store else Path(self.path)

    @property
    def filesystem(self) -> pyarrow.fs.FileSystem:
        """The store, or else this machine's file system."""
        import pyarrow.fs

        return self.store or pyarrow.fs.LocalFileSystem()

    def _stamp_now(self) -> Stamp:
        """Look up the file's present size and time."""
        if self.store:
            info = self.info()
            return Stamp(info.size, info.mtime_ns)
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return Stamp(None, None)
        return Stamp(status.st_size, status.st_mtime_ns)

    def stamped(self) -> Location:
        """Return this file with a stamp, and with a path that holds in any working directory."""
        if self.stamp:
            return self
        path = self.path if self.store else absolute_path(self.path)
        return replace(self, path=path, shown=str(self), stamp=self._stamp_now())

    def verify(self) -> None:
        """Refuse a file that has changed since it was stamped."""
        if self._stamp_now() != self.stamp:
            raise InputError(f"{self.path} changed while it was being read. Run again once it is complete.")

    @property
    def size(self) -> int:
        """The bytes of a file, by its stamp if it has one. A missing file has none."""
        return (self.stamp or self._stamp_now()).size or 0

    def info(self) -> pyarrow.fs.FileInfo:
        """Look up the type, size and time of what is at this path."""
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        if self.store:
            return bool(self.info().type.name != "NotFound")
        return os.path.exists(self.path)

    def is_folder(self) -> bool:
        if self.store:
            return bool(self.info().type.name == "Directory")
        return os.path.isdir(self.path)

    def contents(self, recursive: bool = False) -> list[pyarrow.fs.FileInfo]:
        """Return the files and folders in this folder. One that is missing has none."""
        import pyarrow.fs

        selector = pyarrow.fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return list(self.filesystem.get_file_info(selector))

    def names(self) -> list[str]:
        """Return the names in this folder. One that is missing has none."""
        if self.store:
            return [info.base_name for info in self.contents()]
        return os.listdir(self.path) if self.is_folder() else []

    def make_folder(self) -> None:
        """Make this folder, and those above it."""
        # On S3 a folder is there once it has a file. Making one would ask for rights to the whole bucket.
        if self.filesystem.type_name != "s3":
            self.filesystem.create_dir(self.path)

    def remove(self) -> None:
        """Remove the file, the link or the whole folder, if there is one."""
        if self.local and self.local.is_symlink():
            self.local.unlink()
        elif self.is_folder():
            self.filesystem.delete_dir(self.path)
        elif self.exists():
            self.filesystem.delete_file(self.path)

    def open(self) -> pa.NativeFile:
        """Open the file to be read from start to end."""
        return self.filesystem.open_input_stream(self.path, compression=None)

    def open_unpacked(self) -> pa.NativeFile:
        """Open the file to be read from start to end, decompressed if its suffix says so."""
        import pyarrow as pa

        if self.store:
            return self.store.open_input_stream(self.path, compression="detect")
        return pa.input_stream(self.path, compression="detect")

    def open_seekable(self) -> BinaryIO:
        """Open the file to be read at any place. On this machine that takes no pyarrow."""
        return self.open_for_arrow() if self.store else open(self.path, "rb")

    def open_for_arrow(self) -> pa.NativeFile:
        """Open the file to be read at any place by Arrow's own threads."""
        return self.filesystem.open_input_file(self.path)

    def read(self) -> bytes:
        with self.open() as stream:
            return bytes(stream.read())

    def create(self) -> pa.NativeFile:
        """Open the file to be written anew."""
        return self.filesystem.open_output_stream(self.path, compression=None)

    def flush(self) -> None:
        """Have the system write a local file to the disk. A full disk may show only now."""
        if self.local:
            with self.local.open("rb+") as file:
                os.fsync(file.fileno())


def chunks_of(stream: pa.NativeFile) -> Iterator[bytes]:
    """Yield the rest of a stream, some megabytes at a time."""
    return iter(lambda: stream.read(CHUNK_BYTES), b"")


def absolute_path(path: str | Path) -> str:
    """Return the absolute path, without "..", of the file that the system would open.

    `os.path.abspath` would strike out "link/..", which leads above the link's target. Links after the last ".." keep
    their names, since their targets may have no suffix, as in a download cache.
    """
    names = Path(path).absolute().parts
    if os.pardir not in names:
        return os.path.abspath(path)
    n_to_resolve = len(names) - names[::-1].index(os.pardir)
    return str(Path(*names[:n_to_resolve]).resolve().joinpath(*names[n_to_resolve:]))


def is_url(text: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+.-]+:[/\\]", text))  # one letter is a Windows drive


def without_secrets(text: str) -> str:
    """Return a URL without its password and options. A path stays as it is."""
    return re.sub(r"(?<=/)[^/]*:.*@|\?.*", "", text) if is_url(text) else text


def _for_arrow(url: str) -> str:
    """Return a URL as Arrow takes it.

    People write patterns, spaces and a key's percent signs as they would in a path. Only file: URLs come escaped.
    """
    url = re.sub("^s3[an]:", "s3:", url)  # Hadoop's names
    url = re.sub("^dbfs:/+(?=Volumes/)", "file:///", url)  # where Databricks mounts its files
    url = re.sub("^dbfs:/+", "file:///dbfs/", url)
    parts = urlsplit(url)
    safe = "/:@=+*%" if parts.scheme == "file" else "/:@=+*"
    return url.replace(parts.path, quote(parts.path, safe), count=1)


def _open_url(url: str) -> tuple[pyarrow.fs.FileSystem, str]:
    """Return the file system of a URL, and the path in it."""
    import pyarrow.fs

    shown = without_secrets(url)
    if "://" not in url and not url.startswith(("file:", "dbfs:")):
        raise InputError(f"{shown} looks like a URL that has lost a slash. Pass it as a string, and not as a Path.")
    try:
        filesystem, path = pyarrow.fs.FileSystem.from_uri(_for_arrow(url))
    except (pyarrow.ArrowException, OSError, ImportError, ValueError) as error:
        cause = re.sub(r"\w+://\S+", lambda _: shown, str(error))  # without the password
        raise InputError(f"Cannot open {shown}: {cause}") from None
    return filesystem, path.rstrip("/") or path  # the root keeps its slash
