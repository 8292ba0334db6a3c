"""Functions that find spurious and missing tags. N is the number of rows, and K that of the tags."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._compat import multilabel
from .._compat.ranking import ScoreName, lowest_first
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
    """Find the rows that probably have a spurious or a missing tag.

    Parameters
    ----------
    labels, pred_probs : list, array, table or path
        Each row's tags, and an out-of-sample probability for each tag, in any form that `cl_fast.audit` takes.
    return_indices_ranked_by : str, optional
        A `method` of `cl_fast.multilabel_classification.get_label_quality_scores`, by which to order the flagged rows.
    rank_by_kwargs, filter_by, frac_noise, num_to_remove_per_class, min_examples_per_class, n_jobs, verbose
        As for `cl_fast.filter.find_label_issues`. Each tag is a problem of two classes.
    confident_joint : array of shape (K, 2, 2), optional
        Each tag's counts, to use in place of those that the probabilities give.
    low_memory : bool
        Has no effect.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array
        A mask of the rows with a flagged tag or, with `return_indices_ranked_by`, their numbers, worst first.

    Examples
    --------
    >>> labels = [[0], [0], [0, 1], [1], [1], [1]]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.9, 0.1], [0.2, 0.8], [0.1, 0.9], [0.1, 0.7]]
    >>> cl_fast.multilabel_classification.filter.find_label_issues(labels, probs).tolist()
    [False, False, True, False, False, False]
    """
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
    """Find, for each tag, the rows in which it is probably spurious or missing.

    Parameters
    ----------
    labels, pred_probs : list, array, table or path
        Each row's tags, and an out-of-sample probability for each tag, in any form that `cl_fast.audit` takes.
    return_indices_ranked_by : str, optional
        A `method` of `cl_fast.multilabel_classification.get_label_quality_scores`, by which to order each tag's rows.
    rank_by_kwargs, filter_by, frac_noise, num_to_remove_per_class, min_examples_per_class, n_jobs, verbose
        As for `cl_fast.filter.find_label_issues`. Each tag is a problem of two classes.
    confident_joint : array of shape (K, 2, 2), optional
        Each tag's counts, to use in place of those that the probabilities give.
    low_memory : bool
        Has no effect.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (N, K), or three lists
        A mask of the flagged tags. With `return_indices_ranked_by`, three lists with an array for each tag: its
        flagged rows, worst first; whether each row has it; and the N x 2 probabilities of lacking and having it.

    Examples
    --------
    >>> labels = [[0], [0], [0, 1], [1], [1], [1]]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.9, 0.1], [0.2, 0.8], [0.1, 0.9], [0.1, 0.7]]
    >>> mask = cl_fast.multilabel_classification.filter.find_multilabel_issues_per_class(labels, probs)
    >>> np.argwhere(mask).tolist()  # [row, tag]
    [[2, 1]]
    """
    engine = multilabel.open_engine(labels, pred_probs, {"threads": n_jobs, **options})
    settings = multilabel.settings_of(
        engine.overview.width,
        filter_by=filter_by,
        frac_noise=frac_noise,
        num_to_remove_per_class=num_to_remove_per_class,
        min_examples_per_class=min_examples_per_class,
        confident_joint=confident_joint,
    )
    mask = multilabel.flags(engine, settings)
    if verbose:
        print(f"{np.count_nonzero(mask):,} label issues found.")
    if return_indices_ranked_by is None:
        return mask
    scores = multilabel.tag_scores(engine, return_indices_ranked_by, **(rank_by_kwargs or {}))
    given, probs = multilabel.matrices(engine)
    rows_by_tag = list(map(lowest_first, scores.T, mask.T, strict=True))
    labels_by_tag = list(given.T.astype(np.int64))
    probs_by_tag = [np.stack([1 - column, column], axis=1) for column in probs.T]
    return rows_by_tag, labels_by_tag, probs_by_tag
