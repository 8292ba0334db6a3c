"""Reads Arrow IPC files and streams."""

import mmap
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

import pyarrow as pa

from .. import arrays
from ..locations import Location
from .tables import Batches, Table

_FILE_MAGIC = b"ARROW1"  # which a stream lacks
_ANY_ROWS = 1 << 62  # as the size of a batch: each comes whole, as it is stored


class IpcTable(Table):
    """An Arrow IPC file or stream. A local one is mapped, and uncompressed values are used where they lie."""

    location: Location

    def __init__(self, location: Location) -> None:
        self.name = str(location)
        self.location = location.stamped()
        with self.location.open_for_arrow() as source:
            self._is_stream = source.read(len(_FILE_MAGIC)) != _FILE_MAGIC
            self._file_bytes = source.size()
            source.seek(0)
            reader = pa.ipc.open_stream(source) if self._is_stream else pa.ipc.open_file(source)
            self.schema = reader.schema
        self.needs_decoding = location.store is not None or not self._lies_in_place()

        # The format does not record how many rows it has, so the cheapest column is read. `batches` needs a start.
        self.batch_offsets = [0]
        self.n_rows = 0
        cheapest = min(self.schema, key=lambda field: pa.types.is_nested(field.type))
        batch_rows = [len(batch) for _, batch in self.batches([cheapest.name], 0, _ANY_ROWS)]
        self.batch_offsets = [0, *accumulate(batch_rows)]
        self.n_rows = self.batch_offsets[-1]

    def _stored_batches(
        self, source: pa.NativeFile | pa.Buffer, first: int = 0, options: pa.ipc.IpcReadOptions | None = None
    ) -> Iterable[pa.RecordBatch]:
        """Return the batches as they were written, from number `first` on. In a stream, that must be 0."""
        if self._is_stream:
            return pa.ipc.open_stream(source, options=options)
        reader = pa.ipc.open_file(source, options=options)
        return map(reader.get_batch, range(first, reader.num_record_batches))

    def _lies_in_place(self) -> bool:
        """Return whether the first batch with any rows points into the mapped file, as it does unless compressed."""
        with pa.memory_map(self.location.path) as file:
            whole = file.read_buffer()
        columns: list[pa.Array] = next((batch.columns for batch in self._stored_batches(whole) if len(batch)), [])
        buffers = [buffer for column in columns for buffer in column.buffers() if buffer]
        return all(0 <= buffer.address - whole.address < whole.size for buffer in buffers)

    def _exceed_resident_bytes(self, n_rows: int) -> bool:
        """Return whether so many rows of the mean size take more of the mapped file than may stay in memory."""
        return n_rows * self._file_bytes > arrays.RESIDENT_BYTES * self.n_rows

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        options = None
        if self.needs_decoding:  # choosing fields saves decompressing the others, but copies those that are chosen
            options = pa.ipc.IpcReadOptions(included_fields=[self.schema.get_field_index(name) for name in columns])
        first = 0 if self._is_stream else bisect_right(self.batch_offsets, row) - 1
        position = self.batch_offsets[first]
        first_resident_row = position
        with self.location.open_seekable() as file:
            mapping = None if self.location.store else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            source = file if mapping is None else pa.BufferReader(pa.py_buffer(mapping))
            for batch in self._stored_batches(source, first, options):
                for start in range(0, max(len(batch), 1), size):  # an empty batch too, to be counted
                    piece = batch[start : start + size].select(columns)
                    if mapping and self._exceed_resident_bytes(position + len(piece) - first_resident_row):
                        arrays.drop_pages(mapping)
                        first_resident_row = position
                    yield position, piece
                    position += len(piece)
