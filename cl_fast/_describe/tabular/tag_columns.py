"""Chooses the columns of a table of multi-label data."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from ..._errors import InputError, Option, listed
from ..._options import InputOptions, Label
from ..._read.arrow.tables import Table
from ..._read.arrow.values import item_type
from ..._read.parts import Column
from ..._read.schema import Schema
from .. import headings
from ..headings import ID_NAME
from . import columns
from .columns import Taken, ask, column_of, first_of, free, is_number


def _matching(table: Table, pattern: object) -> list[str]:
    return [name for name in table.schema.names if isinstance(pattern, str) and fnmatchcase(name, pattern)]


def infer_values(schema: Schema, tables: Sequence[Table], options: InputOptions, holds_labels: bool) -> Schema:
    """Return the schema with the columns of the probabilities."""
    table = first_of(tables)
    # The values of a row need not sum to 1, so that cannot show a column that is no tag.
    if options.values_col is None and table.from_text and holds_labels and not schema.class_names:
        advice = t'{Option("probs_col")} and {Option("label_col")}, as "p_*"'
        raise ask(table, "does not show which columns are probabilities", advice)
    if holds_labels:
        taken = [*options.named_columns, *_matching(table, options.label_col)]
    else:
        taken = columns.named_in_values(table, replace(options, label_col=None))
    return columns.with_values(schema, tables, columns.probability_names(table, options, taken, schema.class_names))


def infer_labels(
    schema: Schema, table: Table, value_headings: Sequence[str], options: InputOptions, holds_values: bool
) -> Schema:
    """Return the schema with a column of lists of tags, or with a column for each tag.

    The second can name the tags, and so put the columns of the probabilities in another order.
    """
    taken = value_headings if holds_values else ()
    if options.label_col is None:
        has_lists = bool(free(table, taken, lambda kind: item_type(kind) is not None))
    else:
        has_lists = (
            isinstance(options.label_col, str) and columns.spelt_in(table, options.label_col) in table.schema.names
        )
    if has_lists:
        name = table.schema.names[0]
        if table.has_header or len(table.schema) > 1:
            name = columns.list_of_labels(table, options, "row", advice="such texts split into lists")
        return replace(schema, label_cols=(name,))

    chosen = _tag_columns(table, options, schema.class_names, taken)
    schema = replace(schema, label_cols=tuple(chosen))
    if schema.class_names is not None or headings.are_numbered_in_order(chosen):
        return schema
    names = _without_prefix(chosen)
    if len(value_headings) > 1:
        if matched := headings.headings_of(names, value_headings):
            schema = replace(schema, value_cols=tuple(matched))
        elif not headings.are_numbered_in_order(value_headings):
            raise InputError(
                t"The labels' columns {listed(chosen, 5)} do not match those of the probabilities, "
                t"{listed(value_headings, 5)}. Pass {Option('label_col')} and {Option('probs_col')} as patterns, or "
                t"{Option('class_names')}."
            )
    return replace(schema, class_names=list(names)) if len(chosen) > 1 else schema


def labels_column(tables: Sequence[Table], names: Sequence[str]) -> Column:
    """Return a column with a list of tags in each row, or a matrix with a column for each tag."""
    table = first_of(tables)
    chosen = [columns.spelt_in(table, name) for name in names or table.schema.names[:1]]
    columns.having(tables, chosen)
    if len(chosen) == 1 and item_type(table.schema.field(chosen[0]).type) is not None:
        return column_of(tables, chosen, ragged=True)
    column = column_of(tables, chosen, numeric=True)
    return Column.of([part._replace(shape=(part.shape[0], len(chosen))) for part in column.parts], column.headings)


def _tag_columns(table: Table, options: InputOptions, names: list[Label] | None, taken: Taken) -> list[str]:
    """Return the columns that hold one tag each, in the order of the tags."""
    if isinstance(options.label_col, str):
        chosen = [name for name in _matching(table, options.label_col) if name not in (*taken, options.id_col)]
    elif options.label_col:
        chosen = list(options.label_col)
    else:
        candidates = free(table, [*taken, *options.named_columns], is_number)
        named = headings.headings_of(names, candidates) if names else None
        chosen = named or [name for name in candidates if not ID_NAME.fullmatch(name)]
    if not chosen:
        raise ask(table, "has no column with a list of tags, nor one for each tag", Option("label_col"))
    chosen = headings.by_number(chosen)
    return headings.in_class_order(chosen, names) if names else chosen


def _without_prefix(chosen: list[str]) -> list[str]:
    """Return headings without a prefix that they all have: `y_cat` and `y_dog` are the tags cat and dog."""
    prefix = chosen[0].partition("_")[0] + "_"
    is_shared = len(chosen) > 1 and all(name.startswith(prefix) and name != prefix for name in chosen)
    return [name.removeprefix(prefix) for name in chosen] if is_shared else chosen
