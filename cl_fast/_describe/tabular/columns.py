"""Chooses the columns of a table, where the user has not."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from ..._errors import InputError, Message, Option, listed, shortened
from ..._kernels.rows import SLACK
from ..._options import InputOptions, Label
from ..._read.arrow.columns import first_width, table_part
from ..._read.arrow.structs import is_vector, pair_fields
from ..._read.arrow.tables import Table
from ..._read.arrow.values import is_text, item_type, storage_type
from ..._read.parts import Column
from ..._read.schema import Schema
from .. import headings
from ..headings import ID_NAME, LABEL_HEADER
from ..samples import SAMPLE_ROWS, first_values, sample_of
from . import structs

LABEL_NAME = re.compile(r"y|.*(label|class|target|category).*", re.IGNORECASE)
PREDICTION_NAME = re.compile(r"(^y?|[^a-z])pred(s?($|[^a-z])|ict|label|class)|argmax|top_?1|y_?hat", re.IGNORECASE)
WORDS_NAME = re.compile(r"(token|word)s?", re.IGNORECASE)
# pandas' index, and the columns that `clean` adds
_NO_INPUT = re.compile(r" ?|__index_level_\d+__|Unnamed: 0|is_label_issue|label_score|suggested_label|sample_weight")
MOST_LISTED = 30  # columns in a message

Taken = Collection[str | None]  # the columns that have another role


def first_of(tables: Sequence[Table]) -> Table:
    """The shard that stands for all."""
    return next((table for table in tables if table.n_rows), tables[0])


def spelt_in(table: Table, name: str) -> str:
    """Return a column's name as the table has it. Case does not count, unless it tells two columns apart."""
    if table.schema.get_field_index(name) >= 0:
        return name
    matches = [each for each in table.schema.names if each.casefold() == name.casefold()]
    return matches[0] if len(matches) == 1 else name


def having(tables: Sequence[Table], names: list[str]) -> list[Table]:
    """The shards with rows, or else the first. Each must have these columns."""
    first = first_of(tables)
    tables = [table for table in tables if table.n_rows or table is first]
    for table in tables:
        for name in names:
            if table.schema.get_field_index(name) < 0:
                raise ask(table, f"has no single column named {name!r}", "another name")
    return tables


def column_of(
    tables: Sequence[Table], names: list[str], numeric: bool = False, null_width: int = 0, ragged: bool = False
) -> Column:
    """With `ragged`, lists are read as they are, and not as a matrix."""
    first = first_of(tables)
    names = [spelt_in(first, name) for name in names]
    tables = having(tables, names)
    width = None
    # A look into each shard would be slow in a store.
    if item_type(first.schema.field(names[0]).type) is not None and not ragged:
        lists = (table for table in tables if item_type(table.schema.field(names[0]).type) is not None)
        width = next(filter(None, (first_width(table, names[0]) for table in lists)), null_width)
    parts = [table_part(table, names, numeric, width, ragged) for table in tables]
    return Column.of(parts, names if first.has_header else ())


def ask(table: Table, problem: str, advice: Message | Option) -> InputError:
    """Return the error for a table whose columns cannot be chosen. It lists them, and says to pass the `advice`."""
    if table.from_text and not (table.n_rows or table.has_header):
        return InputError(f"{table.name} is empty.")
    fields = [f"{listed([field.name])} ({shortened(str(field.type))})" for field in list(table.schema)[:MOST_LISTED]]
    if len(table.schema) > MOST_LISTED:
        fields.append("...")
    if table.from_text:
        advice = t"{advice}, or {Option('...', of_csv=True)} if its header or its delimiter was misread"
    return InputError(t"{table.name} {problem}. Its columns are {', '.join(fields)}. Pass {advice}.")


def free(table: Table, taken: Taken, test: Callable[[pa.DataType], bool] = lambda _: True) -> list[str]:
    taken = {spelt_in(table, name) for name in taken if name is not None}
    names = (field.name for field in table.schema if test(field.type))
    return [name for name in names if name not in taken and not _NO_INPUT.fullmatch(name)]


