"""Guesses how a text file is laid out, mostly from its first lines."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from ..._csv import Csv
from ..._errors import InputError
from ..._read.arrow.json_lines import FASTTEXT_MARK, FASTTEXT_SCHEMA, FastTextTable, JsonTable
from ..._read.arrow.layouts import SPACES, WHOLE_LINE, Dialect, TextKind, TextLayout, file_key_of
from ..._read.arrow.quoting import LONGEST_ROW, Quoting, overlapping_chunks
from ..._read.arrow.tables import Table
from ..._read.arrow.text import TextTable, with_room_for_any_row, with_row_count
from ..._read.arrow.values import reading
from ..._read.csv_module import Record, csv_records
from ..._read.locations import NO_CSV_OPTIONS, Location
from ..class_names import not_utf8_error
from .json_types import with_json_types
from .text_fields import NUMBER, IsValue, has_known_name, has_path, is_number, kind_of
from .text_header import first_row

MOST_COLUMNS = 12_000  # Arrow's reader takes about 25 kB for each
SAMPLE_LINES = 100
SAMPLE_LETTERS = 1 << 20
DELIMITERS = "\t;,|"  # of those that fit as well, the first: commas may be decimal ones
_TABLES: dict[TextKind, Callable[[Location, TextLayout], Table]] = {
    "delimited": TextTable,
    "json_lines": JsonTable,
    "fasttext": FastTextTable,
}


def _first_lines(file: Location) -> list[str]:
    """Return some lines from the start. Those that the user skips are blank, so the others keep their places."""
    lines, n_letters, n_rows, n_quotes = list[str](), 0, 0, 0
    try:
        with io.TextIOWrapper(file.open_unpacked(), "utf-8-sig") as text:
            lines += ["\n" for _ in islice(text, file.csv.skip_rows or 0)]
            while n_rows < SAMPLE_LINES and (n_letters < SAMPLE_LETTERS or len(lines) < 4):
                if not (line := text.readline(LONGEST_ROW)):
                    break
                lines.append(line)
                n_letters, n_quotes = n_letters + len(line), n_quotes + line.count('"')
                n_rows += n_quotes % 2 == 0  # a quoted field can have many lines
    except UnicodeError as error:
        raise not_utf8_error(str(file)) from error
    if any("\0" in line for line in lines):
        raise not_utf8_error(str(file))
    return lines


def open_text(file: Location, is_value: IsValue, known: Mapping[str, TextLayout]) -> Table:
    """Open a text file with the layout that is `known` by its key, or else with one that is guessed."""
    file = file.stamped()  # before the guesses, which can count its rows
    with reading(str(file)):
        layout = None
        if known and file.csv == NO_CSV_OPTIONS:
            layout = known.get(file_key_of(file))
        if layout is None:
            layout = guess_layout(file, is_value)
        return _TABLES[layout.kind](file, layout)


def guess_layout(file: Location, is_value: IsValue) -> TextLayout:
    """Guess all that the user has not said of a text file. `is_value` tells a label or an id from a header."""
    key = file_key_of(file)
    lines = _first_lines(file)
    filled = [line.strip() for line in lines if line.strip()]
    dialect = Dialect(block_bytes=max(4 * max(map(len, lines), default=0), 1 << 20))
    if not filled:
        return TextLayout(key, "delimited", dialect, pa.schema([("label", pa.string())]), has_rows=False)
    if _is_fasttext(filled[0]):
        return TextLayout(key, "fasttext", dialect, FASTTEXT_SCHEMA)
    if _is_json(str(file), filled):
        dialect = dialect._replace(has_header=filled[0].startswith("{"))
        return with_room_for_any_row(file, TextLayout(key, "json_lines", dialect, pa.schema([])), with_json_types)
    layout = _guess_delimited(file, key, lines, dialect.block_bytes, is_value)
    if layout.has_rows and layout.dialect.delimiter == "\t":
        return _allowing_stray_quotes(file, layout)
    return layout


def _is_fasttext(line: str) -> bool:
    """Return whether a line starts with one of fastText's labels and a number."""
    words = line.split(maxsplit=2)
    return line.startswith(FASTTEXT_MARK) and len(words) > 1 and bool(NUMBER.fullmatch(words[1]))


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


