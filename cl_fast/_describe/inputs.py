"""Infers the schema of any input, and opens any input, or a partition of it, as its schema says."""

from dataclasses import replace
from typing import TYPE_CHECKING

from .._errors import InputError, require_count
from .._options import InputOptions, Inputs
from .._read.description import Description
from .._read.labels import LabelCoder
from .._read.parts import Column
from .._read.schema import Schema
from . import ensembles, samples, shapes, single_label
from .arguments import open_argument
from .class_names import class_names_from
from .inferred import Inferred
from .members import require_aligned
from .named_arrays import with_named_arrays

if TYPE_CHECKING:
    from .._tasks.base import Task


def infer(task: Task, inputs: Inputs, options: InputOptions) -> Inferred:
    """Make every guess about the input, or about its first rows."""
    if inputs.labels is None and inputs.values is None:
        raise InputError("Pass labels and pred_probs or features, or one table that holds both.")
    require_count("n_classes", options.n_classes, task.fewest_classes, optional=True)
    if ensembles.is_ensemble(inputs, options):
        return ensembles.infer(task, inputs, options)
    return task.infer(*with_named_arrays(inputs, options))


def open_as(inputs: Inputs, schema: Schema, threads: int | None = None) -> Description:
    """Open the input or a partition of it, which may be empty, by the answers in its schema."""
    members = ensembles.open_members(inputs, schema)
    return replace(ensembles.mean_of(members, inputs, schema), threads=threads)


def describe(task: Task, inputs: Inputs, options: InputOptions, allow_empty: bool = False) -> Description:
    """Infer the schema, open the input, and refuse values whose first rows show that they are not what they seem."""
    inputs, schema = infer(task, inputs, options)
    members = ensembles.open_members(inputs, schema)
    if not allow_empty:
        shapes.require_rows(members[0].labels, members[0].values.column)
    if members[0].span and schema.are_logits:
        for member in members:
            samples.refuse_probabilities(member.values.column)
    if members[0].span and schema.members and options.check_alignment:
        require_aligned([member for member, weight in zip(members, schema.weights, strict=True) if weight])
    description = ensembles.mean_of(members, inputs, schema)
    return replace(description, schema=_with_layouts(description), threads=options.threads)


def _with_layouts(description: Description) -> Schema:
    """Return the schema with what was guessed of the labels' text files, so that `clean` reads them alike."""
    layouts = [part.layout for part in description.labels.parts if part.layout and part.layout.kind == "delimited"]
    if not layouts:
        return description.schema
    ids = description.info.ids
    ids_beside_labels = ids is not None and ids.parts[0].layout == layouts[0]
    return replace(description.schema, label_layouts=tuple(layouts), ids_beside_labels=ids_beside_labels)


def describe_labels(labels: object, options: InputOptions) -> tuple[Column, LabelCoder]:
    """Open labels alone, for the few functions that take no probabilities."""
    opened = open_argument(labels, "labels", n_rows=-1)
    column = opened.column(*single_label.choose_labels(opened, options, taken=()))
    return column, LabelCoder(class_names_from(options.class_names), options.ignore_label, column.parts[0].from_text)
