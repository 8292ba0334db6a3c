"""The joint of multi-label data: a 2 x 2 table for each tag."""

import numpy as np

from .._errors import InputError
from .counts import Counts, ratio


class TagCounts(Counts):
    """Held as one table over two classes a tag. What users get has a first axis for the tag: 0 is absent, 1 present."""

    @classmethod
    def of(cls, counts: Counts) -> TagCounts:
        return cls(counts.diagonal, counts.labels, counts.columns, counts.cells)

    @classmethod
    def from_tables(cls, tables: object, n_tags: int | None = None) -> TagCounts:
        tables = np.asarray(tables)
        if tables.shape != (n_tags or len(tables), 2, 2) or tables.dtype.kind not in "iuf":
            raise InputError(f"confident_joint must be {n_tags or 'K'} x 2 x 2 counts. It has shape {tables.shape}.")
        if not ((tables >= 0) & (tables % 1 == 0)).all():
            raise InputError("confident_joint must hold whole, non-negative counts.")
        by_class, classes = tables.reshape(-1, 2).astype(np.int64), np.arange(2 * len(tables))
        labels = np.flatnonzero(by_class[classes, 1 - classes % 2])
        return cls(by_class[classes, classes % 2], labels, labels ^ 1, by_class[labels, 1 - labels % 2])

    def by_class(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, 2)

    def dense(self, totals: np.ndarray | np.number | None = None) -> np.ndarray:
        errors = self.given_sizes - self.diagonal
        tables = np.stack([self.diagonal[::2], errors[::2], errors[1::2], self.diagonal[1::2]], axis=1).reshape(
            -1, 2, 2
        )
        return tables if totals is None else ratio(tables, np.broadcast_to(totals, errors.shape).reshape(-1, 1, 2))

    @property
    def totals(self) -> np.ndarray:
        return self.by_class(self.given_sizes).sum(axis=1).repeat(2)

    def conditional(self) -> np.ndarray:
        return self.dense(self.true_sizes) + np.eye(2) * (self.true_sizes == 0).reshape(-1, 1, 2)

    def excess_agreement(self) -> tuple[float, float]:
        """Pooled over the tags, as in the Cochran-Mantel-Haenszel test."""
        given, true, total = (
            each[1::2].astype(np.float64) for each in (self.given_sizes, self.true_sizes, self.totals)
        )
        expected = ratio(given * true, total)
        room = float((np.minimum(given, true) - expected).sum())
        variance = float(ratio(expected * (total - given) * (total - true), total**2).sum())
        if room < 1e-12 or variance <= 0:
            return 0.0, np.inf
        return float((self.diagonal[1::2] - expected).sum()) / room, variance**0.5 / room
