"""Out-of-sample probabilities from a scikit-learn model."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .errors import InputError, needs_extra, require_count
from .sources.labels import multi_label_error

with needs_extra("sklearn"):
    from sklearn.base import clone
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold
    from sklearn.utils import _safe_indexing, assert_all_finite, check_consistent_length, column_or_1d, indexable
    from sklearn.utils.multiclass import check_classification_targets


class Classes:
    """Labels as given, and as columns: their places in sorted order or, if `numbered`, the integers themselves."""

    def __init__(self, labels: Any, numbered: bool = False) -> None:
        if isinstance(labels, list) and any(
            isinstance(label, list | tuple | set) and len(label) != 1 for label in labels
        ):
            raise multi_label_error("labels")
        try:
            self.labels = column_or_1d(labels, warn=True)
            assert_all_finite(self.labels, input_name="y")
            check_classification_targets(self.labels)
            self.names, self.codes = np.unique(self.labels, return_inverse=True)
        except (ValueError, TypeError) as error:
            raise InputError(f"Pass one class for each row; multi-label data is not supported. {error}") from error
        if len(self.names) < 2:
            raise InputError(f"The labels must hold at least two classes. They hold {len(self.names)} class(es).")
        if numbered and self.are_numbers_below(len(self.labels)):
            self.number(int(self.names[-1]) + 1)

    def are_numbers_below(self, limit: int) -> bool:
        return self.names.dtype.kind in "iuf" and self.names[0] >= 0 and self.names[-1] < limit

    def number(self, n_classes: int) -> None:
        """Takes the labels for column numbers, of which some may have no rows."""
        self.names, self.codes = np.arange(n_classes), self.labels.astype(np.int64)


def model_or_default(clf: Any) -> Any:
    return LogisticRegression() if clf is None else clf


def rows_at(X: Any, rows: np.ndarray) -> Any:
    return _safe_indexing(indexable(X)[0], rows)


def cross_validate(
    X: Any,
    classes: Classes,
    clf: Any,
    n_folds: int,
    seed: int | None,
    fit_kwargs: dict[str, Any] | None,
    validation_func: Callable[..., dict[str, Any]] | None,
) -> np.ndarray:
    require_count("cv_n_folds", n_folds, 2)
    if not hasattr(model_or_default(clf), "predict_proba"):
        raise InputError(f"{type(clf).__name__} has no predict_proba. Wrap it in CalibratedClassifierCV.")
    [X], codes, labels = indexable(X), classes.codes, classes.labels
    check_consistent_length(X, codes)
    sizes, probs = np.bincount(codes), np.zeros((len(codes), len(classes.names)))
    if sizes.max() > 1:
        splitter = StratifiedKFold(min(n_folds, int(sizes.max())), shuffle=True, random_state=seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            folds = list(splitter.split(codes, codes))
        for train, held in folds:
            train = np.append(train, held[sizes[codes[held]] == 1])  # so that each model knows every class
            extra = validation_func(rows_at(X, held), labels[held]) if validation_func else {}
            model = clone(model_or_default(clf))
            model.fit(rows_at(X, train), labels[train], **fit_kwargs or {}, **extra)
            columns = classes.names.searchsorted(getattr(model, "classes_", classes.names[sizes > 0]))
            probs[np.ix_(held, columns)] = model.predict_proba(rows_at(X, held))
    alone = np.flatnonzero(sizes[codes] == 1)  # no other row can speak for or against their label
    probs[alone] = 0
    probs[alone, codes[alone]] = 1
    return probs
