"""The scores that cleanlab's names offer, for rows and for groups of rows, and the order that they give."""

from typing import Literal, get_args

import numpy as np

from .._engines.local import LocalEngine
from .._errors import InputError, require_choice
from .._kernels import ranking
from .._kernels.kinds import Score
from .._map.scorer import SCORES, RowScorer
from .._methods.posterior import posterior_scorer
from .._reduce.counts import ratio
from . import shared

ScoreName = Literal["self_confidence", "normalized_margin", "confidence_weighted_entropy", "posterior"]


def require_score(method: ScoreName, adjust_pred_probs: bool = False) -> None:
    """Refuse an unknown score, and the adjustment of one that has none."""
    require_choice("method", method, get_args(ScoreName))
    if adjust_pred_probs and method not in SCORES:
        raise InputError(f"adjust_pred_probs works with {' and '.join(SCORES)}, not with {method}.")


def label_scores(
    engine: LocalEngine, method: ScoreName, adjust_pred_probs: bool = False, dtype: np.dtype | type | None = None
) -> np.ndarray:
    """Return a score for each row. Without `dtype`, they have the float width that cleanlab gives."""
    require_score(method, adjust_pred_probs)
    if method == "posterior":
        return engine.scores(posterior_scorer(engine, shared.count_joint(engine)))
    if dtype is None:
        dtype = shared.float_type(engine) if method in SCORES else np.float64
    thresholds = shared.class_means(engine).thresholds if adjust_pred_probs else None
    return shared.row_values(engine, RowScorer(SCORES.get(method, Score.ENTROPY), thresholds), dtype)


def worst_first(
    engine: LocalEngine, mask: np.ndarray, method: ScoreName, adjust_pred_probs: bool = False
) -> np.ndarray:
    """Score the rows, and return the numbers of the masked ones, lowest score first."""
    # A label probability that float32 holds exactly orders as it would in float64, in half of the memory.
    values = engine.description.values.column
    has_one_column = values.shape[1:] in ((), (1,))  # the other class has 1 - p, which is rounded
    is_input_value = method == "self_confidence" and not adjust_pred_probs and not has_one_column
    fits_float32 = is_input_value and shared.float_type(engine).itemsize <= 4
    rows = np.flatnonzero(mask)
    scores = label_scores(engine, method, adjust_pred_probs, np.float32 if fits_float32 else np.float64)[rows]
    return rows[ranking.ascending(scores, engine.n_threads)]


def lowest_first(scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the indices of the masked scores, lowest score first."""
    indices = np.flatnonzero(mask)
    return indices[scores[indices].argsort(kind="stable")]


def below(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Return the indices of the scores below the threshold, lowest score first."""
    return lowest_first(scores, scores < threshold)


def group_starts(engine: LocalEngine) -> np.ndarray:
    """Return the first row of each sentence or image, and then the number of rows."""
    assert engine.description.groups
    return engine.description.groups.all_starts


def positions_in_groups(rows: np.ndarray, starts: np.ndarray) -> list[tuple[int, int]]:
    """Return the group of each row, with the row's position in it."""
    groups = starts.searchsorted(rows, "right") - 1
    positions = rows - starts[groups]
    return list(zip(groups.tolist(), positions.tolist(), strict=True))


def softmin_of_groups(scores: np.ndarray, starts: np.ndarray, temperature: float) -> np.ndarray:
    """Return the mean of each group's scores, weighted by exp(-score / temperature).

    At temperature 0 that is the minimum, and at infinity the plain mean. NaN is left out, and an empty group has NaN.
    """
    if not temperature >= 0:
        raise InputError(f"temperature={temperature} is not valid. Pass a number, 0 or more.")
    sizes = np.diff(starts)
    has_rows = sizes > 0
    firsts = starts[:-1][has_rows]
    lowest = np.fmin.reduceat(scores, firsts)
    softmins = np.full(len(sizes), np.nan)
    softmins[has_rows] = lowest
    if temperature > 0:
        gaps = scores.astype(np.float64, copy=False) - np.repeat(lowest, sizes[has_rows])
        is_left_out = np.isnan(gaps)
        gaps[is_left_out] = 0
        weights = np.exp(gaps / -temperature) * ~is_left_out
        softmins[has_rows] += ratio(np.add.reduceat(weights * gaps, firsts), np.add.reduceat(weights, firsts))
    return softmins


def softmin_of_rows(scores: np.ndarray, temperature: float) -> np.ndarray:
    """Return the soft minimum of each row of a matrix."""
    n_rows, width = scores.shape
    return softmin_of_groups(scores.reshape(-1), np.arange(n_rows + 1) * width, temperature)
