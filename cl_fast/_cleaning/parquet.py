"""Copies a table, with its edits, to Parquet."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .._errors import InputError
from .._read.arrow.ids import as_ids
from .._read.arrow.parquet import ParquetTable
from .._read.arrow.tables import PEEK_ROWS, Table, open_file
from .._read.arrow.values import plain, reading
from .._results.location import Location
from .._results.outputs import SCORE
from .._results.writing import write_behind
from .editor import Editor, Roles, added_fields
from .spelling import relabelled_column

BATCH_BYTES, BATCH_ROWS, SAMPLE_ROWS = 16 << 20, 1 << 20, 1 << 12
SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"  # Spark would read only the columns that this lists
LAST_NANOSECOND = 2**63 // 1000  # in microseconds: the year 2262


def _without_views(kind: pa.DataType) -> pa.DataType:
    """Arrow cannot filter views of text. In Parquet they are the same as other text."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _without_views(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        item = kind.value_field.with_type(_without_views(kind.value_type))
        return pa.list_(item) if pa.types.is_list(kind) else pa.large_list(item)
    if pa.types.is_string_view(kind) or pa.types.is_binary_view(kind):
        return pa.large_string() if pa.types.is_string_view(kind) else pa.large_binary()
    return kind


def _sized(table: Table, size: int) -> Iterator[list[pa.Array]]:
    kinds = list(map(_without_views, table.schema.types))
    with reading(table.name):
        for _, rows in table.batches(table.schema.names, 0, size) if table.n_rows else ():
            for batch in filter(len, pa.table(rows).to_batches(size)):
                typed = zip(batch.columns, kinds, strict=True)
                yield [column if column.type == kind else plain(column).cast(kind) for column, kind in typed]


def _batches(table: Table) -> Iterator[list[pa.Array]]:
    """The columns of some megabytes of rows at a time."""
    if first := next(_sized(table, PEEK_ROWS), None):
        stored = (table.stamp.size or 0) / table.n_rows if table.stamp else 0
        row_bytes = max(sum(column.nbytes for column in first) / len(first[0]), stored, 1)
        yield from _sized(table, int(min(BATCH_BYTES // row_bytes + 1, BATCH_ROWS)))


def _range_index(table: Table) -> tuple[str, range, bytes] | None:
    """pandas keeps consecutive ids only in its metadata, which no longer fits once rows are dropped.

    Gives a name for their column, the ids, and the metadata with that column as the index.
    """
    notes = table.schema.pandas_metadata or {}
    index = next(iter(notes.get("index_columns", ())), None)
    if not isinstance(index, dict):
        return None
    ids, name = range(index["start"], index["stop"], index["step"]), index["name"]
    if len(ids) != table.n_rows or (name is None and ids == range(table.n_rows)):
        return None
    field = "__index_level_0__" if name is None or name in table.schema.names else str(name)
    column = {"name": name, "field_name": field, "pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    return field, ids, json.dumps(notes | {"index_columns": [field], "columns": [*notes["columns"], column]}).encode()


def _as_stored(table: ParquetTable) -> tuple[ParquetTable, dict[str, object]]:
    """The table, and the options that write it as it was. Spark's INT96 times can lie beyond Arrow's nanoseconds."""
    with reading(table.name), open_file(table.stamp) as source:
        file = pq.ParquetFile(source, coerce_int96_timestamp_unit="us")
        codec = file.metadata.row_group(0).column(0).compression
        leaves = [file.schema.column(at) for at in range(len(file.schema))]
        old_times = [leaf.path for leaf in leaves if leaf.physical_type == "INT96"]
        is_far = bool(set(old_times) - set(table.schema.names))  # nested ones are not looked at
        for batch in file.iter_batches(columns=old_times) if old_times and not is_far else ():
            is_far |= any(
                (pc.max(pc.abs(each.cast(pa.int64()))).as_py() or 0) > LAST_NANOSECOND for each in batch.columns
            )
    has_new_times = any(leaf.logical_type.type == "TIMESTAMP" for leaf in leaves)
    options: dict[str, object] = {"compression": {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4"}.get(codec, codec)}
    options["use_deprecated_int96_timestamps"] = bool(old_times) and not has_new_times
    return table.in_microseconds() if is_far else table, options


def _repeating(table: Table, schema: pa.Schema) -> list[str] | bool:
    """The columns that gain from a dictionary. For the others, Arrow would try one in each row group, and give up."""
    if any(map(pa.types.is_nested, table.schema.types)) or table.n_rows < BATCH_ROWS:
        return True
    distinct = {SCORE}
    for name, column in zip(table.schema.names, next(_sized(table, SAMPLE_ROWS)), strict=True):
        if not pa.types.is_float16(column.type) and len(pc.unique(plain(column))) > 0.99 * len(column):
            distinct.add(name)
    return [name for name in schema.names if name not in distinct]


def _edited(
    table: Table, roles: Roles, editor: Editor, schema: pa.Schema, index: range | None
) -> Iterator[pa.RecordBatch]:
    at = table.schema.get_field_index(roles.labels)
    for columns in _batches(table):
        ids = None if roles.ids is None else as_ids(plain(columns[table.schema.get_field_index(roles.ids)]), False)
        edits = editor.edit(plain(columns[at]), ids)
        columns[at] = relabelled_column(columns[at], edits, editor.result.class_names)
        if index is not None:
            own, index = index[: len(edits.keep)], index[len(edits.keep) :]
            columns.append(pa.array(np.arange(own.start, own.stop, own.step)))
        batch = pa.record_batch([*columns, *edits.added.values()], schema=schema)
        yield batch if edits.keep.all() else batch.filter(pa.array(edits.keep))


def copy_to_parquet(table: Table, roles: Roles, editor: Editor, target: Location) -> None:
    if len(set(table.schema.names)) < len(table.schema):
        raise InputError(f"{table.name} has two columns of the same name. Rename one.")
    table, options = _as_stored(table) if isinstance(table, ParquetTable) and table.n_rows else (table, {})
    fields, added = [field.with_type(_without_views(field.type)) for field in table.schema], added_fields(editor, table)
    metadata = {key: value for key, value in (table.schema.metadata or {}).items() if not added or key != SPARK_SCHEMA}
    index = None
    if found := _range_index(table):
        name, index, metadata[b"pandas"] = found
        fields.append(pa.field(name, pa.int64()))
    schema = pa.schema([*fields, *added], metadata or None)
    options["use_dictionary"] = _repeating(table, schema)
    with target.create() as stream, pq.ParquetWriter(stream, schema, **options) as writer:
        write_behind(writer.write_batch, filter(len, _edited(table, roles, editor, schema, index)))
