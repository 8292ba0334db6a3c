"""The prior of the true classes and the two noise matrices, with cleanlab's clipping and its fixed-point iteration."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from .._errors import require_choice
from .._reduce.counts import Counts

PyMethod = Literal["cnt", "eqn", "marginal", "marginal_ps"]
_LEAST_DIVISOR = 1e-100
_HIGHEST_NOISE_RATE = 0.9999
_NOISE_UPDATES = 3
_PRIOR_UPDATES = 5  # before each update of the noise matrix


class _Rates(NamedTuple):
    """A value for each cell of a sparse joint."""

    diagonal: np.ndarray
    cells: np.ndarray


def as_prior(weights: np.ndarray, least: float = 1e-6) -> np.ndarray:
    """Clip the weights to [least, 1], and scale them to sum to 1."""
    weights = np.minimum(np.maximum(weights, least), 1.0)
    return weights / weights.sum()


class LatentEstimates:
    """P(true), P(given | true) and P(true | given), from a confident joint. Both matrices are as sparse as it is.

    An argument named `condition` has the class that each off-diagonal cell is conditioned on: its true class in the
    noise matrix, and its given label in the inverse.
    """

    def __init__(self, counts: Counts, class_sizes: np.ndarray, py_method: PyMethod, converge: bool) -> None:
        require_choice("py_method", py_method, get_args(PyMethod))
        self._counts = counts
        self._label_shares = class_sizes / class_sizes.sum()
        joint = _Rates(counts.diagonal, counts.cells)
        self._noise = self._normalized(joint, counts.columns)
        self._inverse = self._normalized(joint, counts.labels)
        self._prior = self._first_prior(py_method)
        self._clip_matrices()
        if converge:
            self._converge()

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The prior and the two dense matrices, as `count.estimate_latent` returns them. Columns sum to 1."""
        return self._prior, self._dense(self._noise), self._dense(self._inverse).T

    def _first_prior(self, py_method: PyMethod) -> np.ndarray:
        counts = self._counts
        shares = self._label_shares
        if py_method == "cnt":
            return self._prior_from_diagonals()
        if py_method == "eqn":
            return as_prior(np.linalg.solve(self._dense(self._noise), shares))
        if py_method == "marginal":
            sizes = counts.diagonal + counts.sum_by_class(counts.columns, counts.cells)
            return as_prior(sizes / sizes.sum())
        from_other_labels = counts.sum_by_class(counts.columns, self._inverse.cells * shares[counts.labels])
        return as_prior(self._inverse.diagonal * shares + from_other_labels)

    def _prior_from_diagonals(self) -> np.ndarray:
        return as_prior(self._inverse.diagonal / np.maximum(self._noise.diagonal, _LEAST_DIVISOR) * self._label_shares)

    def _converge(self) -> None:
        """Derive each of the three estimates from the others, in turn."""
        given = self._counts.labels
        true = self._counts.columns
        for _ in range(_NOISE_UPDATES):
            for _ in range(_PRIOR_UPDATES):
                self._inverse = self._reversed(self._noise, true, given, prior=self._prior, evidence=self._label_shares)
                self._prior = self._prior_from_diagonals()
            self._noise = self._reversed(self._inverse, given, true, prior=self._label_shares, evidence=self._prior)
        self._prior = as_prior(self._prior, least=1e-5)
        self._clip_matrices()

    def _reversed(
        self, rates: _Rates, condition: np.ndarray, outcome: np.ndarray, *, prior: np.ndarray, evidence: np.ndarray
    ) -> _Rates:
        """Turn P(outcome | condition) into P(condition | outcome), by Bayes' rule."""
        evidence = np.maximum(evidence, _LEAST_DIVISOR)
        diagonal = rates.diagonal * prior / evidence
        cells = rates.cells * prior[condition] / evidence[outcome]
        return self._clipped(_Rates(diagonal, cells), outcome)

    def _clip_matrices(self) -> None:
        self._noise = self._clipped(self._noise, self._counts.columns)
        self._inverse = self._clipped(self._inverse, self._counts.labels)

    def _clipped(self, rates: _Rates, condition: np.ndarray) -> _Rates:
        """Keep the rates off the diagonal below 1, and normalise again."""
        return self._normalized(_Rates(rates.diagonal, np.minimum(rates.cells, _HIGHEST_NOISE_RATE)), condition)

    def _normalized(self, rates: _Rates, condition: np.ndarray) -> _Rates:
        """Scale the rates so that those with the same condition sum to 1."""
        totals = np.maximum(rates.diagonal + self._counts.sum_by_class(condition, rates.cells), _LEAST_DIVISOR)
        return _Rates(rates.diagonal / totals, rates.cells / totals[condition])

    def _dense(self, rates: _Rates) -> np.ndarray:
        return Counts(rates.diagonal, self._counts.labels, self._counts.columns, rates.cells).dense()
