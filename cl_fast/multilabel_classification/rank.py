"""Label quality scores for rows with tags. Lower is worse. `**options` are the input options of `audit`."""

from collections.abc import Callable
from typing import Unpack

import numpy as np

from .._compat import multilabel
from .._compat.ranking import ScoreName, softmin
from .._errors import require_choice
from .._options import Data, InputKeywords, Keywords

__all__ = ["get_label_quality_scores", "get_label_quality_scores_per_class"]

_AGGREGATORS: dict[str, Callable[..., np.ndarray]] = {
    "exponential_moving_average": multilabel.moving_average,
    "softmin": softmin,
}


def get_label_quality_scores_per_class(
    labels: Data,
    pred_probs: Data,
    *,
    method: ScoreName = "self_confidence",
    adjust_pred_probs: bool = False,
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """N x K: a score for having or lacking each tag."""
    return multilabel.tag_scores(multilabel.open_engine(labels, pred_probs, options), method, adjust_pred_probs)


def get_label_quality_scores(
    labels: Data,
    pred_probs: Data,
    *,
    method: ScoreName = "self_confidence",
    adjust_pred_probs: bool = False,
    aggregator_kwargs: Keywords | None = None,
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """A score for each row. `aggregator_kwargs` has a `method` that joins its tags' scores, and its options.

    It is "exponential_moving_average" with `alpha`, by default at 0.8; "softmin" with `temperature`; or a function.
    """
    scores = multilabel.tag_scores(multilabel.open_engine(labels, pred_probs, options), method, adjust_pred_probs)
    if not aggregator_kwargs:
        return multilabel.row_scores(scores)
    settings = dict(aggregator_kwargs)
    if callable(aggregator := settings.pop("method", None)):
        return aggregator(scores, **settings | {"axis": 1})
    require_choice("method", aggregator, _AGGREGATORS)
    wanted = "temperature" if aggregator == "softmin" else "alpha"
    return _AGGREGATORS[aggregator](scores, **{name: settings[name] for name in settings.keys() & {wanted}})
