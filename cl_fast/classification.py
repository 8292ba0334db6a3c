"""A scikit-learn classifier that trains another without the rows that look mislabelled."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import count, filter, rank
from ._compat import fit_arguments, noise
from ._compat.encoded_labels import EncodedLabels
from ._compat.folds import cross_validate
from ._compat.models import fresh_copy, model_or_default, rows_at, score_takes_weights, weight_parameter
from ._errors import InputError, needs_extra
from ._options import Data, IgnoreLabel, Keywords
from ._reduce.counts import supported_weights

with needs_extra("sklearn"):
    import pandas as pd
    from sklearn import config_context
    from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
    from sklearn.exceptions import NotFittedError
    from sklearn.utils import Tags, check_consistent_length, get_tags
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.validation import check_is_fitted

__all__ = ["CleanLearning"]

# cleanlab's attributes, which are None until they are known. scikit-learn forbids setting such names outside of
# `__init__`, so they are kept in the dictionary `_found`.
_LATENT = ("py", "noise_matrix", "inverse_noise_matrix")
_FINDINGS = ("label_issues_df", "label_issues_mask", "sample_weight", "confident_joint", "num_classes", "ps", *_LATENT)
_MODEL_ATTRIBUTES = ("classes_", "n_features_in_", "feature_names_in_")


def _model_has(method: str) -> Callable[[CleanLearning], bool]:
    """Return a check of whether the fitted model, or else the one to be fitted, has the method."""
    return lambda self: hasattr(getattr(self, "clf_", model_or_default(self.clf)), method)


class CleanLearning(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier that leaves the rows that look mislabelled out of its training.

    It cross-validates `clf`, drops the flagged rows, weights each class, and fits a clone of `clf` on the rest.

    Parameters
    ----------
    clf : classifier, optional
        A model with `fit`, `predict` and `predict_proba`. By default, logistic regression.
    seed : int, optional
        Decides the folds. Give `clf` its own `random_state`.
    cv_n_folds : int
        How many folds to make.
    converge_latent_estimates : bool
        As for `cl_fast.count.estimate_latent`.
    pulearning : label, optional
        With two classes, the label that is known to be free of errors.
    find_label_issues_kwargs : dict, optional
        Options of `cl_fast.filter.find_label_issues`. Here `min_examples_per_class` is 10 by default.
    label_quality_scores_kwargs : dict, optional
        Options of `cl_fast.rank.get_label_quality_scores`.
    verbose : bool
        Whether to print how many rows are flagged.
    low_memory : bool
        Has no effect.
    ignore_label : label, list of labels, or None
        The label of rows to leave out. With any value, None too, null labels are also left out.

    Attributes
    ----------
    clf_ : classifier
        The fitted model. `classes_`, `n_features_in_` and `feature_names_in_` are its own.
    class_weights_ : array
        A weight for each column of the probabilities, which makes up for the rows that were dropped.
    label_issues_df, label_issues_mask, sample_weight
        The table of `get_label_issues`, and two of its columns. These and the rest are None until they are known.
    confident_joint, py, noise_matrix, inverse_noise_matrix : array
        As in `cl_fast.count`.
    num_classes, ps
        The number of classes, and each one's share of the given labels.

    Examples
    --------
    >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
    >>> labels = np.repeat([0, 1], 20)
    >>> labels[3] = 1  # a wrong label
    >>> model = cl_fast.classification.CleanLearning(seed=0).fit(X, labels)
    >>> np.flatnonzero(model.label_issues_mask).tolist()
    [3]
    >>> model.predict([[-1.0], [1.0]]).tolist()
    [0, 1]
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
        """Find the rows that look mislabelled, and fit a clone of the model on the others.

        Parameters
        ----------
        X : array, sparse matrix or table
            The features, in any form that `clf` takes.
        y, labels : array of shape (N,)
            Each row's given class, under one of the two names.
        pred_probs, thresholds, noise_matrix, inverse_noise_matrix, validation_func
            As for `find_label_issues`.
        label_issues : DataFrame, mask or row numbers, optional
            The rows to drop, in place of a search for them. The table is one from `find_label_issues`.
        sample_weight : array of shape (N,), optional
            Weights for the last fit, in place of the class weights.
        clf_kwargs, clf_final_kwargs : dict, optional
            Keywords for the model's `fit`: each time, and only the last time.

        Returns
        -------
        CleanLearning
            This estimator, fitted.

        Examples
        --------
        >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
        >>> labels = np.repeat([0, 1], 20)
        >>> labels[3] = 1  # a wrong label
        >>> model = cl_fast.classification.CleanLearning().fit(X, labels, label_issues=[3])
        >>> model.predict(X[3:4]).tolist()
        [0]
        """
        if (y is None) == (labels is None):
            raise InputError("CleanLearning requires y to be passed, but the target y is None, or is passed twice.")
        encoded = EncodedLabels(labels if y is None else y, self.ignore_label)
        check_consistent_length(X, encoded.codes)
        weights = None
        if sample_weight is not None:
            weights = fit_arguments.checked_weights(sample_weight, len(encoded.codes))
        if label_issues is None:
            frame = self.find_label_issues(
                X,
                encoded.given,
                pred_probs=pred_probs,
                thresholds=thresholds,
                noise_matrix=noise_matrix,
                inverse_noise_matrix=inverse_noise_matrix,
                clf_kwargs=clf_kwargs,
                validation_func=validation_func,
            )
        else:
            frame = fit_arguments.issue_frame(label_issues, encoded)
            if "label_quality" not in frame and pred_probs is not None:
                frame["label_quality"] = self._label_quality(encoded, fit_arguments.matched_probs(pred_probs, encoded))
        self._fit_on_unflagged(X, encoded, frame, weights, (clf_kwargs or {}) | (clf_final_kwargs or {}))
        return self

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
        """Flag the rows that look mislabelled, and score every row, without fitting the last model.

        Parameters
        ----------
        X : array, sparse matrix or table
            The features, on which `clf` is cross-validated. They are not needed with `pred_probs`.
        labels : array of shape (N,)
            Each row's given class: all whole numbers, or all strings.
        pred_probs : array or DataFrame of shape (N, K), optional
            Out-of-sample probabilities. The columns are the classes in sorted order, unless headings name them.
        thresholds : array of shape (K,), optional
            From what probability on a row is confident in each class. By default, the class's mean.
        noise_matrix, inverse_noise_matrix : array of shape (K, K), optional
            P(given | true) or P(true | given), if one is known. They decide the class weights, and not the flags.
        save_space : bool
            Whether to keep no reference to the table.
        clf_kwargs, validation_func
            As for `cl_fast.count.estimate_cv_predicted_probabilities`.

        Returns
        -------
        DataFrame
            For each row: is_label_issue, label_quality, given_label and predicted_label.

        Examples
        --------
        >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
        >>> labels = np.repeat([0, 1], 20)
        >>> labels[3] = 1  # a wrong label
        >>> table = cl_fast.classification.CleanLearning(seed=0).find_label_issues(X, labels)
        >>> table.loc[table["is_label_issue"], ["given_label", "predicted_label"]].to_dict("index")
        {3: {'given_label': 1, 'predicted_label': 0}}
        """
        encoded = EncodedLabels(labels, self.ignore_label)
        if pred_probs is None:
            pred_probs = cross_validate(
                self._features(X),
                encoded,
                self.clf,
                n_folds=self.cv_n_folds,
                seed=self.seed,
                fit_kwargs=clf_kwargs,
                validation_func=validation_func,
            )
        probs = fit_arguments.matched_probs(pred_probs, encoded)
        options: Keywords = {"min_examples_per_class": 10, **encoded.input_options}
        options.update(self.find_label_issues_kwargs or {})
        if "return_indices_ranked_by" in options:
            raise InputError("find_label_issues_kwargs cannot hold return_indices_ranked_by: sort by label_quality.")

        joint = options.pop("confident_joint", None)
        if joint is None:
            joint = count.compute_confident_joint(encoded.codes, probs, thresholds=thresholds, **encoded.input_options)
            joint = noise.without_unsupported_classes(joint)
        joint = np.array(joint)  # a copy, so that the user's is not changed
        if self.pulearning is not None and len(joint) == 2:
            noise.trust_label(joint, self.pulearning, encoded.names.tolist())
        found = self._estimates(joint, encoded, noise_matrix, inverse_noise_matrix)

        mask = filter.find_label_issues(encoded.codes, probs, confident_joint=joint, **options)
        frame = self._issue_table(mask, encoded, probs)
        if self.verbose:
            print(f"{mask.sum():,} of {len(mask):,} rows look mislabelled.")
        if not save_space:
            found |= {"label_issues_df": frame, "label_issues_mask": mask}
        self._found = found
        self._names = encoded.names
        return frame

    @available_if(_model_has("predict"))
    def predict(self, X: object, **kwargs: object) -> np.ndarray:
        """Predict each row's class with the fitted model.

        Parameters
        ----------
        X : array, sparse matrix or table
            The features of the rows.
        **kwargs
            Passed to the model's method of the same name.

        Returns
        -------
        array of shape (N,)
            The labels.

        Examples
        --------
        >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
        >>> model = cl_fast.classification.CleanLearning(seed=0).fit(X, np.repeat(["cat", "dog"], 20))
        >>> model.predict([[-1.0], [1.0]]).tolist()
        ['cat', 'dog']
        """
        return self._fitted_model().predict(self._features(X), **kwargs)

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: object, **kwargs: object) -> np.ndarray:
        """Predict the probability of each class with the fitted model.

        Parameters
        ----------
        X : array, sparse matrix or table
            The features of the rows.
        **kwargs
            Passed to the model's method of the same name.

        Returns
        -------
        array of shape (N, K)
            The probabilities, with the columns in the order of `classes_`.

        Examples
        --------
        >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
        >>> model = cl_fast.classification.CleanLearning(seed=0).fit(X, np.repeat(["cat", "dog"], 20))
        >>> model.predict_proba([[-1.0], [0.0]]).round(1).tolist()
        [[0.9, 0.1], [0.5, 0.5]]
        """
        return self._fitted_model().predict_proba(self._features(X), **kwargs)

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: object, **kwargs: object) -> np.ndarray:
        """Return the fitted model's raw scores. This method exists only if the model has it.

        Parameters
        ----------
        X : array, sparse matrix or table
            The features of the rows.
        **kwargs
            Passed to the model's method of the same name.

        Returns
        -------
        array of shape (N,) or (N, K)
            The scores. Most models give one for two classes, which is positive for the second.

        Examples
        --------
        >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
        >>> model = cl_fast.classification.CleanLearning(seed=0).fit(X, np.repeat(["cat", "dog"], 20))
        >>> np.sign(model.decision_function([[-1.0], [1.0]])).tolist()
        [-1.0, 1.0]
        """
        return self._fitted_model().decision_function(self._features(X), **kwargs)

    def score(self, X: object, y: Data, sample_weight: ArrayLike | None = None) -> float:
        """Return the fitted model's own score if it has one, and otherwise its accuracy.

        Parameters
        ----------
        X : array, sparse matrix or table
            The features of the rows.
        y : array of shape (N,)
            Their true classes.
        sample_weight : array of shape (N,), optional
            A weight for each row.

        Returns
        -------
        float
            The score. Higher is better.

        Examples
        --------
        >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
        >>> model = cl_fast.classification.CleanLearning(seed=0).fit(X, np.repeat(["cat", "dog"], 20))
        >>> model.score([[-1.0], [1.0]], ["cat", "cat"])
        0.5
        """
        model = self._fitted_model()
        if not hasattr(model, "score"):
            return super().score(X, y, sample_weight)
        keywords = {}
        if sample_weight is not None:
            if not score_takes_weights(model):
                raise InputError(f"sample_weight was passed, but {type(model).__name__}.score takes none.")
            keywords["sample_weight"] = sample_weight
        with config_context(enable_metadata_routing=False):
            return model.score(self._features(X), y, **keywords)

    def get_label_issues(self) -> pd.DataFrame | None:
        """Return the table of the last `fit` or `find_label_issues`, which says whether each row was flagged.

        Returns
        -------
        DataFrame or None
            The table, with the column sample_weight too if `fit` weighted the classes. None if none is kept.

        Examples
        --------
        >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
        >>> model = cl_fast.classification.CleanLearning(seed=0).fit(X, np.repeat(["cat", "dog"], 20))
        >>> model.get_label_issues().columns.tolist()
        ['is_label_issue', 'label_quality', 'given_label', 'predicted_label', 'sample_weight']
        """
        return self.label_issues_df

    def save_space(self) -> None:
        """Forget the table of issues and the estimates, as before pickling. The fitted model stays.

        Examples
        --------
        >>> X = np.repeat([[-1.0], [1.0]], 20, axis=0)
        >>> model = cl_fast.classification.CleanLearning(seed=0).fit(X, np.repeat(["cat", "dog"], 20))
        >>> model.save_space()
        >>> model.get_label_issues() is None
        True
        """
        self._found = {}

    def get_params(self, deep: bool = True) -> Keywords:
        """Return the estimator's parameters.

        Parameters
        ----------
        deep : bool
            Whether to add the model's, as `clf__C` and the like. Without a `clf`, they are the default model's.

        Returns
        -------
        dict
            The value of each parameter.

        Examples
        --------
        >>> cl_fast.classification.CleanLearning().get_params()["clf__C"]
        1.0
        """
        params = super().get_params(deep)
        if deep and self.clf is None:
            params |= {f"clf__{name}": value for name, value in model_or_default(None).get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change the estimator's parameters.

        Parameters
        ----------
        **params
            The new values. Without a `clf`, `clf__C` and the like are those of the default model.

        Returns
        -------
        CleanLearning
            This estimator.

        Examples
        --------
        >>> cl_fast.classification.CleanLearning().set_params(clf__C=2.0).clf
        LogisticRegression(C=2.0)
        """
        if params.get("clf", self.clf) is not None:
            return super().set_params(**params)
        model_params = {name: params.pop(name) for name in list(params) if name.startswith("clf__")}
        defaults = CleanLearning().get_params()
        # `clf` stays None unless a value differs. They are compared as text, since a value may be an array.
        if any(name not in defaults or repr(value) != repr(defaults[name]) for name, value in model_params.items()):
            params |= {"clf": model_or_default(None), **model_params}
        return super().set_params(**params)

    def __getattr__(self, name: str) -> Any:
        if name in _FINDINGS:
            return vars(self).get("_found", {}).get(name)
        if name in _MODEL_ATTRIBUTES:
            return getattr(vars(self).get("clf_", vars(self).get("clf")), name)
        return object.__getattribute__(self, name)

    def __sklearn_is_fitted__(self) -> bool:
        """Return whether `fit` was called, or `clf` was fitted before. A model of another library is trusted to be."""
        if "clf_" in vars(self) or not isinstance(self.clf, BaseEstimator | None):
            return True
        try:
            check_is_fitted(model_or_default(self.clf))
        except NotFittedError:
            return False
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        model = model_or_default(self.clf)
        if hasattr(model, "__sklearn_tags__"):
            tags.input_tags = get_tags(model).input_tags
        return tags

    def _fitted_model(self) -> BaseEstimator:
        check_is_fitted(self)
        return vars(self).get("clf_", self.clf)

    def _features(self, X: Any) -> object:
        """Return the features as the model takes them. For the default model, images and the like are flattened."""
        if self.clf is None and getattr(X, "ndim", 0) > 2:
            return X.reshape(len(X), -1)
        return X

    def _label_quality(self, encoded: EncodedLabels, probs: np.ndarray) -> np.ndarray:
        options: Keywords = {**encoded.input_options, **(self.label_quality_scores_kwargs or {})}
        return rank.get_label_quality_scores(encoded.codes, probs, **options)

    def _issue_table(self, mask: np.ndarray, encoded: EncodedLabels, probs: np.ndarray) -> pd.DataFrame:
        names = encoded.names
        if names.dtype.kind in "iu" and encoded.are_numbers_below(np.iinfo(np.int16).max):
            names = names.astype(np.int16)  # as cleanlab has them
        columns = {
            "is_label_issue": mask,
            "label_quality": self._label_quality(encoded, probs),
            "given_label": names[encoded.codes] if encoded.is_labelled.all() else encoded.given,
            "predicted_label": names[probs.argmax(axis=1)],
        }
        return pd.DataFrame(columns)

    def _estimates(
        self,
        joint: np.ndarray,
        encoded: EncodedLabels,
        noise_matrix: ArrayLike | None,
        inverse_noise_matrix: ArrayLike | None,
    ) -> Keywords:
        """Return the joint, the shares of the labels, the prior and the noise matrices, by their attributes' names."""
        codes = encoded.codes[encoded.is_labelled]
        label_shares = np.bincount(codes, minlength=len(joint)) / len(codes)
        if noise_matrix is None and inverse_noise_matrix is None:
            latent = count.estimate_latent(
                joint, encoded.codes, converge_latent_estimates=self.converge_latent_estimates, **encoded.input_options
            )
        else:
            latent = noise.complete_matrices(noise_matrix, inverse_noise_matrix, label_shares)
        found = {"confident_joint": joint, "num_classes": len(joint), "ps": label_shares}
        return found | dict(zip(_LATENT, latent, strict=True))

    def _fit_on_unflagged(
        self, X: object, encoded: EncodedLabels, frame: pd.DataFrame, weights: np.ndarray | None, fit_kwargs: Keywords
    ) -> None:
        """Fit `clf_` on the labelled rows that `frame` does not flag, with `weights` or else the class weights."""
        mask = frame["is_label_issue"].to_numpy()
        is_kept = ~mask & encoded.is_labelled
        self._found = vars(self).get("_found", {}) | {"label_issues_df": frame, "label_issues_mask": mask}

        # Given label_issues, the noise is known only from an earlier call to find_label_issues on these classes.
        knows_noise = self.noise_matrix is not None and np.isin(encoded.names, self._names).all()
        if not knows_noise:
            self.class_weights_ = np.ones(len(encoded.names))
        elif mask.any():
            self.class_weights_ = supported_weights(self.noise_matrix.diagonal(), self.confident_joint.diagonal())
        else:  # there are no dropped rows to make up for
            self.class_weights_ = np.ones(len(self._names))

        model = fresh_copy(self.clf)
        parameter = weight_parameter(model)
        if weights is not None and parameter is None:
            raise InputError(f"sample_weight was passed, but {type(model).__name__}.fit takes none, or resamples rows.")
        if parameter is not None and parameter not in fit_kwargs:
            if weights is None and knows_noise:
                weights = self.class_weights_[self._names.searchsorted(encoded.labels)] * is_kept
                frame["sample_weight"] = weights
                self._found["sample_weight"] = frame["sample_weight"]
            if weights is not None:
                fit_kwargs[parameter] = weights[is_kept]

        kept = np.flatnonzero(is_kept)
        with config_context(enable_metadata_routing=False):  # the weights are addressed by name
            model.fit(rows_at(self._features(X), kept), encoded.labels[kept], **fit_kwargs)
        self.clf_ = model
