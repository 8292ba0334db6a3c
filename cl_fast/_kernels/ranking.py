"""A stable argsort at the speed of NumPy's vectorised integer sort."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .compiler.jit import Kernel, inline, share
from .cuts import KEY, MAX_KEY, ROW, key_of, offer
from .rows import unsigned

_CHUNK = 1 << 20  # keys that are worth a second thread, and that are sorted again at one time
_SCORES_PER_SLOT = 64  # with fewer scores for each slot of the heaps, a whole sort is used


@inline
def _key(score: float) -> int:
    """Return an integer that orders as the score does, with NaN last but for an empty slot of a heap."""
    return MAX_KEY - 1 if np.isnan(score) else key_of(score)


@Kernel
def _pack_keys(thread: int, n_threads: int, scores: np.ndarray, index_mask: int, packed: np.ndarray) -> None:
    """Write each score's key, with the score's position in the bits of `index_mask`."""
    first, stop = share(thread, n_threads, len(packed))
    for at in range(first, stop):
        packed[at] = _key(scores[at]) & ~index_mask | at


@Kernel
def _find_descents(
    thread: int, n_threads: int, scores: np.ndarray, index_mask: int, packed: np.ndarray, descents: np.ndarray
) -> None:
    """Mark each of the sorted keys that is out of order with the next, as they differed only in the bits they lost."""
    first, stop = share(thread, n_threads, len(descents))
    for at in range(first, stop):
        here = packed[at]
        after = packed[at + 1]
        same_key = here | index_mask == after | index_mask
        descents[at] = same_key and scores[here & index_mask] > scores[after & index_mask]


def _sort(keys: np.ndarray, n_threads: int) -> None:
    """Sort the keys in place. A partition costs a fraction of a sort, and NumPy lets go of the GIL for both."""
    if n_threads == 1 or len(keys) < _CHUNK:
        keys.sort()
        return
    middle = len(keys) * (n_threads // 2) // n_threads
    keys.partition(middle)
    with ThreadPoolExecutor(1) as pool:
        lower = pool.submit(_sort, keys[:middle], n_threads // 2)
        _sort(keys[middle:], n_threads - n_threads // 2)
        lower.result()


def ascending(scores: np.ndarray, n_threads: int) -> np.ndarray:
    """Return the positions of `scores` from lowest to highest, the earlier of equals first and NaN last.

    Each position replaces the low bits of its score's key; the few runs that those bits would have ordered are redone.
    """
    index_mask = (1 << len(scores).bit_length()) - 1
    packed = np.empty(len(scores), np.int64)
    _pack_keys.across(n_threads, scores, index_mask, packed)
    _sort(packed, n_threads)
    descents = np.empty(max(len(packed) - 1, 0), np.bool_)
    _find_descents.across(n_threads, scores, index_mask, packed, descents)
    runs = np.unique(packed[:-1][descents] & ~index_mask)
    starts = packed.searchsorted(runs)
    stops = packed.searchsorted(runs | index_mask, "right")
    packed &= index_mask
    _sort_runs(packed, starts, stops, scores)
    return packed


def _sort_runs(order: np.ndarray, starts: np.ndarray, stops: np.ndarray, scores: np.ndarray) -> None:
    """Sort some runs of positions by their scores, in place. They are taken in batches, to bound the memory."""
    ends = np.cumsum(stops - starts)
    borders = np.flatnonzero(np.diff(ends // _CHUNK)) + 1
    for batch in np.split(np.arange(len(starts)), borders):
        sizes = stops[batch] - starts[batch]
        places = np.repeat(stops[batch] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        positions = order[places]
        order[places] = positions[np.argsort(scores[positions], kind="stable")]


@Kernel
def _keep_lowest(thread: int, n_threads: int, scores: np.ndarray, heaps: np.ndarray) -> None:
    """Keep the lowest (key, position) pairs of a thread's share in `heaps[thread]`, which starts full of MAX_KEY."""
    first, stop = share(thread, n_threads, len(scores))
    mine = heaps[thread]
    worst = np.nan  # until the heap is full, so that no score is passed over
    for at in range(first, stop):
        if scores[unsigned(at)] >= worst:
            continue
        if offer(mine, 0, len(mine), _key(scores[at]), at) and mine[0, KEY] != MAX_KEY:
            worst = scores[mine[0, ROW]]


def lowest(scores: np.ndarray, count: int, n_threads: int) -> np.ndarray:
    """Return the positions of the `count` lowest scores, in the order that `ascending` gives."""
    if not 0 < count * n_threads * _SCORES_PER_SLOT <= len(scores):
        return ascending(scores, n_threads)[:count]
    heaps = np.full((n_threads, count, 2), MAX_KEY)
    _keep_lowest.across(n_threads, scores, heaps)
    keys, places = heaps.reshape(-1, 2).T
    return places[np.lexsort((places, keys))[:count]]
