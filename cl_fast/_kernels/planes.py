"""Loops over images that have a plane of probabilities for each class. They go along the planes, as the values lie."""

from typing import NamedTuple

import numpy as np

from .compiler.jit import Kernel, inline, not_inlined, share
from .compiler.simd import element, pick
from .rows import SLACK, Dense, copy_labels, unsigned
from .scan import CLOSE, FRACTION_BITS, LOW_BITS, ONE_ROW
from .tags import list_marked

TILE_PIXELS = 4096


class Planes(NamedTuple):
    """Some pixels of images of one size."""

    values: np.ndarray  # of whole images, flat; uint16 stands for float16
    n_classes: int
    image_pixels: int
    first: int  # where the pixels start in the first image
    n_rows: int


class Tiles(NamedTuple):
    """Room for each thread to work on a tile."""

    marks: np.ndarray
    places: np.ndarray
    counts: np.ndarray  # this and the next are unsigned, and as wide as a value
    bounds: np.ndarray

    @classmethod
    def blank(cls, n_threads: int, value_size: int = 4) -> Tiles:
        kinds = "u1", "i4", f"u{value_size}", f"u{value_size}"
        return cls(*(np.empty((n_threads, TILE_PIXELS + 1088), kind) for kind in kinds))


@inline
def _start_of(planes: Planes, row: int) -> tuple[int, int]:
    """The place of a pixel's first value, and how many pixels its image has from there on."""
    image, pixel = divmod(planes.first + row, planes.image_pixels)
    return image * planes.n_classes * planes.image_pixels + pixel, planes.image_pixels - pixel


@not_inlined
def _gather(planes: Planes, start: int, places: np.ndarray, dense: np.ndarray) -> None:
    """Copies the pixels at these places past `start` into dense rows."""
    for column in range(planes.n_classes):
        plane, target = planes.values[start + column * planes.image_pixels :], dense[column:]
        for at in range(len(places)):
            target[unsigned(at * planes.n_classes)] = plane[unsigned(places[unsigned(at)])]


@Kernel
def as_dense(thread: int, n_threads: int, planes: Planes, counting: np.ndarray, dense: np.ndarray) -> None:
    """`counting` is 0, 1, 2, ..., as far as a tile is to go."""
    first, stop = share(thread, n_threads, planes.n_rows)
    while first < stop:
        start, left = _start_of(planes, first)
        count = min(len(counting), left, stop - first)
        _gather(planes, start, counting[:count], dense[first * planes.n_classes :])
        first += count


@not_inlined
def _find_runs(classes: np.ndarray, marks: np.ndarray, ends: np.ndarray) -> int:
    """Lists where each run of one class ends. Masks are mostly long runs, and loops within one are vectorised."""
    for at in range(len(classes) - 1):
        marks[unsigned(at)] = classes[unsigned(at)] != classes[unsigned(at + 1)]
    marks[len(classes) - 1] = 1
    return list_marked(marks, len(classes), 1, ends, 0)


@inline
def _copy_label_probs(
    planes: Planes, start: int, classes: np.ndarray, marks: np.ndarray, ends: np.ndarray, label_probs: np.ndarray
) -> None:
    first = 0
    for run in range(_find_runs(classes, marks, ends)):
        plane = planes.values[start + max(classes[first], 0) * planes.image_pixels :]
        for at in range(first, ends[run]):
            label_probs[unsigned(at)] = plane[unsigned(at)]
        first = ends[run]


@inline
def _bits_below(value: float, size: int) -> int:
    """The bits of a float of this size that is not above the value, nor below 0."""
    if size == 8:
        return np.float64(max(value, 0.0)).view(np.int64)
    bits = np.float32(max(value, np.float32(0))).view(np.int32)
    return bits if size == 4 else max(np.int32((bits >> 13) - (112 << 10)) * (bits >= 113 << 23), 0)


@not_inlined
def _set_bounds(label_probs: np.ndarray, bounds: np.ndarray, counts: np.ndarray) -> None:
    """A doubtful label probability counts as one more value that reaches the bound."""
    for at in range(len(counts)):
        label_prob = element(label_probs, at)
        bounds[unsigned(at)] = _bits_below(label_prob - np.float32(CLOSE * 1.01), bounds.itemsize)
        counts[unsigned(at)] = not abs(label_prob - np.float32(0.5)) <= np.float32(0.5 + SLACK / 2)


@not_inlined
def _count_reaching(
    bits: np.ndarray, plane_size: int, levels: np.ndarray, bounds: np.ndarray, counts: np.ndarray
) -> None:
    """Counts the values of four planes that reach their pixel's bound or their level.

    They are compared by their bits, so float16 is not widened, and NaN and negatives are above every bound.
    """
    first, second, third, fourth = levels[0], levels[1], levels[2], levels[3]
    for at in range(len(counts)):
        bound = bounds[unsigned(at)]
        counts[unsigned(at)] += (
            np.uint8(bits[unsigned(at)] >= min(bound, first))
            + np.uint8(bits[unsigned(at + plane_size)] >= min(bound, second))
            + np.uint8(bits[unsigned(at + 2 * plane_size)] >= min(bound, third))
            + np.uint8(bits[unsigned(at + 3 * plane_size)] >= min(bound, fourth))
        )


