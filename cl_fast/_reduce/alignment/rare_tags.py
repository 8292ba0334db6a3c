"""Finds tags in each other's columns among those that are too rare for the sample.

If two tags have changed places, then in nearly every row that has one, the model misses it and sees the other.
"""

from collections import Counter
from typing import Self

import numpy as np

from ..._digest.close_rows import CloseRows
from ..._digest.digest import OpenBlock
from ..._kernels.entries import ROW_SHIFT, SUSPECT
from ..base import Reducer, Reduction
from ..counts import ratio
from ..joint import Joint

# A tag must be missed, and one other seen, in so many rows, and in this share of the rows that have it.
FEWEST_ROWS = 5
SHARE_OF_ROWS = 0.4
NEAR_CHANCE = 0.3  # a tag is at chance unless it is predicted so much more often where it is given than elsewhere


class CountCrossings(Reduction[Counter[tuple[int, int]]]):
    """For each two of some tags, counts the rows in which the model misses the first, and wrongly sees the second."""

    title = "Checking rare tags"

    def __init__(self, close_rows: CloseRows, is_chosen: np.ndarray) -> None:
        self._close_rows = close_rows
        self._is_chosen = is_chosen
        self._counts: Counter[tuple[int, int]] = Counter()

    def _suspects_in(self, block: OpenBlock) -> np.ndarray:
        """Return the entries of the chosen tags on which the model disagrees, in row order."""
        found = []
        for entries in block.batches(self._close_rows):
            chosen = entries[self._is_chosen[entries["label"] // 2]]
            found.append(chosen[chosen["marked_row"] & SUSPECT != 0])
        suspects = np.concatenate(found)
        return suspects[suspects["marked_row"].argsort()]

    def add(self, block: OpenBlock) -> OpenBlock:
        suspects = self._suspects_in(block)
        rows = (suspects["marked_row"] >> ROW_SHIFT) // len(self._is_chosen)
        tags, is_given = np.divmod(suspects["label"], 2)
        missed = np.flatnonzero(is_given)
        seen = np.flatnonzero(is_given == 0)
        # Pair each missed tag with all of the tags that are wrongly seen in its row.
        firsts = rows[seen].searchsorted(rows[missed])
        counts = rows[seen].searchsorted(rows[missed], "right") - firsts
        in_same_row = np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)
        missed_tags = tags[missed].repeat(counts)
        seen_tags = tags[seen[in_same_row]]
        self._counts.update(zip(missed_tags.tolist(), seen_tags.tolist(), strict=True))
        return block

    def merge(self, other: Self) -> None:
        self._counts.update(other._counts)

    def finish(self) -> Counter[tuple[int, int]]:
        return self._counts


def misplaced_rare_tags(engine: Reducer, joint: Joint, is_rare: np.ndarray) -> dict[int, int]:
    """Return the column that each misplaced tag fits. That takes a pass over the digest, if rare tags are at chance."""
    sizes = joint.class_sizes[1::2]  # the rows that have tag j are class 2j + 1
    agreement = ratio(joint.counted.diagonal, joint.counted.given_sizes).reshape(-1, 2)
    is_at_chance = (agreement.sum(axis=1) - 1 < NEAR_CHANCE) & (sizes >= FEWEST_ROWS)
    if np.count_nonzero(is_at_chance) < 2 or not (is_at_chance & is_rare).any():
        return {}
    [crossings] = engine.reduce(CountCrossings(joint.close_rows, is_at_chance))
    by_count = sorted((count, tag, column) for (tag, column), count in crossings.items())  # the largest is kept
    return {tag: column for count, tag, column in by_count if count >= max(FEWEST_ROWS, SHARE_OF_ROWS * sizes[tag])}
