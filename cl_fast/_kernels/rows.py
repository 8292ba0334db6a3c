"""A block of rows as kernels see it, dense or sparse, and the few operations that depend on the layout."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from numba.extending import overload

from .compiler import simd
from .compiler.jit import OPTIONS, inline, not_inlined
from .compiler.simd import WIDTH, element, load, pick

SLACK = 0.01  # how far rounding may put a probability outside [0, 1]; one bfloat16 step above 1 is 0.008
DOUBTFUL_ABOVE = 1 + SLACK / 2  # a scan has a row with a larger value checked, well before it is out of range
MASK_BITS = 64  # values that one bit mask covers
_FETCH_ROWS = 24  # how far ahead a label's probability is prefetched
unsigned = np.uint64  # as an index, it spares the test for a negative one


class Dense(NamedTuple):
    """A block's rows, with a value for each class."""

    labels: np.ndarray  # raw bytes, so that label types need no kernels of their own
    label_size: int  # in bytes
    label_limit: int  # labels at or past it, read as unsigned, mark rows that take no part
    n_rows: int
    n_classes: int
    longest: int  # values in the longest row; 1 if only each label's probability is held, for `value_at` to give
    values: np.ndarray  # flat; uint16 stands for float16
    tail: np.ndarray  # a padded copy of the last rows, where a vector load would run off `values`
    tail_start: int  # the place in `values` at which that copy begins


class Sparse(NamedTuple):
    """A block's rows in compressed form. Classes that are not stored count as 0. The first fields are `Dense`'s."""

    labels: np.ndarray
    label_size: int
    label_limit: int
    n_rows: int
    n_classes: int
    longest: int
    values: np.ndarray
    tail: np.ndarray
    tail_start: int
    starts: np.ndarray  # of each row in `values` and `columns`, and then the end of the last
    columns: np.ndarray  # in any order; those of non-zero values are distinct and in range


Rows = Dense | Sparse


def by_layout[T](dense: Callable[..., T], sparse: Callable[..., T]) -> Callable[..., T]:
    """Return a helper for kernels that is `dense` or `sparse`, chosen at compile time by its first argument."""

    def operation(*args: object) -> T:
        raise TypeError("only kernels can call this")

    @overload(operation, jit_options=OPTIONS | {"forceinline": True}, strict=False)
    def choose(*args: numba.types.Type) -> Callable[..., T]:
        return dense if args[0].instance_class is Dense else sparse

    return operation


@inline
def is_probability(value: float) -> bool:
    """Return whether a value is within SLACK of [0, 1]. NaN is not."""
    return abs(value - 0.5) <= 0.5 + SLACK


@inline
def label_at(rows: Rows, row: int) -> int:
    """Return the row's class, or -1 if it has none."""
    if rows.label_size > 4:
        label = simd.read_unsigned(rows.labels, row * 8, np.uint64)
    elif rows.label_size > 2:
        label = simd.read_unsigned(rows.labels, row * 4, np.uint32)
    elif rows.label_size > 1:
        label = simd.read_unsigned(rows.labels, row * 2, np.uint16)
    else:
        label = simd.read_unsigned(rows.labels, row, np.uint8)
    return label if unsigned(label) < unsigned(rows.label_limit) else -1


@not_inlined
def copy_labels(rows: Rows, first: int, classes: np.ndarray) -> None:
    """Fill `classes` with those of the rows from `first` on. The loop for masks' single bytes is vectorised."""
    if rows.label_size > 1:
        for at in range(len(classes)):
            classes[unsigned(at)] = label_at(rows, first + at)
    else:
        labels = rows.labels[first:]
        limit = np.int16(min(rows.label_limit, 256))
        for at in range(len(classes)):
            label = np.int16(labels[unsigned(at)])
            classes[unsigned(at)] = pick(label < limit, label, -1)


def _dense_extent(rows: Dense, row: int) -> tuple[int, int]:
    return row * rows.n_classes, rows.n_classes


def _sparse_extent(rows: Sparse, row: int) -> tuple[int, int]:
    start = rows.starts[unsigned(row)]
    return start, rows.starts[unsigned(row + 1)] - start


# extent(rows, row) returns where a row's stored values start, and how many they are.
extent = by_layout(_dense_extent, _sparse_extent)
# column_at(rows, row, offset) returns the class of one of those values.
column_at = by_layout(
    lambda rows, row, offset: offset,
    lambda rows, row, offset: np.int64(rows.columns[unsigned(rows.starts[unsigned(row)] + offset)]),
)
is_sparse = by_layout(lambda rows: False, lambda rows: True)


