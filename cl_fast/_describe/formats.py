"""The file formats, and how a file is told to be in one."""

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

PARQUET_SUFFIXES = (".parquet", ".pq")
COMPRESSIONS = {".gz": b"\x1f\x8b", ".bz2": b"BZh", ".zst": b"\x28\xb5\x2f\xfd"}
TEXT_SUFFIXES = tuple(
    kind + end for end in ("", *COMPRESSIONS) for kind in (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
)
MASKS = t"For PNG masks, pass {Option('task', 'segmentation')}."
OF_PICTURES = "To audit pictures, pass their labels as an array or a table, with probabilities or embeddings."
PICTURES = {"JPEG": (b"\xff\xd8\xff",), "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "GIF": (b"GIF87a", b"GIF89a")}
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".bmp", ".webp")
NO_LAYOUTS: "Mapping[str, TextLayout]" = MappingProxyType({})


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    magic: tuple[bytes, ...]  # what its files start with; with none, the suffix alone tells
    open: Callable[[Location], "Part | Table"]


def _open_table(file: Location, table_type: Callable[[Location], "Table"]) -> "Table":
    """Open a table with the columns that its path gives. Folders such as label=cat hold those."""
    with arrow.values.reading(file.path):
        table = table_type(file)
    folders = re.split(f"[/{re.escape(os.sep)}]", file.path)[:-1]
    keys = arrow.tables.partition_keys_in(folders)
    return arrow.tables.PartitionTable(table, keys) if keys else table


FORMATS = (
    Format((".safetensors",), (), archives.open_safetensors),
    Format((".npy",), (b"\x93NUMPY",), lambda file: stored_part(file) if file.store else npy_part(file)),
    Format((".npz",), (b"PK\x03",), archives.open_npz),
    Format(PARQUET_SUFFIXES, (b"PAR1",), lambda file: _open_table(file, arrow.parquet.ParquetTable)),
    Format((".arrow", ".feather", ".ipc"), (b"ARROW1",), lambda file: _open_table(file, arrow.ipc.IpcTable)),
    Format((".arrows",), (b"\xff\xff\xff\xff",), lambda file: _open_table(file, arrow.ipc.IpcTable)),
)
SUFFIXES = (*(suffix for each in FORMATS for suffix in each.suffixes), *TEXT_SUFFIXES)


def _head(file: Location) -> bytes:
    if not (file.store or os.path.isfile(file.path)):
        raise InputError(f"{file.path} is not a regular file. Input is read more than once, so save it first.")
    try:
        with file.open_seekable() as stream:
            return stream.read(512)
    except OSError as error:
        raise InputError(f"Cannot read {file.path}: {error.strerror or error}.") from error


def open_file(
    file: Location, is_value: Callable[[str], bool], known: "Mapping[str, TextLayout]" = NO_LAYOUTS
) -> "Part | Table":
    """Open a file in the format that its first bytes tell. What is in no other format is text.

    `is_value` tells the first line of text from a header. A layout that is `known` by the file's key takes the place of
    all guesses, unless the user's `Csv` says anything.
    """
    head, path, name = _head(file), file.path, file.path.lower()
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if head.startswith(b"\x89PNG"):
        raise InputError(t"{path} is a picture. {MASKS}")
    for kind, magic in PICTURES.items():
        if head.startswith(magic):
            raise InputError(f"{path} is a {kind} picture. {OF_PICTURES} Masks must be PNG or .npy.")
    if head[257:262] == b"ustar" or name.endswith((".tar", ".tgz", *(f".tar{end}" for end in COMPRESSIONS))):
        raise InputError(f"{path} is a tar archive. Unpack it, and pass its arrays or tables.")
    for each in FORMATS:
        if head.startswith(each.magic) if each.magic else name.endswith(each.suffixes):
            return each.open(file)
    if head.startswith(b"\x80"):
        if name.endswith((".pt", ".pth", ".bin", ".ckpt")):
            raise archives.pytorch_error(path)
        raise InputError(f"{path} is a pickle, which is not safe to open. Save the array with numpy.save.")
    if name.endswith(SUFFIXES) and not name.endswith(TEXT_SUFFIXES):
        raise InputError(f"{path} is empty or damaged: it does not start as a {Path(path).suffix} file does.")
    if head.startswith(COMPRESSIONS[".gz"]) and not path.endswith(".gz"):
        raise InputError(f"{path} is compressed with gzip. Give it the suffix .gz, or unpack it.")
    is_text = b"\0" not in head or head.startswith((BOM_UTF16_LE, BOM_UTF16_BE))  # which is told how to be saved
    if not (is_text or name.endswith((*TEXT_SUFFIXES, *COMPRESSIONS))):
        raise InputError(f"{path} is in no format that cl_fast reads. Save it as .npy, Parquet, Arrow or CSV.")
    return tabular.text.open_text(file, is_value, known)


def open_files(
    files: list[Location], is_value: Callable[[str], bool], known: "Mapping[str, TextLayout]" = NO_LAYOUTS
) -> "list[Part | Table]":
    """Open each file as `open_file` does."""
    open_one = partial(open_file, is_value=is_value, known=known)
    first = open_one(files[0])
    # What is in a store, or a Parquet file's footer on a mounted one, is worth waiting for in a thread.
    if files[0].store or files[0].path.lower().endswith(PARQUET_SUFFIXES):
        return [first, *thread_map(open_one, files[1:])]
    return [first, *map(open_one, files[1:])]
