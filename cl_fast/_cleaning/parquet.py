"""Copies a table, with its edits, to Parquet."""

import json
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .._errors import InputError
from .._output.tables import SCORE
from .._read.arrow.parquet import ParquetTable
from .._read.arrow.tables import PEEK_ROWS, Table
from .._read.arrow.values import plain, reading, storage_type
from .._read.locations import Location
from .._storage.writing import write_behind
from .editor import Editor
from .job import Job
from .pandas_index import RangeIndex, with_index_column, with_text_headings
from .parquet_options import SPARK_SCHEMA, Stored, as_stored, require_same_types

BATCH_BYTES = 12 << 20
BATCH_ROWS = 1 << 20
SAMPLE_ROWS = 1 << 12
DISTINCT_SHARE = 0.99  # of a sample's values, above which a column gets no dictionary
_SPARK_TYPES = {pa.bool_(): "boolean", pa.float64(): "double", pa.int64(): "long", pa.string(): "string"}


def _with_leaves(kind: pa.DataType, convert: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Return a type in which each type that holds no others is converted, from left to right."""

    def converted(field: pa.Field) -> pa.Field:
        return field.with_type(_with_leaves(field.type, convert))

    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _with_leaves(kind.value_type, convert), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct(map(converted, kind))
    if pa.types.is_map(kind):
        return pa.map_(converted(kind.key_field), converted(kind.item_field), kind.keys_sorted)
    if pa.types.is_large_list(kind):
        return pa.large_list(converted(kind.value_field))
    if pa.types.is_list(kind):
        return pa.list_(converted(kind.value_field))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(converted(kind.value_field), kind.list_size)
    return convert(kind)


def _without_view(kind: pa.DataType) -> pa.DataType:
    """Return the plain type for a view of text or bytes, which Arrow cannot filter. In Parquet they are the same."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    return kind


def _converted(schema: pa.Schema, convert: Callable[[pa.DataType], pa.DataType]) -> pa.Schema:
    """Return a schema in which each type that holds no others is converted, from left to right."""
    return pa.schema([field.with_type(_with_leaves(field.type, convert)) for field in schema], schema.metadata)


def _with_old_times_in_utc(schema: pa.Schema, stored: Stored) -> pa.Schema:
    """Give a time zone to the times that were stored as INT96, or Spark would no longer read them as instants."""
    times = (each for each in stored.columns if each.physical_type == "INT96" or each.logical_type.type == "TIMESTAMP")

    def convert(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_timestamp(kind) and next(times).physical_type == "INT96":
            return pa.timestamp("us", "UTC")
        return kind

    return _converted(schema, convert)


def _with_fields(schema: pa.Schema, fields: list[pa.Field]) -> pa.Schema:
    """Append fields. Spark reads only the columns in its own list, which also tells a vector from a struct."""
    if not fields:
        return schema
    metadata = dict(with_text_headings(schema).metadata or {})
    if SPARK_SCHEMA in metadata:
        listed = json.loads(metadata[SPARK_SCHEMA])
        for field in fields:
            kind = _SPARK_TYPES.get(field.type, "integer")  # a partition key is text or a 32-bit integer
            listed["fields"].append({"name": field.name, "type": kind, "nullable": True, "metadata": {}})
        metadata[SPARK_SCHEMA] = json.dumps(listed)
    return pa.schema([*schema, *fields], metadata or None)


def _require_in_enum(field: pa.Field, labels: pa.Array) -> None:
    """Refuse a label that Polars would read as null. It lists an Enum's values, each after its length, as in 3;cat."""
    for key, listed in (field.metadata or {}).items():
        if not (key.startswith(b"_PL_ENUM_VALUES") and pa.types.is_dictionary(labels.type)):
            continue
        for label in labels.dictionary.to_pylist():
            if b"%d;%b" % (len(label.encode()), label.encode()) not in listed:
                raise InputError(f"The Enum {field.name!r} has no value {label!r}. Add it, or cast the column to text.")


class ParquetCopy:
    """The copy of one table. `constants` become columns, and so does pandas' `index`."""

    def __init__(self, table: Table, job: Job, index: RangeIndex | None, constants: Mapping[str, pa.Scalar]) -> None:
        if len(set(table.schema.names)) < len(table.schema):
            raise InputError(f"{table.name} has two columns of the same name. Rename one.")
        self.table = table
        self._options: dict[str, object] = {}
        if isinstance(table, ParquetTable):
            stored = as_stored(table)
            self.table = stored.table
            self._options = stored.options
            self._own_schema = _converted(stored.table.schema, _without_view)
            if stored.old_times_become_new:
                self._own_schema = _with_old_times_in_utc(self._own_schema, stored)
            require_same_types(stored, self._own_schema)
        else:
            self._own_schema = _converted(table.schema, _without_view)

        self._index = index
        self._constants = constants
        schema = with_index_column(self._own_schema, self._index) if self._index else self._own_schema
        fields = [pa.field(name, value.type) for name, value in constants.items()]
        self._schema = _with_fields(schema, fields + job.added_fields(schema.names))

    def _read(self, size: int) -> Iterator[pa.RecordBatch]:
        """Yield the table's own columns in the copy's types, at most `size` rows at a time."""
        schema = self._own_schema
        with reading(self.table.name):
            for _, rows in self.table.batches(schema.names, 0, size):
                for batch in filter(len, pa.table(rows).to_batches(size)):
                    typed = zip(batch.columns, schema.types, strict=True)
                    columns = [column if column.type == kind else plain(column).cast(kind) for column, kind in typed]
                    yield pa.record_batch(columns, schema=schema)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        """Yield some megabytes of rows at a time."""
        if not self.table.n_rows:
            return
        if first := next(self._read(PEEK_ROWS), None):
            row_bytes = max(first.nbytes / len(first), 1)
            file = self.table.location
            if file and file.size:  # later rows may be larger than the first
                row_bytes = max(row_bytes, file.size / self.table.n_rows)
            yield from self._read(int(min(BATCH_BYTES // row_bytes + 1, BATCH_ROWS)))

    def _encoding_options(self) -> dict[str, object]:
        """Return options that save time on a large table. Arrow takes them by column, which nested ones are not."""
        if any(storage_type(kind).num_fields for kind in self._schema.types) or self.table.n_rows < BATCH_ROWS:
            return {}
        # For a column of distinct values, Arrow would try a dictionary in each row group, and give up.
        distinct = {SCORE}
        sample = next(self._read(SAMPLE_ROWS))
        for name, column in zip(sample.schema.names, map(plain, sample.columns), strict=True):
            if not pa.types.is_float16(column.type) and len(pc.unique(column)) > DISTINCT_SHARE * len(column):
                distinct.add(name)
        return {
            "use_dictionary": [name for name in self._schema.names if name not in distinct],
            "write_statistics": self._own_schema.names,  # the added columns have the same range in every row group
        }

    def _edited(self, editor: Editor) -> Iterator[pa.RecordBatch]:
        """Yield the rows that are kept, with their new labels and the added columns."""
        label_place = self._schema.get_field_index(editor.job.label_col or "")
        start = 0
        for batch in self._batches():
            edits = editor.edit(editor.job.batch_of(batch))
            columns = batch.columns
            labels = columns[label_place]
            columns[label_place] = editor.spellings.relabelled_column(labels, edits.relabelled, edits.new_classes)
            if len(edits.relabelled):
                _require_in_enum(self._schema.field(label_place), columns[label_place])
            if self._index:
                numbers = self._index.numbers[start : start + len(batch)]
                columns.append(pa.array(np.arange(numbers.start, numbers.stop, numbers.step)))
            columns += [pa.repeat(value, len(batch)) for value in self._constants.values()]
            for added in edits.added.values():
                columns.append(added.dictionary_decode() if pa.types.is_dictionary(added.type) else added)
            start += len(batch)
            edited = pa.record_batch(columns, schema=self._schema)
            yield edited if edits.keep.all() else edited.filter(pa.array(edits.keep))

    def write(self, editor: Editor, target: Location) -> int:
        """Write the copy, and return the number of rows that its footer gives."""
        footers: list[pq.FileMetaData] = []
        options = self._options | self._encoding_options() | {"metadata_collector": footers}
        with target.create() as stream, pq.ParquetWriter(stream, self._schema, **options) as writer:
            write_behind(writer.write_batch, filter(len, self._edited(editor)))
        return int(footers[0].num_rows)
