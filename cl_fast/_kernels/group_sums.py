"""Loops over the sentences or images of a block. Group g has the rows from `borders[g]` to `borders[g + 1]`."""

import numpy as np

from .compiler.jit import Kernel, not_inlined, share
from .compiler.simd import element, pick
from .rows import Rows, is_sparse, label_at, unsigned, value_at
from .softmax import exp

TEMPERATURE = 0.1  # of the softmin
ONE = 1 << 30  # in the fixed point of sums over an image
TILE_PIXELS = 1024
N_PIXELS, WEIGHTS, WEIGHTED = 0, 1, 2

# The flagged pixels of one image that have the same label and suggestion. The box leaves out `bottom` and `right`.
REGION = np.dtype(
    [(name, "i8") for name in ("image", "label", "suggested", "pixels", "score_sum", "top", "left", "bottom", "right")]
)


@Kernel
def lowest_in_groups(
    thread: int, n_threads: int, rows: Rows, borders: np.ndarray, sizes: np.ndarray, lowest: np.ndarray
) -> None:
    """How many labelled rows each group has, and their lowest label probability."""
    first, stop = share(thread, n_threads, len(sizes))
    for group in range(first, stop):
        size, least = 0, np.inf
        for row in range(borders[group], borders[group + 1]):
            label = label_at(rows, row)
            label_prob = np.float64(value_at(rows, row, max(label, 0)))
            size += label >= 0
            least = pick((label >= 0) & (label_prob < least), label_prob, least)
        sizes[group], lowest[group] = size, least


@not_inlined
def _weigh(label_probs: np.ndarray, count: int, sums: np.ndarray) -> None:
    """A pixel without a label comes as 2."""
    n_pixels = weights = weighted = 0
    for at in range(count):
        label_prob = label_probs[unsigned(at)]
        weight = pick(label_prob < 2, exp(label_prob * np.float32(-1 / TEMPERATURE)) * np.float32(ONE), 0)
        n_pixels += label_prob < 2
        weights += np.int32(weight + np.float32(0.5))
        weighted += np.int32(weight * label_prob + np.float32(0.5))
    sums[N_PIXELS] += n_pixels
    sums[WEIGHTS] += weights
    sums[WEIGHTED] += weighted


@Kernel
def softmin_sums(
    thread: int, n_threads: int, rows: Rows, borders: np.ndarray, tiles: np.ndarray, sums: np.ndarray
) -> None:
    """For each thread and group: the labelled rows, their weights, and their weighted label probabilities."""
    first, stop = share(thread, n_threads, rows.n_rows)
    tile = tiles[thread]
    for group in range(len(borders) - 1):
        end = min(borders[group + 1], stop)
        for start in range(max(borders[group], first), end, TILE_PIXELS):
            count = min(TILE_PIXELS, end - start)
            if rows.longest == 1 and not is_sparse(rows):  # on its own, this loop is vectorised
                for at in range(count):
                    tile[unsigned(at)] = pick(label_at(rows, start + at) >= 0, element(rows.values, start + at), 2)
            else:
                for at in range(count):
                    label = label_at(rows, start + at)
                    tile[unsigned(at)] = pick(label >= 0, value_at(rows, start + at, max(label, 0)), 2)
            _weigh(tile, count, sums[thread, group])


@Kernel
def find_regions(
    issues: np.ndarray, starts: np.ndarray, widths: np.ndarray, places: np.ndarray, regions: np.ndarray
) -> int:
    """From issues in row order. `starts` are the first rows of whole images, so the first may be negative.

    `places[label, suggested]` is where that pair's region last was; it may hold anything. Returns how many there are.
    """
    filled = image = first_of_image = 0
    for at in range(len(issues)):
        issue = issues[at]
        while issue.row >= starts[image + 1]:
            image, first_of_image = image + 1, filled
        y, x = divmod(np.uint32(issue.row - starts[image]), np.uint32(widths[image]))
        place = places[issue.label, issue.suggested]
        is_known = first_of_image <= place < filled
        if not (is_known and regions[place].label == issue.label and regions[place].suggested == issue.suggested):
            place = places[issue.label, issue.suggested] = filled
            filled += 1
            new = regions[place]
            new.image, new.label, new.suggested, new.pixels, new.score_sum = image, issue.label, issue.suggested, 0, 0
            new.top, new.left, new.right = y, x, 0
        region = regions[place]
        region.pixels += 1
        region.score_sum += np.int64(issue.score * ONE)
        region.left, region.bottom, region.right = min(region.left, x), y + 1, max(region.right, x + 1)
    return filled
