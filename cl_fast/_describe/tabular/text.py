"""Guesses how a text file is laid out, mostly from its first lines."""

import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import xxhash

from ..._csv import Csv, stated_in
from ..._errors import InputError
from ..._read.arrow.json_lines import FASTTEXT_MARK, FASTTEXT_SCHEMA, FastTextTable, JsonTable
from ..._read.arrow.layouts import BLOCK_BYTES, SPACES, WHOLE_LINE, Dialect, TextKind, TextLayout, file_key_of
from ..._read.arrow.quoting import LONGEST_ROW, Quoting, overlapping_chunks
from ..._read.arrow.tables import Table
from ..._read.arrow.text import TextTable, with_room_for_any_row, with_row_count
from ..._read.arrow.values import reading
from ..._read.csv_module import Record
from ..._read.locations import Location
from ..class_names import not_utf8_error
from .json_types import with_json_types
from .text_delimiter import DELIMITERS, guess_delimiter, is_file_list, split_lines, usual_width, with_path_joined
from .text_fields import IsValue, is_number, kind_of
from .text_header import split_first_row, split_one_column, split_table

MOST_COLUMNS = 12_000  # Arrow's reader takes about 25 kB for each
SAMPLE_ROWS = 100
SAMPLE_CHARACTERS = 1 << 20
LEAST_LINES = 4  # in the sample and in a block, however long they are
# Arrow sets memory aside for each column of each block that it reads ahead, however few rows the block has.
BLOCK_BYTES_PER_COLUMN = 256
_TABLES: dict[TextKind, Callable[[Location, TextLayout], Table]] = {
    "delimited": TextTable,
    "json_lines": JsonTable,
    "fasttext": FastTextTable,
}


def open_text(file: Location, is_value: IsValue, known: Mapping[str, TextLayout]) -> Table:
    """Open a text file with the layout that is `known` by its key, or else with one that is guessed.

    An option of the user's `Csv` overrides only itself: what was stated for the known layout still holds for the rest.
    """
    file = file.stamped()  # before the guesses, which can count its rows
    with reading(str(file)):
        layout = _known_layout(file, known)
        if layout is None:
            layout = guess_layout(file, is_value)
        elif stated := stated_in(file.csv):
            csv = replace(file.csv, **dict(layout.stated) | stated)  # type: ignore[arg-type]
            layout = guess_layout(replace(file, csv=csv), is_value)
        return _TABLES[layout.kind](file, layout)


def _known_layout(file: Location, known: Mapping[str, TextLayout]) -> TextLayout | None:
    """Return the layout that was guessed from this very file, if there is one."""
    layout = known.get(file_key_of(file)) if known else None
    if layout and layout.top_checksum == _top_checksum(file, layout.dialect.n_skipped):
        return layout
    return None


def _top_checksum(file: Location, n_lines: int) -> str:
    """Return a checksum of a file's first lines, or "" of none."""
    if not n_lines:
        return ""
    checksum = xxhash.xxh3_64()
    with io.TextIOWrapper(file.open_unpacked(), "latin-1") as text:  # which takes any bytes
        for line in islice(text, n_lines):
            checksum.update(line.encode())
    return checksum.hexdigest()


def guess_layout(file: Location, is_value: IsValue) -> TextLayout:
    """Guess all that the user has not said of a text file. `is_value` tells a label or an id from a header."""
    key = file_key_of(file)
    lines = _first_lines(file)
    filled = [line.strip() for line in lines if line.strip()]
    longest_line = max(map(len, lines), default=0)
    dialect = Dialect(block_bytes=max(LEAST_LINES * longest_line, BLOCK_BYTES))
    if not filled:
        return TextLayout(key, "delimited", dialect, pa.schema([("label", pa.string())]), has_rows=False)
    if _is_fasttext(filled[0]):
        return TextLayout(key, "fasttext", dialect, FASTTEXT_SCHEMA)
    if _is_json_lines(str(file), filled):
        dialect = dialect._replace(has_header=filled[0].startswith("{"))
        return with_room_for_any_row(file, TextLayout(key, "json_lines", dialect, pa.schema([])), with_json_types)
    layout = _guess_delimited(file, key, lines, dialect.block_bytes, is_value)
    if layout.has_rows and layout.dialect.delimiter == "\t":
        return _allowing_stray_quotes(file, layout)
    return layout


