"""Reads a saved result."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from . import storage, tables
from .flags import ISSUES_FILE, MASK_FILE, NO_MASK, Flags
from .result import Result


def _mapped(path: Path) -> pa.Buffer:
    """A mapping holds no file open, and outlives the file's replacement by a later save."""
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()


def _read(data: pa.Buffer) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read()


class SavedFlags(Flags):
    def __init__(self, folder: Path, summary: dict[str, Any], classes: pa.Table) -> None:
        self.n_issues, self.examples = summary["n_issues"], summary["examples"]
        self.class_issues = classes["issues"].to_numpy()
        self._parts = [_mapped(part) for part in storage.parts_of(storage.current(folder, ISSUES_FILE))]
        self._mask = _mapped(storage.current(folder, MASK_FILE)) if summary["has_mask"] else None
        self._n_rows = summary["n_rows"]
        if sum(pq.read_metadata(pa.BufferReader(part)).num_rows for part in self._parts) != self.n_issues:
            raise ValueError(f"{ISSUES_FILE} does not have {self.n_issues:,} rows")
        if self._mask is not None:
            header = pa.BufferReader(self._mask)
            np.lib.format.read_magic(header)
            shape = np.lib.format.read_array_header_1_0(header)[0]
            if shape != (self._n_rows,) or self._mask.size != header.tell() + self._n_rows:
                raise ValueError(f"{MASK_FILE} does not have {self._n_rows:,} rows")

    @cached_property
    def mask(self) -> np.ndarray:
        if self._mask is None:
            raise InputError(NO_MASK)
        return np.frombuffer(self._mask, np.bool_)[-self._n_rows :].copy()

    @cached_property
    def issues(self) -> pa.Table:
        table = pa.concat_tables(map(_read, self._parts), promote_options="permissive")
        return table if len(self._parts) == 1 else table.sort_by([("score", "ascending"), ("row", "ascending")])

    def write(self, folder: Path) -> None:
        if len(self._parts) == 1:
            (folder / ISSUES_FILE).write_bytes(self._parts[0])
        else:
            (folder / ISSUES_FILE).mkdir()
            for index, part in enumerate(self._parts):
                (folder / ISSUES_FILE / f"part-{index}.parquet").write_bytes(part)
        if self._mask is not None:
            (folder / MASK_FILE).write_bytes(self._mask)


def load(folder: str | os.PathLike[str]) -> Result:
    """The result that `Result.save` or `cl-fast audit --out` wrote."""
    path = Path(folder).expanduser()
    summary = storage.read_summary(path)
    if summary is None:
        raise InputError(f"{path} holds no cl_fast result: its {storage.SUMMARY_FILE} is missing or not one of ours.")
    try:
        if summary["format_version"] <= storage.FORMAT_VERSION:
            return _load(path, summary)
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        raise InputError(f"The result in {path} is damaged: {error}") from error
    raise InputError(f"{path} was saved by cl_fast {summary.get('cl_fast_version')}. Upgrade to read it.")


def _load(folder: Path, summary: dict[str, Any]) -> Result:
    classes, pairs = (
        _read(_mapped(storage.current(folder, name))) for name in (storage.CLASSES_FILE, storage.PAIRS_FILE)
    )
    names = classes["label"].to_pylist() if summary["named_classes"] else None
    return Result(
        class_names=names,
        thresholds=classes["threshold"].to_numpy().copy(),
        counts=tables.counts_from(classes, pairs, tables.Labels(names)),
        flags=SavedFlags(folder, summary, classes),
        **{name: summary[name] for name in ("settings", "n_rows", "n_unlabelled", "n_skipped")},
    )
