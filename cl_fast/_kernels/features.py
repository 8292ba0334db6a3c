"""Loops over features. Their products are left to BLAS."""

import numpy as np

from .compiler.jit import Kernel
from .compiler.simd import element
from .rows import unsigned


@Kernel
def centre_rows(values: np.ndarray, chosen: np.ndarray, centre: np.ndarray, out: np.ndarray) -> None:
    """Copies the chosen rows of flat values, less the centre, as float32. Subtracting first keeps their digits."""
    width = len(centre)
    for at in range(len(chosen)):
        start, row = chosen[at] * width, out[at]
        for column in range(width):
            row[unsigned(column)] = element(values, start + column) - centre[unsigned(column)]


@Kernel
def add_finite_rows(rows: np.ndarray, groups: np.ndarray, sums: np.ndarray, is_finite: np.ndarray) -> None:
    """Adds each row to the sum of its group. A row with NaN or an infinity is set to 0 first, and marked."""
    for at in range(len(rows)):
        row, mine, finite = rows[at], sums[groups[at]], True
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
