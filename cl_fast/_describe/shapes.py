"""Checks that the columns of an input fit together, and the limits."""

from collections.abc import Sized
from typing import TYPE_CHECKING

from .._errors import InputError, Option
from .._read.parts import Column
from .._read.schema import Schema

if TYPE_CHECKING:
    from .._tasks.base import Task

MAX_ROWS, MAX_CLASSES = 2**40, 2**22
NARROWEST_EMBEDDING = 32
EMBEDDINGS = "If they are embeddings or other features, pass features in place of pred_probs."
FITTING = {  # by the axes that the labels have
    1: {"classification": "one class a row", "multilabel": "the tags of each row"},
    2: {"multilabel": "the tags of each row", "tokens": "padded sentences", "segmentation": "images"},
    3: {"segmentation": "images"},
}


def count_classes(probs: Column, top_classes: Column | None, schema: Schema) -> int:
    """Return how many classes some probabilities are of. Refuse shapes and sizes that cannot be audited."""
    names = schema.class_names
    if len(probs.shape) > 2:
        raise task_error(schema.task, probs, has_classes=True)
    if schema.are_logits and (top_classes is not None or probs.parts[0].values_per_row):
        raise InputError(
            t"{Option('logits', True)} needs every class of a row. Pass top-k or sparse input as probabilities."
        )
    if top_classes is None:
        n_classes = classes_in_rows(probs)
    elif top_classes.shape != probs.shape and probs.shape[0]:
        raise InputError(f"{top_classes.name} has shape {top_classes.shape} but {probs.name} has {probs.shape}.")
    elif schema.width is None and names is None:
        raise InputError(
            t"Top-k input does not say how many classes there are. Pass {Option('n_classes')} or "
            t"{Option('class_names')}."
        )
    else:
        n_classes = schema.width or len(names or ())
    if probs.shape[0] > MAX_ROWS or n_classes > MAX_CLASSES:
        raise InputError(
            f"{probs.name} has {probs.shape[0]:,} rows and {n_classes:,} classes. "
            f"The limits are {MAX_ROWS:,} rows and {MAX_CLASSES:,} classes."
        )
    check_class_count(probs, n_classes, names, schema.width)
    return n_classes


def classes_in_rows(probs: Column) -> int:
    """Return how many classes whole rows of probabilities have. One value is the score of the second of two."""
    return 2 if probs.shape[1:] in ((), (1,)) else probs.shape[1]


def check_class_count(probs: Column, n_classes: int, names: Sized | None, n_given: int | None) -> None:
    for option, count in (("class_names", None if names is None else len(names)), ("n_classes", n_given)):
        if count not in (None, n_classes) and probs.shape[0]:
            hint = f" {EMBEDDINGS}" * (n_classes >= max(2 * (count or 0), NARROWEST_EMBEDDING))
            raise InputError(f"{option} gives {count} classes, but {probs.name} has shape {probs.shape}.{hint}")


def task_error(task: Task, column: Column, has_classes: bool, detail: str = "") -> InputError:
    """Return the error for labels or, with `has_classes`, probabilities whose shape is that of another task."""
    expected = task.expected_values if has_classes else task.expected_labels
    message = t"{column.name} has shape {column.shape}{detail}. Pass {expected}."
    n_axes = len(column.shape) - 1 if has_classes else len(column.shape)
    for name, what in FITTING.get(n_axes, {}).items():
        if name != task.name:
            message += t" For {what}, pass {Option('task', name)}."
    return InputError(message)


def _shapes(labels: Column, values: Column) -> str:
    return f"{labels.name} has shape {labels.shape} and {values.name} has shape {values.shape}"


def check_lengths_agree(labels: Column, values: Column, noun: str) -> None:
    """Refuse labels and values that differ in their number of rows. `noun` says what the values are."""
    if labels.shape[0] != values.shape[0]:
        hint = f"Pass one label for each row of {noun}."
        if values.shape[1:] == labels.shape[:1]:
            hint = f"The {noun} look transposed: pass a row for each example."
        elif values.parts[0].from_text and values.shape[0] == labels.shape[0] - 1:
            hint = f"The first line of the {noun} was read as a header. If it is a row, pass Csv(path, header=False)."
            hint += " Or, if the labels have a header, name it with label_col." * labels.parts[0].from_text
        elif labels.parts[0].from_text and labels.shape[0] == values.shape[0] - 1:
            hint = "The first line of the labels was read as a header. If it is a label, pass Csv(path, header=False)."
        elif labels.parts[0].from_text:
            hint += " Look for a header, title or blank line; label_col says that the first line is a header."
        raise InputError(f"The lengths differ: {_shapes(labels, values)}. {hint}")


def require_rows(labels: Column, values: Column) -> None:
    if not values.shape[0]:
        raise InputError(f"There are no rows: {_shapes(labels, values)}.")


def check_same_rows(labels: Column, values: Column, noun: str) -> None:
    check_lengths_agree(labels, values, noun)
    if values.shape[0] and (len(labels.shape) > 2 or labels.parts[0].values_per_row):
        raise _swapped_error(labels, values)


def _swapped_error(labels: Column, values: Column) -> InputError:
    return InputError(
        f"{_shapes(labels, values)}. Are the arguments swapped? Pass labels first, with one class for each row. "
        'For the tags of each row, pass task="multilabel".'
    )


def check_widths(labels: Column, probs: Column, n_classes: int) -> None:
    if not probs.shape[0]:
        return
    if n_classes < 2 or (probs.parts[0].values_per_row and probs.shape[1:] != (n_classes,)):
        raise InputError(f"There must be at least two classes: {_shapes(labels, probs)}.")
    if labels.shape[1:] not in ((), (1,), (n_classes,)):
        raise _swapped_error(labels, probs)


def check_lengths(probs: Column, *others: Column | None) -> None:
    for column in others:
        if column is not None and column.shape[0] != probs.shape[0]:
            hint = " If its first line is a header, name the column with id_col." * column.parts[0].from_text
            raise InputError(f"{column.name} has shape {column.shape} but {probs.name} has shape {probs.shape}.{hint}")
