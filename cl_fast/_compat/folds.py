"""Out-of-sample probabilities from a scikit-learn model."""

import warnings
from collections.abc import Callable

import numpy as np

from .._errors import InputError, needs_extra, require_count
from .._options import Keywords
from .encoded_labels import EncodedLabels
from .models import fresh_copy, model_or_default, rows_at

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator
    from sklearn.model_selection import StratifiedKFold
    from sklearn.utils import check_consistent_length, indexable


def cross_validate(
    X: object,
    encoded: EncodedLabels,
    clf: BaseEstimator | None,
    *,
    n_folds: int,
    seed: int | None,
    fit_kwargs: Keywords | None,
    validation_func: Callable[..., Keywords] | None,
) -> np.ndarray:
    """Return each row's probabilities, from a model that was fitted on the other folds.

    Unlabelled rows are shared out among the models. A row that is alone in its class gets 1 for its label.
    """
    require_count("cv_n_folds", n_folds, 2)
    if not hasattr(model_or_default(clf), "predict_proba"):
        raise InputError(f"{type(clf).__name__} has no predict_proba. Wrap it in CalibratedClassifierCV.")
    [X] = indexable(X)
    codes = encoded.codes
    check_consistent_length(X, codes)
    labelled = np.flatnonzero(encoded.is_labelled)
    unlabelled = np.flatnonzero(~encoded.is_labelled)
    class_sizes = np.bincount(codes[labelled])
    classes_with_rows = encoded.names[np.flatnonzero(class_sizes)]
    is_alone = encoded.is_labelled & (class_sizes[codes] == 1)

    probs = np.zeros((len(codes), len(encoded.names)))
    folds = _split(labelled, codes, min(n_folds, int(class_sizes.max())), seed)
    for fold, (train, held_out) in enumerate(folds):
        train = np.append(train, held_out[is_alone[held_out]])  # so that each model knows every class
        validation = {}
        if validation_func:
            validation = validation_func(rows_at(X, held_out), encoded.labels[held_out])
        model = fresh_copy(clf)
        model.fit(rows_at(X, train), encoded.labels[train], **(fit_kwargs or {}), **validation)
        columns = encoded.names.searchsorted(getattr(model, "classes_", classes_with_rows))
        rows = np.append(held_out, unlabelled[fold :: len(folds)])
        probs[np.ix_(rows, columns)] = model.predict_proba(rows_at(X, rows))

    # No other row can speak for or against the label of these.
    probs[is_alone] = 0
    probs[is_alone, codes[is_alone]] = 1
    return probs


def _split(rows: np.ndarray, codes: np.ndarray, n_folds: int, seed: int | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the training rows and the held-out rows of each stratified fold. One fold is no split, and gives none."""
    if n_folds == 1:
        return []
    splitter = StratifiedKFold(n_folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return [(rows[train], rows[held_out]) for train, held_out in splitter.split(rows, codes[rows])]
