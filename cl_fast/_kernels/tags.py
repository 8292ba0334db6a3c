"""The scans of multi-label data, which go over all tags at once.

Each pair of a row and a tag is a row of a binary problem. Tag j has the classes 2j, for absent, and 2j + 1. Kernels
take the pairs a *tile* of whole rows at a time, so that a place in a tile always stands for the same tag. What they
keep for each place lies in chunks of a fixed size, whose fields LLVM can tell apart, and so it vectorises the loops.
"""

import math
from typing import NamedTuple

import numpy as np

from .compiler import simd
from .compiler.jit import Kernel, inline, not_inlined, share
from .compiler.simd import element, pick
from .cuts import MAX_KEY, key_of
from .rows import DOUBTFUL_ABOVE, is_probability, looked_up, unsigned
from .scan import FRACTION_BITS, LOW_BITS, LOW_MASK, MAYBE_CLOSE, N_SUMS, ONE_ROW
from .softmax import exp

CHUNK = 256  # places
TILE_PAIRS = 1024  # at least


class Tags(NamedTuple):
    """The flat pairs of a row and a tag. The probability that a tag is absent is `base + sign * complements[pair]`."""

    labels: np.ndarray  # int8: 0, 1, or negative for a pair that is left out
    probs: np.ndarray  # uint16 stands for float16
    complements: np.ndarray
    base: float
    sign: float
    n_tags: int

    @property
    def tile(self) -> int:
        """The number of pairs in a tile: whole rows, and TILE_PAIRS at least."""
        return math.ceil(TILE_PAIRS / self.n_tags) * self.n_tags

    @property
    def n_chunks(self) -> int:
        """The number of chunks in a tile."""
        return math.ceil(self.tile / CHUNK)

    def blank_chunks(self, n_threads: int, n_fields: int) -> np.ndarray:
        """Return counters for each thread, chunk, class within its tag, field, and place within its chunk."""
        return np.zeros((n_threads, self.n_chunks, 2, n_fields, CHUNK), np.int64)

    def by_class(self, chunks: np.ndarray) -> np.ndarray:
        """Return the sums of counters from `blank_chunks`, for each class and field."""
        n_fields = chunks.shape[3]
        by_place = chunks.sum(axis=0).transpose(0, 3, 1, 2).reshape(-1, 2, n_fields)[: self.tile]
        return by_place.reshape(-1, 2 * self.n_tags, n_fields).sum(axis=0)

    def in_chunks(self, by_class: np.ndarray) -> np.ndarray:
        """Return a value for each class, laid out as one thread's counters of one field are."""
        by_place = np.resize(by_class.reshape(-1, 2), (self.n_chunks * CHUNK, 2))
        return by_place.reshape(-1, CHUNK, 2).transpose(0, 2, 1).reshape(-1)


@inline
def _probs_at(tags: Tags, pair: int) -> tuple[float, float]:
    """Return the probability of the pair's label, and that of the other class."""
    present = np.float64(element(tags.probs, pair))
    absent = tags.base + tags.sign * np.float64(element(tags.complements, pair))
    has_tag = tags.labels[unsigned(pair)] > 0
    return pick(has_tag, present, absent), pick(has_tag, absent, present)


@not_inlined
def _sum_chunk(tags: Tags, start: int, count: int, sums: np.ndarray) -> int:
    """Add the `count` pairs from `start` on to one chunk's sums. Return how many label probabilities are bad."""
    n_bad = 0
    for at in range(count):
        label = tags.labels[unsigned(start + at)]
        label_prob, _ = _probs_at(tags, start + at)
        is_sound = is_probability(label_prob)
        n_bad += (label >= 0) & (not is_sound)
        fixed = np.int64(pick(is_sound, label_prob, 0.0) * 2.0**FRACTION_BITS)
        for side in range(2):
            # All ones for the label's side and 0 for the other, so that there is no branch. Taking -1 off adds 1.
            bits = -np.int64(label == side)
            sums[unsigned(at + N_SUMS * side * CHUNK)] -= bits
            sums[unsigned(at + (N_SUMS * side + 1) * CHUNK)] += (fixed >> LOW_BITS) & bits
            sums[unsigned(at + (N_SUMS * side + 2) * CHUNK)] += fixed & LOW_MASK & bits
    return n_bad


