"""The flags of a segmentation on one machine. Billions of pixels are held as bits, and past a budget in a file."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._digest import store
from .._digest.store import Store, Stored
from .._map.examples import Highlights
from .._read.locations import Location
from .._read.overview import Overview
from .._storage.names import ISSUES_FILE, MASK_FILE, SCORES_FILE
from .._storage.writing import SavedFile, write_npy, write_parquet
from .base import GatheredIssues, Output, require_scores


class _PackedMask(NamedTuple):
    """The mask of one block, with eight rows in a byte."""

    bits: Stored
    n_rows: int


class PackedOutput(Output):
    """An output that holds the gathered issues, and the mask and perhaps the scores of each block."""

    def __init__(
        self,
        issues: GatheredIssues,
        overview: Overview,
        masks: Iterable[np.ndarray],
        scores: Iterable[np.ndarray] | None,
    ) -> None:
        self.n_issues = issues.n_issues
        self._issues = issues
        self._shape = overview.shape
        self._store = Store(store.BUDGET // 4)
        self._packed_masks = [_PackedMask(self._keep(np.packbits(mask)), len(mask)) for mask in masks]
        self._scores = [] if scores is None else list(map(self._keep, scores))
        self._has_scores = scores is not None

    def _keep(self, array: np.ndarray) -> Stored:
        """Put an array in the store. If the disk is full, it stays in memory."""
        stored = self._store.put(array)
        return array if stored is None else stored

    def _masks(self) -> Iterator[np.ndarray]:
        """Yield the mask of each block."""
        for packed in self._packed_masks:
            yield np.unpackbits(self._store.get(packed.bits), count=packed.n_rows).view(np.bool_)

    def _joined(self, pieces: Iterable[np.ndarray], dtype: type) -> np.ndarray:
        """Return the blocks' arrays as one. Unlike `np.concatenate`, this never holds all of them at once."""
        whole: np.ndarray = np.empty(int(np.prod(self._shape)), dtype)
        filled = 0
        for piece in pieces:
            whole[filled : filled + len(piece)] = piece
            filled += len(piece)
        return whole

    @property
    def highlights(self) -> Highlights:
        return self._issues.highlights

    @property
    def issues(self) -> pa.Table:
        return self._issues.table

    @cached_property
    def mask(self) -> np.ndarray:
        return self._joined(self._masks(), np.bool_)

    @cached_property
    def scores(self) -> np.ndarray:
        require_scores(self._has_scores)
        return self._joined(map(self._store.get, self._scores), np.float64)

    def write(self, folder: Location) -> list[SavedFile]:
        files = [
            write_parquet(folder, ISSUES_FILE, [self.issues]),
            write_npy(folder, MASK_FILE, np.bool_, self._shape, (mask.data for mask in self._masks())),
        ]
        if self._has_scores:
            pieces = (self._store.get(scores).data for scores in self._scores)
            files.append(write_npy(folder, SCORES_FILE, np.float64, self._shape, pieces))
        return files
