"""Finds tags in each other's columns among those that are too rare for the sample.

If two tags have changed places, then in nearly every row that has one, the model misses it and sees the other.
"""

from collections import Counter
from typing import Self

import numpy as np

from ..._digest.digest import OpenBlock
from ..._digest.extracts import CloseRows
from ..._kernels.entries import ROW_SHIFT, SUSPECT
from ..base import Reducer, Reduction
from ..counts import ratio
from ..joint import Joint

FEWEST_ROWS = 5  # in which one tag is missed and the other seen
SHARE_OF_ROWS = 0.4  # the same, of the rows that have the tag
NEAR_CHANCE = 0.3  # how much more often a tag is predicted where it is given than where it is not


class CountCrossings(Reduction[Counter[tuple[int, int]]]):
    """For each two of some tags, counts the rows in which the model misses the first, and wrongly sees the second."""

    title = "Checking rare tags"

    def __init__(self, close_rows: CloseRows, is_chosen: np.ndarray) -> None:
        self._close_rows = close_rows
        self._is_chosen = is_chosen
        self._counts: Counter[tuple[int, int]] = Counter()

    def add(self, block: OpenBlock) -> OpenBlock:
        chosen = (each[self._is_chosen[each["label"] // 2]] for each in block.batches(self._close_rows))
        pairs = np.concatenate([each[each["tag"] & SUSPECT != 0] for each in chosen])
        pairs = pairs[pairs["tag"].argsort()]
        rows = (pairs["tag"] >> ROW_SHIFT) // len(self._is_chosen)
        tags, is_given = np.divmod(pairs["label"], 2)
        missed = np.flatnonzero(is_given)
        seen = np.flatnonzero(is_given == 0)
        firsts = rows[seen].searchsorted(rows[missed])
        counts = rows[seen].searchsorted(rows[missed], "right") - firsts
        in_same_row = np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)
        self._counts.update(zip(tags[missed].repeat(counts).tolist(), tags[seen[in_same_row]].tolist(), strict=True))
        return block

    def merge(self, other: Self) -> None:
        self._counts.update(other._counts)

    def finish(self) -> Counter[tuple[int, int]]:
        return self._counts


def misplaced_rare_tags(engine: Reducer, joint: Joint, is_rare: np.ndarray) -> dict[int, int]:
    """Return the column that each misplaced tag fits. That takes a pass over the digest, if rare tags are at chance."""
    sizes = joint.class_sizes[1::2]
    agreement = ratio(joint.counted.diagonal, joint.counted.given_sizes).reshape(-1, 2)
    is_at_chance = (agreement.sum(axis=1) - 1 < NEAR_CHANCE) & (sizes >= FEWEST_ROWS)
    if np.count_nonzero(is_at_chance) < 2 or not (is_at_chance & is_rare).any():
        return {}
    [crossings] = engine.reduce(CountCrossings(joint.close_rows, is_at_chance))
    by_count = sorted((count, tag, column) for (tag, column), count in crossings.items())
    return {tag: column for count, tag, column in by_count if count >= max(FEWEST_ROWS, SHARE_OF_ROWS * sizes[tag])}
