"""Finds the classes from the labels alone, as features have no column for each."""

from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np

from .._digest.digest import OpenBlock
from .._errors import InputError, Option, listed
from .._options import Label
from .._read import arrow
from .._read.labels import IGNORED, LABEL_BYTES, UNKNOWN, LabelCoder, as_number, multi_label_error
from .._read.parts import NULLS, Piece
from .._reduce.base import Reduction

MOST_CLASSES = 100_000


class ModelClasses(NamedTuple):
    """The classes of a model of features."""

    n_classes: int
    names: list[Label] | None  # None if the labels are column numbers


def require_few_enough(count: int) -> None:
    """Refuse more classes than a model of features can have."""
    if count > MOST_CLASSES:
        raise InputError(
            f"The labels have over {MOST_CLASSES:,} classes, the limit for features. Check that they are not ids."
        )


class FindClasses(Reduction[ModelClasses]):
    """Finds the distinct labels, and gives each a column.

    Numbers are their own columns, unless they are far from counting from 0. Then, as for words, the columns are sorted.
    """

    title = "Classes"

    def __init__(self) -> None:
        self._numbers: set[int] = set()
        self._texts: set[str] = set()
        self._has_words = False

    def add(self, block: OpenBlock) -> OpenBlock:
        reader = block.input.reader
        labels = reader.columns["labels"]
        for piece in labels.batches(block.digest.span, LABEL_BYTES):
            for label in _distinct_labels(piece, labels.column.name):
                self._note(label, reader.description.coder, labels.column.parts[0].from_text)
            require_few_enough(max(len(self._numbers), len(self._texts)))
        return block

    def _note(self, label: object, coder: LabelCoder, from_text: bool) -> None:
        """Keep a label as a class number, as text, or as both. What is neither is left for the next pass to refuse."""
        code = coder.code(label)
        if code == IGNORED and not coder.is_spelt_as_null(label):  # among words, "None" is one more
            return
        if code >= 0:
            self._numbers.add(code)
        elif isinstance(label, int) and label > 0:  # too large for a column
            self._numbers.add(label)
        text = label.decode(errors="replace") if isinstance(label, bytes) else label
        if not isinstance(text, str):
            return
        is_word = code == UNKNOWN
        if from_text:  # in a text file, numbers and nulls are spelt out too
            text = text.strip()
            is_word = is_word and text not in NULLS and as_number(text) is None
        if text or not from_text:
            self._texts.add(normalize("NFC", text))
        self._has_words |= is_word

    def merge(self, other: Self) -> None:
        self._numbers |= other._numbers
        self._texts |= other._texts
        self._has_words |= other._has_words

    def finish(self) -> ModelClasses:
        found: list[Label] = sorted(self._texts if self._has_words else self._numbers)
        require_few_enough(len(found))
        if len(found) < 2:
            raise InputError(
                t"The labels must hold at least two classes, as words or as whole numbers from 0, but have "
                t"{listed(found) or 'none'}. For other labels, such as -1 and 1, pass {Option('class_names')}."
            )
        if not self._has_words and max(self._numbers) <= 2 * len(found):
            return ModelClasses(max(self._numbers) + 1, None)
        return ModelClasses(len(found), found)


class CountLabelled(Reduction[int]):
    """Counts the rows whose label is not one to ignore."""

    title = "Classes"

    def __init__(self, coder: LabelCoder) -> None:
        self._coder = coder
        self._count = 0

    def add(self, block: OpenBlock) -> OpenBlock:
        codes = self._coder.read(block.input.reader.columns["labels"], block.digest.span)
        self._count += block.n_rows - codes.n_ignored
        return block

    def merge(self, other: Self) -> None:
        self._count += other._count

    def finish(self) -> int:
        return self._count


def _distinct_labels(piece: Piece, name: str) -> list[object]:
    """Return each label in a piece of the column `name` once. Refuse lists of labels."""
    if isinstance(piece, np.ndarray):
        if piece.size > len(piece):  # one-hot
            return list(range(piece.shape[1]))
        if piece.dtype.kind in "iub":
            return list(np.unique(piece).tolist())
    elif piece.type.num_fields:
        raise multi_label_error(name)
    return arrow.values.distinct(piece, name)
