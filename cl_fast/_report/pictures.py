"""Thumbnails of the pictures that ids name."""

import io
import os
from pathlib import Path

import numpy as np

from .._errors import needs_extra
from .._read.locations import absolute_path

with needs_extra("report"):
    from PIL import Image, ImageOps

SIDE = 160


def thumbnail(root: Path, name: str) -> bytes | None:
    """A JPEG, or None. Ids are data, so one that leads out of `root` is not followed; links under `root` are."""
    root = Path(absolute_path(root))
    path = Path(os.path.normpath(root / name))
    try:
        if not path.is_relative_to(root) or not path.is_file():
            return None
        with Image.open(path, formats=("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM")) as picture:
            picture.draft("RGB", (SIDE, SIDE))
            upright = ImageOps.exif_transpose(picture)
            if upright.mode.startswith(("I", "F")):  # more than 8 bits, as in scans
                upright = upright.convert("F")
                scale = 255 / max(float(np.max(np.asarray(upright))), 1e-9)
                upright = upright.point(lambda value: value * scale)
            small = upright.convert("RGBA")
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        return None
    small.thumbnail((SIDE, SIDE))
    output = io.BytesIO()
    Image.alpha_composite(Image.new("RGBA", small.size, "white"), small).convert("RGB").save(output, "JPEG", quality=85)
    return output.getvalue()
