"""Folders with superseded files beside the live ones: Delta, Iceberg and Hudi tables, and Hugging Face's caches."""

import os
from collections.abc import Callable, Iterable
from fnmatch import fnmatch
from pathlib import PurePath

from .._errors import InputError

_LIVE_FILES = {
    "Delta": "deltalake.DeltaTable(folder).to_pyarrow_dataset()",
    "Iceberg": "the table as PyIceberg reads it, table.scan().to_arrow()",
    "Hudi": "the table as Spark reads it",
}
Lister = Callable[[PurePath], list[str]]  # the names in a folder; none if there is no such folder
Exists = Callable[[PurePath], bool]


def local_names(folder: PurePath) -> list[str]:
    return os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []


def _table_format(folder: PurePath, exists: Exists, names_in: Lister) -> str | None:
    if exists(folder / "_delta_log"):
        return "Delta"
    if exists(folder / ".hoodie"):
        return "Hudi"
    return "Iceberg" if any(".metadata.json" in name for name in names_in(folder / "metadata")) else None


def require_unversioned(
    files: Iterable[PurePath], exists: Exists = os.path.exists, names_in: Lister = local_names
) -> None:
    """Refuses Parquet files that were found by listing a table whose log says which of them are live."""
    folders = {file.parent for file in files if file.suffix == ".parquet"}
    for folder in sorted({table for each in folders for table in _possible_tables(each)}):
        if kind := _table_format(folder, exists, names_in):
            raise InputError(
                f"{folder} is a table in the {kind} format, which keeps files that are superseded or deleted. "
                f"Pass {_LIVE_FILES[kind]}, or the path of each live file."
            )


def _possible_tables(folder: PurePath) -> Iterable[PurePath]:
    """Partitions are folders named key=value; above them may be one folder, such as Iceberg's `data`."""
    while "=" in folder.name:
        folder = folder.parent
    return folder, folder.parent


def without_caches(files: list[str]) -> list[str]:
    """`datasets` writes the result of each `map` and `filter` beside the data set's own files."""
    return [file for file in files if not fnmatch(os.path.basename(file), "cache-*.arrow")] or files
