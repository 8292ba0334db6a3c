"""A score for each sentence or image, put together from the blocks that it lies in."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from .._digest.digest import OpenBlock
from .._kernels import group_sums
from .._kernels.group_sums import N_PIXELS, WEIGHTED, WEIGHTS
from .._read import arrow
from .._read.matrices import frozen
from .base import Reduction

if TYPE_CHECKING:
    import pyarrow as pa

SUMS_PER_IMAGE = 16  # of which three are used; the rest keep two threads off one cache line


class BlockGroups(NamedTuple):
    """The groups that a block has a part of."""

    numbers: range  # in the whole data set
    starts: np.ndarray  # their first rows and the end, from the block's start; the outer two may lie outside it
    widths: np.ndarray  # of images

    @classmethod
    def of(cls, block: OpenBlock) -> BlockGroups:
        groups = block.input.description.groups
        assert groups
        span = block.digest.span
        covering = groups.covering(span)
        widths = groups.widths_of(covering) if groups.are_images else np.empty(0, np.int64)
        starts = groups.starts_of(covering) - span.start
        first = block.input.description.first_group
        return cls(range(first + covering.start, first + covering.stop), frozen(starts), frozen(widths))

    @property
    def places(self) -> slice:
        """Where these groups are in an array with a value for each of the data set's."""
        return slice(self.numbers.start, self.numbers.stop)

    def at(self, rows: np.ndarray) -> np.ndarray:
        """Return the place among these groups of each row of the block."""
        return self.starts.searchsorted(rows, "right") - 1


class GroupScores(NamedTuple):
    """What is known of each group before any row is flagged, in the groups' own order."""

    scores: np.ndarray  # NaN without a labelled row
    sizes: np.ndarray  # labelled rows
    ids: pa.ChunkedArray | None
    shapes: np.ndarray | None = None  # the height and width of each image


class _BlockShare(NamedTuple):
    """What one block has of some groups."""

    places: slice
    sizes: np.ndarray
    values: np.ndarray  # from which the scores are put together
    ids: pa.Table | None


class _ScoreGroups(Reduction[GroupScores]):
    """Keeps each block's share, and adds up their sizes and ids. A subclass says what the values are."""

    def __init__(self, n_groups: int) -> None:
        self._n_groups = n_groups
        self._shares: list[_BlockShare] = []

    def _measure(self, block: OpenBlock, groups: BlockGroups, borders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the labelled rows and the values of each group, whose rows in the block lie between the borders."""
        raise NotImplementedError

    def add(self, block: OpenBlock) -> OpenBlock:
        groups = BlockGroups.of(block)
        sizes, values = self._measure(block, groups, frozen(groups.starts.clip(0, block.n_rows)))
        ids = block.input.reader.group_ids(block.digest.span)
        self._shares.append(_BlockShare(groups.places, sizes, values, ids))
        return block

    def merge(self, other: Self) -> None:
        self._shares += other._shares

    def _with_scores(self, scores: np.ndarray) -> GroupScores:
        sizes = np.zeros(self._n_groups, np.int64)
        for share in self._shares:
            sizes[share.places] += share.sizes
        return GroupScores(np.where(sizes > 0, scores, np.nan), sizes, self._ids())

    def _ids(self) -> pa.ChunkedArray | None:
        tables = [share.ids for share in self._shares if share.ids is not None]
        if not tables:
            return None
        places = np.full(self._n_groups, -1)  # a partition of empty sentences has no block
        n_filled = 0
        for share in self._shares:
            places[share.places] = np.arange(n_filled, n_filled + len(share.sizes))
            n_filled += len(share.sizes)
        return arrow.ids.joined_at(tables, places)


class LowestLabelProbs(_ScoreGroups):
    """Scores each group by its lowest label probability."""

    def _measure(self, block: OpenBlock, groups: BlockGroups, borders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sizes = np.empty(len(groups.numbers), np.int64)
        lowest = np.empty(len(groups.numbers))
        group_sums.lowest_in_groups.across(block.n_threads, block.with_label_probs().rows, borders, sizes, lowest)
        return sizes, lowest

    def finish(self) -> GroupScores:
        lowest = np.full(self._n_groups, np.inf)
        for share in self._shares:
            np.minimum(lowest[share.places], share.values, out=lowest[share.places])
        return self._with_scores(lowest)


class SoftminOfImages(_ScoreGroups):
    """Scores each image by the softmin of its label probabilities, as one pixel says little."""

    def _measure(self, block: OpenBlock, groups: BlockGroups, borders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values of an image are the two sums of its softmin, its height and its width."""
        tiles = np.empty((block.n_threads, 2 * group_sums.TILE_PIXELS), np.float32)
        by_thread = np.zeros((block.n_threads, len(groups.numbers), SUMS_PER_IMAGE), int)
        group_sums.softmin_sums.across(block.n_threads, block.with_label_probs().rows, borders, tiles, by_thread)
        sums = by_thread.sum(axis=0)
        heights = np.diff(groups.starts) // groups.widths
        return sums[:, N_PIXELS].copy(), np.stack([sums[:, WEIGHTED], sums[:, WEIGHTS], heights, groups.widths], axis=1)

    def finish(self) -> GroupScores:
        sums, shapes = np.zeros((2, self._n_groups, 2), np.int64)
        for share in self._shares:
            sums[share.places] += share.values[:, :2]
            shapes[share.places] = share.values[:, 2:]
        weighted, weights = sums.T
        return self._with_scores(weighted / np.maximum(weights, 1))._replace(shapes=shapes)
