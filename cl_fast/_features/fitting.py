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
SAMPLE_BYTES, MOST_SAMPLED = 64 << 20, 1 << 16
JUDGED_VALUES, FEWEST_JUDGED, MOST_JUDGED = 1 << 19, 2000, 1 << 14  # of the sample, to choose settings by


class Fitted(NamedTuple):
    centre: np.ndarray  # which float32 holds exactly
    weights: np.ndarray  # [fold, feature, class]
    biases: np.ndarray  # [fold, class]
    unjudged: np.ndarray = np.empty(0, np.int64)  # the classes that have rows, but too few to learn from


def sample_rows(n_features: int) -> int:
    return min(SAMPLE_BYTES // (4 * n_features), MOST_SAMPLED)


def _rotate(rows: np.ndarray, axes: Axes) -> None:
    """Put the rows on the axes, in place."""
    mean = axes.mean.astype(np.float32)
    rotation = axes.rotation.astype(np.float32)
    for start in range(0, len(rows), GRAM_ROWS):
        piece = rows[start : start + GRAM_ROWS]
        piece[:] = (piece - mean) @ rotation


def fit(moments: Moments, sample: Sample) -> Fitted:
    """Fit the model of each fold. This uses up the sample."""
    axes = Axes.of(moments)
    _rotate(sample.rows, axes)
    classes = Discriminants(moments, axes)
    n_judged = min(max(JUDGED_VALUES // moments.sizes.shape[1], FEWEST_JUDGED), MOST_JUDGED)
    judged = Sample(*(each[:n_judged] for each in sample))
    log_priors = classes.log_priors[judged.folds]

    def best(models: Iterable[Linear], noises: np.ndarray) -> tuple[int, Linear, Calibration]:
        scored = (
            (index, model, calibrate(model.held_out(judged.rows, judged.folds), log_priors, judged.labels, noises))
            for index, model in enumerate(models)
        )
        index, model, calibration = min(scored, key=lambda each: each[2].loss)
        return index, model.scaled(calibration.scale), calibration

    index, start, calibration = best(map(classes.shrunk, SHRINKAGES), NOISES)
    end = descended(start, sample, classes, axes.variances, SHRINKAGES[index], calibration.noise)
    # The audit expects probabilities of the labels as they are given, so the last temperature has to cover the noise.
    _, model, _ = best((start.toward(end, share) for share in SHARES), NOISES[:1])

    # The reader takes a float32 centre off the features, so the biases make up for its rounding.
    centre = (moments.centre + axes.mean).astype(np.float32).astype(np.float64)
    weights = axes.rotation.astype(np.float32) @ model.weights
    biases = model.biases + classes.log_priors + (centre - moments.centre - axes.mean) @ weights
    unjudged = np.flatnonzero(~classes.is_judged & moments.sizes.any(axis=0))
    return Fitted(centre, weights, biases.astype(np.float32), unjudged)
