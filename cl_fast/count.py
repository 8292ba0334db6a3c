"""The confident joint and its estimates, under cleanlab's names. `**options` are the input options of `audit`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import compat, pipeline
from .errors import InputError, require_choice
from .kernels.cuts import SELF_CONFIDENCE
from .kernels.entries import OFF_DIAGONAL
from .passes.counts import Counts
from .passes.flagging import CutFlagger
from .passes.joint import Joint
from .passes.latent import Latent
from .passes.thresholds import checked_thresholds

ESTIMATIONS = ("off_diagonal", "off_diagonal_calibrated", "off_diagonal_custom")


def _count(local: pipeline.Local, thresholds: Any) -> Joint:
    joint = pipeline.count_joint(
        local, "mean" if thresholds is None else checked_thresholds(thresholds, local.n_classes)
    )
    local.source.verify()
    return joint


def get_confident_thresholds(labels: Any, pred_probs: Any, multi_label: bool = False, **options: Any) -> np.ndarray:
    """The mean probability of each class over the rows labelled with it. No other value is read, or checked."""
    local = compat.open_local(labels, pred_probs, options, multi_label)
    return pipeline.find_thresholds(local).astype(compat.float_type(local))


def compute_confident_joint(
    labels: Any,
    pred_probs: Any,
    *,
    thresholds: Any = None,
    calibrate: bool = True,
    multi_label: bool = False,
    return_indices_of_off_diagonals: bool = False,
    **options: Any,
) -> Any:
    """Counts [given, true] and, if asked for, the numbers of the rows that were counted off the diagonal."""
    local = compat.open_local(labels, pred_probs, options, multi_label)
    joint = _count(local, thresholds)
    matrix = (joint.calibrated if calibrate else joint.uncalibrated).dense()
    if not return_indices_of_off_diagonals:
        return matrix
    return matrix, np.flatnonzero(local.mask(CutFlagger(joint, joint.close_rows, OFF_DIAGONAL, [], SELF_CONFIDENCE)))


def calibrate_confident_joint(
    confident_joint: Any, labels: Any, *, multi_label: bool = False, **options: Any
) -> np.ndarray:
    """Each row scaled to sum to the number of rows with that label."""
    return compat.calibrated(confident_joint, labels, None, compat.input_options(options, multi_label)).dense()


def estimate_joint(
    labels: Any, pred_probs: Any, *, confident_joint: Any = None, multi_label: bool = False, **options: Any
) -> np.ndarray:
    """P(given, true)."""
    inputs = compat.input_options(options, multi_label)
    if confident_joint is None:
        counts = _count(compat.open_local(labels, pred_probs, options), None).calibrated
    elif labels is None:
        counts = Counts.from_dense(confident_joint, whole=False)
    else:
        counts = compat.calibrated(confident_joint, labels, pred_probs, inputs)
    return counts.dense(counts.diagonal.sum() + counts.cells.sum())


def num_label_issues(
    labels: Any,
    pred_probs: Any,
    *,
    confident_joint: Any = None,
    estimation_method: str = "off_diagonal",
    multi_label: bool = False,
    **options: Any,
) -> np.int64:
    """The estimated number of errors. Only `off_diagonal_custom` uses `confident_joint`."""
    require_choice("estimation_method", estimation_method, ESTIMATIONS)
    if estimation_method == "off_diagonal_custom":
        if confident_joint is None:
            raise InputError('estimation_method="off_diagonal_custom" needs confident_joint.')
        return compat.calibrated(
            confident_joint, labels, pred_probs, compat.input_options(options, multi_label)
        ).cells.sum()
    joint = _count(compat.open_local(labels, pred_probs, options, multi_label), None)
    return np.int64(joint.n_errors) if estimation_method == "off_diagonal" else joint.calibrated.cells.sum()


def estimate_latent(
    confident_joint: Any,
    labels: Any,
    *,
    py_method: str = "cnt",
    converge_latent_estimates: bool = False,
    **options: Any,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The true-class prior, the noise matrix P(given | true), and the inverse noise matrix P(true | given)."""
    counts = Counts.from_dense(confident_joint, whole=False)
    sizes = compat.class_sizes(labels, len(counts.diagonal), compat.input_options(options))
    return Latent(counts, sizes, py_method, converge_latent_estimates).matrices


def estimate_py_and_noise_matrices_from_probabilities(
    labels: Any,
    pred_probs: Any,
    *,
    thresholds: Any = None,
    converge_latent_estimates: bool = True,
    py_method: str = "cnt",
    calibrate: bool = True,
    **options: Any,
) -> tuple[np.ndarray, ...]:
    """What `estimate_latent` returns, and the confident joint."""
    joint = _count(compat.open_local(labels, pred_probs, options), thresholds)
    counts = joint.calibrated if calibrate else joint.uncalibrated
    return *Latent(counts, joint.class_sizes, py_method, converge_latent_estimates).matrices, counts.dense()


def estimate_cv_predicted_probabilities(
    X: Any,
    labels: Any,
    clf: Any = None,
    *,
    cv_n_folds: int = 5,
    seed: int | None = None,
    clf_kwargs: dict[str, Any] | None = None,
    validation_func: Callable[..., dict[str, Any]] | None = None,
    ignore_label: Any = (),
) -> np.ndarray:
    """Out-of-sample probabilities, by stratified k-fold. The default model is logistic regression."""
    from .folds import Classes, cross_validate

    classes = Classes(labels, numbered=True, ignore_label=ignore_label)
    return cross_validate(X, classes, clf, cv_n_folds, seed, clf_kwargs, validation_func)


def estimate_confident_joint_and_cv_pred_proba(
    X: Any, labels: Any, clf: Any = None, *, thresholds: Any = None, calibrate: bool = True, **folds: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The confident joint and the probabilities. `**folds` are the options of `estimate_cv_predicted_probabilities`."""
    codes, probs = _coded_and_predicted(X, labels, clf, folds)
    return compute_confident_joint(codes, probs, thresholds=thresholds, calibrate=calibrate, ignore_label=-1), probs


def estimate_py_noise_matrices_and_cv_pred_proba(
    X: Any,
    labels: Any,
    clf: Any = None,
    *,
    thresholds: Any = None,
    converge_latent_estimates: bool = False,
    py_method: str = "cnt",
    **folds: Any,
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
    X: Any,
    labels: Any,
    clf: Any = None,
    *,
    thresholds: Any = None,
    converge_latent_estimates: bool = True,
    **folds: Any,
) -> tuple[np.ndarray, ...]:
    """The noise matrix and the inverse noise matrix."""
    return estimate_py_noise_matrices_and_cv_pred_proba(
        X, labels, clf, thresholds=thresholds, converge_latent_estimates=converge_latent_estimates, **folds
    )[1:3]


def _coded_and_predicted(X: Any, labels: Any, clf: Any, folds: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    from .folds import Classes

    classes = Classes(labels, numbered=True, ignore_label=folds.get("ignore_label", ()))
    return classes.codes, estimate_cv_predicted_probabilities(X, labels, clf, **folds)
