"""Label quality scores, under cleanlab's names. Lower is worse. N is the number of rows."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Literal, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from ._compat import shared
from ._compat.ranking import ScoreName, label_scores, worst_first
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
_LEAST_WEIGHT = 1e-30  # so that models which are all never right get equal weights


def get_label_quality_scores(
    labels: Data,
    pred_probs: Data,
    *,
    method: ScoreName = "self_confidence",
    adjust_pred_probs: bool = False,
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """Score each row by how well its label fits its probabilities.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    method : "self_confidence", "normalized_margin", "confidence_weighted_entropy" or "posterior"
        Which score to give. docs/method.md defines each.
    adjust_pred_probs : bool
        Whether first to take each class's threshold off its probabilities. Only for the first two methods.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (N,)
        Scores in [0, 1]. Lower is worse.

    Examples
    --------
    >>> labels = [0, 0, 1]
    >>> probs = [[0.9, 0.1], [0.2, 0.8], [0.4, 0.6]]
    >>> cl_fast.rank.get_label_quality_scores(labels, probs).round(2).tolist()
    [0.9, 0.2, 0.6]
    """
    engine = shared.open_engine(labels, pred_probs, options, single_pass=method != "posterior")
    return label_scores(engine, method, adjust_pred_probs)


def get_self_confidence_for_each_label(labels: Data, pred_probs: Data, **options: Unpack[InputKeywords]) -> np.ndarray:
    """Return the probability of each row's label. No other probability is read or checked.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (N,)
        The probabilities, in the float width of `pred_probs`.

    Examples
    --------
    >>> labels = [0, 0, 1]
    >>> probs = [[0.9, 0.1], [0.2, 0.8], [0.4, 0.6]]
    >>> cl_fast.rank.get_self_confidence_for_each_label(labels, probs).round(2).tolist()
    [0.9, 0.2, 0.6]
    """
    engine = shared.open_engine(labels, pred_probs, options, single_pass=True)
    return _label_probs(engine, shared.float_type(engine))


def get_normalized_margin_for_each_label(
    labels: Data, pred_probs: Data, **options: Unpack[InputKeywords]
) -> np.ndarray:
    """Score each row by how far its label's probability is ahead of every other class's.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (N,)
        (the label's probability - the largest other + 1) / 2. Below 0.5, another class is likelier than the label.

    Examples
    --------
    >>> probs = [[0.7, 0.2, 0.1], [0.5, 0.1, 0.4]]
    >>> cl_fast.rank.get_normalized_margin_for_each_label([0, 1], probs).round(2).tolist()
    [0.75, 0.3]
    """
    return get_label_quality_scores(labels, pred_probs, method="normalized_margin", **options)


def get_confidence_weighted_entropy_for_each_label(
    labels: Data, pred_probs: Data, **options: Unpack[InputKeywords]
) -> np.ndarray:
    """Score each row by the entropy of its probabilities, relative to its label's probability.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (N,)
        log(1 + x) / x, where x is the row's normalised entropy over its label's probability. Lower is worse.

    Examples
    --------
    >>> labels = [0, 0, 1]
    >>> probs = [[0.9, 0.1], [0.2, 0.8], [0.4, 0.6]]
    >>> cl_fast.rank.get_confidence_weighted_entropy_for_each_label(labels, probs).round(2).tolist()
    [0.8, 0.42, 0.59]
    """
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
    """Order the flagged rows by their label quality scores.

    Parameters
    ----------
    label_issues_mask : array of N booleans
        Which rows are flagged.
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    rank_by : str
        A `method` of `get_label_quality_scores`.
    rank_by_kwargs : dict, optional
        May hold `adjust_pred_probs`, for that score.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array
        The numbers of the flagged rows, worst first.

    Examples
    --------
    >>> labels = [0, 0, 1]
    >>> probs = [[0.9, 0.1], [0.2, 0.8], [0.4, 0.6]]
    >>> cl_fast.rank.order_label_issues([True, False, True], labels, probs).tolist()
    [2, 0]
    """
    engine = shared.open_engine(labels, pred_probs, options, single_pass=rank_by != "posterior")
    mask = np.asarray(label_issues_mask)
    n_rows = engine.overview.n_rows
    if mask.dtype != np.bool_ or mask.shape != (n_rows,):
        raise InputError(f"The mask must be {n_rows:,} booleans. It is {mask.dtype}, shape {mask.shape}.")
    return worst_first(engine, mask, rank_by, **(rank_by_kwargs or {}))


def find_top_issues(quality_scores: ArrayLike, *, top: int | None = 10) -> np.ndarray:
    """Find the rows with the lowest scores.

    Parameters
    ----------
    quality_scores : array of shape (N,)
        A score for each row.
    top : int or None
        How many rows to return, at most. None orders them all.

    Returns
    -------
    array
        The numbers of those rows, lowest score first.

    Examples
    --------
    >>> cl_fast.rank.find_top_issues([0.9, 0.3, 0.7, 0.1], top=2).tolist()
    [3, 1]
    """
    require_count("top", top, 0, optional=True)
    scores = np.asarray(quality_scores)
    if scores.ndim != 1 or scores.dtype.kind not in "fiub":
        raise InputError(f"quality_scores must be a vector of numbers. It is {scores.dtype}, shape {scores.shape}.")
    dtype = np.float32 if scores.dtype == np.float32 else np.float64
    n_wanted = len(scores) if top is None else int(top)
    return ranking.lowest(np.ascontiguousarray(scores, dtype), n_wanted, threads_for_work(len(scores)))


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
    """Score each row by a weighted sum of its label quality scores under several models.

    Parameters
    ----------
    labels : array, table or path
        Each row's given class.
    pred_probs_list : list
        The out-of-sample probabilities of each model, in any form that `cl_fast.audit` takes.
    method, adjust_pred_probs
        As for `get_label_quality_scores`.
    weight_ensemble_members_by : "accuracy", "uniform", "log_loss_search" or "custom"
        Weights the models by how often they predict the label, equally, by exp(-t * log loss), or as given.
    custom_weights : array, optional
        For "custom", a weight for each model. They are used as they are, and need not sum to 1.
    log_loss_search_T_values : sequence of float
        For "log_loss_search", the values of t to try. The one whose average has the least log loss is taken.
    verbose : bool
        Whether to print the weights.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (N,)
        The scores. Lower is worse.

    Examples
    --------
    >>> models = [[[0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.8, 0.2]]]
    >>> cl_fast.rank.get_label_quality_ensemble_scores([0, 1], models).round(2).tolist()
    Weights of the models, by accuracy: [0.6667, 0.3333]
    [0.8, 0.6]
    """
    weighting = weight_ensemble_members_by
    require_choice("weight_ensemble_members_by", weighting, get_args(Weighting))
    if not isinstance(pred_probs_list, list | tuple) or not pred_probs_list:
        raise InputError("pred_probs_list must be a list with the probabilities of each model.")
    weights_shape = (len(pred_probs_list),) if weighting == "custom" else ()  # None has the shape ()
    if np.asarray(custom_weights).shape != weights_shape:
        raise InputError('custom_weights needs weight_ensemble_members_by="custom", and one weight for each model.')

    members = [shared.open_engine(labels, pred_probs, options, single_pass=True) for pred_probs in pred_probs_list]
    if weighting == "custom":
        weights = np.asarray(custom_weights, np.float64)
    elif weighting == "log_loss_search":
        weights = _weights_by_log_loss(members, log_loss_search_T_values)
    elif weighting == "accuracy":
        weights = _weights_by_accuracy(members)
    else:
        weights = np.full(len(members), 1 / len(members))
    if verbose:
        print(f"Weights of the models, by {weighting}: {weights.round(4).tolist()}")

    rows_are_checked = weighting in ("accuracy", "log_loss_search")  # finding the weights has read every value

    def weighted_scores(member: LocalEngine, weight: float) -> np.ndarray:
        if rows_are_checked and method == "self_confidence" and not adjust_pred_probs:
            scores = _label_probs(member, np.float64)
        else:
            scores = label_scores(member, method, adjust_pred_probs, np.float64)
        scores *= weight
        return scores

    total = reduce(operator.iadd, map(weighted_scores, members, weights, strict=True))
    if weighting == "uniform" and method in SCORES:  # only here does cleanlab keep the float width of the input
        return total.astype(np.result_type(*map(shared.float_type, members)))
    return total


def _label_probs(engine: LocalEngine, dtype: np.dtype | type) -> np.ndarray:
    """Return the probability of each row's label, without checking the rest of the row."""
    return shared.row_values(engine, RowScorer(Score.UNCHECKED_CONFIDENCE), dtype)


def _log_loss(label_probs: np.ndarray) -> float:
    return -float(np.nanmean(np.log(np.maximum(label_probs, np.finfo(np.float64).eps))))


def _weights_by_log_loss(members: list[LocalEngine], sharpnesses: Sequence[float]) -> np.ndarray:
    """Return the weights exp(-sharpness * log loss) under which the members' average has the least log loss."""
    clipped = RowScorer(Score.CLIPPED_CONFIDENCE)
    losses = np.array([_log_loss(shared.row_values(member, clipped, np.float64)) for member in members])
    label_probs = np.stack([_label_probs(member, np.float64) for member in members])
    candidates = []
    for sharpness in sharpnesses:
        weights = np.exp(-sharpness * (losses - losses.min()))
        candidates.append(weights / weights.sum())
    return min(candidates, key=lambda weights: _log_loss(weights @ label_probs))


def _weights_by_accuracy(members: list[LocalEngine]) -> np.ndarray:
    agreement = RowScorer(Score.AGREEMENT)
    n_right = [np.count_nonzero(shared.row_values(member, agreement, np.bool_)) for member in members]
    weights = np.array(n_right) + _LEAST_WEIGHT
    return weights / weights.sum()
