"""Reads a mask that is saved as a PNG file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._errors import InputError, needs_extra
from .files import File
from .parts import Part, RowReader

if TYPE_CHECKING:
    from PIL.Image import Image


@contextmanager
def _opened(file: File) -> "Iterator[Image]":
    with needs_extra("images"):
        from PIL import Image
    try:
        with file.open() as stream, Image.open(stream, formats=("PNG",)) as picture:
            yield picture
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {file.path} as a PNG mask: {error}") from error


class _MaskReader(RowReader):
    def __init__(self, file: File) -> None:
        self._file = file

    def read(self, start: int, stop: int) -> np.ndarray:
        """A palette's indices are the labels. Some tools save a grey mask with three equal channels."""
        with _opened(self._file) as picture:
            pixels = np.asarray(picture.convert("L")) // 255 if picture.mode == "1" else np.asarray(picture)
        if pixels.ndim == 2:
            return pixels[start:stop]
        if pixels.shape[2] >= 3 and (pixels[..., :2] != pixels[..., 1:3]).any():
            raise InputError(
                f"{self._file.path} has a colour for each class. Save masks with the class number in each pixel."
            )
        return pixels[start:stop, :, 0]


def mask_part(file: File) -> Part:
    stamp = file.stamp()
    with _opened(file) as picture:
        shape = picture.height, picture.width
    return Part(
        file.path, shape, partial(_MaskReader, File.of(stamp)), 1, needs_decoding=True, is_file=True, stamp=stamp
    )
