"""Finds the names of the classes where the user has given none: in the headings, or in the labels themselves."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from unicodedata import normalize

from .._errors import InputError, listed
from .._options import IgnoreLabel, Label
from .._read import arrow
from .._read.labels import IGNORED, LabelCoder, as_number
from .._read.parts import NULLS, Column, ColumnReader
from . import headings, samples
from .class_names import class_names_from


def distinct_labels(labels: Column, ignore_label: IgnoreLabel) -> Iterator[object]:
    """Each once, as the column is read. Text that spells a number comes as that, if it is from a text file."""
    from_text, seen = labels.parts[0].from_text, set[object]()
    coder = LabelCoder(None, ignore_label, from_text)
    with closing(ColumnReader(labels)) as reader:
        for piece in reader.batches(range(labels.shape[0]), most_bytes=1 << 20):
            for value in arrow.values.distinct(piece, labels.name):
                if isinstance(value, str):
                    number = as_number(value.strip()) if from_text else None
                    value = normalize("NFC", value.strip() if from_text else value) if number is None else number
                is_null = value is None or value != value or (from_text and value == "")
                is_ignored = coder.code(value) == IGNORED and not coder.is_spelt_as_null(value)
                if not (is_null or is_ignored or value in seen):
                    seen.add(value)
                    yield value


def sorted_labels(labels: Column, ignore_label: IgnoreLabel, n_classes: int) -> list[Label] | None:
    """The order that scikit-learn gives its classes."""
    found = list(islice(distinct_labels(labels, ignore_label), n_classes + len(NULLS)))
    if labels.parts[0].from_text and not (len(found) == n_classes and words_among(found)):
        found = [label for label in found if label not in NULLS]  # "None" is a class if there is a column for it
    if labels.shape[0] and len(found) != n_classes:
        count = f"more than {n_classes:,}" if len(found) > n_classes else f"{len(found):,}"
        raise InputError(
            f"{labels.name} has {count} distinct labels, such as {listed(found, 4)}, for {n_classes:,} columns. So "
            "sorting does not name the columns. Pass class_names with the label of each."
        )
    class_names_from(found or None)  # refuses a mix of words and numbers
    return class_names_from(sorted(found, key=str if isinstance(found[0], str) else None)) if found else None  # type: ignore


def words_among(labels: Iterable[object]) -> list[str]:
    texts = dict.fromkeys(label.strip() for label in labels if isinstance(label, str))
    return [text for text in texts if text not in NULLS and as_number(text) is None]


def names_within(columns: Sequence[str], labels: Iterable[object]) -> list[Label] | None:
    """The classes, if the labels are words that the headings have, perhaps after a prefix."""
    words = words_among(labels)
    return class_names_from(columns if set(words) & set(columns) else headings.names_within(columns, words))


def from_headings(columns: Sequence[str], first_labels: Iterable[object]) -> list[Label] | None:
    """Whether they name the classes after a prefix, only the labels can tell."""
    if len(columns) < 2:
        return None
    if named := names_within(columns, first_labels):
        return named
    if headings.merely_count(columns):
        return None
    return class_names_from([int(name) for name in columns] if all(map(str.isdecimal, columns)) else columns)


def from_headings_and_labels(probs: Column, labels: Column, ignore_label: IgnoreLabel) -> list[Label] | None:
    """Under `p1` to `p9`, labels may be those numbers, or count the columns from 0. Some label must show which."""
    first = samples.first_values(labels)
    names, numbers = from_headings(probs.headings, first), headings.numbers_in(probs.headings)
    if (
        not (names and isinstance(names[0], str) and numbers and first)
        or words_among(first)
        or labels.shape[1:] not in ((), (1,))
    ):
        return names
    as_numbers, as_places = set(numbers), set(range(len(numbers)))
    for label in (label for label in distinct_labels(labels, ignore_label) if label not in NULLS):
        if label not in as_numbers or label not in as_places:
            return list(numbers) if label in as_numbers else names
    raise InputError(
        f"The labels could be the numbers in the headings {listed(probs.headings, 3)}, or count those columns from 0. "
        "Pass class_names with the label of each column."
    )
