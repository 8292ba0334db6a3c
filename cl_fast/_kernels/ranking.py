"""A stable argsort at the speed of NumPy's vectorised integer sort."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .compiler.jit import Kernel, inline, share
from .cuts import KEY, MAX_KEY, ROW, key_of, offer
from .rows import unsigned

_CHUNK = 1 << 20


@inline
def _key(score: float) -> int:
    return key_of(score) if score == score else MAX_KEY - 1


@Kernel
def _pack_keys(thread: int, n_threads: int, scores: np.ndarray, index_mask: int, packed: np.ndarray) -> None:
    first, stop = share(thread, n_threads, len(packed))
    for at in range(first, stop):
        packed[at] = _key(scores[at]) & ~index_mask | at


@Kernel
def _find_descents(
    thread: int, n_threads: int, scores: np.ndarray, index_mask: int, packed: np.ndarray, descents: np.ndarray
) -> None:
    first, stop = share(thread, n_threads, len(descents))
    for at in range(first, stop):
        here, after = packed[at], packed[at + 1]
        descents[at] = (
            here | index_mask == after | index_mask and scores[here & index_mask] > scores[after & index_mask]
        )


def _sort(keys: np.ndarray, n_threads: int) -> None:
    """In place. A partition costs a fraction of a sort, and NumPy lets go of the GIL for both."""
    if n_threads == 1 or len(keys) < _CHUNK:
        return keys.sort()
    middle = len(keys) * (n_threads // 2) // n_threads
    keys.partition(middle)
    with ThreadPoolExecutor(1) as pool:
        lower = pool.submit(_sort, keys[:middle], n_threads // 2)
        _sort(keys[middle:], n_threads - n_threads // 2)
        lower.result()


def ascending(scores: np.ndarray, n_threads: int) -> np.ndarray:
    """Positions of `scores` from lowest to highest, the earlier of equals first and NaN last.

    Each position replaces the low bits of its score's key; the few runs that those bits would have ordered are redone.
    """
    index_mask = (1 << len(scores).bit_length()) - 1
    packed = np.empty(len(scores), np.int64)
    _pack_keys.across(n_threads, scores, index_mask, packed)
    _sort(packed, n_threads)
    descents = np.empty(max(len(packed) - 1, 0), np.bool_)
    _find_descents.across(n_threads, scores, index_mask, packed, descents)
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


@Kernel
def _keep_lowest(thread: int, n_threads: int, scores: np.ndarray, heaps: np.ndarray) -> None:
    first, stop = share(thread, n_threads, len(scores))
    mine, worst = heaps[thread], np.nan
    for at in range(first, stop):
        if (
            not scores[unsigned(at)] >= worst
            and offer(mine, 0, len(mine), _key(scores[at]), at)
            and mine[0, KEY] != MAX_KEY
        ):
            worst = scores[mine[0, ROW]]


def lowest(scores: np.ndarray, count: int, n_threads: int) -> np.ndarray:
    """The first `count` of `ascending`."""
    if not 0 < count * n_threads * 64 <= len(scores):
        return ascending(scores, n_threads)[:count]
    heaps = np.full((n_threads, count, 2), MAX_KEY)
    _keep_lowest.across(n_threads, scores, heaps)
    keys, places = heaps.reshape(-1, 2).T
    return places[np.lexsort((places, keys))[:count]]
