"""Label quality scores, under cleanlab's names. Lower is worse. `**options` are the input options of `audit`."""

from collections.abc import Sequence
from typing import Literal, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from ._compat import shared
from ._compat.ranking import ScoreName, label_scores, ordered
from ._engines.local import LocalEngine
from ._errors import InputError, require_choice, require_count
from ._kernels import ranking
from ._kernels.compiler.jit import threads_for_work
from ._kernels.kinds import Score
from ._map.scorer import SCORES, RowScorer
from ._options import Data, InputKeywords, Keywords

__all__ = [
    "find_top_issues",
    "get_confidence_weighted_entropy_for_each_label",
    "get_label_quality_ensemble_scores",
    "get_label_quality_scores",
    "get_normalized_margin_for_each_label",
    "get_self_confidence_for_each_label",
    "order_label_issues",
]
Weighting = Literal["accuracy", "uniform", "log_loss_search", "custom"]


def _label_probs(engine: LocalEngine, dtype: np.dtype | type) -> np.ndarray:
    return shared.row_values(engine, RowScorer(Score.UNCHECKED_CONFIDENCE), dtype)


def get_label_quality_scores(
    labels: Data,
    pred_probs: Data,
    *,
    method: ScoreName = "self_confidence",
    adjust_pred_probs: bool = False,
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """A score in [0, 1] for each row. `adjust_pred_probs` first takes each class's threshold off its probabilities."""
    engine = shared.open_engine(labels, pred_probs, options, single_pass=method != "posterior")
    return label_scores(engine, method, adjust_pred_probs)


def get_self_confidence_for_each_label(labels: Data, pred_probs: Data, **options: Unpack[InputKeywords]) -> np.ndarray:
    """The probability of each row's label. No other value is read, or checked."""
    engine = shared.open_engine(labels, pred_probs, options, single_pass=True)
    return _label_probs(engine, shared.float_type(engine))


def get_normalized_margin_for_each_label(
    labels: Data, pred_probs: Data, **options: Unpack[InputKeywords]
) -> np.ndarray:
    """(the label's probability - the largest other + 1) / 2."""
    return get_label_quality_scores(labels, pred_probs, method="normalized_margin", **options)


def get_confidence_weighted_entropy_for_each_label(
    labels: Data, pred_probs: Data, **options: Unpack[InputKeywords]
) -> np.ndarray:
    """log(1 + x) / x, where x is the row's normalised entropy over its label's probability."""
    return get_label_quality_scores(labels, pred_probs, method="confidence_weighted_entropy", **options)


def order_label_issues(
    label_issues_mask: ArrayLike,
    labels: Data,
    pred_probs: Data,
    *,
    rank_by: ScoreName = "self_confidence",
    rank_by_kwargs: Keywords | None = None,
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """The numbers of the masked rows, worst first."""
    engine, mask = (
        shared.open_engine(labels, pred_probs, options, single_pass=rank_by != "posterior"),
        np.asarray(label_issues_mask),
    )
    if mask.dtype != np.bool_ or mask.shape != (engine.overview.n_rows,):
        raise InputError(
            f"The mask must be {engine.overview.n_rows:,} booleans. It is {mask.dtype}, shape {mask.shape}."
        )
    return ordered(engine, mask, rank_by, **rank_by_kwargs or {})


def find_top_issues(quality_scores: ArrayLike, *, top: int | None = 10) -> np.ndarray:
    """The places of the `top` lowest scores, lowest first."""
    require_count("top", top, 0, optional=True)
    scores = np.asarray(quality_scores)
    if scores.ndim != 1 or scores.dtype.kind not in "fiub":
        raise InputError(f"quality_scores must be a vector of numbers. It is {scores.dtype}, shape {scores.shape}.")
    scores = np.ascontiguousarray(scores, np.float32 if scores.dtype == np.float32 else np.float64)
    return ranking.lowest(scores, len(scores) if top is None else int(top), threads_for_work(len(scores)))


def _log_loss(label_probs: np.ndarray) -> float:
    return -float(np.nanmean(np.log(np.maximum(label_probs, np.finfo(np.float64).eps))))


def _searched_weights(members: list[LocalEngine], sharpnesses: Sequence[float]) -> np.ndarray:
    """Of the weights exp(-t * log loss), those whose average of the members has the least log loss."""
    losses = np.array(
        [_log_loss(shared.row_values(m, RowScorer(Score.CLIPPED_CONFIDENCE), np.float64)) for m in members]
    )
    members_probs = np.stack([_label_probs(member, np.float64) for member in members])
    tried = (np.exp(-sharpness * (losses - losses.min())) for sharpness in sharpnesses)
    return min((weights / weights.sum() for weights in tried), key=lambda weights: _log_loss(weights @ members_probs))


def get_label_quality_ensemble_scores(
    labels: Data,
    pred_probs_list: Sequence[Data],
    *,
    method: ScoreName = "self_confidence",
    adjust_pred_probs: bool = False,
    weight_ensemble_members_by: Weighting = "accuracy",
    custom_weights: ArrayLike | None = None,
    log_loss_search_T_values: Sequence[float] = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0, 100.0, 200.0),
    verbose: bool = True,
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """A weighted sum of the scores under several models."""
    weighting = weight_ensemble_members_by
    require_choice("weight_ensemble_members_by", weighting, get_args(Weighting))
    if not isinstance(pred_probs_list, list | tuple) or not pred_probs_list:
        raise InputError("pred_probs_list must be a list with the probabilities of each model.")
    if np.shape(0 if custom_weights is None else custom_weights) != (
        (len(pred_probs_list),) if weighting == "custom" else ()
    ):
        raise InputError('custom_weights needs weight_ensemble_members_by="custom", and one weight for each model.')
    members = [shared.open_engine(labels, pred_probs, options, single_pass=True) for pred_probs in pred_probs_list]
    if weighting == "custom":
        weights = np.asarray(custom_weights, np.float64)
    elif weighting == "log_loss_search":
        weights = _searched_weights(members, log_loss_search_T_values)
    elif weighting == "accuracy":
        weights = np.array([_count_agreeing(member) + 1e-30 for member in members])
        weights /= weights.sum()
    else:
        weights = np.full(len(members), 1 / len(members))
    if verbose:
        print(f"Weights of the models, by {weighting}: {weights.round(4).tolist()}")
    total = None
    for weight, member in zip(weights, members, strict=True):
        if method == "self_confidence" and not adjust_pred_probs and weighting in ("accuracy", "log_loss_search"):
            scores = _label_probs(member, np.float64)  # finding the weights has checked the rest of each row
        else:
            scores = label_scores(member, method, adjust_pred_probs, np.float64)
        scores *= weight
        total = scores if total is None else np.add(total, scores, out=total)
    assert total is not None
    narrow = weighting == "uniform" and method in SCORES
    return total.astype(np.result_type(*map(shared.float_type, members))) if narrow else total


def _count_agreeing(engine: LocalEngine) -> int:
    return int(np.count_nonzero(shared.row_values(engine, RowScorer(Score.AGREEMENT), np.bool_)))
