"""Chooses and opens the columns of a table that hold the values: probabilities, logits or features."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from ...._errors import InputError, Option, listed
from ...._kernels.rows import SLACK
from ...._options import InputOptions, Label
from ...._read.arrow.structs import is_vector, pair_fields
from ...._read.arrow.tables import Table
from ...._read.arrow.values import item_type
from ...._read.parts import Column
from ...._read.schema import Schema
from ... import headings
from ...headings import ID_NAME
from ...samples import SAMPLE_ROWS, first_values, sample_of
from .. import structs
from .by_name import (
    Taken,
    ask,
    column_of,
    first_of,
    free,
    is_list,
    is_list_of_labels,
    is_number,
    is_scalar,
    only_candidate,
    spelt_in,
    spelt_names,
    type_of,
)
from .label_guesses import LABEL_NAME, PREDICTION_NAME, could_be_classes, guess_labels

FAR_FROM_ONE = 0.05  # a row's sum that is off by more is suspicious
NEAR_ONE = 0.02  # and one that is off by less is taken for rounding
FEWEST_SCORES = 20  # from which it is no chance that none is below a half


def _is_list_of_floats(kind: pa.DataType) -> bool:
    return is_list(kind) and bool(pa.types.is_floating(item_type(kind)))


def _is_matrix(kind: pa.DataType) -> bool:
    return is_list(kind) and _is_list_of_floats(item_type(kind))


def _is_row_of_values(kind: pa.DataType) -> bool:
    return _is_list_of_floats(kind) or structs.holds_probabilities(kind)


def _matching(table: Table, pattern: str, taken: Taken) -> list[str]:
    """Return the column of this name, or else those that match it as a pattern, or else the name, to be refused."""
    present = table.schema.names
    if (name := spelt_in(table, pattern)) in present:
        return [name]
    taken = spelt_names(table, taken)
    matches = [name for name in present if fnmatchcase(name, pattern) and name not in taken]
    return matches or [pattern]


def guess_top_classes(table: Table, pattern: str | None, taken: Taken) -> list[str]:
    """Return the column with a list of classes in each row, or the columns with a class for each rank."""
    if pattern is not None:
        return headings.by_number(_matching(table, pattern, taken))
    if table.from_text:
        return headings.by_number([name for name in free(table, ()) if not ID_NAME.fullmatch(name)])
    lists = free(table, taken, is_list_of_labels)
    return [only_candidate(table, lists, "top classes", Option("top_classes_col"))]


def _require_no_matrices(table: Table, wanted: object, taken: Taken) -> None:
    """Refuse a column with a matrix in each row, if the user has named it or there is no list of floats to take."""
    matrices = free(table, taken, _is_matrix)
    if not matrices:
        return
    is_named = isinstance(wanted, str) and wanted in matrices
    if is_named or (wanted is None and not free(table, taken, _is_list_of_floats)):
        raise InputError(
            t"{table.name} has a matrix in each row of {matrices[0]!r}. If each is a sentence, pass "
            t"{Option('task', 'tokens')}."
        )


def _guess_features(table: Table, taken: Taken) -> list[str]:
    """Return the columns that hold one feature each."""
    columns = free(table, taken, is_number)
    # A stray column could be the labels themselves, an id that sorts them, or a count beside the real features.
    is_only_column = len(columns) == 1 and columns == free(table, taken)
    if not (is_only_column or headings.are_numbered(columns)):
        raise ask(table, "does not show which columns are features", Option("features_col"))
    return columns


def _guess_probabilities(table: Table, taken: Taken, names: Sequence[Label] | None) -> list[str]:
    """Return the columns that hold one class each: those that are named for the classes, or else those of floats."""
    if names and (named := headings.headings_of(names, free(table, taken))):
        return named
    columns = free(table, taken, pa.types.is_floating)
    if table.from_text:  # where an id can look like any number, and so can percentages
        columns = [name for name in columns if not ID_NAME.fullmatch(name)]
        if not columns:
            columns = free(table, taken, is_number)
    if not columns:
        raise ask(table, "has no column of floats", Option("probs_col"))
    return columns


def probability_names(table: Table, options: InputOptions, taken: Taken, names: Sequence[Label] | None) -> list[str]:
    """Return the columns of the values, in the order of the classes.

    The user's `values_col` is a name, a pattern such as "p_*", a list of names, or None to go by the table's types.
    """
    wanted = options.values_col
    option = Option(options.values_option)
    _require_no_matrices(table, wanted, taken)
    if wanted is None:
        if lists := free(table, taken, _is_row_of_values):
            role = "features" if options.are_features else "probabilities"
            return [only_candidate(table, lists, role, option)]
        columns = _guess_features(table, taken) if options.are_features else _guess_probabilities(table, taken, names)
    elif isinstance(wanted, str) and wanted not in table.schema.names:
        columns = _matching(table, wanted, taken)
    elif isinstance(wanted, str) or not isinstance(wanted, Iterable):
        return [str(wanted)]
    else:
        columns = [spelt_in(table, str(name)) for name in wanted]
        if not columns:
            raise ask(table, t"was given an empty {option}", "the names of its columns")
        if names:
            return headings.in_class_order(columns, names)
    columns = headings.by_number(columns)
    return headings.in_class_order(columns, names) if names else columns


def values_column(tables: Sequence[Table], schema: Schema) -> Column:
    """Return the values as a matrix: from a column for each, or from one of lists, vectors or (label, score) pairs."""
    chosen = list(schema.value_cols)
    kind = type_of(tables, chosen)
    if len(chosen) > 1 or not structs.holds_probabilities(kind):
        return column_of(tables, chosen, numeric=True, null_width=schema.width or 0)
    column = column_of(tables, chosen, ragged=True)
    if is_vector(kind):
        return structs.vectors(column, schema.width)
    return structs.pairs(column, schema.class_names, schema.width)


def with_values(schema: Schema, tables: Sequence[Table], chosen: list[str]) -> Schema:
    """Return the schema with these columns of values. If it has no classes, (label, score) pairs can name them."""
    schema = replace(schema, value_cols=tuple(chosen))
    fields = pair_fields(type_of(tables, chosen))
    if len(chosen) > 1 or fields is None or schema.class_names:
        return schema
    label, _ = fields
    if schema.width and pa.types.is_integer(label.type):  # the labels are column numbers
        return schema
    return replace(schema, class_names=structs.classes_in_pairs(column_of(tables, chosen, ragged=True)))


def named_in_values(table: Table, options: InputOptions) -> list[str]:
    """Return the columns that the user has given a role, in a table of values that does not hold the labels.

    A number can count the columns of the labels' own file, so here it names no column of fractions. Whole numbers among
    features could be a feature or a copy of the labels. They are refused, as both mistakes would be silent.
    """
    numbered = [name for name in options.named_columns if name.isdecimal() and name in free(table, (), is_number)]
    fractions = [name for name in numbered if not could_be_classes(table, name)]
    label_col = str(options.label_col)
    is_each_listed = not isinstance(options.values_col, str | None)
    if options.are_features and label_col in numbered and label_col not in fractions and not is_each_listed:
        problem = t"has a column {label_col!r} too, which could be a feature or a copy of the labels"
        raise ask(table, problem, t"each of the features as {Option('features_col')}")
    return [name for name in options.named_columns if name not in fractions]


def _columns_with_other_roles(table: Table, options: InputOptions, holds_labels: bool) -> list[str]:
    """Return the columns that are not to be taken for values."""
    taken = options.named_columns if holds_labels else named_in_values(table, options)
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
        are_counted = headings.are_numbered(chosen) and (table.has_header or is_whole_table)
        are_named = schema.class_names and headings.headings_of(schema.class_names, chosen)
        if not (are_counted or are_named):
            _require_no_stray(table, values_column(tables, schema), options.logits)
    return schema


def _require_no_stray(table: Table, column: Column, logits: bool) -> None:
    """Refuse a guess at a column for each class if one of them may be no class, but a loss or a prediction, say."""
    if logits:
        raise ask(table, "does not show which columns are logits", t"{Option('probs_col')} or {Option('class_names')}")
    sample = sample_of(column)
    sample = sample[np.isfinite(sample).all(axis=1)]
    excess = sample.sum(axis=1, keepdims=True) - 1
    if not len(sample) or abs(excess).max() <= FAR_FROM_ONE:
        return
    fits_without_one = (abs(excess - sample) < NEAR_ONE).all(axis=0).any()
    if fits_without_one or abs(np.median(excess)) > NEAR_ONE:
        problem = f"has columns {listed(column.headings)} that do not sum to 1"
        raise ask(table, problem, t'{Option("probs_col")} to name the right ones, or "*" for all')


def require_positive_scores(tables: Sequence[Table], schema: Schema, taken: Taken) -> None:
    """Refuse a column that is the score of each row's predicted class, where that of class 1 is expected."""
    table = first_of(tables)
    if not table.n_rows or not is_scalar(table.schema.field(schema.value_cols[0]).type):
        return
    scores = values_column(tables, schema)
    for name in free(table, [*taken, *scores.headings], is_scalar):
        if not (LABEL_NAME.fullmatch(name) or PREDICTION_NAME.search(name)):
            continue
        values = sample_of(scores)
        predicted = set(first_values(column_of([table], [name]), SAMPLE_ROWS)) - {None}
        # Where two classes are predicted, P(class 1) lies on both sides of a half.
        if len(values) >= FEWEST_SCORES and len(predicted) >= 2 and 0.5 <= values.min() <= values.max() <= 1 + SLACK:
            raise InputError(
                t"{scores.headings[0]!r} in {table.name} is never below 0.5, so it looks like the score of the class "
                t"in {name!r}, and not the probability of class 1. Pass a probability for each class, or read the "
                t"two as top-1 output: {Option('top_classes_col')} with class numbers, and {Option('n_classes')}."
            )
