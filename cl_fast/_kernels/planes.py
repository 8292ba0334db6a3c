"""Loops over images that have a plane of probabilities for each class. They go along the planes, as the values lie."""

from typing import NamedTuple

import numpy as np

from .compiler.jit import Kernel, inline, not_inlined, share
from .compiler.simd import element, pick
from .rows import SLACK, Dense, copy_labels, unsigned
from .scan import FRACTION_BITS, LOW_BITS, LOW_MASK, MAYBE_CLOSE, N_SUMS, ONE_ROW
from .tags import list_marked

TILE_PIXELS = 4096
_TILE_ROOM = TILE_PIXELS + 1088  # `list_marked` writes past the end, and the rest keeps threads apart


class Planes(NamedTuple):
    """Some pixels of images of one size."""

    values: np.ndarray  # of whole images, flat; uint16 stands for float16
    n_classes: int
    image_pixels: int
    first: int  # where the pixels start in the first image
    n_rows: int


class Tiles(NamedTuple):
    """Room for each thread to work on a tile."""

    marks: np.ndarray  # a byte for each pixel, for `list_marked`
    places: np.ndarray  # of the marked pixels
    counts: np.ndarray  # how many of each pixel's values reach its bound or their level
    bounds: np.ndarray  # the bits of a float a little over CLOSE below each pixel's label probability

    @classmethod
    def blank(cls, n_threads: int, value_size: int = 4) -> Tiles:
        """Return room in which counts and bounds are as wide as the values, so that their vectors line up."""
        shape = (n_threads, _TILE_ROOM)
        return cls(
            marks=np.empty(shape, np.uint8),
            places=np.empty(shape, np.int32),
            counts=np.empty(shape, f"u{value_size}"),
            bounds=np.empty(shape, f"u{value_size}"),
        )


@inline
def _start_of(planes: Planes, row: int) -> tuple[int, int]:
    """Return the place of a pixel's first value, and how many pixels its image has from there on."""
    image, pixel = divmod(planes.first + row, planes.image_pixels)
    return image * planes.n_classes * planes.image_pixels + pixel, planes.image_pixels - pixel


@not_inlined
def _gather(planes: Planes, start: int, places: np.ndarray, dense: np.ndarray) -> None:
    """Copy the pixels at these places past `start` into dense rows."""
    for column in range(planes.n_classes):
        plane = planes.values[start + column * planes.image_pixels :]
        target = dense[column:]
        for at in range(len(places)):
            target[unsigned(at * planes.n_classes)] = plane[unsigned(places[unsigned(at)])]


@Kernel
def as_dense(thread: int, n_threads: int, planes: Planes, counting: np.ndarray, dense: np.ndarray) -> None:
    """Copy all pixels into the flat rows of `dense`. `counting` is 0, 1, 2, ..., as far as a tile is to go."""
    first, stop = share(thread, n_threads, planes.n_rows)
    while first < stop:
        start, left = _start_of(planes, first)
        count = min(len(counting), left, stop - first)
        _gather(planes, start, counting[:count], dense[first * planes.n_classes :])
        first += count


@not_inlined
def _find_runs(classes: np.ndarray, marks: np.ndarray, ends: np.ndarray) -> int:
    """List in `ends` where each run of one class ends, and return how many runs there are.

    Masks are mostly long runs, and loops within one are vectorised.
    """
    for at in range(len(classes) - 1):
        marks[unsigned(at)] = classes[unsigned(at)] != classes[unsigned(at + 1)]
    marks[len(classes) - 1] = 1
    return list_marked(marks, len(classes), 1, ends, 0)


@inline
def _copy_label_probs(
    planes: Planes, start: int, classes: np.ndarray, marks: np.ndarray, ends: np.ndarray, label_probs: np.ndarray
) -> None:
    """Copy the label probability of each pixel of a tile, a run at a time. `marks` and `ends` are room to work in."""
    first = 0
    for run in range(_find_runs(classes, marks, ends)):
        plane = planes.values[start + max(classes[first], 0) * planes.image_pixels :]
        for at in range(first, ends[run]):
            label_probs[unsigned(at)] = plane[unsigned(at)]
        first = ends[run]


@inline
def _bits_below(value: float, size: int) -> int:
    """Return the bits of a float of `size` bytes that is not above the value, nor below 0."""
    if size == 8:
        return np.float64(max(value, 0.0)).view(np.int64)
    bits = np.float32(max(value, np.float32(0))).view(np.int32)
    if size == 4:
        return bits
    # float16 has 13 bits less of mantissa, and an exponent's bias that is 112 lower. Subnormals become 0, by a product
    # so that the caller's loop is vectorised.
    is_normal = bits >= 113 << 23
    return max(np.int32((bits >> 13) - (112 << 10)) * is_normal, 0)


@not_inlined
def _set_bounds(label_probs: np.ndarray, bounds: np.ndarray, counts: np.ndarray) -> None:
    """Set the bound that a close rival of each pixel would reach, and start the pixel's count.

    A doubtful label probability counts as one more value that reaches the bound, which makes the pixel hard.
    """
    for at in range(len(counts)):
        label_prob = element(label_probs, at)
        bounds[unsigned(at)] = _bits_below(label_prob - np.float32(MAYBE_CLOSE), bounds.itemsize)
        counts[unsigned(at)] = not abs(label_prob - np.float32(0.5)) <= np.float32(0.5 + SLACK / 2)


