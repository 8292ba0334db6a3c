"""What `CleanLearning` does to a confident joint, and to a noise matrix that the user gives."""

import numpy as np
from numpy.typing import ArrayLike

from .._errors import InputError
from .._reduce.counts import ratio
from .latent import as_prior

_LEAST_UNSUPPORTED_GROWTH = 4  # a class that the joint enlarges by no more than this factor is left alone


def without_unsupported_classes(joint: np.ndarray) -> np.ndarray:
    """Return the joint without the rows that it counts into a small class which the model cannot recognise.

    Such a class's threshold is near zero, so the joint counts many times its size into it, and sound rows would be
    dropped. Those rows go back on the diagonal.
    """
    kept = joint.diagonal()
    is_unsupported = joint.sum(axis=0) > kept * np.maximum(np.sqrt(kept), _LEAST_UNSUPPORTED_GROWTH)
    moved = joint * (is_unsupported & ~np.eye(len(joint), dtype=bool))
    return joint - moved + np.diag(moved.sum(axis=1))


def trust_label(joint: np.ndarray, label: object, names: list[object]) -> None:
    """Move all counts of a label onto the diagonal, in place, so that none of its rows is taken for an error."""
    if label not in names:
        raise InputError(f"pulearning={label!r} is not one of the labels {names}.")
    column = names.index(label)
    n_rows = joint[column].sum()
    joint[column] = 0
    joint[column, column] = n_rows


def complete_matrices(
    noise_matrix: ArrayLike | None, inverse_noise_matrix: ArrayLike | None, label_shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return what `count.estimate_latent` does, from one or both of the user's matrices. Bayes' rule gives the rest."""
    noise = _checked(noise_matrix, len(label_shares))
    inverse = _checked(inverse_noise_matrix, len(label_shares))
    if noise is None:
        assert inverse is not None
        joint = inverse.T * label_shares[:, np.newaxis]
        noise = ratio(joint, joint.sum(axis=0))
    else:
        joint = noise * as_prior(np.linalg.solve(noise, label_shares))
    if inverse is None:
        inverse = ratio(joint.T, joint.sum(axis=1))
    return joint.sum(axis=0), noise, inverse


def _checked(matrix: ArrayLike | None, n_classes: int) -> np.ndarray | None:
    """Return a copy of a noise matrix, if there is one. Refuse one under which labels are no better than chance."""
    if matrix is None:
        return None
    if np.shape(matrix) != (n_classes, n_classes) or not np.trace(matrix) > 1:
        raise InputError(f"A noise matrix must be {n_classes} x {n_classes}, with a trace above 1.")
    return np.array(matrix, np.float64)
