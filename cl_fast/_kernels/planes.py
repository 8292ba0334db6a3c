"""Loops over images that have a plane of probabilities for each class. They go along the planes, as the values lie."""

from typing import NamedTuple

import numpy as np

from .compiler.jit import Kernel, inline, not_inlined, share
from .compiler.simd import element, pick
from .rows import SLACK, Dense, label_at, looked_up, unsigned
from .scan import CLOSE
from .tags import list_marked

TILE_PIXELS = 2048
GATHERED_PIXELS = 256


class Planes(NamedTuple):
    """Some pixels of images of one size."""

    values: np.ndarray  # of whole images, flat; uint16 stands for float16
    n_classes: int
    image_pixels: int
    first: int  # where the pixels start in the first image
    n_rows: int


@inline
def _start_of(planes: Planes, row: int) -> tuple[int, int]:
    """The place of a pixel's first value, and how many pixels its image has from there on."""
    image, pixel = divmod(planes.first + row, planes.image_pixels)
    return image * planes.n_classes * planes.image_pixels + pixel, planes.image_pixels - pixel


@Kernel
def gather_pixels(
    thread: int, n_threads: int, planes: Planes, chosen: np.ndarray, starts: np.ndarray, dense: np.ndarray
) -> None:
    """Copies the chosen pixels, which ascend, or all if none are, into dense rows."""
    first, stop = share(thread, n_threads, len(dense) // planes.n_classes)
    mine, shift, image_end = starts[thread], 0, 0
    for tile in range(first, stop, GATHERED_PIXELS):
        count = min(GATHERED_PIXELS, stop - tile)
        for at in range(count):
            row = looked_up(chosen, tile + at)
            if row >= image_end:
                start, left = _start_of(planes, row)
                shift, image_end = start - row, row + left
            mine[unsigned(at)] = row + shift
        for column in range(planes.n_classes):
            plane, target = planes.values[column * planes.image_pixels :], dense[tile * planes.n_classes + column :]
            for at in range(count):
                target[unsigned(at * planes.n_classes)] = plane[unsigned(mine[unsigned(at)])]


@not_inlined
def _scan_plane(
    plane: np.ndarray, column: int, level: float, classes: np.ndarray, label_probs: np.ndarray, rivals: np.ndarray
) -> None:
    """A rival that reaches its level, or that is no probability, counts as infinite."""
    for at in range(len(classes)):
        value, is_label = element(plane, at), classes[unsigned(at)] == column
        rival = pick((value < level) & (value >= 0), value, np.inf)
        label_probs[unsigned(at)] = pick(is_label, plane[unsigned(at)], label_probs[unsigned(at)])
        rivals[unsigned(at)] = pick(is_label | (rival < rivals[unsigned(at)]), rivals[unsigned(at)], rival)


@not_inlined
def _mark_hard(classes: np.ndarray, label_probs: np.ndarray, rivals: np.ndarray, marks: np.ndarray) -> None:
    for at in range(len(classes)):
        label_prob = element(label_probs, at)
        is_easy = rivals[unsigned(at)] < label_prob - np.float32(CLOSE * 1.01)
        marks[unsigned(at)] = (classes[unsigned(at)] >= 0) & (not (is_easy & (label_prob <= np.float32(1 + SLACK / 2))))


@Kernel
def split_planes(
    thread: int,
    n_threads: int,
    planes: Planes,
    labels: Dense,
    levels: np.ndarray,
    rivals: np.ndarray,
    marks: np.ndarray,
    classes: np.ndarray,
    label_probs: np.ndarray,
    hard_rows: np.ndarray,
    n_hard: np.ndarray,
) -> None:
    """What `thinning.split` gives for dense rows."""
    first, stop = share(thread, n_threads, planes.n_rows)
    filled = 0
    while first < stop:
        start, left = _start_of(planes, first)
        count = min(TILE_PIXELS, left, stop - first)
        tile_classes, tile_probs = classes[first : first + count], label_probs[first : first + count]
        for at in range(count):
            tile_classes[unsigned(at)] = label_at(labels, first + at)
        tile_probs[:] = 0
        rivals[thread][:] = 0
        for column in range(planes.n_classes):
            plane = planes.values[start + column * planes.image_pixels :]
            _scan_plane(plane, classes.dtype.type(column), levels[column], tile_classes, tile_probs, rivals[thread])
        _mark_hard(tile_classes, tile_probs, rivals[thread], marks[thread])
        filled = list_marked(marks[thread], count, first, hard_rows[thread], filled)
        first += count
    n_hard[thread] = filled
