"""Label quality scores for N images of H x W pixels and K classes. Lower is worse."""

from itertools import pairwise
from typing import Literal, Unpack, get_args

import numpy as np

from .._compat import pixels, ranking, shared
from .._errors import InputError, require_choice
from .._kernels.kinds import Score
from .._map.scorer import RowScorer
from .._options import Data, InputKeywords

__all__ = ["get_label_quality_scores", "issues_from_scores"]

ImageScore = Literal["softmin", "num_pixel_issues"]


def get_label_quality_scores(
    labels: Data,
    pred_probs: Data,
    *,
    method: ImageScore = "softmin",
    batch_size: int | None = None,
    n_jobs: int | None = None,
    verbose: bool = True,
    temperature: float = 0.1,
    downsample: int = 1,
    **options: Unpack[InputKeywords],
) -> tuple[np.ndarray, np.ndarray]:
    """Score each image and each pixel by how well its labels fit the probabilities.

    Parameters
    ----------
    labels, pred_probs : array or path
        N x H x W masks and N x K x H x W out-of-sample probabilities, or another form that `cl_fast.audit` takes.
    method : "softmin" or "num_pixel_issues"
        An image's score: a soft minimum of its pixels' scores, or the share of its pixels that are not flagged.
    batch_size, verbose, downsample
        Have no effect. Every pixel is looked at.
    n_jobs : int, optional
        How many threads to use. By default, one for each core.
    temperature : float
        For "softmin". At 0 it gives the minimum, and at infinity the mean.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    image_scores : array of shape (N,)
        Lower is worse.
    pixel_scores : array of shape (N, H, W)
        The probability of each pixel's label.

    Examples
    --------
    >>> masks = np.array([[[0, 0, 0], [1, 1, 1]]])
    >>> foreground = np.array([[[0.1, 0.2, 0.9], [0.7, 0.8, 0.9]]])
    >>> probs = np.stack([1 - foreground, foreground], axis=1)
    >>> image_scores, pixel_scores = cl_fast.segmentation.rank.get_label_quality_scores(masks, probs)
    >>> image_scores.round(2).tolist()
    [0.1]
    >>> pixel_scores.round(2).tolist()
    [[[0.9, 0.8, 0.1], [0.7, 0.8, 0.9]]]
    """
    require_choice("method", method, get_args(ImageScore))
    engine = shared.open_engine(labels, pred_probs, {"threads": n_jobs, **options}, "segmentation")
    images = [slice(start, stop) for start, stop in pairwise(ranking.group_starts(engine))]
    pixel_scores = shared.row_values(engine, RowScorer(Score.UNCHECKED_CONFIDENCE), np.float64)
    if method == "softmin":  # an image at a time, as it makes several copies of the scores
        image_scores = [ranking.softmin_of_rows(pixel_scores[np.newaxis, image], temperature)[0] for image in images]
    else:
        mask = pixels.flat_mask(engine)
        image_scores = [1 - np.count_nonzero(mask[image]) / (image.stop - image.start) for image in images]
    return np.array(image_scores), pixel_scores.reshape(engine.overview.shape)


def issues_from_scores(
    image_scores: np.ndarray, pixel_scores: np.ndarray | None = None, threshold: float = 0.1
) -> np.ndarray:
    """Find the images, or the pixels, that score below a threshold.

    Parameters
    ----------
    image_scores, pixel_scores : array
        As from `get_label_quality_scores`. Leave out `pixel_scores` to find images.
    threshold : float in [0, 1]
        Lower scores than this are issues.

    Returns
    -------
    array
        The numbers of those images, worst first or, with `pixel_scores`, a mask of those pixels.

    Examples
    --------
    >>> cl_fast.segmentation.rank.issues_from_scores(np.array([0.4, 0.9, 0.2]), threshold=0.5).tolist()
    [2, 0]
    """
    if threshold is None or not 0 <= threshold <= 1:
        raise InputError(f"threshold={threshold} is not valid. Pass a number in [0, 1].")
    if pixel_scores is not None:
        return pixel_scores < threshold
    return ranking.below(np.asarray(image_scores), threshold)
