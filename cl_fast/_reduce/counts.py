"""A K x K table of counts, held sparsely, and the algebra on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._errors import InputError
from .._kernels import calibration

LARGEST_WEIGHT = 1000.0


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, and 0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def merge_cells(keys: list[np.ndarray], cells: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The sum of sparse tables, each of which has its keys in order."""
    joined = np.concatenate(keys)
    order = joined.argsort(kind="stable")
    firsts = np.flatnonzero(np.diff(joined[order], prepend=-1))
    return joined[order[firsts]], np.add.reduceat(np.concatenate(cells)[order], firsts)


def supported_weights(kept_shares: np.ndarray, kept_rows: np.ndarray) -> np.ndarray:
    """1 / share, but at most the square root of the rows that are to carry the weight.

    A few rows show neither what share of their class they are, nor what the class is like.
    """
    most = np.clip(np.sqrt(kept_rows), 1, LARGEST_WEIGHT)
    return np.minimum(1 / np.maximum(kept_shares, 1 / LARGEST_WEIGHT), most)


@dataclass(frozen=True, eq=False)
class Counts:
    """Indexed [given, true]: the diagonal, and the other non-zero cells in row-major order."""

    diagonal: np.ndarray
    labels: np.ndarray
    columns: np.ndarray
    cells: np.ndarray

    @classmethod
    def from_dense(cls, matrix: object, n_classes: int | None = None, whole: bool = True) -> Counts:
        matrix = np.asarray(matrix)
        n_classes = n_classes or (len(matrix) if matrix.ndim else 0)
        if matrix.shape != (n_classes, n_classes) or matrix.dtype.kind not in "iuf":
            raise InputError(f"confident_joint must be {n_classes} x {n_classes} counts. It has shape {matrix.shape}.")
        places = np.flatnonzero(matrix != 0)
        labels, columns = np.divmod(places[places % (n_classes + 1) != 0], n_classes)
        values = np.concatenate([matrix.diagonal(), matrix[labels, columns]])
        if not ((values >= 0) & (values < 2.0**53) & ((values == np.floor(values)) | (not whole))).all():
            raise InputError(
                "confident_joint must hold whole, non-negative counts. Multiply a joint by the rows and round."
            )
        values = values.astype(np.int64 if whole else np.float64)
        return cls(values[:n_classes], labels, columns, values[n_classes:])

    def dense(self, totals: np.ndarray | np.number | None = None) -> np.ndarray:
        """The K x K matrix; divided, if they are given, by one total or by a total for each column."""
        diagonal, cells = self.diagonal, self.cells
        if totals is not None:
            totals = np.broadcast_to(totals, diagonal.shape)
            diagonal, cells = ratio(diagonal, totals), ratio(cells, totals[self.columns])
        matrix = np.diag(diagonal)
        matrix[self.labels, self.columns] = cells
        return matrix

    def by_class(self, values: np.ndarray) -> np.ndarray:
        """A value for each class, in the shape that users get."""
        return values

    @property
    def totals(self) -> np.ndarray:
        """What a class's counts are shares of."""
        return self.given_sizes.sum(keepdims=True)

    def conditional(self) -> np.ndarray:
        """Each column as a distribution. That of a class with no count is 1 on the diagonal."""
        matrix, empty = self.dense(self.true_sizes), np.flatnonzero(self.true_sizes == 0)
        matrix[empty, empty] = 1
        return matrix

    @property
    def transposed(self) -> Counts:
        order = self.columns.argsort(kind="stable")
        return replace(self, labels=self.columns[order], columns=self.labels[order], cells=self.cells[order])

    def at(self, labels: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The counts of these off-diagonal cells."""
        keys = np.append(self.labels * len(self.diagonal) + self.columns, len(self.diagonal) ** 2)
        wanted = labels * len(self.diagonal) + columns
        places = keys.searchsorted(wanted)
        return np.append(self.cells, 0)[places] * (keys[places] == wanted)

    @cached_property
    def largest_cells(self) -> np.ndarray:
        return (-self.cells).argsort(kind="stable")

    @cached_property
    def noisiest_classes(self) -> np.ndarray:
        """The classes with errors, by rate. A few more clean rows keep tiny classes from leading by chance."""
        errors = self.given_sizes - self.diagonal
        return (-errors / (self.given_sizes + 5)).argsort(kind="stable")[: np.count_nonzero(errors)]

    @cached_property
    def starts(self) -> np.ndarray:
        return self.labels.searchsorted(np.arange(len(self.diagonal) + 1))

    def sum_by_class(self, classes: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(classes, values, len(self.diagonal))  # exact: the row limit is far below 2**53

    @cached_property
    def given_sizes(self) -> np.ndarray:
        return self.diagonal + self.sum_by_class(self.labels, self.cells).astype(np.int64)

    @cached_property
    def true_sizes(self) -> np.ndarray:
        return self.diagonal + self.sum_by_class(self.columns, self.cells).astype(np.int64)

    def scaled(self, targets: np.ndarray, n_threads: int = 1) -> Counts:
        """Each row scaled to sum to its target, and rounded by largest remainder."""
        diagonal, cells = self.diagonal.copy(), self.cells.copy()
        calibration.apportion.across(
            n_threads, diagonal, self.starts, cells, targets.astype(np.int64), np.empty_like(cells)
        )
        if cells.all():
            return Counts(diagonal, self.labels, self.columns, cells)
        kept = cells > 0
        return Counts(diagonal, self.labels[kept], self.columns[kept], cells[kept])

    @property
    def class_weights(self) -> np.ndarray:
        """1 / P(given = i | true = i); 1 for a class that no row has or belongs to."""
        weights = supported_weights(ratio(self.diagonal, self.true_sizes), self.diagonal)
        return np.where((self.true_sizes > 0) & (self.given_sizes > 0), weights, 1.0)

    def _removable(self, sizes: np.ndarray, keep: int) -> np.ndarray:
        shares = np.empty(len(self.cells))
        calibration.removable(self.diagonal, self.starts, self.cells, sizes, keep, shares)
        return shares

    def cell_quotas(self, sizes: np.ndarray, keep: int, fraction: float) -> np.ndarray:
        return (self._removable(sizes, keep) * fraction).astype(np.int64)

    def class_quotas(self, sizes: np.ndarray, keep: int, fraction: float) -> np.ndarray:
        kept = np.maximum(self.diagonal, keep)
        if fraction < 1:
            shares = self._removable(sizes, keep)
            spared = shares - shares * fraction
            sums = self.sum_by_class(self.labels, spared)
            # Next to a whole number the order of summing decides, and the reference sums the dense row.
            for label in np.flatnonzero((np.abs(sums - sums.round()) < 1e-6) & (sums > 0)):
                row, inside = np.zeros(len(sizes)), slice(*self.starts[label : label + 2])
                row[self.columns[inside]] = spared[inside]
                sums[label] = row.sum()
            kept = (kept + sums).astype(np.int64)
        return np.maximum(sizes - kept, 0) * (sizes > max(keep, 1))

    def excess_agreement(self) -> tuple[float, float]:
        """How far agreement is from chance (0) toward perfect (1), and its standard error if rows were shuffled."""
        total = float(self.given_sizes.sum())
        given, true = self.given_sizes / max(total, 1), self.true_sizes / max(total, 1)
        chance = float((given * true).sum())
        room = float(np.minimum(given, true).sum()) - chance
        variance = chance + chance**2 - float((given * true * (given + true)).sum())
        if room < 1e-12 or variance <= 0:
            return 0.0, np.inf
        return (self.diagonal.sum() / total - chance) / room, (variance / total) ** 0.5 / room
