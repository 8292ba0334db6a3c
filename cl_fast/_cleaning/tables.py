"""Copies a table, with its edits, to Parquet or to the kind of text that it was."""

import io
import os
import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .._errors import InputError, listed
from .._read.arrow.ids import as_ids
from .._read.arrow.parquet import ParquetTable
from .._read.arrow.tables import PEEK_ROWS, PartitionTable, Table, open_file
from .._read.arrow.text import SPACES, WHOLE_LINE, Dialect, TextTable, open_stream
from .._read.arrow.values import plain, reading
from .._read.files import File
from .._results.location import Location
from .._results.outputs import SCORE
from .._results.writing import write_behind
from .editor import Editor, added_fields
from .spelling import relabelled_column

BATCH_BYTES, BATCH_ROWS, SAMPLE_ROWS = 16 << 20, 1 << 20, 1 << 12
SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"  # Spark would read only the columns that this lists


class Roles(NamedTuple):
    """The names of columns."""

    labels: str
    ids: str | None


def _edited(batch: pa.RecordBatch, table: Table, roles: Roles, editor: Editor) -> pa.RecordBatch:
    at, columns = table.schema.get_field_index(roles.labels), batch.columns
    ids = None if roles.ids is None else columns[table.schema.get_field_index(roles.ids)]
    edits = editor.edit(plain(columns[at]), None if ids is None else as_ids(plain(ids), table.from_text))
    columns[at] = relabelled_column(columns[at], edits, editor.result.class_names)
    edited = pa.record_batch([*columns, *edits.added.values()], [*batch.schema.names, *edits.added])
    return edited if edits.keep.all() else edited.filter(pa.array(edits.keep))


def _added(table: Table, editor: Editor) -> list[pa.Field]:
    fields = list(added_fields(editor.result)) if editor.cleaned.action == "annotate" else []
    if taken := [field.name for field in fields if field.name in table.schema.names]:
        raise InputError(f"{table.name} has the columns {listed(taken)} already. Rename them.")
    return fields


