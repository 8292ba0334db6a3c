"""Hashes of integers and of text, and the lookup of integers in a set."""

import numpy as np

from .compiler.jit import Kernel, inline
from .rows import unsigned

ODD_MULTIPLIER = 0x2545F4914F6CDD1D  # carries the low bits of an integer into its high ones, and loses none


def splitmix(keys: np.ndarray, offset: np.ndarray | int = 0) -> np.ndarray:
    """Return a 64-bit hash of each key, by the steps of SplitMix64 up to its last product. This runs in NumPy.

    The high bits are well mixed. For the low ones, finish as SplitMix64 does, with `bits ^ bits >> 31`.
    """
    bits = keys.astype(np.uint64, copy=False) * 0x9E3779B97F4A7C15 + offset
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    return (bits ^ bits >> 27) * 0x94D049BB133111EB


@inline
def mixed(value: int) -> int:
    """Spread the bits of an unsigned integer, so that neighbouring values give unrelated ones."""
    value = (value ^ value >> unsigned(31)) * unsigned(0x5851F42D4C957F2D)
    return value ^ value >> unsigned(29)


@Kernel
def hash_texts(offsets: np.ndarray, text: np.ndarray, hashes: np.ndarray) -> None:
    """Write a 64-bit hash of the bytes between each two offsets. That of no bytes is 0."""
    for row in range(len(hashes)):
        total = unsigned(0)
        for at in range(offsets[row], offsets[row + 1]):
            total = (total ^ unsigned(text[unsigned(at)])) * unsigned(0x100000001B3)  # the step of FNV-1a
        hashes[row] = total


@inline
def _slot_of(key: int, slots: np.ndarray) -> int:
    """Return which bit of the slots stands for a key. Their number is a power of two."""
    return mixed(unsigned(key) * unsigned(ODD_MULTIPLIER)) & unsigned(64 * len(slots) - 1)


@Kernel
def fill_slots(keys: np.ndarray, slots: np.ndarray) -> None:
    """Set the bit of each key in the 64-bit words of `slots`, for `find_keys` to test."""
    for key in keys:
        slot = _slot_of(key, slots)
        slots[slot >> unsigned(6)] |= unsigned(1) << (slot & unsigned(63))


@Kernel
def find_keys(keys: np.ndarray, slots: np.ndarray, integers: np.ndarray, found: np.ndarray) -> None:
    """Mark the integers that are among the ascending keys. Only those whose bit is set are searched for."""
    for row in range(len(integers)):
        slot = _slot_of(integers[row], slots)
        if not slots[slot >> unsigned(6)] >> (slot & unsigned(63)) & unsigned(1):
            continue
        low = 0
        high = len(keys) - 1
        while low < high:
            middle = (low + high) >> 1
            if keys[middle] < integers[row]:
                low = middle + 1
            else:
                high = middle
        found[row] = keys[low] == integers[row]
