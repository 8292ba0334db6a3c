"""Finds out how to write a Parquet file as it was written, and refuses one whose types the copy would not have."""

import json
import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .._errors import InputError
from .._read.arrow.parquet import ParquetTable
from .._read.arrow.values import reading

SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"  # the key of Spark's own list of the columns
LAST_NANOSECOND = 2**63 // 1000  # in microseconds: the year 2262
# Arrow has no name for Hadoop's LZ4, which Spark writes.
_CODECS = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4", "UNKNOWN": "lz4"}
_TYPE_KEYS = ("Type", "isAdjustedToUTC", "timeUnit", "precision", "scale", "bitWidth", "isSigned")


class Stored(NamedTuple):
    """How a Parquet file stores its columns, and the options that write a copy in the same way."""

    table: ParquetTable
    options: dict[str, object]  # for Arrow's writer
    columns: list[pq.ColumnSchema]  # the file's own, in which a nested column has one for each of its leaves
    variants: set[str]  # the names of the columns of type Variant
    old_times_become_new: bool  # whether the copy has TIMESTAMP where the file has INT96


def _columns_of(metadata: pq.FileMetaData) -> list[pq.ColumnSchema]:
    return [metadata.schema.column(index) for index in range(metadata.num_columns)]


def _variants_in(metadata: pq.FileMetaData) -> set[str]:
    """Return the names of the columns of type Variant. Only the printed schema shows the type of a nested column."""
    return set(re.findall(r"group field_id=\S+ (.*) \(Variant", str(metadata.schema)))


def _logical_type(column: pq.ColumnSchema) -> dict[str, object]:
    """Return what a column's type means to a reader, without what only tells the writers apart."""
    fields = json.loads(column.logical_type.to_json())
    if fields["Type"] == "Int" and fields["isSigned"] and fields["bitWidth"] >= 32:
        return {"Type": "None"}
    return {key: fields[key] for key in _TYPE_KEYS if key in fields}


def _has_far_times(file: pq.ParquetFile, paths: list[str]) -> bool:
    """Return whether INT96 times may lie beyond the range of Arrow's nanoseconds. Nested ones are not looked at."""
    if set(paths) - set(file.schema_arrow.names):
        return True
    for batch in file.iter_batches(columns=paths):
        for times in batch.columns:
            farthest = pc.max(pc.abs(times.cast(pa.int64()))).as_py()
            if farthest is not None and farthest > LAST_NANOSECOND:
                return True
    return False


def _codec_of(metadata: pq.FileMetaData) -> str:
    """Return the writer's name for the compression of a file's first column."""
    if not (metadata.num_columns and metadata.num_row_groups):
        return "SNAPPY"
    codec: str = metadata.row_group(0).column(0).compression
    return _CODECS.get(codec, codec)


def as_stored(table: ParquetTable) -> Stored:
    """Return how a file is stored. That takes reading its footer, and its INT96 times if it has any."""
    with reading(table.name), table.location.open_for_arrow() as source:
        file = pq.ParquetFile(source, coerce_int96_timestamp_unit="us")
        columns = _columns_of(file.metadata)
        old_times = [column.path for column in columns if column.physical_type == "INT96"]
        # Arrow writes either all times as INT96, or none.
        become_new = bool(old_times) and any(column.logical_type.type == "TIMESTAMP" for column in columns)
        if old_times and (become_new or _has_far_times(file, old_times)):
            table = table.in_microseconds()
        codec = _codec_of(file.metadata)
    options: dict[str, object] = {
        "compression": codec,
        "use_deprecated_int96_timestamps": bool(old_times) and not become_new,
    }
    times_of_day = [_logical_type(column) for column in columns if column.logical_type.type == "TIME"]
    if times_of_day:
        options["write_time_adjusted_to_utc"] = times_of_day[0]["isAdjustedToUTC"]
    return Stored(table, options, columns, variants=_variants_in(file.metadata), old_times_become_new=become_new)


def require_same_types(stored: Stored, schema: pa.Schema) -> None:
    """Refuse a file with a type that Arrow reads as a plainer one, such as DuckDB's INTERVAL."""
    sink = pa.BufferOutputStream()
    pq.ParquetWriter(sink, schema, **stored.options).close()
    written = pq.read_metadata(pa.BufferReader(sink.getvalue()))
    lost = {
        before.path: str(before.logical_type)
        for before, after in zip(stored.columns, _columns_of(written), strict=False)
        if before.physical_type != "INT96" and _logical_type(before) != _logical_type(after)
    }
    has_spark_schema = schema.metadata is not None and SPARK_SCHEMA in schema.metadata
    if not has_spark_schema:  # with it, Spark knows its variants in any case
        lost |= dict.fromkeys(stored.variants - _variants_in(written), "Variant")
    if lost:
        name = min(lost)
        raise InputError(
            f"{stored.table.name} has the column {name!r} of type {lost[name]}, which the copy could not keep. Cast "
            "that column to a plainer type, or leave it out."
        )
