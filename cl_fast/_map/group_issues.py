"""Counts the issues of each group."""

from typing import Self

import numpy as np

from .._digest.digest import OpenBlock
from .._reduce.base import Reduction
from .._reduce.group_scores import BlockGroups
from .flagger import Flagger


class CountGroupIssues(Reduction[np.ndarray]):
    """Counts the flagged rows of each group. A group may span several blocks."""

    title = "Sentences"

    def __init__(self, flagger: Flagger, n_groups: int) -> None:
        self._flagger = flagger
        self._n_groups = n_groups
        self._shares: list[tuple[slice, np.ndarray]] = []  # for each block, its groups and their counts

    def add(self, block: OpenBlock) -> OpenBlock:
        groups = BlockGroups.of(block)
        flagged = np.flatnonzero(self._flagger.mask(block))
        counts = np.bincount(groups.at(flagged), minlength=len(groups.numbers))
        self._shares.append((groups.places, counts))
        return block

    def merge(self, other: Self) -> None:
        self._shares += other._shares

    def finish(self) -> np.ndarray:
        counts = np.zeros(self._n_groups, np.int64)
        for places, share in self._shares:
            counts[places] += share
        return counts
