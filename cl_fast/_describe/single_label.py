"""Rows with one label each, and with probabilities, logits, the top few of those, or features."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from .._options import InputOptions, Inputs, Label
from .._read.description import Description
from .._read.labels import UNKNOWN, LabelCoder, as_number
from .._read.parts import Column
from .._read.schema import Schema
from .._read.values import Features, TopK, Values
from . import features, headings, naming, row_ids, samples, shapes, tabular
from .arguments import Opened, open_argument
from .class_names import class_names_from, wants_sorted
from .inferred import Inferred, given_schema, hub_class_names, in_one_table, open_values, values_column

if TYPE_CHECKING:
    from .._tasks.base import Task


def _label_test(options: InputOptions, names: list[Label] | None, columns: Sequence[str]) -> Callable[[str], bool]:
    """Return a function that tells the first line of a text file of labels from a header."""
    known = names or naming.from_headings(columns, ())
    coder = LabelCoder(known, options.ignore_label, from_text=True)
    is_any_word = names is None and (options.are_features or wants_sorted(options.class_names))

    def is_label(line: str) -> bool:
        if options.label_col is not None:
            return False
        if is_any_word:
            return not headings.LABEL_HEADER.fullmatch(line.strip())
        is_known = coder.code(line) != UNKNOWN or as_number(line.strip()) is not None
        return is_known or (names is None and naming.names_in_headings(columns, [line]) is not None)

    return is_label


def choose_labels(labels: Opened, options: InputOptions, taken: Sequence[str]) -> tuple[str, ...]:
    """Return the column of the labels, if they are in a table. `taken` are the columns with other roles."""
    name = labels.choose("label_col", options.label_col, lambda table: tabular.columns.guess_labels(table, taken))
    return () if name is None else (name,)


def _choose_top_classes(top: Opened, options: InputOptions, taken: Sequence[str]) -> tuple[str, ...]:
    if top.tables:
        return tuple(tabular.columns.guess_top_classes(top.table, options.top_classes_col, taken))
    top.choose("top_classes_col", options.top_classes_col)  # refuses the name of a column
    return ()


def _open_top_classes(inputs: Inputs, values: Opened) -> Opened:
    return values if inputs.top_classes is None else open_argument(inputs.top_classes, "top_classes")


def _names_from_labels(
    labels: Opened, values: Opened, schema: Schema, options: InputOptions, is_top_k: bool
) -> list[Label] | None:
    """Return the classes that the labels alone give: as Hugging Face has noted them, or sorted, if the user asks."""
    if options.class_names is None and (noted := hub_class_names(labels, labels.headings(schema.label_cols))):
        fits = options.are_features or is_top_k or len(noted) == shapes.classes_in_rows(values_column(values, schema))
        return class_names_from(noted) if fits else None
    if wants_sorted(options.class_names) and not options.are_features:
        n_classes = (options.n_classes or 0) if is_top_k else shapes.classes_in_rows(values_column(values, schema))
        return naming.sorted_labels(labels.column(*schema.label_cols), options.ignore_label, n_classes)
    return None


def _is_numbered_in_both(name: str | None, values: Opened, labels: Opened, schema: Schema) -> bool:
    """Return whether the name is a number that stands for a column beside the values, and one beside the labels."""
    if name is None or not name.isdecimal() or name in (*schema.value_cols, *schema.label_cols):
        return False
    return labels is not values and values.has_column(name) and labels.has_column(name)


def infer(task: Task, inputs: Inputs, options: InputOptions) -> Inferred:
    """Infer the columns and the classes: first the values, then the labels, then the names of the classes."""
    schema = given_schema(task, options)
    has_given_names = schema.class_names is not None
    is_one_table = in_one_table(inputs)
    is_top_k = inputs.top_classes is not None or options.top_classes_col is not None
    are_classes = not (is_top_k or options.are_features)  # whether the values have a column for each class

    values = open_values(inputs, schema)
    if values.tables:
        schema = tabular.columns.infer_values(schema, values.tables, options, is_one_table, is_top_k)
    else:
        values.choose(options.values_option, options.values_col)  # refuses the name of a column
    value_headings = values.headings(schema.value_cols)
    top = _open_top_classes(inputs, values)
    if is_top_k:
        schema = replace(schema, top_class_cols=_choose_top_classes(top, options, value_headings))

    taken = options.named_columns
    if is_one_table:
        labels = values
        taken += [*value_headings, *top.headings(schema.top_class_cols)]
    else:
        is_label = _label_test(options, schema.class_names, value_headings if are_classes else ())
        labels = open_argument(inputs.labels, "labels", values.n_rows, is_label)
        values.take_blank_rows(labels.n_rows)
        labels.take_blank_rows(values.n_rows)
    schema = replace(schema, label_cols=choose_labels(labels, options, taken))
    label_headings = labels.headings(schema.label_cols)

    if names := _names_from_labels(labels, values, schema, options, is_top_k):
        schema = replace(schema, class_names=names)
        if values.tables:  # the names can put the columns in another order
            schema = tabular.columns.infer_values(schema, values.tables, options, is_one_table, is_top_k)
    elif schema.class_names is None and are_classes and len(value_headings) > 1:
        label_column = labels.column(*schema.label_cols)
        names = naming.from_headings_and_labels(values_column(values, schema), label_column, options.ignore_label)
        schema = replace(schema, class_names=names)
    elif schema.class_names is not None and not has_given_names:  # they are from (label, score) pairs
        first_labels = samples.first_values(labels.column(*schema.label_cols))
        tabular.structs.require_matchable(
            schema.class_names, first_labels, values.column(*schema.value_cols, ragged=True)
        )

    if options.are_features:
        features.require_without_labels(value_headings, [*label_headings, getattr(labels.original, "name", None)])
    elif are_classes and len(value_headings) == 1 and not options.logits:
        tabular.columns.require_positive_scores(values.tables, schema, label_headings if is_one_table else ())

    fold_holders = row_ids.holders(options.fold_col, values, labels, schema)
    fold_by, fold_col = features.infer_groups(inputs.fold_by, values.n_rows, fold_holders)
    id_holders = [*row_ids.holders(options.id_col, values, labels, schema), top]
    ids, info = row_ids.infer(inputs.ids, options, values.n_rows, id_holders, shown_from=[labels, values])
    if options.check_alignment and ids is None and _is_numbered_in_both(info.ids, values, labels, schema):
        info = replace(info, shared_ids=info.ids)  # or a column of whole numbers among the features would pass for ids
    top_classes = None if inputs.top_classes is None else top
    inputs = replace(inputs, labels=labels, values=values, top_classes=top_classes, ids=ids, fold_by=fold_by)
    return Inferred(inputs, replace(schema, fold_col=fold_col, of_rows=info))


def _values_of(column: Column, labels: Column, top_classes: Column | None, schema: Schema) -> Values:
    """Return the values, as the kind that they are. Refuse shapes that do not fit the labels."""
    if schema.are_features:
        features.require_width(column, schema.width)
        shapes.check_same_rows(labels, column, "features")
        return Features(column)
    n_classes = shapes.count_classes(column, top_classes, schema)
    shapes.check_same_rows(labels, column, "probabilities")
    shapes.check_widths(labels, column, n_classes)
    if top_classes is None:
        return Values(column, n_classes, schema.are_logits)
    return TopK(column, n_classes, classes=top_classes, coder=LabelCoder(schema.class_names, (), from_text=True))


def open_as(inputs: Inputs, schema: Schema) -> Description:
    """Open rows with one label each, as their schema says."""
    values = open_values(inputs, schema)
    n_rows = values.n_rows
    labels = values if in_one_table(inputs) else open_argument(inputs.labels, "labels", n_rows)
    top = _open_top_classes(inputs, values)

    column = values_column(values, schema)
    label_column = labels.column(*schema.label_cols)
    is_top_k = inputs.top_classes is not None or schema.top_class_cols
    top_classes = top.column(*schema.top_class_cols) if is_top_k else None
    checked_values = _values_of(column, label_column, top_classes, schema)

    id_holders = [*row_ids.holders(schema.of_rows.ids, values, labels, schema), top]
    info = row_ids.open_as(inputs.ids, schema.of_rows, n_rows, id_holders, shown_from=[labels, values])
    shapes.check_lengths(column, info.ids, top_classes)
    fold_holders = row_ids.holders(schema.fold_col, values, labels, schema)
    info = replace(info, fold_groups=features.group_column(inputs.fold_by, schema.fold_col, n_rows, fold_holders))
    if schema.compares_indexes:
        info = replace(info, same_ids=[*info.same_ids, *row_ids.shared_index(labels, values)])

    from_text = any(part.from_text for part in label_column.parts)
    coder = LabelCoder(schema.class_names, schema.ignore_label, from_text)
    return Description(schema, label_column, coder, checked_values, range(n_rows), info, is_one_table=labels is values)
