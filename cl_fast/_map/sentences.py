"""Counts the issues of each sentence."""

from typing import Self

import numpy as np

from .._digest.digest import OpenBlock
from .._reduce.base import Reduction
from .._reduce.group_scores import BlockGroups
from .flagger import Flagger


class CountSentenceIssues(Reduction[np.ndarray]):
    title = "Sentences"

    def __init__(self, flagger: Flagger, n_sentences: int) -> None:
        self._flagger, self._n_sentences = flagger, n_sentences
        self._shares: list[tuple[slice, np.ndarray]] = []

    def add(self, block: OpenBlock) -> OpenBlock:
        found = BlockGroups.of(block)
        places = found.at(np.flatnonzero(self._flagger.mask(block)))
        self._shares.append((found.places, np.bincount(places, minlength=len(found.numbers))))
        return block

    def merge(self, other: Self) -> None:
        self._shares += other._shares

    def finish(self) -> np.ndarray:
        counts = np.zeros(self._n_sentences, np.int64)
        for places, share in self._shares:
            counts[places] += share
        return counts
