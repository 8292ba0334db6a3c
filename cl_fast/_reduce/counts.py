"""A K x K table of counts, held sparsely, and the algebra on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._errors import InputError
from .._kernels import calibration

LARGEST_WEIGHT = 1000.0  # of a class, to make up for its rows that were flagged
PRIOR_CLEAN_ROWS = 5  # added to each class when ranking by error rate, so that tiny ones do not lead by chance


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Return `top / bottom`, and 0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def merge_cells(keys: list[np.ndarray], cells: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys and counts of the sum of sparse tables, each of which has its keys in order."""
    joined = np.concatenate(keys)
    order = joined.argsort(kind="stable")
    firsts = np.flatnonzero(np.diff(joined[order], prepend=-1))
    return joined[order[firsts]], np.add.reduceat(np.concatenate(cells)[order], firsts)


def supported_weights(kept_shares: np.ndarray, kept_rows: np.ndarray) -> np.ndarray:
    """Return 1 / share for each class, but at most the square root of the rows that are to carry the weight.

    A few rows show neither what share of their class they are, nor what the class is like.
    """
    most = np.clip(np.sqrt(kept_rows), 1, LARGEST_WEIGHT)
    return np.minimum(1 / np.maximum(kept_shares, 1 / LARGEST_WEIGHT), most)


