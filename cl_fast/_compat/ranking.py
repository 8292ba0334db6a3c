"""The scores that cleanlab's names offer, and the order that they give to some rows."""

from typing import Literal, get_args

import numpy as np

from .._engines.local import LocalEngine
from .._errors import InputError, require_choice
from .._kernels import ranking
from .._kernels.kinds import Score
from .._map.scorer import SCORES, RowScorer
from .._methods.posterior import weigher_of
from .._reduce.counts import ratio
from . import shared

ScoreName = Literal["self_confidence", "normalized_margin", "confidence_weighted_entropy", "posterior"]


def require_method(method: ScoreName, adjust_pred_probs: bool = False) -> None:
    require_choice("method", method, get_args(ScoreName))
    if adjust_pred_probs and method not in SCORES:
        raise InputError(f"adjust_pred_probs works with {' and '.join(SCORES)}, not with {method}.")


def label_scores(
    engine: LocalEngine, method: ScoreName, adjust_pred_probs: bool = False, dtype: type | None = None
) -> np.ndarray:
    """Without `dtype`, in the float width that the reference gives."""
    require_method(method, adjust_pred_probs)
    if method == "posterior":
        return engine.scores(weigher_of(engine, shared.count_joint(engine)))
    thresholds = shared.class_means(engine).thresholds if adjust_pred_probs else None
    scorer = RowScorer(SCORES.get(method, Score.ENTROPY), thresholds)
    return shared.row_values(engine, scorer, dtype or (shared.float_type(engine) if method in SCORES else np.float64))


def ordered(engine: LocalEngine, mask: np.ndarray, method: ScoreName, adjust_pred_probs: bool = False) -> np.ndarray:
    """The numbers of the masked rows, worst first."""
    # A label probability that float32 holds exactly orders as it would in float64, in half of the memory.
    is_narrow = shared.float_type(engine).itemsize <= 4 and engine.description.values.column.shape[1:] not in ((), (1,))
    dtype = np.float32 if is_narrow and method == "self_confidence" and not adjust_pred_probs else np.float64
    rows = np.flatnonzero(mask)
    return rows[ranking.ascending(label_scores(engine, method, adjust_pred_probs, dtype)[rows], engine.n_threads)]


def below(scores: np.ndarray, threshold: float) -> np.ndarray:
    """The places of the scores below the threshold, lowest first."""
    places = np.flatnonzero(scores < threshold)
    return places[scores[places].argsort(kind="stable")]


def softmin_of_groups(scores: np.ndarray, starts: np.ndarray, temperature: float) -> np.ndarray:
    """At temperature 0 it is the minimum, and at infinity the mean. NaN is left out, and an empty group has NaN."""
    if not temperature >= 0:
        raise InputError(f"temperature={temperature} is not valid. Pass a number, 0 or more.")
    sizes = np.diff(starts)
    softmins, firsts = np.full(len(sizes), np.nan), starts[:-1][sizes > 0]
    softmins[sizes > 0] = lowest = np.fmin.reduceat(scores, firsts)
    if temperature > 0:
        gaps = scores.astype(np.float64, copy=False) - np.repeat(lowest, sizes[sizes > 0])
        is_left_out = np.isnan(gaps)
        gaps[is_left_out] = 0
        weights = np.exp(gaps / -temperature) * ~is_left_out
        softmins[sizes > 0] += ratio(np.add.reduceat(weights * gaps, firsts), np.add.reduceat(weights, firsts))
    return softmins


def softmin(scores: np.ndarray, temperature: float = 0.1) -> np.ndarray:
    """Of each row."""
    return softmin_of_groups(scores.reshape(-1), np.arange(len(scores) + 1) * scores.shape[1], temperature)
