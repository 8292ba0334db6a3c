"""Keeps pandas' metadata true of a copy.

An index of consecutive numbers is stored only in the metadata, so it must become a column if any row is dropped.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa


class RangeIndex(NamedTuple):
    """An index of evenly spaced numbers, which pandas keeps in the metadata and not in a column."""

    name: str | None
    numbers: range


def _pandas_entry(schema: pa.Schema, key: str) -> list:
    """Return one of the lists in pandas' metadata, or an empty one if there is none."""
    metadata = schema.pandas_metadata
    return list(metadata.get(key, ())) if metadata else []


def _index_columns(schema: pa.Schema) -> list[str | dict]:
    """Return the name of each column that is part of the index, or a description of a range."""
    return _pandas_entry(schema, "index_columns")


def _has_index_column(schema: pa.Schema) -> bool:
    return any(isinstance(each, str) for each in _index_columns(schema))


def range_index_of(schema: pa.Schema, n_rows: int) -> RangeIndex | None:
    """Return the index that a table has in its metadata, if that fits its rows."""
    index = next(iter(_index_columns(schema)), None)
    if not isinstance(index, dict):
        return None
    numbers = range(index["start"], index["stop"], index["step"])
    return RangeIndex(index["name"], numbers) if len(numbers) == n_rows else None


def needs_index_column(shards: Sequence[tuple[pa.Schema, int]]) -> bool:
    """Return whether the index of shards with these schemas and sizes says more than where a row stands."""
    first_row = 0
    for schema, n_rows in shards:
        if _has_index_column(schema):
            return True
        index = range_index_of(schema, n_rows)
        in_shard = range(n_rows)
        in_whole = range(first_row, first_row + n_rows)
        if index and (index.name is not None or index.numbers not in (in_shard, in_whole)):
            return True
        first_row += n_rows
    return False


def indexes_to_add(shards: Sequence[tuple[pa.Schema, int]]) -> list[RangeIndex | None]:
    """Return the index that is to become a column of each shard. All get one or none, so that they have one schema."""
    indexes = [range_index_of(schema, n_rows) for schema, n_rows in shards]
    example = next(filter(None, indexes), None)
    if example is None or not needs_index_column(shards):
        return [None] * len(shards)
    for place, (schema, n_rows) in enumerate(shards):
        if indexes[place] or _has_index_column(schema):
            continue
        if n_rows:
            return [None] * len(shards)
        indexes[place] = example._replace(numbers=range(0))
    return indexes


def _with_pandas_entries(schema: pa.Schema, **changes: object) -> pa.Schema:
    """Return the schema with these entries of pandas' metadata replaced."""
    return schema.with_metadata(schema.metadata | {b"pandas": json.dumps(schema.pandas_metadata | changes)})


def with_index_column(schema: pa.Schema, index: RangeIndex) -> pa.Schema:
    """Return the schema with one more column, which pandas reads as the index."""
    has_usable_name = index.name is not None and index.name not in schema.names
    field_name = str(index.name) if has_usable_name else "__index_level_0__"
    schema = schema.append(pa.field(field_name, pa.int64()))
    if not schema.pandas_metadata:
        return schema
    column = {
        "name": index.name,
        "field_name": field_name,
        "pandas_type": "int64",
        "numpy_type": "int64",
        "metadata": None,
    }
    columns = [*schema.pandas_metadata["columns"], column]
    return _with_pandas_entries(schema, index_columns=[field_name], columns=columns)


def with_text_headings(schema: pa.Schema) -> pa.Schema:
    """Return a schema whose names pandas reads as text.

    It fails on added columns if it expects numbers, or several levels.
    """
    levels = _pandas_entry(schema, "column_indexes")
    if len(levels) > 1 or any(level["numpy_type"] not in ("object", "str", "string") for level in levels):
        return _with_pandas_entries(schema, column_indexes=[])
    return schema
