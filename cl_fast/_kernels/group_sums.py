"""Loops over the sentences or images of a block. Group g has the rows from `borders[g]` to `borders[g + 1]`."""

import numpy as np

from .compiler.jit import Kernel, not_inlined, share
from .compiler.simd import element, pick
from .rows import Rows, is_sparse, label_at, unsigned, value_at
from .softmax import exp

TEMPERATURE = 0.1  # of the softmin
ONE = 1 << 30  # in the fixed point of sums over an image
TILE_PIXELS = 1024
_UNLABELLED = 2  # stands for the label probability of a pixel without a label

# The last axis of the softmin's sums.
N_PIXELS = 0
WEIGHTS = 1
WEIGHTED = 2

# The flagged pixels of one image that have the same label and suggestion. The box leaves out `bottom` and `right`.
REGION = np.dtype(
    [(name, "i8") for name in ("image", "label", "suggested", "pixels", "score_sum", "top", "left", "bottom", "right")]
)


@Kernel
def lowest_in_groups(
    thread: int, n_threads: int, rows: Rows, borders: np.ndarray, sizes: np.ndarray, lowest: np.ndarray
) -> None:
    """Write to `sizes` how many labelled rows each group has, and to `lowest` their lowest label probability."""
    first, stop = share(thread, n_threads, len(sizes))
    for group in range(first, stop):
        size = 0
        least = np.inf
        for row in range(borders[group], borders[group + 1]):
            label = label_at(rows, row)
            label_prob = np.float64(value_at(rows, row, max(label, 0)))
            size += label >= 0
            least = pick((label >= 0) & (label_prob < least), label_prob, least)
        sizes[group] = size
        lowest[group] = least


@not_inlined
def _add_weights(label_probs: np.ndarray, count: int, sums: np.ndarray) -> None:
    """Add the first `count` label probabilities of a tile to the softmin's sums, in fixed point."""
    n_pixels = 0
    weights = 0
    weighted = 0
    for at in range(count):
        label_prob = label_probs[unsigned(at)]
        is_labelled = label_prob < _UNLABELLED
        weight = pick(is_labelled, exp(label_prob * np.float32(-1 / TEMPERATURE)) * np.float32(ONE), 0)
        n_pixels += is_labelled
        weights += np.int32(weight + np.float32(0.5))
        weighted += np.int32(weight * label_prob + np.float32(0.5))
    sums[N_PIXELS] += n_pixels
    sums[WEIGHTS] += weights
    sums[WEIGHTED] += weighted


@Kernel
def softmin_sums(
    thread: int, n_threads: int, rows: Rows, borders: np.ndarray, tiles: np.ndarray, sums: np.ndarray
) -> None:
    """Add each group's labelled rows, their weights and their weighted label probabilities to `sums[thread, group]`.

    `tiles[thread]` is room for the label probabilities of one tile.
    """
    first, stop = share(thread, n_threads, rows.n_rows)
    tile = tiles[thread]
    for group in range(len(borders) - 1):
        end = min(borders[group + 1], stop)
        for start in range(max(borders[group], first), end, TILE_PIXELS):
            count = min(TILE_PIXELS, end - start)
            if rows.longest == 1 and not is_sparse(rows):  # on its own, this loop is vectorised
                for at in range(count):
                    label = label_at(rows, start + at)
                    tile[unsigned(at)] = pick(label >= 0, element(rows.values, start + at), _UNLABELLED)
            else:
                for at in range(count):
                    label = label_at(rows, start + at)
                    tile[unsigned(at)] = pick(label >= 0, value_at(rows, start + at, max(label, 0)), _UNLABELLED)
            _add_weights(tile, count, sums[thread, group])


@Kernel
def find_regions(
    issues: np.ndarray, starts: np.ndarray, widths: np.ndarray, places: np.ndarray, regions: np.ndarray
) -> int:
    """Sum issues, which are in row order, into a REGION for each image, label and suggestion. Return how many.

    `starts` are the first rows of whole images, so the first may be negative. `places[label, suggested]` is where that
    pair's region last was. It is checked before use, so it may hold anything at first.
    """
    filled = 0
    image = 0
    first_of_image = 0
    for at in range(len(issues)):
        issue = issues[at]
        while issue.row >= starts[image + 1]:
            image += 1
            first_of_image = filled
        y, x = divmod(np.uint32(issue.row - starts[image]), np.uint32(widths[image]))
        place = places[issue.label, issue.suggested]
        is_known = first_of_image <= place < filled
        if not (is_known and regions[place].label == issue.label and regions[place].suggested == issue.suggested):
            place = filled
            places[issue.label, issue.suggested] = place
            filled += 1
            new = regions[place]
            new.image = image
            new.label = issue.label
            new.suggested = issue.suggested
            new.pixels = 0
            new.score_sum = 0
            new.top = y
            new.left = x
            new.right = 0
        region = regions[place]
        region.pixels += 1
        region.score_sum += np.int64(issue.score * ONE)
        region.left = min(region.left, x)
        region.bottom = y + 1
        region.right = max(region.right, x + 1)
    return filled
