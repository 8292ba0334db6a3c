"""Label quality scores for N rows with any number of K tags. Lower is worse."""

from typing import Unpack

import numpy as np

from .._compat import multilabel
from .._compat.ranking import ScoreName, softmin_of_rows
from .._errors import require_choice
from .._options import Data, InputKeywords, Keywords

__all__ = ["get_label_quality_scores", "get_label_quality_scores_per_class"]


def get_label_quality_scores_per_class(
    labels: Data,
    pred_probs: Data,
    *,
    method: ScoreName = "self_confidence",
    adjust_pred_probs: bool = False,
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """Score, for each row and tag, how well having or lacking the tag fits its probability.

    Parameters
    ----------
    labels, pred_probs : list, array, table or path
        Each row's tags, and an out-of-sample probability for each tag, in any form that `cl_fast.audit` takes.
    method : "self_confidence", "normalized_margin" or "confidence_weighted_entropy"
        Which score to give. Each tag is a problem of two classes.
    adjust_pred_probs : bool
        Whether first to take each class's threshold off its probabilities. Only for the first two methods.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (N, K)
        Scores in [0, 1]. Lower is worse.

    Examples
    --------
    >>> labels = [[0], [0, 2]]
    >>> probs = [[0.9, 0.2, 0.1], [0.8, 0.3, 0.1]]
    >>> cl_fast.multilabel_classification.rank.get_label_quality_scores_per_class(labels, probs).round(2).tolist()
    [[0.9, 0.8, 0.9], [0.8, 0.7, 0.1]]
    """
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
    """Score each row by joining the scores of its tags, so that the worst counts most.

    Parameters
    ----------
    labels, pred_probs : list, array, table or path
        Each row's tags, and an out-of-sample probability for each tag, in any form that `cl_fast.audit` takes.
    method, adjust_pred_probs
        As for `get_label_quality_scores_per_class`.
    aggregator_kwargs : dict, optional
        A "method" that joins the scores, and its options: "exponential_moving_average" with "alpha", "softmin" with
        "temperature", or a function that takes the scores and `axis`. By default the first, with an alpha of 0.8.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (N,)
        The scores. Lower is worse.

    Examples
    --------
    >>> labels = [[0], [0, 2]]
    >>> probs = [[0.9, 0.2, 0.1], [0.8, 0.3, 0.1]]
    >>> cl_fast.multilabel_classification.rank.get_label_quality_scores(labels, probs).round(2).tolist()
    [0.82, 0.22]
    """
    scores = multilabel.tag_scores(multilabel.open_engine(labels, pred_probs, options), method, adjust_pred_probs)
    if not aggregator_kwargs:
        return multilabel.row_scores(scores)
    settings = dict(aggregator_kwargs)
    aggregator = settings.pop("method", None)
    if callable(aggregator):
        return aggregator(scores, **(settings | {"axis": 1}))
    require_choice("method", aggregator, ("exponential_moving_average", "softmin"))
    if aggregator == "softmin":
        return softmin_of_rows(scores, settings.get("temperature", 0.1))
    return multilabel.moving_average(scores, settings.get("alpha"))
