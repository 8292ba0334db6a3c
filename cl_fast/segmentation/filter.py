"""Finds mislabelled pixels."""

from typing import Unpack

import numpy as np

from .._compat import pixels, shared
from .._errors import require_count
from .._options import Data, InputKeywords

__all__ = ["find_label_issues"]


def find_label_issues(
    labels: Data,
    pred_probs: Data,
    *,
    batch_size: int | None = None,
    n_jobs: int | None = None,
    verbose: bool = True,
    downsample: int = 1,
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """An N x H x W mask. `**options` are the input options of `audit`.

    Every pixel is looked at, so `batch_size` and `downsample` have no effect; nor has `verbose`.
    """
    require_count("batch_size", batch_size, 1, optional=True)
    require_count("downsample", downsample, 1)
    engine = shared.open_engine(labels, pred_probs, {"threads": n_jobs, **options}, "segmentation")
    return pixels.flags(engine).reshape(engine.overview.shape)
