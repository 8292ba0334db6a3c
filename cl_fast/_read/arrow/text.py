"""Reads delimited text as a table."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._errors import InputError
from ..files import File
from ..parts import NULLS, Stamp
from .quoting import LONGEST_ROW, Quoting, standard_chunks
from .tables import Batches, Table
from .values import bad_cell_error, item_type, lists_in_cells, numbers_of, reading

WHOLE_LINE, SPACES = "\x1f", "\x1e"  # as delimiters: none, and any run of whitespace
_BAD_CELL = re.compile(r"column #(?P<column>\d+): Row #(?P<row>\d+): .* to double: invalid value '(?P<text>.*)'", re.S)


class Dialect(NamedTuple):
    delimiter: str = WHOLE_LINE
    block_bytes: int = 1 << 20
    n_skipped: int = 0  # the lines above the first row, with the header
    has_header: bool = False
    decimal_comma: bool = False
    splits_once: bool = False  # at the last whitespace, as a path may have some
    quoted: bool = True
    quoting: Quoting = Quoting()

    def __str__(self) -> str:
        fields = {WHOLE_LINE: "a value a line", SPACES: "fields between spaces"}
        notes = [
            fields.get(self.delimiter, f"fields between {self.delimiter!r}"),
            "a header" if self.has_header else "no header",
        ]
        notes += ["decimal commas"] * self.decimal_comma
        if self.quoted and self.quoting.has_backslashes:
            notes.append("quotes escaped by backslashes")
        return ", ".join(notes + [f"from line {self.n_skipped + 1}"] * (self.n_skipped > self.has_header))


def open_stream(file: File) -> pa.NativeFile:
    """The suffix says whether it is compressed."""
    if file.filesystem:
        return file.filesystem.open_input_stream(file.path, compression="detect")
    return pa.input_stream(file.path, compression="detect")


def _skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
    is_comment = row.text.startswith("# ") and row.actual_columns < row.expected_columns
    return "skip" if is_comment or not row.text.strip() else "error"


def _read(stamp: Stamp, dialect: Dialect, n_fields: int, kinds: dict[int, pa.DataType]) -> Iterator[pa.RecordBatch]:
    """The fields at these places. Without threads, errors have row numbers."""
    blocks = pyarrow.csv.ReadOptions(
        column_names=list(map(str, range(n_fields))),
        skip_rows=dialect.n_skipped,
        use_threads=False,
        block_size=dialect.block_bytes,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=dialect.delimiter,
        quote_char=dialect.quoted and '"',
        newlines_in_values=dialect.quoted,
        invalid_row_handler=_skip_if_blank if n_fields > 1 else None,
    )
    converting = pyarrow.csv.ConvertOptions(
        include_columns=list(map(str, kinds)),
        column_types={str(place): kind for place, kind in kinds.items()},
        null_values=[*NULLS, *(f" {null}" for null in NULLS)],
        decimal_point="," if dialect.decimal_comma else ".",
    )
    with open_stream(File.of(stamp)) as stream:
        if dialect.quoting == Quoting() or not dialect.quoted:
            yield from pyarrow.csv.open_csv(stream, blocks, parsing, converting)
            return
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
    """Return an error in a chunk with the row's number in the whole file."""
    return pa.ArrowInvalid(re.sub(r"(?<=Row #)\d+", lambda row: str(int(row[0]) + n_above), str(error), count=1))


def with_room_for_any_row[Found](name: str, dialect: Dialect, read: Callable[[Dialect], Found]) -> Found:
    """Call `read`, which goes through the whole file, with larger blocks until they hold the longest row."""
    while True:
        try:
            return read(dialect)
        except pa.ArrowInvalid as error:
            if "straddl" not in str(error):
                raise
            if dialect.block_bytes >= LONGEST_ROW:
                raise InputError(
                    f"{name} has a row of over {LONGEST_ROW >> 20} MB, the limit for text, or a quote that is never "
                    "closed. Save it as Parquet."
                ) from error
        dialect = dialect._replace(block_bytes=4 * dialect.block_bytes)


def _is_filled(lines: pa.Array) -> pa.Array:
    """As opposed to spaces, or a comment."""
    return pc.invert(pc.or_(pc.utf8_is_space(lines), pc.starts_with(lines, "# ")))


def lines_of(stamp: Stamp, dialect: Dialect) -> Iterator[pa.Array]:
    """Trimmed, and without those that are blank or comments."""
    for batch in _read(stamp, dialect._replace(delimiter=WHOLE_LINE, quoted=False), 1, {0: pa.string()}):
        yield pc.utf8_trim_whitespace(batch.column(0).filter(_is_filled(batch.column(0))))


