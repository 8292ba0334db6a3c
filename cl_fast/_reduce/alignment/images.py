"""Refuses masks that are in another order than the probabilities."""

import math
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np

from ..._digest.close_rows import CloseRows
from ..._digest.digest import OpenBlock
from ..._kernels.sampling import SAMPLED_ROW
from ..._read.overview import Overview
from ..base import Reduction
from ..group_scores import BlockGroups
from .evidence import first_few, refusal
from .misplaced_groups import describe_misaligned, spread_runs
from .runs import copy_runs, predictions_of

FEWEST_POINTS = 1 << 16  # of all images together
MOST_POINTS = 1 << 22
SAMPLED_SHARE = 1 / 4096
NARROWEST_GRID = 8
WIDEST_GRID = 64
FEWEST_COMPARED = 8  # of the worst masks, with all predictions
MOST_COMPARED = 32
FEWEST_MISPLACED = 6  # fewer can be wrong masks that fit by chance, and the audit ranks them among the worst
BETTER_FIT = 0.75  # of the share of points that differ
STANDARD_ERRORS = 3
UNLABELLED = -1


class _SampledImages(NamedTuple):
    """The points that one block has of some images."""

    places: slice  # of the images, in the sample
    labels: np.ndarray
    predictions: np.ndarray


class ImageSample(Reduction["ImageSample"]):
    """The labels and the predictions on a square grid of points in each image or, of very many, in some."""

    def __init__(self, close_rows: CloseRows, overview: Overview) -> None:
        self._close_rows = close_rows
        n_points = int(min(max(overview.n_rows * SAMPLED_SHARE, FEWEST_POINTS), MOST_POINTS))
        side = math.isqrt(min(n_points, overview.n_rows) // overview.n_groups)
        self._side = min(max(side, NARROWEST_GRID), WIDEST_GRID) // 4 * 4  # so that points can be counted in eights
        self.numbers = spread_runs(overview.n_groups, n_points // self._side**2)
        self._pieces: list[_SampledImages] = []

    def add(self, block: OpenBlock) -> OpenBlock:
        images = BlockGroups.of(block)
        places = slice(*self.numbers.searchsorted([images.numbers.start, images.numbers.stop]))
        chosen = self.numbers[places] - images.numbers.start
        starts = images.starts[chosen, None, None]
        widths = images.widths[chosen, None, None]
        heights = np.diff(images.starts)[chosen, None, None] // widths
        steps = 2 * np.arange(self._side) + 1  # to the middle of each cell of the grid, in half cells
        ys = steps[:, None] * heights // (2 * self._side)
        xs = steps * widths // (2 * self._side)
        pixels = (starts + ys * widths + xs).reshape(-1, self._side**2)

        points = np.zeros(pixels.shape, SAMPLED_ROW)
        points["label"] = UNLABELLED  # which stays for the points that lie in another block
        copy_runs(block, self._close_rows, pixels.reshape(-1), points.reshape(-1, 1))
        labels = points["label"].astype(np.int16)
        self._pieces.append(_SampledImages(places, labels, predictions_of(points).astype(np.int16)))
        return block

    def merge(self, other: Self) -> None:
        self._pieces += other._pieces

    def finish(self) -> Self:
        self.labels = np.full((len(self.numbers), self._side**2), UNLABELLED, np.int16)
        self.predictions = self.labels.copy()
        for piece in self._pieces:
            self.labels[piece.places] = np.maximum(self.labels[piece.places], piece.labels)
            self.predictions[piece.places] = np.maximum(self.predictions[piece.places], piece.predictions)
        self._pieces = []
        return self


def _count(is_true: np.ndarray) -> np.ndarray:
    """Count the true values along the last axis, several times faster than `count_nonzero` does."""
    return np.einsum("...i->...", np.bitwise_count(is_true.view(np.uint64)).astype(np.float32))


def _share_that_differs(masks: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the share of points that differ, of those at which both images have a class.

    Images that have few such points count as different.
    """
    is_known = (masks >= 0) & (others >= 0)
    n_known = _count(is_known)
    n_missing = np.maximum(_count(masks >= 0) / 2 - n_known, 0)
    return (_count((masks != others) & is_known) + n_missing) / np.maximum(n_known + n_missing, 1)


def _fitting_image(sample: ImageSample, own: np.ndarray, mask: int) -> int | None:
    """Return the image whose prediction a mask fits best, if that is far better than its own and than a blank one.

    The prediction must also fit it far better than its own mask. A mask that is merely wrong can resemble another
    image, but that image still has a mask that fits.
    """
    crossed = _share_that_differs(sample.labels[mask], sample.predictions)
    image = int(crossed.argmin())
    sizes = np.bincount(sample.labels[mask] + 1, minlength=2)[1:]
    n_points = max(int(sizes.sum()), 1)
    blank = (sizes.sum() - sizes.max()) / n_points  # what differs from a prediction of the commonest class alone
    to_beat = min(own[mask], own[image], blank)
    is_clear = to_beat - crossed[image] > STANDARD_ERRORS * math.sqrt(to_beat / n_points)
    if is_clear and crossed[image] < BETTER_FIT * to_beat:
        return image
    return None


def _misplaced_masks(sample: ImageSample) -> dict[int, int]:
    """Return the image that each of the worst masks fits, if that image's own mask fits another in turn."""
    own = _share_that_differs(sample.labels, sample.predictions)
    fitting_image = cache(partial(_fitting_image, sample, own))
    moves: dict[int, int] = {}
    worst = (-own).argsort(kind="stable")[:MOST_COMPARED].tolist()
    for rank, mask in enumerate(worst):
        if rank == FEWEST_COMPARED and not moves:
            break
        image = fitting_image(mask)
        if image is not None and (next_image := fitting_image(image)) is not None:
            moves |= {mask: image, image: next_image}
    if len(set(moves.values())) < min(FEWEST_MISPLACED, len(own)):
        return {}
    return dict(sorted(moves.items()))


def check_orientation(sample: ImageSample) -> None:
    """Refuse masks that mostly fit their predictions far better once they are flipped."""
    side = math.isqrt(sample.labels.shape[1])
    step = math.ceil(len(sample.labels) / MOST_COMPARED)
    labels = sample.labels[::step]
    predictions = sample.predictions[::step]
    own = _share_that_differs(labels, predictions)
    grids = labels.reshape(-1, side, side)
    turned = {"mirrored": grids[:, :, ::-1], "upside down": grids[:, ::-1], "transposed": grids.transpose(0, 2, 1)}
    for how, each in turned.items():
        fit = _share_that_differs(np.ascontiguousarray(each).reshape(labels.shape), predictions)
        is_clear = own - fit > STANDARD_ERRORS * np.sqrt(own / side**2)
        if 2 * np.count_nonzero(is_clear & (fit < BETTER_FIT * own)) > max(len(own), 2):
            raise refusal(f"The masks look misaligned: they fit the predictions far better when {how}.")


def check_images(sample: ImageSample) -> None:
    """Refuse masks that fit the predictions for other images: a few that have changed places, or a whole stretch."""
    advice = "Pass the masks and the probabilities in one order, or as files with the same names."
    numbers = sample.numbers
    if moves := _misplaced_masks(sample):
        findings = [f"mask {numbers[mask]} fits image {numbers[image]}" for mask, image in moves.items()]
        raise refusal(f"The masks look misaligned: counting from 0, {first_few(findings)}. {advice}")
    if finding := describe_misaligned(sample.labels, sample.predictions, numbers, _share_that_differs, "image"):
        raise refusal(f"{finding} They look misaligned. {advice}")
