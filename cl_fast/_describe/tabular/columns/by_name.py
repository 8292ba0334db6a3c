"""Finds and opens the columns of a table, and says what it has when none or several will do."""

import re
from collections.abc import Callable, Collection, Sequence

import pyarrow as pa

from ...._errors import InputError, Message, Option, listed, shortened
from ...._read.arrow.columns import first_width, table_part
from ...._read.arrow.tables import Table
from ...._read.arrow.values import item_type, storage_type
from ...._read.parts import Column

# pandas' index, and the columns that `clean` adds
NOT_INPUT = re.compile(r" ?|__index_level_\d+__|Unnamed: 0|is_label_issue|label_score|suggested_label|sample_weight")
MOST_LISTED = 30  # columns in a message

Taken = Collection[str | None]  # the columns that have another role
TypeTest = Callable[[pa.DataType], bool]


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind))


def is_scalar(kind: pa.DataType) -> bool:
    return not storage_type(kind).num_fields


def is_list(kind: pa.DataType) -> bool:
    return item_type(kind) is not None


def is_list_of_labels(kind: pa.DataType) -> bool:
    """Return whether a type is a list whose items could be labels, as they are neither floats nor nested."""
    item = item_type(kind)
    return item is not None and not (pa.types.is_floating(item) or pa.types.is_nested(item))


def first_of(tables: Sequence[Table]) -> Table:
    """Return the shard that stands for all: the first with rows, or else the first."""
    return next((table for table in tables if table.n_rows), tables[0])


def spelt_in(table: Table, name: str) -> str:
    """Return a column's name as the table has it. Case does not count, unless it tells two columns apart."""
    if table.schema.get_field_index(name) >= 0:
        return name
    matches = [each for each in table.schema.names if each.casefold() == name.casefold()]
    return matches[0] if len(matches) == 1 else name


def having(tables: Sequence[Table], names: list[str]) -> list[Table]:
    """Return the shards with rows, or else the first. Refuse one of those that lacks any of these columns."""
    first = first_of(tables)
    tables = [table for table in tables if table.n_rows or table is first]
    for table in tables:
        for name in names:
            if table.schema.get_field_index(name) < 0:
                raise ask(table, f"has no single column named {name!r}", "another name")
    return tables


def type_of(tables: Sequence[Table], names: list[str]) -> pa.DataType:
    """Return the type of the first of some columns. Refuse a shard that lacks any of them."""
    return first_of(having(tables, names)).schema.field(names[0]).type


def _list_width(tables: Sequence[Table], name: str, default: int) -> int:
    """Return the length of a column's lists in the first shard that shows it. Reading all would be slow in a store."""
    for table in tables:
        if is_list(table.schema.field(name).type) and (width := first_width(table, name)):
            return width
    return default


def column_of(
    tables: Sequence[Table], names: list[str], numeric: bool = False, null_width: int = 0, ragged: bool = False
) -> Column:
    """Open some columns of the shards as one.

    Lists are read as the rows of a matrix, which is `null_width` wide if all are null. With `ragged` they stay lists.
    """
    first = first_of(tables)
    names = [spelt_in(first, name) for name in names]
    tables = having(tables, names)
    width = None
    if is_list(first.schema.field(names[0]).type) and not ragged:
        width = _list_width(tables, names[0], default=null_width)
    parts = [table_part(table, names, numeric, width, ragged) for table in tables]
    return Column.of(parts, names if first.has_header else ())


def spelt_names(table: Table, taken: Taken) -> set[str]:
    """Return the names of the taken columns as the table has them."""
    return {spelt_in(table, name) for name in taken if name is not None}


def free(table: Table, taken: Taken, test: TypeTest = lambda _: True) -> list[str]:
    """Return the columns that have no role yet, and whose types pass the test."""
    taken = spelt_names(table, taken)
    names = (field.name for field in table.schema if test(field.type))
    return [name for name in names if name not in taken and not NOT_INPUT.fullmatch(name)]


def ask(table: Table, problem: Message, advice: Message | Option) -> InputError:
    """Return the error for a table whose columns cannot be chosen. It lists them, and says to pass the `advice`."""
    if table.from_text and not (table.n_rows or table.has_header):
        return InputError(f"{table.name} is empty.")
    fields = [f"{listed([field.name])} ({shortened(str(field.type))})" for field in list(table.schema)[:MOST_LISTED]]
    if len(table.schema) > MOST_LISTED:
        fields.append("...")
    if table.from_text:
        header = Option("header", not table.has_header, of_csv=True)
        delimiter = Option("delimiter", "...", of_csv=True)
        advice = t"{advice}, or {header} or {delimiter} if its header or its delimiter was misread"
    return InputError(t"{table.name} {problem}. Its columns are {', '.join(fields)}. Pass {advice}.")


def only_candidate(table: Table, candidates: list[str], role: str, advice: Message | Option) -> str:
    """Return the one column that could hold the `role`. Refuse a table with none or several."""
    if len(candidates) != 1:
        raise ask(table, f"has {len(candidates) or 'no'} columns that could hold the {role}", advice)
    return candidates[0]


def only_column(table: Table, role: str) -> str:
    """Return the one column of a table that holds nothing but the `role`."""
    return only_candidate(table, free(table, ()), role, f"a table with only the {role}")
