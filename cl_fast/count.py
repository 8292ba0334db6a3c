"""The confident joint and its estimates, under cleanlab's names. `**options` are the input options of `audit`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from . import _compat
from ._compat import multilabel, shared
from ._compat.latent import Latent, PyMethod
from ._engines.local import LocalEngine
from ._errors import InputError, require_choice
from ._kernels.entries import OFF_DIAGONAL
from ._methods.shared import MethodSettings, flagger_of
from ._named_probs import with_names
from ._options import Data, IgnoreLabel, InputKeywords, Keywords
from ._reduce.counts import Counts
from ._reduce.joint import Joint
from ._reduce.tag_counts import TagCounts

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

__all__ = [
    "calibrate_confident_joint",
    "compute_confident_joint",
    "estimate_confident_joint_and_cv_pred_proba",
    "estimate_cv_predicted_probabilities",
    "estimate_joint",
    "estimate_latent",
    "estimate_noise_matrices",
    "estimate_py_and_noise_matrices_from_probabilities",
    "estimate_py_noise_matrices_and_cv_pred_proba",
    "get_confident_thresholds",
    "num_label_issues",
]
Estimation = Literal["off_diagonal", "off_diagonal_calibrated", "off_diagonal_custom"]


class _FoldKeywords(TypedDict, total=False):
    cv_n_folds: int
    seed: int | None
    clf_kwargs: Keywords | None
    validation_func: Callable[..., Keywords] | None
    ignore_label: IgnoreLabel


def _count(engine: LocalEngine, thresholds: ArrayLike | None) -> Joint:
    return shared.count_joint(engine, "mean" if thresholds is None else np.atleast_1d(thresholds))


def get_confident_thresholds(
    labels: Data, pred_probs: Data, multi_label: bool = False, **options: Unpack[InputKeywords]
) -> np.ndarray:
    """The mean probability of each class over the rows labelled with it. No other value is read, or checked."""
    engine = shared.open_engine(labels, pred_probs, options, shared.task_of(multi_label), single_pass=True)
    thresholds = shared.class_means(engine).thresholds
    return thresholds.reshape(-1, 2) if multi_label else thresholds.astype(shared.float_type(engine))


def compute_confident_joint(
    labels: Data,
    pred_probs: Data,
    *,
    thresholds: ArrayLike | None = None,
    calibrate: bool = True,
    multi_label: bool = False,
    return_indices_of_off_diagonals: bool = False,
    **options: Unpack[InputKeywords],
) -> Any:
    """Counts [given, true] and, if asked for, the numbers of the rows that were counted off the diagonal."""
    engine = shared.open_engine(labels, pred_probs, options, shared.task_of(multi_label))
    joint = _count(engine, thresholds)
    counts = joint.calibrated if calibrate else joint.uncalibrated
    matrix = (TagCounts.of(counts) if multi_label else counts).dense()
    if not return_indices_of_off_diagonals:
        return matrix
    mask = engine.mask(flagger_of(MethodSettings(rank_by="self_confidence"), joint.close_rows, OFF_DIAGONAL))
    return matrix, list(map(np.flatnonzero, multilabel.by_row(engine, mask).T)) if multi_label else np.flatnonzero(mask)


def calibrate_confident_joint(
    confident_joint: ArrayLike, labels: Data, *, multi_label: bool = False, **options: Unpack[InputKeywords]
) -> np.ndarray:
    """Each row scaled to sum to the number of rows with that label."""
    if multi_label:
        return multilabel.calibrated(confident_joint, labels, options).dense()
    return shared.calibrated(confident_joint, labels, None, options).dense()


def estimate_joint(
    labels: Data | None,
    pred_probs: Data | None,
    *,
    confident_joint: ArrayLike | None = None,
    multi_label: bool = False,
    **options: Unpack[InputKeywords],
) -> np.ndarray:
    """P(given, true)."""
    if multi_label:
        if confident_joint is not None:
            counts = multilabel.calibrated(confident_joint, labels, options)
        else:
            counts = TagCounts.of(_count(multilabel.open_engine(labels, pred_probs, options), None).calibrated)
        return counts.dense(counts.totals)
    if confident_joint is not None:
        return shared.joint_from(confident_joint, labels, pred_probs, options)
    joint = _count(shared.open_engine(labels, pred_probs, options), None)
    return joint.calibrated.dense(joint.class_sizes.sum())


def num_label_issues(
    labels: Data,
    pred_probs: Data,
    *,
    confident_joint: ArrayLike | None = None,
    estimation_method: Estimation = "off_diagonal",
    multi_label: bool = False,
    **options: Unpack[InputKeywords],
) -> np.int64:
    """The estimated number of errors. Only `off_diagonal_custom` uses `confident_joint`."""
    require_choice("estimation_method", estimation_method, get_args(Estimation))
    if multi_label:  # the reference has one way for these
        engine = multilabel.open_engine(labels, pred_probs, options)
        mask = multilabel.flags(engine, multilabel.selection_of(engine.overview.width, "confident_learning"))
        return np.int64(np.count_nonzero(multilabel.any_in_row(mask)))
    if estimation_method == "off_diagonal_custom":
        if confident_joint is None:
            raise InputError('estimation_method="off_diagonal_custom" needs confident_joint.')
        return shared.calibrated(confident_joint, labels, pred_probs, options).cells.sum()
    joint = _count(shared.open_engine(labels, pred_probs, options), None)
    return np.int64(joint.n_errors) if estimation_method == "off_diagonal" else joint.calibrated.cells.sum()


def estimate_latent(
    confident_joint: ArrayLike,
    labels: Data,
    *,
    py_method: PyMethod = "cnt",
    converge_latent_estimates: bool = False,
    **options: Unpack[InputKeywords],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The true-class prior, the noise matrix P(given | true), and the inverse noise matrix P(true | given)."""
    counts = Counts.from_dense(confident_joint, whole=False)
    sizes = shared.class_sizes(labels, len(counts.diagonal), options)
    return Latent(counts, sizes, py_method, converge_latent_estimates).matrices


