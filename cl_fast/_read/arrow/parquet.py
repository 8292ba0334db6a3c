"""Reads Parquet."""

import copy
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import pyarrow.parquet as pq

from ..locations import Location
from .tables import PEEK_ROWS, Batches, Table

_LEAST_BUFFER_BYTES = 4096  # for each column


class ParquetTable(Table):
    """A Parquet file, or some of its row groups."""

    location: Location
    _int96_unit = "ns"

    def __init__(self, location: Location, row_groups: Sequence[int] | None = None) -> None:
        self.name = str(location)
        self.location = location.stamped()
        with self.location.open_for_arrow() as source:
            file = pq.ParquetFile(source)
            self._groups = range(file.num_row_groups) if row_groups is None else row_groups
            group_rows = [file.metadata.row_group(group).num_rows for group in self._groups]
            self.schema = file.schema_arrow
        self.decoding_offsets = [0, *accumulate(group_rows)]
        self.n_rows = self.decoding_offsets[-1]

    def in_microseconds(self) -> ParquetTable:
        """Return a copy of the table that reads INT96 times in microseconds, which reach the year 9999."""
        table = copy.copy(self)
        table._int96_unit = "us"
        with self.location.open_for_arrow() as source:
            table.schema = pq.ParquetFile(source, coerce_int96_timestamp_unit=table._int96_unit).schema_arrow
        return table

    def value_bytes(self, column: str) -> int:
        with self.location.open_for_arrow() as source:
            metadata = pq.read_metadata(source)
        places = [place for place in range(metadata.num_columns) if metadata.schema.column(place).path == column]
        chunks = (metadata.row_group(group).column(place) for group in self._groups for place in places)
        mean_sizes = [chunk.total_uncompressed_size // max(chunk.num_values, 1) for chunk in chunks]
        return max(mean_sizes, default=0)

    def _buffer_bytes(self, batch_rows: int) -> int:
        """Return how many bytes to read at a time, for all columns together."""
        if batch_rows <= PEEK_ROWS:
            return 1 << 16
        if self.location.store:
            return 8 << 20  # each read is a request
        return 1 << 20

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        first_group = bisect_right(self.decoding_offsets, row) - 1
        position = self.decoding_offsets[first_group]
        with self.location.open_for_arrow() as source:
            file = pq.ParquetFile(
                source,
                pre_buffer=False,  # with its defaults, the reader holds whole column chunks
                buffer_size=self._buffer_bytes(size) // len(columns) + _LEAST_BUFFER_BYTES,
                coerce_int96_timestamp_unit=self._int96_unit,
            )
            for batch in file.iter_batches(size, self._groups[first_group:], columns, use_threads=len(columns) > 1):
                yield position, batch.select(columns)
                position += len(batch)
