"""Reads delimited text as a table."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._errors import InputError
from ..locations import Location
from ..parts import NULLS
from .layouts import SPACES, WHOLE_LINE, Dialect, RowCount, TextLayout
from .quoting import LONGEST_ROW, Quoting, standard_chunks
from .tables import Batches, Table
from .values import bad_cell_error, item_type, list_lengths, lists_in_cells, numbers_of, reading

_BAD_CELL = re.compile(r"column #(?P<column>\d+): Row #(?P<row>\d+): .* to double: invalid value '(?P<text>.*)'", re.S)


def _skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
    """Tell Arrow to skip a row of the wrong width if it is blank or a comment, and to refuse any other."""
    is_comment = row.text.startswith("# ") and row.actual_columns < row.expected_columns
    return "skip" if is_comment or not row.text.strip() else "error"


def _read(file: Location, dialect: Dialect, n_fields: int, kinds: dict[int, pa.DataType]) -> Iterator[pa.RecordBatch]:
    """Yield the fields at the places in `kinds`, as those types. Each column is named by its place."""
    blocks = pyarrow.csv.ReadOptions(
        column_names=list(map(str, range(n_fields))),
        skip_rows=dialect.n_skipped,
        use_threads=False,  # so that errors have row numbers
        block_size=dialect.block_bytes,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=dialect.delimiter,
        quote_char='"' if dialect.quoted else False,
        newlines_in_values=dialect.quoted,
        invalid_row_handler=_skip_if_blank if n_fields > 1 else None,
    )
    converting = pyarrow.csv.ConvertOptions(
        include_columns=list(map(str, kinds)),
        column_types={str(place): kind for place, kind in kinds.items()},
        null_values=[*NULLS, *(f" {null}" for null in NULLS)],
        decimal_point="," if dialect.decimal_comma else ".",
    )
    with file.open_unpacked() as stream:
        if dialect.quoting == Quoting() or not dialect.quoted:
            yield from pyarrow.csv.open_csv(stream, blocks, parsing, converting)
            return
        # Arrow does not know these quotes, so each chunk is rewritten and then read as a file of its own.
        n_above = dialect.n_skipped
        blocks.skip_rows = 0
        for chunk in filter(bytes.strip, standard_chunks(stream, dialect.quoting, dialect.delimiter, n_above)):
            blocks.block_size = len(chunk) + 1
            try:
                rows = pyarrow.csv.read_csv(pa.BufferReader(chunk), blocks, parsing, converting)
            except pa.ArrowInvalid as error:
                raise _renumbered(error, n_above) from None
            n_above += len(rows)
            yield from rows.to_batches()


def _renumbered(error: pa.ArrowInvalid, n_above: int) -> pa.ArrowInvalid:
    """Return an error from one chunk, with its row counted from the start of the whole file."""
    return pa.ArrowInvalid(re.sub(r"(?<=Row #)\d+", lambda row: str(int(row[0]) + n_above), str(error), count=1))


def with_room_for_any_row(
    file: Location, layout: TextLayout, scan: Callable[[Location, TextLayout], TextLayout]
) -> TextLayout:
    """Call `scan`, which goes through the whole file, with larger blocks until they hold the longest row."""
    while True:
        try:
            return scan(file, layout)
        except pa.ArrowInvalid as error:
            if "straddl" not in str(error):  # Arrow's word for a row that is longer than a block
                raise
            if layout.dialect.block_bytes >= LONGEST_ROW:
                raise InputError(
                    f"{file} has a row of over {LONGEST_ROW >> 20} MB, the limit for text, or a quote that is never "
                    "closed. Save it as Parquet."
                ) from error
        layout = replace(layout, dialect=layout.dialect._replace(block_bytes=4 * layout.dialect.block_bytes))


def _is_filled(lines: pa.Array) -> pa.Array:
    """Return for each line whether it is neither whitespace nor a comment."""
    return pc.invert(pc.or_(pc.utf8_is_space(lines), pc.starts_with(lines, "# ")))


def lines_of(file: Location, dialect: Dialect) -> Iterator[pa.Array]:
    """Yield the trimmed lines of each block that has any, without those that are blank or comments."""
    unsplit = dialect._replace(delimiter=WHOLE_LINE, quoted=False)
    for batch in _read(file, unsplit, n_fields=1, kinds={0: pa.string()}):
        lines = batch.column(0).filter(_is_filled(batch.column(0)))
        if len(lines):
            yield pc.utf8_trim_whitespace(lines)


def _fields(file: Location, layout: TextLayout, places: Sequence[int], as_numbers: bool) -> Iterator[pa.RecordBatch]:
    """Yield the fields at these places in every row, as numbers or as text."""
    if layout.dialect.delimiter == SPACES:
        return _fields_between_spaces(file, layout, places, as_numbers)
    kinds = dict.fromkeys(places, pa.float64() if as_numbers else pa.string())
    batches = _read(file, layout.dialect, len(layout.schema), kinds)
    if len(layout.schema) > 1:
        return batches
    return (batch.filter(_is_filled(batch.column(0))) for batch in batches)


def _fields_between_spaces(
    file: Location, layout: TextLayout, places: Sequence[int], as_numbers: bool
) -> Iterator[pa.RecordBatch]:
    """Yield the fields at these places in lines that are split at whitespace. Refuse a line of another width."""
    dialect = layout.dialect
    width = len(layout.schema)
    position = 0
    for lines in lines_of(file, dialect):
        fields = pc.utf8_split_whitespace(lines, max_splits=1 if dialect.splits_once else None, reverse=True)
        widths = list_lengths(fields)
        ragged = np.flatnonzero(widths != width)
        if len(ragged):
            count = widths[ragged[0]]
            row = position + ragged[0]
            raise InputError(f"{file} has {count} fields in row {row} (rows count from 0), and {width} in others.")
        columns = [pc.list_element(fields, place) for place in places]
        if as_numbers:
            columns = [
                numbers_of(texts, str(file), layout.schema.field(place).name, position, dialect.decimal_comma)
                for place, texts in zip(places, columns, strict=True)
            ]
        yield pa.record_batch(columns, list(map(str, places)))
        position += len(lines)


def _count_rows(file: Location, layout: TextLayout) -> TextLayout:
    """Return the layout with the count of its rows, for which the first column is read."""
    n_rows = 0
    is_last_blank = False
    if layout.has_rows:
        for batch in filter(len, _fields(file, layout, [0], as_numbers=False)):
            n_rows += len(batch)
            is_last_blank = not batch.column(0)[-1].as_py().strip()
    return replace(layout, count=RowCount(n_rows, is_last_blank))


def with_row_count(file: Location, layout: TextLayout) -> TextLayout:
    """Return the layout of delimited text with the count of its rows, and with blocks that hold any of them."""
    return layout if layout.count else with_room_for_any_row(file, layout, _count_rows)


class TextTable(Table):
    """A file of delimited text.

    The schema says what the columns looked like in the first lines. Only lists are read as it says.
    """

    from_text = True
    location: Location
    layout: TextLayout

    def __init__(self, file: Location, layout: TextLayout) -> None:
        self.name = str(file)
        self.location = file.stamped()
        layout = with_row_count(self.location, layout)
        assert layout.count
        self.layout = replace(layout, count=None)
        self.dialect = layout.dialect
        self.schema = layout.schema
        self.id_column = layout.id_column
        self.has_header = layout.dialect.has_header
        self.decimal_comma = layout.dialect.decimal_comma
        self.n_blank_rows = self._count_blank_rows() if layout.count.is_last_blank else 0
        self.n_rows = layout.count.n_rows - self.n_blank_rows

    @property
    def decoding_offsets(self) -> Sequence[int]:  # type: ignore[override]
        """The start and the end. The end moves if the blank rows turn out to be rows."""
        return 0, self.n_rows

    def _count_blank_rows(self) -> int:
        """Count the rows of only delimiters that a spreadsheet leaves at the end."""
        count = 0
        for batch in _fields(self.location, self.layout, range(len(self.schema)), as_numbers=False):
            lines = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*batch.columns, ""))
            filled = np.flatnonzero(pc.binary_length(lines))
            if len(filled):
                count = len(batch) - 1 - int(filled[-1])
            else:
                count += len(batch)
        return count

    def _without_blank_rows(self, fields: pa.RecordBatch, position: int) -> pa.RecordBatch:
        """Return a batch that starts at row `position`, without the rows past the table's end."""
        return fields[: max(self.n_rows - position, 0)]

    def _text_batch(self, fields: pa.RecordBatch, columns: list[str], position: int) -> pa.RecordBatch:
        """Return these columns of a batch of text that starts at row `position`, with any lists parsed."""
        fields = self._without_blank_rows(fields, position)
        arrays = []
        for name in columns:
            place = self.schema.get_field_index(name)
            cells = fields[str(place)]
            items = item_type(self.schema.field(place).type)
            if items is not None:
                cells = lists_in_cells(cells, items, self.name, name, position)
            arrays.append(cells)
        return pa.record_batch(arrays, columns)

    def texts(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        """Yield these columns of every row as text or as lists, as `batches` would yield each alone."""
        places = [self.schema.get_field_index(name) for name in columns]
        position = 0
        with reading(self.name):
            for fields in _fields(self.location, self.layout, places, as_numbers=False):
                yield self._text_batch(fields, columns, position)
                position += len(fields)

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        """Yield several columns as numbers, unless all of them looked like text. Yield a single one as text."""
        places = [self.schema.get_field_index(name) for name in columns]
        are_all_text = all(pa.types.is_string(self.schema.field(place).type) for place in places)
        as_numbers = len(places) > 1 and not are_all_text
        position = 0
        try:
            for fields in _fields(self.location, self.layout, places, as_numbers):
                if as_numbers:
                    yield position, self._without_blank_rows(fields.rename_columns(columns), position)
                elif position + len(fields) > row:
                    yield position, self._text_batch(fields, columns, position)
                position += len(fields)
        except pa.ArrowInvalid as error:
            found = _BAD_CELL.search(str(error))
            if not found:
                raise
            column = self.schema.names[int(found["column"])]
            bad_row = int(found["row"]) - 1 - self.dialect.n_skipped  # Arrow counts from 1, and from the top
            raise bad_cell_error(self.name, found["text"], column, bad_row) from error
