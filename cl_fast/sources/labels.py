"""Class names, and the coding of labels as column numbers."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import filterfalse
from typing import Any
from unicodedata import normalize

import numpy as np

from ..errors import InputError, listed

IGNORED, UNKNOWN = -1, -2
NULLS = ("", "null", "NULL", "None", "nan", "NaN", "NA", "N/A")


def class_names_from(given: Any) -> list[Any] | None:
    """A list of distinct strings or of distinct integers, from a sequence, a mapping or a file."""
    if given is None:
        return None
    where = "class_names"
    if isinstance(given, str | os.PathLike):
        from .text import read_class_names

        where = os.fspath(given)
        given = read_class_names(where)
    if isinstance(given, Mapping):
        given = given.get("id2label", given) if isinstance(given.get("id2label"), Mapping) else given
        if all(isinstance(value, int | np.integer) for value in given.values()) and all(map(_is_text, given)):
            given = {value: key for key, value in given.items()} if len(set(given.values())) == len(given) else {}
        by_index = {str(key): value for key, value in given.items()}
        if not given or set(by_index) != set(map(str, range(len(given)))):
            raise InputError(f"{where} must map each of the column numbers 0..K-1 to a name, or the reverse.")
        given = [by_index[str(index)] for index in range(len(given))]
    if isinstance(given, set | frozenset | str) or not hasattr(given, "__iter__"):
        raise InputError(f"{where} must be a list with a name for each column, in order.")
    names = given.to_pylist() if hasattr(given, "to_pylist") else list(given)
    names = [name.item() if isinstance(name, np.generic) else name for name in names]
    if all(isinstance(name, int | float) and float(name).is_integer() for name in names):
        names = [int(name) for name in names]
    elif not all(map(_is_text, names)):
        raise InputError(f"{where} must be all strings or all integers. It has {listed(names, 5)}.")
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated and not _is_text(names[0]):
        raise InputError(f"{where} gives the labels {listed(repeated)} to more than one column.")
    twins = set(repeated)  # ImageNet has two classes named "crane"
    return [f"{name} ({index})" if name in twins else name for index, name in enumerate(names)]


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def as_number(text: str) -> Any:
    try:
        return {"true": 1, "false": 0}.get(text.lower()) if text.isalpha() else int(text)
    except ValueError:
        try:
            return float(text)
        except ValueError:
            return None


class LabelCoder:
    """Strings are matched to the names. Numbers are matched to names that are integers, and otherwise are columns."""

    def __init__(self, names: Sequence[Any] | None, ignore_label: Any, from_text: bool = False) -> None:
        ignore = list(ignore_label) if isinstance(ignore_label, list | tuple | set | np.ndarray) else [ignore_label]
        self.ignores = bool(ignore)
        self._ignore = {*ignore, *(as_number(value) for value in ignore if _is_text(value))} - {None}
        self._index = {name: index for index, name in enumerate(names or ())}
        self._composed = {normalize("NFC", name): index for name, index in self._index.items() if _is_text(name)}
        self._numbered = bool(names) and not any(map(_is_text, self._index))
        self._from_text = from_text
        named = {index for name, index in self._index.items() if name in self._ignore}
        self._ignored_columns = [*named, *(() if self._numbered else filterfalse(_is_text, self._ignore))]
        counting = list(map(str, range(len(self._index))))
        self._ambiguous = list(self._index) != counting and set(self._index) == set(counting)
        # Where a name reads as a number, a number in a text file cannot also be taken for a column.
        self._text_is_named = from_text and any(_is_text(name) and as_number(name) is not None for name in self._index)

    def code(self, value: Any) -> int:
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        elif isinstance(value, Decimal):
            value = int(value) if value == int(value) else float(value)
        if _is_text(value):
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

    def _require_unambiguous(self) -> None:
        if self._ambiguous:
            raise InputError(
                f"The class names are the column numbers in another order ({listed(self._index, 5)}). "
                "If the labels are column numbers, leave class_names out; if they are names, make class_names integers."
            )

    def is_label(self, text: str) -> bool:
        """Whether the first line of a file is a label and not a header."""
        return self.code(text) != UNKNOWN or as_number(text.strip()) is not None

    def encode(self, piece: Any, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        """Column numbers, out of range for labels that have none; and which rows are to be ignored, if any may be."""
        if self.looks_up(piece):
            codes = self._by_dictionary(piece, name)
            return codes, codes == IGNORED if self.ignores else None
        piece = piece if isinstance(piece, np.ndarray) else piece.to_numpy()
        if piece.size > len(piece):
            return self._from_one_hot(piece, name)
        piece = np.ascontiguousarray(piece.reshape(-1), piece.dtype.newbyteorder("="))
        self._require_unambiguous()
        if not self.ignores:
            return piece, None
        ignored = np.isin(piece, self._ignored_columns)
        return np.where(ignored, IGNORED, piece.astype(np.int64, copy=False)), ignored

    def looks_up(self, piece: Any) -> bool:
        """Whether the labels are anything but column numbers or one-hot rows."""
        if isinstance(piece, np.ndarray):
            return piece.size == len(piece) and (self._numbered or piece.dtype.kind not in "iub")
        return self._numbered or piece.null_count > 0 or not str(piece.type).startswith(("int", "uint"))

    def _by_dictionary(self, piece: Any, name: str) -> np.ndarray:
        """Looks up each distinct label once."""
        import pyarrow as pa

        from .tables import reading

        if isinstance(piece, np.ndarray):
            piece = arrow_values(piece.reshape(-1), name)
        if pa.types.is_nested(piece.type):
            raise multi_label_error(name)
        if pa.types.is_float16(piece.type):
            piece = piece.cast(pa.float32())
        with reading(name):
            coded = piece if pa.types.is_dictionary(piece.type) else piece.dictionary_encode()
            lookup = np.array([self.code(value) for value in [*coded.dictionary.to_pylist(), None]], np.int32)
        indices = coded.indices.cast(pa.int32()).fill_null(-1) if coded.null_count else coded.indices
        return lookup[indices.to_numpy()]

    def _from_one_hot(self, matrix: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        ones = matrix == 1
        if (~ones & (matrix != 0)).any():
            raise InputError(
                f"{name} is a matrix but not one-hot: it has values other than 0 and 1. Pass one class for each row, "
                "labels first and probabilities second. Multi-label data is not supported."
            )
        counts = ones.sum(axis=1)
        if (counts > 1).any():
            raise multi_label_error(name)
        codes = ones.argmax(axis=1)
        codes[(counts == 0) | np.isin(codes, self._ignored_columns)] = IGNORED
        return codes, codes == IGNORED if self.ignores else None


def multi_label_error(name: str) -> InputError:
    return InputError(f"{name} has rows with several labels. Multi-label data is not supported: pass one class a row.")


def arrow_values(values: Any, name: str) -> Any:
    """A NumPy array, list or series of labels or ids as one Arrow array."""
    import pyarrow as pa

    from .arrow import plain

    if isinstance(values, np.ndarray) and values.dtype.kind == "T":
        values = values.astype(object)
    elif isinstance(values, np.ndarray) and not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    try:
        return plain(pa.array(values, from_pandas=True))
    except UnicodeError as error:
        raise InputError(f"{name} has a value that is not UTF-8 text: {error}. Pass such values as bytes.") from error
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise InputError(f"{name} must be all numbers or all strings: {error}") from error
