"""The true-class prior and the two noise matrices, with the reference's clipping and its fixed-point iteration."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from .._errors import require_choice
from .._reduce.counts import Counts

PyMethod = Literal["cnt", "eqn", "marginal", "marginal_ps"]
_TINY, _MOST_NOISE = 1e-100, 0.9999


class Rates(NamedTuple):
    """A conditional distribution, on the cells of a joint."""

    diagonal: np.ndarray
    cells: np.ndarray


def as_prior(weights: np.ndarray, least: float = 1e-6) -> np.ndarray:
    weights = np.minimum(np.maximum(weights, least), 1.0)
    return weights / weights.sum()


class Latent:
    def __init__(self, counts: Counts, class_sizes: np.ndarray, py_method: str, converge: bool) -> None:
        require_choice("py_method", py_method, get_args(PyMethod))
        self._counts, self._given = counts, class_sizes / class_sizes.sum()
        joint = Rates(counts.diagonal, counts.cells)
        noise, inverse = self._normalized(joint, counts.columns), self._normalized(joint, counts.labels)
        self.prior = self._first_prior(py_method, noise, inverse)
        self._noise, self._inverse = self._clipped(noise, counts.columns), self._clipped(inverse, counts.labels)
        if converge:
            self._converge()

    def _normalized(self, rates: Rates, by: np.ndarray) -> Rates:
        totals = np.maximum(rates.diagonal + self._counts.sum_by_class(by, rates.cells), _TINY)
        return Rates(rates.diagonal / totals, rates.cells / totals[by])

    def _clipped(self, rates: Rates, by: np.ndarray) -> Rates:
        return self._normalized(Rates(rates.diagonal, np.minimum(rates.cells, _MOST_NOISE)), by)

    def _bayes(
        self, rates: Rates, prior: np.ndarray, by: np.ndarray, evidence: np.ndarray, new_by: np.ndarray
    ) -> Rates:
        evidence = np.maximum(evidence, _TINY)
        return self._clipped(
            Rates(rates.diagonal * prior / evidence, rates.cells * prior[by] / evidence[new_by]), new_by
        )

    def _prior_from_diagonals(self, noise: Rates, inverse: Rates) -> np.ndarray:
        return as_prior(inverse.diagonal / np.maximum(noise.diagonal, _TINY) * self._given)

    def _first_prior(self, method: str, noise: Rates, inverse: Rates) -> np.ndarray:
        counts, given = self._counts, self._given
        if method == "cnt":
            return self._prior_from_diagonals(noise, inverse)
        if method == "eqn":
            return as_prior(np.linalg.solve(self._dense(noise), given))
        if method == "marginal":
            sizes = counts.diagonal + counts.sum_by_class(counts.columns, counts.cells)
            return as_prior(sizes / sizes.sum())
        return as_prior(
            inverse.diagonal * given + counts.sum_by_class(counts.columns, inverse.cells * given[counts.labels])
        )

    def _converge(self) -> None:
        labels, columns = self._counts.labels, self._counts.columns
        for _ in range(3):
            for _ in range(5):
                self._inverse = self._bayes(self._noise, self.prior, columns, self._given, labels)
                self.prior = self._prior_from_diagonals(self._noise, self._inverse)
            self._noise = self._bayes(self._inverse, self._given, labels, self.prior, columns)
        self.prior = as_prior(self.prior, 1e-5)
        self._noise, self._inverse = self._clipped(self._noise, columns), self._clipped(self._inverse, labels)

    def _dense(self, rates: Rates) -> np.ndarray:
        return Counts(rates.diagonal, self._counts.labels, self._counts.columns, rates.cells).dense()

    @property
    def matrices(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """P(true), P(given | true) and P(true | given); columns sum to 1."""
        return self.prior, self._dense(self._noise), self._dense(self._inverse).T
