"""Reads some columns of a table as a part."""

import numpy as np
import pyarrow as pa

from ..._errors import InputError
from ..parts import BATCH_BYTES, Part, Piece, RowReader
from .tables import PEEK_ROWS, Batches, Table
from .values import is_text, item_type, list_matrix, list_width, numbers_of, plain, reading, storage_type

_BATCH_VALUES = 1 << 21
_WIDTH_BATCH_ROWS = 64  # that are read at a time in search of the first list
_NUMBER_BYTES = 8


def first_width(table: Table, name: str) -> int:
    """Return the length of the first list in a column that is not null, or else 0."""
    kind = storage_type(table.schema.field(name).type)
    if pa.types.is_fixed_size_list(kind):
        return int(kind.list_size)
    with reading(table.name):
        widths = (list_width(batch.column(0)) for _, batch in table.batches([name], 0, _WIDTH_BATCH_ROWS))
        return next((width for width in widths if width is not None), 0)


class _ChosenColumns:
    """The columns of a table that make up a part, and the shape in which they are read."""

    def __init__(self, table: Table, names: list[str], numeric: bool, width: int | None, ragged: bool) -> None:
        self.table = table
        self.names = names
        self.numeric = numeric
        self.kind = table.schema.field(names[0]).type
        self.is_list_matrix = item_type(self.kind) is not None and not ragged
        self.row_shape: tuple[int, ...] = ()
        if self.is_list_matrix:
            self.row_shape = (first_width(table, names[0]) if width is None else width,)
        elif len(names) > 1:
            self.row_shape = (len(names),)
        self._row_bytes = 0

    def measure_row(self) -> int:
        """Return about how many bytes a row takes. Text has no fixed size, so it is measured when first needed."""
        if self.row_shape:
            return _NUMBER_BYTES * self.row_shape[0]
        if self.numeric or (pa.types.is_primitive(self.kind) and not self.table.from_text):
            return _NUMBER_BYTES
        if not self._row_bytes:
            with reading(self.table.name):
                self._row_bytes = max(self._mean_bytes_at_start(), self.table.value_bytes(self.names[0]))
        return self._row_bytes

    def _mean_bytes_at_start(self) -> int:
        """Return the mean size of the values in the first batch, or of those in its dictionary. Without any, 1."""
        columns = (plain(batch.column(0)) for _, batch in self.table.batches(self.names, 0, PEEK_ROWS))
        values = next(columns, None)
        if isinstance(values, pa.DictionaryArray):
            values = values.dictionary
        return values.nbytes // len(values) if values else 1

    def open(self) -> RowReader:
        return _ColumnsReader(self)


def table_part(table: Table, names: list[str], numeric: bool, width: int | None = None, ragged: bool = False) -> Part:
    """Return the named columns of a table as a part.

    With `numeric` they are read as numbers. A column of lists is read as a matrix, unless it is `ragged`. `width` is
    the length that those lists must have. Without it, the first says.
    """
    columns = _ChosenColumns(table, names, numeric, width, ragged)
    items = item_type(columns.kind)
    item_size = _NUMBER_BYTES
    if items is not None and pa.types.is_floating(items):
        item_size = items.byte_width
    return Part(
        table.name,
        (table.n_rows, *columns.row_shape),
        columns.open,
        item_size=item_size,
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
    """A reader of a table's columns. Reads that follow each other share one run through the table's batches."""

    def __init__(self, columns: _ChosenColumns) -> None:
        self._columns = columns
        self._table = columns.table
        rows_by_values = _BATCH_VALUES // max((*columns.row_shape, 2))
        rows_by_bytes = BATCH_BYTES // max(columns.measure_row(), 1)
        self._batch_rows = max(min(rows_by_values, rows_by_bytes), 1)
        self._batches: Batches | None = None
        self._batch: pa.RecordBatch | None = None  # the last that was taken from them
        self._batch_start = 0

    def _pieces(self, start: int, stop: int) -> list[pa.RecordBatch]:
        """Return the slices of batches that make up these rows. Going back starts a new run through the batches."""
        if self._batches is None or start < self._batch_start:
            size = self._batch_rows if self._table.needs_decoding else stop - start
            self._batches = self._table.batches(self._columns.names, start, size)
            self._batch = None
        pieces = []
        while start < stop:
            while self._batch is None or start >= self._batch_start + len(self._batch):
                self._batch_start, self._batch = next(self._batches, (start, None))
                if self._batch is None:
                    raise InputError(f"{self._table.name} changed while it was being read: it ends at row {start}.")
            piece = self._batch[start - self._batch_start : stop - self._batch_start]
            pieces.append(piece)
            start += len(piece)
        return pieces

    def read(self, start: int, stop: int) -> Piece:
        columns = self._columns
        has_several = len(columns.names) > 1
        with reading(self._table.name):
            pieces = self._pieces(start, stop)
            rows = pieces[0]
            if self._table.from_text and has_several and not is_text(rows.schema.types[0]):  # all parsed as floats
                return np.concatenate([piece.to_tensor(null_to_nan=True) for piece in pieces])
            if len(pieces) > 1:
                rows = pa.concat_tables(map(pa.table, pieces), promote_options="permissive")
            if columns.is_list_matrix:
                return list_matrix(rows.column(0), columns.row_shape[0], self._table.name, start)
            if columns.numeric:
                numbers = [self._numbers(rows, name, start) for name in columns.names]
                return np.stack(numbers).T if has_several else numbers[0]
            if has_several:
                return np.stack([plain(column).to_numpy(zero_copy_only=False) for column in rows.columns], axis=1)
            return plain(rows.column(0))

    def _numbers(self, rows: pa.RecordBatch | pa.Table, name: str, first_row: int) -> np.ndarray:
        """Return one column of some rows as numbers. Text is parsed."""
        numbers = numbers_of(plain(rows[name]), self._table.name, name, first_row, self._table.decimal_comma)
        return numbers.to_numpy(zero_copy_only=False)

    def close(self) -> None:
        self._batches = None
        self._batch = None