def _lists_of(test: Callable[[pa.DataType], bool]) -> Callable[[pa.DataType], bool]:
    return lambda kind: item_type(kind) is not None and test(item_type(kind))


def _is_row_of_values(kind: pa.DataType) -> bool:
    return _lists_of(pa.types.is_floating)(kind) or structs.holds_probabilities(kind)


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind))


def _only(table: Table, candidates: list[str], role: str, option: Message | Option) -> str:
    if len(candidates) != 1:
        raise ask(table, f"has {len(candidates) or 'no'} columns that could hold the {role}", option)
    return candidates[0]


def guess_labels(table: Table, taken: Taken) -> str:
    def is_likely(name: str) -> bool:
        """pandas turns labels into floats when one is missing; a folder such as lr=0.1 is seldom the label."""
        if LABEL_NAME.fullmatch(name) or name in table.partition_keys:
            return bool(LABEL_NAME.fullmatch(name))
        return could_be_classes(name)

    def could_be_classes(name: str) -> bool:
        if not pa.types.is_floating(having([table], [name])[0].schema.field(name).type):
            return True
        return table.n_rows > 0 and not (column_of([table], [name], numeric=True).peek(0, 256) % 1 > 0).any()

    taken = [*taken, table.id_column]
    scalars = free(table, taken, lambda kind: not (pa.types.is_temporal(kind) or storage_type(kind).num_fields))
    likely = list(filter(is_likely, scalars))
    named = [name for name in likely if LABEL_NAME.fullmatch(name) and not PREDICTION_NAME.search(name)]
    named = list(filter(could_be_classes, named)) if len(named) > 1 else named  # class_0 can hold probabilities
    is_plain_name = len(named) == 1 and LABEL_HEADER.fullmatch(named[0])  # and not `n_labels` or `class_weight`
    name = _only(
        table, named if is_plain_name else likely or scalars or free(table, taken), "labels", Option("label_col")
    )
    if table.has_header and PREDICTION_NAME.search(name):
        raise ask(table, f"has no labels but {name!r}, which looks like the model's predictions", Option("label_col"))
    return name


def only_column(table: Table, role: str) -> str:
    """Return the one column of a table that holds nothing but the `role`."""
    return _only(table, free(table, ()), role, f"a table with only the {role}")


def guess_words(table: Table) -> str | None:
    names = (name for name in free(table, (), is_text) if WORDS_NAME.fullmatch(name))
    return next(names, None)


def list_of_words(table: Table, name: str | None) -> str:
    """Return the column with a list of words for each sentence."""
    lists = free(table, (), lambda kind: item_type(kind) is not None)
    if name is not None:
        lists = [each for each in lists if each == spelt_in(table, name)]
    return _only(table, list(filter(WORDS_NAME.fullmatch, lists)) or lists, "lists of words", Option("words_col"))


def list_of_labels(table: Table, options: InputOptions, group: str) -> str:
    """The column with a list of labels for each sentence, or of tags for each row."""
    name = None if options.label_col is None else spelt_in(table, str(options.label_col))
    if name is None:
        lists = free(table, options.named_columns, _lists_of(_could_be_label))
        lists = [each for each in lists if not WORDS_NAME.fullmatch(each) and not PREDICTION_NAME.search(each)]
        likely = [each for each in lists if LABEL_NAME.fullmatch(each) or "tag" in each.lower()]
        name = _only(table, likely or lists, "labels", Option("label_col")) if lists else None
    if name is None or item_type(having([table], [name])[0].schema.field(name).type) is None:
        advice = 'lengths if it has a row for each token, or task="classification" for one class a row'
        advice = (
            advice
            if group == "sentence"
            else 'such texts split into lists, or task="classification" for one class a row'
        )
        raise ask(table, f"has no list of labels for each {group}{f' in {name!r}' * bool(name)}", advice)
    return name


def _could_be_label(kind: pa.DataType) -> bool:
    return not (pa.types.is_floating(kind) or pa.types.is_nested(kind))


