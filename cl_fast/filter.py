"""Finds label issues, under cleanlab's names. `**options` are the input options of `audit`."""

from dataclasses import replace
from typing import Any

import numpy as np

from . import compat, pipeline, rank
from .errors import InputError
from .kernels.scoring import DISAGREEMENT
from .passes.counts import Counts
from .passes.joint import CONFUSION
from .passes.scores import Scorer
from .passes.selection import PRUNING, Selection
from .passes.thresholds import UNREACHABLE


def _removals(given: Any, method: str, n_classes: int) -> np.ndarray | None:
    if given is None:
        return None
    removals = np.asarray(given)
    if method not in PRUNING:
        raise InputError(f"num_to_remove_per_class needs filter_by to be one of {PRUNING}.")
    if (
        removals.shape != (n_classes,)
        or removals.dtype.kind not in "iuf"
        or ((removals < 0) | (removals % 1 != 0)).any()
    ):
        raise InputError(f"num_to_remove_per_class must be {n_classes} whole numbers, 0 or more. Got {given!r}.")
    return removals.astype(np.int64)


def find_label_issues(
    labels: Any,
    pred_probs: Any,
    *,
    return_indices_ranked_by: str | None = None,
    rank_by_kwargs: dict[str, Any] | None = None,
    filter_by: str = "prune_by_noise_rate",
    frac_noise: float = 1.0,
    num_to_remove_per_class: Any = None,
    min_examples_per_class: int = 1,
    confident_joint: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    multi_label: bool = False,
    **options: Any,
) -> np.ndarray:
    """A mask of the probably mislabelled rows or, with `return_indices_ranked_by`, their numbers, worst first."""
    selection = Selection(filter_by, frac_noise, min_examples_per_class)
    if return_indices_ranked_by is not None:
        rank.require_method(return_indices_ranked_by, **rank_by_kwargs or {})
    local = compat.open_local(labels, pred_probs, {"threads": n_jobs} | options, multi_label)
    counts = None if confident_joint is None else Counts.from_dense(confident_joint, local.n_classes)
    removals = _removals(num_to_remove_per_class, filter_by, local.n_classes)
    joint = pipeline.count_joint(local)
    mask = local.mask(pipeline.select(local, joint, counts=counts, removals=removals, **vars(selection)))
    if verbose:
        print(f"{np.count_nonzero(mask):,} label issues found.")
    if return_indices_ranked_by is None:
        return mask
    return rank.ordered(local, mask, return_indices_ranked_by, **rank_by_kwargs or {})


def find_predicted_neq_given(labels: Any, pred_probs: Any, *, multi_label: bool = False, **options: Any) -> np.ndarray:
    """A mask of the rows whose argmax is not their label."""
    return compat.scores_of(compat.open_local(labels, pred_probs, options, multi_label), Scorer(DISAGREEMENT), np.bool_)


def find_label_issues_using_argmax_confusion_matrix(
    labels: Any, pred_probs: Any, *, calibrate: bool = True, filter_by: str = "prune_by_noise_rate", **options: Any
) -> np.ndarray:
    """Prunes with the confusion matrix in place of the confident joint. Its rows are calibrated as they are."""
    local = compat.open_local(labels, pred_probs, options)
    if filter_by not in PRUNING:
        return local.mask(pipeline.select(local, pipeline.count_joint(local), method=filter_by))
    confusion = pipeline.count_joint(local, np.full(local.n_classes, UNREACHABLE), CONFUSION)
    counted = confusion.counted  # its diagonal lacks the rows that the scan passed over
    counts = replace(counted, diagonal=counted.diagonal + confusion.class_sizes - counted.given_sizes)
    return local.mask(pipeline.select(local, confusion, counts=counts, method=filter_by))
