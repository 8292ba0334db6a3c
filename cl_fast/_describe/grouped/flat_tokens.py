"""Tokens in flat arrays or tables, with the length of each sentence beside them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..._errors import InputError, Option
from ..._options import InputOptions, Inputs
from ..._read.description import Description
from ..._read.groups import Groups
from ..._read.parts import ColumnReader
from ..._read.schema import Schema
from .. import row_ids, shapes, single_label, tabular
from ..arguments import Opened, as_lists, holder_of, open_argument
from ..inferred import Inferred, in_one_table, open_values
from .words import PADDING_LABEL

if TYPE_CHECKING:
    from ..._tasks.base import Task


def read_lengths(lengths: object) -> np.ndarray:
    """Read the argument `lengths`: how many tokens each sentence has."""
    opened = open_argument(lengths, "lengths", n_rows=-1, is_value=lambda line: line.strip().isdecimal())
    if opened.tables:
        name = tabular.columns.only_column(opened.table, "lengths")
        column = tabular.columns.column_of(opened.tables, [name], numeric=True)
    else:
        column = opened.column()
    if not column.shape[0]:
        return np.empty(0, np.int64)
    with closing(ColumnReader(column)) as reader:
        values = np.array(reader.read(range(column.shape[0])))
    is_whole = values.dtype.kind in "iu" or (values.dtype.kind == "f" and not (values % 1 != 0).any())
    if values.ndim != 1 or not is_whole or ((values < 0) | (values > shapes.MAX_ROWS)).any():
        raise InputError(f"{column.name} must have the number of tokens in each sentence: whole numbers, 0 or more.")
    return values.astype(np.int64, copy=False)


def _sentences(lengths: object) -> Groups:
    return lengths if isinstance(lengths, Groups) else Groups.of_lengths(read_lengths(lengths))


def _open_words(words: object, n_tokens: int) -> Opened:
    return open_argument(words, "words", n_tokens, is_value=lambda _: True)


def choose_words(options: InputOptions, arguments: Sequence[Opened]) -> str | None:
    """Return the column with the word of each token, if one of the arguments has that."""
    for opened in arguments:
        if opened.tables:
            name = options.words_col or tabular.columns.guess_words(opened.table)
            if opened.has_column(name):
                return opened.choose("words_col", name)
    return None


def infer(task: Task, inputs: Inputs, options: InputOptions) -> Inferred:
    """Infer the schema of the tokens, their words, and whether the ids are of tokens or of sentences."""
    sentences = _sentences(inputs.lengths)
    is_table = in_one_table(inputs)
    if as_lists(inputs.labels) is not None and not is_table:
        raise InputError("The labels have a list for each sentence, and so need no lengths. Leave that out.")
    values = open_argument(inputs.labels if inputs.values is None else inputs.values, "pred_probs")
    if values.parts and len(values.parts[0].shape) > 2:
        raise InputError(
            f"lengths is for flat arrays. For padded ones, leave it out, and label the padding {PADDING_LABEL}."
        )
    if inputs.words is None:
        options = replace(options, words_col=choose_words(options, [values]) or options.words_col)

    ids = None if inputs.ids is None else row_ids.open_ids(inputs.ids, sentences.n_groups, options.id_col)
    labels = None if is_table and (values.tables or inputs.values is None) else inputs.labels
    flat = replace(inputs, labels=labels, values=values, lengths=sentences)
    if ids is not None and ids.n_rows == sentences.n_groups:
        tokens = single_label.infer(task, replace(flat, ids=None), replace(options, id_col=None))
        tokens = row_ids.infer_of_groups(tokens, ids, replace(options, show_cols=()), sentences.n_groups, [])
    else:
        tokens = single_label.infer(task, flat, options)

    words = None
    words_col = options.words_col
    if inputs.words is not None:
        words = _open_words(inputs.words, values.n_rows)
        words_col = words.choose("words_col", words_col, lambda table: tabular.columns.only_column(table, "words"))
    elif words_col is not None and not any(each.has_column(words_col) for each in _tables_of(tokens.inputs)):
        raise InputError(t"{Option('words_col')}={words_col!r} is no column of the labels or the probabilities.")
    return Inferred(replace(tokens.inputs, words=words), replace(tokens.schema, words_col=words_col))


def _tables_of(inputs: Inputs) -> list[Opened]:
    """Return the values and the labels of inputs that are open."""
    return [each for each in (inputs.values, inputs.labels) if isinstance(each, Opened)]


def open_as(inputs: Inputs, schema: Schema) -> Description:
    """Open flat tokens, with the sentences that their lengths make."""
    sentences = _sentences(inputs.lengths)
    values = open_values(inputs, schema)
    labels = values if in_one_table(inputs) else open_argument(inputs.labels, "labels", values.n_rows)
    ids = None if schema.ids_by_group else inputs.ids
    tokens = single_label.open_as(replace(inputs, labels=labels, values=values, ids=ids), schema)
    if len(sentences.rows) != len(tokens.span):
        raise InputError(f"The lengths sum to {len(sentences.rows):,}, but there are {len(tokens.span):,} tokens.")

    words = None
    if inputs.words is not None:
        words = _open_words(inputs.words, values.n_rows).column(schema.words_col)
    elif schema.words_col is not None:
        words = holder_of(schema.words_col, [values, labels]).column(schema.words_col)
    shapes.check_lengths(tokens.values.column, words)
    tokens = replace(tokens, groups=sentences, info=replace(tokens.info, words=words))
    return row_ids.with_group_info(tokens, inputs.ids, []) if schema.ids_by_group else tokens
