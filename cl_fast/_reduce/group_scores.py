"""A score for each sentence or image, put together from the blocks that it lies in."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from .._digest.digest import OpenBlock
from .._kernels import group_sums
from .._kernels.group_sums import N_PIXELS, WEIGHTED, WEIGHTS
from .._read import arrow
from .._read.description import Overview
from .._read.matrices import frozen
from .base import Reduction

if TYPE_CHECKING:
    import pyarrow as pa


class BlockGroups(NamedTuple):
    """The groups that a block has a part of."""

    numbers: range  # in the whole data set
    starts: np.ndarray  # their first rows and the end, from the block's start; the outer two may lie outside it
    widths: np.ndarray  # of images

    @classmethod
    def of(cls, block: OpenBlock) -> BlockGroups:
        described, span = block.input.reader.description, block.digest.span
        assert described.groups
        covering, first = described.groups.covering(span), described.first_group
        widths = described.groups.widths_of(covering) if described.task == "segmentation" else np.empty(0, np.int64)
        starts = described.groups.starts_of(covering) - span.start
        return cls(range(first + covering.start, first + covering.stop), frozen(starts), frozen(widths))

    @property
    def places(self) -> slice:
        return slice(self.numbers.start, self.numbers.stop)

    def at(self, rows: np.ndarray) -> np.ndarray:
        """The place among these groups of each row of the block."""
        return self.starts.searchsorted(rows, "right") - 1


class GroupScores(NamedTuple):
    """In the groups' own order."""

    scores: np.ndarray  # NaN without a labelled row
    sizes: np.ndarray  # labelled rows
    ids: "pa.ChunkedArray | None"
    shapes: np.ndarray | None  # the height and width of each image


class _Share(NamedTuple):
    """What one block has of some groups."""

    places: slice
    sizes: np.ndarray
    values: np.ndarray  # lowest label probabilities, or the sums of a softmin
    shapes: np.ndarray | None
    ids: "pa.Table | None"


class ScoreGroups(Reduction[GroupScores]):
    """A sentence has its lowest label probability. An image has their softmin, as one pixel says little."""

    def __init__(self, overview: Overview) -> None:
        self._n_groups, self._of_images = overview.n_groups, overview.task == "segmentation"
        self._shares: list[_Share] = []

    def add(self, block: OpenBlock) -> OpenBlock:
        found, rows, n_threads = BlockGroups.of(block), block.with_label_probs().rows, block.n_threads
        borders, count = frozen(found.starts.clip(0, block.n_rows)), len(found.numbers)
        if self._of_images:
            tiles, sums = (
                np.empty((n_threads, 2 * group_sums.TILE_PIXELS), np.float32),
                np.zeros((n_threads, count, 16), int),
            )
            group_sums.softmin_sums.across(n_threads, rows, borders, tiles, sums)
            total, shapes = sums.sum(axis=0), np.stack([np.diff(found.starts) // found.widths, found.widths], axis=1)
            share = _Share(found.places, total[:, N_PIXELS].copy(), total[:, [WEIGHTED, WEIGHTS]], shapes, None)
        else:
            share = _Share(found.places, np.empty(count, np.int64), np.empty(count), None, None)
            group_sums.lowest_in_groups.across(n_threads, rows, borders, share.sizes, share.values)
        self._shares.append(share._replace(ids=block.input.reader.group_ids(block.digest.span)))
        return block

    def merge(self, other: Self) -> None:
        self._shares += other._shares

    def finish(self) -> GroupScores:
        sizes = np.zeros(self._n_groups, np.int64)
        for share in self._shares:
            sizes[share.places] += share.sizes
        scores, shapes = self._softmins() if self._of_images else (self._minima(), None)
        return GroupScores(np.where(sizes > 0, scores, np.nan), sizes, self._ids(), shapes)

    def _minima(self) -> np.ndarray:
        lowest = np.full(self._n_groups, np.inf)
        for share in self._shares:
            np.minimum(lowest[share.places], share.values, out=lowest[share.places])
        return lowest

    def _softmins(self) -> tuple[np.ndarray, np.ndarray]:
        sums, shapes = np.zeros((2, self._n_groups, 2), np.int64)
        for share in self._shares:
            assert share.shapes is not None
            sums[share.places] += share.values
            shapes[share.places] = share.shapes
        return sums[:, 0] / np.maximum(sums[:, 1], 1), shapes

    def _ids(self) -> "pa.ChunkedArray | None":
        tables = [share.ids for share in self._shares if share.ids is not None]
        if not tables:
            return None
        places, filled = np.full(self._n_groups, -1), 0  # a partition of empty sentences has no block
        for share in self._shares:
            places[share.places] = np.arange(filled, filled + len(share.sizes))
            filled += len(share.sizes)
        return arrow.ids.joined_at(tables, places)
