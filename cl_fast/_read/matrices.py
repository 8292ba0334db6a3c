"""Puts a piece of probabilities, in any form, into the layout that kernels read."""

from typing import NamedTuple

import numpy as np

from .._errors import InputError, Option
from .._kernels import planes, prepare, scan, softmax
from .._kernels.compiler.simd import WIDTH
from .._kernels.planes import Planes
from .._kernels.rows import Dense, Rows, Sparse
from .._recognise import is_csr
from .parts import Piece


class Matrix(NamedTuple):
    """Flat values and, if they are sparse, where each row starts and the class of each value."""

    longest: int  # values in the longest row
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
        rows = np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))
        dense[rows, self.indices] = self.data
        return dense


def frozen(array: np.ndarray) -> np.ndarray:
    """Return a flat read-only view. Kernels cannot write to it, and need no second build for read-only input."""
    view = array.reshape(-1)
    view.flags.writeable = False
    return view


NO_VALUES = Matrix(0, frozen(np.empty(0, np.float32)))
ALL_ROWS = frozen(np.empty(0, np.int32))  # kernels take an empty list of rows to mean all of them
PIXELS_PER_STEP = 256  # that are turned from planes into rows at once


def as_floats(piece: Piece, name: str, smallest: int = 2) -> np.ndarray:
    """Return a piece as contiguous, aligned floats of at least `smallest` bytes. Other numbers become float64."""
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


def _pixel_rows(pixels: Planes, n_threads: int) -> np.ndarray:
    """Return planes as a matrix with a row for each pixel and a column for each class."""
    values = np.empty(pixels.n_rows * pixels.n_classes, pixels.values.dtype)
    planes.as_dense.across(n_threads, pixels, np.arange(PIXELS_PER_STEP, dtype=np.int32), values)
    return floats_of(values).reshape(-1, pixels.n_classes)


def as_rows(piece: Piece) -> Piece:
    """Return a sparse piece with its zeros, planes as rows, and any other piece as it is."""
    if isinstance(piece, Planes):
        return _pixel_rows(piece, n_threads=1)
    return piece.toarray() if is_csr(piece) else piece


def for_kernels(floats: np.ndarray) -> np.ndarray:
    """Return a flat read-only view of floats. Numba has no float16, so those are passed as uint16."""
    return frozen(floats.view(np.uint16) if floats.itemsize == 2 else floats)


def floats_of(values: np.ndarray) -> np.ndarray:
    """Return a kernel's values as floats, where uint16 stands for float16."""
    return values.view(np.float16) if values.dtype == np.uint16 else values