@Kernel
def sum_tag_probs(thread: int, n_threads: int, tags: Tags, tile: int, sums: np.ndarray, n_bad: np.ndarray) -> None:
    """Add each pair's count and label probability to `sums[thread]`, which is from `blank_chunks` and flat.

    For each tag's binary problem, the sums have the bits that `scan.sum_label_probs` would give. `tile` is `tags.tile`.
    `n_bad[thread]` receives how many label probabilities are out of range or NaN.
    """
    n_tiles = -(-len(tags.labels) // tile)  # rounded up
    first, stop = share(thread, n_threads, n_tiles)
    found = 0
    for start in range(first * tile, stop * tile, tile):
        size = min(tile, len(tags.labels) - start)
        for place in range(0, size, CHUNK):
            found += _sum_chunk(tags, start + place, min(CHUNK, size - place), sums[thread, 2 * N_SUMS * place :])
    n_bad[thread] = found


@not_inlined
def _count_chunk(
    tags: Tags, start: int, count: int, thresholds: np.ndarray, counts: np.ndarray, is_hard: np.ndarray
) -> None:
    """Count the easy ones of the `count` pairs from `start` on, and mark the others in `is_hard`.

    `thresholds` and `counts` have CHUNK places for the class "absent", and then as many for "present".
    """
    for at in range(count):
        label = tags.labels[unsigned(start + at)]
        label_prob, rival_prob = _probs_at(tags, start + at)
        if_absent = thresholds[unsigned(at)]
        if_present = thresholds[unsigned(at + CHUNK)]
        rival_threshold = pick(label > 0, if_absent, if_present)
        is_easy = rival_prob < min(rival_threshold, label_prob - MAYBE_CLOSE)
        is_easy &= label_prob <= DOUBTFUL_ABOVE
        label_threshold = pick(label > 0, if_present, if_absent)
        gain = pick(is_easy, ONE_ROW + (label_prob >= label_threshold), 0)
        counts[unsigned(at)] += pick(label == 0, gain, 0)
        counts[unsigned(at + CHUNK)] += pick(label > 0, gain, 0)
        is_hard[unsigned(at)] = (label >= 0) & (not is_easy)


@inline
def list_marked(marks: np.ndarray, count: int, first: int, places: np.ndarray, filled: int) -> int:
    """Append to `places` the place of each of `count` bytes that is 1, plus `first`. Return the new `filled`.

    `marks` is read 8 bytes at a time, so it must have that many to spare.
    """
    for at in range(8):
        marks[count + at] = 0
    for at in range(0, count, 8):
        word = simd.read_unsigned(marks, at, np.uint64)
        while word:
            places[unsigned(filled)] = first + at + (simd.lowest_bit(word) >> 3)
            filled += 1
            word &= word - 1
    return filled


@Kernel
def count_easy_pairs(
    thread: int,
    n_threads: int,
    tags: Tags,
    tile: int,
    thresholds: np.ndarray,
    counts: np.ndarray,
    marks: np.ndarray,
    hard_pairs: np.ndarray,
    n_hard: np.ndarray,
) -> None:
    """Count the easy pairs, in which the other class is neither confident nor close, and list the rest.

    This is `scan.count_easy_rows` for tags. A pair with a doubtful value is listed as hard, and checked with those.

    - `tile` is `tags.tile`, and `thresholds` come from `in_chunks`.
    - `counts[thread]` is from `blank_chunks` and flat. `marks[thread]` is room for one chunk.
    - `hard_pairs[thread]` receives the places of `n_hard[thread]` pairs.
    """
    n_tiles = -(-len(tags.labels) // tile)  # rounded up
    first, stop = share(thread, n_threads, n_tiles)
    filled = 0
    for start in range(first * tile, stop * tile, tile):
        size = min(tile, len(tags.labels) - start)
        for place in range(0, size, CHUNK):
            count = min(CHUNK, size - place)
            chunk = 2 * place  # each place has two classes
            _count_chunk(tags, start + place, count, thresholds[chunk:], counts[thread, chunk:], marks[thread])
            filled = list_marked(marks[thread], count, start + place, hard_pairs[thread], filled)
    n_hard[thread] = filled


@Kernel
def as_rows(
    thread: int,
    n_threads: int,
    tags: Tags,
    chosen: np.ndarray,
    classes: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write the chosen pairs, or all if none are, as sparse rows of two values with the label's first."""
    first, stop = share(thread, n_threads, len(classes))
    for row in range(first, stop):
        pair = looked_up(chosen, row)
        label = tags.labels[unsigned(pair)]
        column = 2 * np.int32(np.uint32(pair) % np.uint32(tags.n_tags)) + (label > 0)
        classes[row] = pick(label < 0, -1, column)
        columns[2 * row] = column
        columns[2 * row + 1] = column ^ 1
        values[2 * row], values[2 * row + 1] = _probs_at(tags, pair)


@Kernel
def lowest_label_probs(thread: int, n_threads: int, tags: Tags, scores: np.ndarray) -> None:
    """Write the lowest label probability of each of the user's rows, or NaN if all of its pairs are left out."""
    first, stop = share(thread, n_threads, len(scores))
    for row in range(first, stop):
        lowest = MAX_KEY  # as keys, since a minimum of floats is not vectorised
        for pair in range(row * tags.n_tags, (row + 1) * tags.n_tags):
            label_prob, _ = _probs_at(tags, pair)
            lowest = min(lowest, pick(tags.labels[unsigned(pair)] >= 0, key_of(label_prob), MAX_KEY))
        scores[row] = np.int64(lowest ^ ((lowest >> 63) & MAX_KEY)).view(np.float64)  # undoes key_of; MAX_KEY is a NaN


@Kernel
def sigmoids(thread: int, n_threads: int, logits: np.ndarray, probs: np.ndarray, complements: np.ndarray) -> None:
    """Write the sigmoid of each logit and of its negative, to the bits that the softmax gives for one column."""
    first, stop = share(thread, n_threads, len(probs))
    for at in range(first, stop):
        logit = np.float32(element(logits, at))
        power = exp(-abs(logit))
        larger = np.float32(1) / (np.float32(1) + power)
        smaller = power * larger
        probs[unsigned(at)] = pick(logit > 0, larger, smaller)
        complements[unsigned(at)] = pick(logit > 0, smaller, larger)
