"""A stable argsort at the speed of NumPy's vectorised integer sort."""

import numpy as np

from .cuts import key_of
from .jit import Kernel, share

_CHUNK = 1 << 20


@Kernel
def _pack_keys(lane: int, lanes: int, scores: np.ndarray, index_mask: int, packed: np.ndarray) -> None:
    first, stop = share(lane, lanes, len(packed))
    for at in range(first, stop):
        packed[at] = key_of(scores[at]) & ~index_mask | at


@Kernel
def _find_descents(
    lane: int, lanes: int, scores: np.ndarray, index_mask: int, packed: np.ndarray, descents: np.ndarray
) -> None:
    first, stop = share(lane, lanes, len(descents))
    for at in range(first, stop):
        here, after = packed[at], packed[at + 1]
        descents[at] = here | index_mask == after | index_mask and scores[here & index_mask] > scores[after & index_mask]


def ascending(scores: np.ndarray, lanes: int) -> np.ndarray:
    """Positions of float64 `scores` from lowest to highest, the earlier of equals first.

    Each position replaces the low bits of its score's key; the few runs that those bits would have ordered are redone.
    """
    index_mask = (1 << len(scores).bit_length()) - 1
    packed = np.empty(len(scores), np.int64)
    _pack_keys.across(lanes, scores, index_mask, packed)
    packed.sort()
    descents = np.empty(max(len(packed) - 1, 0), np.bool_)
    _find_descents.across(lanes, scores, index_mask, packed, descents)
    runs = np.unique(packed[:-1][descents] & ~index_mask)
    starts, stops = packed.searchsorted(runs), packed.searchsorted(runs | index_mask, "right")
    packed &= index_mask
    ends = np.cumsum(stops - starts)
    for group in np.split(np.arange(len(runs)), np.flatnonzero(np.diff(ends // _CHUNK)) + 1):
        sizes = stops[group] - starts[group]
        places = np.repeat(stops[group] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        positions = packed[places]
        packed[places] = positions[np.argsort(scores[positions], kind="stable")]
    return packed
