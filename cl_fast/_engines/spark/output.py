"""A result's rows as DataFrames, and their writing by the executors."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from ..._digest.digest import OpenBlock
from ..._errors import InputError
from ..._map.flagger import Flagger
from ..._map.scorer import Scorer
from ..._options import Label
from ..._output.base import NO_MASK, require_scores
from ..._output.issues import Issues, issue_columns, issues_in
from ..._output.tables import issue_order
from ..._pipeline import Outcome, Settings
from ..._read.description import Overview
from ..._storage.location import Location, SavedFile
from ..._storage.pieces import take_pieces, write_piece
from ..._storage.saving import ISSUES_FILE, MASK_FILE, SCORE_PARTS
from ..._storage.writing import write_npy, write_parquet
from ..cluster import ClusterOutput
from . import columns, executors
from .engine import SparkEngine


def label_type(names: list[Label] | None) -> T.DataType:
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
    def __init__(self, engine: SparkEngine, settings: Settings, outcome: Outcome) -> None:
        super().__init__(engine, settings, outcome)
        self.engine, self.rows_are_ids = engine, engine.layout.by_id

    def _schema(self, names: Iterable[str]) -> T.StructType:
        kinds = dict.fromkeys(("given_label", "suggested_label", "tag"), label_type(self.engine.overview.names))
        kinds |= dict.fromkeys(("given_prob", "suggested_prob", "tag_prob", "score"), T.DoubleType())
        kinds |= {"word": T.StringType(), "problem": T.StringType(), **self.engine.detail_types}
        return T.StructType([T.StructField(name, kinds.get(name, T.LongType())) for name in names])

    @property
    def mask(self) -> DataFrame:
        raise InputError(NO_MASK)

    @property
    def issues(self) -> DataFrame:
        engine = self.engine
        if self.pixel_issues:
            table = self.pixel_issues.table
            return engine.input.sparkSession.createDataFrame(table.to_pylist(), self._schema(table.column_names))
        return self._unsorted().orderBy(*issue_order(issue_columns(engine.overview)))

    def _unsorted(self) -> DataFrame:
        overview = self.engine.overview
        needs_input = overview.task != "classification" or bool(overview.shown)
        return self.engine.map(
            partial(_issue_table, self.flagger, overview), self._schema(issue_columns(overview)), needs_input
        )

    def issue_tables(self) -> Iterator[pa.Table]:
        return columns.tables_of(self._unsorted())

    @property
    def scores(self) -> DataFrame:
        require_scores(self.has_scores)
        has_ids = self.engine.overview.has_ids
        schema = self._schema(["row", *["id"] * has_ids, "score"])
        return self.engine.map(partial(_score_table, self.flagger.scorer, has_ids), schema, needs_input=True)

    def write(self, folder: Location) -> list[SavedFile]:
        if self.pixel_issues:
            files = [write_parquet(folder, ISSUES_FILE, [self.pixel_issues.table]), self._write_mask(folder)]
        else:
            files = _write(folder, ISSUES_FILE, self.issues)
        return files + _write(folder, SCORE_PARTS, self.scores) if self.has_scores else files

    def _write_mask(self, folder: Location) -> SavedFile:
        written = self.engine.map(partial(_write_mask, folder, self.flagger), self._schema(["first_row"])).collect()
        pieces = take_pieces(folder, MASK_FILE, sorted(row.first_row for row in written))
        return write_npy(folder, MASK_FILE, np.bool_, self.engine.overview.shape, pieces)


def _write(folder: Location, name: str, rows: DataFrame) -> list[SavedFile]:
    """Spark's own writer would rename files, and knows other URLs than pyarrow does."""
    (folder / name).make_folder()
    parts = rows.mapInArrow(partial(executors.write, folder, name), executors.FILE_SCHEMA).collect()
    if not parts:
        return [write_parquet(folder, f"{name}/part-00000.parquet", [columns.first_rows(rows, 0)])]
    return sorted(SavedFile(*part) for part in parts)
