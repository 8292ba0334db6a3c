"""The file formats, and how a file is told to be in one."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile

from .._errors import InputError, listed
from .._read import arrow
from .._read.arrays import sparse_part
from .._read.npy import npy_part
from .._read.parts import Part, waiting_together
from . import tabular

if TYPE_CHECKING:
    from .._read.arrow.tables import Table

PARQUET_SUFFIXES = (".parquet", ".pq")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
MASKS = 'For PNG masks, pass task="segmentation".'


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    magic: tuple[bytes, ...]  # what its files start with; with none, the suffix alone tells
    open: Callable[[str], "Part | Table"]


def _pytorch_error(path: str) -> InputError:
    return InputError(
        f"{path} is a PyTorch file, which is a pickle and not safe to open. "
        "Save the tensor with numpy.save(path, tensor.float().numpy(force=True))."
    )


def _open_npz(path: str) -> Part:
    """A sparse matrix, though other things are zip files too."""
    try:
        with ZipFile(path) as archive:
            members = archive.namelist()
    except BadZipFile as error:
        raise InputError(f"{path} is a zip file that is truncated or damaged: {error}") from error
    if any(member.endswith("data.pkl") for member in members):
        raise _pytorch_error(path)
    if "xl/workbook.xml" in members:
        raise InputError(f"{path} is an Excel workbook. Save the sheet as CSV.")
    if "format.npy" not in members:
        raise InputError(f"{path} is an archive of {listed(members, 5)}. Pass one array, saved with numpy.save.")
    try:
        import scipy.sparse

        return sparse_part(scipy.sparse.load_npz(path).tocsr(), path)
    except (ImportError, ValueError, KeyError, BadZipFile) as error:
        raise InputError(f"Cannot read {path} as a SciPy sparse matrix: {error}") from error


def _open_table(path: str, table_type: Callable[[str], "Table"]) -> "Table":
    """Folders such as label=cat hold a column of a partitioned table."""
    with arrow.values.reading(path):
        table = table_type(path)
    pairs = (unquote(folder).partition("=") for folder in path.split(os.sep)[:-1] if "=" in folder)
    keys = {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, _, value in pairs}
    return arrow.tables.PartitionTable(table, keys) if keys else table


FORMATS = (
    Format((".npy",), (b"\x93NUMPY",), npy_part),
    Format((".npz",), (b"PK\x03",), _open_npz),
    Format(PARQUET_SUFFIXES, (b"PAR1",), lambda path: _open_table(path, arrow.parquet.ParquetTable)),
    Format((".arrow", ".feather", ".ipc"), (b"ARROW1",), lambda path: _open_table(path, arrow.ipc.IpcTable)),
    Format((".arrows",), (b"\xff\xff\xff\xff",), lambda path: _open_table(path, arrow.ipc.IpcTable)),
)
SUFFIXES = (*(suffix for each in FORMATS for suffix in each.suffixes), *TEXT_SUFFIXES)


def open_file(path: str, is_value: Callable[[str], bool]) -> "Part | Table":
    """What is in no other format is text. `is_value` tells its first line from a header."""
    if not os.path.isfile(path):
        raise InputError(f"{path} is not a regular file. Input is read more than once, so save it first.")
    try:
        with open(path, "rb") as file:
            head = file.read(64)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if head.startswith(b"\x89PNG"):
        raise InputError(f"{path} is a picture. {MASKS}")
    name = path.lower()
    for each in FORMATS:
        if head.startswith(each.magic) if each.magic else name.endswith(each.suffixes):
            return each.open(path)
    if head.startswith(b"\x80"):
        if name.endswith((".pt", ".pth")):
            raise _pytorch_error(path)
        raise InputError(f"{path} is a pickle, which is not safe to open. Save the array with numpy.save.")
    if name.endswith(SUFFIXES) and not name.endswith(TEXT_SUFFIXES):
        raise InputError(f"{path} is empty or damaged: it does not start as a {Path(path).suffix} file does.")
    return tabular.text.open_text(path, is_value)


def open_files(paths: list[str], is_value: Callable[[str], bool]) -> "list[Part | Table]":
    """A Parquet file's footer is worth waiting for in a thread, as on a mounted store."""
    first = open_file(paths[0], is_value)
    if paths[0].lower().endswith(PARQUET_SUFFIXES):
        return [first, *waiting_together(lambda path: open_file(path, is_value), paths[1:])]
    return [first, *(open_file(path, is_value) for path in paths[1:])]
