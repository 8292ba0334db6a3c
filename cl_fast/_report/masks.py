"""Draws the preview of an image's masks."""

import colorsys
import io

import numpy as np

from .._errors import needs_extra
from .._map.regions import Preview

with needs_extra("report"):
    from PIL import Image

VOID, FLAG, UNFLAGGED = (32, 32, 32), (214, 40, 40), (238, 238, 238)


def colour_of(index: int) -> tuple[int, ...]:
    """Hues a golden angle apart, in three shades, so that classes with near numbers differ most."""
    lightness, saturation = ((0.62, 0.7), (0.42, 0.6), (0.78, 0.6))[index % 3]
    return tuple(
        round(255 * part) for part in colorsys.hls_to_rgb((0.58 + 0.381966 * index) % 1, lightness, saturation)
    )


def _png(pixels: np.ndarray) -> bytes:
    output = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(output, "PNG")
    return output.getvalue()


def classes_in(preview: Preview) -> list[int]:
    return [index for index in np.union1d(preview.given, preview.predicted).tolist() if index >= 0]


def draw(preview: Preview) -> list[bytes]:
    """The given mask, the predicted one, and the flags."""
    classes = classes_in(preview)
    palette = np.full((max(classes, default=0) + 2, 3), VOID)  # -1 takes the last
    for index in classes:
        palette[index] = colour_of(index)
    flags = np.where(preview.flagged[..., None], FLAG, np.where(preview.given[..., None] < 0, VOID, UNFLAGGED))
    return list(map(_png, (palette[preview.given], palette[preview.predicted], flags)))
