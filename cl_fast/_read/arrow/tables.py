"""The interface of a table in any format, and the columns that a partitioned table has in its paths."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol
from urllib.parse import unquote

import pyarrow as pa

from ..._errors import InputError
from ..locations import Location
from .layouts import TextLayout

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
PEEK_ROWS = 256  # that are read to learn what a column holds

type Batches = Iterator[tuple[int, pa.RecordBatch]]  # each with the number of its first row


class Table(Protocol):
    """Named columns that can be read in batches. A format sets the first three, and those defaults that differ."""

    name: str  # for messages
    schema: pa.Schema
    n_rows: int
    location: Location | None = None  # with a stamp, if it is a file
    batch_offsets: Sequence[int] = ()  # rows that a read cannot cross without a copy
    decoding_offsets: Sequence[int] = ()  # rows at which decoding can start, if not at any
    needs_decoding: bool = True
    from_text: bool = False
    decimal_comma: bool = False  # in its text, where that is read as numbers. Labels and ids stay as they are
    has_header: bool = True
    layout: TextLayout | None = None  # if it is text
    n_blank_rows: int = 0  # past `n_rows`; they are rows only if the other input has as many more
    id_column: str | None = None  # if its format has one
    partition_keys: Collection[str] = ()  # columns that are read off the path

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        """Yield these columns in batches of about `size` rows. The first batch starts at `row` or before."""
        ...

    def value_bytes(self, column: str) -> int:
        """Return the mean size of a value in the part of the file where they are longest, or 0 if it is not known."""
        return 0


class PartitionTable(Table):
    """A file of a partitioned table, with the columns that its path gives."""

    def __init__(self, file: Table, keys: Mapping[str, object]) -> None:
        self.file = file
        self.keys = {key: value for key, value in keys.items() if key not in file.schema.names}
        self.name = file.name
        self.n_rows = file.n_rows
        self.location = file.location
        self.batch_offsets = file.batch_offsets
        self.decoding_offsets = file.decoding_offsets
        self.needs_decoding = file.needs_decoding
        self.partition_keys = list(self.keys)
        key_fields = [pa.field(key, pa.scalar(value).type) for key, value in self.keys.items()]
        self.schema = pa.schema([*file.schema, *key_fields], file.schema.metadata)

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        if len(columns) > 1 and not self.keys.keys().isdisjoint(columns):
            raise InputError(f"{self.name}: a partition key cannot be one of the probability columns.")
        if columns[0] not in self.keys:
            return self.file.batches(columns, row, size)
        batch = pa.record_batch([pa.repeat(self.keys[columns[0]], size)], columns)
        return ((start, batch) for start in range(row, self.n_rows, size))

    def value_bytes(self, column: str) -> int:
        return self.file.value_bytes(column)


def partition_keys_in(folders: Iterable[str]) -> dict[str, str | None]:
    """Return the columns and values that Hive's names for folders give, as label=cat does.

    `pyarrow.dataset` can do this too, but it imports pandas, which is slow.
    """
    keys = {}
    for folder in folders:
        if "=" in folder:
            key, value = map(unquote, folder.split("=", 1))
            keys[key] = None if value == HIVE_NULL else value
    return keys
