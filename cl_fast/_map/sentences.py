"""Counts the issues of each sentence."""

from typing import Self

import numpy as np

from .._digest.digest import OpenBlock
from .._reduce.base import Reduction
from .._reduce.group_scores import BlockGroups
from .flagger import Flagger


class CountSentenceIssues(Reduction[np.ndarray]):
    """Counts the flagged tokens of each sentence. A sentence may span several blocks."""

    title = "Sentences"

    def __init__(self, flagger: Flagger, n_sentences: int) -> None:
        self._flagger = flagger
        self._n_sentences = n_sentences
        self._shares: list[tuple[slice, np.ndarray]] = []  # for each block, its sentences and their counts

    def add(self, block: OpenBlock) -> OpenBlock:
        sentences = BlockGroups.of(block)
        flagged = np.flatnonzero(self._flagger.mask(block))
        counts = np.bincount(sentences.at(flagged), minlength=len(sentences.numbers))
        self._shares.append((sentences.places, counts))
        return block

    def merge(self, other: Self) -> None:
        self._shares += other._shares

    def finish(self) -> np.ndarray:
        counts = np.zeros(self._n_sentences, np.int64)
        for places, share in self._shares:
            counts[places] += share
        return counts
