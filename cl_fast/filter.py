"""Finds label issues, under cleanlab's names. `**options` are the input options of `audit`."""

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
    """A mask of the probably mislabelled rows or, with `return_indices_ranked_by`, their numbers, worst first."""
    settings: Keywords = {
        "rank_by_kwargs": rank_by_kwargs,
        "filter_by": filter_by,
        "frac_noise": frac_noise,
        "num_to_remove_per_class": num_to_remove_per_class,
        "min_examples_per_class": min_examples_per_class,
        "confident_joint": confident_joint,
        "verbose": verbose,
    }
    options = {"threads": n_jobs, **options}
    if multi_label:
        return multilabel.find_rows(
            multilabel.open_engine(labels, pred_probs, options), return_indices_ranked_by, **settings
        )
    return issues.find(shared.open_engine(labels, pred_probs, options), return_indices_ranked_by, **settings)


def find_predicted_neq_given(
    labels: Data, pred_probs: Data, *, multi_label: bool = False, **options: Unpack[InputKeywords]
) -> np.ndarray:
    """A mask of the rows whose argmax is not their label."""
    if multi_label:
        given, probs = multilabel.matrices(engine := multilabel.open_engine(labels, pred_probs, options))
        shared.class_means(engine)  # checks the values
        return multilabel.any_in_row((given >= 0) & ((probs > 0.5) != given))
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
    """Prunes with the confusion matrix in place of the confident joint. Its rows are calibrated as they are."""
    engine, selection = shared.open_engine(labels, pred_probs, options), _methods.checked(MethodSettings(filter_by))
    if filter_by not in shared.PRUNING:
        return shared.mask(engine, shared.count_joint(engine), selection)
    confusion = shared.count_joint(engine, np.full(engine.overview.n_classes, UNREACHABLE), Collision.ALWAYS_ARGMAX)
    return shared.mask(engine, confusion, replace(selection, counts=confusion.counted))
