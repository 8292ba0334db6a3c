"""Finds wrong and missing tags. `**options` are the input options of `audit`; `low_memory` has no effect."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._compat import multilabel
from .._compat.ranking import ScoreName
from .._options import Data, InputKeywords, Keywords, MethodName

__all__ = ["find_label_issues", "find_multilabel_issues_per_class"]


def find_label_issues(
    labels: Data,
    pred_probs: Data,
    return_indices_ranked_by: ScoreName | None = None,
    rank_by_kwargs: Keywords | None = None,
    filter_by: MethodName = "prune_by_noise_rate",
    frac_noise: float = 1.0,
    num_to_remove_per_class: ArrayLike | None = None,
    min_examples_per_class: int = 1,
    confident_joint: ArrayLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    low_memory: bool = False,
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """A mask of the rows with a flagged tag or, with `return_indices_ranked_by`, their numbers, worst first."""
    engine = multilabel.open_engine(labels, pred_probs, {"threads": n_jobs, **options})
    return multilabel.find_rows(
        engine,
        return_indices_ranked_by,
        rank_by_kwargs=rank_by_kwargs,
        verbose=verbose,
        filter_by=filter_by,
        frac_noise=frac_noise,
        num_to_remove_per_class=num_to_remove_per_class,
        min_examples_per_class=min_examples_per_class,
        confident_joint=confident_joint,
    )


def find_multilabel_issues_per_class(
    labels: Data,
    pred_probs: Data,
    return_indices_ranked_by: ScoreName | None = None,
    rank_by_kwargs: Keywords | None = None,
    filter_by: MethodName = "prune_by_noise_rate",
    frac_noise: float = 1.0,
    num_to_remove_per_class: ArrayLike | None = None,
    min_examples_per_class: int = 1,
    confident_joint: ArrayLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    low_memory: bool = False,
    **options: Unpack[InputKeywords],
) -> Any:
    """An N x K mask. With `return_indices_ranked_by`, three lists that have for each tag: its flagged rows, worst
    first; its labels; and its N x 2 probabilities."""
    engine = multilabel.open_engine(labels, pred_probs, {"threads": n_jobs, **options})
    selection = multilabel.selection_of(
        engine.overview.width, filter_by, frac_noise, num_to_remove_per_class, min_examples_per_class, confident_joint
    )
    mask = multilabel.flags(engine, selection)
    if verbose:
        print(f"{np.count_nonzero(mask):,} label issues found.")
    if return_indices_ranked_by is None:
        return mask
    scores = multilabel.tag_scores(engine, return_indices_ranked_by, **rank_by_kwargs or {})
    flagged = map(np.flatnonzero, mask.T)
    ranked = [rows[column[rows].argsort(kind="stable")] for rows, column in zip(flagged, scores.T, strict=True)]
    given, probs = multilabel.matrices(engine)
    return ranked, list(given.T.astype(np.int64)), [np.stack([1 - column, column], axis=1) for column in probs.T]
