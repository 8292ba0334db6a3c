"""The confident joint and what is estimated from it, under cleanlab's names. K is the number of classes."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from . import _compat
from ._compat import multilabel, shared
from ._compat.latent import LatentEstimates, PyMethod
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

    from ._compat.encoded_labels import EncodedLabels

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
    """The keyword options of `estimate_cv_predicted_probabilities`."""

    cv_n_folds: int
    seed: int | None
    clf_kwargs: Keywords | None
    validation_func: Callable[..., Keywords] | None
    ignore_label: IgnoreLabel


def get_confident_thresholds(
    labels: Data, pred_probs: Data, multi_label: bool = False, **options: Unpack[InputKeywords]
) -> np.ndarray:
    """Return the mean probability of each class over the rows that are labelled with it.

    Only the probability of each row's label is read and checked.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    multi_label : bool
        Whether each row has any number of tags, in place of one class.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (K,)
        The thresholds. For tags the shape is (K, 2): one for lacking each tag, and one for having it.

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 1]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9]]
    >>> cl_fast.count.get_confident_thresholds(labels, probs).round(2).tolist()
    [0.6, 0.8]
    """
    engine = shared.open_engine(labels, pred_probs, options, shared.task_of(multi_label), single_pass=True)
    thresholds = shared.class_means(engine).thresholds
    if multi_label:
        return thresholds.reshape(-1, 2)
    return thresholds.astype(shared.float_type(engine))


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
    """Count the rows by their given label and by the class that the model is confident in.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    thresholds : array of shape (K,), optional
        From what probability on a row is confident in each class. By default, the class's mean.
    calibrate : bool
        Whether to scale each row of the joint to the number of rows with that label.
    multi_label : bool
        Whether each row has any number of tags, in place of one class.
    return_indices_of_off_diagonals : bool
        Whether also to return the rows that are confident in another class than their label.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    confident_joint : array of shape (K, K)
        The counts, indexed [given, true]. For tags the shape is (K, 2, 2).
    rows : array
        Only if asked for: the numbers of the rows off the diagonal. For tags, a list with an array for each.

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 1]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9]]
    >>> cl_fast.count.compute_confident_joint(labels, probs).tolist()
    [[2, 1], [0, 3]]
    """
    engine = shared.open_engine(labels, pred_probs, options, shared.task_of(multi_label))
    joint = _count_joint(engine, thresholds)
    counts = joint.calibrated if calibrate else joint.uncalibrated
    if multi_label:
        counts = TagCounts.of(counts)
    if not return_indices_of_off_diagonals:
        return counts.dense()
    mask = engine.mask(flagger_of(MethodSettings(rank_by="self_confidence"), joint.close_rows, OFF_DIAGONAL))
    if multi_label:
        return counts.dense(), [np.flatnonzero(column) for column in multilabel.by_row(engine, mask).T]
    return counts.dense(), np.flatnonzero(mask)


def calibrate_confident_joint(
    confident_joint: ArrayLike, labels: Data, *, multi_label: bool = False, **options: Unpack[InputKeywords]
) -> np.ndarray:
    """Scale each row of a confident joint so that it sums to the number of rows with that label.

    Parameters
    ----------
    confident_joint : array of shape (K, K)
        Whole counts, indexed [given, true]. For tags the shape is (K, 2, 2).
    labels : array, table or path
        Each row's given class.
    multi_label : bool
        Whether each row has any number of tags, in place of one class.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array
        Whole counts, in the shape of `confident_joint`.

    Examples
    --------
    >>> cl_fast.count.calibrate_confident_joint([[3, 1], [0, 2]], [0] * 8 + [1] * 3).tolist()
    [[6, 2], [0, 3]]
    """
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
    """Estimate the joint distribution of the given and the true labels.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    confident_joint : array of shape (K, K), optional
        Counts to use in place of those that the probabilities give. `labels` and `pred_probs` may then be None.
    multi_label : bool
        Whether each row has any number of tags, in place of one class.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    array of shape (K, K)
        P(given, true), which sums to 1. For tags the shape is (K, 2, 2), and each tag's table sums to 1.

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 1]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9]]
    >>> cl_fast.count.estimate_joint(labels, probs).round(2).tolist()
    [[0.33, 0.17], [0.0, 0.5]]
    """
    if multi_label:
        if confident_joint is None:
            engine = multilabel.open_engine(labels, pred_probs, options)
            counts = TagCounts.of(shared.count_joint(engine).calibrated)
        else:
            counts = multilabel.calibrated(confident_joint, labels, options)
        return counts.dense(counts.totals)
    if confident_joint is not None:
        return shared.joint_from(confident_joint, labels, pred_probs, options)
    joint = shared.count_joint(shared.open_engine(labels, pred_probs, options))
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
    """Estimate how many rows are mislabelled.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    confident_joint : array of shape (K, K), optional
        The counts for "off_diagonal_custom". The other methods do not use them.
    estimation_method : "off_diagonal", "off_diagonal_calibrated" or "off_diagonal_custom"
        The first counts the rows that are confident in another class, unless their label is the likeliest. The
        others sum the cells off the diagonal, of the calibrated joint or of `confident_joint` once it is calibrated.
    multi_label : bool
        Whether each row has any number of tags. The rows with a flagged tag are then counted, whatever the method.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    numpy.int64
        The number of rows.

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 1]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9]]
    >>> int(cl_fast.count.num_label_issues(labels, probs))
    1
    """
    require_choice("estimation_method", estimation_method, get_args(Estimation))
    if multi_label:
        engine = multilabel.open_engine(labels, pred_probs, options)
        mask = multilabel.flags(engine, multilabel.settings_of(engine.overview.width, "confident_learning"))
        return np.int64(np.count_nonzero(multilabel.any_in_row(mask)))
    if estimation_method == "off_diagonal_custom":
        if confident_joint is None:
            raise InputError('estimation_method="off_diagonal_custom" needs confident_joint.')
        return shared.calibrated(confident_joint, labels, pred_probs, options).cells.sum()
    joint = shared.count_joint(shared.open_engine(labels, pred_probs, options))
    if estimation_method == "off_diagonal":
        return np.int64(joint.n_errors)
    return joint.calibrated.cells.sum()


def estimate_latent(
    confident_joint: ArrayLike,
    labels: Data,
    *,
    py_method: PyMethod = "cnt",
    converge_latent_estimates: bool = False,
    **options: Unpack[InputKeywords],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Estimate the prior of the true classes and the two noise matrices from a confident joint.

    Parameters
    ----------
    confident_joint : array of shape (K, K)
        The counts, indexed [given, true].
    labels : array, table or path
        Each row's given class.
    py_method : "cnt", "eqn", "marginal" or "marginal_ps"
        Where the prior comes from. In that order: the diagonals of the two matrices; the linear equations of the
        noise matrix; the joint's column sums; or the inverse noise matrix times the shares of the given labels.
    converge_latent_estimates : bool
        Whether to bring the three estimates closer to agreement, by applying Bayes' rule a fixed number of times.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    py : array of shape (K,)
        P(true).
    noise_matrix : array of shape (K, K)
        P(given | true), indexed [given, true].
    inverse_noise_matrix : array of shape (K, K)
        P(true | given), indexed [true, given].

    Examples
    --------
    >>> py, noise, inverse = cl_fast.count.estimate_latent([[4, 1], [0, 5]], [0] * 5 + [1] * 5)
    >>> py.round(2).tolist()
    [0.4, 0.6]
    >>> inverse.round(2).tolist()
    [[0.8, 0.0], [0.2, 1.0]]
    """
    counts = Counts.from_dense(confident_joint, whole=False)
    sizes = shared.class_sizes(labels, len(counts.diagonal), options)
    return LatentEstimates(counts, sizes, py_method, converge_latent_estimates).arrays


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
    """Count the confident joint, and estimate the prior of the true classes and the noise matrices from it.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    thresholds, calibrate
        As for `compute_confident_joint`.
    converge_latent_estimates, py_method
        As for `estimate_latent`.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    py, noise_matrix, inverse_noise_matrix : array
        As from `estimate_latent`.
    confident_joint : array of shape (K, K)
        The counts, indexed [given, true].

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 1]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9]]
    >>> py, noise, inverse, joint = cl_fast.count.estimate_py_and_noise_matrices_from_probabilities(labels, probs)
    >>> noise.round(2).tolist()
    [[1.0, 0.25], [0.0, 0.75]]
    """
    joint = _count_joint(shared.open_engine(labels, pred_probs, options), thresholds)
    counts = joint.calibrated if calibrate else joint.uncalibrated
    estimates = LatentEstimates(counts, joint.class_sizes, py_method, converge_latent_estimates)
    return *estimates.arrays, counts.dense()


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
    """Predict out-of-sample probabilities by stratified k-fold cross-validation. This needs the extra "sklearn".

    Parameters
    ----------
    X : array, sparse matrix or table
        The features, in any form that `clf` takes.
    labels : array of shape (N,)
        Each row's given class: all whole numbers, or all strings.
    clf : classifier, optional
        A model with `fit` and `predict_proba`, which is cloned for each fold. By default, logistic regression.
    cv_n_folds : int
        How many folds to make.
    seed : int, optional
        Decides the folds.
    clf_kwargs : dict, optional
        Keywords for the model's `fit`.
    validation_func : callable, optional
        Called with the features and the labels of each held-out fold. It returns more keywords for `fit`.
    ignore_label : label, list of labels, or None
        The label of rows that have none. They get probabilities, but no model is fitted on them.

    Returns
    -------
    array of shape (N, K)
        The probabilities. Unless the labels are column numbers, the array has their sorted `class_names`, which
        `cl_fast.audit` goes by.

    Examples
    --------
    >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
    >>> labels = np.repeat([0, 1], 20)
    >>> labels[3] = 1  # a wrong label
    >>> probs = cl_fast.count.estimate_cv_predicted_probabilities(X, labels, seed=0)
    >>> np.flatnonzero(probs.argmax(axis=1) != labels).tolist()
    [3]
    """
    encoded = _encode(labels, ignore_label)
    probs = _compat.folds.cross_validate(
        X, encoded, clf, n_folds=cv_n_folds, seed=seed, fit_kwargs=clf_kwargs, validation_func=validation_func
    )
    if np.array_equal(encoded.names, np.arange(len(encoded.names))):
        return probs
    return with_names(probs, encoded.names.tolist())


