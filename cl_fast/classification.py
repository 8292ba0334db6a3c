"""A scikit-learn classifier that trains another without the rows that look mislabelled."""

import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import count, filter, rank
from ._compat.folds import Classes, cross_validate, model_or_default, rows_at, unfitted
from ._compat.latent import as_prior
from ._describe.headings import in_class_order
from ._errors import InputError, needs_extra
from ._options import Data, IgnoreLabel, Keywords
from ._reduce.counts import ratio, supported_weights

with needs_extra("sklearn"):
    import pandas as pd
    from sklearn import config_context
    from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
    from sklearn.exceptions import NotFittedError
    from sklearn.pipeline import Pipeline
    from sklearn.utils import Tags, check_array, check_consistent_length, get_tags
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.validation import check_is_fitted, has_fit_parameter

__all__ = ["CleanLearning"]
# Read-only, under cleanlab's names; None until they are known.
LATENT = ("py", "noise_matrix", "inverse_noise_matrix")
FINDINGS = ("label_issues_df", "label_issues_mask", "sample_weight", "confident_joint", "num_classes", "ps", *LATENT)


def _weight_parameter(model: BaseEstimator) -> str | None:
    if isinstance(model, Pipeline):
        if any(hasattr(step, "fit_resample") for _, step in model.steps[:-1]):  # the last step gets other rows
            return None
        name, last = model.steps[-1]
        inner = _weight_parameter(last)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else None


def _delegate(name: str) -> Callable[..., np.ndarray]:
    def method(self: CleanLearning, X: object, **kwargs: object) -> np.ndarray:
        return getattr(self._fitted_model(), name)(self._features(X), **kwargs)

    method.__name__ = name
    return available_if(lambda self: hasattr(getattr(self, "clf_", model_or_default(self.clf)), name))(method)


def _checked_weights(sample_weight: ArrayLike, n_rows: int) -> np.ndarray:
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}. Pass a weight for each of the {n_rows:,} rows.")
    if not weights.any():
        raise InputError("Every sample_weight is zero.")
    return weights


def _issue_frame(given: object, classes: Classes) -> pd.DataFrame:
    n_rows, known = len(classes.codes), classes.is_labelled
    if isinstance(given, pd.DataFrame):
        if "is_label_issue" not in given or len(given) != n_rows:
            raise InputError(f"label_issues must have {n_rows:,} rows and a column is_label_issue.")
        if "given_label" in given and (given["given_label"].to_numpy()[known] != classes.labels[known]).any():
            raise InputError("The given_label column of label_issues is not these labels.")
        return given.astype({"is_label_issue": bool})
    given = np.asarray(given)
    if given.dtype == np.bool_ and given.shape == (n_rows,):
        return pd.DataFrame({"is_label_issue": given})
    mask = np.isin(np.arange(n_rows), given)
    if given.dtype == np.bool_ or mask.sum() != given.size:
        raise InputError(f"label_issues must be a DataFrame, a mask of {n_rows:,} booleans, or distinct row numbers.")
    return pd.DataFrame({"is_label_issue": mask})


def _without_unsupported_classes(joint: np.ndarray) -> np.ndarray:
    """Gives a small class that the model cannot recognise none of the other classes' rows.

    Its threshold is near zero, so the joint counts many times its size into it, and sound rows would be dropped.
    """
    kept = joint.diagonal()
    is_unsupported = joint.sum(axis=0) > kept * np.maximum(np.sqrt(kept), 4)
    moved = joint * (is_unsupported & ~np.eye(len(joint), dtype=bool))
    return joint - moved + np.diag(moved.sum(axis=1))


