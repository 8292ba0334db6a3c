"""Loops that check a block or change its form."""

import numpy as np

from .compiler import simd
from .compiler.jit import Kernel, share
from .compiler.simd import WIDTH, element, load
from .cuts import Numbering, key_of, number_of
from .kinds import Fault
from .rows import MASK_BITS, SLACK, Dense, Rows, best_rival, extent, label_at, loadable, low_bits, unsigned, value_at
from .scan import NEAR, READ_AHEAD


@Kernel
def find_faults(thread: int, n_threads: int, rows: Rows, labelled_only: bool, faults: np.ndarray) -> None:
    """FAILED for a row with NaN, an infinity or nothing positive; OUT_OF_RANGE for other values far from [0, 1]."""
    first, stop = share(thread, n_threads, rows.n_rows)
    for row in range(first, stop):
        start, count = extent(rows, row)
        finite, in_range, positive = True, True, False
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
    """The first sparse row with a non-zero value in a repeated or unknown column, or -1."""
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            if values[unsigned(at)] != 0:
                column = unsigned(columns[unsigned(at)])
                if column >= unsigned(len(last_seen)) or last_seen[column] == row + 1:
                    return row
                last_seen[column] = row + 1
    return -1


@Kernel
def thin(
    thread: int,
    n_threads: int,
    rows: Dense,
    floor: float,
    counts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    filled: np.ndarray,
) -> None:
    """Keeps of each row its label, its best rival, and what is above `floor`, NEAR ahead, or no probability.

    A value that is dropped is below every threshold that these rows are used with, and too near the label's to be a
    clear rival, so taking it for 0 changes no count and no entry. `filled[thread]` is -1 if there was no room.
    """
    first, stop = share(thread, n_threads, rows.n_rows)
    used = 0
    for row in range(first, stop):
        label, before = label_at(rows, row), used
        source, start, count = loadable(rows, row, 0)
        if used + count + 2 > columns.shape[1]:
            filled[thread] = -1
            return
        if label >= 0:
            columns[thread, used], values[thread, used] = label, value_at(rows, row, label)
            floors = simd.splat(source, min(floor, max(values[thread, used] + NEAR * 0.99, 0.0)))
            used += 1
            has_rival = False
            for offset in range(0, count, MASK_BITS):
                bits = 0
                for at in range(0, min(count - offset, MASK_BITS), WIDTH):
                    simd.prefetch(source, start + offset + at + READ_AHEAD)
                    bits |= simd.above_by_bits(load(source, start + offset + at), floors) << at
                bits &= low_bits(count - offset)
                while bits:
                    column = offset + simd.lowest_bit(bits)
                    bits &= bits - 1
                    value = element(source, start + column)
                    columns[thread, used], values[thread, used] = column, value
                    used += column != label
                    has_rival |= (column != label) & (value > 0)
            if not has_rival:
                columns[thread, used], values[thread, used] = best_rival(rows, row, label, 0)
                used += values[thread, used] > 0
        counts[row] = used - before
    filled[thread] = used


@Kernel
def fingerprint(rows: Rows, numbering: Numbering) -> int:
    """A hash of each row's number, label and label probability, summed so that block borders do not matter."""
    total = unsigned(0)
    for row in range(rows.n_rows):
        label = label_at(rows, row)
        label_prob = key_of(np.float64(value_at(rows, row, label))) if label >= 0 else 0
        mixed = unsigned(number_of(numbering, row) * 0x2545F4914F6CDD1D + (label << 40) + label_prob)
        mixed = (mixed ^ mixed >> unsigned(31)) * unsigned(0x5851F42D4C957F2D)
        total += mixed ^ mixed >> unsigned(29)
    return total
