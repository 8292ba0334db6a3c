"""Finds rows that are the same but for rounding, as two embeddings of one text from different batches are."""

from typing import NamedTuple

import numpy as np

N_DIRECTIONS = 64  # the signs of a row along them make up one integer
ROUNDING = 0.01  # the distance between copies at most, as a share of their distance from the mean


class Copies(NamedTuple):
    """The hashes of some rows, in ascending order, and for each the hash of the row that it is a copy of."""

    hashes: np.ndarray = np.empty(0, np.uint64)
    originals: np.ndarray = np.empty(0, np.uint64)

    def unified(self, hashes: np.ndarray) -> np.ndarray:
        """Return the hashes, with each copy's replaced by its original's."""
        if not len(self.hashes):
            return hashes
        places = np.minimum(self.hashes.searchsorted(hashes), len(self.hashes) - 1)
        return np.where(self.hashes[places] == hashes, self.originals[places], hashes)


def find_copies(rows: np.ndarray, hashes: np.ndarray) -> Copies:
    """Return the rows that are copies of others.

    Rows are grouped by their signs along random directions, and each is compared with the first of its group.
    """
    deviations = rows.std(axis=0)
    directions = np.random.default_rng(0).standard_normal((rows.shape[1], N_DIRECTIONS), np.float32)
    directions /= np.where(deviations > 0, deviations, np.inf)[:, None]
    hashes, distinct = np.unique(hashes, return_index=True)
    points = (rows @ directions)[distinct]
    points -= points.mean(axis=0)
    signs = np.packbits(points > 0, axis=1).view(np.uint64).reshape(-1)
    _, firsts, groups = np.unique(signs, return_index=True, return_inverse=True)
    originals = firsts[groups]
    is_near = np.linalg.norm(points - points[originals], axis=1) < ROUNDING * np.linalg.norm(points, axis=1)
    is_copy = is_near & (originals != np.arange(len(points)))
    return Copies(hashes[is_copy], hashes[originals[is_copy]])
