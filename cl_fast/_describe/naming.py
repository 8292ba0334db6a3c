"""Finds the names of the classes where the user has given none: in the headings, or in the labels themselves."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from unicodedata import normalize

from .._errors import InputError, Option, listed
from .._options import IgnoreLabel, Label
from .._read import arrow
from .._read.labels import IGNORED, LabelCoder, as_number
from .._read.parts import NULLS, Column, ColumnReader
from .._recognise import is_missing
from . import headings, samples
from .class_names import class_names_from

SCAN_BYTES = 1 << 20  # of labels that are read at once; few, since the first rows mostly have all that is sought


def _normalized(label: object, from_text: bool) -> object:
    """Return a string in Unicode's composed form. One from a text file is trimmed, or becomes the number it spells."""
    if not isinstance(label, str):
        return label
    if from_text:
        label = label.strip()
        if (number := as_number(label)) is not None:
            return number
    return normalize("NFC", label)


def _distinct_labels(labels: Column, ignore_label: IgnoreLabel) -> Iterator[object]:
    """Yield each normalized label once, as the column is read. Leave out nulls and ignored labels."""
    from_text = labels.parts[0].from_text
    coder = LabelCoder(None, ignore_label, from_text)
    seen: set[object] = set()
    with closing(ColumnReader(labels)) as reader:
        for piece in reader.batches(range(labels.shape[0]), most_bytes=SCAN_BYTES):
            for value in arrow.values.distinct(piece, labels.name):
                label = _normalized(value, from_text)
                is_null = is_missing(label) or (from_text and label == "")
                is_ignored = coder.code(label) == IGNORED and not coder.is_spelt_as_null(label)
                if not (is_null or is_ignored or label in seen):
                    seen.add(label)
                    yield label


def sorted_labels(labels: Column, ignore_label: IgnoreLabel, n_classes: int) -> list[Label] | None:
    """Return the distinct labels in the order of scikit-learn's classes. Refuse them unless there are `n_classes`."""
    found = list(islice(_distinct_labels(labels, ignore_label), n_classes + len(NULLS)))
    if labels.parts[0].from_text and not (len(found) == n_classes and words_among(found)):
        found = [label for label in found if label not in NULLS]  # "None" is a class if there is a column for it
    if labels.shape[0] and len(found) != n_classes:
        count = f"more than {n_classes:,}" if len(found) > n_classes else f"{len(found):,}"
        raise InputError(
            t"{labels.name} has {count} distinct labels, such as {listed(found, 4)}, for {n_classes:,} columns. So "
            t"sorting does not name the columns. Pass {Option('class_names')} with the label of each."
        )
    names = class_names_from(found)  # refuses a mix of words and numbers
    return sorted(names) if names else None


def words_among(labels: Iterable[object]) -> list[str]:
    """Return the distinct labels that are strings, and spell neither a number nor a null."""
    texts = dict.fromkeys(label.strip() for label in labels if isinstance(label, str))
    return [text for text in texts if text not in NULLS and as_number(text) is None]


def names_in_headings(columns: Sequence[str], labels: Iterable[object]) -> list[Label] | None:
    """Return the class names if the labels are words that the headings have, perhaps after a prefix; or None."""
    words = words_among(labels)
    if set(words) & set(columns):
        return class_names_from(columns)
    return class_names_from(headings.without_affixes(columns, words))


def from_headings(columns: Sequence[str], first_labels: Iterable[object]) -> list[Label] | None:
    """Return the class names that the headings give, or None. Only the labels can tell whether they have a prefix."""
    if len(columns) < 2:
        return None
    if named := names_in_headings(columns, first_labels):
        return named
    if headings.are_numbered_in_order(columns):
        return None
    if all(name.isdecimal() for name in columns):
        return class_names_from([int(name) for name in columns])
    return class_names_from(columns)


def from_headings_and_labels(probs: Column, labels: Column, ignore_label: IgnoreLabel) -> list[Label] | None:
    """Return the class names that the headings give, reading as many labels as it takes to be sure.

    Under `p1` to `p9`, labels may be those numbers, or count the columns from 0. Some label must show which.
    """
    first = samples.first_values(labels)
    names = from_headings(probs.headings, first)
    numbers = headings.numbers_in(probs.headings)
    if not (names and isinstance(names[0], str) and numbers):
        return names
    is_one_column = labels.shape[1:] in ((), (1,))
    if not first or words_among(first) or not is_one_column:
        return names
    as_numbers = set(numbers)
    as_places = set(range(len(numbers)))
    for label in _distinct_labels(labels, ignore_label):
        if label in NULLS:
            continue
        if label not in as_numbers:
            return names
        if label not in as_places:
            return list(numbers)
    raise InputError(
        t"The labels could be the numbers in the headings {listed(probs.headings, 3)}, or count those columns from 0. "
        t"Pass {Option('class_names')} with the label of each column."
    )
