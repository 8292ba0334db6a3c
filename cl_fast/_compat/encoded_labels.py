"""Labels in scikit-learn's forms, and the column of the probabilities that each belongs to."""

import numpy as np

from .._errors import InputError, Option, needs_extra
from .._options import Data, IgnoreLabel, InputKeywords
from .._read.labels import ignored_labels, multi_label_error
from .._recognise import is_nan

with needs_extra("sklearn"):
    import pandas as pd
    from sklearn.utils import assert_all_finite, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets

# scikit-learn's marker of unlabelled rows, and PyTorch's. With one other label, as in -1 and 1, they are classes.
_UNLABELLED_MARKERS = (-1, -100)


class EncodedLabels:
    """A label for each row, and its place among the sorted classes.

    Attributes
    ----------
    given : the labels as they were passed, in a vector.
    is_labelled : whether each row has a label.
    names : the label of each column.
    codes : the column of each row's label, or -1 if it has none.
    labels : the labels, all of one type. Those of unlabelled rows mean nothing.
    input_options : what to pass with `codes` to the functions that take labels.
    """

    def __init__(self, labels: Data | None, ignore_label: IgnoreLabel) -> None:
        self.given = _as_vector(labels)
        self.is_labelled = _is_labelled(self.given, ignore_label)
        self.input_options: InputKeywords = {}
        known = self.given[self.is_labelled]
        if not self.is_labelled.all():
            self.input_options["ignore_label"] = -1
            if known.dtype == object:  # numbers again, if only the nulls made them objects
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
        self.labels = self.names[self.codes]

    def are_numbers_below(self, limit: int) -> bool:
        """Return whether the labels are all numbers in [0, limit)."""
        return self.names.dtype.kind in "iuf" and self.names[0] >= 0 and self.names[-1] < limit

    def use_as_columns(self, n_classes: int) -> None:
        """Take the labels for column numbers, of which some may have no rows."""
        self.names = np.arange(n_classes)
        self.codes = np.where(self.is_labelled, self.labels, -1).astype(np.int64)


def _as_vector(labels: Data | None) -> np.ndarray:
    """Return the labels as an array of one dimension. Refuse several labels for a row."""
    if isinstance(labels, list):
        if any(isinstance(label, list | tuple | set) and len(label) != 1 for label in labels):
            raise multi_label_error("labels")
        if any(isinstance(label, float) and is_nan(label) for label in labels):
            labels = np.array(labels, object)  # among strings, NumPy would turn NaN into "nan"
    try:
        return column_or_1d(labels, warn=True)
    except (ValueError, TypeError) as error:
        raise InputError(f"Pass one class for each row; multi-label data is not supported. {error}") from error


def _is_labelled(labels: np.ndarray, ignore_label: IgnoreLabel) -> np.ndarray:
    """Return whether each row has a label. Refuse what looks unlabelled, unless `ignore_label` says what it is.

    `ignore_label` is as in `audit`, except that anything but its default also lets a negative label be a class.
    """
    ignored = ignored_labels(ignore_label)
    is_null = pd.isna(labels)
    if ignored:
        return ~(is_null | pd.Series(labels).isin(ignored).to_numpy())
    option = Option("ignore_label")
    if is_null.any():
        raise InputError(
            t"The labels of {is_null.sum():,} rows are null or NaN, first in row {is_null.argmax()}. "
            t"For unlabelled rows, pass {option}=None."
        )
    if labels.dtype.kind in "if":
        distinct = np.unique(labels).tolist()
        if len(distinct) > 2 and distinct[0] in _UNLABELLED_MARKERS and distinct[1] >= 0:
            raise InputError(
                t"The label {distinct[0]:g} usually marks unlabelled rows. If it does, pass "
                t"{option}={distinct[0]:g}; if it is a class, pass {option}=None."
            )
    return ~is_null
