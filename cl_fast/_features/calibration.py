"""Scores a model by the likelihood of held-out labels, at the temperature and noise that suit it best."""

from bisect import bisect_left
from functools import cache
from typing import NamedTuple

import numpy as np

# Grids, so that one changed label seldom moves a setting at all.
SCALES = 2 ** (np.arange(-48, 13) / 4)
NOISES = np.array([0.001, 0.003, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5])
LOWEST_LOGIT = -40  # below the row's largest. Lower ones are raised to it, as tiny floats are slow to compute with


class Calibration(NamedTuple):
    """The temperature and the noise that suit a model best, and its loss with them."""

    loss: float  # the mean negative log-likelihood
    scale: float  # of the logits
    noise: float  # the share of labels that are drawn at random, whatever the features


def softmax_in_place(logits: np.ndarray) -> np.ndarray:
    """Turn logits into probabilities along the last axis, and return the same array."""
    logits -= logits.max(axis=-1, keepdims=True)
    np.exp(np.maximum(logits, LOWEST_LOGIT, out=logits), out=logits)
    logits /= logits.sum(axis=-1, keepdims=True)
    return logits


def calibrate(logits: np.ndarray, log_priors: np.ndarray, labels: np.ndarray, noises: np.ndarray) -> Calibration:
    """Return the one of SCALES and the one of `noises` at which the labels are likeliest.

    `log_priors` has a row for each row of logits.
    """
    places = np.arange(len(labels)), labels
    at_random = np.exp(log_priors[places].astype(np.float64)) + 1e-9

    @cache
    def at_scale(index: int) -> Calibration:
        label_probs = softmax_in_place(logits * np.float32(SCALES[index]) + log_priors)[places]
        losses = -np.log(np.outer(1 - noises, label_probs) + np.outer(noises, at_random)).mean(axis=1)
        return Calibration(loss=float(losses.min()), scale=float(SCALES[index]), noise=float(noises[losses.argmin()]))

    def stops_falling(index: int) -> bool:
        return at_scale(index + 1).loss >= at_scale(index).loss

    # The loss falls and then rises. Where it is flat, the softer model is taken.
    return at_scale(bisect_left(range(len(SCALES) - 1), True, key=stops_falling))
