"""Thumbnails of the pictures that ids name."""

import io
import os
from pathlib import Path

import numpy as np

from .._errors import needs_extra
from .._read.locations import absolute_path

with needs_extra("report"):
    from PIL import Image, ImageOps

SIDE = 160  # the most pixels of a thumbnail's width and height
JPEG_QUALITY = 85
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM")


def _read_upright(path: Path) -> Image.Image:
    """Read a picture as RGBA, turned as its EXIF data says. A JPEG is decoded no larger than a thumbnail needs."""
    with Image.open(path, formats=_FORMATS) as picture:
        picture.draft("RGB", (SIDE, SIDE))
        upright = ImageOps.exif_transpose(picture)
        if upright.mode.startswith(("I", "F")):  # more than 8 bits, as in scans
            upright = upright.convert("F")
            brightest = float(np.max(np.asarray(upright)))
            scale = 255 / max(brightest, 1e-9)
            upright = upright.point(lambda value: value * scale)
        return upright.convert("RGBA")


def thumbnail(root: Path, name: str) -> bytes | None:
    """Return a small JPEG of the picture with this name under `root`, or None if there is none that can be read.

    Ids are data, so one that leads out of `root` is not followed. Links under `root` are.
    """
    root = Path(absolute_path(root))
    path = Path(os.path.normpath(root / name))
    try:
        if not path.is_relative_to(root) or not path.is_file():
            return None
        picture = _read_upright(path)
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        return None
    picture.thumbnail((SIDE, SIDE))
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    output = io.BytesIO()
    on_white.convert("RGB").save(output, "JPEG", quality=JPEG_QUALITY)
    return output.getvalue()
