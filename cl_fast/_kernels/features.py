"""Loops over features. Their products are left to BLAS."""

import numpy as np

from .compiler.jit import Kernel
from .compiler.simd import element
from .rows import unsigned


@Kernel
def centre_rows(values: np.ndarray, chosen: np.ndarray, centre: np.ndarray, out: np.ndarray) -> None:
    """Copy the chosen rows of flat values to `out`, less the centre, as float32. Subtracting first keeps digits."""
    width = len(centre)
    for at in range(len(chosen)):
        start = chosen[at] * width
        row = out[at]
        for column in range(width):
            row[unsigned(column)] = element(values, start + column) - centre[unsigned(column)]


@Kernel
def add_finite_rows(rows: np.ndarray, groups: np.ndarray, sums: np.ndarray, is_finite: np.ndarray) -> None:
    """Add each row to `sums[groups[row]]`. Set one with NaN or an infinity to 0 instead, and note it in `is_finite`."""
    for at in range(len(rows)):
        row = rows[at]
        mine = sums[groups[at]]
        finite = True
        for column in range(len(row)):
            finite &= abs(row[unsigned(column)]) < np.float32(np.inf)
        is_finite[at] = finite
        if finite:
            for column in range(len(row)):
                mine[unsigned(column)] += row[unsigned(column)]
        else:
            for column in range(len(row)):
                row[unsigned(column)] = 0


@Kernel
def hash_rows(values: np.ndarray, multipliers: np.ndarray, hashes: np.ndarray) -> None:
    """Write a hash of each row of flat values. They count as float32, so that their type makes no difference."""
    width = len(multipliers)
    for row in range(len(hashes)):
        total = unsigned(0)
        for column in range(width):
            value = np.float32(element(values, row * width + column)) + np.float32(0)  # which turns -0 into 0
            bits = np.float32(value).view(np.uint32)
            total += unsigned(np.uint32(bits ^ bits >> 16)) * unsigned(multipliers[unsigned(column)])
        hashes[row] = total
