"""Pairs lists of words with their sentences' tokens: a word for each position, or one for each label."""

import re
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ..._errors import InputError
from ..._read import arrow
from ..._read.description import Description
from ..._read.labels import LabelCoder
from ..._read.parts import Column, ColumnReader, Part
from ..samples import first_values

PADDING = -100  # as Hugging Face and PyTorch mark it
SPECIAL_TOKEN = re.compile(r"[<\[].+[>\]]")  # such as [CLS] or <s>
PIECES_AT_A_CUT = 8  # the last word before a cut can have this many, which have no label
SENTENCES_AT_ONCE = 1 << 12


class _Sentences(NamedTuple):
    sizes: np.ndarray  # with the padding
    n_labels: np.ndarray
    ends: np.ndarray  # the position after the last label


def _measure(described: Description, padding: LabelCoder) -> _Sentences:
    assert described.groups
    all_starts = described.groups.all_starts
    n_labels = []
    ends = []
    with closing(ColumnReader(described.labels)) as reader:
        for first in range(0, len(all_starts) - 1, SENTENCES_AT_ONCE):
            starts = all_starts[first : first + SENTENCES_AT_ONCE + 1]
            tokens = range(starts[0], starts[-1])
            is_padding = np.asarray(padding.read(reader, tokens).ignored if tokens else [], bool)
            labelled = tokens.start + np.flatnonzero(~is_padding)
            n_before = labelled.searchsorted(starts)
            n_labels.append(np.diff(n_before))
            ends.append(np.maximum(np.append(0, labelled + 1)[n_before[1:]] - starts[:-1], 0))
    return _Sentences(np.diff(all_starts), np.concatenate(n_labels), np.concatenate(ends))


def _goes_by_position(words: Column, counts: np.ndarray, sentences: _Sentences) -> bool:
    """Return whether there is a word for each position, and not one for each label. Refuse words that fit neither."""
    is_cut = sentences.ends >= sentences.ends.max() - PIECES_AT_A_CUT  # at the model's length
    fits_labels = (counts == sentences.n_labels) | (is_cut & (counts > sentences.n_labels))
    fits_positions = counts >= sentences.ends
    if fits_positions.all() and fits_labels.all():
        first_words = (str(each[0]) for each in first_values(words) if isinstance(each, list) and each)
        return bool((counts <= sentences.sizes).all() or all(map(SPECIAL_TOKEN.fullmatch, first_words)))
    if fits_positions.all() or fits_labels.all():
        return bool(fits_positions.all())
    at = int(max(fits_labels, fits_positions, key=np.count_nonzero).argmin())
    raise InputError(
        f"Sentence {at} has {counts[at]} words for {sentences.n_labels[at]} labels. Pass a word for each label, or one "
        "for each position, as a tokenizer's convert_ids_to_tokens gives them."
    )


def words_of_tokens(words: Column, described: Description) -> Column:
    """Return a column with the word of each token, from one with a list of words for each sentence."""
    groups = described.groups
    assert groups
    if words.shape[0] != groups.n_groups:
        raise InputError(
            f"The lengths differ: words has {words.shape[0]:,} sentences and the labels {groups.n_groups:,}."
        )
    padding: LabelCoder | None = None
    if described.span:
        with closing(ColumnReader(words)) as reader:
            counts = np.concatenate(
                [arrow.values.list_lengths(each) for each in reader.batches(range(groups.n_groups))]
            )
        # A token whose label the user ignores still has its word, unless that label is what they pad with.
        padding = LabelCoder(described.schema.class_names, PADDING, described.labels.parts[0].from_text)
        sentences = _measure(described, padding)
        if np.array_equal(sentences.n_labels, sentences.sizes) and (counts < sentences.sizes).any():
            padding = described.coder
            sentences = _measure(described, padding)
        if _goes_by_position(words, counts, sentences):
            padding = None
    from ..._read.words import Words  # it needs pyarrow

    reader_of = Words(words, described.labels, groups, padding).open
    sources = (*words.parts, *described.labels.parts)
    is_file = all(part.is_file for part in sources)
    part = Part(words.name, (len(described.span),), reader_of, needs_decoding=True, is_file=is_file, sources=sources)
    return Column.of([part], words.headings)
