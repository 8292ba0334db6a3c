"""Calibration and quotas, on a joint held as its diagonal and compressed rows of off-diagonal cells."""

import numpy as np

from .compiler.jit import Kernel, inline, share
from .rows import unsigned


@inline
def _scaled(count: int, target: int, total: int) -> tuple[int, int]:
    """Return `divmod(count * target, total)`, exact although the product may pass 64 bits."""
    # The float quotient is off by a few at most. The remainder is small, so it is right modulo 2**64, and mends that.
    whole = np.int64(np.float64(count) * target / total)
    rest = np.int64(unsigned(count) * unsigned(target) - unsigned(whole) * unsigned(total))
    while rest < 0:
        whole -= 1
        rest += total
    while rest >= total:
        whole += 1
        rest -= total
    return whole, rest


@Kernel
def apportion(
    thread: int,
    n_threads: int,
    diagonal: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    targets: np.ndarray,
    rests: np.ndarray,
) -> None:
    """Scale each row of the joint in place to sum to its target, rounding by largest remainder.

    A row's cells are `counts[starts[label] : starts[label + 1]]`, and `rests` is room for their remainders. Among equal
    remainders the diagonal is rounded up first, and then the lower classes.
    """
    first, stop = share(thread, n_threads, len(diagonal))
    for label in range(first, stop):
        start = starts[label]
        end = starts[label + 1]
        total = diagonal[label]
        for at in range(start, end):
            total += counts[at]
        if total == 0:
            continue
        diagonal[label], diagonal_rest = _scaled(diagonal[label], targets[label], total)
        spare = targets[label] - diagonal[label]
        for at in range(start, end):
            counts[at], rests[at] = _scaled(counts[at], targets[label], total)
            spare -= counts[at]

        # Bisect for the smallest remainder that is rounded up. `above` counts those that are larger.
        low = 0
        high = total
        above = 0
        while high - low > 1:
            middle = (low + high) >> 1
            reached = np.int64(diagonal_rest >= middle)
            for at in range(start, end):
                reached += rests[unsigned(at)] >= middle
            if reached >= spare:
                low = middle
            else:
                high = middle
                above = reached

        ties = spare - above  # how many of the remainders that equal `low` are rounded up
        tied = diagonal_rest == low and ties > 0
        diagonal[label] += diagonal_rest > low or tied
        ties -= tied
        for at in range(start, end):
            tied = (rests[at] == low) & (ties > 0)
            counts[at] += (rests[at] > low) | tied
            ties -= tied


@Kernel
def removable(
    diagonal: np.ndarray, starts: np.ndarray, counts: np.ndarray, sizes: np.ndarray, keep: int, shares: np.ndarray
) -> None:
    """Write to `shares` what is left of each cell once its class's diagonal is topped up to `keep` rows.

    The rows for that are taken evenly from the cells. Nothing is left in a class whose size is `keep` or 1 at most.
    """
    for label in range(len(diagonal)):
        start = starts[label]
        end = starts[label + 1]
        occupied = np.int64(diagonal[label] > 0)
        for at in range(start, end):
            occupied += counts[at] > 0
        top_up = max(keep - diagonal[label], 0) / max(occupied - 1, 1)
        for at in range(start, end):
            shares[at] = max(counts[at] - top_up, 0.0) if sizes[label] > max(keep, 1) else 0.0
