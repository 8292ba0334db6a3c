"""A file on this machine, or in any store that `pyarrow.fs` opens."""

import os
import re
from typing import TYPE_CHECKING, BinaryIO, NamedTuple
from urllib.parse import quote, urlsplit

from .._csv import Csv
from .._errors import InputError
from .parts import Stamp

if TYPE_CHECKING:
    import pyarrow.fs


class File(NamedTuple):
    path: str  # in a store, without the URL's scheme, password and options
    filesystem: "pyarrow.fs.FileSystem | None" = None
    layout: Csv = Csv("")  # what the user has said of it, should it be delimited text

    @classmethod
    def of(cls, stamp: Stamp) -> File:
        return cls(stamp.path, stamp.filesystem)

    def stamp(self) -> Stamp:
        return Stamp.of(self.path, self.filesystem)

    def open(self) -> BinaryIO:
        return self.filesystem.open_input_file(self.path) if self.filesystem else open(self.path, "rb")


def is_url(text: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+.-]+:[/\\]", text))  # one letter is a Windows drive


def without_secrets(url: str) -> str:
    return re.sub(r"(?<=/)[^/]*:.*@|\?.*", "", url) if is_url(url) else url


def _for_arrow(url: str) -> str:
    """People write patterns, spaces and a key's percent signs as they would in a path. Only file: URLs are escaped."""
    url = re.sub("^s3[an]:", "s3:", url)  # Hadoop's names
    url = re.sub("^dbfs:/+(?=Volumes/)", "file:///", url)  # where Databricks mounts its files
    url = re.sub("^dbfs:/+", "file:///dbfs/", url)
    parts = urlsplit(url)
    safe = "/:@=+*%" if parts.scheme == "file" else "/:@=+*"
    return url.replace(parts.path, quote(parts.path, safe), 1) if parts.path else url


def open_url(url: str) -> tuple["pyarrow.fs.FileSystem", str]:
    """The file system, and the path in it."""
    import pyarrow.fs

    shown = without_secrets(url)
    if "://" not in url and not url.startswith(("file:", "dbfs:")):
        raise InputError(f"{shown} looks like a URL that has lost a slash. Pass it as a string, and not as a Path.")
    try:
        filesystem, path = pyarrow.fs.FileSystem.from_uri(_for_arrow(url))
    except (pyarrow.ArrowException, OSError, ImportError, ValueError) as error:
        cause = re.sub(r"\w+://\S+", lambda _: shown, str(error))  # without the password
        raise InputError(f"Cannot open {shown}: {cause}") from None
    return filesystem, path.rstrip("/") or path


def file_at(path: str) -> File:
    """From a path or a URL."""
    if not is_url(path):
        return File(os.path.expanduser(path))
    filesystem, path = open_url(path)
    return File(path, None if filesystem.type_name == "local" else filesystem)
