"""Works out from its first lines how a text file is laid out."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from ..._errors import InputError
from ..._read.arrow.json_lines import FASTTEXT_MARK, FastTextTable, JsonTable
from ..._read.arrow.tables import Table
from ..._read.arrow.text import SPACES, WHOLE_LINE, Dialect, TextTable, open_stream
from ..._read.arrow.values import reading
from ..._read.files import File
from ..._read.parts import NULLS
from ..class_names import not_utf8_error
from ..headings import ID_HEADER, LABEL_HEADER

MOST_COLUMNS = 12_000  # Arrow's reader takes about 25 kB for each
SAMPLE_LINES, SAMPLE_LETTERS, LONGEST_LINE = 100, 1 << 20, 1 << 24
MOST_TITLE_LINES = 10
DELIMITERS = "\t;,|"  # of those that fit as well, the first: commas may be decimal ones
NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
IsValue = Callable[[str], bool]


class _Row(NamedTuple):
    """A record that is not blank."""

    start: int  # how many lines lie above it
    stop: int
    fields: list[str]


def _first_lines(file: File) -> list[str]:
    lines, n_letters, n_rows, n_quotes = list[str](), 0, 0, 0
    try:
        with io.TextIOWrapper(open_stream(file), "utf-8-sig") as text:
            while n_rows < SAMPLE_LINES and (n_letters < SAMPLE_LETTERS or len(lines) < 4):
                if not (line := text.readline(LONGEST_LINE)):
                    break
                lines.append(line)
                n_letters, n_quotes = n_letters + len(line), n_quotes + line.count('"')
                n_rows += n_quotes % 2 == 0  # a quoted field can have many lines
    except UnicodeError as error:
        raise not_utf8_error(file.path) from error
    if any("\0" in line for line in lines):
        raise not_utf8_error(file.path)
    return lines


def open_text(file: File, is_value: IsValue) -> Table:
    """`is_value` tells a label or an id from a header."""
    with reading(file.path):
        lines = _first_lines(file)
        filled = [line.strip() for line in lines if line.strip()]
        dialect = Dialect(block_bytes=max(4 * max(map(len, lines), default=0), 1 << 20))
        if not filled:
            return TextTable(file, dialect, pa.schema([("label", pa.string())]), has_rows=False)
        if filled[0].startswith(FASTTEXT_MARK) and len(words := filled[0].split()) > 1 and NUMBER.fullmatch(words[1]):
            return FastTextTable(file, dialect)
        if _is_json(file.path, filled):
            return JsonTable(file, dialect, has_objects=filled[0].startswith("{"))
        return _open_delimited(file, lines, dialect, is_value)


def _is_json(path: str, lines: list[str]) -> bool:
    is_named = bool(re.search(r"\.(jsonl?|ndjson)(\.\w+)?$", path, re.IGNORECASE))
    if not (is_named or lines[0].startswith(("{", "["))):
        return False
    try:
        json.loads(lines[0])
    except (ValueError, RecursionError):
        if not is_named:
            return False
    else:
        if len(lines) > 1 or not path.lower().endswith(".json"):
            return True
    raise InputError(
        f"{path} is not JSON Lines, with one row in each line. From pandas, save it with "
        'to_json(path, orient="records", lines=True).'
    )


def _rows(lines: Sequence[str], delimiter: str) -> list[_Row]:
    if delimiter == SPACES:
        return [_Row(at, at + 1, line.split()) for at, line in enumerate(lines) if line.strip()]
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))  # the module has no limit for each reader
    rows, start, reader = [], 0, csv.reader(lines, delimiter=delimiter)
    with suppress(csv.Error):  # a field past its limit on length
        for fields in reader:
            if any(field.strip() for field in fields):
                rows.append(_Row(start, reader.line_num, [field.strip() for field in fields]))
            start = reader.line_num
    return rows


def _usual_width(rows: Sequence[_Row]) -> tuple[int, int]:
    """The commonest number of fields, of equals the last seen, and how many rows have it."""
    return Counter(len(row.fields) for row in reversed(rows)).most_common(1)[0] if rows else (0, 0)


def _is_number(field: str) -> bool:
    return bool(NUMBER.fullmatch(field))


def _are_decimal_fractions(lines: Sequence[str]) -> bool:
    """As opposed to two columns of whole numbers."""
    are_below_two = all(re.fullmatch(r"[01](,\d+(e[-+]?\d+)?)?", line, re.IGNORECASE) for line in lines)
    return are_below_two and any(len(line) > 3 for line in lines)


def _has_path(text: str) -> bool:
    return bool(re.search(r"/|\.[a-z]\w{1,4}$", text, re.IGNORECASE))


def _is_file_list(rows: Sequence[_Row], is_value: IsValue) -> bool:
    """Lines of a path and a label."""
    return all(_has_path(" ".join(row.fields[:-1])) and is_value(row.fields[-1]) for row in rows[:5])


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
        if 1 < width == len(fields := first.split(delimiter)) and _has_known_name(fields):
            return delimiter
    best = max(DELIMITERS, key=lambda each: widths[each][1] * (widths[each][0] > 1))
    rows = [row for row in _rows(lines, SPACES) if not row.fields[0].startswith("#")]
    is_matrix = _usual_width(rows)[0] > 1 and 2 * sum(all(map(_is_number, row.fields[-2:])) for row in rows) > len(rows)
    has_decimal_commas = is_matrix and any("," in row.fields[-1] for row in rows[1:])
    if widths[best][0] > 1 and not (has_decimal_commas and best == ","):
        return best
    is_table = (
        _usual_width(rows)[0] > 1 and any(map(_is_number, rows[-1].fields)) and _usual_width(rows)[1] >= len(rows) - 1
    )
    return SPACES if is_matrix or is_table or (rows and _is_file_list(rows, is_value)) else WHOLE_LINE


def _has_known_name(fields: Sequence[str]) -> bool:
    plain = (field for field in fields if not re.search("[,;\t]", field))
    return any(LABEL_HEADER.fullmatch(field) or ID_HEADER.fullmatch(field) for field in plain)


def _value(number: str) -> float:
    return float(number.replace(",", "."))


def _is_header(fields: Sequence[str], below: Sequence[_Row], is_value: IsValue) -> bool:
    """Classes that are numbers make a header too, so the rows below have to tell."""
    if _has_known_name(fields):
        return True
    columns = zip(*(row.fields for row in below if len(row.fields) == len(fields)), strict=True)
    headed = list(zip(fields, columns, strict=False))
    numbers = [_value(field) for field in fields if _is_number(field)]
    rise_past_one = len(numbers) > 1 and numbers == sorted(set(numbers)) and numbers[-1] > 1.01
    under_last = [_value(each) for each in headed[-1][1] if _is_number(each)] if headed else []
    if rise_past_one and len(under_last) >= 10 and 0 <= min(under_last) <= max(under_last) <= 1:
        return True  # no probabilities, where all others are
    if any(number % 1 for number in numbers) or len(set(numbers)) < len(numbers):
        return False
    recurring = [field for field, column in headed if field and field in column]
    if len(numbers) == len(fields):
        is_sure_row = set(numbers) <= {0, 1} and len(recurring) > ("." not in "".join(fields))
        return numbers != [1, 0] and not is_sure_row
    words = [(field, column) for field, column in headed if field not in NULLS and not _is_number(field)]
    if any(not pa.types.is_string(_kind(column)) for _, column in words):
        return True
    is_named_row = len(fields) == 2 and fields[0] and is_value(fields[1]) and not is_value(fields[0])
    has_value = any(field in recurring or (numbers and _has_path(field)) for field, _ in words)
    return not (is_named_row or has_value or all(field.lower() == "nan" for field in fields))


def _first_row(rows: list[_Row], width: int, is_value: IsValue) -> tuple[_Row | None, _Row | None]:
    """The header if there is one, and the first row of values. Titles and comments above them are passed over."""
    header = None
    for at, row in enumerate(rows):
        fields, below = row.fields, rows[at + 1 :]
        if fields[0] == "#" or fields[0].startswith("# "):  # NumPy writes its header as a comment
            names = [*filter(None, [fields[0].lstrip("# ")]), *fields[1:]]
            if len(names) == width and _is_header(names, below, is_value):
                header = row._replace(fields=names)
                continue
        is_comment = fields[0].startswith("#") and (len(fields) != width or not any(fields[1:]))
        if is_comment or (at < MOST_TITLE_LINES and below and _is_title(row, below, width, is_value)):
            header = None
        elif _has_known_name(fields) if header else _is_header(fields, below, is_value):
            names = ["", *fields] if len(fields) == width - 1 else fields  # R gives its row names no heading
            return row._replace(fields=names), next(iter(below), None)
        else:
            return header, row
    return header, None


def _is_title(row: _Row, below: list[_Row], width: int, is_value: IsValue) -> bool:
    """A spreadsheet pads a title with empty fields."""
    is_one_text = not any(row.fields[1:]) and not _is_number(row.fields[0])
    if is_one_text and row.fields[0].lower().startswith("sep="):
        return True
    full = [each for each in below[:MOST_TITLE_LINES] if len(each.fields) == width and all(each.fields[1:])]
    if full and _has_known_name(full[0].fields):
        return is_one_text or len(row.fields) != width or not (row.fields[-1] or _has_known_name(row.fields))
    if width - 1 <= len(row.fields) <= width and _has_known_name(row.fields):
        return False
    if is_one_text and (len(row.fields) != width or (width > 2 and _is_number(below[0].fields[0]))):
        return True
    if not full or not (is_one_text or len(row.fields) != width or not row.fields[-1]):
        return False
    kinds = [[_kind([field]) for field in each.fields] for each in (full[0], below[-1])]
    return kinds[0] != kinds[1] and _is_header(full[0].fields, below[below.index(full[0]) + 1 :], is_value)


def _kind(fields: Sequence[str]) -> pa.DataType:
    """By the majority, so that a bad cell is refused and does not hide its column."""
    filled = [field for field in fields if field not in NULLS]
    numbers = list(filter(_is_number, filled))
    if 2 * len(numbers) < len(filled):
        return pa.string()
    are_whole = all(re.fullmatch(r"[-+]?\d+", number) for number in numbers)
    return pa.int64() if are_whole and not set(numbers) <= {"0", "1"} else pa.float64()


def _open_delimited(file: File, lines: list[str], dialect: Dialect, is_value: IsValue) -> TextTable:
    delimiter = _delimiter(lines, is_value)
    rows = _rows(lines, delimiter)
    is_file_list = delimiter == SPACES and _is_file_list(rows, is_value)
    if is_file_list:
        rows = [row._replace(fields=[" ".join(row.fields[:-1]), row.fields[-1]]) for row in rows]
    width, _ = _usual_width(rows)
    if width >= MOST_COLUMNS:
        raise InputError(f"{file.path} has over {MOST_COLUMNS:,} columns, the limit for text. Save it with numpy.save.")
    if delimiter == WHOLE_LINE:
        has_header = bool(rows) and not (is_value(rows[0].fields[0]) or _is_fraction(rows[0].fields[0]))
        header, first = (rows[0], next(iter(rows[1:]), None)) if has_header else (None, next(iter(rows), None))
    else:
        header, first = (None, rows[0]) if is_file_list else _first_row(rows, width, is_value)
    is_file_list = is_file_list or (not header and width == 2 and _is_file_list(rows, is_value))
    values = [row.fields for row in rows if first and row.start >= first.start and len(row.fields) == width]
    names = header.fields if header else ["path", "label"] if is_file_list else list(map(str, range(max(width, 1))))
    kinds = (
        list(map(_kind, zip(*values, strict=True))) if values and len(names) == width else [pa.float64()] * len(names)
    )
    if width > 1 and values and not any(fields[-1] for fields in values) and not (header and names[-1]):
        names[-1], kinds[-1] = " ", pa.null()  # each line ends in a delimiter
    if delimiter == WHOLE_LINE and header:
        names = [names[0].removeprefix("# ")]
    numbers = [field for fields in values for field in fields if _is_number(field)]
    dialect = Dialect(
        delimiter,
        # Arrow sets memory aside for each column of each block that it reads ahead, however few rows the block has.
        max(dialect.block_bytes, 256 * width),
        n_skipped=header.stop if header else first.start if first else 0,
        has_header=header is not None,
        decimal_comma=any("," in number for number in numbers) and not any("." in number for number in numbers),
        splits_once=is_file_list and delimiter == SPACES,
    )
    table = TextTable(file, dialect, pa.schema(zip(names, kinds, strict=True)), has_rows=first is not None)
    table.id_column = "path" if is_file_list else None
    return table


def _is_fraction(field: str) -> bool:
    return _is_number(field) and not field.isdecimal()
