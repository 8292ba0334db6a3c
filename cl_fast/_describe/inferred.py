"""What every form of input starts its inference from, and returns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from .._errors import InputError
from .._options import InputOptions, Inputs
from .._read import arrow
from .._read.parts import Column
from .._read.schema import Schema
from . import tabular
from .arguments import Opened, open_argument
from .class_names import class_names_from, wants_sorted
from .files import names_files

if TYPE_CHECKING:
    from .._tasks.base import Task


class Inferred(NamedTuple):
    """A schema, and the arguments as they were opened to infer it, so that they need not be opened again."""

    inputs: Inputs
    schema: Schema


def given_schema(task: Task, options: InputOptions) -> Schema:
    """Return a schema with what the options settle. It has no columns yet."""
    return Schema(
        task,
        class_names=None if wants_sorted(options.class_names) else class_names_from(options.class_names),
        width=None if options.are_features else options.n_classes,
        are_logits=options.logits,
        are_features=options.are_features,
        ignore_label=options.ignore_label,
        blank_tags=options.blank_tags,
        skip_invalid=options.on_invalid == "skip",
        compares_indexes=options.check_alignment,
    )


def in_one_table(inputs: Inputs) -> bool:
    """Return whether one argument holds both the labels and the values."""
    if inputs.labels is None or inputs.values is None or inputs.labels is inputs.values:
        return True
    return names_files(inputs.labels) and names_files(inputs.values) and inputs.labels == inputs.values


def open_values(inputs: Inputs, schema: Schema) -> Opened:
    """Open the argument that holds the values."""
    role = "features" if schema.are_features else "pred_probs"
    opened = open_argument(inputs.labels if inputs.values is None else inputs.values, role)
    if not opened.tables and (inputs.labels is None or inputs.values is None):
        raise InputError(f"Pass both labels and {role}, or one table that holds both.")
    return opened


def values_column(values: Opened, schema: Schema) -> Column:
    """Return the probabilities, logits or features that a schema names, as a matrix."""
    return tabular.columns.values_column(values.tables, schema) if values.tables else values.column()


def hub_class_names(labels: Opened, headings: Sequence[str]) -> list[str] | None:
    """Return the names that Hugging Face's `datasets` has noted for a column, unless they look like its numbers."""
    if len(headings) != 1:
        return None
    names = arrow.hub.class_label_names(labels.table.schema, headings[0])
    return None if names and all(map(str.isdecimal, names)) else names
