"""The result of an audit, as users see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from .. import _report
from .._errors import InputError, Option
from .._options import Label, PathLike
from .._output import spreadsheet, tables
from .._output.base import Output
from .._output.regions import preview_table
from .._read.locations import Location
from .._read.schema import Schema
from .._reduce.counts import Counts, ratio
from .._review.decisions import DecisionFiles, read_decisions
from .._review.measurement import Measurement
from .._review.spot_check import SpotCheck
from .._review.state import Review
from .._review.verdicts import public_table, reviewed_rows, saved_table
from .._storage import saving
from .._storage.names import (
    CLASSES_FILE,
    DISPUTED_FILE,
    GROUPS_FILE,
    PAIRS_FILE,
    PREVIEWS_FILE,
    SPOT_CHECK_FILE,
    VERDICTS_FILE,
)
from .._storage.writing import SavedFile, write_parquet
from .._summary import as_dict, as_text
from .._tasks.base import Task


@dataclass(eq=False, repr=False, kw_only=True)
class Result:
    """The flags of an audit, and the noise estimates behind them. Matrices are indexed [given, true].

    `mask`, `issues` and `scores` are NumPy arrays and a pyarrow Table, or on a cluster the engine's own collections.

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 1]
    >>> result = cl_fast.audit(labels, [0.1, 0.2, 0.9, 0.8, 0.9, 0.7])
    >>> result.mask.tolist()
    [False, False, True, False, False, False]
    >>> result.confident_joint.tolist()
    [[2, 1], [0, 3]]
    """

    schema: Schema
    settings: dict[str, object]
    thresholds: np.ndarray
    counts: Counts  # the calibrated joint
    output: Output
    n_rows: int  # tokens or pixels, for those tasks
    n_unlabelled: int
    n_skipped: int
    n_disagreeing: int | None  # rows whose argmax is not their label; format 1 did not keep it
    n_features: int  # if the probabilities came from a model of features; otherwise 0
    n_groups: int
    group_shape: tuple[int, ...]  # of the labels of a group, if all have the same
    ranked_groups: pa.Table | None  # sentences or images
    columns: dict[str, list[str]]  # the headings of the table columns that were read, by role
    forms: dict[str, str]  # what was guessed of the files' layout, likewise
    input_notes: list[str]  # cautions that only the audit could see, such as features that it clipped
    review: Review  # the one field that changes: `measure` adds its answers
    save_id: str | None = None  # of the saved result that it was loaded from

    @property
    def task(self) -> Task:
        """The kind of labels that was audited. `summary` has its name."""
        return self.schema.task

    @property
    def class_names(self) -> list[Label] | None:
        """The label of each class or tag, or None if the labels are column numbers."""
        return self.schema.class_names

    @property
    def n_classes(self) -> int:
        """How many classes or tags there are."""
        return len(self.thresholds)

    @property
    def n_issues(self) -> int:
        """How many rows, tags, tokens or pixels are flagged."""
        return self.output.n_issues

    @property
    def has_ids(self) -> bool:
        """Whether the rows that the result holds have ids."""
        sample = self.review.spot_check
        return (
            "ids" in self.columns
            or any("id" in example for example in self.output.highlights.examples)
            or (sample is not None and "id" in sample.rows.column_names)
            or any(match.row.id for match in self.review.matches if match.row)
        )

    def name_of(self, index: int | np.integer) -> Label:
        """Return the label of the class or tag in a column.

        Returns
        -------
        str or int
            Its name if the classes have names, and otherwise the column's number.

        Examples
        --------
        >>> cl_fast.audit(["no", "no", "yes", "yes"], [0.1, 0.2, 0.8, 0.9], class_names=["no", "yes"]).name_of(1)
        'yes'
        """
        return int(index) if self.class_names is None else self.class_names[index]

    @cached_property
    def _shaped(self) -> Callable[[Any], object]:
        return self.task.shaper(self)

    @property
    def mask(self) -> Any:
        """True for each row, tag, token or pixel that is probably mislabelled, in the shape of the labels."""
        return self._shaped(self.output.mask)

    @property
    def issues(self) -> Any:
        """The flagged rows, worst first."""
        return self.output.issues

    @property
    def scores(self) -> Any:
        """With `scores=True`, the score of every row. Lower is worse, and a row that was left out has NaN."""
        scores = self.output.scores
        is_table = hasattr(scores, "schema")  # as Spark's are
        return self._shaped(scores) if self.task.scores_each_label and not is_table else scores

    @property
    def groups(self) -> pa.Table:
        """The sentences or images, worst first."""
        if self.ranked_groups is None:
            raise InputError(
                t"Only tokens and pixels have groups. For a score for each row, audit with {Option('scores', True)}."
            )
        return self.ranked_groups

    def _sample(self) -> SpotCheck:
        if self.review.spot_check is None:
            raise InputError(
                t"This result has no spot check. Audit with {Option('spot_check', 300)}, and review those rows."
            )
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

        Examples
        --------
        >>> labels = np.arange(100) % 2
        >>> result = cl_fast.audit(labels, labels * 0.8 + 0.1, spot_check=30)
        >>> with open("decisions.csv", "w") as file:
        ...     print("row,verdict", *(f"{row},keep" for row in result.spot_check["row"]), sep="\\n", file=file)
        >>> result.measure("decisions.csv").error_rate.estimate
        0.0
        """
        from .._review.known import match_with_held_rows  # it needs pyarrow.compute, which is slow to import

        sample = self._sample()
        lines = read_decisions(decisions)
        if lines:
            sample = sample.answered_by(reviewed_rows(match_with_held_rows(self, lines)))
        if sample.measurement is None:
            message = sample.shortfall
            if lines:
                message += f" Of the {len(lines):,} verdicts passed, {len(sample.is_wrong):,} match its rows."
            raise InputError(message)
        self.review = replace(self.review, spot_check=sample)
        return sample.measurement

    @cached_property
    def classes(self) -> pa.Table:
        """A row for each class, in column order."""
        statistics = tables.ClassStatistics(self.counts, self.thresholds, self.output.highlights.class_issues)
        return self.task.class_table(statistics, tables.LabelNames(self.class_names))

    @cached_property
    def class_pairs(self) -> pa.Table:
        """The joint's non-zero off-diagonal cells, largest first."""
        cells = self.counts.largest_cells if self.task.confuses_classes else np.empty(0, np.int64)
        return tables.pair_table(self.counts, cells, tables.LabelNames(self.class_names))

    @property
    def class_weights(self) -> np.ndarray:
        """The weight of each class when retraining without the flagged rows."""
        return self.counts.by_class(self.counts.class_weights)

    @property
    def confident_joint(self) -> np.ndarray:
        """The calibrated counts of rows by given label and true class."""
        return self.counts.dense()

    @property
    def joint(self) -> np.ndarray:
        """The estimate of P(given, true)."""
        return self.counts.dense(self.counts.totals)

    @property
    def prior(self) -> np.ndarray:
        """The estimate of P(true)."""
        return self.counts.by_class(ratio(self.counts.true_sizes, self.counts.totals))

    @property
    def noise_matrix(self) -> np.ndarray:
        """The estimate of P(given | true). Each column sums to 1."""
        return self.counts.conditional()

    @property
    def inverse_noise_matrix(self) -> np.ndarray:
        """The estimate of P(true | given), indexed [true, given]. Each column sums to 1."""
        return self.counts.transposed.conditional()

    @property
    def summary(self) -> dict[str, Any]:
        """The settings and the counts, as plain values."""
        return as_dict(self)

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str | None:
        try:
            return _report.page.compact(self)
        except ImportError:
            return None

    def _small_tables(self) -> dict[str, pa.Table]:
        """Return the tables that are saved beside the output, by the names of their files."""
        small = {CLASSES_FILE: self.classes, PAIRS_FILE: self.class_pairs}
        if self.ranked_groups is not None:
            small[GROUPS_FILE] = self.ranked_groups
        if previews := self.output.highlights.previews:
            small[PREVIEWS_FILE] = preview_table(previews)
        if self.review.matches:
            small[VERDICTS_FILE] = saved_table(self.review.matches)
        if self.review.disputed_rows is not None:
            small[DISPUTED_FILE] = self.review.disputed_rows
        if self.review.spot_check:
            small[SPOT_CHECK_FILE] = self.review.spot_check.rows
        return small

    def save(self, folder: PathLike) -> None:
        """Write the result, for `load` to read.

        Parameters
        ----------
        folder : path or URL
            A folder that is new, empty, or holds an earlier result.

        Examples
        --------
        >>> cl_fast.audit([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.9, 0.8, 0.9, 0.7]).save("out")
        """
        small_tables = self._small_tables()
        values = self.summary | {"examples": self.output.highlights.examples, "rows_are_ids": self.output.rows_are_ids}
        values["schema"] = self.schema.plain
        if self.review.spot_check:
            values["spot_check"] = self.review.spot_check.plain

        def write(staging: Location) -> list[SavedFile]:
            files = self.output.write(staging)
            return files + [write_parquet(staging, name, [table]) for name, table in small_tables.items()]

        saving.save(Location.of(folder), write, values)

    def write_csv(self, path: PathLike) -> None:
        """Write the issues as a CSV file for a spreadsheet. Text that it would run or rewrite gets an apostrophe.

        Parameters
        ----------
        path : path or URL
            A new file, or one that this method wrote.

        Examples
        --------
        >>> cl_fast.audit([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.9, 0.8, 0.9, 0.7]).write_csv("issues.csv")
        """
        if not isinstance(self.issues, pa.Table):
            raise InputError("These issues are on a cluster. Save the result, and write those of cl_fast.load(folder).")
        spreadsheet.write_issues(self.issues, Location.of(path))

    def report(self, path: PathLike, images: PathLike | None = None, rows: int | None = None) -> None:
        """Write one self-contained HTML file, in which the rows can be reviewed. It needs the extra `report`.

        Parameters
        ----------
        path : path or URL
            A new file, or an earlier report.
        images : path
            A folder under which the ids are the paths of pictures, to be shown with their rows.
        rows : int
            Lists this many of the worst rows, in place of a mix of a few hundred.

        Examples
        --------
        >>> cl_fast.audit([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.9, 0.8, 0.9, 0.7]).report("report.html")  # doctest: +SKIP
        """
        _report.page.write(self, Location.of(path), images, rows)