def estimate_confident_joint_and_cv_pred_proba(
    X: object,
    labels: Data,
    clf: "BaseEstimator | None" = None,
    *,
    thresholds: ArrayLike | None = None,
    calibrate: bool = True,
    **folds: Unpack[_FoldKeywords],
) -> tuple[np.ndarray, np.ndarray]:
    """Cross-validate a model, and count the confident joint from its probabilities.

    Parameters
    ----------
    X, labels, clf
        The features, the given classes and the model, as for `estimate_cv_predicted_probabilities`.
    thresholds, calibrate
        As for `compute_confident_joint`.
    **folds
        The keyword options of `estimate_cv_predicted_probabilities`.

    Returns
    -------
    confident_joint : array of shape (K, K)
        The counts, indexed [given, true].
    pred_probs : array of shape (N, K)
        The out-of-sample probabilities.

    Examples
    --------
    >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
    >>> labels = np.repeat([0, 1], 20)
    >>> labels[3] = 1  # a wrong label
    >>> joint, probs = cl_fast.count.estimate_confident_joint_and_cv_pred_proba(X, labels, thresholds=[0.5, 0.5])
    >>> joint.tolist()
    [[19, 0], [1, 20]]
    """
    codes, probs = _codes_and_probs(X, labels, clf, folds)
    joint = compute_confident_joint(codes, probs, thresholds=thresholds, calibrate=calibrate, ignore_label=-1)
    return joint, probs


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
    """Cross-validate a model, and estimate the prior of the true classes and the noise matrices from it.

    Parameters
    ----------
    X, labels, clf
        The features, the given classes and the model, as for `estimate_cv_predicted_probabilities`.
    thresholds : array of shape (K,), optional
        From what probability on a row is confident in each class. By default, the class's mean.
    converge_latent_estimates, py_method
        As for `estimate_latent`.
    **folds
        The keyword options of `estimate_cv_predicted_probabilities`.

    Returns
    -------
    py, noise_matrix, inverse_noise_matrix : array
        As from `estimate_latent`.
    confident_joint : array of shape (K, K)
        The calibrated counts, indexed [given, true].
    pred_probs : array of shape (N, K)
        The out-of-sample probabilities.

    Examples
    --------
    >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
    >>> labels = np.repeat([0, 1], 20)
    >>> labels[3] = 1  # a wrong label
    >>> estimate = cl_fast.count.estimate_py_noise_matrices_and_cv_pred_proba
    >>> py, noise, inverse, joint, probs = estimate(X, labels, thresholds=[0.5, 0.5])
    >>> py.round(2).tolist()
    [0.5, 0.5]
    """
    codes, probs = _codes_and_probs(X, labels, clf, folds)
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
    """Cross-validate a model, and estimate how often each class is labelled as each other.

    Parameters
    ----------
    X, labels, clf
        The features, the given classes and the model, as for `estimate_cv_predicted_probabilities`.
    thresholds : array of shape (K,), optional
        From what probability on a row is confident in each class. By default, the class's mean.
    converge_latent_estimates : bool
        As for `estimate_latent`.
    **folds
        The keyword options of `estimate_cv_predicted_probabilities`.

    Returns
    -------
    noise_matrix, inverse_noise_matrix : array of shape (K, K)
        P(given | true) and P(true | given). The columns of each sum to 1.

    Examples
    --------
    >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
    >>> labels = np.repeat([0, 1], 20)
    >>> labels[3] = 1  # a wrong label
    >>> noise, inverse = cl_fast.count.estimate_noise_matrices(X, labels, thresholds=[0.5, 0.5])
    >>> noise.round(2).tolist()
    [[0.95, 0.0], [0.05, 1.0]]
    """
    _, noise_matrix, inverse_noise_matrix, *_ = estimate_py_noise_matrices_and_cv_pred_proba(
        X, labels, clf, thresholds=thresholds, converge_latent_estimates=converge_latent_estimates, **folds
    )
    return noise_matrix, inverse_noise_matrix


def _count_joint(engine: LocalEngine, thresholds: ArrayLike | None) -> Joint:
    if thresholds is None:
        return shared.count_joint(engine)
    return shared.count_joint(engine, np.atleast_1d(thresholds))  # or one number would be taken for a percentile


def _encode(labels: Data, ignore_label: IgnoreLabel) -> "EncodedLabels":
    """Give each class a column. Labels that could be column numbers are taken as those."""
    from ._compat.encoded_labels import EncodedLabels  # it needs an extra

    encoded = EncodedLabels(labels, ignore_label)
    if encoded.are_numbers_below(len(encoded.codes)):
        encoded.use_as_columns(int(encoded.names[-1]) + 1)
    return encoded


def _codes_and_probs(
    X: object, labels: Data, clf: "BaseEstimator | None", folds: _FoldKeywords
) -> tuple[np.ndarray, np.ndarray]:
    """Return each label's column, or -1 if there is none, and the cross-validated probabilities without names."""
    codes = _encode(labels, folds.get("ignore_label", ())).codes
    return codes, np.asarray(estimate_cv_predicted_probabilities(X, labels, clf, **folds))
