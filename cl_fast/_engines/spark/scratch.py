"""Stores on the executors' own disks, for what need not cross the JVM.

Spark prefers to run a task where its cached pack is. One that runs elsewhere finds no file, and reads the input again.
"""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..._digest.digest import InputNeeded
from ..._digest.store import Spilled, Store, Stored, append, mapped


def _folder(name: str) -> Path:
    """Return a scratch folder within one that Spark gives the executor, and removes when that ends."""
    return Path(os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0] or tempfile.gettempdir(), name)


def remove(names: Iterable[str]) -> None:
    for name in names:
        shutil.rmtree(_folder(name), ignore_errors=True)


class ExecutorStore(Store):
    """Holds the digest of files. Each task writes to a file of its own, so one that is run twice harms nothing."""

    def __init__(self, name: str, paths: tuple[str, ...] = ()) -> None:
        super().__init__(budget=0)
        self.is_lost = not all(map(os.path.exists, paths))
        self._name = name
        self._paths = () if self.is_lost else paths
        self._own_path: str | None = None

    def __reduce__(self) -> tuple[type, tuple[str, tuple[str, ...]]]:
        return ExecutorStore, (self._name, self._paths)

    def _spill(self, array: np.ndarray) -> Spilled:
        if self._own_path is None:
            _folder(self._name).mkdir(mode=0o700, exist_ok=True)
            self._own_path = str(_folder(self._name) / uuid.uuid4().hex)
            self._paths += (self._own_path,)
        with open(self._own_path, "ab", buffering=0) as file:
            return append(file, array)._replace(path=self._own_path)

    def get(self, stored: Stored) -> np.ndarray:
        if isinstance(stored, np.ndarray):
            return super().get(stored)
        with open(str(stored.path), "rb") as file:
            return mapped(file, stored)


class PackStore(ExecutorStore):
    """Holds the digest of a DataFrame in its pack. Only what is put aside stays behind on the executor."""

    def __reduce__(self) -> tuple[type, tuple[str, tuple[str, ...]]]:
        return PackStore, (self._name, ())

    def put(self, array: np.ndarray) -> Stored | None:
        return array

    def put_aside(self, array: np.ndarray) -> Stored | None:
        return super().put(array)

    def get(self, stored: Stored) -> np.ndarray:
        try:
            return super().get(stored)
        except FileNotFoundError:
            raise InputNeeded from None
