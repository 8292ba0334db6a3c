"""Turns labels of any type into column numbers."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import reduce
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from .._errors import InputError, listed
from .._options import IgnoreLabel, Label
from . import arrow
from .parts import NULLS, ColumnReader, Piece

IGNORED, UNKNOWN = -1, -2
SYNSET = re.compile(r"(n[0-9]{8})\s+(.+)")
LABEL_BYTES = 32 << 20  # read at once: a whole block of int64 labels


class Codes(NamedTuple):
    classes: np.ndarray  # each row's column, out of range for a label that has none
    ignored: np.ndarray | None  # which rows are unlabelled, if any may be
    looked_up: bool  # which takes longer than a pass, so the digest keeps the classes

    @property
    def n_ignored(self) -> int:
        return 0 if self.ignored is None else int(np.count_nonzero(self.ignored))


def ignored_labels(ignore_label: IgnoreLabel) -> list[object]:
    return list(ignore_label) if isinstance(ignore_label, list | tuple | set | np.ndarray) else [ignore_label]


def as_number(text: str) -> int | float | None:
    """A comma is no decimal mark in a label, as "2,15" can be two tags. But a spreadsheet may write 2 as "2,00"."""
    text = re.sub(r"(?<=\d),0+$", "", text) if "," in text else text
    try:
        return {"true": 1, "false": 0}.get(text.lower()) if text.isalpha() else int(text)
    except ValueError:
        try:
            return float(text)
        except ValueError:
            return None


def synset_spellings(names: Sequence[str]) -> dict[str, int]:
    """ImageNet's "n01440764 tench, Tinca tinca" is also known by its id, its words, and the first of those."""
    matches = [SYNSET.fullmatch(name) for name in names]
    if not all(matches):
        return {}
    spelt = [
        (text, index)
        for index, found in enumerate(matches)
        if found
        for text in {*found.groups(), found[2].partition(",")[0]}
    ]
    uses = Counter(text for text, _ in spelt)
    return {text: index for text, index in spelt if uses[text] == 1}


