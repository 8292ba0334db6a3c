"""pandas keeps an index of consecutive numbers only in its metadata, which no longer fits once rows are dropped."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa


class RangeIndex(NamedTuple):
    name: str | None
    numbers: range


def _index_columns(schema: pa.Schema) -> list[str | dict]:
    """Return the name of each column that is part of the index, or a description of a range."""
    return list((schema.pandas_metadata or {}).get("index_columns", ()))


def range_index_of(schema: pa.Schema, n_rows: int) -> RangeIndex | None:
    """Return the index that a table has in its metadata, if that fits its rows."""
    index = next(iter(_index_columns(schema)), None)
    if not isinstance(index, dict):
        return None
    numbers = range(index["start"], index["stop"], index["step"])
    return RangeIndex(index["name"], numbers) if len(numbers) == n_rows else None


def needs_index_column(shards: Sequence[tuple[pa.Schema, int]]) -> bool:
    """Whether the index of shards with these schemas and sizes says more than where a row stands.

    The answer is one for all shards, so that their copies have one schema.
    """
    first_row = 0
    for schema, n_rows in shards:
        if any(isinstance(each, str) for each in _index_columns(schema)):  # this shard has such a column already
            return True
        index = range_index_of(schema, n_rows)
        places = (range(n_rows), range(first_row, first_row + n_rows))
        if index and (index.name is not None or index.numbers not in places):
            return True
        first_row += n_rows
    return False


def with_index_column(schema: pa.Schema, index: RangeIndex) -> pa.Schema:
    """Return the schema with one more column, which pandas reads as the index."""
    notes = schema.pandas_metadata
    field_name = "__index_level_0__" if index.name is None or index.name in schema.names else str(index.name)
    column = {
        "name": index.name,
        "field_name": field_name,
        "pandas_type": "int64",
        "numpy_type": "int64",
        "metadata": None,
    }
    notes |= {"index_columns": [field_name], "columns": [*notes["columns"], column]}
    return schema.append(pa.field(field_name, pa.int64())).with_metadata(
        schema.metadata | {b"pandas": json.dumps(notes)}
    )
