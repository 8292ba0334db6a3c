"""Reads arrays in the `.npy` format that cannot be mapped: in a store, or in an `.npz` archive."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import IO
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

import numpy as np

from .._errors import InputError
from .files import File
from .npy import require_array, unreadable_error
from .parts import Part, RowReader, Stamp

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@contextmanager
def _member(file: File, name: str) -> Iterator[IO[bytes]]:
    with file.open() as stream, ZipFile(stream) as archive, archive.open(name) as member:
        yield member


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, OSError, EOFError, BadZipFile, ZlibError) as error:
        raise unreadable_error(name, error) from error


class _StreamReader(RowReader):
    def __init__(
        self, name: str, opener: Opener, offset: int, shape: tuple[int, ...], dtype: np.dtype, by_column: bool
    ):
        self._name, self._offset, self._shape, self._dtype = name, offset, shape, dtype
        self._whole, self._files = None, ExitStack()
        with _reading(name):
            self._stream = self._files.enter_context(opener())
            if by_column:  # every block would have to go through the whole file
                self._whole = np.lib.format.read_array(self._stream)

    def read(self, start: int, stop: int) -> np.ndarray:
        if self._whole is not None:
            return self._whole[start:stop]
        row_bytes = math.prod(self._shape[1:]) * self._dtype.itemsize
        with _reading(self._name):
            self._stream.seek(self._offset + start * row_bytes)
            values = np.frombuffer(self._stream.read((stop - start) * row_bytes), self._dtype)
            return values.reshape(stop - start, *self._shape[1:])

    def close(self) -> None:
        self._files.close()


def _part(name: str, opener: Opener, stamp: Stamp, size: int | None) -> Part:
    with _reading(name), opener() as stream:
        is_first_version = np.lib.format.read_magic(stream) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        (shape, by_column, dtype), offset = read_header(stream), stream.tell()
    require_array(name, shape, dtype, offset, size)
    reader = partial(_StreamReader, name, opener, offset, shape, dtype, by_column and len(shape) > 1)
    return Part(name, shape, reader, dtype.itemsize, needs_decoding=True, is_file=True, stamp=stamp)


def stored_part(file: File) -> Part:
    stamp = file.stamp()
    return _part(file.path, file.open, stamp, stamp.size)


def member_part(file: File, name: str, size: int) -> Part:
    stamp = file.stamp()
    part = _part(file.path, partial(_member, File.of(stamp), name), stamp, size)
    return part._replace(decoding_offsets=(0, part.shape[0]))
