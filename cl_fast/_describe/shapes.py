"""Checks that the columns of an input fit together, and the limits."""

from collections.abc import Sized

from .._errors import InputError
from .._options import TaskName
from .._read.parts import Column

MAX_ROWS, MAX_CLASSES = 2**40, 2**22
NARROWEST_EMBEDDING = 32
EMBEDDINGS = "If they are embeddings or other features, pass features in place of pred_probs."
EXPECTED = {  # of the labels, and of the probabilities
    "classification": ("one class for each row", "a matrix with a column for each class"),
    "multilabel": ("a column for each tag, or a list of tags for each row", "a matrix with a column for each tag"),
    "tokens": (
        "a list for each sentence, N x T, or a flat array with lengths",
        "N x T x K, or an array for each sentence",
    ),
    "segmentation": ("N x H x W masks", "N x K x H x W or N x H x W x K values"),
}
FITTING = {  # by the axes that the labels have
    1: {"classification": "one class a row", "multilabel": "the tags of each row"},
    2: {"multilabel": "the tags of each row", "tokens": "padded sentences", "segmentation": "images"},
    3: {"segmentation": "images"},
}


def count_classes(
    probs: Column, top_classes: Column | None, names: Sized | None, n_given: int | None, logits: bool
) -> int:
    if len(probs.shape) > 2:
        raise task_error("classification", probs, has_classes=True)
    width = probs.shape[1] if len(probs.shape) == 2 else 1
    n_classes = 2 if width == 1 else width
    if logits and (top_classes is not None or probs.parts[0].values_per_row):
        raise InputError("logits=True needs every class of a row. Pass top-k or sparse input as probabilities.")
    if top_classes is not None:
        if top_classes.shape != probs.shape and probs.shape[0]:
            raise InputError(f"{top_classes.name} has shape {top_classes.shape} but {probs.name} has {probs.shape}.")
        if n_given is None and names is None:
            raise InputError("Top-k input does not say how many classes there are. Pass n_classes or class_names.")
        n_classes = n_given or len(names or ())
    if probs.shape[0] > MAX_ROWS or n_classes > MAX_CLASSES:
        raise InputError(
            f"{probs.name} has {probs.shape[0]:,} rows and {n_classes:,} classes. "
            f"The limits are {MAX_ROWS:,} rows and {MAX_CLASSES:,} classes."
        )
    check_class_count(probs, n_classes, names, n_given)
    return n_classes


def check_class_count(probs: Column, n_classes: int, names: Sized | None, n_given: int | None) -> None:
    for option, count in (("class_names", None if names is None else len(names)), ("n_classes", n_given)):
        if count not in (None, n_classes) and probs.shape[0]:
            hint = f" {EMBEDDINGS}" * (n_classes >= max(2 * (count or 0), NARROWEST_EMBEDDING))
            raise InputError(f"{option} gives {count} classes, but {probs.name} has shape {probs.shape}.{hint}")


def task_error(task: TaskName, column: Column, has_classes: bool, detail: str = "") -> InputError:
    """For labels or, with `has_classes`, probabilities whose shape is that of another task."""
    others = FITTING.get(len(column.shape) - has_classes, {}).items()
    advice = "".join(f' For {what}, pass task="{name}".' for name, what in others if name != task)
    return InputError(f"{column.name} has shape {column.shape}{detail}. Pass {EXPECTED[task][has_classes]}.{advice}")


def _shapes(labels: Column, values: Column) -> str:
    return f"{labels.name} has shape {labels.shape} and {values.name} has shape {values.shape}"


def check_lengths_agree(labels: Column, values: Column, noun: str, allow_empty: bool) -> None:
    """`noun` says what the values are."""
    if allow_empty and not values.shape[0]:
        return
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
    if not values.shape[0]:
        raise InputError(f"There are no rows: {_shapes(labels, values)}.")


def check_same_rows(labels: Column, values: Column, noun: str, allow_empty: bool) -> None:
    check_lengths_agree(labels, values, noun, allow_empty)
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
