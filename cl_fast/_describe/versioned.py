"""Folders with superseded files beside the live ones: tables with a log, and Hugging Face's caches."""

import os
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path, PurePath, PurePosixPath
from typing import TYPE_CHECKING

from .._errors import InputError
from .._read.locations import Location

if TYPE_CHECKING:
    import pyarrow.fs

# What to pass in place of the folder, for each format.
_LIVE_FILES = {
    "Delta": "deltalake.DeltaTable(folder).to_pyarrow_dataset()",
    "Iceberg": "the table as PyIceberg reads it, table.scan().to_arrow()",
    "Hudi": "the table as Spark reads it",
    "Spark streaming": "the DataFrame that spark.read gives for the folder",
    "Databricks commit": "the DataFrame that spark.read gives for the folder",
}
_LOG_FOLDERS = {"_delta_log": "Delta", ".hoodie": "Hudi", "_spark_metadata": "Spark streaming"}


def _access_errors(folder: Location) -> tuple[type[Exception], ...]:
    """Return the errors that tell of a folder that may not be read, as those above the data can be."""
    if not folder.store:
        return (OSError,)
    import pyarrow as pa

    return OSError, pa.ArrowException


def _names_in(folder: Location) -> list[str]:
    """Return the names in a folder, or none if it may not be read."""
    with suppress(*_access_errors(folder)):
        return folder.names()
    return []


def _table_format(folder: PurePath, store: pyarrow.fs.FileSystem | None) -> str | None:
    """Return the name of the format whose log the folder holds, if any."""
    for name, kind in _LOG_FOLDERS.items():
        log = Location(str(folder / name), store)
        with suppress(*_access_errors(log)):
            if log.exists():
                return kind
    metadata = _names_in(Location(str(folder / "metadata"), store))
    return "Iceberg" if any(".metadata.json" in name for name in metadata) else None


def require_unversioned(paths: Iterable[str], store: pyarrow.fs.FileSystem | None = None) -> None:
    """Refuse files that were found by listing a table whose log says which of them are live."""
    files = (PurePosixPath(path) if store else Path(path).absolute() for path in paths)
    shards = [file for file in files if file.suffix == ".parquet" or file.name.startswith("part-")]
    if not shards:
        return
    folders = {shard.parent for shard in shards}
    for table in sorted({table for folder in folders for table in _possible_tables(folder)}):
        if kind := _table_format(table, store):
            raise _versioned_error(table, kind)
    first = min(shards).parent  # each folder of such a table has the mark
    if any(name.startswith("_committed_") for name in _names_in(Location(str(first), store))):
        raise _versioned_error(first, "Databricks commit")


def _versioned_error(folder: PurePath, kind: str) -> InputError:
    return InputError(
        f"{folder} is a table in the {kind} format, which keeps files that are superseded or deleted. "
        f"Pass {_LIVE_FILES[kind]}, or the path of each live file."
    )


def _possible_tables(folder: PurePath) -> Iterable[PurePath]:
    """Return the folders that could be the root of a table with shards in this folder."""
    # Partitions are folders named key=value. Above them may be one more folder, such as Iceberg's `data`.
    while "=" in folder.name:
        folder = folder.parent
    return folder, folder.parent


def without_caches(files: list[str]) -> list[str]:
    """Leave out what `datasets` writes for each `map` and `filter`, unless there are no other files."""
    own = [file for file in files if not fnmatch(os.path.basename(file), "cache-*.arrow")]
    return own if own else files
