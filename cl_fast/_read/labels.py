"""Turns labels of any type into column numbers."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from .._errors import InputError, Option, listed
from .._options import IgnoreLabel, Label
from . import arrow
from .parts import NULLS, ColumnReader, Piece

IGNORED = -1  # in place of a column: the row is unlabelled
UNKNOWN = -2  # the label is none of the classes
SYNSET = re.compile(r"(n[0-9]{8})\s+(.+)")  # an ImageNet class: its id and its words
LABEL_BYTES = 32 << 20  # read at once: a whole block of int64 labels


class Codes(NamedTuple):
    """Some rows' labels as column numbers."""

    classes: np.ndarray  # each row's column, out of range for a label that has none
    ignored: np.ndarray | None  # which rows are unlabelled, if any may be
    looked_up: bool  # a lookup takes longer than a pass, so the digest then keeps the classes

    @property
    def n_ignored(self) -> int:
        return 0 if self.ignored is None else int(np.count_nonzero(self.ignored))


def ignored_labels(ignore_label: IgnoreLabel) -> list[object]:
    """Return the option `ignore_label`, which may be one label or several, as a list."""
    if isinstance(ignore_label, list | tuple | set | np.ndarray):
        return list(ignore_label)
    return [ignore_label]


def as_number(text: str) -> int | float | None:
    """Return the number that a label spells, or None. "true" and "false" are 1 and 0.

    A comma is no decimal mark in a label, as "2,15" can be two tags. But a spreadsheet may write 2 as "2,00".
    """
    if text.isalpha():
        return {"true": 1, "false": 0}.get(text.lower())
    if "," in text:
        text = re.sub(r"(?<=\d),0+$", "", text)
    try:
        return int(text)
    except ValueError:
        try:
            return float(text)
        except ValueError:
            return None


def _synset_spellings(names: Sequence[str]) -> dict[str, int]:
    """Return the column for each short form of ImageNet's names that fits only one class. Other names have none.

    "n01440764 tench, Tinca tinca" is also known by its id, its words, and the first of those.
    """
    columns = defaultdict(set)
    for column, name in enumerate(names):
        if not (found := SYNSET.fullmatch(name)):
            return {}
        synset, words = found.groups()
        for spelling in (synset, words, words.partition(",")[0]):
            columns[spelling].add(column)
    return {spelling: fitting.pop() for spelling, fitting in columns.items() if len(fitting) == 1}