def guess_ids(table: Table, taken: Taken) -> str:
    candidates = free(table, [*taken, *table.partition_keys], lambda kind: not pa.types.is_nested(kind))
    return _only(table, candidates, "ids", Option("id_col"))


def _matching(table: Table, pattern: str, taken: Taken) -> list[str]:
    """The column of this name, or those that the pattern matches."""
    present = table.schema.names
    if spelt_in(table, pattern) in present:
        return [spelt_in(table, pattern)]
    taken = {spelt_in(table, name) for name in taken if name is not None}
    return [name for name in present if fnmatchcase(name, pattern) and name not in taken] or [pattern]


def guess_top_classes(table: Table, pattern: str | None, taken: Taken) -> list[str]:
    """Return the column with a list of classes in each row, or the columns with a class for each rank."""
    if pattern is not None:
        return headings.by_number(_matching(table, pattern, taken))
    if table.from_text:
        return headings.by_number([name for name in free(table, ()) if not ID_NAME.fullmatch(name)])
    return [_only(table, free(table, taken, _lists_of(_could_be_label)), "top classes", Option("top_classes_col"))]


def probability_names(table: Table, options: InputOptions, taken: Taken, names: Sequence[Label] | None) -> list[str]:
    """`probs_col` is a name, a pattern such as "p_*", a list of names, or None to go by the schema."""
    present, wanted = table.schema.names, options.values_col
    nested = free(table, taken, _lists_of(_lists_of(pa.types.is_floating)))
    if nested and (
        wanted in nested
        if isinstance(wanted, str)
        else wanted is None and not free(table, taken, _lists_of(pa.types.is_floating))
    ):
        raise InputError(
            f'{table.name} has a matrix in each row of {nested[0]!r}. If each is a sentence, pass task="tokens".'
        )
    are_features = options.are_features
    if isinstance(wanted, Iterable) and not isinstance(wanted, str):
        if not (columns := [spelt_in(table, str(name)) for name in wanted]):
            raise ask(table, f"was given an empty {options.values_option}", "the names of its columns")
        return headings.in_class_order(columns, names) if names else headings.by_number(columns)
    if isinstance(wanted, str) and wanted not in present:
        columns = _matching(table, wanted, taken)
    elif wanted is not None:
        return [str(wanted)]
    elif lists := free(table, taken, _is_row_of_values):
        return [_only(table, lists, "features" if are_features else "probabilities", Option(options.values_option))]
    elif are_features:
        columns = free(table, taken, is_number)
        # A stray column could be the labels themselves, an id that sorts them, or a count beside the real features.
        is_only_column = len(columns) == 1 and columns == free(table, taken)
        if not (is_only_column or headings.count_columns(columns)):
            raise ask(table, "does not show which columns are features", Option("features_col"))
    else:
        named = headings.headings_of(names, free(table, taken)) if names else None
        columns = named or free(table, taken, pa.types.is_floating)
        if table.from_text and not named:  # where an id can look like any number, and so can percentages
            columns = [name for name in columns if not ID_NAME.fullmatch(name)] or free(table, taken, is_number)
        if not columns:
            raise ask(table, "has no column of floats", Option(options.values_option))
    columns = headings.by_number(columns)
    return headings.in_class_order(columns, names) if names else columns


def values_column(tables: Sequence[Table], schema: Schema) -> Column:
    """Return the values as a matrix: from a column for each, or from one of lists, vectors or (label, score) pairs."""
    chosen = list(schema.value_cols)
    kind = having(tables, chosen)[0].schema.field(chosen[0]).type
    if len(chosen) > 1 or not structs.holds_probabilities(kind):
        return column_of(tables, chosen, numeric=True, null_width=schema.width or 0)
    column = column_of(tables, chosen, ragged=True)
    if is_vector(kind):
        return structs.vectors(column, schema.width)
    return structs.pairs(column, schema.class_names, schema.width)


