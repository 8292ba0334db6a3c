"""Reads lists of words as a column with a word for each token."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .arrow.values import list_lengths, plain, reading
from .groups import Groups
from .labels import LabelCoder
from .parts import Column, ColumnReader, RowReader


class Words(NamedTuple):
    sentences: Column  # a list of words in each row
    labels: Column  # one for each token
    groups: Groups
    padding: LabelCoder | None  # the n-th word goes with the n-th label that this does not ignore; or with any

    def open(self) -> RowReader:
        return _WordReader(self)


class _WordReader(RowReader):
    def __init__(self, words: Words) -> None:
        self._words = words
        self._sentences = ColumnReader(words.sentences)
        self._labels = ColumnReader(words.labels)

    def read(self, start: int, stop: int) -> pa.Array:
        """A token without a word gets an empty one."""
        covering = self._words.groups.covering(range(start, stop))
        starts = self._words.groups.starts_of(covering)
        tokens = range(starts[0], starts[-1])
        has_word = np.ones(len(tokens), bool)
        if self._words.padding:
            has_word = ~np.asarray(self._words.padding.read(self._labels, tokens).ignored)
        n_before = np.append(0, has_word.cumsum())
        sentences = np.repeat(np.arange(len(covering)), np.diff(starts))
        places = n_before[:-1] - n_before[starts - tokens.start][sentences]

        with reading(self._words.sentences.name):
            pieces = list(self._sentences.batches(covering))
            lengths = np.concatenate(list(map(list_lengths, pieces)))
            words = pa.concat_arrays([plain(piece.flatten()).cast(pa.large_string()) for piece in pieces])
        has_word &= places < lengths[sentences]
        chosen = pa.array((lengths.cumsum() - lengths)[sentences] + places, mask=~has_word)
        return words.take(chosen[start - tokens.start : stop - tokens.start]).fill_null("").cast(pa.string())

    def close(self) -> None:
        self._sentences.close()
        self._labels.close()
