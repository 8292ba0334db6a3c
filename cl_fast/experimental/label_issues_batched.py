"""cleanlab's entry point for large data. Here every function streams, so this only calls `find_label_issues`."""

from typing import Any

import numpy as np

from .._errors import InputError
from .._options import Data, Keywords
from ..filter import find_label_issues


def find_label_issues_batched(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    labels_file: Data | None = None,
    pred_probs_file: Data | None = None,
    batch_size: int = 10000,
    n_jobs: int | None = None,
    verbose: bool = True,
    quality_score_kwargs: Keywords | None = None,
    num_issue_kwargs: Keywords | None = None,
    return_mask: bool = False,
    **options: Any,
) -> np.ndarray:
    """Find the rows that are probably mislabelled, in data that need not fit in memory.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    labels_file, pred_probs_file : path, optional
        In place of `labels` or `pred_probs`.
    batch_size, num_issue_kwargs
        Have no effect.
    n_jobs : int, optional
        How many threads to use. By default, one for each core.
    verbose : bool
        Whether to print how many rows are flagged.
    quality_score_kwargs : dict, optional
        The `method` and `adjust_pred_probs` of `cl_fast.rank.get_label_quality_scores`, which order the flagged rows.
    return_mask : bool
        Whether to return a mask of the flagged rows, in place of their numbers.
    **options
        Passed to `cl_fast.filter.find_label_issues`, which also takes the input options of `cl_fast.audit`.

    Returns
    -------
    array
        The numbers of the flagged rows, worst first, or their mask.

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 1]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9]]
    >>> cl_fast.experimental.label_issues_batched.find_label_issues_batched(labels, probs, verbose=False).tolist()
    [2]
    """
    rank_by_kwargs = dict(quality_score_kwargs or {})
    rank_by = rank_by_kwargs.pop("method", "self_confidence")
    return find_label_issues(
        _only_one(labels, labels_file),
        _only_one(pred_probs, pred_probs_file),
        return_indices_ranked_by=None if return_mask else rank_by,
        rank_by_kwargs=rank_by_kwargs,
        n_jobs=n_jobs,
        verbose=verbose,
        **options,
    )


def _only_one(values: Data | None, file: Data | None) -> Data:
    """Return whichever of the two was passed. Refuse both and neither."""
    if values is not None and file is None:
        return values
    if values is None and file is not None:
        return file
    raise InputError("Pass one of labels and labels_file, and one of pred_probs and pred_probs_file.")
