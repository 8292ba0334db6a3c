"""Parts that are arrays: in memory, mapped by the user, or in a library that slices by row."""

import mmap
from functools import partial
from typing import Any

import numpy as np

from .locations import Location
from .parts import Part, Piece, RowReader

RESIDENT_BYTES = 64 << 20  # of one mapping, before its pages are handed back
FAULT_BYTES = 4 << 20  # the most that one page fault maps


def drop_pages(mapping: mmap.mmap, start: int = 0, stop: int | None = None) -> None:
    """Takes pages of a shared mapping out of the resident set. They stay in the system's cache."""
    if hasattr(mmap, "MADV_DONTNEED"):
        start = max(start, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        mapping.madvise(mmap.MADV_DONTNEED, start, min(stop or len(mapping), len(mapping)) - start)


def as_numpy(array: Any) -> np.ndarray:
    if hasattr(array, "detach"):  # NumPy has no view of a tensor with gradients, or in bfloat16
        array = array.detach().cpu()
        return (array.float() if "bfloat16" in str(array.dtype) else array).numpy()
    return np.asarray(array)


class _SliceReader(RowReader):
    def __init__(self, array: Any) -> None:
        self._array = array

    def read(self, start: int, stop: int) -> Piece:
        piece = self._array[start:stop]
        return piece if hasattr(piece, "indptr") else as_numpy(piece)


class _MapReader(RowReader):
    """Keeps only the rows that were last read resident."""

    def __init__(self, array: np.ndarray, mapping: mmap.mmap) -> None:
        self._array, self._mapping, self._last = array, mapping, array[:0]

    def read(self, start: int, stop: int) -> np.ndarray:
        self.close()
        piece = self._last = self._array[start:stop]
        if piece.flags.c_contiguous:
            return piece
        # Scattered values, as in Fortran order, each bring in their neighbours: copy a few at a time.
        gathered, axis = np.empty_like(piece), int(np.argmax(np.abs(piece.strides)))
        step = RESIDENT_BYTES // min(abs(piece.strides[axis]) + 1, FAULT_BYTES) + 1
        source, target = piece.swapaxes(0, axis), gathered.swapaxes(0, axis)
        for first in range(0, len(source), step):
            target[first : first + step] = source[first : first + step]
            self._drop(source[first : first + step])
        return gathered

    def _drop(self, piece: np.ndarray) -> None:
        if piece.size:
            origin = np.frombuffer(self._mapping, np.uint8).ctypes.data
            low, high = np.lib.array_utils.byte_bounds(piece)
            drop_pages(self._mapping, low - origin - FAULT_BYTES, high - origin + FAULT_BYTES)

    def close(self) -> None:
        self._drop(self._last)


def array_part(array: np.ndarray, name: str) -> Part:
    """A NumPy array, perhaps a memory map."""
    needs_copy = not (array.flags.c_contiguous and array.dtype.isnative)
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    part = Part(name, array.shape, partial(_SliceReader, array), array.itemsize, needs_copy, array.nbytes)
    if not isinstance(root, np.memmap) or not isinstance(root.base, mmap.mmap):
        return part
    part = part._replace(bytes_in_memory=0, location=Location(str(root.filename)).stamped() if root.filename else None)
    if root.mode == "c" or root.nbytes <= RESIDENT_BYTES:  # dropping private pages would undo the user's changes
        return part
    return part._replace(open=partial(_MapReader, np.asarray(array), root.base))


def sliced_part(array: object, name: str, shape: tuple[int, ...], values_per_row: int | None = None) -> Part:
    """Anything else that can be sliced by row: a Zarr, HDF5 or SciPy array, or a tensor."""
    return Part(name, shape, partial(_SliceReader, array), needs_decoding=True, values_per_row=values_per_row)


def sparse_part(matrix: Piece, name: str) -> Part:
    return sliced_part(matrix, name, matrix.shape, matrix.nnz // max(matrix.shape[0], 1) + 1)
