"""Finds the classes from the labels alone, as features have no column for each."""

from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np

from .._digest.digest import OpenBlock
from .._errors import InputError, listed
from .._options import Label
from .._read import arrow
from .._read.labels import IGNORED, LABEL_BYTES, UNKNOWN, LabelCoder, as_number, multi_label_error
from .._read.parts import NULLS, Piece
from .._reduce.base import Reduction

MOST_CLASSES = 100_000


class Classes(NamedTuple):
    n_classes: int
    names: list[Label] | None


def require_few_enough(count: int) -> None:
    if count > MOST_CLASSES:
        raise InputError(
            f"The labels have over {MOST_CLASSES:,} classes, the limit for features. Check that they are not ids."
        )


class FindClasses(Reduction[Classes]):
    """Numbers are columns, unless they are far from counting from 0. Then, as for words, the columns are sorted."""

    title = "Classes"

    def __init__(self) -> None:
        self._numbers: set[int] = set()
        self._texts: set[str] = set()
        self._has_words = False

    def add(self, block: OpenBlock) -> OpenBlock:
        reader = block.input.reader
        labels = reader.columns["labels"]
        for piece in labels.batches(block.digest.span, LABEL_BYTES):
            for label in _distinct(piece, labels.column.name):
                self._note(label, reader.description.coder, labels.column.parts[0].from_text)
            require_few_enough(max(len(self._numbers), len(self._texts)))
        return block

    def _note(self, label: object, coder: LabelCoder, from_text: bool) -> None:
        """What is neither a word nor a class number is left for the next pass to refuse."""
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
        text = text.strip() if from_text else text
        if text or not from_text:
            self._texts.add(normalize("NFC", text))
        self._has_words |= code == UNKNOWN and not (from_text and (text in NULLS or as_number(text) is not None))

    def merge(self, other: Self) -> None:
        self._numbers |= other._numbers
        self._texts |= other._texts
        self._has_words |= other._has_words

    def finish(self) -> Classes:
        found: list[Label] = [*sorted(self._texts)] if self._has_words else [*sorted(self._numbers)]
        require_few_enough(len(found))
        if len(found) < 2:
            raise InputError(
                f"The labels must hold at least two classes, as words or as whole numbers from 0, but have "
                f"{listed(found) or 'none'}. For other labels, such as -1 and 1, pass class_names."
            )
        if not self._has_words and max(self._numbers) <= 2 * len(found):
            return Classes(max(self._numbers) + 1, None)
        return Classes(len(found), found)


class CountLabelled(Reduction[int]):
    title = "Classes"

    def __init__(self, coder: LabelCoder) -> None:
        self._coder, self._count = coder, 0

    def add(self, block: OpenBlock) -> OpenBlock:
        self._count += (
            block.n_rows - self._coder.read(block.input.reader.columns["labels"], block.digest.span).n_ignored
        )
        return block

    def merge(self, other: Self) -> None:
        self._count += other._count

    def finish(self) -> int:
        return self._count


def _distinct(piece: Piece, name: str) -> list[object]:
    if isinstance(piece, np.ndarray) and piece.size > len(piece):  # one-hot
        return list(range(piece.shape[1]))
    if isinstance(piece, np.ndarray) and piece.dtype.kind in "iub":
        return list(np.unique(piece).tolist())
    if not isinstance(piece, np.ndarray) and piece.type.num_fields:
        raise multi_label_error(name)
    return arrow.values.distinct(piece, name)
