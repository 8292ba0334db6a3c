"""Finds the files that a path, glob, folder or list stands for."""

import glob
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from .._csv import Csv
from .._errors import InputError, Option, listed
from .._read.locations import NOTHING_SAID, Location, without_secrets
from . import archives
from .formats import MASKS, OF_PICTURES, PICTURE_SUFFIXES, SUFFIXES, TEXT_SUFFIXES
from .versioned import require_unversioned, without_caches


def names_files(value: object, n_rows: int | None = None) -> bool:
    """Whether this is paths. A list of strings with one for each row is labels or ids, whatever they look like."""
    if isinstance(value, str | os.PathLike):
        return True
    if not isinstance(value, list | tuple) or not value:
        return False
    first = value[0]
    if isinstance(first, str):
        return n_rows is None or (len(value) != n_rows and without_secrets(first).lower().endswith(SUFFIXES))
    return isinstance(first, os.PathLike)


def looks_like_path(text: str) -> bool:
    """As opposed to the name of a column."""
    return text.lower().endswith(SUFFIXES) or "/" in text or "*" in text


def natural_order(text: str) -> list[int | str]:
    """Sorts part2 before part10."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]+)", text))]


Chooser = Callable[[PurePath, list[PurePath]], list[str]]  # takes a folder and all files under it


def _visible(folder: PurePath, files: list[PurePath]) -> list[PurePath]:
    seen = [path for path in files if not any(name[0] in "._" for name in path.relative_to(folder).parts)]
    results = {path.parent for path in seen if path.name == "class_pairs.parquet"}  # saved beside the input
    return [path for path in seen if results.isdisjoint(path.parents)]


def with_suffixes(suffixes: tuple[str, ...], folder: PurePath, files: list[PurePath]) -> list[str]:
    """The files with the first of the suffixes that any has. Masks can then lie beside the probabilities."""
    seen = _visible(folder, files)
    for suffix in suffixes:
        if found := [str(path) for path in seen if path.suffix.lower() == suffix]:
            return found
    raise InputError(f"The folder {folder} holds no file that ends in {listed(suffixes)}.")


def _no_shards_error(folder: PurePath, files: list[PurePath]) -> InputError:
    pictures = [path for path in files if path.suffix.lower() in PICTURE_SUFFIXES]
    if not pictures:
        return InputError(f"The folder {folder} holds no file that ends in {listed(SUFFIXES)}.")
    could_be_masks = all(path.suffix.lower() == ".png" and path.parent == pictures[0].parent for path in pictures)
    return InputError(t"The folder {folder} holds only pictures. {MASKS if could_be_masks else OF_PICTURES}")


def _shards(folder: PurePath, files: list[PurePath]) -> list[str]:
    seen = _visible(folder, files)
    splits = sorted({path.parent.name for path in seen if path.name == "state.json" and path.parent != folder})
    if len(splits) > 1 and folder / "dataset_dict.json" in seen:
        raise InputError(
            f"{folder} holds the splits {listed(splits)}. Pass the folder of one, as {folder / splits[-1]}."
        )
    found = [path for path in seen if path.name.lower().endswith(SUFFIXES)]
    found = [path for path in found if not path.name.lower().endswith(TEXT_SUFFIXES)] or found  # beside a README.txt
    stems = {path.name.partition(".")[0] for path in found}
    patterns = {re.sub(r"[0-9]+", "#", stem) for stem in stems}
    for path in seen:
        if (stem := path.name.partition(".")[0]) not in stems and re.sub(r"[0-9]+", "#", stem) in patterns:
            raise InputError(f"{path} is named like a shard, but is of another kind than {found[0].name}. Pass a glob.")
    if not found:
        raise _no_shards_error(folder, seen)
    if len({re.sub(r"[0-9]+", "", path.name) for path in found if path.suffix in (".npy", *archives.SUFFIXES)}) > 1:
        names = listed(sorted(path.name for path in found))
        raise InputError(
            t"The files in {folder} do not look like shards of one array: {names}. Pass a glob or a list. "
            t"If each is an image, pass {Option('task', 'segmentation')}."
        )
    return [str(path) for path in found]


def _find(path: str, in_folder: Chooser) -> set[str]:
    def files_of(match: str) -> list[str]:
        if not os.path.isdir(match):
            return [match]
        return in_folder(Path(match), [file for file in Path(match).rglob("*") if file.is_file()])

    matches = [path] if os.path.exists(path) else glob.glob(path, recursive=True)
    if not matches:
        raise InputError(f"No file matches {path}.")
    found = {file for match in matches for file in files_of(match)}
    if found != {path}:
        require_unversioned(found)
    return found


def expand(paths: Any, in_folder: Chooser = _shards) -> list[Location]:
    """Return the files that paths stand for.

    A list keeps its order. The matches of a glob or folder come in natural order.
    """
    files = []
    for each in paths if isinstance(paths, list | tuple) else [paths]:
        given = os.fspath(each)
        location = Location.as_given(given)
        if location.store:
            from . import stores  # it needs pyarrow

            found = stores.find(location.store, location.path, without_secrets(given), in_folder)
        else:
            found = _find(location.path, in_folder)
        ordered = sorted(without_caches(list(found)), key=lambda file: (natural_order(file), file))
        said = replace(each, path="") if isinstance(each, Csv) else NOTHING_SAID
        files += [Location(path, location.store, csv=said) for path in ordered]
    return files
