"""Puts new labels into a column in the form that its other labels have."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._errors import InputError
from .._options import Label
from .._read.arrow.values import is_text
from .._read.labels import SYNSET
from .editor import Edits


def _text_forms(names: list[Label] | None, example: str) -> Iterator[Callable[[int], str]]:
    """The ways in which text can stand for a class."""
    if names and isinstance(names[0], str):
        yield lambda index: str(names[index])
        yield lambda index: found[1] if (found := SYNSET.fullmatch(str(names[index]))) else str(names[index])
    decimals = len(example.partition(".")[2].partition("e")[0])
    yield lambda index: str(_number(index, names))
    yield lambda index: f"{_number(index, names):.{decimals}{'e' if 'e' in example else 'f'}}"
    case = str.upper if example.isupper() else str.lower if example.islower() else str.title
    yield lambda index: case(str(bool(_number(index, names))))


def _number(index: int, names: list[Label] | None) -> Label:
    return names[index] if names and not isinstance(names[0], str) else index


def spelt(classes: list[int], names: list[Label] | None, example: object, example_class: int) -> list[object]:
    """`example` is how the column has one class."""
    if not isinstance(example, str | bytes):
        return [_number(index, names) for index in classes]
    text = (example.decode(errors="replace") if isinstance(example, bytes) else example).strip()
    fitting = (form for form in _text_forms(names, text) if example_class >= 0 and form(example_class) == text)
    return list(map(next(fitting, next(_text_forms(names, text))), classes))


def _new_values(
    labels: np.ndarray | pa.Array, edits: Edits, names: list[Label] | None
) -> tuple[list[object], np.ndarray]:
    """The distinct new labels, and which of them each relabelled row gets."""
    classes, which = np.unique(edits.new_classes, return_inverse=True)
    at = int((edits.given >= 0).argmax())
    if isinstance(labels, np.ndarray):
        example = labels[at : at + 1].reshape(-1).tolist()[0]
    else:
        example = labels[at].as_py()
        example = "" if example is None and is_text(getattr(labels.type, "value_type", labels.type)) else example
    return spelt(classes.tolist(), names, example, int(edits.given[at])), which


def relabelled_column(labels: pa.Array, edits: Edits, names: list[Label] | None) -> pa.Array:
    if not len(edits.relabelled):
        return labels
    if labels.type.num_fields:
        raise InputError("A column of one-hot lists cannot be relabelled. Give the data a column with the class.")
    values, which = _new_values(labels, edits, names)
    is_new = np.zeros(len(labels), bool)
    is_new[edits.relabelled] = True
    try:
        if not pa.types.is_dictionary(labels.type):
            return pc.replace_with_mask(labels, is_new, pa.array(values).cast(labels.type).take(which))
        new = pa.array(values).cast(labels.type.value_type)
        known = pa.concat_arrays([labels.dictionary, new.filter(pc.invert(pc.is_in(new, labels.dictionary)))])
        indices = pc.index_in(new, known).cast(labels.type.index_type).take(which)
        return pa.DictionaryArray.from_arrays(
            pc.replace_with_mask(labels.indices, is_new, indices), known, ordered=labels.type.ordered
        )
    except pa.ArrowException as error:
        raise InputError(f"The labels' type, {labels.type}, cannot hold the new labels: {error}") from error


def relabelled_array(labels: np.ndarray, edits: Edits, names: list[Label] | None) -> np.ndarray:
    """Text must have room for the longest name."""
    if not len(edits.relabelled):
        return labels
    labels = labels.copy()
    if labels.size > len(labels):
        labels[edits.relabelled] = np.arange(labels.shape[1]) == edits.new_classes[:, None]
        return labels
    values, which = _new_values(labels, edits, names)
    new = np.array([each.encode() if labels.dtype.kind == "S" and isinstance(each, str) else each for each in values])
    if (new.astype(labels.dtype) != new).any():
        raise InputError(f"The labels' type, {labels.dtype}, cannot hold the new labels {values}.")
    labels.reshape(-1)[edits.relabelled] = new[which]
    return labels
