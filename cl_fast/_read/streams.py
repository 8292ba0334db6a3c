"""Reads arrays in the `.npy` format that cannot be mapped: in a store, or in an `.npz` archive."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import IO
from zipfile import ZipFile

import numpy as np

from .locations import Location
from .npy import NpyHeader, read_header, refusing_damage, require_array
from .parts import Part, RowReader

type Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@contextmanager
def _open_member(file: Location, name: str) -> Iterator[IO[bytes]]:
    """Yield the stream of one file within a zip archive."""
    with file.open_seekable() as stream, ZipFile(stream) as archive, archive.open(name) as member:
        yield member


class _StreamReader(RowReader):
    """Reads rows by seeking in one open stream. An array in Fortran order is read whole."""

    def __init__(self, name: str, opener: Opener, header: NpyHeader) -> None:
        self._name = name
        self._header = header
        self._whole = None
        self._files = ExitStack()
        with refusing_damage(name):
            self._stream = self._files.enter_context(opener())
            if header.by_column:  # every block would have to go through the whole file
                self._whole = np.lib.format.read_array(self._stream)

    def read(self, start: int, stop: int) -> np.ndarray:
        if self._whole is not None:
            return self._whole[start:stop]
        header = self._header
        with refusing_damage(self._name):
            self._stream.seek(header.offset + start * header.row_bytes)
            values = np.frombuffer(self._stream.read((stop - start) * header.row_bytes), header.dtype)
            return values.reshape(stop - start, *header.shape[1:])

    def close(self) -> None:
        self._files.close()


def _stream_part(file: Location, opener: Opener, size: int) -> Part:
    """Return the part for the array in a stream of `size` bytes, which `opener` opens anew for each reader."""
    name = str(file)
    with refusing_damage(name), opener() as stream:
        header = read_header(stream)
    require_array(name, header, size)
    reader = partial(_StreamReader, name, opener, header)
    return Part(
        name, header.shape, reader, item_size=header.dtype.itemsize, needs_decoding=True, is_file=True, location=file
    )


def stored_part(file: Location) -> Part:
    """Open a `.npy` file in a store."""
    file = file.stamped()
    return _stream_part(file, file.open_seekable, file.size)


def member_part(file: Location, name: str, size: int) -> Part:
    """Open the member of an `.npz` archive that has this name, and this size once it is unpacked."""
    file = file.stamped()
    part = _stream_part(file, partial(_open_member, file, name), size)
    return part._replace(decoding_offsets=(0, part.shape[0]))  # it can only be unpacked from its start
