"""Refuses input whose columns do not fit together, or are beyond the limits."""

from collections.abc import Sized
from typing import TYPE_CHECKING

from .._errors import InputError, Message, Option
from .._read.parts import Column
from .._read.schema import Schema

if TYPE_CHECKING:
    from .._tasks.base import Task

MAX_ROWS = 2**40
MAX_CLASSES = 2**22
NARROWEST_EMBEDDING = 32  # columns
FEATURES_ADVICE = (
    t"If they are embeddings or other features, pass {Option('features')} in place of {Option('pred_probs')}."
)
TASKS_BY_LABEL_AXES = {  # what labels with so many axes could be, as advice
    1: {"classification": "one class a row", "multilabel": "the tags of each row"},
    2: {"multilabel": "the tags of each row", "tokens": "padded sentences", "segmentation": "images"},
    3: {"segmentation": "images"},
}


def count_classes(probs: Column, top_classes: Column | None, schema: Schema) -> int:
    """Return how many classes some probabilities are of. Refuse shapes and sizes that cannot be audited."""
    if len(probs.shape) > 2:
        raise task_error(schema.task, probs, has_classes=True)
    if schema.are_logits and (top_classes is not None or probs.parts[0].values_per_row):
        raise InputError(
            t"{Option('logits', True)} needs every class of a row. Pass top-k or sparse input as probabilities."
        )
    n_classes = classes_in_rows(probs) if top_classes is None else _classes_of_top_k(probs, top_classes, schema)
    if probs.shape[0] > MAX_ROWS or n_classes > MAX_CLASSES:
        raise InputError(
            f"{probs.name} has {probs.shape[0]:,} rows and {n_classes:,} classes. "
            f"The limits are {MAX_ROWS:,} rows and {MAX_CLASSES:,} classes."
        )
    check_class_count(probs, n_classes, schema.class_names, schema.width)
    return n_classes


def classes_in_rows(probs: Column) -> int:
    """Return how many classes whole rows of probabilities have. One value is the score of the second of two."""
    return 2 if probs.shape[1:] in ((), (1,)) else probs.shape[1]


def _classes_of_top_k(probs: Column, top_classes: Column, schema: Schema) -> int:
    """Return how many classes the user has said that top-k input has."""
    if top_classes.shape != probs.shape and probs.shape[0]:
        raise InputError(f"{top_classes.name} has shape {top_classes.shape} but {probs.name} has {probs.shape}.")
    if schema.width is None and schema.class_names is None:
        raise InputError(
            t"Top-k input does not say how many classes there are. Pass {Option('n_classes')} or "
            t"{Option('class_names')}."
        )
    return schema.width or len(schema.class_names or ())


def check_class_count(probs: Column, n_classes: int, names: Sized | None, n_given: int | None) -> None:
    """Refuse `class_names` or `n_classes` if it gives another number of classes than the probabilities have."""
    counts = {"class_names": None if names is None else len(names), "n_classes": n_given}
    for option, count in counts.items():
        if count is None or count == n_classes or not probs.shape[0]:
            continue
        message = t"{Option(option)} gives {count} classes, but {probs.name} has shape {probs.shape}."
        if n_classes >= max(2 * count, NARROWEST_EMBEDDING):
            message += t" {FEATURES_ADVICE}"
        raise InputError(message)


def task_error(task: Task, column: Column, has_classes: bool, detail: str = "") -> InputError:
    """Return the error for labels or, with `has_classes`, probabilities whose shape is that of another task."""
    expected = task.expected_values if has_classes else task.expected_labels
    message = t"{column.name} has shape {column.shape}{detail}. Pass {expected}."
    n_axes = len(column.shape) - 1 if has_classes else len(column.shape)
    for name, what in TASKS_BY_LABEL_AXES.get(n_axes, {}).items():
        if name != task.name:
            message += t" For {what}, pass {Option('task', name)}."
    return InputError(message)


def _shapes(labels: Column, values: Column) -> str:
    return f"{labels.name} has shape {labels.shape} and {values.name} has shape {values.shape}"


def _advice_on_lengths(labels: Column, values: Column, noun: str) -> Message:
    """Return the likeliest reason why labels and values differ in length, and what to do about it."""
    no_header = Option("header", False, of_csv=True)
    are_labels_text = labels.parts[0].from_text
    if values.shape[1:] == labels.shape[:1]:
        return f"The {noun} look transposed: pass a row for each example."
    if values.parts[0].from_text and values.shape[0] == labels.shape[0] - 1:
        advice = t"The first line of the {noun} was read as a header. If it is a row, pass {no_header}."
        if are_labels_text:
            advice += t" Or, if the labels have a header, name it with {Option('label_col')}."
        return advice
    if are_labels_text and labels.shape[0] == values.shape[0] - 1:
        return t"The first line of the labels was read as a header. If it is a label, pass {no_header}."
    advice = t"Pass one label for each row of {noun}."
    if are_labels_text:
        advice += (
            t" Look for a header, title or blank line; {Option('label_col')} says that the first line is a header."
        )
    return advice


def check_lengths_agree(labels: Column, values: Column, noun: str) -> None:
    """Refuse labels and values that differ in their number of rows. `noun` says what the values are."""
    if labels.shape[0] != values.shape[0]:
        raise InputError(t"The lengths differ: {_shapes(labels, values)}. {_advice_on_lengths(labels, values, noun)}")


def require_rows(labels: Column, values: Column) -> None:
    """Refuse input without a row."""
    if not values.shape[0]:
        raise InputError(f"There are no rows: {_shapes(labels, values)}.")


def _swapped_error(labels: Column, values: Column) -> InputError:
    return InputError(
        t"{_shapes(labels, values)}. Are the arguments swapped? Pass labels first, with one class for each row. "
        t"For the tags of each row, pass {Option('task', 'multilabel')}."
    )


def check_same_rows(labels: Column, values: Column, noun: str) -> None:
    """Refuse labels unless there is one for each row of the values. `noun` says what those are."""
    check_lengths_agree(labels, values, noun)
    if values.shape[0] and (len(labels.shape) > 2 or labels.parts[0].values_per_row):
        raise _swapped_error(labels, values)


def check_widths(labels: Column, probs: Column, n_classes: int) -> None:
    """Refuse fewer than two classes, and labels that are neither one column nor one-hot."""
    if not probs.shape[0]:
        return
    if n_classes < 2 or (probs.parts[0].values_per_row and probs.shape[1:] != (n_classes,)):
        raise InputError(f"There must be at least two classes: {_shapes(labels, probs)}.")
    if labels.shape[1:] not in ((), (1,), (n_classes,)):
        raise _swapped_error(labels, probs)


def check_lengths(probs: Column, *others: Column | None) -> None:
    """Refuse any of the other columns that has another number of rows than the probabilities."""
    for column in others:
        if column is None or column.shape[0] == probs.shape[0]:
            continue
        message = t"{column.name} has shape {column.shape} but {probs.name} has shape {probs.shape}."
        if column.parts[0].from_text:
            message += t" If its first line is a header, name the column with {Option('id_col')}."
        raise InputError(message)
