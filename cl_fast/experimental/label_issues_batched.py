"""cleanlab's entry point for large data. Here every function streams, so this only calls `find_label_issues`."""

from typing import Any

import numpy as np

from .._errors import InputError
from .._options import Keywords
from ..filter import find_label_issues


def find_label_issues_batched(
    labels: Any = None,
    pred_probs: Any = None,
    *,
    labels_file: Any = None,
    pred_probs_file: Any = None,
    batch_size: int = 10000,
    n_jobs: int | None = None,
    verbose: bool = True,
    quality_score_kwargs: Keywords | None = None,
    num_issue_kwargs: Keywords | None = None,
    return_mask: bool = False,
    **options: Any,
) -> np.ndarray:
    """The numbers of the rows that are probably mislabelled, worst first, or their mask.

    `batch_size` and `num_issue_kwargs` have no effect. `**options` go to `find_label_issues`.
    """
    if (labels is None) == (labels_file is None) or (pred_probs is None) == (pred_probs_file is None):
        raise InputError("Pass one of labels and labels_file, and one of pred_probs and pred_probs_file.")
    scoring = dict(quality_score_kwargs or {})
    method = scoring.pop("method", "self_confidence")
    return find_label_issues(
        labels_file if labels is None else labels,
        pred_probs_file if pred_probs is None else pred_probs,
        return_indices_ranked_by=None if return_mask else method,
        rank_by_kwargs=scoring,
        n_jobs=n_jobs,
        verbose=verbose,
        **options,
    )
