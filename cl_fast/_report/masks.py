"""Draws the preview of an image's masks."""

import colorsys
import io

import numpy as np

from .._errors import needs_extra
from .._map.regions import Preview

with needs_extra("report"):
    from PIL import Image

VOID = (32, 32, 32)
FLAGGED = (214, 40, 40)
UNFLAGGED = (238, 238, 238)
FIRST_HUE = 0.58
GOLDEN_ANGLE = 0.381966  # as a share of the circle
SHADES = ((0.62, 0.7), (0.42, 0.6), (0.78, 0.6))  # lightness and saturation


def colour_of(index: int) -> tuple[int, ...]:
    """Return a class's colour as RGB. Hues are a golden angle apart, so that classes with near numbers differ most."""
    hue = (FIRST_HUE + GOLDEN_ANGLE * index) % 1
    lightness, saturation = SHADES[index % len(SHADES)]
    return tuple(round(255 * part) for part in colorsys.hls_to_rgb(hue, lightness, saturation))


def _png(pixels: np.ndarray) -> bytes:
    output = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(output, "PNG")
    return output.getvalue()


def classes_in(preview: Preview) -> list[int]:
    """Return the classes that the given mask or the predicted one has, in order."""
    return [index for index in np.union1d(preview.given, preview.predicted).tolist() if index >= 0]


def draw(preview: Preview) -> list[bytes]:
    """Return three PNG images: the given mask, the predicted one, and the flags."""
    classes = classes_in(preview)
    palette = np.full((max(classes, default=0) + 2, 3), VOID)  # a void pixel is -1, and so takes the last
    for index in classes:
        palette[index] = colour_of(index)
    unflagged = np.where(preview.given[..., None] < 0, VOID, UNFLAGGED)
    flags = np.where(preview.flagged[..., None], FLAGGED, unflagged)
    return [_png(palette[preview.given]), _png(palette[preview.predicted]), _png(flags)]
