"""The file formats, and how a file is told to be in one."""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from .._errors import InputError
from .._read import arrow
from .._read.files import File
from .._read.npy import npy_part
from .._read.parts import Part, thread_map
from .._read.streams import stored_part
from . import archives, tabular

if TYPE_CHECKING:
    from .._read.arrow.tables import Table

PARQUET_SUFFIXES = (".parquet", ".pq")
COMPRESSIONS = {".gz": b"\x1f\x8b", ".bz2": b"BZh", ".zst": b"\x28\xb5\x2f\xfd"}
TEXT_SUFFIXES = tuple(
    kind + end for end in ("", *COMPRESSIONS) for kind in (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
)
MASKS = 'For PNG masks, pass task="segmentation".'
OF_PICTURES = "To audit pictures, pass their labels as an array or a table, with probabilities or embeddings."
PICTURES = {"JPEG": (b"\xff\xd8\xff",), "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "GIF": (b"GIF87a", b"GIF89a")}
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".bmp", ".webp")


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    magic: tuple[bytes, ...]  # what its files start with; with none, the suffix alone tells
    open: Callable[[File], "Part | Table"]


def _open_table(file: File, table_type: Callable[..., "Table"]) -> "Table":
    """Folders such as label=cat hold a column of a partitioned table."""
    with arrow.values.reading(file.path):
        table = table_type(file.path, file.filesystem)
    folders = re.split(f"[/{re.escape(os.sep)}]", file.path)[:-1]
    pairs = (unquote(folder).partition("=") for folder in folders if "=" in folder)
    keys = {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, _, value in pairs}
    return arrow.tables.PartitionTable(table, keys) if keys else table


FORMATS = (
    Format((".safetensors",), (), archives.open_safetensors),
    Format((".npy",), (b"\x93NUMPY",), lambda file: stored_part(file) if file.filesystem else npy_part(file.path)),
    Format((".npz",), (b"PK\x03",), archives.open_npz),
    Format(PARQUET_SUFFIXES, (b"PAR1",), lambda file: _open_table(file, arrow.parquet.ParquetTable)),
    Format((".arrow", ".feather", ".ipc"), (b"ARROW1",), lambda file: _open_table(file, arrow.ipc.IpcTable)),
    Format((".arrows",), (b"\xff\xff\xff\xff",), lambda file: _open_table(file, arrow.ipc.IpcTable)),
)
SUFFIXES = (*(suffix for each in FORMATS for suffix in each.suffixes), *TEXT_SUFFIXES)


def _head(file: File) -> bytes:
    if not (file.filesystem or os.path.isfile(file.path)):
        raise InputError(f"{file.path} is not a regular file. Input is read more than once, so save it first.")
    try:
        with file.open() as stream:
            return stream.read(512)
    except OSError as error:
        raise InputError(f"Cannot read {file.path}: {error.strerror or error}.") from error


def open_file(file: File, is_value: Callable[[str], bool]) -> "Part | Table":
    """What is in no other format is text. `is_value` tells its first line from a header."""
    head, path, name = _head(file), file.path, file.path.lower()
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if head.startswith(b"\x89PNG"):
        raise InputError(f"{path} is a picture. {MASKS}")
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
    return tabular.text.open_text(file, is_value)


def open_files(files: list[File], is_value: Callable[[str], bool]) -> "list[Part | Table]":
    """What is in a store, or a Parquet file's footer on a mounted one, is worth waiting for in a thread."""
    first = open_file(files[0], is_value)
    if files[0].filesystem or files[0].path.lower().endswith(PARQUET_SUFFIXES):
        return [first, *thread_map(lambda file: open_file(file, is_value), files[1:])]
    return [first, *(open_file(file, is_value) for file in files[1:])]
