"""Copies each shard of a table, in the format that suits it."""

import posixpath
from collections.abc import Sequence

import pyarrow as pa

from .._read.arrow.tables import PartitionTable, Table, partition_keys_in
from .._read.arrow.text import TextTable
from .._read.locations import Location
from .editor import Editor
from .job import Job
from .pandas_index import RangeIndex, indexes_to_add
from .parquet import ParquetCopy
from .paths import file_of
from .text import TextCopy


def _lost_keys(table: Table, name: str, dataset_schema: pa.Schema | None) -> dict[str, pa.Scalar]:
    """Return the partition keys of a `pyarrow.dataset` that other readers would not find in the copy's path."""
    if dataset_schema is None or not isinstance(table, PartitionTable):
        return {}
    in_path = partition_keys_in(name.split("/")[:-1])
    lost = {key: value for key, value in table.keys.items() if key not in in_path}
    return {key: pa.scalar(value, dataset_schema.field(key).type) for key, value in lost.items()}


class TableCopies:
    """The copies of all shards. What cannot be copied is refused here, before anything is written."""

    def __init__(
        self,
        tables: Sequence[Table],
        names: Sequence[str],
        job: Job,
        drops_rows: bool,
        dataset_schema: pa.Schema | None,
    ) -> None:
        files = list(map(file_of, tables))
        indexes: Sequence[RangeIndex | None] = [None for _ in files]
        if drops_rows:  # pandas would number the rest anew
            indexes = indexes_to_add([(file.schema, file.n_rows) for file in files])
        self._copies: dict[str, TextCopy | ParquetCopy] = {}
        for table, file, name, index in zip(tables, files, names, indexes, strict=True):
            if isinstance(file, TextTable):
                self._copies[name] = TextCopy(file, job)
            else:
                self._copies[name] = ParquetCopy(file, job, index, _lost_keys(table, name, dataset_schema))

    def write(self, editor: Editor, folder: Location) -> int:
        """Write the copies, and return how many rows they have."""
        n_written = 0
        for name, copy in self._copies.items():
            (folder / posixpath.dirname(name)).make_folder()
            n_written += copy.write(editor, folder / name)
            if copy.table.location:
                copy.table.location.verify()
        return n_written