def _batches(table: Table) -> Iterator[pa.RecordBatch]:
    names = table.schema.names
    if len(set(names)) < len(names):
        raise InputError(f"{table.name} has two columns of the same name. Rename one.")
    with reading(table.name):
        first = next((batch for _, batch in table.batches(names, 0, PEEK_ROWS) if len(batch)), None)
        if first is None:
            return
        stored = (table.stamp.size or 0) / table.n_rows if table.stamp else 0
        size = int(min(BATCH_BYTES // max(first.nbytes / len(first), stored, 1) + 1, BATCH_ROWS))
        for _, rows in table.batches(names, 0, size):
            yield from filter(len, pa.table(rows).to_batches(size))


def _codec(table: Table) -> str:
    if isinstance(table, ParquetTable) and table.n_rows:
        with open_file(table.stamp) as source:
            codec = pq.read_metadata(source).row_group(0).column(0).compression
        return {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4"}.get(codec, codec)
    return "snappy"


def _repeating(table: Table, added: list[pa.Field]) -> list[str] | bool:
    """The columns that gain from a dictionary. For the others, Arrow would try one in each row group, and give up."""
    if any(map(pa.types.is_nested, table.schema.types)) or table.n_rows < BATCH_ROWS:
        return True
    with reading(table.name):
        _, sample = next(table.batches(table.schema.names, 0, SAMPLE_ROWS))
        is_distinct = [
            not pa.types.is_float16(column.type) and len(pc.unique(plain(column))) > 0.99 * len(sample)
            for column in sample.columns
        ]
    own = [name for name, distinct in zip(table.schema.names, is_distinct, strict=True) if not distinct]
    return own + [field.name for field in added if field.name != SCORE]


def _copy_to_parquet(table: Table, roles: Roles, editor: Editor, target: Location) -> None:
    added = _added(table, editor)
    metadata = {key: value for key, value in (table.schema.metadata or {}).items() if not added or key != SPARK_SCHEMA}
    schema = pa.schema([*table.schema, *added], metadata or None)
    edited = (_edited(batch, table, roles, editor) for batch in _batches(table))
    options = {"compression": _codec(table), "use_dictionary": _repeating(table, added)}
    with target.create() as stream, pq.ParquetWriter(stream, schema, **options) as writer:
        write_behind(
            writer.write_batch, (pa.record_batch(batch.columns, schema=schema) for batch in edited if len(batch))
        )


def _quoted(column: pa.Array, dialect: Dialect, delimiter: str) -> pa.Array:
    """Only where it is needed. Arrow's own writer quotes every text, and here numbers are text too."""
    data = column.buffers()[2]
    raw = data.to_pybytes() if data else b""
    if not dialect.quoted or not any(letter.encode() in raw for letter in f'{delimiter}"\r\n'):
        return column
    quote = '^"' if delimiter in ("\t", WHOLE_LINE) else '"'
    needs_quotes = pc.match_substring_regex(column, f"[\\x{ord(delimiter):02x}\r\n]|{quote}")
    return pc.if_else(
        needs_quotes, pc.binary_join_element_wise('"', pc.replace_substring(column, '"', '""'), '"', ""), column
    )


def _as_lines(batch: pa.RecordBatch, dialect: Dialect, delimiter: str, line_end: str) -> pa.Buffer:
    fields = []
    for column in batch.columns:
        text = column.cast(pa.string()).fill_null("")
        if dialect.decimal_comma and pa.types.is_floating(column.type):
            text = pc.replace_substring(text, ".", ",")
        fields.append(_quoted(text, dialect, delimiter))
    fields[-1] = pc.binary_join_element_wise(fields[-1], line_end, "")
    lines = pc.binary_join_element_wise(*fields, delimiter)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _copy_text(table: TextTable, roles: Roles, editor: Editor, target: Location) -> None:
    """Fields are copied as text, so numbers keep their digits. So are the lines above the first row."""
    dialect, added = table.dialect, [field.name for field in _added(table, editor)]
    with io.TextIOWrapper(open_stream(File.of(table.stamp)), "utf-8", newline="") as text:
        *above, first = (text.readline() for _ in range(dialect.n_skipped + 1))
    line_end = "\r\n" if (above or [first])[0].endswith("\r\n") else "\n"
    with_room = {WHOLE_LINE: ",", SPACES: "\t"} if added else {SPACES: " "}
    delimiter = with_room.get(dialect.delimiter, dialect.delimiter)
    if dialect.delimiter == SPACES:
        dialect = dialect._replace(quoted=False)
    if added and dialect.has_header:
        own = delimiter.join(table.schema.names) if dialect.delimiter == SPACES else above[-1].rstrip("\r\n")
        above[-1] = delimiter.join([own, *added]) + line_end
    edited = (_edited(batch, table, roles, editor) for batch in table.rows_as_text() if len(batch))
    with target.filesystem.open_output_stream(target.path, compression="detect") as stream:
        stream.write("".join(above).encode())
        write_behind(lambda batch: stream.write(_as_lines(batch, dialect, delimiter, line_end)), filter(len, edited))


def _file_names(tables: Sequence[Table]) -> list[str]:
    """Shards keep their names, and their folders such as year=2024."""
    paths = [os.path.abspath(table.stamp.path).replace(os.sep, "/") for table in tables if table.stamp]
    if len(set(paths)) < len(tables):
        return ["data.parquet"] if len(tables) == 1 else [f"part-{index:05}.parquet" for index in range(len(tables))]
    root = posixpath.commonpath(list(map(posixpath.dirname, paths)))
    while "=" in posixpath.basename(root):
        root = posixpath.dirname(root)
    names = [posixpath.relpath(path, root) for path in paths]
    keeps_format = [isinstance(table, ParquetTable | TextTable) for table in tables]
    return [
        name if keeps else f"{posixpath.splitext(name)[0]}.parquet"
        for name, keeps in zip(names, keeps_format, strict=True)
    ]


def copy_tables(tables: Sequence[Table], roles: Roles, editor: Editor, folder: Location) -> None:
    files = [table.file if isinstance(table, PartitionTable) else table for table in tables]
    for table, name in zip(files, _file_names(files), strict=True):
        if table.n_rows and (keys := [each for each in roles if each and each not in table.schema.names]):
            raise InputError(f"{keys[0]!r} is in the folder names of {table.name}. Cleaning needs it as a column.")
        (folder / posixpath.dirname(name)).make_folder()
        if isinstance(table, TextTable):
            _copy_text(table, roles, editor, folder / name)
        else:
            _copy_to_parquet(table, roles, editor, folder / name)
        if table.stamp:
            table.stamp.verify()
