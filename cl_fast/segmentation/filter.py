"""Finds mislabelled pixels."""

from typing import Unpack

import numpy as np

from .._compat import issues, shared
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
    """An N x H x W mask, by the method `prune_by_count`. `**options` are the input options of `audit`.

    Every pixel is looked at, so `batch_size` and `downsample` have no effect.
    """
    require_count("batch_size", batch_size, 1, optional=True)
    require_count("downsample", downsample, 1)
    engine = shared.open_engine(labels, pred_probs, {"threads": n_jobs, **options}, "segmentation")
    return issues.find(engine, filter_by="prune_by_count", verbose=verbose).reshape(engine.overview.shape)
