"""The names of the classes, from a sequence, a mapping or a file."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from .._errors import InputError, Option, listed
from .._options import ClassNames, Label
from .._read.locations import Location, without_secrets


def not_utf8_error(path: str) -> InputError:
    return InputError(f"{path} is not UTF-8 text, nor a .npy, Parquet or Arrow file. Save text as UTF-8.")


def wants_sorted(given: ClassNames | None) -> bool:
    """Return whether the columns are said to be in the order of the sorted labels."""
    return isinstance(given, str) and given == "sorted" and not os.path.isfile(given)


def class_names_from(given: ClassNames | None) -> list[Label] | None:
    """Return the name of each column, as distinct strings or distinct integers, or None if none are given."""
    if given is None:
        return None
    where: str | Option = Option("class_names")
    listing: object = given
    if isinstance(given, str | os.PathLike):
        where = without_secrets(os.fspath(given))
        listing = _read_file(os.fspath(given))
    if isinstance(listing, Mapping):
        listing = _by_column(listing, where)
    if isinstance(listing, set | frozenset | str) or not isinstance(listing, Iterable):
        raise InputError(t"{where} must be a list with a name for each column, in order.")
    names = listing.to_pylist() if hasattr(listing, "to_pylist") else list(listing)
    names = [name.item() if isinstance(name, np.generic) else name for name in names]
    if all(isinstance(name, int | float) and float(name).is_integer() for name in names):
        names = [int(name) for name in names]
    elif not all(isinstance(name, str) for name in names):
        raise InputError(t"{where} must be all strings or all integers. It has {listed(names, 5)}.")
    repeated = {name: count for name, count in Counter(names).items() if count > 1}
    if repeated and not isinstance(names[0], str):
        raise InputError(t"{where} gives the labels {listed(repeated)} to more than one column.")
    # ImageNet has two classes named "crane".
    return [f"{name} ({index})" if name in repeated else name for index, name in enumerate(names)]


def _by_column(mapping: Mapping[object, object], where: str | Option) -> list[object]:
    """Return the names in the columns' order, from names by column, columns by name, or a model's config."""
    if isinstance(inner := mapping.get("id2label"), Mapping):
        mapping = inner
    if all(isinstance(name, str) and isinstance(column, int | np.integer) for name, column in mapping.items()):
        is_distinct = len(set(mapping.values())) == len(mapping)
        mapping = {column: name for name, column in mapping.items()} if is_distinct else {}
    names = {str(column): name for column, name in mapping.items()}
    if not mapping or set(names) != set(map(str, range(len(mapping)))):
        raise InputError(t"{where} must map each of the column numbers 0..K-1 to a name, or the reverse.")
    ordered = [names[str(column)] for column in range(len(mapping))]
    # ImageNet's index has an id and a name for each class.
    return [" ".join(map(str, name)) if isinstance(name, list | tuple) else name for name in ordered]


def _read_file(path: str) -> object:
    """Return what a JSON file holds, or the names in any other file, which has one a line."""
    file = Location.as_given(path)
    try:
        with file.open_seekable() as stream:
            text = stream.read().decode("utf-8-sig")
    except UnicodeError as error:
        raise not_utf8_error(file.path) from error
    except OSError as error:
        raise InputError(f"Cannot read the class names in {file.path}: {error.strerror or error}.") from error
    if not file.path.lower().endswith(".json"):
        return _names_in_lines(text, file.path)
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{file.path} is not valid JSON: {error}") from error


def _names_in_lines(text: str, path: str) -> list[int] | list[str]:
    """Return the name on each line, as integers if all of them are."""
    lines = [line.strip() for line in re.split("\r\n?|\n", text.strip())]
    if "" in lines:
        raise InputError(f"{path} has a blank line where the name of class {lines.index('')} should be.")
    if all(map(_is_integer, lines)):
        return [int(line) for line in lines]
    return lines


def _is_integer(text: str) -> bool:
    """Return whether text is an integer as Python writes it, which "007" is not."""
    return text.removeprefix("-").isdecimal() and str(int(text)) == text
