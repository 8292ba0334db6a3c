"""Checks and conversions of what `CleanLearning` is passed for each row: weights, probabilities and known issues."""

import numpy as np
from numpy.typing import ArrayLike

from .._describe.headings import in_class_order
from .._errors import InputError, needs_extra
from .._options import Data
from .._recognise import is_data_frame
from .encoded_labels import EncodedLabels

with needs_extra("sklearn"):
    import pandas as pd
    from sklearn.utils import check_array


def checked_weights(sample_weight: ArrayLike, n_rows: int) -> np.ndarray:
    """Return the weights as floats. Refuse them unless there is one for each row, and some are not zero."""
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}. Pass a weight for each of the {n_rows:,} rows.")
    if not weights.any():
        raise InputError("Every sample_weight is zero.")
    return weights


def matched_probs(pred_probs: Data, encoded: EncodedLabels) -> np.ndarray:
    """Return the probabilities as a matrix with a column for each class, in the order of `encoded.names`.

    With more columns than classes, and labels that could be column numbers, `encoded` is changed to take them so.
    """
    if is_data_frame(pred_probs):
        pred_probs = _in_class_order(pred_probs, encoded)
    probs = np.asarray(pred_probs)
    if probs.ndim == 2 and probs.shape[1] > len(encoded.names) and encoded.are_numbers_below(probs.shape[1]):
        encoded.use_as_columns(probs.shape[1])
    if probs.shape != (len(encoded.codes), len(encoded.names)):
        raise InputError(f"pred_probs has shape {probs.shape}, not ({len(encoded.codes)}, {len(encoded.names)}).")
    return probs


def _in_class_order(table: pd.DataFrame, encoded: EncodedLabels) -> pd.DataFrame:
    """Return the table with its columns in the order of the classes, if its headings name them."""
    headings = {str(heading): heading for heading in table.columns}
    if not headings:
        return table
    names = [int(name) if isinstance(name, float) else name for name in encoded.names.tolist()]
    return table[[headings[text] for text in in_class_order(list(headings), names)]]


def issue_frame(label_issues: object, encoded: EncodedLabels) -> pd.DataFrame:
    """Return a new table with the column is_label_issue, from such a table, a mask or row numbers."""
    n_rows = len(encoded.codes)
    if isinstance(label_issues, pd.DataFrame):
        if "is_label_issue" not in label_issues or len(label_issues) != n_rows:
            raise InputError(f"label_issues must have {n_rows:,} rows and a column is_label_issue.")
        if "given_label" in label_issues:
            given = label_issues["given_label"].to_numpy()
            if (given[encoded.is_labelled] != encoded.labels[encoded.is_labelled]).any():
                raise InputError("The given_label column of label_issues is not these labels.")
        return label_issues.astype({"is_label_issue": bool})
    values = np.asarray(label_issues)
    if values.dtype == np.bool_ and values.shape == (n_rows,):
        return pd.DataFrame({"is_label_issue": values})
    mask = np.isin(np.arange(n_rows), values)
    if values.dtype == np.bool_ or mask.sum() != values.size:
        raise InputError(f"label_issues must be a DataFrame, a mask of {n_rows:,} booleans, or distinct row numbers.")
    return pd.DataFrame({"is_label_issue": mask})