class TextTable(Table):
    """The schema says what the columns looked like in the first lines. Only lists are read as it says."""

    from_text = True
    stamp: Stamp

    def __init__(self, file: File, dialect: Dialect, schema: pa.Schema, has_rows: bool) -> None:
        self.name, self.stamp, self.schema, self.dialect = file.path, file.stamp(), schema, dialect
        self.has_header, self.form = dialect.has_header, f"text with {dialect}"
        self.decimal_comma = dialect.decimal_comma
        self.n_rows, is_last_blank = with_room_for_any_row(self.name, dialect, self._count) if has_rows else (0, False)
        if has_rows and dialect.delimiter == "\t":
            self._allow_stray_quotes()
        self.n_blank_rows = self._count_blank_rows() if is_last_blank else 0
        self.n_rows -= self.n_blank_rows

    @property
    def decoding_offsets(self) -> Sequence[int]:  # type: ignore[override]
        return 0, self.n_rows

    def _count(self, dialect: Dialect) -> tuple[int, bool]:
        """Adopt the dialect. Return the number of rows, and whether the last one's first field is blank."""
        self.dialect = dialect
        count, is_last_blank = 0, False
        for batch in filter(len, self._fields([0], as_numbers=False)):
            count, is_last_blank = count + len(batch), not batch.column(0)[-1].as_py().strip()
        return count, is_last_blank

    def _allow_stray_quotes(self) -> None:
        """Many tools quote nothing between tabs. If each line is a whole row, no quote may join two of them."""
        plain = self.dialect._replace(quoted=False)
        with suppress(pa.ArrowInvalid):
            n_lines = sum(map(len, _read(self.stamp, plain, len(self.schema), {0: pa.string()})))
            if n_lines > self.n_rows:
                self.dialect, self.n_rows = plain, n_lines

    def _count_blank_rows(self) -> int:
        """At the end, where a spreadsheet leaves rows of only delimiters."""
        count = 0
        for batch in self._fields(range(len(self.schema)), as_numbers=False):
            lines = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*batch.columns, ""))
            filled = np.flatnonzero(pc.binary_length(lines))
            count = len(batch) - 1 - int(filled[-1]) if len(filled) else count + len(batch)
        return count

    def _fields(self, places: Sequence[int], as_numbers: bool) -> Iterator[pa.RecordBatch]:
        if self.dialect.delimiter == SPACES:
            return self._split(places, as_numbers)
        kinds = dict.fromkeys(places, pa.float64() if as_numbers else pa.string())
        batches = _read(self.stamp, self.dialect, len(self.schema), kinds)
        if len(self.schema) > 1:
            return batches
        return (batch.filter(_is_filled(batch.column(0))) for batch in batches)

    def _split(self, places: Sequence[int], as_numbers: bool) -> Iterator[pa.RecordBatch]:
        width, position = len(self.schema), 0
        for lines in lines_of(self.stamp, self.dialect):
            fields = pc.utf8_split_whitespace(lines, max_splits=1 if self.dialect.splits_once else None, reverse=True)
            if len(ragged := np.flatnonzero(pc.list_value_length(fields).to_numpy() != width)):
                count, row = len(fields[int(ragged[0])]), position + ragged[0]
                raise InputError(
                    f"{self.name} has {count} fields in row {row} (rows count from 0), and {width} in others."
                )
            columns = [pc.list_element(fields, place) for place in places]
            if as_numbers:
                names = [self.schema.names[place] for place in places]
                columns = [
                    numbers_of(texts, self.name, name, position, self.decimal_comma)
                    for name, texts in zip(names, columns, strict=True)
                ]
            yield pa.record_batch(columns, list(map(str, places)))
            position += len(lines)

    def _batch(self, fields: pa.RecordBatch, columns: list[str], position: int) -> pa.RecordBatch:
        """Return these columns of the fields from row `position` on, without the blank rows at the end."""
        arrays = []
        for name in columns:
            place = self.schema.get_field_index(name)
            cells = fields[str(place)][: max(self.n_rows - position, 0)]
            items = item_type(self.schema.field(place).type)
            arrays.append(cells if items is None else lists_in_cells(cells, items, self.name, name, position))
        return pa.record_batch(arrays, columns)

    def texts(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        """These columns of every row, each as it would come alone."""
        position = 0
        with reading(self.name):
            for fields in self._fields(list(map(self.schema.get_field_index, columns)), as_numbers=False):
                yield self._batch(fields, columns, position)
                position += len(fields)

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        """Several columns come as numbers, unless all of them looked like text. One comes as text."""
        places, position = [self.schema.get_field_index(name) for name in columns], 0
        as_numbers = len(places) > 1 and not all(pa.types.is_string(self.schema.field(at).type) for at in places)
        try:
            for fields in self._fields(places, as_numbers):
                if as_numbers:
                    yield position, fields.rename_columns(columns)[: max(self.n_rows - position, 0)]
                elif position + len(fields) > row:
                    yield position, self._batch(fields, columns, position)
                position += len(fields)
        except pa.ArrowInvalid as error:
            if found := _BAD_CELL.search(str(error)):
                column, row = self.schema.names[int(found["column"])], int(found["row"]) - 1 - self.dialect.n_skipped
                raise bad_cell_error(self.name, found["text"], column, row) from error
            raise
