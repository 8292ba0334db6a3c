"""Folders with superseded files beside the live ones: tables with a log, and Hugging Face's caches."""

import os
from collections.abc import Callable, Iterable
from fnmatch import fnmatch
from pathlib import PurePath

from .._errors import InputError

_LIVE_FILES = {
    "Delta": "deltalake.DeltaTable(folder).to_pyarrow_dataset()",
    "Iceberg": "the table as PyIceberg reads it, table.scan().to_arrow()",
    "Hudi": "the table as Spark reads it",
    "Spark streaming": "the DataFrame that spark.read gives for the folder",
    "Databricks commit": "the DataFrame that spark.read gives for the folder",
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
    if exists(folder / "_spark_metadata"):
        return "Spark streaming"
    return "Iceberg" if any(".metadata.json" in name for name in names_in(folder / "metadata")) else None


def require_unversioned(
    files: Iterable[PurePath], exists: Exists = os.path.exists, names_in: Lister = local_names
) -> None:
    """Refuses files that were found by listing a table whose log says which of them are live."""
    files = [file for file in files if file.suffix == ".parquet" or file.name.startswith("part-")]
    for folder in sorted({table for each in {file.parent for file in files} for table in _possible_tables(each)}):
        if kind := _table_format(folder, exists, names_in):
            raise _versioned_error(folder, kind)
    if files and any(name.startswith("_committed_") for name in names_in(min(files).parent)):  # each folder has one
        raise _versioned_error(min(files).parent, "Databricks commit")


def _versioned_error(folder: PurePath, kind: str) -> InputError:
    return InputError(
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
