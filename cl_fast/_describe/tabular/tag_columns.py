"""Chooses the columns of a table of multi-label data."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ..._errors import InputError, listed
from ..._options import Label, TaskOptions
from ..._read.arrow.tables import Table
from ..._read.arrow.values import item_type
from ..._read.parts import Column
from .. import headings
from ..headings import ID_NAME
from . import columns
from .columns import Taken, ask, column_of, first_of, free, is_number


def _matching(table: Table, pattern: str | None) -> list[str]:
    return [name for name in table.schema.names if pattern and fnmatchcase(name, pattern)]


def probabilities(
    tables: Sequence[Table], options: TaskOptions, names: list[Label] | None, holds_labels: bool
) -> tuple[Column, list[Label] | None]:
    """The values of a row need not sum to 1, so that cannot show a column that is no tag."""
    table = first_of(tables)
    taken: Taken = [*options.named_columns, *_matching(table, options.label_col)] if holds_labels else [options.id_col]
    if options.probs_col is None and table.from_text and holds_labels and not names:
        raise ask(table, "does not show which columns are probabilities", 'probs_col and label_col, as "p_*"')
    chosen = columns.probability_names(table, options, taken, names)
    return columns.values_column(tables, chosen, options, names)


def labels(
    tables: Sequence[Table],
    probs_tables: Sequence[Table],
    probs: Column,
    options: TaskOptions,
    names: list[Label] | None,
    taken: Taken,
) -> tuple[Column, Column, list[Label] | None]:
    """A column of lists, or a column for each tag. The second can name the tags, and so order the probabilities."""
    table = first_of(tables)
    has_lists = bool(free(table, taken, lambda kind: item_type(kind) is not None))
    is_named = options.label_col is not None and columns.spelt_in(table, options.label_col) in table.schema.names
    if is_named or (options.label_col is None and not options.tag_cols and has_lists):
        name = columns.list_of_labels(table, options, "row") if table.has_header else table.schema.names[0]
        return column_of(tables, [name], ragged=True), probs, names
    chosen = _tag_columns(table, options, names, taken)
    own_names = _without_affixes(chosen)
    if names is None and len(probs.headings) > 1 and not headings.merely_count(chosen):
        matched = headings.headings_of(own_names, probs.headings)
        if matched is None and not headings.merely_count(probs.headings):
            raise InputError(
                f"The labels' columns {listed(chosen, 5)} do not match those of the probabilities, "
                f"{listed(probs.headings, 5)}. Pass label_col and probs_col as patterns, or class_names."
            )
        probs = column_of(probs_tables, matched, numeric=True) if matched else probs
    if names is None and len(chosen) > 1 and not headings.merely_count(chosen):
        names = list(own_names)
    column = column_of(tables, chosen, numeric=True)
    parts = [part._replace(shape=(part.shape[0], len(chosen))) for part in column.parts]
    return Column.of(parts, column.headings), probs, names


def _tag_columns(table: Table, options: TaskOptions, names: list[Label] | None, taken: Taken) -> list[str]:
    if options.tag_cols:
        chosen = list(options.tag_cols)
    elif options.label_col is not None:
        chosen = [name for name in _matching(table, options.label_col) if name not in (*taken, options.id_col)]
    else:
        candidates = free(table, [*taken, *options.named_columns], is_number)
        named = headings.headings_of(names, candidates) if names else None
        chosen = named or [name for name in candidates if not ID_NAME.fullmatch(name)]
    if not chosen:
        raise ask(table, "has no column with a list of tags, nor one for each tag", "label_col")
    return headings.in_class_order(headings.by_number(chosen), names) if names else headings.by_number(chosen)


def _without_affixes(chosen: list[str]) -> list[str]:
    """`y_cat` and `y_dog` are the tags cat and dog."""
    prefix, separator, _ = chosen[0].partition("_")
    shared = len(chosen) > 1 and all(name.startswith(prefix + "_") and name != prefix + "_" for name in chosen)
    return [name.removeprefix(prefix + separator) for name in chosen] if shared else chosen
