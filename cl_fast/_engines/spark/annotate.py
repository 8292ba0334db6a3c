"""Adds the flags and scores to the user's own DataFrame, which Spark computes again, perhaps in other partitions."""

from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa
import xxhash
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..._errors import InputError, Option
from ..._kernels.cuts import MAX_KEY, MIN_KEY
from ..._map.flagger import Flagger
from ..._output.tables import FLAG, SCORE, SUGGESTION, LabelNames
from ..._read.description import Description
from .. import cluster
from ..local import LocalEngine
from . import columns
from .engine import SparkEngine
from .output import label_type
from .packs import Batches, PackReader, partition_of

ADDED = FLAG, SCORE, SUGGESTION
TIE_KEY = "tie_key"


def annotate(df: DataFrame, engine: SparkEngine, flagger: Flagger) -> DataFrame:
    """Return the DataFrame with the columns in ADDED."""
    engine.require_running()
    reader = engine.reader
    used = list(engine.reader.columns)
    if taken := set(ADDED) & set(df.columns):
        raise InputError(f"The DataFrame already has the columns {sorted(taken)}. Rename them.")
    kinds = [field.dataType for field in df.schema]
    both = columns.numbered(df.select("*", *(columns.column(df, name) for name in used)))
    both = _cast(both, [_with_text_intervals(field.dataType) for field in both.schema])
    added = [T.BooleanType(), T.DoubleType(), label_type(engine.overview.names)]
    fields = [
        *both.schema[: len(kinds)],
        *map(T.StructField, ADDED, added, strict=True),
        T.StructField(TIE_KEY, T.StringType()),
    ]
    schema = T.StructType(fields)
    annotated = columns.with_partition(both).mapInArrow(partial(_annotate, reader, flagger, used, schema.names), schema)
    if _joins_ties(reader, flagger):
        flagged_ties = engine.input.mapInArrow(partial(_flagged_ties, reader, flagger), "flagged_key string")
        annotated = _settle_ties(annotated, flagged_ties)
    return _cast(annotated.select(schema.names[:-1]), kinds + added).toDF(*df.columns, *ADDED)


def _joins_ties(reader: PackReader, flagger: Flagger) -> bool:
    """Return whether ties go by position, but a row can be told by its id if Spark moves it."""
    return flagger.splits_ties and not reader.by_id and reader.schema.id_col is not None


def _settle_ties(annotated: DataFrame, flagged_ties: DataFrame) -> DataFrame:
    """Keep the flag of a row that ties with a cut only if the audit flagged it, wherever the row is now."""
    # With null as their key, a shuffle would send all of the other rows to one task.
    spread = annotated.withColumn("join_key", F.coalesce(TIE_KEY, F.monotonically_increasing_id().cast("string")))
    joined = spread.join(flagged_ties.distinct(), spread["join_key"] == F.col("flagged_key"), "left")
    is_flagged = F.col(FLAG) & (F.col(TIE_KEY).isNull() | F.col("flagged_key").isNotNull())
    return joined.withColumns({FLAG: is_flagged, SUGGESTION: F.when(is_flagged, F.col(SUGGESTION))})


def _with_text_intervals(kind: T.DataType) -> T.DataType:
    """Return the type with text for each interval that Arrow cannot carry."""
    if isinstance(kind, T.ArrayType):
        return T.ArrayType(_with_text_intervals(kind.elementType), kind.containsNull)
    if isinstance(kind, T.MapType):
        key, value = map(_with_text_intervals, (kind.keyType, kind.valueType))
        return T.MapType(key, value, kind.valueContainsNull)
    if isinstance(kind, T.StructType):
        return T.StructType(
            [T.StructField(f.name, _with_text_intervals(f.dataType), f.nullable, f.metadata) for f in kind]
        )
    return T.StringType() if isinstance(kind, T.YearMonthIntervalType | T.CalendarIntervalType) else kind


