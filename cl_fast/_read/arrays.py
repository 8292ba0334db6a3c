"""Parts that are arrays: in memory, mapped by the user, or in a library that slices by row."""

import mmap
from functools import partial
from typing import Any

import numpy as np

from .._recognise import is_csr
from .locations import Location
from .parts import Part, Piece, RowReader

RESIDENT_BYTES = 64 << 20  # of one mapping, before its pages are handed back
FAULT_BYTES = 4 << 20  # the most that one page fault maps


def drop_pages(mapping: mmap.mmap, start: int = 0, stop: int | None = None) -> None:
    """Take pages of a shared mapping out of the resident set. They stay in the system's cache."""
    if hasattr(mmap, "MADV_DONTNEED"):
        start = max(start, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        stop = len(mapping) if stop is None else min(stop, len(mapping))
        mapping.madvise(mmap.MADV_DONTNEED, start, stop - start)


def as_numpy(array: object) -> np.ndarray:
    """Convert an array of any library, or a PyTorch tensor on any device, to NumPy."""
    if not hasattr(array, "detach"):
        return np.asarray(array)
    # NumPy has no view of a tensor with gradients, or in bfloat16.
    tensor = array.detach().cpu()
    if "bfloat16" in str(tensor.dtype):
        tensor = tensor.float()
    return tensor.numpy()


class _SliceReader(RowReader):
    """Reads rows by slicing an array. Those of a sparse matrix stay sparse."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def read(self, start: int, stop: int) -> Piece:
        piece = self._array[start:stop]
        return piece if is_csr(piece) else as_numpy(piece)


class _MapReader(RowReader):
    """Reads a large memory map, and keeps only the rows that were last read resident."""

    def __init__(self, array: np.ndarray, mapping: mmap.mmap) -> None:
        self._array = array
        self._mapping = mapping
        self._last = array[:0]

    def read(self, start: int, stop: int) -> np.ndarray:
        self._drop(self._last)
        piece = self._array[start:stop]
        self._last = piece
        return piece if piece.flags.c_contiguous else self._gathered(piece)

    def _gathered(self, piece: np.ndarray) -> np.ndarray:
        """Copy scattered values, as in Fortran order, a few at a time, since each brings in its neighbours."""
        gathered = np.empty_like(piece)
        axis = int(np.argmax(np.abs(piece.strides)))
        step = RESIDENT_BYTES // min(abs(piece.strides[axis]) + 1, FAULT_BYTES) + 1
        source = piece.swapaxes(0, axis)
        target = gathered.swapaxes(0, axis)
        for first in range(0, len(source), step):
            target[first : first + step] = source[first : first + step]
            self._drop(source[first : first + step])
        return gathered

    def _drop(self, piece: np.ndarray) -> None:
        """Take a piece's pages, and those that may have come in with them, out of the resident set."""
        if piece.size:
            origin = np.frombuffer(self._mapping, np.uint8).ctypes.data
            low, high = np.lib.array_utils.byte_bounds(piece)
            drop_pages(self._mapping, low - origin - FAULT_BYTES, high - origin + FAULT_BYTES)

    def close(self) -> None:
        self._drop(self._last)


def array_part(array: np.ndarray, name: str) -> Part:
    """Return the part for a NumPy array, which may be a memory map or a view of one."""
    needs_copy = not (array.flags.c_contiguous and array.dtype.isnative)
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    reader = partial(_SliceReader, array)
    part = Part(
        name, array.shape, reader, item_size=array.itemsize, needs_decoding=needs_copy, bytes_in_memory=array.nbytes
    )
    if not isinstance(root, np.memmap) or not isinstance(root.base, mmap.mmap):
        return part
    file = Location(str(root.filename)).stamped() if root.filename else None
    part = part._replace(bytes_in_memory=0, location=file)
    if root.mode == "c" or root.nbytes <= RESIDENT_BYTES:  # dropping private pages would undo the user's changes
        return part
    return part._replace(open=partial(_MapReader, np.asarray(array), root.base))


def sliced_part(array: object, name: str, shape: tuple[int, ...], values_per_row: int | None = None) -> Part:
    """Return the part for anything else that can be sliced by row: a Zarr, HDF5 or SciPy array, or a tensor."""
    return Part(name, shape, partial(_SliceReader, array), needs_decoding=True, values_per_row=values_per_row)


def sparse_part(matrix: Piece, name: str) -> Part:
    """Return the part for a SciPy CSR matrix."""
    return sliced_part(matrix, name, matrix.shape, values_per_row=matrix.nnz // max(matrix.shape[0], 1) + 1)
