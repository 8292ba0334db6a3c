"""The result of an audit."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..passes.counts import Counts
from . import storage, summary, tables
from .flags import Flags, write_parquet
from .location import Location, SavedFile


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The flags, and the noise estimates behind them. Matrices are indexed [given, true]."""

    settings: dict[str, Any]
    class_names: list[Any] | None
    thresholds: np.ndarray
    n_rows: int
    n_unlabelled: int
    n_skipped: int
    counts: Counts
    flags: Flags
    n_disagreeing: int | None  # rows whose argmax is not their label; format 1 did not keep it
    columns: dict[str, list[str]]  # the table columns that were read, by role

    @property
    def n_classes(self) -> int:
        return len(self.thresholds)

    @property
    def n_issues(self) -> int:
        return self.flags.n_issues

    @property
    def mask(self) -> Any:
        """True for each row that is probably mislabelled."""
        return self.flags.mask

    @property
    def issues(self) -> Any:
        """The flagged rows, worst first."""
        return self.flags.issues

    @cached_property
    def classes(self) -> pa.Table:
        """A row for each class, in column order."""
        return tables.class_table(
            self.counts, self.thresholds, self.flags.class_issues, tables.Labels(self.class_names)
        )

    @cached_property
    def class_pairs(self) -> pa.Table:
        """The joint's non-zero off-diagonal cells, largest first."""
        return tables.pair_table(self.counts, tables.Labels(self.class_names))

    @property
    def class_weights(self) -> np.ndarray:
        """The weight of each class when retraining without the flagged rows."""
        return self.counts.class_weights

    @property
    def confident_joint(self) -> np.ndarray:
        return self.counts.dense()

    @property
    def joint(self) -> np.ndarray:
        return self.counts.dense(self.counts.given_sizes.sum())

    @property
    def prior(self) -> np.ndarray:
        """P(true)."""
        return self.counts.true_sizes / self.counts.given_sizes.sum()

    @property
    def noise_matrix(self) -> np.ndarray:
        """P(given | true). Each column sums to 1."""
        return self.counts.conditional()

    @property
    def inverse_noise_matrix(self) -> np.ndarray:
        """P(true | given), indexed [true, given]. Each column sums to 1."""
        return self.counts.transposed.conditional()

    @property
    def summary(self) -> dict[str, Any]:
        """Settings and counts, as plain values."""
        return summary.as_dict(self)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str | None:
        try:
            from ..report.page import compact
        except ImportError:
            return None
        return compact(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the result to a folder or URL that is new, empty, or holds an earlier result. `load` reads it."""

        def write(staging: Location) -> list[SavedFile]:
            return [
                *self.flags.write(staging),
                write_parquet(staging, storage.CLASSES_FILE, [self.classes]),
                write_parquet(staging, storage.PAIRS_FILE, [self.class_pairs]),
            ]

        storage.save(Location.of(folder), write, self.summary | {"examples": self.flags.examples})

    def report(self, path: str | os.PathLike[str], images: str | os.PathLike[str] | None = None) -> None:
        """Writes one self-contained HTML file. With `images`, ids are paths of pictures under that folder."""
        from ..report.page import write

        write(self, Location.of(path), None if images is None else Path(images).expanduser())