def _cast(df: DataFrame, kinds: list[T.DataType]) -> DataFrame:
    """Cast the columns to these types. Those that have theirs are left alone, so that they keep their metadata."""
    pairs = zip(df.schema, kinds, strict=True)
    return df.select(
        [F.col(f.name) if f.dataType == kind else F.col(f.name).cast(kind).alias(f.name) for f, kind in pairs]
    )


# The rest runs on the executors.


def _numbered(description: Description, number: int) -> Description:
    """Return the rows with one number for all: MIN_KEY wins each tie, and one below MAX_KEY loses it."""
    return replace(description, numbers=np.full(len(description.span), number))


def _is_tied(flagger: Flagger, description: Description) -> np.ndarray:
    """Return a mask of the rows whose flag depends on their number."""
    winning, losing = (_numbered(description, number) for number in (MIN_KEY, MAX_KEY - 1))
    return LocalEngine(winning, single_pass=True).mask(flagger) != LocalEngine(losing, single_pass=True).mask(flagger)


def _tie_keys(table: pa.Table, is_wanted: np.ndarray) -> pa.Array:
    """Return a hash of each wanted row, and null for the others. It is of all columns, as ids may repeat."""
    keys = np.full(len(table), None)
    keys[is_wanted] = [xxhash.xxh3_128_hexdigest(repr(row).encode()) for row in table.filter(is_wanted).to_pylist()]
    return pa.array(keys, pa.string())


def _flagged_ties(reader: PackReader, flagger: Flagger, batches: Batches) -> Batches:
    """Yield the keys of the audited rows that tie with a cut and are flagged."""
    for pack in reader.packs(batches):
        description = reader.describe_pack(pack)
        if (is_tied := _is_tied(flagger, description)).any():
            is_tied &= LocalEngine(description, single_pass=True).mask(flagger)
            yield pa.record_batch({"flagged_key": _tie_keys(pack.data, is_tied).drop_null()})


def _added_columns(flagger: Flagger, description: Description) -> list[pa.Array]:
    """Return the flag, the score and the suggested label of each row."""
    engine = LocalEngine(description, single_pass=True)
    suggested = np.full(len(description.span), -1)
    for start, issues in engine.map(lambda block: (block.digest.span.start, flagger.issues(block))):
        suggested[start + issues["row"]] = issues["suggested"]
    mask = suggested >= 0
    labels = LabelNames(description.schema.class_names).labels(suggested, ~mask)
    return [pa.array(mask), pa.array(engine.scores(flagger.scorer), from_pandas=True), labels]


def _annotate(reader: PackReader, flagger: Flagger, used: list[str], names: list[str], batches: Batches) -> Batches:
    for partition, its_batches in groupby(filter(len, batches), partition_of):
        without_partition = (batch.remove_column(batch.num_columns - 1) for batch in its_batches)
        yield from _annotate_partition(reader, flagger, used, names, partition, without_partition)


def _annotate_partition(
    reader: PackReader, flagger: Flagger, used: list[str], names: list[str], partition: int, batches: Batches
) -> Batches:
    """Yield one partition's batches with the added columns. Refuse it if its ties rely on an order that has changed."""
    joins_ties = _joins_ties(reader, flagger)
    relies_on_order = flagger.splits_ties and reader.schema.id_col is None
    start = 0
    fingerprint = 0
    has_ties = False
    for batch in batches:
        n_own = batch.num_columns - len(used)
        table = pa.table(batch.columns[n_own:], used)
        description = reader.describe(table, reader.first_row(partition, start))
        keys = pa.nulls(len(table), pa.string())
        if joins_ties:
            keys = _tie_keys(table, _is_tied(flagger, description))
            description = _numbered(description, MIN_KEY)
        yield pa.record_batch([*batch.columns[:n_own], *_added_columns(flagger, description), keys], names)
        if relies_on_order:
            fingerprint += reader.fingerprint(table, start)
            has_ties = has_ties or bool(_is_tied(flagger, description).any())
        start += len(batch)
    if has_ties and not reader.is_unchanged(partition, fingerprint):
        raise InputError(t"{cluster.changed_error()} An {Option('id_col')} also serves.")
