"""`out_of_sample_probs`, on one machine."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from ._describe.inputs import describe
from ._digest.digest import OpenBlock
from ._engines.local import LocalEngine
from ._errors import InputError, Option, require_count
from ._features.cross_validation import cross_validated
from ._options import ClassNames, Data, IgnoreLabel, OnInvalid, PathLike, Progress, split_arguments
from ._read import matrices
from ._read.description import Description
from ._read.locations import Location
from ._storage.drafts import replace_file
from ._tasks.classification import Classification

# A .npy header is padded with spaces to a multiple of 64 bytes. NumPy needs 128, so this length marks our own files.
HEADER_BYTES = 448
_HEADER_START = np.lib.format.magic(1, 0) + (HEADER_BYTES - 10).to_bytes(2, "little")


def out_of_sample_probs(
    labels: Data | None,
    features: Data | None = None,
    out: PathLike | None = None,
    *,
    fold_by: Data | None = None,
    seed: int = 0,
    class_names: ClassNames | None = None,
    n_classes: int | None = None,
    label_col: str | None = None,
    features_col: str | Sequence[str] | None = None,
    id_col: str | None = None,
    ignore_label: IgnoreLabel = (),
    on_invalid: OnInvalid = "raise",
    threads: int | None = None,
    progress: Progress | None = None,
) -> np.ndarray:
    """Cross-validate a linear model on features, as `audit(labels, features=...)` does, and return its probabilities.

    Parameters
    ----------
    labels, features : array, table, path, glob or list of paths
        As for `audit`, which describes the other options too.
    out : path
        A .npy file to write, a block at a time. Only a file that this function wrote is replaced.

    Returns
    -------
    numpy.ndarray
        A float32 row for each label; with `out`, as a read-only memory map. The columns are in the order of
        `class_names`. Without them, labels that count from 0 are column numbers, and any others are sorted. Unlabelled
        rows get probabilities too, and rows that were skipped get NaN.

    Examples
    --------
    >>> labels = np.arange(200) % 2
    >>> features = np.random.default_rng(0).normal(size=(200, 3)) + 5 * labels[:, None]
    >>> probs = cl_fast.out_of_sample_probs(labels, features)
    >>> probs.shape, probs[:4].argmax(axis=1).tolist()
    ((200, 2), [0, 1, 0, 1])
    """
    inputs, options = split_arguments(locals() | {"check_alignment": True})
    if not options.are_features:
        raise InputError(t"Pass features, or a table with {Option('features_col')}.")
    require_count("seed", seed, 0)
    description = describe(Classification(), inputs, options)
    path = None if out is None else _checked_path(out, description)
    engine = cross_validated(LocalEngine(description, progress, single_pass=True), options, int(seed))
    shape = engine.overview.n_rows, engine.overview.n_classes
    if path is None:
        return engine.fill(np.empty(shape, np.float32), _copy_probs, "Probabilities")
    pieces = (probs.data for probs in engine.map(_probs_of, "Probabilities"))
    # Unlike a memory map, a write keeps nothing resident and reports a full disk.
    replace_file(Location.of(path), chain([_header(shape)], pieces))
    return np.lib.format.open_memmap(path, "r")


def _checked_path(out: PathLike, description: Description) -> Path:
    """Return the file to write. Refuse one that is part of the input, or is not ours to replace."""
    path = Path(out).expanduser()
    if "://" in os.fspath(out) or path.suffix != ".npy" or path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {out}. Pass a path that ends in .npy, in a folder on this machine that exists.")
    inputs = (file.path for file in description.files if not file.store)
    if path.exists() and any(os.path.exists(each) and path.samefile(each) for each in inputs):
        raise InputError(f"{out} is part of the input. Write the probabilities to another file.")
    if path.exists() and not _may_replace(path):
        raise InputError(f"{out} exists, and cl_fast did not write it. Delete it, or choose another file name.")
    return path


def _may_replace(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_HEADER_START)) in (b"", _HEADER_START)


def _header(shape: tuple[int, int]) -> bytes:
    fields = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": tuple(map(int, shape))}
    return (_HEADER_START + repr(fields).encode()).ljust(HEADER_BYTES - 1) + b"\n"


def _probs_of(block: OpenBlock) -> np.ndarray:
    return matrices.values_of(block.whole().rows).reshape(block.n_rows, -1)


def _copy_probs(block: OpenBlock, probs: np.ndarray) -> None:
    probs[:] = _probs_of(block)
