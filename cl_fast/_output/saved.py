"""The output of a result that was loaded from a folder."""

import io
from collections.abc import Iterator
from functools import cached_property
from operator import methodcaller

import numpy as np
import pyarrow as pa

from .._errors import InputError
from .._map.examples import Highlights
from .._read import npy
from .._read.locations import Location, chunks_of
from .._storage.names import ISSUES_FILE, MASK_FILE, SCORE_PARTS, SCORES_FILE, SMALL_FILES
from .._storage.snapshot import Snapshot
from .._storage.writing import SavedFile, write_file
from . import tables
from .base import NO_MASK, Output, require_scores


class SavedOutput(Output):
    """The output of a result that was loaded, read from its snapshot when it is asked for."""

    def __init__(self, files: Snapshot, highlights: Highlights, n_issues: int, rows_are_ids: bool) -> None:
        self._files = files
        self.n_issues = n_issues
        self.rows_are_ids = rows_are_ids
        self._highlights = highlights

    @property
    def highlights(self) -> Highlights:
        return self._highlights

    def _parts(self, name: str) -> list[str]:
        return [part for part in self._files.spans if part.startswith(name)]

    def _joined(self, name: str) -> pa.Table:
        return pa.concat_tables(map(self._files.table, self._parts(name)), promote_options="permissive")

    def _array(self, name: str, dtype: type) -> np.ndarray:
        data = self._files.read(name)
        header = io.BytesIO(data[:4096])
        npy.read_header(header)
        return np.frombuffer(data, dtype, offset=header.tell())

    @cached_property
    def mask(self) -> np.ndarray:
        if not self._parts(MASK_FILE):
            raise InputError(NO_MASK)
        return self._array(MASK_FILE, np.bool_)

    @cached_property
    def issues(self) -> pa.Table:
        table = self._joined(ISSUES_FILE)
        if len(self._parts(ISSUES_FILE)) == 1:
            return table
        return table.sort_by([(name, "ascending") for name in tables.issue_order(table.column_names)])

    @cached_property
    def scores(self) -> np.ndarray | pa.Table:
        if self._parts(SCORE_PARTS):
            return self._joined(SCORE_PARTS).sort_by("row")
        require_scores(bool(self._parts(SCORES_FILE)))
        return self._array(SCORES_FILE, np.float64)

    def issue_tables(self) -> Iterator[pa.Table]:
        for file in map(self._files.parquet, self._parts(ISSUES_FILE)):
            yield file.schema_arrow.empty_table()
            yield from map(pa.table, file.iter_batches(tables.BATCH_ROWS // 8, use_threads=False))

    def score_pieces(self) -> Iterator[np.ndarray] | None:
        if not self._parts(SCORES_FILE):
            return None
        stream = self._files.open(SCORES_FILE)
        npy.read_header(stream)
        return map(np.frombuffer, chunks_of(stream))

    def write(self, folder: Location) -> list[SavedFile]:
        names = [name for name in self._files.spans if name not in SMALL_FILES]
        for parts in {name.rpartition("/")[0] for name in names} - {""}:
            (folder / parts).make_folder()
        return [write_file(folder, name, methodcaller("writelines", self._files.chunks(name))) for name in names]
