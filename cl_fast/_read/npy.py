"""Reads `.npy` files."""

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
        with open(self._path, "rb", buffering=0) as file:
            if self._by_column and len(self._shape) == 2:  # mapped, each column would bring in far more than its share
                columns = np.empty((self._shape[1], stop - start), self._dtype)
                for index, column in enumerate(columns):
                    file.seek(self._offset + (index * self._shape[0] + start) * self._dtype.itemsize)
                    file.readinto(column.view(np.uint8))
                return columns.T
            row_bytes = math.prod(self._shape[1:]) * self._dtype.itemsize
            if row_bytes >= IMAGE_BYTES and hasattr(mmap, "MAP_POPULATE") and not self._by_column:
                pages, skip = divmod(self._offset + start * row_bytes, mmap.ALLOCATIONGRANULARITY)
                size, flags = skip + (stop - start) * row_bytes, mmap.MAP_SHARED | mmap.MAP_POPULATE
                mapping = mmap.mmap(
                    file.fileno(), size, flags, mmap.PROT_READ, offset=pages * mmap.ALLOCATIONGRANULARITY
                )
                return np.ndarray((stop - start, *self._shape[1:]), self._dtype, mapping, skip)
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(self._shape, self._dtype, mapping, self._offset, order="F" if self._by_column else "C")[
            start:stop
        ]


def npy_part(path: str) -> Part:
    stamp = Stamp.of(path)
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        if "Python objects" in str(error):
            raise InputError(
                f"{path} holds pickled objects, which are not safe to open. Save numbers or strings."
            ) from error
        raise InputError(f"{path} is truncated or damaged: {error}") from error
    if not array.shape:
        raise InputError(f"{path} holds a single value, with shape (). Pass a value for each row.")
    if stamp.size != (expected := array.offset + array.nbytes):
        raise InputError(
            f"{path} holds more than one array, or stray bytes: shape {array.shape} takes {expected:,} bytes and it "
            f"has {stamp.size:,}."
        )
    by_column = not array.flags.c_contiguous
    reader = partial(_NpyReader, stamp.path, array.offset, array.shape, array.dtype, by_column)
    needs_copy = by_column or not array.dtype.isnative
    return Part(path, array.shape, reader, array.itemsize, needs_copy, is_file=True, stamp=stamp)
