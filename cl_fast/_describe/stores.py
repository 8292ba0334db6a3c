"""Lists the files that a URL stands for: a file, a folder, or a pattern."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePath, PurePosixPath

import pyarrow as pa
import pyarrow.fs
from pyarrow.fs import FileSystem

from .._errors import InputError
from .._read.parts import thread_map
from .versioned import require_unversioned


def _listing(filesystem: FileSystem, folder: str, recursive: bool) -> list[pyarrow.fs.FileInfo]:
    return list(filesystem.get_file_info(pyarrow.fs.FileSelector(folder, allow_not_found=True, recursive=recursive)))


def _files_that_may_match(filesystem: FileSystem, pattern: tuple[str, ...]) -> list[str]:
    """List one level at a time, so that only the folders that match are gone through. A bucket can hold billions."""
    n_fixed = next((at for at, name in enumerate(pattern) if re.search(r"[*\[]", name)), len(pattern))
    folders = [str(PurePosixPath(*pattern[:n_fixed])) if n_fixed else ""]
    files = []
    for name in takewhile(lambda name: name != "**", pattern[n_fixed:]):
        listings = thread_map(lambda folder: _listing(filesystem, folder, recursive=False), folders)
        matches = [info for listing in listings for info in listing if fnmatchcase(info.base_name, name)]
        files += [info.path for info in matches if info.is_file]
        folders = [info.path for info in matches if not info.is_file]
    listings = thread_map(lambda folder: _listing(filesystem, folder, recursive=True), folders)
    return files + [info.path for listing in listings for info in listing if info.is_file]


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """As `glob` does: a star stays within a name and passes over hidden ones, and two stand for any folders."""
    if not parts or not pattern:
        return parts == pattern
    if pattern[0] == "**":
        goes_deeper = not parts[0].startswith(".") and (len(parts) == len(pattern) == 1 or _matches(parts[1:], pattern))
        return goes_deeper or _matches(parts, pattern[1:])
    is_hidden = parts[0].startswith(".") and not pattern[0].startswith(".")
    return not is_hidden and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def find(
    filesystem: FileSystem, path: str, shown: str, in_folder: Callable[[PurePath, list[PurePath]], list[str]]
) -> set[str]:
    """`in_folder` chooses among all files under a folder."""
    try:
        if filesystem.get_file_info(path).is_file:
            return {path}
        listing = list(map(PurePosixPath, _files_that_may_match(filesystem, PurePosixPath(path).parts)))
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot list {shown}: {error}") from None
    pattern, found, folders = PurePosixPath(path).parts, set(), dict[PurePath, list[PurePath]]()
    for file in listing:
        if _matches(file.parts, pattern):
            found.add(str(file))
        elif folder := next((each for each in file.parents if _matches(each.parts, pattern)), None):
            folders.setdefault(folder, []).append(file)
    found |= {file for folder, files in folders.items() for file in in_folder(folder, files)}
    if not found:
        raise InputError(f"No file matches {shown}.")
    require_live(found, filesystem)
    return found


def require_live(paths: Collection[str], filesystem: FileSystem) -> None:
    """`require_unversioned`, in a store."""

    def exists(path: PurePath) -> bool:
        with suppress(OSError, pa.ArrowException):  # the folders above may be closed to the reader
            return bool(filesystem.get_file_info(str(path)).type != pyarrow.fs.FileType.NotFound)
        return False

    def names_in(folder: PurePath) -> list[str]:
        with suppress(OSError, pa.ArrowException):
            return [info.base_name for info in _listing(filesystem, str(folder), recursive=False)]
        return []

    require_unversioned(map(PurePosixPath, paths), exists, names_in)
