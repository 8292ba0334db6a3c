"""Chooses the columns of a DataFrame, and selects them in a form that Arrow carries."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema

from ..._describe.class_names import wants_sorted
from ..._describe.inputs import describe
from ..._errors import InputError
from ..._options import InputOptions, Inputs
from ..._read.description import Description
from ..._read.overview import Overview
from ..._tasks.base import Task

SAMPLE_ROWS = 256
LARGE_SAMPLE_ROWS = 4096


def _is_vector(kind: T.DataType) -> bool:
    return type(kind).__name__ == "VectorUDT"


def column(df: DataFrame, name: str) -> Column:
    """Select a column in a form that Arrow carries. One that could only be shown becomes text."""
    quoted = F.col("`" + name.replace("`", "``") + "`")
    kind = df.schema[name].dataType
    if isinstance(kind, T.GeometryType | T.GeographyType):
        return F.hex(F.st_asbinary(quoted))
    if not _is_readable(kind):
        return quoted.cast("string")
    if _is_vector(kind):
        from pyspark.ml.functions import vector_to_array

        return vector_to_array(quoted)
    return quoted


def used(overview: Overview) -> list[str]:
    """Return the distinct names of the columns that an audit reads."""
    return list(dict.fromkeys(name for names in overview.columns.values() for name in names))


def arrow_schema(schema: T.StructType) -> pa.Schema:
    """Convert a schema. Spark fails for timestamps unless it is told a time zone."""
    return to_arrow_schema(schema, timezone="UTC")


def first_rows(df: DataFrame, count: int) -> pa.Table:
    """Bring the first `count` rows to the driver. For none, no job is run."""
    return df.limit(count).toArrow() if count else arrow_schema(df.schema).empty_table()


def numbered(df: DataFrame) -> DataFrame:
    """Rename the columns c0, c1 and so on, since mapInArrow takes a dot in a name for a field access."""
    return df.toDF(*(f"c{index}" for index in range(len(df.columns))))


def with_partition(df: DataFrame) -> DataFrame:
    """Add each row's partition as the last column. A task's own number changes if the user coalesces our output."""
    # Without a generator below it, Spark works the column out on the driver for a local table, as 0 for every row.
    return df.withColumn("partition", F.explode(F.array(F.lit(0)))).withColumn("partition", F.spark_partition_id())


def _serialised(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        yield pa.record_batch({"stream": pa.array([sink.getvalue().to_pybytes()], pa.binary())})


def tables_of(df: DataFrame) -> Iterator[pa.Table]:
    """Bring the rows to the driver in order, a partition at a time. There is one table at least."""
    streams = numbered(df).mapInArrow(_serialised, "stream binary").toLocalIterator()
    tables = (pa.ipc.open_stream(bytes(row.stream)).read_all().rename_columns(df.columns) for row in streams)
    first = next(tables, None)
    yield first_rows(df, 0) if first is None else first
    yield from tables


def _is_readable(kind: T.DataType) -> bool:
    """Return whether Arrow carries a type in a form that the readers take."""
    if isinstance(kind, T.ArrayType):
        return _is_readable(kind.elementType) and not _is_vector(kind.elementType)
    if isinstance(kind, T.StructType):  # a pair of a label and a score
        return all(isinstance(field.dataType, T.StringType | T.NumericType) for field in kind)
    scalars = T.NumericType, T.StringType, T.BooleanType, T.BinaryType, T.DateType, T.TimestampType, T.TimestampNTZType
    return isinstance(kind, scalars) or _is_vector(kind)


def readable(df: DataFrame, shown: Collection[str] = ()) -> DataFrame:
    """Select the columns that Arrow can carry or that are to be shown, if they have a name of their own."""
    uses = Counter(name.lower() for name in df.columns)  # Spark's names ignore case
    shown = {name.lower() for name in shown}
    names = [field.name for field in df.schema if _is_readable(field.dataType) or field.name.lower() in shown]
    names = [name for name in names if uses[name.lower()] == 1]
    return df.select([column(df, name).alias(name) for name in names])


def describe_frame(df: DataFrame, task: Task, inputs: Inputs, options: InputOptions) -> Description:
    """Infer a DataFrame's schema from the types of its columns and, where those cannot tell, from its first rows."""
    uses = Counter(name.lower() for name in df.columns)
    candidates = readable(df, options.shown)
    named = {str(name).lower() for name in (*options.named_columns, *options.shown, options.values_col)}
    for name in df.columns:
        if name.lower() in named and name not in candidates.columns:
            cause = (
                "is named twice" if uses[name.lower()] > 1 else f"has type {df.schema[name].dataType.simpleString()}"
            )
            raise InputError(f"The column {name!r} cannot be read, as it {cause}. Select a column that can.")

    def describe_first(rows: DataFrame, count: int) -> Description:
        return describe(task, replace(inputs, labels=first_rows(rows, count)), options, allow_empty=True)

    description = describe_first(candidates, 0)
    schema = description.schema
    kind = candidates.schema[schema.value_cols[0]].dataType
    is_array = isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.NumericType)
    checks_members = options.check_alignment and schema.members
    if options.logits or checks_members or not is_array or description.groups or wants_sorted(options.class_names):
        description = describe_first(candidates, SAMPLE_ROWS)
    if description.schema.multi_hot is None:  # those rows have only lists that could be read either way, or none
        labelled = candidates.where(column(candidates, schema.label_cols[0]).isNotNull())
        description = describe_first(labelled, LARGE_SAMPLE_ROWS)
    return description