def _is_json(path: str, lines: list[str]) -> bool:
    is_named = bool(re.search(r"\.(jsonl?|ndjson)(\.\w+)?$", path, re.IGNORECASE))
    if not (is_named or lines[0].startswith(("{", "["))):
        return False
    try:
        json.loads(lines[0])
    except ValueError, RecursionError:
        if not is_named:
            return False
    else:
        if len(lines) > 1 or not path.lower().endswith(".json"):
            return True
    raise InputError(
        f"{path} is not JSON Lines, with one row in each line. From pandas, save it with "
        'to_json(path, orient="records", lines=True).'
    )


def _rows(lines: Sequence[str], delimiter: str) -> list[Record]:
    """Return the records that are not blank, with their fields trimmed."""
    if delimiter == SPACES:
        return [Record(at, at + 1, line.split()) for at, line in enumerate(lines) if line.strip()]
    with csv_records(lines, delimiter, skip_spaces=delimiter not in " \t") as records:
        trimmed = [record._replace(fields=[field.strip() for field in record.fields]) for record in records]
    return [record for record in trimmed if any(record.fields)]


def _usual_width(rows: Sequence[Record]) -> tuple[int, int]:
    """The commonest number of fields, of equals the last seen, and how many rows have it."""
    return Counter(len(row.fields) for row in reversed(rows)).most_common(1)[0] if rows else (0, 0)


def _are_decimal_fractions(lines: Sequence[str]) -> bool:
    """As opposed to two columns of whole numbers."""
    are_below_two = all(re.fullmatch(r"[01](,\d+(e[-+]?\d+)?)?", line, re.IGNORECASE) for line in lines)
    return are_below_two and any(len(line) > 3 for line in lines)


def _is_file_list(rows: Sequence[Record], is_value: IsValue) -> bool:
    """Lines of a path and a label."""
    return all(has_path(" ".join(row.fields[:-1])) and is_value(row.fields[-1]) for row in rows[:5])


def _delimiter(lines: Sequence[str], is_value: IsValue) -> str:
    first, *rest = (line.strip("\n") for line in lines if line.strip())
    if named := re.fullmatch(r'"?sep=(.)"?', first.rstrip(" "), re.IGNORECASE):
        return named[1]
    if rest and re.match(r'"[^"]*"( "|$)', first) and re.match(r'("[^"]*"|[-\d.]+) ', rest[0]):
        return " "  # as R writes a table
    has_one_heading = rest and not any(map(first.__contains__, DELIMITERS))
    if (
        is_value(first)
        or (has_one_heading and is_value(rest[0]))
        or _are_decimal_fractions([each.strip() for each in rest])
    ):
        return WHOLE_LINE  # a class may be "tench, Tinca tinca"
    widths = {delimiter: _usual_width(_rows(lines, delimiter)) for delimiter in DELIMITERS}
    for delimiter, (width, _) in widths.items():
        if 1 < width == len(fields := first.split(delimiter)) and has_known_name(fields):
            return delimiter
    best = max(DELIMITERS, key=lambda each: widths[each][1] * (widths[each][0] > 1))
    rows = [row for row in _rows(lines, SPACES) if not row.fields[0].startswith("#")]
    is_matrix = _usual_width(rows)[0] > 1 and 2 * sum(all(map(is_number, row.fields[-2:])) for row in rows) > len(rows)
    has_decimal_commas = is_matrix and any("," in row.fields[-1] for row in rows[1:])
    if widths[best][0] > 1 and not (has_decimal_commas and best == ","):
        return best
    is_table = (
        _usual_width(rows)[0] > 1 and any(map(is_number, rows[-1].fields)) and _usual_width(rows)[1] >= len(rows) - 1
    )
    return SPACES if is_matrix or is_table or (rows and _is_file_list(rows, is_value)) else WHOLE_LINE


def _escapes_with_backslash(said: Csv, found: Quoting) -> bool:
    return found.has_backslashes if said.escape is None else said.escape == "\\"


