"""Lists the files that a URL stands for: a file, a folder, or a pattern."""

import glob
import re
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePath, PurePosixPath
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow.fs import FileSystem

from .._errors import InputError
from .._read.locations import Location
from .._read.parts import thread_map
from .versioned import require_unversioned

if TYPE_CHECKING:
    from .files import Chooser


def _files_that_may_match(filesystem: FileSystem, pattern: tuple[str, ...]) -> list[str]:
    """Return the files that match a pattern's names up to its first "**", and all under the folders that do.

    One level is listed at a time, so that only those folders are gone through. A bucket can hold billions of files.
    """
    fixed = list(takewhile(lambda name: not re.search(r"[*\[]", name), pattern))
    folders = [str(PurePosixPath(*fixed)) if fixed else ""]
    files = []
    for name in takewhile(lambda name: name != "**", pattern[len(fixed) :]):
        listings = thread_map(lambda folder: Location(folder, filesystem).contents(), folders)
        matches = [info for listing in listings for info in listing if fnmatchcase(info.base_name, name)]
        files += [info.path for info in matches if info.is_file]
        folders = [info.path for info in matches if not info.is_file]
    listings = thread_map(lambda folder: Location(folder, filesystem).contents(recursive=True), folders)
    return files + [info.path for listing in listings for info in listing if info.is_file]


def find(filesystem: FileSystem, path: str, shown: str, in_folder: Chooser) -> set[str]:
    """Return the files that a path or a pattern stands for. `in_folder` chooses among all files under a folder."""
    try:
        if filesystem.get_file_info(path).is_file:
            return {path}
        listing = list(map(PurePosixPath, _files_that_may_match(filesystem, PurePosixPath(path).parts)))
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot list {shown}: {error}") from None
    pattern = re.compile(glob.translate(str(PurePosixPath(path)), recursive=True, seps="/"))
    found = set()
    folders: dict[PurePath, list[PurePath]] = {}
    for file in listing:
        if pattern.match(str(file)):
            found.add(str(file))
        elif folder := next((each for each in file.parents if pattern.match(str(each))), None):
            folders.setdefault(folder, []).append(file)
    for match, files in folders.items():
        found.update(in_folder(match, files))
    if not found:
        raise InputError(f"No file matches {shown}.")
    require_unversioned(found, filesystem)
    return found
