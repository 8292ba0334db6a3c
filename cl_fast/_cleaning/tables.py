"""Copies each shard of a table, in the format that suits it."""

import os
import posixpath
from collections.abc import Sequence

from .._errors import InputError
from .._read.arrow.parquet import ParquetTable
from .._read.arrow.tables import PartitionTable, Table
from .._read.arrow.text import TextTable
from .._results.location import Location
from .editor import Editor, Roles
from .parquet import copy_to_parquet
from .text import copy_text


def _file_names(tables: Sequence[Table]) -> list[str]:
    """Shards keep their names, and their folders such as year=2024."""
    paths = [os.path.abspath(table.stamp.path).replace(os.sep, "/") for table in tables if table.stamp]
    if len(set(paths)) < len(tables):
        return ["data.parquet"] if len(tables) == 1 else [f"part-{index:05}.parquet" for index in range(len(tables))]
    root = posixpath.commonpath(list(map(posixpath.dirname, paths)))
    while "=" in posixpath.basename(root):
        root = posixpath.dirname(root)
    names = [posixpath.relpath(path, root) for path in paths]
    keeps_format = [isinstance(table, ParquetTable | TextTable) for table in tables]
    return [
        name if keeps else f"{posixpath.splitext(name)[0]}.parquet"
        for name, keeps in zip(names, keeps_format, strict=True)
    ]


def copy_tables(tables: Sequence[Table], roles: Roles, editor: Editor, folder: Location) -> None:
    files = [table.file if isinstance(table, PartitionTable) else table for table in tables]
    for table, name in zip(files, _file_names(files), strict=True):
        if table.n_rows and (keys := [each for each in roles if each and each not in table.schema.names]):
            raise InputError(f"{keys[0]!r} is in the folder names of {table.name}. Cleaning needs it as a column.")
        (folder / posixpath.dirname(name)).make_folder()
        if isinstance(table, TextTable):
            copy_text(table, roles, editor, folder / name)
        else:
            copy_to_parquet(table, roles, editor, folder / name)
        if table.stamp:
            table.stamp.verify()
