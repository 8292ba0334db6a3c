"""Converts the tags of multi-label data to a label for each pair of a row and a tag: 1, 0, or IGNORED."""

from typing import NamedTuple

import numpy as np

from .._errors import InputError, Option, listed
from .._options import BlankTags, IgnoreLabel
from .._recognise import is_arrow_array
from . import arrow, matrices
from .labels import IGNORED, LabelCoder, as_number, ignored_labels
from .parts import Piece

SEARCHED_TAGS = 1000  # unknown ones, among which a message finds a few that differ


def _blank_error(finding: str) -> InputError:
    return InputError(
        t"{finding} If a blank means that the tag is absent, pass {Option('blank_tags', 'absent')}. To leave such tags "
        t"out, pass {Option('blank_tags', 'unknown')}."
    )


class MultiHot(NamedTuple):
    """Converts rows that have a value for each tag."""

    name: str
    n_tags: int
    ignore_label: IgnoreLabel
    blanks: BlankTags | None

    def convert(self, piece: Piece, first_row: int) -> np.ndarray:
        """Return the flat labels of some rows. Messages count those from `first_row`."""
        if is_arrow_array(piece):
            piece = arrow.values.list_matrix(piece, self.n_tags, self.name, first_row)
        values = np.asarray(matrices.as_rows(piece))
        values = values.reshape(len(values), -1)
        if values.dtype == np.bool_:
            return values.view(np.int8).reshape(-1)
        if values.dtype.kind not in "iuf":
            values = matrices.as_floats(values, self.name)
        has_tag = values == 1
        labels = has_tag.view(np.int8)
        if np.count_nonzero(values) != np.count_nonzero(has_tag):
            labels = labels | -self._ignored(values, has_tag, first_row).view(np.int8)  # IGNORED is -1, all bits set
        return labels.reshape(-1)

    def _ignored(self, values: np.ndarray, has_tag: np.ndarray, first_row: int) -> np.ndarray:
        """Return which pairs are left out. Refuse values other than 0 and 1, unless an option says what they mean."""
        is_blank = np.isnan(values)
        if self.blanks is None and is_blank.any():
            row, column = np.argwhere(is_blank)[0].tolist()
            raise _blank_error(f"{self.name} is blank or NaN in row {first_row + row}, column {column}.")
        is_other = ~has_tag & (values != 0) & ~is_blank
        numbers = [as_number(each) if isinstance(each, str) else each for each in ignored_labels(self.ignore_label)]
        is_unknown = is_other & ~np.isin(values, np.array(numbers, np.float64))
        if is_unknown.any():
            row, column = np.argwhere(is_unknown)[0].tolist()
            raise InputError(
                t"{self.name} has {values[row, column]} in row {first_row + row}, column {column}. A tag is 1, or 0 "
                t"if it is absent, and labels come first. For tags that are not known, pass {Option('ignore_label')}."
            )
        if self.blanks == "unknown":
            return is_other | is_blank
        return is_other


class TagLists(NamedTuple):
    """Converts rows that list their tags."""

    name: str
    n_tags: int
    coder: LabelCoder
    blanks: BlankTags | None

    def convert(self, lists: Piece, first_row: int) -> np.ndarray:
        """Return the flat labels of some rows. Messages count those from `first_row`."""
        labels = np.zeros((len(lists), self.n_tags), np.int8)
        labels.reshape(-1)[self._listed_pairs(lists, first_row)] = 1
        if lists.null_count and self.blanks != "absent":
            is_null = lists.is_null().to_numpy(zero_copy_only=False)
            if self.blanks is None:
                raise _blank_error(f"{self.name} is null in row {first_row + is_null.argmax()}.")
            labels[is_null] = IGNORED
        return labels.reshape(-1)

    def _listed_pairs(self, lists: Piece, first_row: int) -> np.ndarray:
        """Return the place of each listed tag among the flat labels. Refuse tags that have no column."""
        tags = arrow.values.plain(lists.flatten())
        if not len(tags):
            return np.empty(0, np.int64)
        codes = self.coder.encode(tags, self.name)
        kept = slice(None) if codes.ignored is None else ~codes.ignored
        rows = np.repeat(np.arange(len(lists)), arrow.values.list_lengths(lists))[kept]
        columns = codes.classes[kept].astype(np.int64)
        is_unknown = (columns < 0) | (columns >= self.n_tags)
        if is_unknown.any():
            places = np.arange(len(tags))[kept][is_unknown]
            unknown = tags.take(places[:SEARCHED_TAGS]).unique().to_pylist()
            raise InputError(
                t"{self.name} has tags that are not among the {self.n_tags:,} columns, first in row "
                t"{first_row + rows[is_unknown][0]}: {listed(unknown, 5)}. Use 0..{self.n_tags - 1}, or pass "
                t"{Option('class_names')} with the tag of each column."
            )
        return rows * self.n_tags + columns
