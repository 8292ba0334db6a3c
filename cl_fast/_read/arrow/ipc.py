"""Reads Arrow IPC files and streams."""

import mmap
from bisect import bisect_right
from itertools import accumulate

import pyarrow as pa

from .. import arrays
from ..locations import Location
from .tables import Batches, Table


class IpcTable(Table):
    """A local file is mapped, and uncompressed values are used where they lie."""

    location: Location

    def __init__(self, location: Location) -> None:
        self.name = str(location)
        self.location = location.stamped()
        with self.location.open_for_arrow() as source:
            self._is_file, self._size = source.read(6) == b"ARROW1", source.size()
            source.seek(0)
            self.schema = (pa.ipc.open_file if self._is_file else pa.ipc.open_stream)(source).schema
        self.needs_decoding = location.store is not None or not self._lies_in_place()
        # The format does not record how many rows it has, so the cheapest column is read.
        narrow = min(self.schema, key=lambda field: pa.types.is_nested(field.type))
        self.batch_offsets, self.n_rows = [0], 0
        self.batch_offsets = [0, *accumulate(len(batch) for _, batch in self.batches([narrow.name], 0, 1 << 62))]
        self.n_rows = self.batch_offsets[-1]

    def _lies_in_place(self) -> bool:
        with pa.memory_map(self.location.path) as file:
            whole = file.read_buffer()
        reader = (pa.ipc.open_file if self._is_file else pa.ipc.open_stream)(whole)
        batches = map(reader.get_batch, range(reader.num_record_batches)) if self._is_file else reader
        columns: list[pa.Array] = next((batch.columns for batch in batches if len(batch)), [])
        return all(
            0 <= data.address - whole.address < whole.size for each in columns for data in each.buffers() if data
        )

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        # Choosing fields saves decompressing the others, but copies those that are chosen.
        chosen = [self.schema.get_field_index(name) for name in columns if self.needs_decoding]
        options = pa.ipc.IpcReadOptions(included_fields=chosen)
        with self.location.open_seekable() as file:
            mapping = None if self.location.store else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            source = file if mapping is None else pa.BufferReader(pa.py_buffer(mapping))
            first = bisect_right(self.batch_offsets, row) - 1 if self._is_file else 0
            if self._is_file:
                reader = pa.ipc.open_file(source, options=options)
                batches = map(reader.get_batch, range(first, reader.num_record_batches))
            else:
                batches = pa.ipc.open_stream(source, options=options)
            position = dropped = self.batch_offsets[first]
            for batch in batches:
                for start in range(0, max(len(batch), 1), size):
                    piece = batch[start : start + size].select(columns)
                    if mapping and (position + len(piece) - dropped) * self._size > arrays.RESIDENT_BYTES * self.n_rows:
                        arrays.drop_pages(mapping)
                        dropped = position
                    yield position, piece
                    position += len(piece)
