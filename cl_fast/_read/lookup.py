"""Tests many integers against a set."""

from collections.abc import Sequence

import numpy as np

from .._kernels import hashing
from .matrices import frozen

FEWEST_SLOTS = 1024
SLOTS_PER_KEY = 32  # so that about one integer in 32 that is not a key has to be searched for


def _as_bits(keys: Sequence[int] | np.ndarray) -> np.ndarray:
    return frozen(np.asarray(keys).astype(np.int64, copy=False))


class KeySet:
    """A set of 64-bit integers. Unlike `numpy.isin`, a lookup does not go through the whole set again."""

    def __init__(self, keys: Sequence[int] | np.ndarray) -> None:
        self._keys = frozen(np.unique(_as_bits(keys)))
        n_bits = (SLOTS_PER_KEY * len(self._keys) + FEWEST_SLOTS).bit_length()
        self._slots = np.zeros(2**n_bits // 64, np.uint64)
        if len(self._keys):  # the first call of any kernel takes half a second
            hashing.fill_slots(self._keys, self._slots)

    def contains(self, integers: np.ndarray) -> np.ndarray:
        """Return a mask of the integers that are in the set."""
        found = np.zeros(len(integers), bool)
        if len(self._keys):
            hashing.find_keys(frozen(self._keys), frozen(self._slots), _as_bits(integers), found)
        return found