def _quoting(file: Location, delimiter: str, first_line: str, has_text: bool) -> Quoting:
    """The first field that tells can be anywhere, and a wrong guess could join two rows. So all of the file is read."""
    if delimiter == SPACES or not has_text:
        return Quoting()
    may_have_spaces = delimiter != "\t" and f"{delimiter} " in first_line
    with file.open_unpacked() as stream:
        found = Quoting.found_in(overlapping_chunks(stream), delimiter, may_have_spaces)
    return found._replace(has_backslashes=_escapes_with_backslash(file.csv, found))


def _has_decimal_commas(said: Csv, delimiter: str, numbers: Sequence[str]) -> bool:
    """In 1,443 a comma can also mark the thousands. Unless something tells, such a field is refused if it is used."""
    if said.decimal is not None:
        return said.decimal == ","
    with_comma = [number for number in numbers if "," in number]
    if not with_comma or any("." in number for number in numbers):
        return False
    return delimiter == ";" or not all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", number) for number in with_comma)


def _guess_delimited(file: Location, key: str, lines: list[str], block_bytes: int, is_value: IsValue) -> TextLayout:
    said = file.csv
    if _escapes_with_backslash(said, Quoting.found_in(["".join(lines).encode()], said.delimiter or DELIMITERS)):
        lines = [line.replace("\\\\", "/").replace('\\"', '""') for line in lines]
    delimiter = SPACES if said.delimiter == " " else said.delimiter or _delimiter(lines, is_value)
    rows = _rows(lines, delimiter)
    is_file_list = delimiter == SPACES and _is_file_list(rows, is_value)
    if is_file_list:
        rows = [row._replace(fields=[" ".join(row.fields[:-1]), row.fields[-1]]) for row in rows]
    width, _ = _usual_width(rows)
    if width >= MOST_COLUMNS:
        raise InputError(f"{file} has over {MOST_COLUMNS:,} columns, the limit for text. Save it with numpy.save.")
    if delimiter == WHOLE_LINE or width <= 1 or is_file_list:
        has_header = said.header
        if has_header is None:
            has_header = not (
                is_file_list or not rows or is_value(rows[0].fields[0]) or _is_fraction(rows[0].fields[0])
            )
        header, first = (rows[0], next(iter(rows[1:]), None)) if has_header and rows else (None, next(iter(rows), None))
    else:
        header, first = first_row(rows, width, is_value, file)
    is_file_list = is_file_list or (not header and width == 2 and _is_file_list(rows, is_value))
    values = [row.fields for row in rows if first and row.start >= first.start and len(row.fields) == width]
    names = header.fields if header else ["path", "label"] if is_file_list else list(map(str, range(max(width, 1))))
    kinds = (
        list(map(kind_of, zip(*values, strict=True))) if values and len(names) == width else [pa.float64()] * len(names)
    )
    if width > 1 and values and not any(fields[-1] for fields in values) and not (header and names[-1]):
        names[-1], kinds[-1] = " ", pa.null()  # each line ends in a delimiter
    if delimiter == WHOLE_LINE and header:
        names = [names[0].removeprefix("# ")]
    numbers = [field for fields in values for field in fields if is_number(field)]
    first_line = next((lines[row.start] for row in (header, first) if row), "")
    dialect = Dialect(
        delimiter,
        # Arrow sets memory aside for each column of each block that it reads ahead, however few rows the block has.
        max(block_bytes, 256 * width),
        n_skipped=header.stop if header else first.start if first else 0,
        has_header=header is not None,
        decimal_comma=_has_decimal_commas(said, delimiter, numbers),
        splits_once=is_file_list and delimiter == SPACES,
        quoting=_quoting(file, delimiter, first_line, has_text=pa.string() in kinds or '"' in "".join(lines)),
    )
    return TextLayout(
        key,
        "delimited",
        dialect,
        schema=pa.schema(zip(names, kinds, strict=True)),
        id_column="path" if is_file_list else None,
        has_rows=first is not None,
    )


def _is_fraction(field: str) -> bool:
    return is_number(field) and not field.isdecimal()
