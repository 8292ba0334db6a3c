"""Reads lists of words as a column with a word for each token."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .arrow.values import list_lengths, plain, reading
from .groups import Groups
from .labels import LabelCoder
from .parts import Column, ColumnReader, RowReader


class Words(NamedTuple):
    """The words of the sentences, and what it takes to match them with the tokens."""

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
        """Return the word of each of these tokens. A token without a word gets an empty one."""
        covering = self._words.groups.covering(range(start, stop))
        starts = self._words.groups.starts_of(covering)
        tokens = range(starts[0], starts[-1])
        if self._words.padding:
            has_word = ~np.asarray(self._words.padding.read(self._labels, tokens).ignored)
        else:
            has_word = np.ones(len(tokens), bool)
        # For each token: its sentence, and the place of its word in that sentence.
        sentences = np.repeat(np.arange(len(covering)), np.diff(starts))
        words_before = np.append(0, has_word.cumsum())
        places = words_before[:-1] - words_before[starts - tokens.start][sentences]

        with reading(self._words.sentences.name):
            pieces = list(self._sentences.batches(covering))
            lengths = np.concatenate([list_lengths(piece) for piece in pieces])
            words = pa.concat_arrays([plain(piece.flatten()).cast(pa.large_string()) for piece in pieces])
        has_word &= places < lengths[sentences]
        first_words = lengths.cumsum() - lengths
        chosen = pa.array(first_words[sentences] + places, mask=~has_word)
        wanted = chosen[start - tokens.start : stop - tokens.start]
        return words.take(wanted).fill_null("").cast(pa.string())

    def close(self) -> None:
        self._sentences.close()
        self._labels.close()
