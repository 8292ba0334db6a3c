"""Loops that check a block or change its form."""

import numpy as np

from .compiler.jit import Kernel, inline, share
from .compiler.simd import element
from .cuts import Numbering, key_of, number_of
from .hashing import ODD_MULTIPLIER, mixed
from .kinds import Fault
from .rows import SLACK, Rows, extent, label_at, unsigned, value_at


@Kernel
def find_faults(thread: int, n_threads: int, rows: Rows, labelled_only: bool, faults: np.ndarray) -> None:
    """Write the value of each row's `Fault`. With `labelled_only`, a row without a class has none."""
    first, stop = share(thread, n_threads, rows.n_rows)
    for row in range(first, stop):
        start, count = extent(rows, row)
        finite = True
        in_range = True
        positive = False
        for at in range(start, start + count):
            value = element(rows.values, at)
            finite &= abs(value) < np.float32(np.inf)
            in_range &= (value >= -SLACK) & (value <= 1 + SLACK)
            positive |= value > 0
        if labelled_only and label_at(rows, row) < 0:
            faults[row] = Fault.NONE.value
        elif not finite or (in_range and not positive):
            faults[row] = Fault.FAILED.value
        else:
            faults[row] = Fault.NONE.value if in_range else Fault.OUT_OF_RANGE.value


@Kernel
def find_bad_columns(starts: np.ndarray, columns: np.ndarray, values: np.ndarray, last_seen: np.ndarray) -> int:
    """Return the first sparse row with a non-zero value in a repeated or unknown column, or -1.

    `last_seen` is room to work in, with a 0 for each class.
    """
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            if values[unsigned(at)] != 0:
                column = unsigned(columns[unsigned(at)])
                if column >= unsigned(len(last_seen)) or last_seen[column] == row + 1:
                    return row
                last_seen[column] = row + 1
    return -1


@Kernel
def add_weighted(values: np.ndarray, weight: float, sums: np.ndarray) -> None:
    """Add each value, times the weight, to its sum."""
    for at in range(len(sums)):
        sums[unsigned(at)] += weight * element(values, at)


@inline
def _row_hash(number: int, label: int, key: int) -> int:
    """Return a hash of a row's number and its label, which goes into the high bits."""
    return mixed(unsigned(number * ODD_MULTIPLIER + (label << 40) + key))


@Kernel
def fingerprint(rows: Rows, numbering: Numbering) -> int:
    """Return a hash of each row's number, label and label probability, summed so that block borders do not matter."""
    total = unsigned(0)
    for row in range(rows.n_rows):
        label = label_at(rows, row)
        label_prob = np.float64(value_at(rows, row, label)) if label >= 0 else np.nan
        if np.isnan(label_prob):  # the row is left out, and may be among others that cannot be read at all
            continue
        total += _row_hash(number_of(numbering, row), label, key_of(label_prob))
    return total


@Kernel
def label_fingerprint(rows: Rows, numbering: Numbering) -> int:
    """Return a summed hash of each row's number and label. It is the same for every model."""
    total = unsigned(0)
    for row in range(rows.n_rows):
        total += _row_hash(number_of(numbering, row), label_at(rows, row), 0)
    return total
