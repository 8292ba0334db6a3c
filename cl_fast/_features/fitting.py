"""Fits a linear model for each fold, and chooses the settings that they share by the likelihood of held-out labels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._errors import InputError
from .calibration import NOISES, Calibration, calibrate
from .descent import descended
from .discriminants import Axes, Discriminants, Linear
from .moments import Moments, Sample

SHRINKAGES = (0.001, 0.03, 0.3, 3.0, 30.0)  # beside a mean variance of 1
SHARES = (0.0, 0.5, 1.0)  # of the way from the discriminants to where the gradient steps lead
SAMPLE_BYTES, MOST_SAMPLED = 64 << 20, 1 << 16
JUDGED_VALUES, FEWEST_JUDGED, MOST_JUDGED = 1 << 19, 2000, 1 << 14  # of the sample, to choose settings by


class Fitted(NamedTuple):
    centre: np.ndarray
    weights: np.ndarray
    biases: np.ndarray


def sample_rows(n_features: int) -> int:
    return min(SAMPLE_BYTES // (4 * n_features), MOST_SAMPLED)


def _take_sample(moments: Moments, axes: Axes) -> Sample:
    """On the axes, and in the order of its hashes. The moments let go of theirs."""
    labels, folds, hashes = (np.concatenate(each) for each in list(zip(*moments.samples, strict=True))[1:])
    order = hashes.argsort(kind="stable")
    rows, places = np.empty((len(order), len(axes.mean)), np.float32), order.argsort()
    mean, rotation = axes.mean.astype(np.float32), axes.rotation.astype(np.float32)
    while moments.samples:
        piece = moments.samples.pop().rows
        rows[places[-len(piece) :]], places = (piece - mean) @ rotation, places[: -len(piece)]
    return Sample(rows, labels[order], folds[order], hashes[order])


def _require_two_folds(moments: Moments) -> None:
    if (n_present := np.count_nonzero(moments.sizes.sum(axis=0))) < 2:
        raise InputError(
            f"The labels must hold at least two classes, but {moments.sizes.sum():,} usable rows hold {n_present}."
        )
    if np.count_nonzero(moments.sizes.sum(axis=1)) < 2 or not moments.samples:
        raise InputError(
            "All of the rows fall into one fold, so none is left to learn from. Pass more rows, more groups in "
            "fold_by, or another seed."
        )


def fit(moments: Moments) -> Fitted:
    _require_two_folds(moments)
    axes = Axes.of(moments)
    sample, classes = _take_sample(moments, axes), Discriminants(moments, axes)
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
    return Fitted(centre, weights, biases.astype(np.float32))
