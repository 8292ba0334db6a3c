"""Lists the file formats, and opens each file in the one that its first bytes tell."""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from .._errors import InputError, Option
from .._read import arrow
from .._read.locations import Location
from .._read.npy import npy_part
from .._read.parts import Part, thread_map
from .._read.streams import stored_part
from . import archives, tabular

if TYPE_CHECKING:
    from .._read.arrow.layouts import TextLayout
    from .._read.arrow.tables import Table
    from .tabular.text_fields import IsValue

PARQUET_SUFFIXES = (".parquet", ".pq")
COMPRESSIONS = {".gz": b"\x1f\x8b", ".bz2": b"BZh", ".zst": b"\x28\xb5\x2f\xfd"}
TEXT_SUFFIXES = tuple(
    kind + end for end in ("", *COMPRESSIONS) for kind in (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
)
MASKS = t"For PNG masks, pass {Option('task', 'segmentation')}."
OF_PICTURES = "To audit pictures, pass their labels as an array or a table, with probabilities or embeddings."
PICTURES = {"JPEG": (b"\xff\xd8\xff",), "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "GIF": (b"GIF87a", b"GIF89a")}
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".bmp", ".webp")
PYTORCH_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt")
TAR_SUFFIXES = (".tar", ".tgz", *(f".tar{end}" for end in COMPRESSIONS))
TAR_MAGIC_OFFSET = 257
HEAD_BYTES = 512  # that are read to tell a file's format
NO_LAYOUTS: Mapping[str, TextLayout] = MappingProxyType({})


class Format(NamedTuple):
    """A binary format: how its files are recognised, and how one is opened."""

    suffixes: tuple[str, ...]
    magic: tuple[bytes, ...]  # what its files start with; with none, the suffix alone tells
    open: Callable[[Location], Part | Table]

    def matches(self, file: Location, head: bytes) -> bool:
        """Return whether a file that starts with `head` is in this format."""
        if self.magic:
            return head.startswith(self.magic)
        return file.path.lower().endswith(self.suffixes)


def _open_npy(file: Location) -> Part:
    return stored_part(file) if file.store else npy_part(file)


def _open_table(file: Location, table_type: Callable[[Location], Table]) -> Table:
    """Open a table with the columns that its path gives. Folders such as label=cat hold those."""
    with arrow.values.reading(file.path):
        table = table_type(file)
    folders = re.split(f"[/{re.escape(os.sep)}]", file.path)[:-1]
    keys = arrow.tables.partition_keys_in(folders)
    return arrow.tables.PartitionTable(table, keys) if keys else table


# The lambdas put off the import of pyarrow until a table is opened.
FORMATS = (
    Format((".safetensors",), (), archives.open_safetensors),
    Format((".npy",), (b"\x93NUMPY",), _open_npy),
    Format((".npz",), (b"PK\x03",), archives.open_npz),
    Format(PARQUET_SUFFIXES, (b"PAR1",), lambda file: _open_table(file, arrow.parquet.ParquetTable)),
    Format((".arrow", ".feather", ".ipc"), (b"ARROW1",), lambda file: _open_table(file, arrow.ipc.IpcTable)),
    Format((".arrows",), (b"\xff\xff\xff\xff",), lambda file: _open_table(file, arrow.ipc.IpcTable)),
)
SUFFIXES = (*(suffix for each in FORMATS for suffix in each.suffixes), *TEXT_SUFFIXES)


def _read_head(file: Location) -> bytes:
    """Return the first bytes of a file. Refuse a pipe, and a file that cannot be read."""
    if not (file.store or os.path.isfile(file.path)):
        raise InputError(f"{file.path} is not a regular file. Input is read more than once, so save it first.")
    try:
        with file.open_seekable() as stream:
            return stream.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read {file.path}: {error.strerror or error}.") from error


def _refuse_other_content(path: str, head: bytes) -> None:
    """Refuse what is often passed in place of the data: a Git LFS pointer, a picture or a tar archive."""
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if head.startswith(b"\x89PNG"):
        raise InputError(t"{path} is a picture. {MASKS}")
    for kind, magic in PICTURES.items():
        if head.startswith(magic):
            raise InputError(f"{path} is a {kind} picture. {OF_PICTURES} Masks must be PNG or .npy.")
    if head.startswith(b"ustar", TAR_MAGIC_OFFSET) or path.lower().endswith(TAR_SUFFIXES):
        raise InputError(f"{path} is a tar archive. Unpack it, and pass its arrays or tables.")


def _require_text(path: str, head: bytes) -> None:
    """Refuse a file that is in none of the binary formats, unless it may be text."""
    name = path.lower()
    if head.startswith(b"\x80"):
        if name.endswith(PYTORCH_SUFFIXES):
            raise archives.pytorch_error(path)
        raise InputError(f"{path} is a pickle, which is not safe to open. Save the array with numpy.save.")
    if name.endswith(SUFFIXES) and not name.endswith(TEXT_SUFFIXES):
        raise InputError(f"{path} is empty or damaged: it does not start as a {Path(path).suffix} file does.")
    if head.startswith(COMPRESSIONS[".gz"]) and not path.endswith(".gz"):
        raise InputError(f"{path} is compressed with gzip. Give it the suffix .gz, or unpack it.")
    is_utf16 = head.startswith((BOM_UTF16_LE, BOM_UTF16_BE))  # which is refused later, with advice on how to save it
    is_binary = b"\0" in head and not is_utf16
    if is_binary and not name.endswith((*TEXT_SUFFIXES, *COMPRESSIONS)):
        raise InputError(f"{path} is in no format that cl_fast reads. Save it as .npy, Parquet, Arrow or CSV.")


def open_file(file: Location, is_value: IsValue, known: Mapping[str, TextLayout] = NO_LAYOUTS) -> Part | Table:
    """Open a file in the format that its first bytes tell. What is in no other format is text.

    `is_value` tells the first line of text from a header. A layout that is `known` by the file's key takes the place of
    all guesses.
    """
    head = _read_head(file)
    _refuse_other_content(file.path, head)
    for each in FORMATS:
        if each.matches(file, head):
            return each.open(file)
    _require_text(file.path, head)
    return tabular.text.open_text(file, is_value, known)


def open_files(
    files: list[Location], is_value: IsValue, known: Mapping[str, TextLayout] = NO_LAYOUTS
) -> list[Part | Table]:
    """Open each file as `open_file` does."""
    open_one = partial(open_file, is_value=is_value, known=known)
    first = open_one(files[0])
    # What is in a store, or a Parquet file's footer on a mounted one, is worth waiting for in a thread.
    if files[0].store or files[0].path.lower().endswith(PARQUET_SUFFIXES):
        return [first, *thread_map(open_one, files[1:])]
    return [first, *map(open_one, files[1:])]
