"""Label quality scores, under cleanlab's names. Lower is worse. `**options` are the input options of `audit`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import compat, pipeline
from .errors import InputError, require_choice, require_count
from .kernels import ranking, scoring
from .kernels.jit import lanes_for_work
from .passes.posterior import PosteriorFlagger
from .passes.scores import KINDS, Scorer
from .passes.selection import SCORES

WEIGHTINGS = ("accuracy", "uniform", "log_loss_search", "custom")


def require_method(method: str, adjust_pred_probs: bool = False) -> None:
    require_choice("method", method, [*KINDS, "posterior"])
    if adjust_pred_probs and method not in SCORES:
        raise InputError(f"adjust_pred_probs works with {' and '.join(SCORES)}, not with {method}.")


def _scores(local: pipeline.Local, method: str, adjust_pred_probs: bool = False, dtype: Any = None) -> np.ndarray:
    require_method(method, adjust_pred_probs)
    if method == "posterior":
        joint = pipeline.count_joint(local)
        flagger, scores = PosteriorFlagger(joint, joint.calibrated), np.full(joint.n_rows, np.nan)
        for block in local.blocks("Scores"):
            scored = flagger.scored(block)
            scores[block.start + scored["row"]] = scored["score"]
        return scores
    scorer = Scorer(KINDS[method], pipeline.find_thresholds(local) if adjust_pred_probs else None)
    return compat.scores_of(local, scorer, dtype or (compat.float_type(local) if method in SCORES else np.float64))


def _own(local: pipeline.Local, dtype: Any) -> np.ndarray:
    return compat.scores_of(local, Scorer(scoring.UNCHECKED_CONFIDENCE), dtype)


def ordered(local: pipeline.Local, mask: np.ndarray, method: str, adjust_pred_probs: bool = False) -> np.ndarray:
    exact = method == "self_confidence" and not adjust_pred_probs and local.source.holds_float32
    rows = np.flatnonzero(mask)
    scores = _scores(local, method, adjust_pred_probs, np.float32 if exact else np.float64)
    return rows[ranking.ascending(scores[rows], local.source.lanes)]


def get_label_quality_scores(
    labels: Any, pred_probs: Any, *, method: str = "self_confidence", adjust_pred_probs: bool = False, **options: Any
) -> np.ndarray:
    """A score in [0, 1] for each row. `adjust_pred_probs` first takes each class's threshold off its probabilities."""
    return _scores(compat.open_local(labels, pred_probs, options), method, adjust_pred_probs)


def get_self_confidence_for_each_label(labels: Any, pred_probs: Any, **options: Any) -> np.ndarray:
    """The probability of each row's label. No other value is read, or checked."""
    local = compat.open_local(labels, pred_probs, options)
    return _own(local, compat.float_type(local))


def get_normalized_margin_for_each_label(labels: Any, pred_probs: Any, **options: Any) -> np.ndarray:
    """(the label's probability - the largest other + 1) / 2."""
    return get_label_quality_scores(labels, pred_probs, method="normalized_margin", **options)


def get_confidence_weighted_entropy_for_each_label(labels: Any, pred_probs: Any, **options: Any) -> np.ndarray:
    """log(1 + x) / x, where x is the row's normalised entropy over its label's probability."""
    return get_label_quality_scores(labels, pred_probs, method="confidence_weighted_entropy", **options)


def order_label_issues(
    label_issues_mask: Any,
    labels: Any,
    pred_probs: Any,
    *,
    rank_by: str = "self_confidence",
    rank_by_kwargs: dict[str, Any] | None = None,
    **options: Any,
) -> np.ndarray:
    """The numbers of the masked rows, worst first."""
    local, mask = compat.open_local(labels, pred_probs, options), np.asarray(label_issues_mask)
    if mask.dtype != np.bool_ or mask.shape != (len(local.source.span),):
        raise InputError(
            f"The mask must be {len(local.source.span):,} booleans. It is {mask.dtype}, shape {mask.shape}."
        )
    return ordered(local, mask, rank_by, **rank_by_kwargs or {})


def find_top_issues(quality_scores: Any, *, top: int | None = 10) -> np.ndarray:
    """The places of the `top` lowest scores, lowest first."""
    require_count("top", top, 0, optional=True)
    scores = np.asarray(quality_scores)
    if scores.ndim != 1 or scores.dtype.kind not in "fiub":
        raise InputError(f"quality_scores must be a vector of numbers. It is {scores.dtype}, shape {scores.shape}.")
    scores = np.ascontiguousarray(scores, np.float32 if scores.dtype == np.float32 else np.float64)
    return ranking.lowest(scores, len(scores) if top is None else int(top), lanes_for_work(len(scores)))


def _log_loss(own: np.ndarray) -> float:
    return -float(np.nanmean(np.log(np.maximum(own, np.finfo(np.float64).eps))))


def _searched_weights(members: list[pipeline.Local], sharpnesses: Sequence[float]) -> np.ndarray:
    """Of the weights exp(-t * log loss), those whose average of the members has the least log loss."""
    losses = np.array([_log_loss(compat.scores_of(m, Scorer(scoring.CLIPPED_CONFIDENCE), np.float64)) for m in members])
    owns = np.stack([_own(member, np.float64) for member in members])
    tried = (np.exp(-sharpness * (losses - losses.min())) for sharpness in sharpnesses)
    return min((weights / weights.sum() for weights in tried), key=lambda weights: _log_loss(weights @ owns))


def get_label_quality_ensemble_scores(
    labels: Any,
    pred_probs_list: Sequence[Any],
    *,
    method: str = "self_confidence",
    adjust_pred_probs: bool = False,
    weight_ensemble_members_by: str = "accuracy",
    custom_weights: Any = None,
    log_loss_search_T_values: Sequence[float] = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0, 100.0, 200.0),
    verbose: bool = True,
    **options: Any,
) -> np.ndarray:
    """A weighted sum of the scores under several models."""
    weighting = weight_ensemble_members_by
    require_choice("weight_ensemble_members_by", weighting, WEIGHTINGS)
    if not isinstance(pred_probs_list, list | tuple) or not pred_probs_list:
        raise InputError("pred_probs_list must be a list with the probabilities of each model.")
    if np.shape(custom_weights) != ((len(pred_probs_list),) if weighting == "custom" else ()):
        raise InputError('custom_weights needs weight_ensemble_members_by="custom", and one weight for each model.')
    members = [compat.open_local(labels, pred_probs, options) for pred_probs in pred_probs_list]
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
            scores = _own(member, np.float64)  # finding the weights has checked the rest of each row
        else:
            scores = _scores(member, method, adjust_pred_probs, np.float64)
        scores *= weight
        total = scores if total is None else np.add(total, scores, out=total)
    assert total is not None
    narrow = weighting == "uniform" and method in SCORES
    return total.astype(np.result_type(*map(compat.float_type, members))) if narrow else total


def _count_agreeing(local: pipeline.Local) -> int:
    return int(np.count_nonzero(compat.scores_of(local, Scorer(scoring.AGREEMENT), np.bool_)))
