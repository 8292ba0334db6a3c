"""Finds the files that a path, glob, folder or list stands for."""

import glob
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._errors import InputError, listed
from .formats import MASKS, SUFFIXES, TEXT_SUFFIXES
from .versioned import require_unversioned, without_caches


def names_files(value: object, n_rows: int | None = None) -> bool:
    """Whether this is paths. A list of strings with one for each row is labels or ids, whatever they look like."""
    if isinstance(value, str | os.PathLike):
        return True
    if not isinstance(value, list | tuple) or not value:
        return False
    first = value[0]
    if isinstance(first, str):
        return n_rows is None or (len(value) != n_rows and first.lower().endswith(SUFFIXES))
    return isinstance(first, os.PathLike)


def looks_like_path(text: str) -> bool:
    """As opposed to the name of a column."""
    return text.lower().endswith(SUFFIXES) or "/" in text or "*" in text


def natural_order(text: str) -> list[int | str]:
    """Sorts part2 before part10."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]+)", text))]


def _visible_files(folder: str) -> list[Path]:
    root = Path(folder)
    return [
        path
        for path in root.rglob("*")
        if path.is_file() and not any(p[0] in "._" for p in path.relative_to(root).parts)
    ]


def with_suffixes(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    """The files with the first of the suffixes that any has. Masks can then lie beside the probabilities."""
    seen = _without_results(_visible_files(folder))
    for suffix in suffixes:
        if found := [str(path) for path in seen if path.suffix.lower() == suffix]:
            return found
    raise InputError(f"The folder {folder} holds no file that ends in {listed(suffixes)}.")


def _without_results(seen: list[Path]) -> list[Path]:
    results = {path.parent for path in seen if path.name == "class_pairs.parquet"}  # saved beside the input
    return [path for path in seen if results.isdisjoint(path.parents)]


def _shards_in(folder: str) -> list[str]:
    seen = _without_results(_visible_files(folder))
    found = [path for path in seen if path.name.lower().endswith(SUFFIXES)]
    found = [path for path in found if path.suffix.lower() not in TEXT_SUFFIXES] or found  # beside a README.txt
    stems = {path.name.partition(".")[0] for path in found}
    patterns = {re.sub(r"[0-9]+", "#", stem) for stem in stems}
    for path in seen:
        if (stem := path.name.partition(".")[0]) not in stems and re.sub(r"[0-9]+", "#", stem) in patterns:
            raise InputError(f"{path} is named like a shard, but is of another kind than {found[0].name}. Pass a glob.")
    if not found:
        hint = f" {MASKS}" * any(path.suffix.lower() == ".png" for path in seen)
        raise InputError(f"The folder {folder} holds no file that ends in {listed(SUFFIXES)}.{hint}")
    if len({re.sub(r"[0-9]+", "", path.name) for path in found if path.suffix == ".npy"}) > 1:
        names = listed(sorted(path.name for path in found))
        raise InputError(
            f"The files in {folder} do not look like shards of one array: {names}. Pass a glob or a list. "
            'If each is an image, pass task="segmentation".'
        )
    return [str(path) for path in found]


def expand(paths: Any, in_folder: Callable[[str], list[str]] = _shards_in) -> list[str]:
    """A list keeps its order; the matches of a glob or folder come in natural order."""
    files = []
    for path in paths if isinstance(paths, list | tuple) else [paths]:
        path = os.path.expanduser(path)
        if "://" in path:
            raise InputError(f"{path} is a URL. Open it with pyarrow.dataset.dataset(...) and pass that.")
        matches = [path] if os.path.exists(path) else glob.glob(path, recursive=True)
        if not matches:
            raise InputError(f"No file matches {path}.")
        found = {file for match in matches for file in (in_folder(match) if os.path.isdir(match) else [match])}
        if found != {path}:
            require_unversioned(Path(file).absolute() for file in found)
        files += sorted(without_caches(list(found)), key=lambda file: (natural_order(file), file))
    return files
