"""Reads safetensors files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._errors import InputError, needs_extra
from .locations import Location
from .parts import Part, RowReader

if TYPE_CHECKING:
    from safetensors import safe_open


@contextmanager
def _opened(path: str) -> Iterator[safe_open]:
    """Yield the tensors of a file. Refuse it if it turns out to be damaged."""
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
        self._path = path
        self._name = name

    def read(self, start: int, stop: int) -> np.ndarray:
        with _opened(self._path) as tensors:
            return tensors.get_slice(self._name)[start:stop]


def tensor_names(path: str) -> list[str]:
    with _opened(path) as tensors:
        return list(tensors.keys())


def tensor_part(path: str, name: str) -> Part:
    """Open the tensor of this name in a file on this machine."""
    file = Location(path).stamped()
    with _opened(path) as tensors:
        shape = tuple(tensors.get_slice(name).get_shape())
    if not shape:
        raise InputError(f"{name!r} in {path} is a single value. Pass a value for each row.")
    reader = partial(_TensorReader, file.path, name)
    item_size = reader().read(0, 1).itemsize if all(shape) else 8  # an empty tensor has no row to read
    return Part(path, shape, reader, item_size=item_size, needs_decoding=True, is_file=True, location=file)
