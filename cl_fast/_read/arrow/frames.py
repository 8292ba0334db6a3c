"""Reads tables that are in memory."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..._errors import InputError
from ..._recognise import is_pandas
from .tables import Batches, Table

SCHEMA_ROWS = 1000  # from which the types of pandas' columns are inferred


class FrameTable(Table):
    """A pandas or Polars frame, or an Arrow table."""

    def __init__(self, frame: Any, name: str) -> None:
        if is_pandas(frame) and any(hasattr(kind, "fill_value") for kind in frame.dtypes):
            raise InputError(f"{name} has sparse columns. Pass a SciPy matrix, as from its sparse.to_coo().")
        self.name = name
        self._frame = frame if is_pandas(frame) else pa.table(frame)
        self.n_rows = len(self._frame)
        try:
            self.schema = self._slice(None, 0, SCHEMA_ROWS).schema
        except pa.ArrowException:  # some column holds objects, and may not be needed
            self.schema = pa.schema([self._field(str(column)) for column in frame.columns])

    def _field(self, name: str) -> pa.Field:
        """Return the field of one column. One that Arrow cannot convert counts as text."""
        try:
            return self._slice([name], 0, SCHEMA_ROWS).field(0)
        except pa.ArrowException:
            return pa.field(name, pa.string())

    def _slice(self, columns: list[str] | None, start: int, stop: int) -> pa.Table:
        """Return these rows of the named columns, or of all columns, as an Arrow table."""
        if isinstance(self._frame, pa.Table):
            table = self._frame[start:stop]
            return table.select(columns) if columns else table
        piece = self._frame.iloc[start:stop].rename(columns=str)
        if not piece.columns.is_unique:
            raise InputError(f"{self.name} has two columns of the same name. Rename one.")
        if columns:
            piece = piece[columns]
        for name in piece.columns[piece.dtypes == np.dtype(object)]:
            # A sentence's probabilities are a matrix, and Arrow takes only flat arrays.
            if len(piece) and getattr(piece[name].iloc[0], "ndim", 0) == 2:
                piece = piece.assign(**{name: piece[name].map(list)})
        return pa.Table.from_pandas(piece, preserve_index=False, nthreads=1)

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        for start in range(row, self.n_rows, size):
            yield start, self._slice(columns, start, start + size)


def one_column(values: pa.Array | pa.ChunkedArray, name: str) -> FrameTable:
    """Return a table that has these values as its only column."""
    return FrameTable(pa.table({name: values}), name)
