"""Puts a piece of probabilities, in any form, into the layout that kernels read."""

from typing import NamedTuple

import numpy as np

from .._errors import InputError
from .._kernels import planes, prepare, scan, softmax
from .._kernels.compiler.simd import WIDTH
from .._kernels.planes import Planes
from .._kernels.rows import Dense, Rows, Sparse
from .parts import Piece


class Matrix(NamedTuple):
    """Flat values and, if they are sparse, where each row starts and the class of each value."""

    longest: int
    values: np.ndarray
    starts: np.ndarray | None = None
    columns: np.ndarray | None = None


class SparsePiece(NamedTuple):
    """As much of SciPy's CSR matrix as is needed here. The columns are in range."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    shape: tuple[int, int]
    has_canonical_format: bool = True  # so that a class that repeats is refused, and not summed

    def toarray(self) -> np.ndarray:
        dense = np.zeros(self.shape, self.data.dtype)
        dense[np.repeat(np.arange(self.shape[0]), np.diff(self.indptr)), self.indices] = self.data
        return dense


def frozen(array: np.ndarray) -> np.ndarray:
    """A flat read-only view: kernels cannot write to it, and are compiled once for both kinds."""
    view = array.reshape(-1)
    view.flags.writeable = False
    return view


NO_VALUES = Matrix(0, frozen(np.empty(0, np.float32)))
ALL_ROWS = frozen(np.empty(0, np.int32))


def as_floats(piece: Piece, name: str, smallest: int = 2) -> np.ndarray:
    if not isinstance(piece, np.ndarray):
        piece = piece.to_numpy(zero_copy_only=False)
    dtype = piece.dtype
    if dtype.kind == "V" and dtype.itemsize == 2 and not dtype.names:  # bfloat16, which .npy stores as two raw bytes
        return (np.ascontiguousarray(piece).view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    if dtype.kind not in "fiubO":
        raise InputError(f"{name} has type {dtype}, not probabilities or features. Labels come first.")
    size = min(max(dtype.itemsize, smallest), 8) if dtype.kind == "f" else 8
    try:
        floats = np.ascontiguousarray(piece, f"f{size}")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold a number for each class in each row: {error}") from error
    return floats if floats.flags.aligned else floats.copy()


def pixel_rows(pixels: Planes, n_threads: int) -> np.ndarray:
    """With a column for each class."""
    values = np.empty(pixels.n_rows * pixels.n_classes, pixels.values.dtype)
    planes.as_dense.across(n_threads, pixels, np.arange(256, dtype=np.int32), values)
    return floats_of(values).reshape(-1, pixels.n_classes)


def filled(piece: Piece) -> Piece:
    """A sparse piece with its zeros, planes as rows, and any other as it is."""
    if isinstance(piece, Planes):
        return pixel_rows(piece, n_threads=1)
    return piece.toarray() if hasattr(piece, "indptr") else piece


def for_kernels(floats: np.ndarray) -> np.ndarray:
    return frozen(floats.view(np.uint16) if floats.itemsize == 2 else floats)


def floats_of(values: np.ndarray) -> np.ndarray:
    """Undoes `for_kernels`."""
    return values.view(np.float16) if values.dtype == np.uint16 else values


def _softmax(logits: Matrix, n_threads: int, chosen: np.ndarray) -> Matrix:
    n_classes = logits.longest
    rows = rows_of(np.empty(len(logits.values) // n_classes, np.uint8), logits, n_classes)
    probs = np.empty((len(chosen) or rows.n_rows) * n_classes, np.float32)
    tiles = softmax.blank_tiles(n_threads, n_classes)
    softmax.softmax.across(n_threads, rows, chosen, tiles, probs, scan.width_hint(rows))
    return Matrix(n_classes, frozen(probs))


def dense(piece: Piece, name: str, logits: bool, n_threads: int, chosen: np.ndarray = ALL_ROWS) -> Matrix:
    """Of logits, only the `chosen` rows can be asked for."""
    if isinstance(piece, Planes):
        piece = pixel_rows(piece, n_threads)
    floats = as_floats(piece, name).reshape(len(piece), -1)
    if floats.shape[1] == 1:  # the score of class 1
        score = floats[:, 0].astype(np.float64)
        floats = np.stack([np.minimum(-score, 0), np.minimum(score, 0)] if logits else [1 - score, score], axis=1)
    matrix = Matrix(floats.shape[1], for_kernels(floats))
    return _softmax(matrix, n_threads, chosen) if logits else matrix


def _sparse(starts: np.ndarray, columns: np.ndarray, values: np.ndarray, n_classes: int, name: str, row: int) -> Matrix:
    if columns.dtype != np.int32:
        whole = np.where(columns == np.floor(columns), columns, -1) if columns.dtype.kind == "f" else columns
        columns = whole if whole.itemsize < 4 else np.minimum(np.maximum(whole.astype(np.int64), -1), n_classes)
    arrays = frozen(starts.astype(np.int64)), frozen(np.ascontiguousarray(columns, np.int32)), frozen(values)
    bad = prepare.find_bad_columns(*arrays, np.zeros(n_classes, np.int32))
    if bad >= 0:
        raise InputError(
            f"{name}: the classes of row {row + bad} repeat or lie outside 0..{n_classes - 1}. "
            "Check n_classes or class_names, and give padding a probability of 0."
        )
    return Matrix(int(np.diff(starts).max()), arrays[2], arrays[0], arrays[1])


def top_k(classes: np.ndarray, piece: Piece, n_classes: int, name: str, row: int) -> Matrix:
    if classes.dtype.kind not in "iuf":
        raise InputError(f"top_classes must be column numbers or class names, not {classes.dtype}.")
    values = as_floats(piece, name, smallest=4)
    if classes.dtype.kind == "f":  # a null list: the row failed
        values = np.where(np.isnan(classes), 0, values.reshape(classes.shape))
    if np.isnan(values.sum()):  # the classes of a failed row mean nothing
        values = np.where(
            np.isnan(values).reshape(len(values), -1).any(axis=1, keepdims=True), 0, values.reshape(len(values), -1)
        )
    starts = np.arange(len(values) + 1) * (values.size // len(values))
    return _sparse(starts, classes, values, n_classes, name, row)


def compressed(piece: Piece, name: str, row: int) -> Matrix:
    if not piece.has_canonical_format:
        piece = piece.copy()
        piece.sum_duplicates()
    return _sparse(piece.indptr, piece.indices, as_floats(piece.data, name, smallest=4), piece.shape[1], name, row)


def _label_fields(codes: np.ndarray, n_classes: int) -> tuple[np.ndarray, int, int]:
    limit = min(n_classes, 1 << (8 * codes.itemsize - 1)) if codes.dtype.kind == "i" else n_classes
    return frozen(codes.view(np.uint8)), codes.itemsize, limit


def relabelled(rows: Rows, codes: np.ndarray) -> Rows:
    labels, size, limit = _label_fields(codes, rows.n_classes)
    return rows._replace(labels=labels, label_size=size, label_limit=limit)


def classes_of(rows: Rows) -> np.ndarray:
    """The labels, in a type that `rows_of` gives the same limit."""
    return rows.labels.view(f"{'u' if rows.label_limit == rows.n_classes else 'i'}{rows.label_size}")


def values_of(rows: Rows) -> np.ndarray:
    return floats_of(rows.values)


def rows_of(codes: np.ndarray, matrix: Matrix, n_classes: int) -> Rows:
    values = matrix.values
    tail_start = max(len(values) - matrix.longest - WIDTH, 0)
    tail = np.zeros(len(values) - tail_start + WIDTH, values.dtype)
    tail[:-WIDTH] = values[tail_start:]
    common = *_label_fields(codes, n_classes), len(codes), n_classes, matrix.longest, values, frozen(tail), tail_start
    if matrix.starts is None or matrix.columns is None:
        return Dense(*common)
    return Sparse(*common, matrix.starts, matrix.columns)


def float_size(rows: Rows) -> int:
    """Bytes in the float type that kernels work in."""
    return max(rows.values.itemsize, 4)
