"""Finds the files that a path, glob, folder or list stands for, and reads `.npy`."""

import glob
import math
import mmap
import os
import re
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from ..errors import InputError, listed
from .columns import Part, Stamp
from .versioned import require_unversioned, without_caches

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (".npy", ".npz", ".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc", *TEXT_SUFFIXES)
_MAGIC = {b"\x93NUMPY": "npy", b"PAR1": "parquet", b"ARROW1": "ipc", b"\xff\xff\xff\xff": "stream", b"PK\x03": "npz"}


def names_files(value: Any, n_rows: int | None = None) -> bool:
    """Whether this is paths. A list of strings with one for each row is labels or ids, whatever they look like."""
    if isinstance(value, str | os.PathLike):
        return True
    if not isinstance(value, list | tuple) or not value:
        return False
    first = value[0]
    if isinstance(first, str):
        return n_rows is None or (len(value) != n_rows and first.lower().endswith(SUFFIXES))
    return isinstance(first, os.PathLike)


def _is_data(path: Any) -> bool:
    return os.fspath(path).lower().endswith(SUFFIXES)


def natural_order(text: str) -> list[Any]:
    """Sorts part2 before part10."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]+)", text))]


def _in_folder(folder: str) -> list[str]:
    root = Path(folder)
    seen = [
        path
        for path in root.rglob("*")
        if path.is_file() and not any(p[0] in "._" for p in path.relative_to(root).parts)
    ]
    results = {path.parent for path in seen if path.name == "class_pairs.parquet"}  # saved beside the input
    seen = [path for path in seen if results.isdisjoint(path.parents)]
    found = list(filter(_is_data, seen))
    found = [path for path in found if path.suffix.lower() not in TEXT_SUFFIXES] or found  # beside a README.txt
    stems = {path.name.partition(".")[0] for path in found}
    patterns = {re.sub(r"[0-9]+", "#", stem) for stem in stems}
    for path in seen:
        if (stem := path.name.partition(".")[0]) not in stems and re.sub(r"[0-9]+", "#", stem) in patterns:
            raise InputError(f"{path} is named like a shard, but is of another kind than {found[0].name}. Pass a glob.")
    if not found:
        raise InputError(f"The folder {folder} holds no file that ends in {listed(SUFFIXES)}.")
    if len({re.sub(r"[0-9]+", "", path.name) for path in found if path.suffix == ".npy"}) > 1:
        names = listed(sorted(path.name for path in found))
        raise InputError(f"The files in {folder} do not look like shards of one array: {names}. Pass a glob or a list.")
    return [str(path) for path in found]


def expand(paths: Any) -> list[str]:
    """A list keeps its order; the matches of a glob or folder come in natural order."""
    files = []
    for path in paths if isinstance(paths, list | tuple) else [paths]:
        path = os.path.expanduser(path)
        if "://" in path:
            raise InputError(f"{path} is a URL. Open it with pyarrow.dataset.dataset(...) and pass that.")
        matches = [path] if os.path.exists(path) else glob.glob(path, recursive=True)
        if not matches:
            raise InputError(f"No file matches {path}.")
        found = {file for match in matches for file in (_in_folder(match) if os.path.isdir(match) else [match])}
        if found != {path}:
            require_unversioned(Path(file).absolute() for file in found)
        files += sorted(without_caches(list(found)), key=lambda file: (natural_order(file), file))
    return files


def format_of(path: str) -> str:
    if not os.path.isfile(path):
        raise InputError(f"{path} is not a regular file. Input is read more than once, so save it first.")
    try:
        with open(path, "rb") as file:
            head = file.read(64)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    for magic, name in _MAGIC.items():
        if head.startswith(magic):
            return name
    if head.startswith(b"\x80"):
        if path.lower().endswith((".pt", ".pth")):
            raise _pytorch_error(path)
        raise InputError(f"{path} is a pickle, which is not safe to open. Save the array with numpy.save.")
    if _is_data(path) and not path.lower().endswith(TEXT_SUFFIXES):
        raise InputError(f"{path} is empty or damaged: it does not start as a {Path(path).suffix} file does.")
    return "text"


class NpyPart(Part):
    """Mapped anew for each read, so that only the block in use is resident and no file stays open."""

    is_file = True

    def __init__(self, path: str) -> None:
        self.name, self._stamp = path, Stamp(os.path.abspath(path))
        with open(path, "rb") as file:
            try:
                old = np.lib.format.read_magic(file) == (1, 0)
                read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
                self.shape, self._fortran, self._dtype = read_header(file)
            except ValueError as error:
                raise InputError(f"{path} is truncated or damaged: {error}") from error
            self._offset, size = file.tell(), os.fstat(file.fileno()).st_size
        if self._dtype.hasobject:
            raise InputError(f"{path} holds pickled objects, which are not safe to open. Save numbers or strings.")
        if not self.shape:
            raise InputError(f"{path} holds a single value, with shape (). Pass a value for each row.")
        expected = self._offset + math.prod(self.shape) * self._dtype.itemsize
        if size != expected:
            cause = "is truncated" if size < expected else "holds more than one array, or stray bytes"
            raise InputError(f"{path} {cause}: shape {self.shape} takes {expected:,} bytes and it has {size:,}.")
        self.item_size = self._dtype.itemsize
        self.costly = self._fortran or not self._dtype.isnative

    def read(self, start: int, stop: int) -> np.ndarray:
        self.verify()
        with open(self._stamp.path, "rb", buffering=0) as file:
            if self._fortran and len(self.shape) == 2:  # mapped, each column would bring in far more than its share
                columns = np.empty((self.shape[1], stop - start), self._dtype)
                for index, column in enumerate(columns):
                    file.seek(self._offset + (index * self.shape[0] + start) * self.item_size)
                    file.readinto(column.view(np.uint8))
                return columns.T
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(self.shape, self._dtype, mapping, self._offset)[start:stop]

    def verify(self) -> None:
        self._stamp.verify()


def _pytorch_error(path: str) -> InputError:
    return InputError(
        f"{path} is a PyTorch file, which is a pickle and not safe to open. "
        "Save the tensor with numpy.save(path, tensor.float().numpy(force=True))."
    )


def read_sparse(path: str) -> Any:
    """The matrix in a zip file, which may also be something else."""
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

        return scipy.sparse.load_npz(path)
    except (ImportError, ValueError, KeyError, BadZipFile) as error:
        raise InputError(f"Cannot read {path} as a SciPy sparse matrix: {error}") from error
