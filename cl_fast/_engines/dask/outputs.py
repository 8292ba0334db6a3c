"""A result's rows as Dask collections, and their writing by the workers."""

from collections.abc import Iterable, Iterator
from functools import partial

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from ..._map.flagger import Flagger
from ..._options import Label
from ..._pipeline import Settings
from ..._reduce.joint import Joint
from ..._results.flags import require_scores
from ..._results.issues import BlockIssues, Issues, issues_in
from ..._results.location import Location, SavedFile, chunks_of
from ..._results.storage import ISSUES_FILE, MASK_FILE, SCORES_FILE, unshared_error
from ..._results.writing import write_npy, write_parquet
from ..tasks import ClusterFlags
from .engine import DaskEngine


def _joined(pieces: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate(list(pieces))


def _as_frame(names: list[Label] | None, blocks: Iterable[BlockIssues]) -> object:
    import pandas as pd

    issues = Issues(blocks, names).table()
    frame = issues.to_pandas()
    if "id" in frame and (kind := str(issues["id"].type)).startswith(("int", "uint")):  # a null would make them floats
        nullable = pd.UInt64Dtype() if kind.startswith("u") else pd.Int64Dtype()
        frame["id"] = issues["id"].to_pandas(types_mapper=lambda _: nullable)
    return frame


def _write_piece(folder: Location, name: str, arrays: Iterable[np.ndarray], index: int) -> None:
    if not folder.is_folder():
        raise unshared_error(folder)
    folder.write_file(f"{name}-{index}", lambda file: file.writelines(array.data for array in arrays))


def _write_issues(folder: Location, names: list[Label] | None, blocks: Iterable[BlockIssues], index: int) -> SavedFile:
    issues = Issues(blocks, names)
    _write_piece(folder, MASK_FILE, [issues.mask()], index)
    return write_parquet(folder, f"{ISSUES_FILE}/part-{index}.parquet", issues.tables())


class DaskFlags(ClusterFlags):
    def __init__(self, engine: DaskEngine, settings: Settings, joint: Joint, flagger: Flagger, with_ids: bool) -> None:
        super().__init__(engine, settings, joint, flagger, with_ids)
        self._engine, self._issues_in = engine, partial(issues_in, flagger, with_ids)

    def _array(self, pieces: list[Delayed], dtype: type) -> da.Array:
        sized = zip(pieces, self._engine.sizes, strict=True)
        return da.concatenate([da.from_delayed(piece, (size,), dtype) for piece, size in sized])

    @property
    def mask(self) -> da.Array:
        return self._array(self._engine.map(self.flagger.mask, _joined), np.bool_)

    @property
    def scores(self) -> da.Array:
        require_scores(self.has_scores)
        return self._array(self._engine.map(self.flagger.scorer.scores, _joined), np.float64)

    @property
    def issues(self) -> object:
        import dask.dataframe as dd

        frames = self._engine.map(self._issues_in, partial(_as_frame, self._engine.overview.names))
        return dd.from_delayed(frames, verify_meta=False).sort_values(["score", "row"], ignore_index=True)

    def write(self, folder: Location) -> list[SavedFile]:
        engine, n_rows = self._engine, self._engine.overview.n_rows
        (folder / ISSUES_FILE).make_folder()
        parts = engine.map(self._issues_in, partial(_write_issues, folder, engine.overview.names), numbered=True)
        scores = []
        if self.has_scores:
            scores = engine.map(self.flagger.scorer.scores, partial(_write_piece, folder, SCORES_FILE), numbered=True)
        files, _ = dask.compute(parts, scores)
        files.append(write_npy(folder, MASK_FILE, np.bool_, n_rows, self._pieces(folder, MASK_FILE)))
        if self.has_scores:
            files.append(write_npy(folder, SCORES_FILE, np.float64, n_rows, self._pieces(folder, SCORES_FILE)))
        return files

    def _pieces(self, folder: Location, name: str) -> Iterator[bytes]:
        """Workers cannot each write to their place in one file of an object store, so the driver joins their pieces."""
        for piece in (folder / f"{name}-{index}" for index in range(len(self._engine.sizes))):
            if not piece.exists():
                raise unshared_error(folder)
            with piece.open() as stream:
                yield from chunks_of(stream)
            piece.remove()