class LabelCoder:
    """Strings are matched to the names. Numbers are matched to names that are integers, and otherwise are columns."""

    def __init__(self, names: Sequence[Label] | None, ignore_label: IgnoreLabel, from_text: bool = False) -> None:
        ignore = ignored_labels(ignore_label)
        self.ignores, self._from_text = bool(ignore), from_text
        self._ignore = {*ignore, *(as_number(value) for value in ignore if isinstance(value, str))} - {None}
        self._index: dict[object, int] = {name: index for index, name in enumerate(names or ())}
        words = [name for name in names or () if isinstance(name, str)]
        self._composed = {normalize("NFC", name): self._index[name] for name in words}
        self._composed = synset_spellings(words) | self._composed
        self._numbered = bool(names) and not words
        named = {index for name, index in self._index.items() if name in self._ignore}
        numbers = [value for value in self._ignore if not isinstance(value, str) and not self._numbered]
        self._ignored_columns: list = [*named, *numbers]
        counting = list(map(str, range(len(self._index))))
        self._ambiguous = list(self._index) != counting and set(self._index) == set(counting)
        # Where a name reads as a number, a number in a text file cannot also be taken for a column.
        self._text_is_named = from_text and any(as_number(name) is not None for name in words)

    def code(self, value: object) -> int:
        """The column of one label, or IGNORED or UNKNOWN."""
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        elif isinstance(value, Decimal):
            value = int(value) if value == int(value) else float(value)
        if isinstance(value, str):
            if value in self._ignore:
                return IGNORED
            index = self._index.get(value, self._composed.get(normalize("NFC", value), UNKNOWN))
            if index != UNKNOWN or not self._from_text:
                return index
            text = value.strip()
            if text != value:
                return self.code(text)
            value = None if text in NULLS else as_number(text)
            if text not in NULLS and (value is None or (self._text_is_named and value not in self._ignore)):
                return UNKNOWN
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return IGNORED if self.ignores else UNKNOWN
        if not isinstance(value, int | float):
            return UNKNOWN
        if value in self._ignore:
            return IGNORED
        if self._numbered:
            return self._index.get(value, UNKNOWN)
        self._require_unambiguous()
        if value in self._ignored_columns:
            return IGNORED
        return int(value) if 0 <= value < 2**31 and value == int(value) else UNKNOWN

    def is_spelt_as_null(self, value: object) -> bool:
        """Whether a label is a word such as "None" or "NA" in a text file, and the user has not said to ignore it."""
        text = value.strip() if isinstance(value, str) and self._from_text else ""
        return bool(text) and text in NULLS and text not in self._ignore

    def _require_unambiguous(self) -> None:
        if self._ambiguous:
            raise InputError(
                f"The class names are the column numbers in another order ({listed(self._index, 5)}). "
                "If the labels are column numbers, leave class_names out; if they are names, make class_names integers."
            )

    def read(self, column: ColumnReader, span: range) -> Codes:
        pieces: list[Codes] = []
        for piece in column.batches(span, LABEL_BYTES):
            codes = self.encode(piece, column.column.name)
            # A mapping holds a file open, and one block of probabilities can span thousands of label shards.
            pieces.append(codes._replace(classes=codes.classes.copy()) if pieces else codes)
        if len(pieces) == 1:
            return pieces[0]
        classes = np.concatenate([piece.classes for piece in pieces], dtype=np.int64, casting="unsafe")
        ignored = (
            np.concatenate([piece.ignored for piece in pieces if piece.ignored is not None]) if self.ignores else None
        )
        return Codes(classes, ignored, all(piece.looked_up for piece in pieces))

    def encode(self, piece: Piece, name: str) -> Codes:
        if self._needs_lookup(piece):
            return self.from_classes(self._by_dictionary(piece, name))
        piece = piece if isinstance(piece, np.ndarray) else piece.to_numpy()
        if piece.size > len(piece):
            return self.from_classes(self._from_one_hot(piece, name))
        piece = np.ascontiguousarray(piece.reshape(-1), piece.dtype.newbyteorder("="))
        self._require_unambiguous()
        if not self.ignores:
            return Codes(piece, None, looked_up=False)
        ignored = reduce(np.logical_or, (piece == each for each in self._ignored_columns), np.zeros(len(piece), bool))
        if not ignored.any():
            return Codes(piece, ignored, looked_up=False)
        # IGNORED has every bit set. This keeps narrow labels narrow, as those of pixels are.
        signed = piece.view(np.int64) if piece.dtype == np.uint64 else piece
        return Codes(signed | -ignored.view(np.int8), ignored, looked_up=False)

    def columns_of(self, labels: Piece, name: str) -> np.ndarray:
        return self.encode(labels, name).classes.astype(np.int64)

    def from_classes(self, classes: np.ndarray) -> Codes:
        return Codes(classes, classes == IGNORED if self.ignores else None, looked_up=True)

    def _needs_lookup(self, piece: Piece) -> bool:
        """Whether the labels are anything but column numbers or one-hot rows."""
        if isinstance(piece, np.ndarray):
            return piece.size == len(piece) and (self._numbered or piece.dtype.kind not in "iub")
        return self._numbered or piece.null_count > 0 or not str(piece.type).startswith(("int", "uint"))

    def _by_dictionary(self, piece: Piece, name: str) -> np.ndarray:
        """Looks up each distinct label once."""
        if isinstance(piece, np.ndarray):
            piece = arrow.values.from_values(piece.reshape(-1), name)
        if piece.type.num_fields:
            raise multi_label_error(name)
        with arrow.values.reading(name):
            distinct, places = arrow.values.dictionary_of(piece)
        return np.array([self.code(value) for value in [*distinct, None]], np.int32)[places]

    def _from_one_hot(self, matrix: np.ndarray, name: str) -> np.ndarray:
        ones = matrix == 1
        if (~ones & (matrix != 0)).any():
            raise InputError(
                f"{name} is a matrix but not one-hot: it has values other than 0 and 1. Pass one class for each row, "
                "labels first and probabilities second."
            )
        counts = ones.sum(axis=1)
        if (counts > 1).any():
            raise multi_label_error(name)
        codes = ones.argmax(axis=1)
        codes[(counts == 0) | np.isin(codes, self._ignored_columns)] = IGNORED
        return codes


def multi_label_error(name: str) -> InputError:
    return InputError(
        f'{name} has rows with several labels. If they are tags, pass task="multilabel"; if each row is a sentence, '
        'task="tokens".'
    )
