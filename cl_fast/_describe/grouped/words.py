"""Pairs lists of words with their sentences' tokens: a word for each position, or one for each label."""

import re
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._errors import InputError
from ..._read import arrow
from ..._read.description import Description
from ..._read.groups import Groups
from ..._read.labels import LabelCoder
from ..._read.parts import Column, ColumnReader, Part
from ..._read.schema import WordPairing
from ..samples import first_values

PADDING_LABEL = -100  # as Hugging Face and PyTorch mark it
SPECIAL_TOKEN = re.compile(r"[<\[].+[>\]]")  # such as [CLS] or <s>
PIECES_AT_A_CUT = 8  # the last word before a cut can have this many, which have no label
SENTENCES_AT_ONCE = 1 << 12


class _SentenceLengths(NamedTuple):
    """Three ways to say how long each sentence is."""

    sizes: np.ndarray  # with the padding
    n_labels: np.ndarray
    ends: np.ndarray  # the position after the last label


class _Pairing(NamedTuple):
    """How the words of some sentences go with their tokens."""

    padding: LabelCoder | None  # ignores the tokens that have no word; None if there is a word for each position
    shown: WordPairing | None  # the answer for all other sentences, if these show it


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


def _fit_by_label(n_words: np.ndarray, lengths: _SentenceLengths) -> np.ndarray:
    """Return whether each sentence has a word for each label. One that was cut at the model's length may have more."""
    is_cut = lengths.ends >= lengths.ends.max() - PIECES_AT_A_CUT
    return (n_words == lengths.n_labels) | (is_cut & (n_words > lengths.n_labels))


def _misfit_error(fits: np.ndarray, n_words: np.ndarray, lengths: _SentenceLengths) -> InputError:
    misfit = int(fits.argmin())
    return InputError(
        f"Sentence {misfit} has {n_words[misfit]} words for {lengths.n_labels[misfit]} labels. Pass a word for each "
        "label, or one for each position, as a tokenizer's convert_ids_to_tokens gives them."
    )


def _count_words(words: Column) -> np.ndarray:
    """Return how many words each sentence has."""
    with closing(ColumnReader(words)) as reader:
        return np.concatenate([arrow.values.list_lengths(lists) for lists in reader.batches(range(words.shape[0]))])


def _pair(words: Column, tokens: Description, groups: Groups) -> _Pairing:
    """Return which tokens have a word, by the schema if it says. Refuse words that do not fit the labels."""
    known = tokens.schema.word_pairing
    n_words = _count_words(words)
    # A token whose label the user ignores still has its word, unless that label is what they pad with.
    padding = LabelCoder(tokens.schema.class_names, PADDING_LABEL, tokens.labels.parts[0].from_text)
    lengths = _measure(tokens.labels, groups, padding)
    if known is None:
        is_unpadded = np.array_equal(lengths.n_labels, lengths.sizes)
        pads_with_ignored = is_unpadded and bool((n_words < lengths.sizes).any())
    else:
        pads_with_ignored = known.pads_with_ignored
    if pads_with_ignored:
        padding = tokens.coder
        lengths = _measure(tokens.labels, groups, padding)

    fits_labels = _fit_by_label(n_words, lengths)
    fits_positions = n_words >= lengths.ends
    if known is not None:
        fits = fits_positions if known.by_position else fits_labels
        if not fits.all():
            raise _misfit_error(fits, n_words, lengths)
        return _Pairing(None if known.by_position else padding, known)
    if fits_positions.all() and fits_labels.all():  # other sentences may show more, so this is no answer for them
        by_position = (n_words <= lengths.sizes).all() or _start_with_special_tokens(words)
        return _Pairing(None if by_position else padding, shown=None)
    if fits_positions.all():
        return _Pairing(None, WordPairing(by_position=True, pads_with_ignored=pads_with_ignored))
    if fits_labels.all():
        return _Pairing(padding, WordPairing(by_position=False, pads_with_ignored=pads_with_ignored))
    raise _misfit_error(max(fits_labels, fits_positions, key=np.count_nonzero), n_words, lengths)


def with_words(described: Description, words: Column) -> Description:
    """Return the tokens with the word of each, from a column with a list of words for each sentence.

    It takes all of the labels to tell how the two go together. So the first sentences that are opened put that into the
    schema, and the workers' partitions follow it.
    """
    from ..._read.words import Words  # it needs pyarrow

    groups = described.groups
    assert groups
    if words.shape[0] != groups.n_groups:
        raise InputError(
            f"The lengths differ: words has {words.shape[0]:,} sentences and the labels {groups.n_groups:,}."
        )
    pairing = _Pairing(None, described.schema.word_pairing)
    if described.span:
        pairing = _pair(words, described, groups)
    sources = (*words.parts, *described.labels.parts)
    part = Part(
        name=words.name,
        shape=(len(described.span),),
        open=Words(words, described.labels, groups, pairing.padding).open,
        needs_decoding=True,
        is_file=all(source.is_file for source in sources),
        sources=sources,
    )
    info = replace(described.info, words=Column.of([part], words.headings))
    return replace(described, info=info, schema=described.schema.changed(word_pairing=pairing.shown))
