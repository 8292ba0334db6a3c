"""Reads `.npy` files."""

import io
import math
import mmap
from functools import partial

import numpy as np

from .._errors import InputError
from .parts import Part, RowReader, Stamp

# Rows this large are images, and are read in at once. Faults in all of their planes would each wait for the disk.
IMAGE_BYTES = 1 << 20


class _NpyReader(RowReader):
    """Maps the file anew for each read, so that only the block in use is resident and no file stays open."""

    def __init__(self, path: str, offset: int, shape: tuple[int, ...], dtype: np.dtype, by_column: bool) -> None:
        self._path, self._offset, self._shape, self._dtype, self._by_column = path, offset, shape, dtype, by_column

    def read(self, start: int, stop: int) -> np.ndarray:
        row_bytes = math.prod(self._shape[1:]) * self._dtype.itemsize
        with open(self._path, "rb", buffering=0) as file:
            if self._by_column and len(self._shape) == 2:
                return self._read_columns(file, start, stop)
            if row_bytes >= IMAGE_BYTES and hasattr(mmap, "MAP_POPULATE") and not self._by_column:
                return self._read_images(file, self._offset + start * row_bytes, stop - start, row_bytes)
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        whole = np.ndarray(self._shape, self._dtype, mapping, self._offset, order="F" if self._by_column else "C")
        return whole[start:stop]

    def _read_columns(self, file: io.FileIO, start: int, stop: int) -> np.ndarray:
        """Mapped, each column would bring in far more than its share."""
        columns = np.empty((self._shape[1], stop - start), self._dtype)
        for index, column in enumerate(columns):
            file.seek(self._offset + (index * self._shape[0] + start) * self._dtype.itemsize)
            file.readinto(column.view(np.uint8))
        return columns.T

    def _read_images(self, file: io.FileIO, offset: int, count: int, row_bytes: int) -> np.ndarray:
        skip, flags = offset % mmap.ALLOCATIONGRANULARITY, mmap.MAP_SHARED | mmap.MAP_POPULATE
        mapping = mmap.mmap(file.fileno(), skip + count * row_bytes, flags, mmap.PROT_READ, offset=offset - skip)
        return np.ndarray((count, *self._shape[1:]), self._dtype, mapping, skip)


def unreadable_error(name: str, error: Exception) -> InputError:
    return (
        _pickle_error(name)
        if "Python objects" in str(error)
        else InputError(f"{name} is truncated or damaged: {error}")
    )


def _pickle_error(name: str) -> InputError:
    return InputError(f"{name} holds pickled objects, which are not safe to open. Save numbers or strings.")


def require_array(name: str, shape: tuple[int, ...], dtype: np.dtype, offset: int, size: int | None) -> None:
    if dtype.hasobject:
        raise _pickle_error(name)
    if not shape:
        raise InputError(f"{name} holds a single value, with shape (). Pass a value for each row.")
    if size != (expected := offset + math.prod(shape) * dtype.itemsize):
        raise InputError(
            f"{name} holds more than one array, or stray bytes, or is truncated: shape {shape} takes {expected:,} "
            f"bytes and it has {size:,}."
        )


def npy_part(path: str) -> Part:
    stamp = Stamp.of(path)
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise unreadable_error(path, error) from error
    require_array(path, array.shape, array.dtype, array.offset, stamp.size)
    by_column = not array.flags.c_contiguous
    reader = partial(_NpyReader, stamp.path, array.offset, array.shape, array.dtype, by_column)
    needs_copy = by_column or not array.dtype.isnative
    return Part(path, array.shape, reader, array.itemsize, needs_copy, is_file=True, stamp=stamp)