def with_values(schema: Schema, tables: Sequence[Table], chosen: list[str]) -> Schema:
    """Return the schema with these columns of values. If it has no classes, (label, score) pairs can name them."""
    schema = replace(schema, value_cols=tuple(chosen))
    fields = pair_fields(having(tables, chosen)[0].schema.field(chosen[0]).type)
    if len(chosen) > 1 or fields is None or schema.class_names:
        return schema
    label, _ = fields
    if schema.width and pa.types.is_integer(label.type):  # the labels are column numbers
        return schema
    return replace(schema, class_names=structs.classes_in_pairs(column_of(tables, chosen, ragged=True)))


def _columns_with_other_roles(table: Table, options: InputOptions, holds_labels: bool) -> list[str]:
    """Return the columns that are not to be taken for values."""
    taken = options.named_columns
    if options.top_classes_col is not None:
        taken += _matching(table, options.top_classes_col, ())
    if not holds_labels or options.label_col is not None:
        return taken
    named_as_labels = list(filter(LABEL_NAME.fullmatch, free(table, taken)))
    if options.are_features and len(named_as_labels) == 1:
        return taken + named_as_labels
    if options.values_col is None and table.from_text:  # where types do not tell
        return [*taken, guess_labels(table, taken)]
    return taken


def infer_values(
    schema: Schema, tables: Sequence[Table], options: InputOptions, holds_labels: bool, is_top_k: bool
) -> Schema:
    """Return the schema with the columns of the values, for rows with one label each."""
    table = first_of(tables)
    are_classes = not (options.are_features or is_top_k)
    taken = _columns_with_other_roles(table, options, holds_labels)
    chosen = probability_names(table, options, taken, schema.class_names if are_classes else None)
    schema = with_values(schema, tables, chosen)
    if options.values_col is None and are_classes and len(chosen) > 1 and table.n_rows:
        is_whole_table = options.logits and len(chosen) == len(free(table, ()))
        are_counted = headings.count_columns(chosen) and (table.has_header or is_whole_table)
        are_named = schema.class_names and headings.headings_of(schema.class_names, chosen)
        if not (are_counted or are_named):
            _require_no_stray(table, values_column(tables, schema), options.logits)
    return schema


def _require_no_stray(table: Table, column: Column, logits: bool) -> None:
    """Guards a guess at K columns against one that is no class, such as a loss or a prediction."""
    if logits:
        raise ask(table, "does not show which columns are logits", "probs_col or class_names")
    sample = sample_of(column)
    sample = sample[np.isfinite(sample).all(axis=1)]
    excess = sample.sum(axis=1, keepdims=True) - 1
    if len(sample) and abs(excess).max() > 0.05:
        fits_without_one = (abs(excess - sample) < 0.02).all(axis=0).any()
        if fits_without_one or abs(np.median(excess)) > 0.02:
            problem = f"has columns {listed(column.headings)} that do not sum to 1"
            raise ask(table, problem, 'probs_col to name the right ones, or "*" for all')


def require_positive_scores(tables: Sequence[Table], schema: Schema, taken: Taken) -> None:
    """Refuses a column that is the score of each row's predicted class, where that of class 1 is expected."""
    table = first_of(tables)
    if not table.n_rows or storage_type(table.schema.field(schema.value_cols[0]).type).num_fields:
        return
    scores = values_column(tables, schema)
    for name in free(table, [*taken, *scores.headings], lambda kind: not storage_type(kind).num_fields):
        if not (LABEL_NAME.fullmatch(name) or PREDICTION_NAME.search(name)):
            continue
        values, predicted = sample_of(scores), set(first_values(column_of([table], [name]), SAMPLE_ROWS)) - {None}
        # Where two classes are predicted, P(class 1) lies on both sides of a half.
        if len(values) >= 20 and len(predicted) >= 2 and 0.5 <= values.min() <= values.max() <= 1 + SLACK:
            raise InputError(
                f"{scores.headings[0]!r} in {table.name} is never below 0.5, so it looks like the score of the class "
                f"in {name!r}, and not the probability of class 1. Pass a probability for each class, or read the "
                "two as top-1 output: top_classes_col with class numbers, and n_classes."
            )