def _first_lines(file: Location) -> list[str]:
    """Return some lines from the start. Those that the user skips are blank, so the others keep their places."""
    n_rows = 0
    n_characters = 0
    n_quotes = 0
    try:
        with io.TextIOWrapper(file.open_unpacked(), "utf-8-sig") as text:
            lines = ["\n" for _ in islice(text, file.csv.skip_rows or 0)]
            while n_rows < SAMPLE_ROWS and (n_characters < SAMPLE_CHARACTERS or len(lines) < LEAST_LINES):
                line = text.readline(LONGEST_ROW)
                if not line:
                    break
                lines.append(line)
                n_characters += len(line)
                n_quotes += line.count('"')
                if n_quotes % 2 == 0:  # or else the row goes on, within a quoted field
                    n_rows += 1
    except UnicodeError as error:
        raise not_utf8_error(str(file)) from error
    if any("\0" in line for line in lines):
        raise not_utf8_error(str(file))
    return lines


def _is_fasttext(line: str) -> bool:
    """Return whether a line starts with one of fastText's labels and a number."""
    words = line.split(maxsplit=2)
    return line.startswith(FASTTEXT_MARK) and len(words) > 1 and is_number(words[1])


def _is_json_lines(path: str, lines: list[str]) -> bool:
    """Return whether a file is JSON Lines, by its name or its first line. Refuse one that is only named so."""
    if not re.search(r"\.(jsonl?|ndjson)(\.\w+)?$", path, re.IGNORECASE):
        return lines[0].startswith(("{", "[")) and _is_json(lines[0])
    is_one_document = len(lines) == 1 and path.lower().endswith(".json")
    if is_one_document or not _is_json(lines[0]):
        raise InputError(
            f"{path} is not JSON Lines, with one row in each line. From pandas, save it with "
            'to_json(path, orient="records", lines=True).'
        )
    return True


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except ValueError, RecursionError:
        return False
    return True


def _guess_delimited(file: Location, key: str, lines: list[str], block_bytes: int, is_value: IsValue) -> TextLayout:
    """Guess the delimiter, the header, the columns and the quoting of a file from its first lines."""
    said = file.csv
    lines = _with_standard_quotes(lines, said)
    delimiter = SPACES if said.delimiter == " " else said.delimiter
    if delimiter is None:
        delimiter = guess_delimiter(lines, is_value)
    rows = split_lines(lines, delimiter)
    splits_once = delimiter == SPACES and is_file_list(rows, is_value)
    if splits_once:
        rows = list(map(with_path_joined, rows))
    width = usual_width(rows).n_fields
    if width >= MOST_COLUMNS:
        raise InputError(f"{file} has over {MOST_COLUMNS:,} columns, the limit for text. Save it with numpy.save.")

    if splits_once:
        header, body = split_first_row(rows, has_header=bool(said.header))
    elif delimiter == WHOLE_LINE or width <= 1:
        header, body = split_one_column(rows, is_value, said.header)
    else:
        header, body = split_table(rows, width, is_value, file)
    lists_files = splits_once or (header is None and width == 2 and is_file_list(rows, is_value))
    values = [row.fields for row in body if len(row.fields) == width]
    schema = _schema_of(_column_names(header, width, delimiter, lists_files), values, has_header=header is not None)

    quoting = Quoting()
    has_text = pa.string() in schema.types or any('"' in line for line in lines)
    if has_text and delimiter != SPACES:
        top_row = header or next(iter(body), None)
        quoting = _guess_quoting(file, delimiter, first_line=lines[top_row.start] if top_row else "")
    dialect = Dialect(
        delimiter=delimiter,
        block_bytes=max(block_bytes, BLOCK_BYTES_PER_COLUMN * width),
        n_skipped=_count_lines_above(header, body),
        has_header=header is not None,
        decimal_comma=_has_decimal_commas(said, delimiter, values),
        splits_once=splits_once,
        quoting=quoting,
    )
    return TextLayout(
        key,
        "delimited",
        dialect,
        schema,
        id_column="path" if lists_files else None,
        has_rows=bool(body),
        top_checksum=_top_checksum(file, dialect.n_skipped),
        stated=tuple(sorted(stated_in(said).items())),
    )


