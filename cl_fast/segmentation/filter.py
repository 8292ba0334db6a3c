"""The function that finds mislabelled pixels, in N images of H x W pixels and K classes."""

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
    """Find the pixels that are probably mislabelled.

    Parameters
    ----------
    labels, pred_probs : array or path
        N x H x W masks and N x K x H x W out-of-sample probabilities, or another form that `cl_fast.audit` takes.
    batch_size, verbose, downsample
        Have no effect. Every pixel is looked at.
    n_jobs : int, optional
        How many threads to use. By default, one for each core.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (N, H, W)
        A mask of the flagged pixels.

    Examples
    --------
    >>> masks = np.array([[[0, 0, 0], [1, 1, 1]]])
    >>> foreground = np.array([[[0.1, 0.2, 0.9], [0.7, 0.8, 0.9]]])
    >>> probs = np.stack([1 - foreground, foreground], axis=1)
    >>> np.argwhere(cl_fast.segmentation.filter.find_label_issues(masks, probs)).tolist()  # [image, y, x]
    [[0, 0, 2]]
    """
    require_count("batch_size", batch_size, 1, optional=True)
    require_count("downsample", downsample, 1)
    engine = shared.open_engine(labels, pred_probs, {"threads": n_jobs, **options}, "segmentation")
    return pixels.flat_mask(engine).reshape(engine.overview.shape)