@not_inlined
def _count_reaching(
    bits: np.ndarray, plane_size: int, levels: np.ndarray, bounds: np.ndarray, counts: np.ndarray
) -> None:
    """Count the values of four planes that reach their pixel's bound or their level.

    They are compared by their bits, so float16 is not widened, and NaN and negatives are above every bound.
    """
    first = levels[0]
    second = levels[1]
    third = levels[2]
    fourth = levels[3]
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
    """Count the values of one plane that reach their pixel's bound or the level."""
    for at in range(len(counts)):
        counts[unsigned(at)] += np.uint8(bits[unsigned(at)] >= min(bounds[unsigned(at)], level))


@not_inlined
def _mark_hard(classes: np.ndarray, counts: np.ndarray, marks: np.ndarray) -> None:
    """Mark the labelled pixels whose count is not 1. The label itself always reaches the bound."""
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
    """Copy each pixel's class and label probability, and list and copy the pixels that are hard at these levels.

    This is `thinning.split` for planes.

    - `bits` are the planes' values as unsigned integers, and each class's `levels` are too.
    - `classes` and `label_probs` receive a value for each pixel.
    - `hard_rows[thread]` receives the places of `n_hard[thread]` pixels, and `hard_values[thread]` their dense rows.
    """
    marks = tiles.marks[thread]
    places = tiles.places[thread]
    bounds = tiles.bounds[thread]
    first, stop = share(thread, n_threads, planes.n_rows)
    filled = 0
    while first < stop:
        start, left = _start_of(planes, first)
        count = min(TILE_PIXELS, left, stop - first)
        tile_classes = classes[first : first + count]
        tile_probs = label_probs[first : first + count]
        counts = tiles.counts[thread, :count]
        copy_labels(labels, first, tile_classes)
        _copy_label_probs(planes, start, tile_classes, marks, places, tile_probs)
        _set_bounds(tile_probs, bounds, counts)
        size = planes.image_pixels
        in_fours = planes.n_classes // 4 * 4
        for column in range(0, in_fours, 4):  # one plane at a time would leave the memory idle
            _count_reaching(bits[start + column * size :], size, levels[column:], bounds, counts)
        for column in range(in_fours, planes.n_classes):
            _count_reaching_in_one(bits[start + column * size :], levels[column], bounds, counts)
        _mark_hard(tile_classes, counts, marks)
        found = list_marked(marks, count, 0, places, 0)
        _gather(planes, start, places[:found], hard_values[thread, filled * planes.n_classes :])
        for at in range(found):
            hard_rows[thread, unsigned(filled + at)] = first + places[unsigned(at)]
        first += count
        filled += found
    n_hard[thread] = filled


@Kernel
def join(thread: int, n_threads: int, buffers: np.ndarray, sizes: np.ndarray, joined: np.ndarray) -> None:
    """Copy the first `sizes[thread]` values of each thread's buffer to `joined`, one after another."""
    target = joined[sizes[:thread].sum() :]
    source = buffers[thread]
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
    """Add each pixel's count and label probability to its class's sums, a run of one class at a time.

    The sums have the same layout and bits as those of `scan.sum_label_probs`.
    """
    first, stop = share(thread, n_threads, len(classes))
    mine = sums[thread]
    ends = tiles.places[thread]
    for tile in range(first, stop, TILE_PIXELS):
        start = tile
        n_runs = _find_runs(classes[tile : min(tile + TILE_PIXELS, stop)], tiles.marks[thread], ends)
        for run in range(n_runs):
            label = np.int64(classes[start])
            end = tile + ends[run]
            if label < 0:
                totals[thread].n_absent += end - start
            else:
                high = 0
                low = 0
                for row in range(start, end):
                    label_prob = np.float64(element(label_probs, row))  # the joint's pass refuses a doubtful one
                    fixed = np.int64(pick(abs(label_prob) < 2, label_prob, 0.0) * 2.0**FRACTION_BITS)
                    high += fixed >> LOW_BITS
                    low += fixed & LOW_MASK
                mine[N_SUMS * label] += end - start
                mine[N_SUMS * label + 1] += high
                mine[N_SUMS * label + 2] += low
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
    """Add all pixels to the joint's counters as if they were easy, a run of one class at a time.

    The counts are those of `thinning.count_labelled`.
    """
    first, stop = share(thread, n_threads, len(classes))
    ends = tiles.places[thread]
    for tile in range(first, stop, TILE_PIXELS):
        start = tile
        n_runs = _find_runs(classes[tile : min(tile + TILE_PIXELS, stop)], tiles.marks[thread], ends)
        for run in range(n_runs):
            label = np.int64(classes[start])
            end = tile + ends[run]
            if label < 0:
                totals[thread].n_absent += end - start
            else:
                threshold = thresholds[label]
                n_confident = 0
                for row in range(start, end):
                    n_confident += element(label_probs, row) >= threshold
                counts[thread, label] += (end - start) * ONE_ROW + n_confident
            start = end
