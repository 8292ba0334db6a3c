"""Reads a mask that is saved as a PNG file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._errors import InputError, needs_extra
from .locations import Location
from .parts import Part, RowReader

if TYPE_CHECKING:
    from PIL.Image import Image

DEPTH_OFFSET = 24  # of the byte in the header that gives the bits of a value; the next gives the colour type
GREY = 0  # a colour type


@contextmanager
def _opened(file: Location) -> Iterator[Image]:
    """Yield a PNG file as a picture. Refuse it if it turns out to be damaged."""
    with needs_extra("images"):
        from PIL import Image
    try:
        with file.open_seekable() as stream, Image.open(stream, formats=("PNG",)) as picture:
            yield picture
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {file} as a PNG mask: {error}") from error


class _MaskReader(RowReader):
    """Reads rows of pixels as labels. In a picture with a palette, the indices are the labels."""

    def __init__(self, file: Location, step: int) -> None:
        self._file = file
        self._step = step

    def read(self, start: int, stop: int) -> np.ndarray:
        with _opened(self._file) as picture:
            pixels = np.asarray(picture.convert("L") if picture.mode == "1" else picture)
        if pixels.ndim == 2:
            rows = pixels[start:stop]
            return rows // self._step if self._step > 1 else rows
        # Some tools save a grey mask with three equal channels.
        if pixels.shape[2] >= 3 and (pixels[..., :2] != pixels[..., 1:3]).any():
            raise InputError(
                f"{self._file} has a colour for each class. Save masks with the class number in each pixel."
            )
        return pixels[start:stop, :, 0]


def _step_between_values(file: Location) -> int:
    """Return the factor by which Pillow scales a file's values. It spreads grey of 1, 2 or 4 bits over 0 to 255."""
    with file.open_seekable() as stream:
        n_bits, colour_type = stream.read(DEPTH_OFFSET + 2)[DEPTH_OFFSET:]
    if n_bits > 8 and colour_type != GREY:  # Pillow would keep only the upper 8 bits
        raise InputError(f"{file} has 16 bits in each of several channels. Save masks with one channel.")
    if n_bits < 8 and colour_type == GREY:
        return int(255 // (2**n_bits - 1))
    return 1


def mask_part(file: Location) -> Part:
    """Open a PNG file as a part with a row for each row of pixels."""
    file = file.stamped()
    with _opened(file) as picture:
        shape = (picture.height, picture.width)
    reader = partial(_MaskReader, file, _step_between_values(file))
    return Part(str(file), shape, reader, item_size=1, needs_decoding=True, is_file=True, location=file)
