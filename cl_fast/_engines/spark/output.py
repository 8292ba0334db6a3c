"""A result's rows as DataFrames, and their writing by the executors."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from ..._digest.digest import OpenBlock
from ..._errors import InputError
from ..._map.flagger import Flagger
from ..._map.scorer import Scorer
from ..._options import Label
from ..._output.base import NO_MASK, Flagging, require_scores
from ..._output.issues import Issues, issue_schema, issues_in
from ..._output.tables import issue_order
from ..._read.locations import Location
from ..._read.overview import Overview
from ..._storage.names import ISSUES_FILE, MASK_FILE, SCORE_PARTS
from ..._storage.pieces import take_pieces, write_piece
from ..._storage.writing import SavedFile, write_npy, write_parquet
from ..cluster import ClusterOutput
from . import columns, executors

if TYPE_CHECKING:
    from .engine import SparkEngine


SCORES = pa.schema({"row": pa.int64(), "id": pa.null(), "score": pa.float64()})


def label_type(names: list[Label] | None) -> T.DataType:
    """Return the Spark type of the labels in the output."""
    return T.StringType() if names and isinstance(names[0], str) else T.LongType()


def _issue_table(flagger: Flagger, overview: Overview, block: OpenBlock) -> pa.Table:
    return Issues([issues_in(flagger, overview, block)], overview).table()


def _score_table(scorer: Scorer, with_ids: bool, block: OpenBlock) -> pa.Table:
    rows = np.arange(0, block.n_rows, scorer.rows_per_score)
    columns = {"row": block.numbers_of(rows) // scorer.rows_per_score}
    columns |= {"id": block.ids_at(rows)["id"]} if with_ids else {}
    return pa.table(columns | {"score": pa.array(scorer.scores(block), from_pandas=True)})


def _write_mask(folder: Location, flagger: Flagger, block: OpenBlock) -> pa.Table:
    write_piece(folder, MASK_FILE, [flagger.mask(block)], block.numbering.first_row)
    return pa.table({"first_row": [block.numbering.first_row]})


class SparkOutput(ClusterOutput):
    """The issues and the scores as DataFrames. There is no mask, as the rows of a DataFrame have no order."""

    def __init__(self, engine: SparkEngine, flagging: Flagging) -> None:
        super().__init__(engine, flagging)
        self.engine = engine
        self.rows_are_ids = engine.reader.by_id

    def _schema(self, fields: pa.Schema) -> T.StructType:
        """Return a schema in Spark's types. The ids and the shown columns have those that they had in the input."""
        return T.StructType([T.StructField(field.name, self._type_of(field)) for field in fields])

    def _type_of(self, field: pa.Field) -> T.DataType:
        if field.name in self.engine.detail_types:
            return self.engine.detail_types[field.name]
        return T.LongType() if pa.types.is_integer(field.type) else from_arrow_type(field.type)

    @property
    def mask(self) -> DataFrame:
        raise InputError(NO_MASK)

    @property
    def issues(self) -> DataFrame:
        engine = self.engine
        if self.gathered:
            table = self.gathered.table
            return engine.input.sparkSession.createDataFrame(table.to_pylist(), self._schema(table.schema))
        return self._unsorted().orderBy(*issue_order(issue_schema(engine.overview).names))

    def _unsorted(self) -> DataFrame:
        overview = self.engine.overview
        needs_input = bool(overview.n_groups or overview.shown)
        return self.engine.map(
            partial(_issue_table, self.flagger, overview), self._schema(issue_schema(overview)), needs_input
        )

    def issue_tables(self) -> Iterator[pa.Table]:
        return columns.tables_of(self._unsorted())

    @property
    def scores(self) -> DataFrame:
        require_scores(self.has_scores)
        has_ids = self.engine.overview.has_ids
        schema = self._schema(SCORES if has_ids else SCORES.remove(SCORES.get_field_index("id")))
        return self.engine.map(partial(_score_table, self.flagger.scorer, has_ids), schema, needs_input=True)

    def write(self, folder: Location) -> list[SavedFile]:
        if self.gathered:
            files = [write_parquet(folder, ISSUES_FILE, [self.gathered.table]), self._write_mask(folder)]
        else:
            files = _write(folder, ISSUES_FILE, self.issues)
        return files + _write(folder, SCORE_PARTS, self.scores) if self.has_scores else files

    def _write_mask(self, folder: Location) -> SavedFile:
        written = self.engine.map(
            partial(_write_mask, folder, self.flagger), T.StructType().add("first_row", T.LongType())
        ).collect()
        pieces = take_pieces(folder, MASK_FILE, sorted(row.first_row for row in written))
        return write_npy(folder, MASK_FILE, np.bool_, self.engine.overview.shape, pieces)


def _write(folder: Location, name: str, rows: DataFrame) -> list[SavedFile]:
    """Write a DataFrame as a folder of Parquet parts.

    Spark's own writer would rename files, and knows other URLs than pyarrow does.
    """
    (folder / name).make_folder()
    parts = rows.mapInArrow(partial(executors.write, folder, name), executors.FILE_SCHEMA).collect()
    if not parts:
        return [write_parquet(folder, f"{name}/part-00000.parquet", [columns.first_rows(rows, 0)])]
    return sorted(SavedFile(*part) for part in parts)
