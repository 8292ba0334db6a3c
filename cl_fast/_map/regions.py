"""Sums up the flagged pixels of each image, and makes small pictures of the worst images."""

from bisect import bisect_left
from typing import NamedTuple, Self

import numpy as np

from .._digest.digest import OpenBlock
from .._digest.extracts import CloseRows
from .._kernels import group_sums
from .._kernels.entries import DISAGREES, ROW_SHIFT
from .._kernels.group_sums import REGION
from .._read.matrices import classes_of, frozen
from .._reduce.base import Reduction
from .._reduce.group_scores import BlockGroups
from .flagger import Flagger

PREVIEWS, PREVIEW_SIDE = 20, 192


class Preview(NamedTuple):
    """Every n-th pixel of an image, both ways. A pixel that was left out has the class -1."""

    image: int
    given: np.ndarray
    predicted: np.ndarray
    flagged: np.ndarray
    largest: np.ndarray = np.empty((0, 3), np.int64)  # the label, suggestion and pixels of its largest regions


class Regions(NamedTuple):
    records: np.ndarray  # by image, label and suggestion
    previews: list[Preview]  # worst first


class FindRegions(Reduction[Regions]):
    """`shown` has the height and width of each image to make a preview of."""

    title = "Flags"

    def __init__(self, flagger: Flagger, close_rows: CloseRows, shown: dict[int, tuple[int, int]]) -> None:
        self._flagger, self._close_rows, self._shown = flagger, close_rows, shown
        self._records: list[np.ndarray] = [np.empty(0, REGION)]
        self._pixels: list[tuple[int, int, np.ndarray]] = []  # the image, the first place in its preview, and values

    def add(self, block: OpenBlock) -> OpenBlock:
        found, issues, n_classes = BlockGroups.of(block), self._flagger.issues(block), self._close_rows.n_classes
        places = block.workspace.buffer(1, n_classes**2, np.dtype(np.int32))[0, : n_classes**2].reshape(n_classes, -1)
        records = np.empty(min(len(issues), len(found.numbers) * n_classes**2), REGION)
        records = records[: group_sums.find_regions(frozen(issues), found.starts, found.widths, places, records)].copy()
        records["image"] += found.numbers.start
        self._records.append(records)
        for image in self._shown:
            if image in found.numbers:
                self._sample(block, image, int(found.starts[image - found.numbers.start]), issues["row"])
        return block

    def _grid(self, image: int) -> np.ndarray:
        """The pixels of the preview, as places in the image."""
        height, width = self._shown[image]
        step = -(-max(height, width) // PREVIEW_SIDE)
        return np.arange(0, height, step)[:, None] * width + np.arange(0, width, step)

    def _sample(self, block: OpenBlock, image: int, image_start: int, flagged_rows: np.ndarray) -> None:
        grid = self._grid(image).reshape(-1) + image_start
        first, stop = grid.searchsorted([0, block.n_rows])
        if first == stop:
            return
        low, high = grid[first], grid[stop - 1] + 1
        places = grid[first:stop] - low
        classes = classes_of(block.with_label_probs().rows)[low:high].take(places)
        given = np.where(classes < self._close_rows.n_classes, classes.astype(np.int16), -1)
        predicted, flagged = np.full(high - low, -1, np.int16), np.zeros(high - low, np.int8)
        for entries in block.batches(self._close_rows):
            start, end = (bisect_left(entries["tag"], row << ROW_SHIFT) for row in (low, high))  # without a copy
            differing = np.flatnonzero(entries["tag"][start:end] & DISAGREES) + start
            predicted[(entries["tag"][differing] >> ROW_SHIFT) - low] = entries["rival"][differing]
        flagged[flagged_rows[bisect_left(flagged_rows, low) : bisect_left(flagged_rows, high)] - low] = 1
        predicted = predicted.take(places)
        sampled = np.stack([given, np.where(predicted < 0, given, predicted), flagged.take(places)])
        self._pixels.append((image, int(first), sampled))

    def merge(self, other: Self) -> None:
        self._records += other._records
        self._pixels += other._pixels

    def _preview(self, image: int) -> Preview:
        shares = sorted((each for each in self._pixels if each[0] == image), key=lambda each: each[1])
        given, predicted, flagged = np.hstack([each[2] for each in shares]).reshape(3, *self._grid(image).shape)
        return Preview(image, given, predicted, flagged.astype(bool))

    def finish(self) -> Regions:
        return Regions(_joined(np.concatenate(self._records)), list(map(self._preview, self._shown)))


def _joined(records: np.ndarray) -> np.ndarray:
    """An image can have the same pair of classes in several blocks."""
    keys = [records[name] for name in ("suggested", "label", "image")]
    order = np.lexsort(keys)
    firsts = np.flatnonzero(np.diff(np.stack(keys)[:, order], prepend=-1).any(axis=0))
    joined = records[order[firsts]]
    combiners = {"pixels": np.add, "score_sum": np.add, "top": np.minimum, "left": np.minimum}
    for name, combine in (combiners | {"bottom": np.maximum, "right": np.maximum}).items():
        joined[name] = combine.reduceat(records[name][order], firsts)
    return joined
