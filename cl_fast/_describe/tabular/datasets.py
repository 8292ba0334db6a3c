"""Opens the files of a `pyarrow.dataset`."""

import pyarrow.dataset as ds
import pyarrow.fs

from ..._errors import InputError
from ..._read.arrow.frames import FrameTable
from ..._read.arrow.ipc import IpcTable
from ..._read.arrow.parquet import ParquetTable
from ..._read.arrow.tables import PartitionTable, Table
from ..._read.arrow.values import reading
from ..._read.locations import Location
from ..._read.parts import thread_map
from ..versioned import require_unversioned, without_caches


def tables_of(dataset: ds.Dataset) -> list[Table]:
    """Return a table for each file of a dataset, in its order. They are read through its file system."""
    if isinstance(dataset, ds.InMemoryDataset):
        return [FrameTable(dataset.to_table(), "the dataset")]
    if not isinstance(dataset, ds.FileSystemDataset | ds.UnionDataset):
        raise InputError(f"A {type(dataset).__name__} cannot be read file by file. Pass its to_table().")
    try:
        fragments = list(dataset.get_fragments())
    except ValueError as error:
        raise InputError("The dataset has a filter, which would move row numbers. Write it out first.") from error
    if not fragments:
        raise InputError("The dataset has no files.")
    filesystem = fragments[0].filesystem
    if filesystem is None:
        raise InputError("The dataset reads from open files or buffers. Pass paths, or dataset.to_table().")
    store = None if isinstance(filesystem, pyarrow.fs.LocalFileSystem) else filesystem
    live = set(without_caches([fragment.path for fragment in fragments]))
    if not _is_delta_lake(store):  # whose own file system comes with the live files alone
        require_unversioned(live, store)

    def table_of(fragment: ds.FileFragment) -> Table:
        keys = ds.get_partition_keys(fragment.partition_expression)
        return PartitionTable(_open_fragment(fragment, store), keys)

    return thread_map(table_of, [fragment for fragment in fragments if fragment.path in live])


def _is_delta_lake(store: pyarrow.fs.FileSystem | None) -> bool:
    """Return whether a file system is one that the package deltalake has made."""
    handler = getattr(store, "handler", None)
    return "deltalake" in type(handler).__module__


def _open_fragment(fragment: ds.FileFragment, store: pyarrow.fs.FileSystem | None) -> Table:
    """Open a dataset's Parquet or Arrow IPC file. Refuse any other."""
    file = Location(fragment.path, store)
    with reading(fragment.path):
        if isinstance(fragment, ds.ParquetFileFragment):
            return ParquetTable(file, [group.id for group in fragment.row_groups])
        if fragment.format.default_extname == "arrow":
            return IpcTable(file)
    raise InputError(f"{fragment.path}: a dataset must be Parquet or Arrow IPC. Pass text files by path.")
