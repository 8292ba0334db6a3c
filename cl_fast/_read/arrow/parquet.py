"""Reads Parquet."""

import copy
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import pyarrow.parquet as pq

from ..locations import Location
from .tables import PEEK_ROWS, Batches, Table


class ParquetTable(Table):
    location: Location
    _int96_unit = "ns"

    def __init__(self, location: Location, row_groups: Sequence[int] | None = None) -> None:
        self.name = str(location)
        self.location = location.stamped()
        with self.location.open_for_arrow() as source:
            file = pq.ParquetFile(source)
            self._groups = range(file.num_row_groups) if row_groups is None else row_groups
            self.decoding_offsets = [0, *accumulate(file.metadata.row_group(index).num_rows for index in self._groups)]
            self.n_rows, self.schema = self.decoding_offsets[-1], file.schema_arrow

    def in_microseconds(self) -> ParquetTable:
        """The same, with its INT96 times in a unit that reaches the year 9999."""
        table = copy.copy(self)
        with self.location.open_for_arrow() as source:
            table._int96_unit, table.schema = (
                "us",
                pq.ParquetFile(source, coerce_int96_timestamp_unit="us").schema_arrow,
            )
        return table

    def value_bytes(self, column: str) -> int:
        with self.location.open_for_arrow() as source:
            metadata = pq.read_metadata(source)
        places = [place for place in range(metadata.num_columns) if metadata.schema.column(place).path == column]
        chunks = (metadata.row_group(group).column(place) for group in self._groups for place in places)
        stored = [chunk.total_uncompressed_size // max(chunk.num_values, 1) for chunk in chunks]
        return max(stored, default=0)

    def _buffer_bytes(self, batch_rows: int) -> int:
        """Each read from a store is a request, so those are large, unless only a few rows are wanted."""
        if batch_rows <= PEEK_ROWS:
            return 1 << 16
        return 8 << 20 if self.location.store else 1 << 20

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        first = bisect_right(self.decoding_offsets, row) - 1
        position = self.decoding_offsets[first]
        with self.location.open_for_arrow() as source:
            # With its defaults, the reader holds whole column chunks.
            buffer = self._buffer_bytes(size) // len(columns) + 4096
            file = pq.ParquetFile(
                source, pre_buffer=False, buffer_size=buffer, coerce_int96_timestamp_unit=self._int96_unit
            )
            for batch in file.iter_batches(size, self._groups[first:], columns, use_threads=len(columns) > 1):
                yield position, batch.select(columns)
                position += len(batch)
