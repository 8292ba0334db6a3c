"""The result of an audit, as users see it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from .. import _report
from .._errors import InputError
from .._options import PathLike
from .._output import spreadsheet, tables
from .._output.base import Output
from .._output.group_tables import preview_table
from .._pipeline import Outcome, Settings
from .._read.description import Overview
from .._reduce.counts import ratio
from .._reduce.tag_counts import TagCounts
from .._review.decisions import DecisionFiles, read_decisions
from .._review.measurement import Measurement
from .._review.spot_check import SpotCheck
from .._review.verdicts import public_table, reviewed_rows, saved_table
from .._storage import saving
from .._storage.location import Location, SavedFile
from .._storage.writing import write_parquet
from . import summary
from .findings import Findings
from .loading import read_findings


class ImageViews(Sequence[Any]):
    """An array for each of some images that differ in size."""

    def __init__(self, flat: Any, images: list[tuple[slice, tuple[int, int]]]) -> None:
        self._flat, self._images = flat, images

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, image: int | slice) -> Any:
        if isinstance(image, slice):
            return ImageViews(self._flat, self._images[image])
        pixels, shape = self._images[image]
        return self._flat[pixels].reshape(shape)

    def __repr__(self) -> str:
        return f"<{len(self):,} arrays, one for each image>"


class Result(Findings):
    """The flags, and the noise estimates behind them. Matrices are indexed [given, true].

    `mask`, `issues` and `scores` are NumPy arrays and a pyarrow Table, or on a cluster the engine's own collections.
    """

    @classmethod
    def of(cls, overview: Overview, settings: Settings, outcome: Outcome, output: Output) -> Self:
        joint = outcome.joint
        counts = TagCounts.of(joint.calibrated) if overview.n_tags else joint.calibrated
        return cls(
            settings=settings.plain,
            class_names=overview.names,
            thresholds=counts.by_class(joint.thresholds),
            n_rows=overview.n_groups if overview.n_tags else joint.n_rows,
            n_unlabelled=joint.n_unlabelled,
            n_skipped=joint.n_skipped,
            n_disagreeing=joint.n_suspects,
            n_features=overview.n_features,
            input_notes=[*outcome.notes, *overview.model_notes],
            columns=overview.columns,
            forms=dict(overview.forms),
            counts=counts,
            output=output,
            task=overview.task,
            n_groups=overview.n_groups,
            group_shape=overview.group_shape,
            ranked_groups=outcome.groups,
            review=outcome.review,
        )

    @cached_property
    def _images(self) -> list[tuple[slice, tuple[int, int]]]:
        """Where each lies among the flat rows, and its shape."""
        shapes = self.groups.sort_by("group").select(["height", "width"]).to_pydict().values()
        ends = np.cumsum(np.prod(list(shapes), axis=0)).tolist()
        return [
            (slice(end - height * width, end), (height, width))
            for end, height, width in zip(ends, *shapes, strict=True)
        ]

    def _shaped(self, flat: Any) -> object:
        """As the labels were passed. Spark's scores stay a table."""
        if hasattr(flat, "schema"):
            return flat
        if self.group_shape:
            return flat.reshape(self.n_groups, *self.group_shape)
        return ImageViews(flat, self._images) if self.task == "segmentation" else flat

    @property
    def mask(self) -> Any:
        """True for each row, tag, token or pixel that is probably mislabelled."""
        return self._shaped(self.output.mask)

    @property
    def issues(self) -> Any:
        """The flagged rows, worst first."""
        return self.output.issues

    @property
    def scores(self) -> Any:
        """With `scores=True`, the score of every row. Lower is worse, and a row that was left out has NaN."""
        return self.output.scores if self.task == "multilabel" else self._shaped(self.output.scores)

    @property
    def groups(self) -> pa.Table:
        """The sentences or images, worst first."""
        if self.ranked_groups is None:
            raise InputError("Only tokens and pixels have groups. For a score for each row, audit with scores=True.")
        return self.ranked_groups

    def _sample(self) -> SpotCheck:
        if self.review.spot_check is None:
            raise InputError("This result has no spot check. Audit with spot_check=300, and review those rows.")
        return self.review.spot_check

    @property
    def spot_check(self) -> pa.Table:
        """The rows to review for `measure`, in the order in which to review them, with the columns of `issues`."""
        return self._sample().rows

    @property
    def verdicts(self) -> pa.Table:
        """Every verdict that the audit was given, with its `status` and its `current_row` in this data."""
        return public_table(self.review.matches)

    def measure(self, decisions: DecisionFiles | None = None) -> Measurement:
        """Measure the error rate, and the flags' precision and recall, from the verdicts on the spot check.

        From then on, the summary and the report show the measurement too, and `save` keeps it.

        Parameters
        ----------
        decisions : path, glob or list of paths
            Files of verdicts, to add to those that the audit was given. Without any, the last measurement is returned.

        Returns
        -------
        Measurement
            With `error_rate`, `precision` and `recall`, each with its 95% interval, and the suggested `cut`.

        Raises
        ------
        InputError
            If too few rows from the start of the spot check have a verdict. The message says how many more are needed.
        """
        from .._review.known import match_known  # it needs pyarrow.compute, which is slow to import

        sample = self._sample()
        if lines := read_decisions(decisions):
            sample = sample.answered_by(reviewed_rows(match_known(self, lines)))
        if sample.measurement is None:
            found = f" Of the {len(lines):,} verdicts passed, {len(sample.is_wrong):,} match its rows." if lines else ""
            raise InputError(sample.shortfall + found)
        self.review.spot_check = sample
        return sample.measurement

    @cached_property
    def classes(self) -> pa.Table:
        """A row for each class, in column order."""
        return tables.class_table(
            self.counts, self.thresholds, self.output.highlights.class_issues, tables.Labels(self.class_names)
        )

    @cached_property
    def class_pairs(self) -> pa.Table:
        """The joint's non-zero off-diagonal cells, largest first."""
        return tables.pair_table(self.counts, tables.Labels(self.class_names))

    @property
    def class_weights(self) -> np.ndarray:
        """The weight of each class when retraining without the flagged rows."""
        return self.counts.by_class(self.counts.class_weights)

    @property
    def confident_joint(self) -> np.ndarray:
        """The calibrated counts."""
        return self.counts.dense()

    @property
    def joint(self) -> np.ndarray:
        """P(given, true)."""
        return self.counts.dense(self.counts.totals)

    @property
    def prior(self) -> np.ndarray:
        """P(true)."""
        return self.counts.by_class(ratio(self.counts.true_sizes, self.counts.totals))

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

        tables = {saving.CLASSES_FILE: self.classes, saving.PAIRS_FILE: self.class_pairs}
        if self.ranked_groups is not None:
            tables[saving.GROUPS_FILE] = self.ranked_groups
        if previews := self.output.highlights.previews:
            tables[saving.PREVIEWS_FILE] = preview_table(previews)
        values = self.summary | {"examples": self.output.highlights.examples, "rows_are_ids": self.output.rows_are_ids}
        if self.review.matches:
            tables[saving.VERDICTS_FILE] = saved_table(self.review.matches)
        if self.review.disputed_rows is not None:
            tables[saving.DISPUTED_FILE] = self.review.disputed_rows
        if sample := self.review.spot_check:
            tables[saving.SPOT_CHECK_FILE] = sample.rows
            values["spot_check"] = sample.plain

        def write(staging: Location) -> list[SavedFile]:
            return [
                *self.output.write(staging),
                *(write_parquet(staging, name, [each]) for name, each in tables.items()),
            ]

        saving.save(Location.of(folder), write, values)

    def write_csv(self, path: PathLike) -> None:
        """Writes the issues as a CSV file for a spreadsheet. Text that it would run or rewrite gets an apostrophe."""
        if not isinstance(self.issues, pa.Table):
            raise InputError("These issues are on a cluster. Save the result, and write those of cl_fast.load(folder).")
        spreadsheet.write_issues(self.issues, Location.of(path))

    def report(self, path: PathLike, images: PathLike | None = None, rows: int | None = None) -> None:
        """Writes one self-contained HTML file, in which the rows can be reviewed.

        With `images`, ids are paths of pictures under that folder. With `rows`, it lists that many of the worst.
        """
        _report.page.write(self, Location.of(path), images, rows)


def load(folder: PathLike) -> Result:
    """The result that `Result.save` or `cl-fast audit --out` wrote, in a folder or at a URL."""
    return Result(**vars(read_findings(Location.of(folder))))
