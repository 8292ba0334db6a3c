"""Out-of-sample probabilities from a scikit-learn model."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from .._errors import InputError, needs_extra, require_count
from .._options import Data, IgnoreLabel, InputKeywords, Keywords
from .._read.labels import ignored_labels, multi_label_error

with needs_extra("sklearn"):
    import pandas as pd
    from sklearn.base import BaseEstimator, clone
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold
    from sklearn.utils import _safe_indexing, assert_all_finite, check_consistent_length, column_or_1d, indexable
    from sklearn.utils.multiclass import check_classification_targets

UNLABELLED = (-1, -100)  # scikit-learn's marker and PyTorch's. With one other label, as in -1 and 1, they are classes


def _is_labelled(labels: np.ndarray, ignore_label: IgnoreLabel) -> np.ndarray:
    """`ignore_label` is as in `audit`, except that anything but its default also lets a negative label be a class."""
    ignored = ignored_labels(ignore_label)
    is_null = pd.isna(labels)
    if ignored:
        return ~(is_null | pd.Series(labels).isin(ignored).to_numpy())
    if is_null.any():
        raise InputError(
            f"The labels of {is_null.sum():,} rows are null or NaN, first in row {is_null.argmax()}. "
            "For unlabelled rows, pass ignore_label=None."
        )
    if labels.dtype.kind in "if":
        distinct = np.unique(labels).tolist()
        if len(distinct) > 2 and distinct[0] in UNLABELLED and distinct[1] >= 0:
            raise InputError(
                f"The label {distinct[0]:g} usually marks unlabelled rows. If it does, pass "
                f"ignore_label={distinct[0]:g}; if it is a class, pass ignore_label=None."
            )
    return ~is_null


class Classes:
    """Labels as given, and as columns: their places in sorted order or, if `numbered`, the integers themselves.

    Unlabelled rows have the column -1.
    """

    def __init__(self, labels: Data | None, numbered: bool = False, ignore_label: IgnoreLabel = ()) -> None:
        if isinstance(labels, list) and any(
            isinstance(label, list | tuple | set) and len(label) != 1 for label in labels
        ):
            raise multi_label_error("labels")
        if isinstance(labels, list) and any(isinstance(label, float) and label != label for label in labels):
            labels = np.array(labels, object)  # among strings, NumPy would turn NaN into "nan"
        try:
            self.given = column_or_1d(labels, warn=True)
        except (ValueError, TypeError) as error:
            raise InputError(f"Pass one class for each row; multi-label data is not supported. {error}") from error
        self.is_labelled = _is_labelled(self.given, ignore_label)
        known = self.given[self.is_labelled]
        if known.dtype == object and not self.is_labelled.all():  # numbers, if only the nulls made them objects
            known = pd.Series(known).infer_objects().to_numpy()
        try:
            assert_all_finite(known, input_name="y")
            check_classification_targets(known)
            self.names, codes = np.unique(known, return_inverse=True)
        except (ValueError, TypeError) as error:
            raise InputError(f"The labels must be all whole numbers or all strings. {error}") from error
        if len(self.names) < 2:
            raise InputError(f"The labels must hold at least two classes. They hold {len(self.names)} class(es).")
        self.codes = np.full(len(self.given), -1)
        self.codes[self.is_labelled] = codes
        self.labels = self.names[self.codes]  # of one type; those of unlabelled rows mean nothing
        self.options: InputKeywords = {} if self.is_labelled.all() else {"ignore_label": -1}  # to go with `codes`
        if numbered and self.are_numbers_below(len(self.labels)):
            self.number(int(self.names[-1]) + 1)

    def are_numbers_below(self, limit: int) -> bool:
        return self.names.dtype.kind in "iuf" and self.names[0] >= 0 and self.names[-1] < limit

    def number(self, n_classes: int) -> None:
        """Takes the labels for column numbers, of which some may have no rows."""
        self.names, self.codes = np.arange(n_classes), np.where(self.is_labelled, self.labels, -1).astype(np.int64)


def model_or_default(clf: BaseEstimator | None) -> BaseEstimator:
    return LogisticRegression() if clf is None else clf


def unfitted(clf: BaseEstimator | None) -> BaseEstimator:
    """A model that scikit-learn cannot clone is copied."""
    return clone(model_or_default(clf), safe=False)


def rows_at(X: object, rows: np.ndarray) -> object:
    if hasattr(X, "__getitem__") and not (hasattr(X, "shape") or isinstance(X, Sequence)):
        with suppress(TypeError):  # a data set of the user's own may take a list of rows, and keep its type
            return X[rows.tolist()]
    return _safe_indexing(indexable(X)[0], rows)


def cross_validate(
    X: object,
    classes: Classes,
    clf: BaseEstimator | None,
    n_folds: int,
    seed: int | None,
    fit_kwargs: Keywords | None,
    validation_func: Callable[..., Keywords] | None,
) -> np.ndarray:
    require_count("cv_n_folds", n_folds, 2)
    if not hasattr(model_or_default(clf), "predict_proba"):
        raise InputError(f"{type(clf).__name__} has no predict_proba. Wrap it in CalibratedClassifierCV.")
    [X], codes, labels = indexable(X), classes.codes, classes.labels
    check_consistent_length(X, codes)
    known, unlabelled = np.flatnonzero(classes.is_labelled), np.flatnonzero(~classes.is_labelled)
    sizes, probs = np.bincount(codes[known]), np.zeros((len(codes), len(classes.names)))
    if sizes.max() > 1:
        splitter = StratifiedKFold(min(n_folds, int(sizes.max())), shuffle=True, random_state=seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            folds = [(known[train], known[held]) for train, held in splitter.split(known, codes[known])]
        for fold, (train, held) in enumerate(folds):
            train = np.append(train, held[sizes[codes[held]] == 1])  # so that each model knows every class
            extra = validation_func(rows_at(X, held), labels[held]) if validation_func else {}
            model = unfitted(clf)
            model.fit(rows_at(X, train), labels[train], **fit_kwargs or {}, **extra)
            columns = classes.names.searchsorted(getattr(model, "classes_", classes.names[np.flatnonzero(sizes)]))
            held = np.append(held, unlabelled[fold :: len(folds)])
            probs[np.ix_(held, columns)] = model.predict_proba(rows_at(X, held))
    alone = known[sizes[codes[known]] == 1]  # no other row can speak for or against their label
    probs[alone] = 0
    probs[alone, codes[alone]] = 1
    return probs
