"""Columns of a table as a part."""

import numpy as np
import pyarrow as pa

from ..._errors import InputError
from ..parts import BATCH_BYTES, Part, Piece, RowReader
from .tables import PEEK_ROWS, Batches, Table
from .values import is_text, item_type, list_matrix, list_width, numbers_of, plain, reading, storage_type

_BATCH_VALUES = 1 << 21


def first_width(table: Table, name: str) -> int:
    """The length of the first list in a column that is not null, or else 0."""
    kind = storage_type(table.schema.field(name).type)
    if pa.types.is_fixed_size_list(kind):
        return int(kind.list_size)
    with reading(table.name):
        widths = (list_width(batch.column(0)) for _, batch in table.batches([name], 0, 64))
        return next((width for width in widths if width is not None), 0)


class _Columns:
    """With `numeric` they are read as a matrix of numbers; so is a column of lists, unless it is `ragged`."""

    def __init__(self, table: Table, names: list[str], numeric: bool, width: int | None, ragged: bool) -> None:
        self.table, self.names, self.numeric = table, names, numeric
        self.kind = table.schema.field(names[0]).type
        self.is_list = item_type(self.kind) is not None and not ragged
        self.row_shape: tuple[int, ...] = (len(names),) if len(names) > 1 else ()
        if self.is_list:
            self.row_shape = (first_width(table, names[0]) if width is None else width,)
        self._row_bytes = 0

    def measure_row(self) -> int:
        """Text has no fixed size, so it is measured, once it is needed."""
        is_fixed = pa.types.is_primitive(self.kind) and not self.table.from_text
        if self.numeric or self.is_list or is_fixed or self.row_shape:
            return 8 * max(self.row_shape, default=1)
        if not self._row_bytes:
            with reading(self.table.name):
                first = next(
                    (plain(batch.column(0)) for _, batch in self.table.batches(self.names, 0, PEEK_ROWS)), None
                )
                first = getattr(first, "dictionary", first)
                self._row_bytes = max(first.nbytes // len(first) if first else 1, self.table.value_bytes(self.names[0]))
        return self._row_bytes

    def open(self) -> RowReader:
        return _ColumnsReader(self)


def table_part(table: Table, names: list[str], numeric: bool, width: int | None = None, ragged: bool = False) -> Part:
    """`width` is the length that lists must have. Without it, the first says."""
    columns = _Columns(table, names, numeric, width, ragged)
    items = item_type(columns.kind)
    return Part(
        table.name,
        (table.n_rows, *columns.row_shape),
        columns.open,
        item_size=items.byte_width if items is not None and pa.types.is_floating(items) else 8,
        needs_decoding=table.needs_decoding,
        from_text=table.from_text or names[0] in table.partition_keys,
        is_file=table.location is not None,
        location=table.location,
        batch_offsets=table.batch_offsets,
        decoding_offsets=table.decoding_offsets,
        measure_row=columns.measure_row,
        form=str(table.layout) if table.layout else "",
        layout=table.layout,
    )


class _ColumnsReader(RowReader):
    """Reads that follow each other share one run through the table's batches."""

    def __init__(self, columns: _Columns) -> None:
        self._columns, self._table = columns, columns.table
        by_values = _BATCH_VALUES // max((*columns.row_shape, 2))
        self._batch_rows = max(min(by_values, BATCH_BYTES // max(columns.measure_row(), 1)), 1)
        self._batches: Batches | None = None
        self._position, self._batch = 0, None

    def _pieces(self, start: int, stop: int) -> list[pa.RecordBatch]:
        if self._batches is None or start < self._position:
            size = self._batch_rows if self._table.needs_decoding else stop - start
            self._batches, self._batch = self._table.batches(self._columns.names, start, size), None
        pieces: list[pa.RecordBatch] = []
        while start < stop:
            if self._batch is None or start >= self._position + len(self._batch):
                self._position, self._batch = next(self._batches, (start, None))
                if self._batch is None:
                    raise InputError(f"{self._table.name} changed while it was being read: it ends at row {start}.")
            else:
                pieces.append(self._batch[start - self._position : stop - self._position])
                start += len(pieces[-1])
        return pieces

    def read(self, start: int, stop: int) -> Piece:
        names, table_name = self._columns.names, self._table.name
        with reading(table_name):
            pieces = self._pieces(start, stop)
            if self._table.from_text and len(names) > 1 and not is_text(pieces[0].schema.types[0]):
                return np.concatenate([piece.to_tensor(null_to_nan=True) for piece in pieces])
            rows = pa.concat_tables(map(pa.table, pieces), promote_options="permissive") if pieces[1:] else pieces[0]
            if self._columns.is_list:
                return list_matrix(rows.column(0), self._columns.row_shape[0], table_name, start)
            if not self._columns.numeric and len(names) > 1:
                return np.stack([plain(column).to_numpy(zero_copy_only=False) for column in rows.columns], axis=1)
            if not self._columns.numeric:
                return plain(rows.column(0))
            numbers = (
                numbers_of(plain(rows[name]), table_name, name, start, self._table.decimal_comma) for name in names
            )
            columns = [each.to_numpy(zero_copy_only=False) for each in numbers]
        return np.stack(columns).T if len(columns) > 1 else columns[0]

    def close(self) -> None:
        self._batches = self._batch = None