def estimate_py_and_noise_matrices_from_probabilities(
    labels: Data,
    pred_probs: Data,
    *,
    thresholds: ArrayLike | None = None,
    converge_latent_estimates: bool = True,
    py_method: PyMethod = "cnt",
    calibrate: bool = True,
    **options: Unpack[InputKeywords],
) -> tuple[np.ndarray, ...]:
    """What `estimate_latent` returns, and the confident joint."""
    joint = _count(shared.open_engine(labels, pred_probs, options), thresholds)
    counts = joint.calibrated if calibrate else joint.uncalibrated
    return *Latent(counts, joint.class_sizes, py_method, converge_latent_estimates).matrices, counts.dense()


def estimate_cv_predicted_probabilities(
    X: object,
    labels: Data,
    clf: "BaseEstimator | None" = None,
    *,
    cv_n_folds: int = 5,
    seed: int | None = None,
    clf_kwargs: Keywords | None = None,
    validation_func: Callable[..., Keywords] | None = None,
    ignore_label: IgnoreLabel = (),
) -> np.ndarray:
    """Out-of-sample probabilities, by stratified k-fold. The default model is logistic regression.

    Unless the labels are column numbers, the array has their sorted `class_names`, which `audit` goes by.
    """
    classes = _compat.folds.Classes(labels, numbered=True, ignore_label=ignore_label)
    probs = _compat.folds.cross_validate(X, classes, clf, cv_n_folds, seed, clf_kwargs, validation_func)
    are_columns = np.array_equal(classes.names, np.arange(len(classes.names)))
    return probs if are_columns else with_names(probs, classes.names.tolist())


def estimate_confident_joint_and_cv_pred_proba(
    X: object,
    labels: Data,
    clf: "BaseEstimator | None" = None,
    *,
    thresholds: ArrayLike | None = None,
    calibrate: bool = True,
    **folds: Unpack[_FoldKeywords],
) -> tuple[np.ndarray, np.ndarray]:
    """The confident joint and the probabilities. `**folds` are the options of `estimate_cv_predicted_probabilities`."""
    codes, probs = _coded_and_predicted(X, labels, clf, folds)
    return compute_confident_joint(codes, probs, thresholds=thresholds, calibrate=calibrate, ignore_label=-1), probs


def estimate_py_noise_matrices_and_cv_pred_proba(
    X: object,
    labels: Data,
    clf: "BaseEstimator | None" = None,
    *,
    thresholds: ArrayLike | None = None,
    converge_latent_estimates: bool = False,
    py_method: PyMethod = "cnt",
    **folds: Unpack[_FoldKeywords],
) -> tuple[np.ndarray, ...]:
    """What `estimate_latent` returns, the confident joint, and the probabilities."""
    codes, probs = _coded_and_predicted(X, labels, clf, folds)
    estimates = estimate_py_and_noise_matrices_from_probabilities(
        codes,
        probs,
        thresholds=thresholds,
        converge_latent_estimates=converge_latent_estimates,
        py_method=py_method,
        ignore_label=-1,
    )
    return *estimates, probs


def estimate_noise_matrices(
    X: object,
    labels: Data,
    clf: "BaseEstimator | None" = None,
    *,
    thresholds: ArrayLike | None = None,
    converge_latent_estimates: bool = True,
    **folds: Unpack[_FoldKeywords],
) -> tuple[np.ndarray, ...]:
    """The noise matrix and the inverse noise matrix."""
    return estimate_py_noise_matrices_and_cv_pred_proba(
        X, labels, clf, thresholds=thresholds, converge_latent_estimates=converge_latent_estimates, **folds
    )[1:3]


def _coded_and_predicted(
    X: object, labels: Data, clf: "BaseEstimator | None", folds: _FoldKeywords
) -> tuple[np.ndarray, np.ndarray]:
    classes = _compat.folds.Classes(labels, numbered=True, ignore_label=folds.get("ignore_label", ()))
    return classes.codes, np.asarray(estimate_cv_predicted_probabilities(X, labels, clf, **folds))
