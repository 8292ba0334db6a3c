"""Describes sentences: as lists, as nested columns, padded, or flat with their lengths."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import NamedTuple, cast

import numpy as np

from ..._errors import InputError
from ..._options import TaskOptions
from ..._read import arrow
from ..._read.arrays import as_numpy
from ..._read.description import Description
from ..._read.flat import flat_part
from ..._read.groups import Groups
from ..._read.labels import ignored_labels
from ..._read.parts import Column, ColumnReader
from .. import files, id_columns, shapes, single_label, tabular
from ..arguments import Opened, as_lists, open_argument, part_of
from ..single_label import Checks
from .words import PADDING, words_of_tokens


class _Flat(NamedTuple):
    """An argument with a token in each row."""

    opened: Opened
    groups: Groups
    source: Opened = Opened([], [])  # with a sentence in each row, if it is a table

    @property
    def name(self) -> str:
        return (self.opened.parts or self.opened.tables)[0].name

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.groups.all_starts)


def describe(labels: object, pred_probs: object, options: TaskOptions, checks: Checks) -> Description:
    options = replace(options, ignore_label=cast(list, [*ignored_labels(options.ignore_label), PADDING]))
    if options.lengths is not None:
        return _describe_flat(labels, pred_probs, options, checks)
    if single_label.in_one_table(labels, pred_probs):
        labels = pred_probs = open_argument(pred_probs if labels is None else labels, "pred_probs")
        if not labels.tables:
            raise InputError("Pass both labels and pred_probs, or one table that holds both.")
    flat_labels, label_col = _flatten_labels(labels, options)
    flat_probs = flat_labels if labels is pred_probs else _flatten(pred_probs, "pred_probs", flat_labels.groups, True)
    _require_same_lengths(flat_labels, flat_probs)
    top_classes = options.top_classes
    if top_classes is not None:
        _require_same_lengths(flat_labels, top := _flatten(top_classes, "top_classes", flat_labels.groups, True))
        top_classes = top.opened
    flat_options = replace(options, label_col=label_col, ids=None, id_col=None, show_cols=(), top_classes=top_classes)
    described = single_label.describe(flat_labels.opened, flat_probs.opened, flat_options, checks)
    described = replace(described, task="tokens", groups=flat_probs.groups)
    words = _nested_words(options, described, flat_probs) if options.words is not None else None
    described = replace(described, words=words or _word_column(options, [flat_labels.opened, flat_probs.opened]))
    return id_columns.with_group_ids(
        described, options, [flat_probs.source, flat_labels.source], checks.check_alignment
    )


def read_lengths(lengths: object) -> np.ndarray:
    opened = open_argument(lengths, "lengths", n_rows=-1, is_value=lambda line: line.strip().isdecimal())
    column = (
        tabular.columns.only_column(opened.tables, "lengths", numeric=True)
        if opened.tables
        else Column.of(opened.parts)
    )
    reader = ColumnReader(column)
    values = np.asarray(reader.read(range(column.shape[0]))) if column.shape[0] else np.empty(0, np.int64)
    is_whole = values.dtype.kind in "iu" or (values.dtype.kind == "f" and not (values % 1 != 0).any())
    if values.ndim != 1 or not is_whole or ((values < 0) | (values > shapes.MAX_ROWS)).any():
        raise InputError(f"{column.name} must have the number of tokens in each sentence: whole numbers, 0 or more.")
    return values.astype(np.int64)


def _describe_flat(labels: object, pred_probs: object, options: TaskOptions, checks: Checks) -> Description:
    groups = Groups.of_lengths(read_lengths(options.lengths))
    is_table = single_label.in_one_table(labels, pred_probs)
    if as_lists(labels) is not None and not is_table:
        raise InputError("The labels have a list for each sentence, and so need no lengths. Leave that out.")
    opened_probs = open_argument(labels if pred_probs is None else pred_probs, "pred_probs")
    if opened_probs.parts and len(opened_probs.parts[0].shape) > 2:
        raise InputError(f"lengths is for flat arrays. For padded ones, leave it out, and label the padding {PADDING}.")
    ids = None if options.ids is None else id_columns.find_ids(options, groups.n_groups, [])
    by_sentence = ids is not None and ids.shape[0] == groups.n_groups and options.ids_by_sentence is not False
    words = _word_column(options, [opened_probs])
    flat_options = replace(options, words_col=words.headings[0] if words else options.words_col)
    flat_options = replace(flat_options, ids=None, id_col=None) if by_sentence else flat_options
    described = single_label.describe(
        None if is_table and opened_probs.tables else labels, opened_probs, flat_options, checks
    )
    if len(groups.rows) != len(described.span):
        raise InputError(f"The lengths sum to {len(groups.rows):,}, but there are {len(described.span):,} tokens.")
    if options.words is not None:
        words = _given_words(open_argument(options.words, "words", len(described.span), lambda _: True), options)
    elif words is None and options.words_col is not None:
        words = _word_column(options, [open_argument(labels, "labels", len(described.span))])
    shapes.check_lengths(described.probs, words)
    described = replace(described, task="tokens", groups=groups, words=words)
    return id_columns.with_group_ids(described, options, [], guess=False) if by_sentence else described


def _flatten_labels(labels: object, options: TaskOptions) -> tuple[_Flat, str | None]:
    """Also gives their column, if they are in a table."""
    opened = None if as_lists(labels) is not None else open_argument(labels, "labels", n_rows=-1)
    if opened is None or not opened.tables:
        return _flatten(opened or labels, "labels", None, has_classes=False), options.label_col
    name = tabular.columns.list_of_labels(opened.table, options, "sentence")
    lengths = [arrow.nested.lengths_in(table, name) for table in tabular.columns.having(opened.tables, [name])]
    return _flatten(opened, "labels", Groups.of_lengths(np.concatenate(lengths)), has_classes=False), name


def _flatten(value: object, name: str, groups: Groups | None, has_classes: bool) -> _Flat:
    """A table is taken to have the sentences of `groups`, which is checked as it is read."""
    if (lists := as_lists(value)) is not None:
        lengths, tokens = _joined(lists, name, has_classes)
        return _Flat(Opened([part_of(tokens, name)], []), Groups.of_lengths(lengths))
    opened = open_argument(value, name)
    if not opened.tables:
        column = Column.of(opened.parts)
        if len(column.shape) not in ((2, 3) if has_classes else (2,)):
            raise shapes.task_error("tokens", column, has_classes)
        parts = [flat_part(part, has_classes=len(column.shape) == 3) for part in column.parts]
        return _Flat(Opened(parts, []), Groups.of_shape(column.shape[0], column.shape[1:2]))
    assert groups
    borders = list(accumulate((table.n_rows for table in opened.tables), initial=0))
    if borders[-1] != groups.n_groups:
        raise InputError(
            f"The lengths differ: {name} has {borders[-1]:,} sentences and the labels {groups.n_groups:,}."
        )
    tables = [
        arrow.nested.FlatTable(table, groups.starts_of(range(first, first + table.n_rows)))
        for table, first in zip(opened.tables, borders, strict=False)
    ]
    return _Flat(Opened([], list(tables)), groups, opened)


def _joined(lists: object, name: str, has_classes: bool) -> tuple[np.ndarray, object]:
    """The lengths and the tokens of sentences that are in memory."""
    if not isinstance(lists, Sequence):
        return arrow.values.list_lengths(lists), lists.flatten()  # type: ignore[attr-defined]
    try:
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        filled = [each for each in lists if len(each)] if not lengths.all() else lists
        if filled and isinstance(filled[0], list | tuple) and not has_classes:
            return lengths, list(chain.from_iterable(filled))
        arrays = filled if filled and isinstance(filled[0], np.ndarray) else list(map(as_numpy, filled))
        tokens = np.concatenate(arrays) if arrays else np.empty(0)
        if tokens.ndim > 1 + has_classes:
            raise ValueError("these look like batches, which numpy.concatenate joins if they are padded alike")
        return lengths, tokens
    except (TypeError, ValueError) as error:
        each = "a row of probabilities" if has_classes else "one value"
        raise InputError(
            f"{name} must have a list or array for each sentence, with {each} for each token: {error}"
        ) from error


def _require_same_lengths(labels: _Flat, other: _Flat) -> None:
    if labels.groups is other.groups or (
        labels.groups.shape and other.groups.shape and labels.groups.starts == other.groups.starts
    ):
        return
    lengths, others = labels.lengths, other.lengths
    if len(lengths) != len(others):
        raise InputError(
            f"The lengths differ: {labels.name} has {len(lengths):,} sentences, {other.name} {len(others):,}."
        )
    if len(differing := np.flatnonzero(lengths != others)):
        at = differing[0]
        advice = "Pass a label for each row of probabilities."
        if other.opened.parts and len(other.opened.parts[0].shape) == 1 and (others == others[0]).all():
            advice = 'If these are not sentences but the tags of each row, pass task="multilabel".'
        elif (others >= lengths).all():
            advice = f"If the model saw word pieces or padding, label all but the first piece of each word {PADDING}."
        raise InputError(
            f"Sentence {at} has {lengths[at]} tokens in {labels.name} and {others[at]} in {other.name}. {advice}"
        )


def _word_column(options: TaskOptions, arguments: Sequence[Opened]) -> Column | None:
    for opened in (each for each in arguments if each.tables):
        name = options.words_col or tabular.columns.guess_words(opened.table)
        if options.words is None and opened.has_column(name):
            return opened.column("words_col", name)
    if options.words is None and options.words_col is not None and options.lengths is None:
        raise InputError(f"words_col={options.words_col!r} is not a column with a list for each sentence.")
    return None


def _given_words(opened: Opened, options: TaskOptions) -> Column:
    if opened.tables and options.words_col is None:
        return tabular.columns.only_column(opened.tables, "words")
    return opened.column("words_col", options.words_col)


def _nested_words(options: TaskOptions, described: Description, probs: _Flat) -> Column:
    words = options.words
    if isinstance(words, list | tuple) and words and isinstance(words[0], str) and not files.looks_like_path(words[0]):
        raise InputError("words must have a list of words for each sentence, and not its text.")
    if (lists := as_lists(words)) is not None:
        lists = arrow.values.from_lists(lists, "words") if isinstance(lists, Sequence) else lists
        table = arrow.frames.one_column(lists, "words")
        table.has_header = False
        return words_of_tokens(tabular.columns.column_of([table], ["words"], ragged=True), described)
    opened = open_argument(words, "words")
    if opened.tables:
        name = tabular.columns.list_of_words(opened.table, options.words_col)
        return words_of_tokens(tabular.columns.column_of(opened.tables, [name], ragged=True), described)
    flat = _flatten(opened, "words", probs.groups, has_classes=False)
    _require_same_lengths(probs, flat)
    return _given_words(flat.opened, options)
