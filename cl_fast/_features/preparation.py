"""What is done to features before the model sees them, both when it is fitted and when it predicts."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._errors import InputError
from .._kernels.features import centre_rows, hash_rows
from .._read import matrices
from .._read.parts import Piece
from .copies import Copies
from .folds import seeded_hashes
from .outliers import Limits


def flat_values(piece: Piece, name: str, width: int) -> np.ndarray:
    """Return some rows of features as kernels read them."""
    floats = matrices.as_floats(matrices.as_rows(piece), name)
    if floats.size != len(floats) * width:
        raise InputError(f"{name} has rows of {width:,} features, and others of {floats[0].size:,}.")
    return matrices.for_kernels(floats)


@lru_cache(maxsize=1)
def _hash_multipliers(width: int) -> np.ndarray:
    """Return an odd number for each feature. All blocks share the array, so it must not be changed."""
    return seeded_hashes(np.arange(width), 0).astype(np.uint32) | 1


class Preparation(NamedTuple):
    """The seed of the folds, the features to clip, and the rows that count as copies of others."""

    seed: int
    limits: Limits = Limits()
    copies: Copies = Copies()

    def hashes(self, values: np.ndarray, width: int) -> np.ndarray:
        """Return a hash of each row of flat values. Copies have the same."""
        hashes = np.empty(len(values) // width, np.uint64)
        hash_rows(values, _hash_multipliers(width), hashes)
        return self.copies.unified(hashes)

    def centred(self, values: np.ndarray, chosen: np.ndarray, centre: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Return the chosen rows of flat values, less the centre and clipped, at the start of the float32 `out`."""
        centre_rows(values, chosen, centre.astype(f"f{max(values.itemsize, 4)}"), out)
        rows = out[: len(chosen)]
        self.limits.clip(rows, centre)
        return rows
