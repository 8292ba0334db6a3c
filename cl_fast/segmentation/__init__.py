"""cleanlab's names for the pixels of images. `audit(..., task="segmentation")` gives more, in less memory."""

from . import filter, rank

__all__ = ["filter", "rank"]
