"""The result of an audit, as users see it."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from . import _report
from ._options import PathLike
from ._pipeline import Settings
from ._read.description import Overview
from ._reduce.joint import Joint
from ._results import outputs, storage, summary
from ._results.findings import Findings
from ._results.flags import Flags
from ._results.loading import read_findings
from ._results.location import Location, SavedFile
from ._results.writing import write_parquet


class Result(Findings):
    """The flags, and the noise estimates behind them. Matrices are indexed [given, true].

    `mask`, `issues` and `scores` are NumPy arrays and a pyarrow Table, or on a cluster the engine's own collections.
    """

    @classmethod
    def of(cls, overview: Overview, settings: Settings, joint: Joint, flags: Flags) -> Self:
        return cls(
            settings=settings.plain,
            class_names=overview.names,
            thresholds=joint.thresholds,
            n_rows=joint.n_rows,
            n_unlabelled=joint.n_unlabelled,
            n_skipped=joint.n_skipped,
            n_disagreeing=joint.n_suspects,
            n_features=overview.n_features,
            columns=overview.columns,
            counts=joint.calibrated,
            flags=flags,
        )

    @property
    def mask(self) -> Any:
        """True for each row that is probably mislabelled."""
        return self.flags.mask

    @property
    def issues(self) -> Any:
        """The flagged rows, worst first."""
        return self.flags.issues

    @property
    def scores(self) -> Any:
        """With `scores=True`, the score of every row. Lower is worse, and a row that was left out has NaN."""
        return self.flags.scores

    @cached_property
    def classes(self) -> pa.Table:
        """A row for each class, in column order."""
        return outputs.class_table(
            self.counts, self.thresholds, self.flags.highlights.class_issues, outputs.Labels(self.class_names)
        )

    @cached_property
    def class_pairs(self) -> pa.Table:
        """The joint's non-zero off-diagonal cells, largest first."""
        return outputs.pair_table(self.counts, outputs.Labels(self.class_names))

    @property
    def class_weights(self) -> np.ndarray:
        """The weight of each class when retraining without the flagged rows."""
        return self.counts.class_weights

    @property
    def confident_joint(self) -> np.ndarray:
        """The calibrated counts."""
        return self.counts.dense()

    @property
    def joint(self) -> np.ndarray:
        """P(given, true)."""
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
            return _report.page.compact(self)
        except ImportError:
            return None

    def save(self, folder: PathLike) -> None:
        """Writes the result to a folder or URL that is new, empty, or holds an earlier result. `load` reads it."""

        def write(staging: Location) -> list[SavedFile]:
            return [
                *self.flags.write(staging),
                write_parquet(staging, storage.CLASSES_FILE, [self.classes]),
                write_parquet(staging, storage.PAIRS_FILE, [self.class_pairs]),
            ]

        storage.save(Location.of(folder), write, self.summary | {"examples": self.flags.highlights.examples})

    def report(self, path: PathLike, images: PathLike | None = None) -> None:
        """Writes one self-contained HTML file. With `images`, ids are paths of pictures under that folder."""
        _report.page.write(self, Location.of(path), images)


def load(folder: PathLike) -> Result:
    """The result that `Result.save` or `cl-fast audit --out` wrote, in a folder or at a URL."""
    return Result(**vars(read_findings(Location.of(folder))))
