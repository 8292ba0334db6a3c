"""Reads safetensors files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from .._errors import InputError, needs_extra
from .locations import Location
from .parts import Part, RowReader


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    with needs_extra("safetensors"):
        import ml_dtypes  # noqa: F401, with which NumPy knows bfloat16
        import safetensors
    try:
        with safetensors.safe_open(path, "numpy") as tensors:
            yield tensors
    except (safetensors.SafetensorError, OSError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read {path} as safetensors: {error}") from error


class _TensorReader(RowReader):
    """Opens the file anew for each read, as the library keeps all that it has read mapped."""

    def __init__(self, path: str, name: str) -> None:
        self._path, self._name = path, name

    def read(self, start: int, stop: int) -> np.ndarray:
        with _opened(self._path) as tensors:
            return tensors.get_slice(self._name)[start:stop]


def tensor_names(path: str) -> list[str]:
    with _opened(path) as tensors:
        return list(tensors.keys())


def tensor_part(path: str, name: str) -> Part:
    file = Location(path).stamped()
    with _opened(path) as tensors:
        shape = tuple(tensors.get_slice(name).get_shape())
    if not shape:
        raise InputError(f"{name!r} in {path} is a single value. Pass a value for each row.")
    reader = partial(_TensorReader, file.path, name)
    item_size = reader().read(0, 1).itemsize if all(shape) else 8
    return Part(path, shape, reader, item_size, needs_decoding=True, is_file=True, location=file)
