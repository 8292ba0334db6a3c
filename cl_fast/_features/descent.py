"""Moves the discriminants toward logistic regression, by one pass of preconditioned gradient steps over the sample.

A second pass raises the likelihood a little more, but by learning the wrong labels, so that fewer of them are found.
"""

import numpy as np

from .calibration import softmax_in_place
from .discriminants import Discriminants, Linear
from .folds import N_FOLDS
from .moments import Sample

BATCH_ROWS = 400


def descended(
    start: Linear, sample: Sample, discriminants: Discriminants, variances: np.ndarray, shrinkage: float, noise: float
) -> Linear:
    """Return the mean of the models after each step. All folds step at once, and none learns from its own rows.

    `variances` are those of the axes, and `noise` is the share of labels that are taken to be drawn at random.
    """
    n_axes, n_classes = start.weights.shape[1:]
    weights = start.weights.transpose(1, 0, 2).reshape(n_axes, -1).copy()  # the folds side by side, for one product
    biases = start.biases + discriminants.log_priors
    preconditioner = (1 / (variances + shrinkage)).astype(np.float32)
    # One row moves its own logit by 1 at most, and a batch moves a large class by no more than Newton's step would.
    row_limit = 1 / (variances @ preconditioner + 1)
    batch_limits = 1 / (BATCH_ROWS * discriminants.priors)
    steps = np.minimum(row_limit, batch_limits).astype(np.float32)
    at_random = (noise / (1 - noise) * discriminants.priors.T).astype(np.float32)

    batches = range(0, len(sample.rows), BATCH_ROWS)
    weight_sums = np.zeros_like(weights)
    bias_sums = np.zeros_like(biases)
    for first in batches:
        batch = slice(first, first + BATCH_ROWS)
        rows = sample.rows[batch]
        labels = sample.labels[batch]
        places = np.arange(len(rows))
        logits = (rows @ weights).reshape(len(rows), N_FOLDS, n_classes)
        logits += biases
        errors = softmax_in_place(logits)
        label_probs = errors[places, :, labels]
        trust = label_probs / (label_probs + at_random[labels])  # that the label was not drawn at random
        trust[places, sample.folds[batch]] = 0
        errors[places, :, labels] -= 1
        errors *= trust[..., None]
        errors *= steps
        weights -= (rows * preconditioner).T @ errors.reshape(len(rows), -1)
        biases -= errors.sum(axis=0)
        weight_sums += weights
        bias_sums += biases
    n_steps = np.float32(len(batches))
    mean_weights = weight_sums.reshape(n_axes, N_FOLDS, n_classes).transpose(1, 0, 2) / n_steps
    return Linear(np.ascontiguousarray(mean_weights), bias_sums / n_steps - discriminants.log_priors)
