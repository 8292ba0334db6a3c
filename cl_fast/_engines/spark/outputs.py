"""A result's rows as DataFrames, and their writing by the executors."""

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
from ..._pipeline import Settings
from ..._reduce.joint import Joint
from ..._results.flags import NO_MASK, require_scores
from ..._results.issues import Issues, issues_in
from ..._results.location import Location, SavedFile
from ..._results.storage import ISSUES_FILE, SCORE_PARTS
from ..._results.writing import write_parquet
from ..tasks import ClusterFlags
from . import columns, executors
from .engine import SparkEngine


def label_type(names: list[Label] | None) -> T.DataType:
    return T.StringType() if names and isinstance(names[0], str) else T.LongType()


def _issue_table(flagger: Flagger, with_ids: bool, names: list[Label] | None, block: OpenBlock) -> pa.Table:
    return Issues([issues_in(flagger, with_ids, block)], names).table()


def _score_table(scorer: Scorer, with_ids: bool, block: OpenBlock) -> pa.Table:
    rows = np.arange(block.n_rows)
    ids = {"id": block.ids_at(rows)["id"]} if with_ids else {}
    return pa.table({"row": block.numbers_of(rows), **ids, "score": pa.array(scorer.scores(block), from_pandas=True)})


class SparkFlags(ClusterFlags):
    def __init__(self, engine: SparkEngine, settings: Settings, joint: Joint, flagger: Flagger) -> None:
        super().__init__(engine, settings, joint, flagger, with_ids=engine.id_type is not None)
        self.engine = engine

    def _schema(self, kinds: dict[str, T.DataType]) -> T.StructType:
        kinds = {"row": T.LongType(), "id": self.engine.id_type} | kinds
        return T.StructType([T.StructField(name, kind) for name, kind in kinds.items() if kind])

    @property
    def mask(self) -> DataFrame:
        raise InputError(NO_MASK)

    @property
    def issues(self) -> DataFrame:
        names = self.engine.overview.names
        kinds = dict.fromkeys(("given_label", "suggested_label"), label_type(names))
        kinds |= dict.fromkeys(("given_prob", "suggested_prob", "score"), T.DoubleType())
        issues = self.engine.map(partial(_issue_table, self.flagger, self.with_ids, names), self._schema(kinds))
        return issues.orderBy("score", "row")

    @property
    def scores(self) -> DataFrame:
        require_scores(self.has_scores)
        table = partial(_score_table, self.flagger.scorer, self.with_ids)
        return self.engine.map(table, self._schema({"score": T.DoubleType()}), needs_input=True)

    def write(self, folder: Location) -> list[SavedFile]:
        files = _write(folder, ISSUES_FILE, self.issues)
        return files + _write(folder, SCORE_PARTS, self.scores) if self.has_scores else files


def _write(folder: Location, name: str, rows: DataFrame) -> list[SavedFile]:
    """Spark's own writer would rename files, and knows other URLs than pyarrow does."""
    (folder / name).make_folder()
    parts = rows.mapInArrow(partial(executors.write, folder, name), executors.FILE_SCHEMA).collect()
    if not parts:
        return [write_parquet(folder, f"{name}/part-00000.parquet", [columns.first_rows(rows, 0)])]
    return sorted(SavedFile(*part) for part in parts)
