"""A result's rows as Dask collections, and their writing by the workers."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import dask
import dask.array as da
import numpy as np
import pyarrow as pa
from dask.delayed import Delayed

from ..._digest.digest import OpenBlock
from ..._output.base import Flagging, require_scores
from ..._output.issues import BlockIssues, Issues, issues_in
from ..._output.tables import issue_order
from ..._read.locations import Location
from ..._read.overview import Overview
from ..._storage.names import ISSUES_FILE, MASK_FILE, SCORES_FILE
from ..._storage.pieces import take_pieces, write_piece
from ..._storage.writing import SavedFile, write_npy, write_parquet
from ..cluster import ClusterOutput

if TYPE_CHECKING:
    from .engine import DaskEngine


def _joined(pieces: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate(list(pieces))


def _as_frame(issues: pa.Table) -> object:
    """Return a table of issues as a pandas frame, with types that are the same in every partition."""
    import pandas as pd

    def kept_in_arrow(kind: pa.DataType) -> pd.ArrowDtype | None:
        """Keep in Arrow a type that pandas would hold as objects, since Dask would take those for strings."""
        is_object = pd.api.types.is_object_dtype(pa.array([], kind).to_pandas())
        return pd.ArrowDtype(kind) if is_object else None

    frame = issues.to_pandas(types_mapper=kept_in_arrow)
    if "id" in frame and (kind := str(issues["id"].type)).startswith(("int", "uint")):  # a null would make them floats
        nullable = pd.UInt64Dtype() if kind.startswith("u") else pd.Int64Dtype()
        frame["id"] = issues["id"].to_pandas(types_mapper=lambda _: nullable)
    return frame


def _issue_table(overview: Overview, blocks: Iterable[BlockIssues]) -> pa.Table:
    return Issues(blocks, overview).table()


def _issue_frame(overview: Overview, blocks: Iterable[BlockIssues]) -> object:
    return _as_frame(_issue_table(overview, blocks))


def _write_issues(folder: Location, overview: Overview, blocks: Iterable[BlockIssues], index: int) -> SavedFile:
    issues = Issues(blocks, overview)
    write_piece(folder, MASK_FILE, issues.masks(), index)
    return write_parquet(folder, f"{ISSUES_FILE}/part-{index}.parquet", issues.tables())


class DaskOutput(ClusterOutput):
    """The issues as a Dask DataFrame, and the mask and the scores as Dask arrays."""

    def __init__(self, engine: DaskEngine, flagging: Flagging) -> None:
        super().__init__(engine, flagging)
        self._engine = engine
        self._issues_in = partial(issues_in, self.flagger, engine.overview)

    def _array(self, pieces: list[Delayed], dtype: type, rows_per_value: int = 1) -> da.Array:
        sized = zip(pieces, self._engine.sizes, strict=True)
        return da.concatenate([da.from_delayed(piece, (size // rows_per_value,), dtype) for piece, size in sized])

    @property
    def mask(self) -> da.Array:
        return self._array(self._engine.map(self.flagger.mask, _joined), np.bool_)

    @property
    def scores(self) -> da.Array:
        require_scores(self.has_scores)
        scorer = self.flagger.scorer
        return self._array(self._engine.map(scorer.scores, _joined), np.float64, scorer.rows_per_score)

    @property
    def issues(self) -> object:
        import dask.dataframe as dd

        if self.gathered:
            return dd.from_pandas(_as_frame(self.gathered.table), npartitions=1)
        frames = self._engine.map(self._issues_in, partial(_issue_frame, self._engine.overview))
        issues = dd.from_delayed(frames, verify_meta=False)
        return issues.sort_values(issue_order(issues.columns), ignore_index=True)

    def issue_tables(self) -> Iterator[pa.Table]:
        return (
            each.compute() for each in self._engine.map(self._issues_in, partial(_issue_table, self._engine.overview))
        )

    def score_pieces(self) -> Iterator[np.ndarray] | None:
        pieces = self._engine.map(self.flagger.scorer.scores, _joined)
        return (each.compute() for each in pieces) if self.has_scores else None

    def write(self, folder: Location) -> list[SavedFile]:
        """Have the workers write their shares, and join the pieces of the mask and the scores into one file each."""
        engine = self._engine
        overview = self._engine.overview
        numbers = range(len(self._engine.sizes))

        def in_pieces(function: Callable[[OpenBlock], np.ndarray], name: str) -> list[Delayed]:
            return engine.map(function, partial(write_piece, folder, name), numbered=True)

        scores = in_pieces(self.flagger.scorer.scores, SCORES_FILE) if self.has_scores else []
        if self.gathered:
            dask.compute(in_pieces(self.flagger.mask, MASK_FILE), scores)
            files = [write_parquet(folder, ISSUES_FILE, [self.gathered.table])]
        else:
            (folder / ISSUES_FILE).make_folder()
            parts = engine.map(self._issues_in, partial(_write_issues, folder, overview), numbered=True)
            files, _ = dask.compute(parts, scores)
        files.append(write_npy(folder, MASK_FILE, np.bool_, overview.shape, take_pieces(folder, MASK_FILE, numbers)))
        if self.has_scores:
            pieces = take_pieces(folder, SCORES_FILE, numbers)
            files.append(write_npy(folder, SCORES_FILE, np.float64, overview.scores_shape, pieces))
        return files
