"""Pairs lists of words with their sentences' tokens: a word for each position, or one for each label."""

import re
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ..._errors import InputError
from ..._read import arrow
from ..._read.description import Description
from ..._read.groups import Groups
from ..._read.labels import LabelCoder
from ..._read.parts import Column, ColumnReader, Part
from ..samples import first_values

PADDING = -100  # as Hugging Face and PyTorch mark it
SPECIAL_TOKEN = re.compile(r"[<\[].+[>\]]")  # such as [CLS] or <s>
PIECES_AT_A_CUT = 8  # the last word before a cut can have this many, which have no label
SENTENCES_AT_ONCE = 1 << 12


class _SentenceLengths(NamedTuple):
    """Three ways to say how long each sentence is."""

    sizes: np.ndarray  # with the padding
    n_labels: np.ndarray
    ends: np.ndarray  # the position after the last label


def _measure(labels: Column, groups: Groups, padding: LabelCoder) -> _SentenceLengths:
    """Read the labels, and return the lengths of the sentences. Tokens that `padding` ignores have no label."""
    all_starts = groups.all_starts
    n_labels = []
    ends = []
    with closing(ColumnReader(labels)) as reader:
        for first in range(0, groups.n_groups, SENTENCES_AT_ONCE):
            starts = all_starts[first : first + SENTENCES_AT_ONCE + 1]
            tokens = range(starts[0], starts[-1])
            is_padding = np.asarray(padding.read(reader, tokens).ignored if tokens else [], bool)
            labelled = tokens.start + np.flatnonzero(~is_padding)
            n_before = labelled.searchsorted(starts)
            n_labels.append(np.diff(n_before))
            # For a sentence without a label this lies in an earlier one, or is 0.
            after_last_label = np.append(0, labelled + 1)[n_before[1:]]
            ends.append(np.maximum(after_last_label - starts[:-1], 0))
    return _SentenceLengths(np.diff(all_starts), np.concatenate(n_labels), np.concatenate(ends))


def _start_with_special_tokens(words: Column) -> bool:
    """Return whether the first sentences all start as a tokenizer's do."""
    sentences = [sentence for sentence in first_values(words) if isinstance(sentence, list) and sentence]
    return all(SPECIAL_TOKEN.fullmatch(str(sentence[0])) for sentence in sentences)


def _goes_by_position(words: Column, n_words: np.ndarray, lengths: _SentenceLengths) -> bool:
    """Return whether there is a word for each position, and not one for each label. Refuse words that fit neither."""
    is_cut = lengths.ends >= lengths.ends.max() - PIECES_AT_A_CUT  # at the model's length
    fits_labels = (n_words == lengths.n_labels) | (is_cut & (n_words > lengths.n_labels))
    fits_positions = n_words >= lengths.ends
    if fits_positions.all() and fits_labels.all():
        return bool((n_words <= lengths.sizes).all()) or _start_with_special_tokens(words)
    if fits_positions.all() or fits_labels.all():
        return bool(fits_positions.all())
    better_fit = max(fits_labels, fits_positions, key=np.count_nonzero)
    misfit = int(better_fit.argmin())
    raise InputError(
        f"Sentence {misfit} has {n_words[misfit]} words for {lengths.n_labels[misfit]} labels. Pass a word for each "
        "label, or one for each position, as a tokenizer's convert_ids_to_tokens gives them."
    )


def _padding_without_words(words: Column, described: Description, groups: Groups) -> LabelCoder | None:
    """Return a coder that ignores the tokens that have no word, or None if there is a word for each position."""
    with closing(ColumnReader(words)) as reader:
        batches = reader.batches(range(groups.n_groups))
        n_words = np.concatenate([arrow.values.list_lengths(lists) for lists in batches])
    # A token whose label the user ignores still has its word, unless that label is what they pad with.
    padding = LabelCoder(described.schema.class_names, PADDING, described.labels.parts[0].from_text)
    lengths = _measure(described.labels, groups, padding)
    if np.array_equal(lengths.n_labels, lengths.sizes) and (n_words < lengths.sizes).any():
        padding = described.coder
        lengths = _measure(described.labels, groups, padding)
    return None if _goes_by_position(words, n_words, lengths) else padding


def words_of_tokens(words: Column, described: Description) -> Column:
    """Return a column with the word of each token, from one with a list of words for each sentence."""
    from ..._read.words import Words  # it needs pyarrow

    groups = described.groups
    assert groups
    if words.shape[0] != groups.n_groups:
        raise InputError(
            f"The lengths differ: words has {words.shape[0]:,} sentences and the labels {groups.n_groups:,}."
        )
    padding = _padding_without_words(words, described, groups) if described.span else None
    sources = (*words.parts, *described.labels.parts)
    part = Part(
        name=words.name,
        shape=(len(described.span),),
        open=Words(words, described.labels, groups, padding).open,
        needs_decoding=True,
        is_file=all(source.is_file for source in sources),
        sources=sources,
    )
    return Column.of([part], words.headings)
