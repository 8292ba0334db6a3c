"""Fits a linear model for each fold, and chooses the settings that they share by the likelihood of held-out labels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .calibration import NOISES, Calibration, calibrate
from .descent import descended
from .discriminants import Axes, Discriminants, Linear
from .moments import GRAM_ROWS, Moments, Sample

SHRINKAGES = (0.001, 0.03, 0.3, 3.0, 30.0)  # beside a mean variance of 1
SHARES = (0.0, 0.5, 1.0)  # of the way from the discriminants to where the gradient steps lead

# The most that the sample holds.
SAMPLE_BYTES = 64 << 20
MOST_SAMPLED = 1 << 16

# Settings are chosen by the first rows of the sample: enough for this many logits, within these bounds.
VALIDATION_LOGITS = 1 << 19
FEWEST_VALIDATION_ROWS = 2000
MOST_VALIDATION_ROWS = 1 << 14


class Fitted(NamedTuple):
    """A model for each fold, whose logits are `(features - centre) @ weights[fold] + biases[fold]`."""

    centre: np.ndarray  # which float32 holds exactly
    weights: np.ndarray  # [fold, feature, class]
    biases: np.ndarray  # [fold, class]
    unjudged: np.ndarray = np.empty(0, np.int64)  # the classes that have rows, but too few to learn from


def sample_rows(n_features: int) -> int:
    """Return how many rows the sample is to have."""
    return min(SAMPLE_BYTES // (4 * n_features), MOST_SAMPLED)


def _rotate(rows: np.ndarray, axes: Axes) -> None:
    """Put the rows on the axes, in place."""
    mean = axes.mean.astype(np.float32)
    rotation = axes.rotation.astype(np.float32)
    for start in range(0, len(rows), GRAM_ROWS):
        piece = rows[start : start + GRAM_ROWS]
        piece[:] = (piece - mean) @ rotation


class _Candidate(NamedTuple):
    """One of some models to choose from, and how well it predicts held-out labels."""

    position: int
    model: Linear
    calibration: Calibration

    @property
    def calibrated(self) -> Linear:
        return self.model.scaled(self.calibration.scale)


def fit(moments: Moments, sample: Sample) -> Fitted:
    """Fit the model of each fold. This uses up the sample."""
    axes = Axes.of(moments)
    _rotate(sample.rows, axes)
    discriminants = Discriminants(moments, axes)
    n_classes = moments.sizes.shape[1]
    n_validation_rows = min(max(VALIDATION_LOGITS // n_classes, FEWEST_VALIDATION_ROWS), MOST_VALIDATION_ROWS)
    rows = sample.rows[:n_validation_rows]
    labels = sample.labels[:n_validation_rows]
    folds = sample.folds[:n_validation_rows]
    log_priors = discriminants.log_priors[folds]

    def best_of(models: Iterable[Linear], noises: np.ndarray) -> _Candidate:
        candidates = (
            _Candidate(position, model, calibrate(model.held_out(rows, folds), log_priors, labels, noises))
            for position, model in enumerate(models)
        )
        return min(candidates, key=lambda candidate: candidate.calibration.loss)

    best = best_of(map(discriminants.shrunk, SHRINKAGES), NOISES)
    start = best.calibrated
    shrinkage = SHRINKAGES[best.position]
    noise = best.calibration.noise
    del best  # a model can take much memory
    end = descended(start, sample, discriminants, axes.variances, shrinkage, noise)
    # The audit expects probabilities of the labels as they are given, so the last temperature has to cover the noise.
    model = best_of((start.toward(end, share) for share in SHARES), NOISES[:1]).calibrated

    # The reader takes a float32 centre off the features, so the biases make up for its rounding.
    centre = (moments.centre + axes.mean).astype(np.float32).astype(np.float64)
    weights = axes.rotation.astype(np.float32) @ model.weights
    biases = model.biases + discriminants.log_priors + (centre - moments.centre - axes.mean) @ weights
    unjudged = np.flatnonzero(~discriminants.is_judged & moments.sizes.any(axis=0))
    return Fitted(centre, weights, biases.astype(np.float32), unjudged)
