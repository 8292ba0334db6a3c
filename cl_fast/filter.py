"""Finds label issues, under cleanlab's names. `**options` are the input options of `audit`."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _methods
from ._compat import ranking, shared
from ._compat.ranking import ScoreName
from ._engines.local import LocalEngine
from ._errors import InputError
from ._kernels.kinds import Collision, Score
from ._map.scorer import RowScorer
from ._methods.selection import Selection
from ._options import Data, InputKeywords, Keywords, MethodName
from ._reduce.counts import Counts
from ._reduce.diagnosis import explaining_bad_rows
from ._reduce.joint import Joint
from ._reduce.thresholds import UNREACHABLE

__all__ = ["find_label_issues", "find_label_issues_using_argmax_confusion_matrix", "find_predicted_neq_given"]
_PRUNING = tuple(name for name, method in _methods.METHODS.items() if method.has_quotas)


def _mask(engine: LocalEngine, joint: Joint, selection: Selection) -> np.ndarray:
    with explaining_bad_rows(engine):
        return engine.mask(_methods.select(engine, joint, selection))


def _removals(given: ArrayLike | None, method: str, n_classes: int) -> np.ndarray | None:
    if given is None:
        return None
    removals = np.asarray(given)
    if method not in _PRUNING:
        raise InputError(f"num_to_remove_per_class needs filter_by to be one of {_PRUNING}.")
    if (
        removals.shape != (n_classes,)
        or removals.dtype.kind not in "iuf"
        or ((removals < 0) | (removals % 1 != 0)).any()
    ):
        raise InputError(f"num_to_remove_per_class must be {n_classes} whole numbers, 0 or more. Got {given!r}.")
    return removals.astype(np.int64)


def find_label_issues(
    labels: Data,
    pred_probs: Data,
    *,
    return_indices_ranked_by: ScoreName | None = None,
    rank_by_kwargs: Keywords | None = None,
    filter_by: MethodName = "prune_by_noise_rate",
    frac_noise: float = 1.0,
    num_to_remove_per_class: ArrayLike | None = None,
    min_examples_per_class: int = 1,
    confident_joint: ArrayLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    multi_label: bool = False,
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """A mask of the probably mislabelled rows or, with `return_indices_ranked_by`, their numbers, worst first."""
    selection = _methods.checked(Selection(filter_by, frac_noise, min_examples_per_class))
    if return_indices_ranked_by is not None:
        ranking.require_method(return_indices_ranked_by, **rank_by_kwargs or {})
    engine = shared.open_engine(labels, pred_probs, {"threads": n_jobs, **options}, multi_label)
    counts = None if confident_joint is None else Counts.from_dense(confident_joint, engine.overview.n_classes)
    removals = _removals(num_to_remove_per_class, filter_by, engine.overview.n_classes)
    if counts is not None or removals is not None:
        selection = replace(selection, counts=counts, removals=removals)
    mask = _mask(engine, shared.count_joint(engine), selection)
    if verbose:
        print(f"{np.count_nonzero(mask):,} label issues found.")
    if return_indices_ranked_by is None:
        return mask
    return ranking.ordered(engine, mask, return_indices_ranked_by, **rank_by_kwargs or {})


def find_predicted_neq_given(
    labels: Data, pred_probs: Data, *, multi_label: bool = False, **options: Unpack[InputKeywords]
) -> np.ndarray:
    """A mask of the rows whose argmax is not their label."""
    engine = shared.open_engine(labels, pred_probs, options, multi_label, single_pass=True)
    return shared.row_values(engine, RowScorer(Score.DISAGREEMENT), np.bool_)


def find_label_issues_using_argmax_confusion_matrix(
    labels: Data,
    pred_probs: Data,
    *,
    calibrate: bool = True,
    filter_by: MethodName = "prune_by_noise_rate",
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """Prunes with the confusion matrix in place of the confident joint. Its rows are calibrated as they are."""
    engine, selection = shared.open_engine(labels, pred_probs, options), _methods.checked(Selection(filter_by))
    if filter_by not in _PRUNING:
        return _mask(engine, shared.count_joint(engine), selection)
    confusion = shared.count_joint(engine, np.full(engine.overview.n_classes, UNREACHABLE), Collision.ALWAYS_ARGMAX)
    return _mask(engine, confusion, replace(selection, counts=confusion.counted))
