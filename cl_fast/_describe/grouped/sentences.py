"""Sentences: as lists, as nested columns, padded, or flat with their lengths."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import TYPE_CHECKING, cast

import numpy as np

from ..._errors import InputError, Message, Option
from ..._options import InputOptions, Inputs
from ..._read import arrow
from ..._read.arrays import as_numpy
from ..._read.description import Description
from ..._read.flat import flat_part
from ..._read.groups import Groups
from ..._read.labels import ignored_labels
from ..._read.parts import Column
from ..._read.schema import Schema
from .. import files, row_ids, shapes, single_label, tabular
from ..arguments import Flattened, Opened, as_lists, holder_of, open_argument, open_lists, part_of
from ..inferred import Inferred, in_one_table
from . import flat_tokens
from .words import PADDING_LABEL, with_words

if TYPE_CHECKING:
    from ..._tasks.base import Task


def infer(task: Task, inputs: Inputs, options: InputOptions) -> Inferred:
    """Infer the schema of sentences. That of their tokens is as for any rows."""
    options = replace(options, ignore_label=cast(list, [*ignored_labels(options.ignore_label), PADDING_LABEL]))
    if inputs.lengths is not None:
        return flat_tokens.infer(task, inputs, options)
    inputs = _with_labels_opened(inputs)
    if isinstance(inputs.labels, Opened) and inputs.labels.tables:
        advice = t"{Option('lengths')} if it has a row for each token"
        label_col = tabular.columns.list_of_labels(inputs.labels.table, options, task.group, advice)
        options = replace(options, label_col=label_col)
    labels, values, top_classes = _flattened(task, inputs, str(options.label_col))
    flat_inputs = Inputs(labels, values, top_classes=top_classes)
    tokens = single_label.infer(task, flat_inputs, replace(options, id_col=None, show_cols=()))

    words = _open_words(inputs.words)
    if words is None:
        words_col = flat_tokens.choose_words(options, [labels, values])
        if options.words_col is not None and words_col is None:
            raise InputError(
                t"{Option('words_col')}={options.words_col!r} is not a column with a list for each sentence."
            )
    elif as_lists(inputs.words) is not None:
        words_col = None
    elif words.tables:
        words_col = tabular.columns.list_of_words(words.table, options.words_col)
    else:
        words_col = words.choose("words_col", options.words_col)
    tokens = Inferred(replace(tokens.inputs, words=words), replace(tokens.schema, words_col=words_col))
    return row_ids.infer_of_groups(tokens, inputs.ids, options, labels.groups.n_groups, [values.source, labels.source])


def open_as(inputs: Inputs, schema: Schema) -> Description:
    """Open sentences as a row for each token."""
    if inputs.lengths is not None:
        return flat_tokens.open_as(inputs, schema)
    label_col = next(iter(schema.label_cols), "")
    labels, values, top_classes = _flattened(schema.task, _with_labels_opened(inputs), label_col)
    tokens = single_label.open_as(Inputs(labels, values, top_classes=top_classes), schema)
    tokens = replace(tokens, groups=values.groups)

    words = _open_words(inputs.words)
    if words is not None and words.tables:
        tokens = with_words(tokens, words.column(schema.words_col, ragged=True))
    elif words is not None:
        flat_words = _flatten(schema.task, words, "words", values.groups, has_classes=False)
        _require_same_lengths(values, flat_words)
        tokens = replace(tokens, info=replace(tokens.info, words=flat_words.column()))
    elif schema.words_col is not None:
        column = holder_of(schema.words_col, [labels, values]).column(schema.words_col)
        tokens = replace(tokens, info=replace(tokens.info, words=column))
    return row_ids.with_group_info(tokens, inputs.ids, [values.source, labels.source])


def _with_labels_opened(inputs: Inputs) -> Inputs:
    """Open the labels, unless they are lists in memory. If their table holds the values too, it stands for both."""
    if in_one_table(inputs):
        table = open_argument(inputs.values if inputs.labels is None else inputs.labels, "pred_probs")
        if not table.tables:
            raise InputError("Pass both labels and pred_probs, or one table that holds both.")
        return replace(inputs, labels=table, values=table)
    if as_lists(inputs.labels) is not None:
        return inputs
    return replace(inputs, labels=open_argument(inputs.labels, "labels", n_rows=-1))


def _open_words(words: object) -> Opened | None:
    if words is None:
        return None
    if isinstance(words, list | tuple) and words and isinstance(words[0], str) and not files.looks_like_path(words[0]):
        raise InputError("words must have a list of words for each sentence, and not its text.")
    lists = as_lists(words)
    return open_argument(words, "words") if lists is None else open_lists(lists, "words")


def _flattened(task: Task, inputs: Inputs, label_col: str) -> tuple[Flattened, Flattened, Flattened | None]:
    """Return the labels, the values and the top classes with a token in each row. They must have the same sentences."""
    groups = None
    if isinstance(inputs.labels, Opened) and inputs.labels.tables and not isinstance(inputs.labels, Flattened):
        tables = tabular.columns.having(inputs.labels.tables, [label_col])
        groups = Groups.of_lengths(np.concatenate([arrow.nested.lengths_in(table, label_col) for table in tables]))
    labels = _flatten(task, inputs.labels, "labels", groups, has_classes=False)

    def like_labels(argument: object, name: str) -> Flattened:
        flat = _flatten(task, argument, name, labels.groups, has_classes=True)
        _require_same_lengths(labels, flat)
        return flat

    values = labels if inputs.values is inputs.labels else like_labels(inputs.values, "pred_probs")
    top_classes = None if inputs.top_classes is None else like_labels(inputs.top_classes, "top_classes")
    return labels, values, top_classes


def _flatten(task: Task, value: object, name: str, groups: Groups | None, has_classes: bool) -> Flattened:
    """Return an argument with a token in each row.

    A table is taken to have the sentences of `groups`, which is checked as it is read.
    """
    if isinstance(value, Flattened):
        return value
    if (lists := as_lists(value)) is not None:
        lengths, tokens = _joined(lists, name, has_classes)
        return Flattened([part_of(tokens, name)], groups=Groups.of_lengths(lengths))
    opened = open_argument(value, name)
    if not opened.tables:
        column = Column.of(opened.parts)
        if len(column.shape) not in ((2, 3) if has_classes else (2,)):
            raise shapes.task_error(task, column, has_classes)
        parts = [flat_part(part, has_classes=len(column.shape) == 3) for part in column.parts]
        return Flattened(parts, groups=Groups.of_shape(column.shape[0], column.shape[1:2]))
    assert groups
    if opened.n_rows != groups.n_groups:
        raise InputError(
            f"The lengths differ: {name} has {opened.n_rows:,} sentences and the labels {groups.n_groups:,}."
        )
    firsts = accumulate((table.n_rows for table in opened.tables), initial=0)
    tables = [
        arrow.nested.FlatTable(table, groups.starts_of(range(first, first + table.n_rows)))
        for table, first in zip(opened.tables, firsts, strict=False)
    ]
    return Flattened(tables=tables, groups=groups, source=opened)


def _joined(lists: object, name: str, has_classes: bool) -> tuple[np.ndarray, object]:
    """Return the lengths and the tokens of sentences that are in memory."""
    if not isinstance(lists, Sequence):
        return arrow.values.list_lengths(lists), lists.flatten()  # type: ignore[attr-defined]
    try:
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        filled = [each for each in lists if len(each)] if not lengths.all() else lists
        if filled and isinstance(filled[0], list | tuple) and not has_classes:
            return lengths, list(chain.from_iterable(filled))
        arrays = filled if filled and isinstance(filled[0], np.ndarray) else list(map(as_numpy, filled))
        tokens = np.concatenate(arrays) if arrays else np.empty(0)
        if tokens.ndim > (2 if has_classes else 1):
            raise ValueError("these look like batches, which numpy.concatenate joins if they are padded alike")
        return lengths, tokens
    except (TypeError, ValueError) as error:
        each = "a row of probabilities" if has_classes else "one value"
        raise InputError(
            f"{name} must have a list or array for each sentence, with {each} for each token: {error}"
        ) from error


def _require_same_lengths(labels: Flattened, other: Flattened) -> None:
    """Refuse an argument whose sentences are not as many or as long as those of the labels."""
    if labels.groups is other.groups or (
        labels.groups.shape and other.groups.shape and labels.groups.starts == other.groups.starts
    ):
        return
    lengths = np.diff(labels.groups.all_starts)
    others = np.diff(other.groups.all_starts)
    if len(lengths) != len(others):
        raise InputError(
            f"The lengths differ: {labels.name} has {len(lengths):,} sentences, {other.name} {len(others):,}."
        )
    if len(differing := np.flatnonzero(lengths != others)):
        at = differing[0]
        advice: Message = "Pass a label for each row of probabilities."
        if other.parts and len(other.parts[0].shape) == 1 and (others == others[0]).all():
            advice = t"If these are not sentences but the tags of each row, pass {Option('task', 'multilabel')}."
        elif (others >= lengths).all():
            advice = (
                f"If the model saw word pieces or padding, label all but the first piece of each word {PADDING_LABEL}."
            )
        raise InputError(
            t"Sentence {at} has {lengths[at]} tokens in {labels.name} and {others[at]} in {other.name}. {advice}"
        )