class LabelCoder:
    """Finds the column of each label.

    Strings are matched to the names. Numbers are matched to names that are integers, and otherwise are columns.
    """

    def __init__(self, names: Sequence[Label] | None, ignore_label: IgnoreLabel, from_text: bool = False) -> None:
        names = names or ()
        words = [name for name in names if isinstance(name, str)]
        self._columns: dict[object, int] = {name: column for column, name in enumerate(names)}
        composed = {normalize("NFC", name): self._columns[name] for name in words}
        self._other_spellings = _synset_spellings(words) | composed
        self._names_are_integers = bool(names) and not words
        column_numbers = [str(column) for column in range(len(self._columns))]
        self._is_ambiguous = list(self._columns) != column_numbers and set(self._columns) == set(column_numbers)

        self._from_text = from_text
        # Where a name reads as a number, a number in a text file cannot also be taken for a column.
        self._names_read_as_numbers = from_text and any(as_number(name) is not None for name in words)

        ignore = ignored_labels(ignore_label)
        self.ignores = bool(ignore)
        ignored_numbers = [as_number(value) for value in ignore if isinstance(value, str)]
        self._ignore = {*ignore, *ignored_numbers} - {None}
        self._ignored_columns: list = [column for name, column in self._columns.items() if name in self._ignore]
        if not self._names_are_integers:
            self._ignored_columns += [value for value in self._ignore if not isinstance(value, str)]

    def code(self, value: object) -> int:
        """Return the column of one label, or IGNORED or UNKNOWN."""
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        elif isinstance(value, Decimal):
            value = int(value) if value == int(value) else float(value)
        if isinstance(value, str):
            return self._code_of_string(value)
        return self._code_of_number(value)

    def _code_of_string(self, text: str) -> int:
        if text in self._ignore:
            return IGNORED
        if text in self._columns:
            return self._columns[text]
        column = self._other_spellings.get(normalize("NFC", text), UNKNOWN)
        if column != UNKNOWN or not self._from_text:
            return column
        # A text file has only strings, so this one may stand for a padded name, a null or a number.
        if text != text.strip():
            return self._code_of_string(text.strip())
        if text in NULLS:
            return self._code_of_number(None)
        number = as_number(text)
        if number is None or (self._names_read_as_numbers and number not in self._ignore):
            return UNKNOWN
        return self._code_of_number(number)

    def _code_of_number(self, value: object) -> int:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return IGNORED if self.ignores else UNKNOWN
        if not isinstance(value, int | float):
            return UNKNOWN
        if value in self._ignore:
            return IGNORED
        if self._names_are_integers:
            return self._columns.get(value, UNKNOWN)
        self._require_unambiguous()
        if value in self._ignored_columns:
            return IGNORED
        is_column = 0 <= value < 2**31 and value == int(value)
        return int(value) if is_column else UNKNOWN

    def is_spelt_as_null(self, value: object) -> bool:
        """Return whether a label is a word such as "None" or "NA" in a text file, and is not listed to be ignored."""
        if not (isinstance(value, str) and self._from_text):
            return False
        text = value.strip()
        return text != "" and text in NULLS and text not in self._ignore

    def _require_unambiguous(self) -> None:
        """Refuse numbers as labels where the names are "0", "1", ... in another order."""
        if self._is_ambiguous:
            raise InputError(
                t"The class names are the column numbers in another order ({listed(self._columns, 5)}). "
                t"If the labels are column numbers, leave {Option('class_names')} out; if they are names, make "
                t"{Option('class_names')} integers."
            )

    def read(self, column: ColumnReader, span: range) -> Codes:
        """Read these rows of a column of labels, and return their codes."""
        pieces: list[Codes] = []
        for piece in column.batches(span, LABEL_BYTES):
            codes = self.encode(piece, column.column.name)
            # A mapping holds a file open, and one block of probabilities can span thousands of label shards.
            if pieces:
                codes = codes._replace(classes=codes.classes.copy())
            pieces.append(codes)
        if len(pieces) == 1:
            return pieces[0]
        classes = np.concatenate([piece.classes for piece in pieces], dtype=np.int64, casting="unsafe")
        masks = [piece.ignored for piece in pieces if piece.ignored is not None]
        ignored = np.concatenate(masks) if self.ignores else None
        return Codes(classes, ignored, looked_up=all(piece.looked_up for piece in pieces))

    def encode(self, piece: Piece, name: str) -> Codes:
        """Return the codes of some labels. Column numbers are not copied, unless some are ignored."""
        if self._needs_lookup(piece):
            return self.from_classes(self._by_dictionary(piece, name))
        if not isinstance(piece, np.ndarray):
            piece = piece.to_numpy()
        if piece.size > len(piece):
            return self.from_classes(self._from_one_hot(piece, name))
        piece = np.ascontiguousarray(piece.reshape(-1), piece.dtype.newbyteorder("="))
        self._require_unambiguous()
        if not self.ignores:
            return Codes(piece, None, looked_up=False)
        ignored = np.zeros(len(piece), bool)
        for column in self._ignored_columns:
            ignored |= piece == column
        if not ignored.any():
            return Codes(piece, ignored, looked_up=False)
        # IGNORED has every bit set. This keeps narrow labels narrow, as those of pixels are.
        signed = piece.view(np.int64) if piece.dtype == np.uint64 else piece
        return Codes(signed | -ignored.view(np.int8), ignored, looked_up=False)

    def columns_of(self, labels: Piece, name: str) -> np.ndarray:
        """Return the column of each label as int64, out of range for a label that has none."""
        return self.encode(labels, name).classes.astype(np.int64)

    def from_classes(self, classes: np.ndarray) -> Codes:
        """Return the codes for columns that have been looked up already."""
        ignored = classes == IGNORED if self.ignores else None
        return Codes(classes, ignored, looked_up=True)

    def _needs_lookup(self, piece: Piece) -> bool:
        """Return whether the labels are anything but column numbers or one-hot rows."""
        if isinstance(piece, np.ndarray):
            return piece.size == len(piece) and (self._names_are_integers or piece.dtype.kind not in "iub")
        are_integers = str(piece.type).startswith(("int", "uint"))
        return self._names_are_integers or piece.null_count > 0 or not are_integers

    def _by_dictionary(self, piece: Piece, name: str) -> np.ndarray:
        """Return the column of each label, looking up each distinct label once."""
        piece = arrow.values.as_flat_array(piece, name)
        if piece.type.num_fields:
            raise multi_label_error(name)
        with arrow.values.reading(name):
            distinct, places = arrow.values.dictionary_of(piece)
        codes = [self.code(value) for value in [*distinct, None]]  # a null's place is -1
        return np.array(codes, np.int32)[places]

    def _from_one_hot(self, matrix: np.ndarray, name: str) -> np.ndarray:
        """Return the column of each row's 1, or IGNORED for a row of zeros."""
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
    """Return the error for rows with several labels, where the task takes one."""
    return InputError(
        t"{name} has rows with several labels. If they are tags, pass {Option('task', 'multilabel')}; if each row is a "
        t"sentence, {Option('task', 'tokens')}."
    )