@not_inlined
def _count_reaching_in_one(bits: np.ndarray, level: int, bounds: np.ndarray, counts: np.ndarray) -> None:
    for at in range(len(counts)):
        counts[unsigned(at)] += np.uint8(bits[unsigned(at)] >= min(bounds[unsigned(at)], level))


@not_inlined
def _mark_hard(classes: np.ndarray, counts: np.ndarray, marks: np.ndarray) -> None:
    """The label itself always reaches the bound."""
    for at in range(len(counts)):
        marks[unsigned(at)] = (classes[unsigned(at)] >= 0) & (counts[unsigned(at)] != 1)


@Kernel
def split_planes(
    thread: int,
    n_threads: int,
    planes: Planes,
    bits: np.ndarray,
    labels: Dense,
    levels: np.ndarray,
    tiles: Tiles,
    hard_values: np.ndarray,
    classes: np.ndarray,
    label_probs: np.ndarray,
    hard_rows: np.ndarray,
    n_hard: np.ndarray,
) -> None:
    """What `thinning.split` gives for dense rows, and the hard pixels as such rows.

    `bits` are the values as unsigned integers, and `levels` are too.
    """
    marks, places, bounds = tiles.marks[thread], tiles.places[thread], tiles.bounds[thread]
    first, stop = share(thread, n_threads, planes.n_rows)
    filled = 0
    while first < stop:
        start, left = _start_of(planes, first)
        count = min(TILE_PIXELS, left, stop - first)
        tile_classes, tile_probs = classes[first : first + count], label_probs[first : first + count]
        counts = tiles.counts[thread, :count]
        copy_labels(labels, first, tile_classes)
        _copy_label_probs(planes, start, tile_classes, marks, places, tile_probs)
        _set_bounds(tile_probs, bounds, counts)
        size, in_fours = planes.image_pixels, planes.n_classes // 4 * 4
        for column in range(0, in_fours, 4):  # one plane at a time would leave the memory idle
            _count_reaching(bits[start + column * size :], size, levels[column:], bounds, counts)
        for column in range(in_fours, planes.n_classes):
            _count_reaching_in_one(bits[start + column * size :], levels[column], bounds, counts)
        _mark_hard(tile_classes, counts, marks)
        found = list_marked(marks, count, 0, places, 0)
        _gather(planes, start, places[:found], hard_values[thread, filled * planes.n_classes :])
        for at in range(found):
            hard_rows[thread, unsigned(filled + at)] = first + places[unsigned(at)]
        first, filled = first + count, filled + found
    n_hard[thread] = filled


@Kernel
def join(thread: int, n_threads: int, buffers: np.ndarray, sizes: np.ndarray, joined: np.ndarray) -> None:
    target, source = joined[sizes[:thread].sum() :], buffers[thread]
    for at in range(sizes[thread]):
        target[unsigned(at)] = source[unsigned(at)]


@Kernel
def sum_runs(
    thread: int,
    n_threads: int,
    classes: np.ndarray,
    label_probs: np.ndarray,
    tiles: Tiles,
    sums: np.ndarray,
    totals: np.ndarray,
) -> None:
    """What `scan.sum_label_probs` gives, from the digest of pixels."""
    first, stop = share(thread, n_threads, len(classes))
    mine, ends = sums[thread], tiles.places[thread]
    for tile in range(first, stop, TILE_PIXELS):
        start = tile
        for run in range(_find_runs(classes[tile : min(tile + TILE_PIXELS, stop)], tiles.marks[thread], ends)):
            label, end = np.int64(classes[start]), tile + ends[run]
            if label < 0:
                totals[thread].n_absent += end - start
            else:
                high = low = 0
                for row in range(start, end):
                    label_prob = np.float64(element(label_probs, row))  # the joint's pass refuses a doubtful one
                    fixed = np.int64(pick(abs(label_prob) < 2, label_prob, 0.0) * 2.0**FRACTION_BITS)
                    high, low = high + (fixed >> LOW_BITS), low + (fixed & ((1 << LOW_BITS) - 1))
                mine[3 * label] += end - start
                mine[3 * label + 1] += high
                mine[3 * label + 2] += low
            start = end


@Kernel
def count_runs(
    thread: int,
    n_threads: int,
    classes: np.ndarray,
    label_probs: np.ndarray,
    thresholds: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    tiles: Tiles,
) -> None:
    """What `thinning.count_labelled` gives, from the digest of pixels."""
    first, stop = share(thread, n_threads, len(classes))
    ends = tiles.places[thread]
    for tile in range(first, stop, TILE_PIXELS):
        start = tile
        for run in range(_find_runs(classes[tile : min(tile + TILE_PIXELS, stop)], tiles.marks[thread], ends)):
            label, end = np.int64(classes[start]), tile + ends[run]
            if label < 0:
                totals[thread].n_absent += end - start
            else:
                threshold, n_confident = thresholds[label], 0
                for row in range(start, end):
                    n_confident += element(label_probs, row) >= threshold
                counts[thread, label] += (end - start) * ONE_ROW + n_confident
            start = end
