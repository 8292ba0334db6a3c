"""Shrunk linear discriminants for each fold, in closed form from the moments."""

from typing import NamedTuple

import numpy as np

from .._errors import InputError, Option
from .folds import N_FOLDS
from .moments import Moments

# A class is not judged if a fold's model has fewer rows to learn it from. It would flag that fold's rows of the class,
# and the class's threshold would be so low as to draw in the rows of other classes.
FEWEST_ROWS = 4
ABSENT = -1e4  # the logit of a class that is not judged, which the softmax turns into 0


class Axes(NamedTuple):
    """The principal axes of the standardised features. No label goes into them, so all folds share them."""

    mean: np.ndarray  # less the moments' centre
    rotation: np.ndarray  # [feature, axis], with the scaling in it
    variances: np.ndarray

    @classmethod
    def of(cls, moments: Moments) -> Axes:
        """Return the axes of the features that have these moments. Refuse features that are too large to square."""
        n_rows = moments.sizes.sum()
        mean = moments.means
        squares = moments.mean_squares
        if not np.isfinite(moments.gram).all():
            raise InputError("Some features are too large to square in float32. Scale them to below 1e15.")
        variances = squares - mean**2
        varies = variances > 1e-5 * squares  # less is rounding
        scales = varies / np.sqrt(np.where(varies, variances, 1))
        correlations = (moments.gram / n_rows - np.outer(mean, mean)) * np.outer(scales, scales)
        axis_variances, rotation = np.linalg.eigh(correlations)
        return cls(mean=mean, rotation=rotation * scales[:, None], variances=np.maximum(axis_variances, 0))


class Linear(NamedTuple):
    """A model for each fold, on the axes. The classes' log priors are not in it."""

    weights: np.ndarray  # [fold, axis, class]
    biases: np.ndarray  # [fold, class]

    def scaled(self, factor: float) -> Linear:
        """Return the models whose logits are `factor` times these."""
        return Linear(self.weights * np.float32(factor), self.biases * np.float32(factor))

    def toward(self, other: Linear, share: float) -> Linear:
        """Return the models that lie a `share` of the way from these to the others."""
        weights = self.weights + (other.weights - self.weights) * np.float32(share)
        biases = self.biases + (other.biases - self.biases) * np.float32(share)
        return Linear(weights, biases)

    def held_out(self, rows: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Return each row's logits by its own fold's model."""
        logits = np.empty((len(rows), self.biases.shape[1]), np.float32)
        for fold in range(N_FOLDS):
            logits[folds == fold] = rows[folds == fold] @ self.weights[fold] + self.biases[fold]
        return logits


class Discriminants:
    """What each fold's model learns from the other folds: the size, the mean and the prior of each class."""

    def __init__(self, moments: Moments, axes: Axes) -> None:
        self._variances = axes.variances
        self._n_rows = moments.sizes.sum()
        self._sizes = np.empty_like(moments.sizes)  # [fold, class]
        self._means = []  # for each fold, [class, axis]
        for fold in range(N_FOLDS):
            # Summed, and not taken off a total, so that a fold's own labels do not even move the rounding.
            others = np.arange(N_FOLDS) != fold
            sizes = moments.sizes[others].sum(axis=0)
            sums = moments.sums[others].sum(axis=0) - np.outer(sizes, axes.mean)
            self._sizes[fold] = sizes
            self._means.append((sums / np.maximum(sizes, 1)[:, None]) @ axes.rotation)
        smoothed = self._sizes + 0.5
        self.priors = smoothed / smoothed.sum(axis=1, keepdims=True)
        self.is_judged = self._sizes.min(axis=0) >= FEWEST_ROWS
        if np.count_nonzero(self.is_judged) < 2:
            raise InputError(
                t"The classes are too small to judge from features: two must have {FEWEST_ROWS} rows outside each of "
                t"the five folds. Copies of a row share a fold, and so do the rows of a group in {Option('fold_by')}."
            )
        self.log_priors = np.where(self.is_judged, np.log(self.priors), ABSENT).astype(np.float32)

    def shrunk(self, shrinkage: float) -> Linear:
        """Return the linear discriminants of each fold.

        The covariance within classes is the total, plus `shrinkage` on each axis, less that between the means.
        """
        scales = (self._variances + shrinkage) ** -0.5
        weights = []
        biases = []
        for unscaled, sizes in zip(self._means, self._sizes, strict=True):
            means = unscaled * scales
            weighted = means * (sizes / self._n_rows)[:, None]
            n_classes, n_axes = means.shape
            if n_axes <= n_classes:
                solved = np.linalg.solve(np.eye(n_axes) - means.T @ weighted, means.T).T
            else:  # the same, by a smaller system
                solved = np.linalg.solve(np.eye(n_classes) - means @ weighted.T, means)
            weights.append((solved * scales).T.astype(np.float32))
            biases.append(-0.5 * (solved * means).sum(axis=1))
        return Linear(np.ascontiguousarray(weights), np.array(biases, np.float32))