@inline
def hinted_extent(rows: Rows, row: int, width: int) -> tuple[int, int]:
    """Return where a row's stored values start, and how many they are, in a way that unrolls loops over them.

    A `width` that is not 0 is known at compile time. No row is wider, nor narrower by a whole vector, so clamping the
    count changes nothing, but tells LLVM how many vectors a row has.
    """
    start, count = extent(rows, row)
    if width == 2:
        return row * 2, 2
    if width:
        return start, min(max(count, width - WIDTH + 1), width)
    return start, count


@inline
def loadable(rows: Rows, row: int, width: int) -> tuple[np.ndarray, int, int]:
    """Return an array in which vectors can be loaded up to the row's end, the row's start in it, and its length."""
    start, count = hinted_extent(rows, row, width)
    in_tail = start >= rows.tail_start
    values = rows.tail if in_tail else rows.values
    place = start - rows.tail_start if in_tail else start
    return values, place, count


def _sparse_value(rows: Sparse, row: int, column: int) -> float:
    start, count = extent(rows, row)
    if count and rows.columns[unsigned(start)] == column and element(rows.values, start) != 0:
        return element(rows.values, start)  # thinned rows start with their label, and most top-k rows too
    value = rows.values.dtype.type(0)
    for at in range(start, start + count):
        value += pick(rows.columns[unsigned(at)] == column, element(rows.values, at), 0)
    return value


def _dense_value(rows: Dense, row: int, column: int) -> float:
    return element(rows.values, row * rows.longest + min(column, rows.longest - 1))


# value_at(rows, row, column) returns a class's probability.
value_at = by_layout(_dense_value, _sparse_value)


@inline
def looked_up(table: np.ndarray, row: int) -> int:
    """Return `table[row]`, or the row itself if the table is empty."""
    return np.int64(table[unsigned(row)]) if len(table) else row


@inline
def low_bits(count: int) -> int:
    """Return a mask of the lowest `count` bits."""
    return -1 if count >= MASK_BITS else (1 << count) - 1


@inline
def reaching(values: np.ndarray, start: int, count: int, level: float) -> int:
    """Return a bit for each of the next `count` values, MASK_BITS at most, that is at least `level`."""
    levels = simd.splat(values, level)
    bits = 0
    at = 0
    while at < min(count, MASK_BITS):
        bits |= simd.at_least(load(values, start + at), levels) << at
        at += WIDTH
    return bits & low_bits(count)


def _dense_rival(rows: Dense, row: int, label: int, width: int) -> tuple[int, float]:
    """Find the largest value with the label's masked out, and then the first column that has it. Both are exact."""
    values, start, count = loadable(rows, row, width)
    best = simd.splat(rows.values, -np.inf)
    at = 0
    while at < count:
        best = simd.maximum(simd.keep_first(load(values, start + at), count - at, label - at), best)
        at += WIDTH
    top = simd.largest(best)
    at = 0
    while at < count:
        has_label = unsigned(label - at) < unsigned(MASK_BITS)
        label_bit = np.int64(has_label) << (label & (MASK_BITS - 1))
        bits = reaching(values, start + at, count - at, top) & ~label_bit
        if bits:
            return at + simd.lowest_bit(bits), top
        at += MASK_BITS
    return np.int64(label == 0), top  # a row of NaN


def _sparse_rival(rows: Sparse, row: int, label: int, width: int) -> tuple[int, float]:
    start, count = extent(rows, row)
    rival = -1
    top = rows.values.dtype.type(0)
    for offset in range(count):
        column = column_at(rows, row, offset)
        value = element(rows.values, start + offset)
        better = (column != label) & (value > 0) & ((value > top) | ((value == top) & (column < rival)))
        rival = pick(better, column, rival)
        top = pick(better, value, top)
    column = 0
    while column < rows.n_classes and (rival < 0 or top < 0):  # no positive rival: the first zero wins
        value = value_at(rows, row, column)
        if column != label and (rival < 0 or value > top):
            rival = column
            top = value
        column += 1
    return rival, top


# best_rival(rows, row, label, width) returns the likeliest class other than the label, the lowest of equals, and its
# probability. `width` is as for `hinted_extent`.
best_rival = by_layout(_dense_rival, _sparse_rival)


@inline
def fetch_ahead(rows: Rows, row: int, end: int) -> None:
    """Prefetch the label's probability of a later row. In wide rows the hardware cannot foresee that cache miss."""
    if not is_sparse(rows) and rows.longest > 16 and row + _FETCH_ROWS < end:
        simd.prefetch(rows.values, (row + _FETCH_ROWS) * rows.n_classes + label_at(rows, row + _FETCH_ROWS))


@inline
def fetch_row(rows: Rows, row: int) -> None:
    """Prefetch all of a dense row. It need not exist."""
    if not is_sparse(rows):
        for at in range(0, rows.n_classes, 2 * WIDTH):
            simd.prefetch(rows.values, row * rows.n_classes + at)
