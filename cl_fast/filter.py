"""Functions that find label issues, under cleanlab's names. N is the number of rows, and K that of the classes."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _methods
from ._compat import issues, multilabel, shared
from ._compat.ranking import ScoreName
from ._kernels.kinds import Collision, Score
from ._map.scorer import RowScorer
from ._methods.shared import MethodSettings
from ._options import Data, InputKeywords, Keywords, MethodName
from ._reduce.thresholds import UNREACHABLE

__all__ = ["find_label_issues", "find_label_issues_using_argmax_confusion_matrix", "find_predicted_neq_given"]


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
    """Find the rows that are probably mislabelled.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    return_indices_ranked_by : str, optional
        A `method` of `cl_fast.rank.get_label_quality_scores`, by which to order the flagged rows.
    rank_by_kwargs : dict, optional
        May hold `adjust_pred_probs`, for that score.
    filter_by : str
        Which rows to flag: a `method` of `cl_fast.audit`.
    frac_noise, min_examples_per_class
        As for `cl_fast.audit`.
    num_to_remove_per_class : int or array of shape (K,), optional
        The quota of each class, in place of the estimate. Only for the methods that have quotas.
    confident_joint : array of shape (K, K), optional
        Whole counts to take the quotas from, in place of those that the probabilities give.
    n_jobs : int, optional
        How many threads to use. By default, one for each core.
    verbose : bool
        Whether to print how many rows are flagged.
    multi_label : bool
        Whether each row has any number of tags, in place of one class.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array
        A mask of the flagged rows or, with `return_indices_ranked_by`, their numbers, worst first.

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 1]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9]]
    >>> cl_fast.filter.find_label_issues(labels, probs).tolist()
    [False, False, True, False, False, False]
    >>> cl_fast.filter.find_label_issues(labels, probs, return_indices_ranked_by="self_confidence").tolist()
    [2]
    """
    settings: Keywords = {
        "rank_by_kwargs": rank_by_kwargs,
        "filter_by": filter_by,
        "frac_noise": frac_noise,
        "num_to_remove_per_class": num_to_remove_per_class,
        "min_examples_per_class": min_examples_per_class,
        "confident_joint": confident_joint,
        "verbose": verbose,
    }
    engine = shared.open_engine(labels, pred_probs, {"threads": n_jobs, **options}, shared.task_of(multi_label))
    if multi_label:
        return multilabel.find_rows(engine, return_indices_ranked_by, **settings)
    return issues.find(engine, return_indices_ranked_by, **settings)


def find_predicted_neq_given(
    labels: Data, pred_probs: Data, *, multi_label: bool = False, **options: Unpack[InputKeywords]
) -> np.ndarray:
    """Find the rows whose likeliest class is not their label.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    multi_label : bool
        Whether each row has any number of tags. A tag is then predicted if its probability is above 0.5.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (N,)
        A mask of those rows.

    Examples
    --------
    >>> labels = [0, 0, 1]
    >>> probs = [[0.9, 0.1], [0.2, 0.8], [0.4, 0.6]]
    >>> cl_fast.filter.find_predicted_neq_given(labels, probs).tolist()
    [False, True, False]
    """
    if multi_label:
        engine = multilabel.open_engine(labels, pred_probs, options)
        given, probs = multilabel.matrices(engine)
        shared.class_means(engine)  # checks the values
        is_known = given >= 0
        return multilabel.any_in_row(is_known & ((probs > 0.5) != given))
    engine = shared.open_engine(labels, pred_probs, options, single_pass=True)
    return shared.row_values(engine, RowScorer(Score.DISAGREEMENT), np.bool_)


def find_label_issues_using_argmax_confusion_matrix(
    labels: Data,
    pred_probs: Data,
    *,
    calibrate: bool = True,
    filter_by: MethodName = "prune_by_noise_rate",
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """Find the rows that are probably mislabelled, with the confusion matrix in place of the confident joint.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    calibrate : bool
        Has no effect, as each row of a confusion matrix already sums to the size of its class.
    filter_by : str
        Which rows to flag: a `method` of `cl_fast.audit`. Only the methods that have quotas use the matrix.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (N,)
        A mask of the flagged rows.

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 1]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9]]
    >>> cl_fast.filter.find_label_issues_using_argmax_confusion_matrix(labels, probs).tolist()
    [False, False, True, False, False, False]
    """
    engine = shared.open_engine(labels, pred_probs, options)
    settings = _methods.checked(MethodSettings(filter_by))
    if filter_by not in shared.PRUNING:
        return shared.mask(engine, shared.count_joint(engine), settings)
    thresholds = np.full(engine.overview.n_classes, UNREACHABLE)
    confusion = shared.count_joint(engine, thresholds, Collision.ALWAYS_ARGMAX)
    return shared.mask(engine, confusion, replace(settings, counts=confusion.counted))
