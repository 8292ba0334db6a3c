"""Sums up the flagged pixels of each image, and makes small pictures of the worst images."""

import math
from bisect import bisect_left
from typing import NamedTuple, Self

import numpy as np

from .._digest.close_rows import CloseRows
from .._digest.digest import OpenBlock
from .._kernels import group_sums
from .._kernels.entries import DISAGREES, ROW_SHIFT
from .._kernels.group_sums import REGION
from .._read.matrices import classes_of, frozen
from .._reduce.base import Reduction
from .._reduce.group_scores import BlockGroups
from .flagger import Flagger

PREVIEWS = 20
PREVIEW_SIDE = 192  # pixels, at most
# How each field of a region follows from those of its parts.
COMBINED_BY = {
    "pixels": np.add,
    "score_sum": np.add,
    "top": np.minimum,
    "left": np.minimum,
    "bottom": np.maximum,
    "right": np.maximum,
}


class Preview(NamedTuple):
    """Every n-th pixel of an image, both ways. A pixel that was left out has the class -1."""

    image: int
    given: np.ndarray
    predicted: np.ndarray
    flagged: np.ndarray
    largest: np.ndarray = np.empty((0, 3), np.int64)  # the label, suggestion and pixels of its largest regions


class Regions(NamedTuple):
    """The regions of all images, and the previews of some. A region is an image's flags with one pair of classes."""

    records: np.ndarray  # by image, label and suggestion
    previews: list[Preview]  # worst first


class _PreviewPiece(NamedTuple):
    """The pixels of a preview that lie in one block."""

    image: int
    first: int  # the place of the first in the flattened preview
    values: np.ndarray  # a row each for the given class, the predicted class and the flag


class FindRegions(Reduction[Regions]):
    """Sums up every region, and makes a preview of each image whose height and width are in `shown`."""

    title = "Flags"

    def __init__(self, flagger: Flagger, close_rows: CloseRows, shown: dict[int, tuple[int, int]]) -> None:
        self._flagger = flagger
        self._close_rows = close_rows
        self._shown = shown
        self._records: list[np.ndarray] = [np.empty(0, REGION)]
        self._pieces: list[_PreviewPiece] = []

    def add(self, block: OpenBlock) -> OpenBlock:
        images = BlockGroups.of(block)
        issues = self._flagger.issues(block)
        n_classes = self._close_rows.n_classes
        n_cells = n_classes**2
        places = block.workspace.buffer(1, n_cells, np.dtype(np.int32))[0, :n_cells].reshape(n_classes, n_classes)
        room = np.empty(min(len(issues), len(images.numbers) * n_cells), REGION)
        n_regions = group_sums.find_regions(frozen(issues), images.starts, images.widths, places, room)
        records = room[:n_regions].copy()
        records["image"] += images.numbers.start
        self._records.append(records)
        for image in self._shown:
            if image in images.numbers:
                self._sample(block, image, int(images.starts[image - images.numbers.start]), issues["row"])
        return block

    def _grid(self, image: int) -> np.ndarray:
        """Return the pixels of an image's preview, as places in the image."""
        height, width = self._shown[image]
        step = math.ceil(max(height, width) / PREVIEW_SIDE)
        return np.arange(0, height, step)[:, None] * width + np.arange(0, width, step)

    def _sample(self, block: OpenBlock, image: int, image_start: int, flagged_rows: np.ndarray) -> None:
        """Keep the block's piece of the preview of an image, which starts at the row `image_start` of the block."""
        grid = self._grid(image).reshape(-1) + image_start
        first, stop = grid.searchsorted([0, block.n_rows])
        if first == stop:
            return
        low = grid[first]
        high = grid[stop - 1] + 1
        places = grid[first:stop] - low
        classes = classes_of(block.with_label_probs().rows)[low:high].take(places)
        given = np.where(classes < self._close_rows.n_classes, classes.astype(np.int16), -1)
        rivals = self._leading_rivals(block, low, high).take(places)
        flagged = np.zeros(high - low, np.int8)
        flagged[flagged_rows[bisect_left(flagged_rows, low) : bisect_left(flagged_rows, high)] - low] = 1
        values = np.stack([given, np.where(rivals < 0, given, rivals), flagged.take(places)])
        self._pieces.append(_PreviewPiece(image, int(first), values))

    def _leading_rivals(self, block: OpenBlock, low: int, high: int) -> np.ndarray:
        """Return the predicted class of each of the block's rows in [low, high), or -1 where that is its label."""
        rivals = np.full(high - low, -1, np.int16)
        for entries in block.batches(self._close_rows):
            start = bisect_left(entries["marked_row"], low << ROW_SHIFT)  # `searchsorted` would copy the field
            stop = bisect_left(entries["marked_row"], high << ROW_SHIFT)
            differing = np.flatnonzero(entries["marked_row"][start:stop] & DISAGREES) + start
            rivals[(entries["marked_row"][differing] >> ROW_SHIFT) - low] = entries["rival"][differing]
        return rivals

    def merge(self, other: Self) -> None:
        self._records += other._records
        self._pieces += other._pieces

    def _preview(self, image: int) -> Preview:
        """Return an image's preview, joined from its pieces."""
        pieces = [piece for piece in self._pieces if piece.image == image]
        pieces.sort(key=lambda piece: piece.first)
        given, predicted, flagged = np.hstack([piece.values for piece in pieces]).reshape(3, *self._grid(image).shape)
        return Preview(image, given, predicted, flagged.astype(bool))

    def finish(self) -> Regions:
        previews = [self._preview(image) for image in self._shown]
        return Regions(_joined(np.concatenate(self._records)), previews)


def _joined(records: np.ndarray) -> np.ndarray:
    """Return one record for each region, in order. A region that lies in several blocks has come with several."""
    keys = [records[name] for name in ("suggested", "label", "image")]
    order = np.lexsort(keys)
    firsts = np.flatnonzero(np.diff(np.stack(keys)[:, order], prepend=-1).any(axis=0))
    joined = records[order[firsts]]
    for name, combine in COMBINED_BY.items():
        joined[name] = combine.reduceat(records[name][order], firsts)
    return joined