@dataclass(frozen=True, eq=False)
class Counts:
    """A table of counts, indexed [given, true]: the diagonal, and the other non-zero cells in row-major order."""

    diagonal: np.ndarray
    labels: np.ndarray  # of each off-diagonal cell: its given class,
    columns: np.ndarray  # its true class,
    cells: np.ndarray  # and its count

    @classmethod
    def from_dense(cls, matrix: object, n_classes: int | None = None, whole: bool = True) -> Counts:
        """Return the counts of a user's K x K matrix. Refuse negative ones, and with `whole` also fractions."""
        matrix = np.asarray(matrix)
        if not n_classes:
            n_classes = len(matrix) if matrix.ndim else 0
        if matrix.shape != (n_classes, n_classes) or matrix.dtype.kind not in "iuf":
            raise InputError(f"confident_joint must be {n_classes} x {n_classes} counts. It has shape {matrix.shape}.")
        places = np.flatnonzero(matrix != 0)
        off_diagonal = places[places % (n_classes + 1) != 0]
        labels, columns = np.divmod(off_diagonal, n_classes)
        values = np.concatenate([matrix.diagonal(), matrix[labels, columns]])
        in_range = ((values >= 0) & (values < 2.0**53)).all()
        if not in_range or (whole and (values != np.floor(values)).any()):
            raise InputError(
                "confident_joint must hold whole, non-negative counts. Multiply a joint by the rows and round."
            )
        values = values.astype(np.int64 if whole else np.float64)
        return cls(values[:n_classes], labels, columns, values[n_classes:])

    def dense(self, totals: np.ndarray | np.number | None = None) -> np.ndarray:
        """Return the K x K matrix, divided by `totals` if given: one total, or one for each column."""
        diagonal = self.diagonal
        cells = self.cells
        if totals is not None:
            totals = np.broadcast_to(totals, diagonal.shape)
            diagonal = ratio(diagonal, totals)
            cells = ratio(cells, totals[self.columns])
        matrix = np.diag(diagonal)
        matrix[self.labels, self.columns] = cells
        return matrix

    def by_class(self, values: np.ndarray) -> np.ndarray:
        """Return an array with a value for each class, in the shape that users get."""
        return values

    @property
    def totals(self) -> np.ndarray:
        """The number of rows of which a class's counts are shares."""
        return self.given_sizes.sum(keepdims=True)

    def conditional(self) -> np.ndarray:
        """Return the matrix with each column as a distribution. That of a class with no count is 1 on the diagonal."""
        matrix = self.dense(self.true_sizes)
        empty = np.flatnonzero(self.true_sizes == 0)
        matrix[empty, empty] = 1
        return matrix

    @property
    def transposed(self) -> Counts:
        """The same counts, indexed [true, given]."""
        order = self.columns.argsort(kind="stable")
        return replace(self, labels=self.columns[order], columns=self.labels[order], cells=self.cells[order])

    def at(self, labels: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the counts of these off-diagonal cells."""
        n_classes = len(self.diagonal)
        keys = np.append(self.labels * n_classes + self.columns, n_classes**2)  # so that every search lands on a key
        wanted = labels * n_classes + columns
        places = keys.searchsorted(wanted)
        return np.append(self.cells, 0)[places] * (keys[places] == wanted)

    @cached_property
    def largest_cells(self) -> np.ndarray:
        """The places of the off-diagonal cells, the largest count first."""
        return (-self.cells).argsort(kind="stable")

    @cached_property
    def noisiest_classes(self) -> np.ndarray:
        """The classes that have errors, the highest rate first."""
        errors = self.given_sizes - self.diagonal
        rates = errors / (self.given_sizes + PRIOR_CLEAN_ROWS)
        return (-rates).argsort(kind="stable")[: np.count_nonzero(errors)]

    @cached_property
    def starts(self) -> np.ndarray:
        """Where the cells of each given class start, and where the last ones end."""
        return self.labels.searchsorted(np.arange(len(self.diagonal) + 1))

    def sum_by_class(self, classes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the sum of the values that belong to each class, as floats."""
        return np.bincount(classes, values, len(self.diagonal))  # exact: the row limit is far below 2**53

    @cached_property
    def given_sizes(self) -> np.ndarray:
        """The sum of each row: how many have each label."""
        return self.diagonal + self.sum_by_class(self.labels, self.cells).astype(np.int64)

    @cached_property
    def true_sizes(self) -> np.ndarray:
        """The sum of each column: how many belong to each class."""
        return self.diagonal + self.sum_by_class(self.columns, self.cells).astype(np.int64)

    def scaled(self, targets: np.ndarray, n_threads: int = 1) -> Counts:
        """Return the counts with each row scaled to sum to its target, and rounded by largest remainder."""
        diagonal = self.diagonal.copy()
        cells = self.cells.copy()
        scratch = np.empty_like(cells)
        calibration.apportion.across(n_threads, diagonal, self.starts, cells, targets.astype(np.int64), scratch)
        if cells.all():
            return Counts(diagonal, self.labels, self.columns, cells)
        kept = cells > 0
        return Counts(diagonal, self.labels[kept], self.columns[kept], cells[kept])

    @property
    def class_weights(self) -> np.ndarray:
        """The weight of each class i: 1 / P(given = i | true = i), or 1 if no row has it or belongs to it."""
        weights = supported_weights(ratio(self.diagonal, self.true_sizes), self.diagonal)
        return np.where((self.true_sizes > 0) & (self.given_sizes > 0), weights, 1.0)

    def _removable(self, sizes: np.ndarray, keep: int) -> np.ndarray:
        """Return how much of each off-diagonal cell may be flagged, if each class is to keep `keep` rows."""
        shares = np.empty(len(self.cells))
        calibration.removable(self.diagonal, self.starts, self.cells, sizes, keep, shares)
        return shares

    def cell_quotas(self, sizes: np.ndarray, keep: int, fraction: float) -> np.ndarray:
        """Return how many rows to flag in each off-diagonal cell: a `fraction` of those that may be flagged."""
        return (self._removable(sizes, keep) * fraction).astype(np.int64)

    def class_quotas(self, sizes: np.ndarray, keep: int, fraction: float) -> np.ndarray:
        """Return how many rows to flag in each class: a `fraction` of those that may be flagged."""
        kept = np.maximum(self.diagonal, keep)
        if fraction < 1:
            shares = self._removable(sizes, keep)
            spared = shares - shares * fraction
            sums = self.sum_by_class(self.labels, spared)
            # Next to a whole number the order of summing decides, and the reference sums the dense row.
            for label in np.flatnonzero((np.abs(sums - sums.round()) < 1e-6) & (sums > 0)):
                inside = slice(self.starts[label], self.starts[label + 1])
                row = np.zeros(len(sizes))
                row[self.columns[inside]] = spared[inside]
                sums[label] = row.sum()
            kept = (kept + sums).astype(np.int64)
        return np.maximum(sizes - kept, 0) * (sizes > max(keep, 1))

    def excess_agreement(self) -> tuple[float, float]:
        """Return how far agreement is from chance (0) toward perfect (1), and its standard error for shuffled rows."""
        total = float(self.given_sizes.sum())
        given = self.given_sizes / max(total, 1)
        true = self.true_sizes / max(total, 1)
        chance = float((given * true).sum())
        room = float(np.minimum(given, true).sum()) - chance
        variance = chance + chance**2 - float((given * true * (given + true)).sum())
        if room < 1e-12 or variance <= 0:
            return 0.0, np.inf
        excess = (self.diagonal.sum() / total - chance) / room
        standard_error = (variance / total) ** 0.5 / room
        return excess, standard_error
