"""Rows that have one class each."""

from typing import TYPE_CHECKING

from .._digest.close_rows import CloseRows
from .._read.overview import Overview
from .._reduce.alignment.borders import BorderSample, check_borders, could_hide_a_shift
from .._reduce.alignment.chance import check_all_rows
from .._reduce.alignment.columns import check_binary_scores, check_columns
from .._reduce.alignment.runs import RunSample
from .._reduce.alignment.stretches import check_shards, check_shift, check_stretches
from .._reduce.base import Reducer, SharedPass
from .._reduce.joint import Joint
from .base import AlignmentChecks, Task

if TYPE_CHECKING:
    from .._result.result import Result

SORTED_ROWS_NOTE = (
    "The rows are sorted by class, and the model disagrees with the labels where the classes meet. If one input has "
    "lost a row, the flags are on the wrong rows: give both inputs ids, or check their order."
)


class RowChecks:
    """The checks of alignment for rows. Those that can name a cause come before the one that cannot."""

    def __init__(self, overview: Overview, close_rows: CloseRows) -> None:
        self._runs = RunSample(close_rows, overview.n_rows)
        self._borders = BorderSample(close_rows, overview)
        self.samples = (self._runs, self._borders)

    def run(self, engine: Reducer, joint: Joint, found: SharedPass, has_mean_thresholds: bool) -> list[str]:
        overview = engine.overview
        runs = found[self._runs]
        borders = found[self._borders]
        if runs.has_alike_neighbours(joint.class_sizes):  # in other data, a shift leaves agreement at chance
            check_borders(borders, runs, overview.n_classes)
            check_shift(runs, overview)
        if not overview.n_features:  # a model of features has learnt its columns from the labels
            check_columns(joint, overview.names)
        if overview.is_one_score and has_mean_thresholds:
            check_binary_scores(joint)
        check_stretches(joint, runs, overview, can_be_sorted=True)
        check_shards(runs, overview.shards)
        check_all_rows(joint.counted, runs, overview)
        if not overview.are_rows_matched and could_hide_a_shift(borders, runs):
            return [SORTED_ROWS_NOTE]
        return []


class Classification(Task):
    """Each row has one class."""

    name = "classification"
    has_one_label_a_row = True

    def alignment_checks(self, overview: Overview, close_rows: CloseRows) -> AlignmentChecks:
        return RowChecks(overview, close_rows)

    def n_audited(self, result: Result) -> int:
        return result.n_rows  # with those that have no label, as they are rows of the user's table all the same
