"""The `.npy` format: its header, and a reader for local files."""

import io
import math
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, NamedTuple
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from .._errors import InputError
from .locations import Location
from .parts import Part, RowReader

# Rows this large are images, and are read in at once. Faults in all of their planes would each wait for the disk.
IMAGE_BYTES = 1 << 20


class NpyHeader(NamedTuple):
    """What a `.npy` file's header says of its values."""

    shape: tuple[int, ...]
    dtype: np.dtype
    by_column: bool  # whether the values are in Fortran order, and that is not also the order by row
    offset: int  # of the first value

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize


def read_header(stream: IO[bytes] | io.RawIOBase) -> NpyHeader:
    """Read a stream up to its first value. Raise ValueError if the header is damaged."""
    version = np.lib.format.read_magic(stream)
    if version == (1, 0):
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    elif version in ((2, 0), (3, 0)):  # they differ only in how the names of a structure's fields are encoded
        shape, is_fortran, dtype = np.lib.format.read_array_header_2_0(stream)
    else:
        raise ValueError(f"its header gives the unknown version {version}")
    if any(length < 0 for length in shape):
        raise ValueError(f"its header gives the shape {shape}")
    n_long_axes = sum(length > 1 for length in shape)
    return NpyHeader(shape, dtype, by_column=is_fortran and n_long_axes > 1, offset=stream.tell())


def write_header(stream: IO[bytes] | io.RawIOBase, dtype: type | np.dtype, shape: tuple[int, ...]) -> None:
    """Start a file whose values will follow row by row."""
    np.lib.format.write_array_header_1_0(stream, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape})


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Turn the errors of reading a damaged array into a refusal."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, OSError, EOFError, BadZipFile, ZlibError) as error:
        raise InputError(f"{name} is truncated or damaged: {error}") from error


def require_array(name: str, header: NpyHeader, size: int) -> None:
    """Refuse a file of `size` bytes unless it holds one whole array of plain values."""
    if header.dtype.hasobject:
        raise InputError(f"{name} holds pickled objects, which are not safe to open. Save numbers or strings.")
    if not header.shape:
        raise InputError(f"{name} holds a single value, with shape (). Pass a value for each row.")
    expected = header.offset + header.shape[0] * header.row_bytes
    if size != expected:
        problem = "is truncated" if size < expected else "holds more than one array, or stray bytes"
        raise InputError(f"{name} {problem}: shape {header.shape} takes {expected:,} bytes and it has {size:,}.")


class _NpyReader(RowReader):
    """Maps the file anew for each read, so that only the block in use is resident and no file stays open."""

    def __init__(self, path: str, header: NpyHeader) -> None:
        self._path = path
        self._header = header

    def read(self, start: int, stop: int) -> np.ndarray:
        header = self._header
        with open(self._path, "rb", buffering=0) as file:
            if header.by_column and len(header.shape) == 2:
                return self._read_columns(file, start, stop)
            if header.row_bytes >= IMAGE_BYTES and hasattr(mmap, "MAP_POPULATE") and not header.by_column:
                return self._read_images(file, start, stop)
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        whole = np.ndarray(header.shape, header.dtype, mapping, header.offset, order="F" if header.by_column else "C")
        return whole[start:stop]

    def _read_columns(self, file: io.FileIO, start: int, stop: int) -> np.ndarray:
        """Copy rows out of a matrix in Fortran order. Mapped, each column would bring in far more than its share."""
        header = self._header
        n_rows, n_columns = header.shape
        columns = np.empty((n_columns, stop - start), header.dtype)
        for index, column in enumerate(columns):
            file.seek(header.offset + (index * n_rows + start) * header.dtype.itemsize)
            file.readinto(column.view(np.uint8))
        return columns.T

    def _read_images(self, file: io.FileIO, start: int, stop: int) -> np.ndarray:
        """Map only these rows, and read them in at once."""
        header = self._header
        offset = header.offset + start * header.row_bytes
        skip = offset % mmap.ALLOCATIONGRANULARITY
        length = skip + (stop - start) * header.row_bytes
        flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
        mapping = mmap.mmap(file.fileno(), length, flags, mmap.PROT_READ, offset=offset - skip)
        return np.ndarray((stop - start, *header.shape[1:]), header.dtype, mapping, skip)


def npy_part(file: Location) -> Part:
    """Open a `.npy` file on this machine."""
    file = file.stamped()
    name = str(file)
    with refusing_damage(name), file.open_seekable() as stream:
        header = read_header(stream)
    require_array(name, header, file.size)
    return Part(
        name,
        header.shape,
        partial(_NpyReader, file.path, header),
        item_size=header.dtype.itemsize,
        needs_decoding=header.by_column or not header.dtype.isnative,
        is_file=True,
        location=file,
    )
