"""Puts new labels into a column in the form that its other labels have."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._errors import InputError, listed
from .._options import Label
from .._read.arrow.values import dictionary_of, from_values, plain, storage_type
from .._read.labels import SYNSET
from .._read.parts import Piece
from .job import Job


def _number_of(column: int, names: list[Label] | None) -> Label:
    """Return the number that stands for a class: its name if the names are numbers, and otherwise its column."""
    if names and not isinstance(names[0], str):
        return names[column]
    return column


def _text_forms(column: int, names: list[Label] | None, example: str) -> Iterator[str]:
    """Yield the texts that can stand for a class, with as many digits as the example has.

    The forms come in the same order for every class, and the plainest is first.
    """
    if names and isinstance(names[0], str):
        name = str(names[column])
        yield name
        synset = SYNSET.fullmatch(name)
        yield synset[1] if synset else name
    number = _number_of(column, names)
    yield str(number)
    yield str(number).zfill(len(example))
    _, _, fraction = example.partition(".")
    decimals, _, _ = fraction.partition("e")
    notation = "e" if "e" in example else "f"
    yield f"{number:.{len(decimals)}{notation}}"
    truth = str(bool(number))
    yield from (truth.upper(), truth.lower(), truth)


class Spellings:
    """How a column of text spells each class. It reads the labels only as far as it needs to.

    A class that no row has is spelt like the others or, failing that, as in the `whole` data that they are a part of.
    """

    def __init__(self, job: Job, labels: Iterable[Piece], whole: Spellings | None = None) -> None:
        self._job = job
        self._whole = whole
        self._unread = iter(labels)
        self._texts: dict[int, str] = {}

    def _learn(self, labels: Piece) -> None:
        """Note the commonest spelling of each class that is new in these labels."""
        labels = from_values(labels.reshape(-1), "The data") if isinstance(labels, np.ndarray) else plain(labels)
        distinct, places = dictionary_of(labels)
        uses = np.bincount(places[places >= 0], minlength=len(distinct))
        for place in np.argsort(-uses, kind="stable"):
            value = distinct[place]
            text = value.decode(errors="replace") if isinstance(value, bytes) else value
            if isinstance(text, str) and (column := self._job.coder.code(text)) >= 0:
                self._texts.setdefault(column, text)

    def _like_the_others(self, column: int) -> str:
        """Return the text for a class that no row has, in the form that another class has."""
        names = self._job.class_names
        for known, spelt in self._texts.items():
            if known >= self._job.n_classes:
                continue
            example = spelt.strip()
            forms = zip(_text_forms(known, names, example), _text_forms(column, names, example), strict=True)
            for of_known, of_column in forms:
                if of_known == example:
                    padding = re.sub(r"\S.*", "", spelt)
                    return padding + of_column
        if self._whole:
            return self._whole._text_of(column)
        return next(_text_forms(column, names, example=""))

    def _text_of(self, column: int) -> str:
        """Return the text for a class. Read more of the labels until one has it."""
        while column not in self._texts and (labels := next(self._unread, None)) is not None:
            self._learn(labels)
        if text := self._texts.get(column):
            return text
        return self._like_the_others(column)

    def labels_for(self, classes: np.ndarray, kind: pa.DataType) -> pa.Array:
        """Return the labels of some distinct classes, for a column of this type."""
        job = self._job
        if storage_type(kind).num_fields:
            raise InputError("A column of one-hot lists cannot be relabelled. Give the data a column with the class.")
        if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
            values = pa.array([_number_of(column, job.class_names) for column in classes.tolist()])
        else:
            values = pa.array([self._text_of(column) for column in classes.tolist()])
        try:
            # Arrow makes a decimal of an integer only if it has room for any integer.
            castable = values.cast(pa.string()) if pa.types.is_decimal(kind) else values
            labels = castable.cast(kind)
            if np.array_equal(job.classes_of(plain(labels)), classes):
                return labels
        except pa.ArrowException:
            pass
        raise InputError(f"The labels, of type {kind}, cannot hold the new labels {listed(values.to_pylist())}.")

    def relabelled_column(self, labels: pa.Array, places: np.ndarray, classes: np.ndarray) -> pa.Array:
        """Return the column with the labels of these classes at these places."""
        if not len(places):
            return labels
        distinct, which = np.unique(classes, return_inverse=True)
        if not pa.types.is_dictionary(labels.type):
            return _replaced(labels, places, self.labels_for(distinct, labels.type), which)
        new = self.labels_for(distinct, labels.type.value_type)
        lacking = new.filter(pc.invert(pc.is_in(new, labels.dictionary)))
        dictionary = pa.concat_arrays([labels.dictionary, lacking])
        try:
            new_indices = pc.index_in(new, dictionary).cast(labels.type.index_type)
        except pa.ArrowInvalid as error:
            raise InputError(f"The labels, of type {labels.type}, cannot hold any more classes.") from error
        indices = _replaced(labels.indices, places, new_indices, which)
        return pa.DictionaryArray.from_arrays(indices, dictionary, ordered=labels.type.ordered)

    def relabelled_array(self, labels: np.ndarray, places: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return a copy of the array with the labels of these classes at these places."""
        if not len(places):
            return labels
        labels = labels.copy()
        if labels.size > len(labels):  # one-hot rows
            labels[places] = np.arange(labels.shape[1]) == classes[:, None]
            return labels
        distinct, which = np.unique(classes, return_inverse=True)
        kind = pa.from_numpy_dtype(labels.dtype.newbyteorder("="))
        values = self.labels_for(distinct, kind).to_pylist()
        new = np.array(values, labels.dtype)
        if new.tolist() != values:
            raise InputError(f"The labels, of type {labels.dtype}, cannot hold the new labels {listed(values)}.")
        labels.reshape(-1)[places] = new[which]
        return labels


def _replaced(values: pa.Array, places: np.ndarray, new: pa.Array, which: np.ndarray) -> pa.Array:
    """Return the values with `new[which]` at these places."""
    sources = np.arange(len(values))
    sources[places] = len(values) + which
    return pa.concat_arrays([values, new]).take(sources)