def _softmax(logits: Matrix, n_threads: int, chosen: np.ndarray) -> Matrix:
    n_classes = logits.longest
    unused_labels = np.empty(len(logits.values) // n_classes, np.uint8)
    rows = rows_of(unused_labels, logits, n_classes)
    n_chosen = len(chosen) if len(chosen) else rows.n_rows
    probs = np.empty(n_chosen * n_classes, np.float32)
    tiles = softmax.blank_tiles(n_threads, n_classes)
    softmax.softmax.across(n_threads, rows, chosen, tiles, probs, scan.width_hint(rows))
    return Matrix(n_classes, frozen(probs))


def dense(piece: Piece, name: str, logits: bool, n_threads: int, chosen: np.ndarray = ALL_ROWS) -> Matrix:
    """Return a dense piece as probabilities. One column becomes two, and logits go through the softmax.

    `chosen` picks rows, but only of logits.
    """
    if isinstance(piece, Planes):
        piece = _pixel_rows(piece, n_threads)
    floats = as_floats(piece, name).reshape(len(piece), -1)
    if floats.shape[1] == 1:  # the score of class 1
        score = floats[:, 0].astype(np.float64)
        if logits:
            floats = np.stack([np.minimum(-score, 0), np.minimum(score, 0)], axis=1)
        else:
            floats = np.stack([1 - score, score], axis=1)
    matrix = Matrix(floats.shape[1], for_kernels(floats))
    return _softmax(matrix, n_threads, chosen) if logits else matrix


def _sparse(starts: np.ndarray, columns: np.ndarray, values: np.ndarray, n_classes: int, name: str, row: int) -> Matrix:
    """Return sparse rows as a matrix, and refuse bad columns. `row` is the number of the first, for messages."""
    if columns.dtype.kind == "f":
        columns = np.where(columns == np.floor(columns), columns, -1)
    if columns.dtype != np.int32 and columns.itemsize >= 4:  # so that no bad column wraps around to a good one
        columns = np.minimum(np.maximum(columns.astype(np.int64), -1), n_classes)
    starts = frozen(starts.astype(np.int64))
    columns = frozen(np.ascontiguousarray(columns, np.int32))
    values = frozen(values)
    bad_row = prepare.find_bad_columns(starts, columns, values, np.zeros(n_classes, np.int32))
    if bad_row >= 0:
        raise InputError(
            t"{name}: the classes of row {row + bad_row} repeat or lie outside 0..{n_classes - 1}. "
            t"Check {Option('n_classes')} or {Option('class_names')}, and give padding a probability of 0."
        )
    return Matrix(int(np.diff(starts).max()), values, starts, columns)


def top_k(classes: np.ndarray, piece: Piece, n_classes: int, name: str, row: int) -> Matrix:
    """Return each row's top classes and their probabilities as a sparse matrix. Rows that failed become zeros."""
    if classes.dtype.kind not in "iuf":
        raise InputError(t"{Option('top_classes')} must be column numbers or class names, not {classes.dtype}.")
    values = as_floats(piece, name, smallest=4)
    if classes.dtype.kind == "f":  # a null list: the row failed
        values = np.where(np.isnan(classes), 0, values.reshape(classes.shape))
    if np.isnan(values.sum()):  # the classes of a failed row mean nothing
        values = values.reshape(len(values), -1)
        has_failed = np.isnan(values).any(axis=1, keepdims=True)
        values = np.where(has_failed, 0, values)
    starts = np.arange(len(values) + 1) * (values.size // len(values))
    return _sparse(starts, classes, values, n_classes, name, row)


def compressed(piece: Piece, name: str, row: int) -> Matrix:
    """Return a CSR piece as a sparse matrix. `row` is the number of its first row, for messages."""
    if not piece.has_canonical_format:
        piece = piece.copy()
        piece.sum_duplicates()
    values = as_floats(piece.data, name, smallest=4)
    return _sparse(piece.indptr, piece.indices, values, piece.shape[1], name, row)


def _label_limit(codes: np.ndarray, n_classes: int) -> int:
    """Return the lowest label that has no column. Kernels read labels as unsigned, so negative ones must reach it."""
    if codes.dtype.kind == "i":
        return min(n_classes, 1 << (8 * codes.itemsize - 1))
    return n_classes


def relabelled(rows: Rows, codes: np.ndarray) -> Rows:
    """Return the same values with other labels."""
    limit = _label_limit(codes, rows.n_classes)
    return rows._replace(labels=frozen(codes.view(np.uint8)), label_size=codes.itemsize, label_limit=limit)


def classes_of(rows: Rows) -> np.ndarray:
    """Return the rows' labels, in a type to which `rows_of` gives the same limit."""
    kind = "u" if rows.label_limit == rows.n_classes else "i"
    return rows.labels.view(f"{kind}{rows.label_size}")


def values_of(rows: Rows) -> np.ndarray:
    """Return the rows' values as flat floats."""
    return floats_of(rows.values)


def rows_of(codes: np.ndarray, matrix: Matrix, n_classes: int) -> Rows:
    """Return labels and their matrix as the record that kernels take."""
    values = matrix.values
    # A vector load in the last rows would run off the values, so those rows get a padded copy.
    tail_start = max(len(values) - matrix.longest - WIDTH, 0)
    tail = np.zeros(len(values) - tail_start + WIDTH, values.dtype)
    tail[:-WIDTH] = values[tail_start:]
    rows = Dense(
        labels=frozen(codes.view(np.uint8)),
        label_size=codes.itemsize,
        label_limit=_label_limit(codes, n_classes),
        n_rows=len(codes),
        n_classes=n_classes,
        longest=matrix.longest,
        values=values,
        tail=frozen(tail),
        tail_start=tail_start,
    )
    if matrix.starts is None or matrix.columns is None:
        return rows
    return Sparse(*rows, matrix.starts, matrix.columns)


def float_size(rows: Rows) -> int:
    """Return the size in bytes of the float type that kernels work in for these rows."""
    return max(rows.values.itemsize, 4)
