"""The record of all that was guessed about a text file. With it, the file is read again without a guess."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypedDict

import pyarrow as pa
import xxhash

from ..locations import Location
from .quoting import Quoting

WHOLE_LINE = "\x1f"  # as a delimiter: none
SPACES = "\x1e"  # as a delimiter: any run of whitespace
BLOCK_BYTES = 1 << 20  # that are parsed at a time, unless the rows are too long or too wide for that
KEY_BYTES = 1 << 16  # at the start of a file, of which its key has a checksum

type TextKind = Literal["delimited", "json_lines", "fasttext"]
type PlainFields = list[tuple[str, PlainType]]  # each with its name
type PlainType = str | Mapping[str, PlainFields]  # Arrow's name for it, or the fields of a "list" or a "struct"


class Dialect(NamedTuple):
    """How text is split into rows and fields."""

    delimiter: str = WHOLE_LINE
    block_bytes: int = BLOCK_BYTES
    n_skipped: int = 0  # the lines above the first row, with the header
    has_header: bool = False  # in JSON Lines, whether each line is an object, which names its values
    decimal_comma: bool = False
    splits_once: bool = False  # at the last whitespace, as a path may have some
    quoted: bool = True  # or else a quote is a character like any other
    quoting: Quoting = Quoting()

    def __str__(self) -> str:
        fields = {WHOLE_LINE: "a value a line", SPACES: "fields between spaces"}
        notes = [
            fields.get(self.delimiter, f"fields between {self.delimiter!r}"),
            "a header" if self.has_header else "no header",
        ]
        if self.decimal_comma:
            notes.append("decimal commas")
        if self.quoted and self.quoting.has_backslashes:
            notes.append("quotes escaped by backslashes")
        n_header_lines = 1 if self.has_header else 0
        if self.n_skipped > n_header_lines:
            notes.append(f"from line {self.n_skipped + 1}")
        return ", ".join(notes)


class RowCount(NamedTuple):
    """What a pass over a whole text file found."""

    n_rows: int
    is_last_blank: bool = False  # whether the first field of the last row is blank


class PlainLayout(TypedDict):
    """A `TextLayout` as JSON holds it."""

    file_key: str
    kind: TextKind
    dialect: dict[str, str | int | bool]
    quoting: dict[str, bool]
    columns: PlainFields
    id_column: str | None
    has_rows: bool
    top_checksum: str
    stated: dict[str, str | int | bool]


@dataclass(frozen=True)
class TextLayout:
    """Every guess about one text file."""

    file_key: str  # of the file that it was guessed from
    kind: TextKind
    dialect: Dialect
    schema: pa.Schema  # what the columns looked like in the first lines
    id_column: str | None = None
    has_rows: bool = True
    top_checksum: str = ""  # of the header and the lines above it, which can reach past what the key covers
    stated: tuple[tuple[str, str | int | bool], ...] = ()  # the options of the user's `Csv`, each with its name
    # Set if a guess has gone through the whole file, which spares the table that pass. It is no guess, so neither a
    # table's layout nor a saved one has it: a file that was edited further down can keep its key.
    count: RowCount | None = field(default=None, compare=False)

    def __str__(self) -> str:
        names = {"json_lines": "JSON Lines", "fasttext": "fastText's predictions"}
        return names.get(self.kind, f"text with {self.dialect}")

    @property
    def plain(self) -> PlainLayout:
        """The layout as values that JSON can hold."""
        dialect = self.dialect._asdict()
        quoting = dialect.pop("quoting")._asdict()
        return PlainLayout(
            file_key=self.file_key,
            kind=self.kind,
            dialect=dialect,
            quoting=quoting,
            columns=_plain_fields(self.schema),
            id_column=self.id_column,
            has_rows=self.has_rows,
            top_checksum=self.top_checksum,
            stated=dict(self.stated),
        )

    @classmethod
    def from_plain(cls, plain: PlainLayout) -> TextLayout:
        """Return the layout that `plain` was made from."""
        dialect = plain["dialect"] | {"quoting": Quoting(**plain["quoting"])}
        return cls(
            file_key=plain["file_key"],
            kind=plain["kind"],
            dialect=Dialect._make(dialect[name] for name in Dialect._fields),
            schema=pa.schema(_fields_from(plain["columns"])),
            id_column=plain["id_column"],
            has_rows=plain["has_rows"],
            top_checksum=plain["top_checksum"],
            stated=tuple(sorted(plain["stated"].items())),
        )


def file_key_of(file: Location) -> str:
    """Return a file's size and a checksum of its first bytes, by which it is known again under any path."""
    with file.open_seekable() as stream:
        return f"{file.size}-{xxhash.xxh3_64_hexdigest(stream.read(KEY_BYTES))}"


def _plain_fields(fields: Iterable[pa.Field]) -> PlainFields:
    return [(each.name, _plain_type(each.type)) for each in fields]


def _plain_type(kind: pa.DataType) -> PlainType:
    """Return an Arrow type as values that JSON can hold."""
    if pa.types.is_list(kind):
        return {"list": _plain_fields([kind.value_field])}
    if pa.types.is_struct(kind):
        return {"struct": _plain_fields(kind)}
    return str(kind)


def _fields_from(plain: PlainFields) -> list[pa.Field]:
    return [pa.field(name, _type_from(kind)) for name, kind in plain]


def _type_from(plain: PlainType) -> pa.DataType:
    """Return the Arrow type that `plain` was made from."""
    if isinstance(plain, str):
        return pa.type_for_alias(plain)
    if "list" in plain:
        return pa.list_(*_fields_from(plain["list"]))
    return pa.struct(_fields_from(plain["struct"]))
