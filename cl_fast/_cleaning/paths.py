"""Where the data's files lie, and what their copies are called."""

import glob
import posixpath
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from .._describe.formats import SUFFIXES
from .._errors import InputError
from .._read.arrow.parquet import ParquetTable
from .._read.arrow.tables import PartitionTable, Table, partition_keys_in
from .._read.arrow.text import TextTable
from .._read.locations import Location, absolute_path


def _absolute(location: Location) -> PurePosixPath:
    """Return a location's absolute path, in which links keep their names."""
    if location.store:
        return PurePosixPath(location.path)
    return PurePosixPath(Path(absolute_path(location.path)).as_posix())


def _path_of(table: Table) -> PurePosixPath:
    assert table.location
    return _absolute(table.location)


def file_of(table: Table) -> Table:
    """Return a shard without the columns that its path gives."""
    return table.file if isinstance(table, PartitionTable) else table


def _is_pattern(given: Location) -> bool:
    return glob.has_magic(given.path) and not given.exists()


def _folder_named_by(given: Location) -> PurePosixPath:
    """Return the folder that was given, the one that a file is in, or the one that a pattern starts from."""
    path = _absolute(given)
    if _is_pattern(given):
        return PurePosixPath(*takewhile(lambda part: not glob.has_magic(part), path.parts))
    return path if given.is_folder() else path.parent


def _common_folder(folders: Sequence[PurePosixPath]) -> PurePosixPath:
    return PurePosixPath(posixpath.commonpath(folders))


def _folder_of_dataset(tables: Sequence[Table]) -> PurePosixPath:
    """Return the folder of a `pyarrow.dataset`, above those that give it a column."""
    root = _common_folder([_path_of(table).parent for table in tables])
    keys = {key for table in tables for key in table.partition_keys}
    while keys.intersection(partition_keys_in([root.name])):
        root = root.parent
    return root


def _as_written(name: str, table: Table) -> str:
    """Return a name with the suffix of the format that a table's copy has."""
    if isinstance(file_of(table), ParquetTable | TextTable):
        return name
    stem, suffix = posixpath.splitext(name)
    if suffix.lower() in SUFFIXES:
        return f"{stem}.parquet"
    return f"{name}.parquet"


def names_of_copies(tables: Sequence[Table], given: Sequence[Location]) -> list[str]:
    """Return a distinct path in the copy for each shard.

    Shards keep their names, and their folders below what was `given`. So a folder such as year=2024 gives the copy a
    column only if it gave the data one.
    """
    if not all(table.location for table in tables):
        return ["data.parquet"]
    folders = [_folder_named_by(each) for each in given]
    root = _common_folder(folders) if folders else _folder_of_dataset(tables)
    names = [_as_written(str(_path_of(table).relative_to(root)), table) for table in tables]
    uses = Counter(name.lower() for name in names)  # the copy's disk may ignore case
    for index, name in enumerate(names):
        if uses[name.lower()] > 1:
            stem, dot, suffixes = posixpath.basename(name).partition(".")
            names[index] = posixpath.join(posixpath.dirname(name), f"{stem}-{index:06}{dot}{suffixes}")
    return names


def _would_match(path: PurePosixPath, pattern: PurePosixPath) -> bool:
    """Return whether a pattern matches a path or one of its folders, hidden or not."""
    return any(each.full_match(pattern) for each in (path, *path.parents))


def _real(location: Location) -> PurePosixPath:
    """Return a location's absolute path, with all links followed."""
    return PurePosixPath(location.local.resolve().as_posix() if location.local else location.path)


def _inside_error(out: Location) -> InputError:
    return InputError(f"{out} is inside the data, so the copy would be read as part of it. Choose another.")


def require_outside_paths(out: Location, names: Sequence[str], given: Sequence[Location]) -> None:
    """Refuse a folder in which the given folders or patterns would find copies with these names."""
    real_out = _real(out)
    for each in given:
        if each.filesystem.type_name != out.filesystem.type_name:
            continue
        real = _real(each)
        is_matched = _is_pattern(each) and any(_would_match(real_out / name, real) for name in names)
        if is_matched or real_out.is_relative_to(real):
            raise _inside_error(out)


def require_outside_table(out: Location, shards: Sequence[Location]) -> None:
    """Refuse a folder within one that holds nothing but the shards, as that is likely to be read as a whole."""
    if not shards or shards[0].filesystem.type_name != out.filesystem.type_name:
        return
    real_out = _real(out)
    parents = {each.parent.path for each in shards}
    real_folders = {path: _real(Location(path, out.store)) for path in parents}
    files = {real_folders[each.parent.path] / posixpath.basename(each.path) for each in shards}
    root = _common_folder(list(real_folders.values()))
    is_table = len(files) > 1 or Location(str(root / "_SUCCESS"), out.store).exists()  # as Spark marks one
    if not (is_table and real_out.is_relative_to(root)):
        return
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(root)}
    if any("=" not in folder.name for folder in folders - {root}):  # a table's folders are its partitions
        return
    expected = {*files, *folders, real_out, *real_out.parents}
    for folder in sorted(folders):
        names = Location(str(folder), out.store).names()
        if any(name[0] not in "._" and folder / name not in expected for name in names):
            return
    raise _inside_error(out)
