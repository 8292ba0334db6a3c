"""Reads tables that are in memory."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..._errors import InputError
from .tables import Batches, Table


class FrameTable(Table):
    """A pandas or Polars frame, or an Arrow table."""

    def __init__(self, frame: Any, name: str) -> None:
        if hasattr(frame, "iloc") and any(hasattr(kind, "fill_value") for kind in frame.dtypes):
            raise InputError(f"{name} has sparse columns. Pass a SciPy matrix, as from its sparse.to_coo().")
        self.name = name
        self._frame = frame if hasattr(frame, "iloc") else pa.table(frame)
        self.n_rows = len(self._frame)
        try:
            self.schema = self._slice(None, 0, 1000).schema
        except pa.ArrowException:  # some column holds objects, and may not be needed
            self.schema = pa.schema(map(self._field, map(str, frame.columns)))

    def _field(self, name: str) -> pa.Field:
        try:
            return self._slice([name], 0, 1000).field(0)
        except pa.ArrowException:
            return pa.field(name, pa.string())

    def _slice(self, columns: list[str] | None, start: int, stop: int) -> pa.Table:
        if isinstance(self._frame, pa.Table):
            return self._frame[start:stop].select(columns or range(self._frame.num_columns))
        piece = self._frame.iloc[start:stop].rename(columns=str)
        if not piece.columns.is_unique:
            raise InputError(f"{self.name} has two columns of the same name. Rename one.")
        piece = piece[columns] if columns else piece
        for name in piece.columns[piece.dtypes == np.dtype(object)] if len(piece) else ():
            if getattr(piece[name].iloc[0], "ndim", 0) == 2:  # a sentence's; Arrow takes only flat arrays
                piece = piece.assign(**{name: piece[name].map(list)})
        return pa.Table.from_pandas(piece, preserve_index=False, nthreads=1)

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        for start in range(row, self.n_rows, size):
            yield start, self._slice(columns, start, start + size)


def one_column(values: pa.Array | pa.ChunkedArray, name: str) -> FrameTable:
    return FrameTable(pa.table({name: values}), name)