def _count_lines_above(header: Record | None, body: list[Record]) -> int:
    """Count the lines that the reader has to skip: the header and all above it, or else all above the first row."""
    if header:
        return header.stop
    return body[0].start if body else 0


def _column_names(header: Record | None, width: int, delimiter: str, lists_files: bool) -> list[str]:
    """Return the headings. Without any, the columns are numbered, but for those of a list of files."""
    if header and delimiter == WHOLE_LINE:
        return [header.fields[0].removeprefix("# ")]  # NumPy writes its header as a comment
    if header:
        return header.fields
    if lists_files:
        return ["path", "label"]
    return [str(place) for place in range(max(width, 1))]


def _schema_of(names: list[str], values: list[list[str]], has_header: bool) -> pa.Schema:
    """Return the named columns with the types of these rows. Without rows that fit the names, all are floats."""
    kinds = [pa.float64()] * len(names)
    if values and len(values[0]) == len(names):
        kinds = [kind_of(column) for column in zip(*values, strict=True)]
    fields = list(zip(names, kinds, strict=True))
    has_last_heading = has_header and names[-1] != ""
    if _all_end_in_delimiter(values) and not has_last_heading:
        fields[-1] = (" ", pa.null())  # no heading has this name, as they are trimmed
    return pa.schema(fields)


def _all_end_in_delimiter(values: list[list[str]]) -> bool:
    """Return whether there are rows, and each has an empty last field, as a loop that prints "value," leaves."""
    return bool(values) and all(len(fields) > 1 and not fields[-1] for fields in values)


def _has_decimal_commas(said: Csv, delimiter: str, values: Sequence[Sequence[str]]) -> bool:
    """Return whether the numbers in these rows have commas, and no points, as their decimal marks.

    In 1,443 a comma can also mark the thousands. Unless another number or the semicolons between the fields tell, it
    is not taken for a decimal mark, and such a field is refused if it is used.
    """
    if said.decimal is not None:
        return said.decimal == ","
    numbers = [field for fields in values for field in fields if is_number(field)]
    with_comma = [number for number in numbers if "," in number]
    if not with_comma or any("." in number for number in numbers):
        return False
    may_mark_thousands = all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", number) for number in with_comma)
    return delimiter == ";" or not may_mark_thousands


def _escapes_with_backslash(said: Csv, found: Quoting) -> bool:
    """Return whether a backslash escapes quotes, as the user has said or else as was found."""
    return found.has_backslashes if said.escape is None else said.escape == "\\"


def _with_standard_quotes(lines: list[str], said: Csv) -> list[str]:
    """Return the first lines with escaped quotes doubled, so that they split as standard CSV does."""
    found = Quoting.found_in(["".join(lines).encode()], said.delimiter or DELIMITERS)
    if not _escapes_with_backslash(said, found):
        return lines
    # An escaped backslash escapes no quote. The slash in its place still makes a path look like one.
    return [line.replace("\\\\", "/").replace('\\"', '""') for line in lines]


def _guess_quoting(file: Location, delimiter: str, first_line: str) -> Quoting:
    """Return how the quotes of a file differ from the standard.

    The first field that tells can be anywhere, and a wrong guess could join two rows. So all of the file is read.
    """
    may_have_spaces = delimiter != "\t" and f"{delimiter} " in first_line
    with file.open_unpacked() as stream:
        found = Quoting.found_in(overlapping_chunks(stream), delimiter, may_have_spaces)
    return found._replace(has_backslashes=_escapes_with_backslash(file.csv, found))


def _allowing_stray_quotes(file: Location, layout: TextLayout) -> TextLayout:
    """Return the layout without quoting, if each line is then a whole row and quotes would join some of them.

    Many tools quote nothing between tabs.
    """
    quoted = with_row_count(file, layout)
    try:
        unquoted = with_row_count(file, replace(quoted, dialect=quoted.dialect._replace(quoted=False), count=None))
    except pa.ArrowInvalid:
        return quoted
    assert quoted.count
    assert unquoted.count
    return unquoted if unquoted.count.n_rows > quoted.count.n_rows else quoted
