"""The joint of multi-label data: a 2 x 2 table for each tag."""

import numpy as np

from .._errors import InputError
from .counts import Counts, ratio


class TagCounts(Counts):
    """Counts in one table with two classes for each tag: 2j where tag j is absent, and 2j + 1 where it is present.

    The arrays that users get have a first axis for the tag, and then 0 for absent and 1 for present.
    """

    @classmethod
    def of(cls, counts: Counts) -> TagCounts:
        """Return the same counts, read as those of tags."""
        return cls(counts.diagonal, counts.labels, counts.columns, counts.cells)

    @classmethod
    def from_tables(cls, tables: object, n_tags: int | None = None) -> TagCounts:
        """Return the counts in a user's 2 x 2 table for each tag. Refuse anything else."""
        tables = np.asarray(tables)
        if tables.shape != (n_tags or len(tables), 2, 2) or tables.dtype.kind not in "iuf":
            raise InputError(f"confident_joint must be {n_tags or 'K'} x 2 x 2 counts. It has shape {tables.shape}.")
        if not ((tables >= 0) & (tables % 1 == 0)).all():
            raise InputError("confident_joint must hold whole, non-negative counts.")
        by_class = tables.reshape(-1, 2).astype(np.int64)
        classes = np.arange(len(by_class))
        errors = by_class[classes, 1 - classes % 2]
        labels = np.flatnonzero(errors)
        columns = labels ^ 1  # the other class of the same tag
        return cls(diagonal=by_class[classes, classes % 2], labels=labels, columns=columns, cells=errors[labels])

    def by_class(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, 2)

    def dense(self, totals: np.ndarray | np.number | None = None) -> np.ndarray:
        """Return a 2 x 2 table for each tag; divided, if they are given, by one total or by one for each column."""
        errors = self.given_sizes - self.diagonal
        cells = [self.diagonal[::2], errors[::2], errors[1::2], self.diagonal[1::2]]
        tables = np.stack(cells, axis=1).reshape(-1, 2, 2)
        if totals is None:
            return tables
        return ratio(tables, np.broadcast_to(totals, errors.shape).reshape(-1, 1, 2))

    @property
    def totals(self) -> np.ndarray:
        """For each class, the number of rows that say whether they have its tag."""
        return self.by_class(self.given_sizes).sum(axis=1).repeat(2)

    def conditional(self) -> np.ndarray:
        return self.dense(self.true_sizes) + np.eye(2) * (self.true_sizes == 0).reshape(-1, 1, 2)

    def excess_agreement(self) -> tuple[float, float]:
        """Return how far agreement is from chance (0) toward perfect (1), and its standard error.

        Both are pooled over the tags, as in the Cochran-Mantel-Haenszel test.
        """
        given = self.given_sizes[1::2].astype(np.float64)
        true = self.true_sizes[1::2].astype(np.float64)
        total = self.totals[1::2].astype(np.float64)
        expected = ratio(given * true, total)
        room = float((np.minimum(given, true) - expected).sum())
        variance = float(ratio(expected * (total - given) * (total - true), total**2).sum())
        if room < 1e-12 or variance <= 0:
            return 0.0, np.inf
        excess = float((self.diagonal[1::2] - expected).sum())
        return excess / room, variance**0.5 / room
