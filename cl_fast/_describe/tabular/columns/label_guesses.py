"""Guesses which columns of a table hold the labels, the ids and the words."""

import re

import pyarrow as pa

from ...._errors import Message, Option
from ...._options import InputOptions
from ...._read.arrow.tables import Table
from ...._read.arrow.values import is_text
from ...headings import LABEL_HEADER
from .by_name import (
    Taken,
    ask,
    column_of,
    free,
    is_list,
    is_list_of_labels,
    is_scalar,
    only_candidate,
    spelt_in,
    type_of,
)

LABEL_NAME = re.compile(r"y|.*(label|class|target|category).*", re.IGNORECASE)
PREDICTION_NAME = re.compile(r"(^y?|[^a-z])pred(s?($|[^a-z])|ict|label|class)|argmax|top_?1|y_?hat", re.IGNORECASE)
WORDS_NAME = re.compile(r"(token|word)s?", re.IGNORECASE)
PEEKED_FLOATS = 256  # that must be whole numbers, for their column to be taken for labels


def could_be_classes(table: Table, name: str) -> bool:
    """Return whether a column is not of fractions. pandas turns labels into floats when one is missing."""
    if not pa.types.is_floating(type_of([table], [name])):
        return True
    if not table.n_rows:
        return False
    values = column_of([table], [name], numeric=True).peek(0, PEEKED_FLOATS)
    return not (values % 1 > 0).any()


def _is_likely_labels(table: Table, name: str) -> bool:
    if LABEL_NAME.fullmatch(name):
        return True
    return name not in table.partition_keys and could_be_classes(table, name)  # a folder such as lr=0.1 seldom is


def _label_candidates(table: Table, taken: Taken) -> list[str]:
    """Return the columns that are likeliest to hold the labels: by their names, or else their values or types."""
    scalars = free(table, taken, lambda kind: is_scalar(kind) and not pa.types.is_temporal(kind))
    likely = [name for name in scalars if _is_likely_labels(table, name)]
    named = [name for name in likely if LABEL_NAME.fullmatch(name) and not PREDICTION_NAME.search(name)]
    if len(named) > 1:
        named = [name for name in named if could_be_classes(table, name)]  # class_0 can hold probabilities
    if len(named) == 1 and LABEL_HEADER.fullmatch(named[0]):  # and not `n_labels` or `class_weight`
        return named
    return likely or scalars or free(table, taken)


def guess_labels(table: Table, taken: Taken) -> str:
    """Return the column with a label for each row. Refuse one that looks like the model's predictions."""
    candidates = _label_candidates(table, [*taken, table.id_column])
    name = only_candidate(table, candidates, "labels", Option("label_col"))
    if table.has_header and PREDICTION_NAME.search(name):
        raise ask(table, f"has no labels but {name!r}, which looks like the model's predictions", Option("label_col"))
    return name


def _guess_list_of_labels(table: Table, taken: Taken) -> str | None:
    """Return the column that has lists of labels, or None if no column could."""
    lists = free(table, taken, is_list_of_labels)
    lists = [name for name in lists if not WORDS_NAME.fullmatch(name) and not PREDICTION_NAME.search(name)]
    if not lists:
        return None
    likely = [name for name in lists if LABEL_NAME.fullmatch(name) or "tag" in name.lower()]
    return only_candidate(table, likely or lists, "labels", Option("label_col"))


def list_of_labels(table: Table, options: InputOptions, group: str, advice: Message) -> str:
    """Return the column with a list of labels for each `group`: a sentence, or a row with tags.

    If there is none, the error gives `advice` as what to pass.
    """
    if options.label_col is None:
        name = _guess_list_of_labels(table, options.named_columns)
    else:
        name = spelt_in(table, str(options.label_col))
    if name is not None and is_list(type_of([table], [name])):
        return name
    problem = f"has no list of labels for each {group}"
    if name:
        problem += f" in {name!r}"
    raise ask(table, problem, t"{advice}, or {Option('task', 'classification')} for one class a row")


def guess_ids(table: Table, taken: Taken) -> str:
    """Return the one column that is left to hold the ids."""
    candidates = free(table, [*taken, *table.partition_keys], lambda kind: not pa.types.is_nested(kind))
    return only_candidate(table, candidates, "ids", Option("id_col"))


def guess_words(table: Table) -> str | None:
    """Return the column with a word for each token, if one is named as such."""
    return next(filter(WORDS_NAME.fullmatch, free(table, (), is_text)), None)


def list_of_words(table: Table, name: str | None) -> str:
    """Return the column with a list of words for each sentence."""
    lists = free(table, (), is_list)
    if name is not None:
        lists = [each for each in lists if each == spelt_in(table, name)]
    likely = list(filter(WORDS_NAME.fullmatch, lists))
    return only_candidate(table, likely or lists, "lists of words", Option("words_col"))
