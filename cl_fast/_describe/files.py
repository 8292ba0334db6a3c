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
from .._read.locations import NO_CSV_OPTIONS, Location, without_secrets
from . import archives
from .formats import MASKS, OF_PICTURES, PICTURE_SUFFIXES, SUFFIXES, TEXT_SUFFIXES
from .versioned import require_unversioned, without_caches

type Chooser = Callable[[PurePath, list[PurePath]], list[str]]  # picks the input from a folder and all files under it

_RESULT_MARK = "class_pairs.parquet"  # a file that every saved result has


def names_files(value: object, n_rows: int | None = None) -> bool:
    """Return whether an argument is a path or a list of paths.

    A list of strings with one for each row is labels or ids, whatever they look like.
    """
    if isinstance(value, str | os.PathLike):
        return True
    if not isinstance(value, list | tuple) or not value:
        return False
    first = value[0]
    if not isinstance(first, str):
        return isinstance(first, os.PathLike)
    if n_rows is None:
        return True
    return len(value) != n_rows and without_secrets(first).lower().endswith(SUFFIXES)


def looks_like_path(text: str) -> bool:
    """Return whether text is more likely a path than the name of a column."""
    return text.lower().endswith(SUFFIXES) or "/" in text or "*" in text


def natural_order(text: str) -> list[int | str]:
    """Return a key that sorts part2 before part10."""
    pieces = re.split(r"([0-9]+)", text)  # every second one is a number
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _visible(folder: PurePath, files: list[PurePath]) -> list[PurePath]:
    """Return the files under a folder that are neither hidden nor part of a result that was saved beside the input."""
    seen = [path for path in files if not any(name[0] in "._" for name in path.relative_to(folder).parts)]
    results = {path.parent for path in seen if path.name == _RESULT_MARK}
    return [path for path in seen if results.isdisjoint(path.parents)]


def with_suffixes(suffixes: tuple[str, ...], folder: PurePath, files: list[PurePath]) -> list[str]:
    """Return the files with the first of the suffixes that any has. Masks can then lie beside the probabilities."""
    seen = _visible(folder, files)
    for suffix in suffixes:
        if found := [str(path) for path in seen if path.suffix.lower() == suffix]:
            return found
    raise InputError(f"The folder {folder} holds no file that ends in {listed(suffixes)}.")


def _no_shards_error(folder: PurePath, files: list[PurePath]) -> InputError:
    """Return the refusal of a folder without a file of any format that is read, with advice if it holds pictures."""
    pictures = [path for path in files if path.suffix.lower() in PICTURE_SUFFIXES]
    if not pictures:
        return InputError(f"The folder {folder} holds no file that ends in {listed(SUFFIXES)}.")
    could_be_masks = all(path.suffix.lower() == ".png" and path.parent == pictures[0].parent for path in pictures)
    return InputError(t"The folder {folder} holds only pictures. {MASKS if could_be_masks else OF_PICTURES}")


def _require_one_split(folder: PurePath, files: list[PurePath]) -> None:
    """Refuse the folder of a Hugging Face `DatasetDict` with several splits."""
    splits = sorted({path.parent.name for path in files if path.name == "state.json" and path.parent != folder})
    if len(splits) > 1 and folder / "dataset_dict.json" in files:
        raise InputError(
            f"{folder} holds the splits {listed(splits)}. Pass the folder of one, as {folder / splits[-1]}."
        )


def _require_none_left_out(shards: list[PurePath], files: list[PurePath]) -> None:
    """Refuse a file that is not among the shards, though only its number and suffix set its name apart."""
    stems = {path.name.partition(".")[0] for path in shards}
    patterns = {re.sub(r"[0-9]+", "#", stem) for stem in stems}
    for path in files:
        stem = path.name.partition(".")[0]
        if stem not in stems and re.sub(r"[0-9]+", "#", stem) in patterns:
            raise InputError(
                f"{path} is named like a shard, but is of another kind than {shards[0].name}. Pass a glob."
            )


def _require_one_array(folder: PurePath, shards: list[PurePath]) -> None:
    """Refuse files of arrays whose names differ in more than their numbers."""
    arrays = [path for path in shards if path.suffix in (".npy", *archives.SUFFIXES)]
    if len({re.sub(r"[0-9]+", "", path.name) for path in arrays}) > 1:
        names = listed(sorted(path.name for path in shards))
        raise InputError(
            t"The files in {folder} do not look like shards of one array: {names}. Pass a glob or a list. "
            t"If each is an image, pass {Option('task', 'segmentation')}."
        )


def _shards(folder: PurePath, files: list[PurePath]) -> list[str]:
    """Return the shards among the files under a folder. Refuse a folder that is not clearly one data set."""
    seen = _visible(folder, files)
    _require_one_split(folder, seen)
    shards = [path for path in seen if path.name.lower().endswith(SUFFIXES)]
    if not shards:
        raise _no_shards_error(folder, seen)
    if not_text := [path for path in shards if not path.name.lower().endswith(TEXT_SUFFIXES)]:
        shards = not_text  # they may lie beside a README.txt
    _require_none_left_out(shards, seen)
    _require_one_array(folder, shards)
    return [str(path) for path in shards]


def _find_on_disk(path: str, in_folder: Chooser) -> set[str]:
    """Return the files that a local path or pattern stands for."""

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
            found = _find_on_disk(location.path, in_folder)
        ordered = sorted(without_caches(list(found)), key=lambda file: (natural_order(file), file))
        said = replace(each, path="") if isinstance(each, Csv) else NO_CSV_OPTIONS
        files += [Location(path, location.store, csv=said) for path in ordered]
    return files
