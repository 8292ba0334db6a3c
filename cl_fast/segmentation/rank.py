"""Label quality scores for pixels and images. Lower is worse."""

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
    """A score for each image, and each pixel's label probability. `**options` are the input options of `audit`.

    `num_pixel_issues` gives the share of pixels that are not flagged. `batch_size`, `verbose` and `downsample` have no
    effect.
    """
    require_choice("method", method, get_args(ImageScore))
    engine = shared.open_engine(labels, pred_probs, {"threads": n_jobs, **options}, "segmentation")
    assert engine.description.groups
    starts = engine.description.groups.all_starts
    pixel_scores = shared.row_values(engine, RowScorer(Score.UNCHECKED_CONFIDENCE), np.float64)
    if method == "softmin":
        scores = [ranking.softmin(pixel_scores[None, start:stop], temperature)[0] for start, stop in pairwise(starts)]
    else:
        mask = pixels.flags(engine)
        scores = [1 - np.count_nonzero(mask[start:stop]) / (stop - start) for start, stop in pairwise(starts)]
    return np.array(scores), pixel_scores.reshape(engine.overview.shape)


def issues_from_scores(
    image_scores: np.ndarray, pixel_scores: np.ndarray | None = None, threshold: float = 0.1
) -> np.ndarray:
    """The images that score below `threshold`, worst first or, with `pixel_scores`, a mask of such pixels."""
    if threshold is None or not 0 <= threshold <= 1:
        raise InputError(f"threshold={threshold} is not valid. Pass a number in [0, 1].")
    return ranking.below(np.asarray(image_scores), threshold) if pixel_scores is None else pixel_scores < threshold
