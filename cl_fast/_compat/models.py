"""Helpers for the user's classifier and its features, which need not be scikit-learn's own."""

import inspect
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._errors import needs_extra

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, clone
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import Pipeline
    from sklearn.utils import _safe_indexing, indexable
    from sklearn.utils.validation import has_fit_parameter


def model_or_default(clf: BaseEstimator | None) -> BaseEstimator:
    return LogisticRegression() if clf is None else clf


def fresh_copy(clf: BaseEstimator | None) -> BaseEstimator:
    """Return an unfitted clone of the model. One that scikit-learn cannot clone is copied as it is."""
    return clone(model_or_default(clf), safe=False)


def rows_at(X: object, rows: np.ndarray) -> object:
    """Return those rows of the features, in a form that the model takes."""
    if hasattr(X, "__getitem__") and not (hasattr(X, "shape") or isinstance(X, Sequence)):
        with suppress(TypeError):  # a data set of the user's own may take a list of rows, and keep its type
            return X[rows.tolist()]
    return _safe_indexing(indexable(X)[0], rows)


def weight_parameter(model: BaseEstimator) -> str | None:
    """Return the keyword by which the model's `fit` takes a weight for each row, or None if there is none."""
    if not isinstance(model, Pipeline):
        return "sample_weight" if has_fit_parameter(model, "sample_weight") else None
    if any(hasattr(step, "fit_resample") for _, step in model.steps[:-1]):  # the last step gets other rows
        return None
    name, last_step = model.steps[-1]
    parameter = weight_parameter(last_step)
    if parameter is None:
        return None
    return f"{name}__{parameter}"


def score_takes_weights(model: BaseEstimator) -> bool:
    parameters = inspect.signature(model.score).parameters.values()
    return any(each.name == "sample_weight" or each.kind == each.VAR_KEYWORD for each in parameters)
