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
    start: Linear, sample: Sample, classes: Discriminants, variances: np.ndarray, shrinkage: float, noise: float
) -> Linear:
    """The mean of the models after each step. All folds step at once, and none learns from its own rows."""
    n_axes, n_classes = start.weights.shape[1:]
    weights = start.weights.transpose(1, 0, 2).reshape(n_axes, -1).copy()
    biases = start.biases + classes.log_priors
    preconditioner = (1 / (variances + shrinkage)).astype(np.float32)
    # One row moves its own logit by 1 at most, and a batch moves a large class by no more than Newton's step would.
    steps = np.minimum(1 / (variances @ preconditioner + 1), 1 / (BATCH_ROWS * classes.priors)).astype(np.float32)
    at_random = (noise / (1 - noise) * classes.priors.T).astype(np.float32)

    batches = range(0, len(sample.rows), BATCH_ROWS)
    weight_sums, bias_sums = np.zeros_like(weights), np.zeros_like(biases)
    for first in batches:
        rows, labels, folds = (each[first : first + BATCH_ROWS] for each in (sample.rows, sample.labels, sample.folds))
        places, logits = np.arange(len(rows)), (rows @ weights).reshape(len(rows), N_FOLDS, n_classes)
        logits += biases
        errors = softmax_in_place(logits)
        label_probs = errors[places, :, labels]
        trust = label_probs / (label_probs + at_random[labels])  # that the label was not drawn at random
        trust[places, folds] = 0
        errors[places, :, labels] -= 1
        errors *= trust[..., None]
        errors *= steps
        weights -= (rows * preconditioner).T @ errors.reshape(len(rows), -1)
        biases -= errors.sum(axis=0)
        weight_sums += weights
        bias_sums += biases
    weights = weight_sums.reshape(n_axes, N_FOLDS, n_classes).transpose(1, 0, 2) / np.float32(len(batches))
    return Linear(np.ascontiguousarray(weights), bias_sums / np.float32(len(batches)) - classes.log_priors)