def _noise_from(noise: Any, inverse: Any, given: np.ndarray) -> Keywords:
    """Completes the user's noise matrix or inverse by Bayes' rule."""
    for matrix in (noise, inverse):
        if matrix is not None and (np.shape(matrix) != (len(given),) * 2 or not np.trace(matrix) > 1):
            raise InputError(f"A noise matrix must be {len(given)} x {len(given)}, with a trace above 1.")
    joint = np.transpose(inverse) * given[:, None] if noise is None else noise * as_prior(np.linalg.solve(noise, given))
    return {
        "py": joint.sum(axis=0),
        "noise_matrix": ratio(joint, joint.sum(axis=0)) if noise is None else np.array(noise, np.float64),
        "inverse_noise_matrix": ratio(joint.T, joint.sum(axis=1)) if inverse is None else np.array(inverse, np.float64),
    }


class CleanLearning(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Cross-validates `clf`, drops the flagged rows, weights each class, and fits a clone of `clf` on the rest.

    After `fit`, `clf_` is that model, `class_weights_` has a weight for each column of the probabilities, and
    `get_label_issues()` has a row for each example. Rows labelled `ignore_label`, or null once that is given, are
    left out. `low_memory` has no effect.
    """

    def __init__(
        self,
        clf: BaseEstimator | None = None,
        *,
        seed: int | None = None,
        cv_n_folds: int = 5,
        converge_latent_estimates: bool = False,
        pulearning: int | None = None,
        find_label_issues_kwargs: Keywords | None = None,
        label_quality_scores_kwargs: Keywords | None = None,
        verbose: bool = False,
        low_memory: bool = False,
        ignore_label: IgnoreLabel = (),
    ) -> None:
        self.clf = clf
        self.seed = seed
        self.cv_n_folds = cv_n_folds
        self.converge_latent_estimates = converge_latent_estimates
        self.pulearning = pulearning
        self.find_label_issues_kwargs = find_label_issues_kwargs
        self.label_quality_scores_kwargs = label_quality_scores_kwargs
        self.verbose = verbose
        self.low_memory = low_memory
        self.ignore_label = ignore_label

    def __getattr__(self, name: str) -> Any:
        if name in FINDINGS:
            return vars(self).get("_found", {}).get(name)
        if name in ("classes_", "n_features_in_", "feature_names_in_"):
            return getattr(vars(self).get("clf_", vars(self).get("clf")), name)
        return object.__getattribute__(self, name)

    def get_params(self, deep: bool = True) -> Keywords:
        defaults = model_or_default(None).get_params() if deep and self.clf is None else {}
        return super().get_params(deep) | {f"clf__{name}": value for name, value in defaults.items()}

    def set_params(self, **params: Any) -> Self:
        """`clf__C` and the like are those of the default model, if there is no other."""
        if params.get("clf", self.clf) is None:
            own = {name: params.pop(name) for name in list(params) if name.startswith("clf__")}
            defaults = model_or_default(None).get_params()
            if any(repr(value) != repr(defaults.get(name.removeprefix("clf__"), ...)) for name, value in own.items()):
                params |= {"clf": model_or_default(None), **own}
        return super().set_params(**params)

    def __sklearn_is_fitted__(self) -> bool:
        """It also is around a model that was fitted before. Of one that is not scikit-learn's, nothing is known."""
        if "clf_" in vars(self) or not isinstance(self.clf, BaseEstimator | None):
            return True
        try:
            check_is_fitted(model_or_default(self.clf))
        except NotFittedError:
            return False
        return True

    def _fitted_model(self) -> BaseEstimator:
        check_is_fitted(self)
        return vars(self).get("clf_", self.clf)

    def __sklearn_tags__(self) -> Tags:
        tags, model = super().__sklearn_tags__(), model_or_default(self.clf)
        if hasattr(model, "__sklearn_tags__"):
            tags.input_tags = get_tags(model).input_tags
        return tags

    def _features(self, X: Any) -> object:
        return X.reshape(len(X), -1) if self.clf is None and getattr(X, "ndim", 0) > 2 else X

    predict = _delegate("predict")
    predict_proba = _delegate("predict_proba")
    decision_function = _delegate("decision_function")

    def score(self, X: object, y: Data, sample_weight: ArrayLike | None = None) -> float:
        """The model's own score if it has one, and otherwise its accuracy."""
        model = self._fitted_model()
        if not hasattr(model, "score"):
            return super().score(X, y, sample_weight)
        parameters = inspect.signature(model.score).parameters.values()
        takes_weights = any(each.name == "sample_weight" or each.kind == each.VAR_KEYWORD for each in parameters)
        if sample_weight is not None and not takes_weights:
            raise InputError(f"sample_weight was passed, but {type(model).__name__}.score takes none.")
        with config_context(enable_metadata_routing=False):
            return model.score(
                self._features(X), y, **{} if sample_weight is None else {"sample_weight": sample_weight}
            )

    def find_label_issues(
        self,
        X: object = None,
        labels: Data | None = None,
        *,
        pred_probs: Data | None = None,
        thresholds: ArrayLike | None = None,
        noise_matrix: ArrayLike | None = None,
        inverse_noise_matrix: ArrayLike | None = None,
        save_space: bool = False,
        clf_kwargs: Keywords | None = None,
        validation_func: Callable[..., Keywords] | None = None,
    ) -> pd.DataFrame:
        """A row for each example. The columns of `pred_probs` are the classes in sorted order."""
        classes = Classes(labels, ignore_label=self.ignore_label)
        if pred_probs is None:
            folds = self.cv_n_folds, self.seed, clf_kwargs, validation_func
            pred_probs = cross_validate(self._features(X), classes, self.clf, *folds)
        pred_probs = self._matched(pred_probs, classes)
        options: Keywords = {"min_examples_per_class": 10, **classes.options, **(self.find_label_issues_kwargs or {})}
        if "return_indices_ranked_by" in options:
            raise InputError("find_label_issues_kwargs cannot hold return_indices_ranked_by: sort by label_quality.")
        joint = options.pop("confident_joint", None)
        if joint is None:
            joint = count.compute_confident_joint(classes.codes, pred_probs, thresholds=thresholds, **classes.options)
            joint = _without_unsupported_classes(joint)
        found = self._estimates(np.array(joint), classes, noise_matrix, inverse_noise_matrix)
        mask = filter.find_label_issues(classes.codes, pred_probs, confident_joint=found["confident_joint"], **options)
        quality = self._quality(classes, pred_probs)
        names = classes.names
        if names.dtype.kind in "iu" and classes.are_numbers_below(2**15 - 1):
            names = names.astype(np.int16)  # as cleanlab has them
        frame = pd.DataFrame({"is_label_issue": mask, "label_quality": quality, "given_label": names[classes.codes]})
        if classes.options:
            frame["given_label"] = classes.given
        frame["predicted_label"] = names[pred_probs.argmax(axis=1)]
        if self.verbose:
            print(f"{mask.sum():,} of {len(mask):,} rows look mislabelled.")
        self._found = found if save_space else found | {"label_issues_df": frame, "label_issues_mask": mask}
        self._names = classes.names
        return frame

    def _quality(self, classes: Classes, probs: np.ndarray) -> np.ndarray:
        scoring: Keywords = {**classes.options, **(self.label_quality_scores_kwargs or {})}
        return rank.get_label_quality_scores(classes.codes, probs, **scoring)

    @staticmethod
    def _matched(pred_probs: Any, classes: Classes) -> np.ndarray:
        if headings := {str(heading): heading for heading in getattr(pred_probs, "columns", ())}:
            names = [int(name) if isinstance(name, float) else name for name in classes.names.tolist()]
            pred_probs = pred_probs[[headings[heading] for heading in in_class_order(list(headings), names)]]
        probs = np.asarray(pred_probs)
        if probs.ndim == 2 and probs.shape[1] > len(classes.names) and classes.are_numbers_below(probs.shape[1]):
            classes.number(probs.shape[1])
        if probs.shape != (len(classes.codes), len(classes.names)):
            raise InputError(f"pred_probs has shape {probs.shape}, not ({len(classes.codes)}, {len(classes.names)}).")
        return probs

    def _estimates(self, joint: np.ndarray, classes: Classes, noise: Any, inverse: Any) -> Keywords:
        if self.pulearning is not None and len(joint) == 2:
            if self.pulearning not in classes.names.tolist():
                raise InputError(f"pulearning={self.pulearning!r} is not one of the labels {classes.names.tolist()}.")
            sure = classes.names.tolist().index(self.pulearning)
            joint[sure] = np.eye(2)[sure] * joint[sure].sum()
        given = np.bincount(classes.codes[classes.is_labelled], minlength=len(joint)) / classes.is_labelled.sum()
        found = {"confident_joint": joint, "num_classes": len(joint), "ps": given}
        if noise is not None or inverse is not None:
            return found | _noise_from(noise, inverse, given)
        latent = count.estimate_latent(
            joint, classes.codes, converge_latent_estimates=self.converge_latent_estimates, **classes.options
        )
        return found | dict(zip(LATENT, latent, strict=True))

    def fit(
        self,
        X: object,
        y: Data | None = None,
        *,
        labels: Data | None = None,
        pred_probs: Data | None = None,
        thresholds: ArrayLike | None = None,
        noise_matrix: ArrayLike | None = None,
        inverse_noise_matrix: ArrayLike | None = None,
        label_issues: object = None,
        sample_weight: ArrayLike | None = None,
        clf_kwargs: Keywords | None = None,
        clf_final_kwargs: Keywords | None = None,
        validation_func: Callable[..., Keywords] | None = None,
    ) -> Self:
        """`sample_weight` replaces the class weights. Most of the other options are those of `find_label_issues`."""
        if (y is None) == (labels is None):
            raise InputError("CleanLearning requires y to be passed, but the target y is None, or is passed twice.")
        classes = Classes(labels if y is None else y, ignore_label=self.ignore_label)
        check_consistent_length(X, classes.codes)
        weights: Any = None if sample_weight is None else _checked_weights(sample_weight, len(classes.codes))
        if label_issues is None:
            frame = self.find_label_issues(
                X,
                classes.given,
                pred_probs=pred_probs,
                thresholds=thresholds,
                noise_matrix=noise_matrix,
                inverse_noise_matrix=inverse_noise_matrix,
                clf_kwargs=clf_kwargs,
                validation_func=validation_func,
            )
        else:
            frame = _issue_frame(label_issues, classes)
            if "label_quality" not in frame and pred_probs is not None:
                frame["label_quality"] = self._quality(classes, self._matched(pred_probs, classes))
        mask, model = frame["is_label_issue"].to_numpy(), unfitted(self.clf)
        is_kept = ~mask & classes.is_labelled
        kept, parameter = np.flatnonzero(is_kept), _weight_parameter(model)
        fit_kwargs = (clf_kwargs or {}) | (clf_final_kwargs or {})
        self._found = vars(self).get("_found", {}) | {"label_issues_df": frame, "label_issues_mask": mask}
        # Given label_issues, the weights are those of an earlier call to find_label_issues on these classes, if any.
        known = self.noise_matrix is not None and np.isin(classes.names, self._names).all()
        self.class_weights_ = np.ones(len(self._names if known else classes.names))
        if known and mask.any():  # they make up for the rows that are dropped
            self.class_weights_ = supported_weights(self.noise_matrix.diagonal(), self.confident_joint.diagonal())
        if weights is not None and parameter is None:
            raise InputError(f"sample_weight was passed, but {type(model).__name__}.fit takes none, or resamples rows.")
        if weights is None and known and parameter and parameter not in fit_kwargs:
            weights = frame["sample_weight"] = self.class_weights_[self._names.searchsorted(classes.labels)] * is_kept
            self._found["sample_weight"] = frame["sample_weight"]
        if parameter and weights is not None:
            fit_kwargs.setdefault(parameter, np.asarray(weights)[kept])
        with config_context(enable_metadata_routing=False):  # the weights are addressed by name
            model.fit(rows_at(self._features(X), kept), classes.labels[kept], **fit_kwargs)
        self.clf_ = model
        return self

    def get_label_issues(self) -> pd.DataFrame | None:
        return self.label_issues_df

    def save_space(self) -> None:
        """Forgets all but the fitted model."""
        self._found = {}
