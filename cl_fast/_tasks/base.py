"""What a task is. Every step of an audit asks its task what to do, and none asks which task it is.

Every task is audited as flat rows with one label each: rows, tokens, pixels, or pairs of a row and a tag. The sentence,
the image or the user's own row that some of these make up is a *group*. The defaults here suit flat rows whose classes
are the user's own, so a task overrides only what differs.
"""

from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from .. import _output
from .._describe import single_label
from .._describe.inferred import Inferred
from .._digest.close_rows import CloseRows
from .._digest.digest import OpenBlock
from .._errors import InputError, Option, printable
from .._kernels.kinds import Collision
from .._map.examples import Example
from .._map.flagger import Flagger
from .._map.scorer import Scorer
from .._options import InputOptions, Inputs, MethodName, TaskName
from .._read.description import Description
from .._read.labels import LabelCoder
from .._read.overview import Overview
from .._read.schema import Schema
from .._reduce.base import Reducer, Reduction, SharedPass
from .._reduce.counts import Counts
from .._reduce.group_scores import GroupScores
from .._reduce.joint import Joint
from .._reduce.thresholds import ThresholdSums

if TYPE_CHECKING:
    import pyarrow as pa

    from .._output.group_tables import RankedGroups
    from .._output.tables import ClassStatistics, IssueFields, LabelNames
    from .._result.result import Result

N_NAMED = 3  # classes or pairs in a line of the summary


class AlignmentChecks(Protocol):
    """A task's checks that the labels and the probabilities belong together."""

    @property
    def samples(self) -> Sequence[Reduction[object]]:
        """The blank reductions that draw what the checks need. They follow the joint's in its pass."""
        ...

    def run(self, engine: Reducer, joint: Joint, found: SharedPass, has_mean_thresholds: bool) -> list[str]:
        """Refuse what is misaligned. Return a caution on any signs of that which are too few to refuse for."""
        ...


class ReportCells(NamedTuple):
    """What the report's table shows of an issue, by heading, and the columns by which it can be filtered."""

    places: dict[str, int]
    findings: dict[str, str | float]
    given: int
    suggested: int


class Task:
    """One kind of labels, from the forms that its input has to the lines of its summary. It holds no data."""

    name: TaskName

    # What messages and the report call things. The plural of `unit` and of `group` adds an s.
    unit = "row"  # a flat row
    group = ""  # empty if the rows are in no groups
    subject = "rows"  # what the task's own options are for
    class_word = "class"
    classes_word = "classes"
    expected_labels = "one class for each row"
    expected_values = "a matrix with a column for each class"

    own_options: tuple[str, ...] = ()  # of `audit`, which other tasks refuse
    own_columns: tuple[str, ...] = ("given_label", "suggested_label")  # of the issues, which `show_cols` cannot have
    place_names: tuple[str, ...] = ()  # of the `place_columns`
    default_method: MethodName = "prune_by_noise_rate"
    fewest_classes = 2  # that `n_classes` can be
    takes_tables = True  # and so Spark DataFrames
    takes_top_k = True
    has_one_label_a_row = False  # of the user's. Only such rows can have features, be reviewed or be relabelled
    scores_each_label = True  # with scores=True; if not, each group gets one score
    confuses_classes = True  # whether the joint says which class is taken for which
    row_column = "row"  # of the issues, with the row of the user's table
    report_section = "pairs.html"  # the template that shows where the errors are

    def __repr__(self) -> str:
        return f"<task {self.name}>"

    @property
    def option(self) -> Option:
        """How users ask for this task."""
        return Option("task", self.name)

    @property
    def flagged_unit(self) -> str:
        """What a flag is on, in the user's eyes."""
        return self.unit

    @property
    def units_title(self) -> str:
        """The report's caption for the number of flat rows."""
        return f"{self.unit.capitalize()}s"

    # The input.

    def require_supported(self, inputs: Inputs, options: InputOptions) -> None:
        """Refuse kinds of input that the task cannot take."""
        if options.are_features and not self.has_one_label_a_row:
            raise InputError(t"{self.option} needs probabilities or logits, and not features.")
        if not self.takes_top_k and (inputs.top_classes is not None or options.top_classes_col is not None):
            raise InputError(t"{self.option} needs a value for every class, and not top-k input.")
        for name in options.shown:
            if name in ("row", "id", "score", "given_prob", "suggested_prob", *self.own_columns):
                advice = t"Pass it as {Option('id_col')}, or rename it" if name == "id" else "Rename yours"
                raise InputError(
                    t"{Option('show_cols')} has {name!r}, and the issues have a column of that name already. {advice}."
                )

    def infer(self, inputs: Inputs, options: InputOptions) -> Inferred:
        """Make every guess about the input, and return its schema."""
        return single_label.infer(self, inputs, options)

    def open(self, inputs: Inputs, schema: Schema) -> Description:
        """Open the input, or a partition of it, as flat rows. This must guess nothing."""
        return single_label.open_as(inputs, schema)

    # The passes.

    def require_method(self, method: MethodName) -> None:
        """Refuse a method that does not suit the task."""

    def threshold_sums(self, n_classes: int) -> ThresholdSums:
        """Return the blank reduction that finds the mean thresholds."""
        return ThresholdSums(n_classes)

    def thresholds_by_class(self, given: object, overview: Overview) -> object:
        """Return the thresholds that a user has given, with one for each class of the flat rows."""
        return given

    def close_rows(self, thresholds: np.ndarray, collision: Collision) -> CloseRows:
        """Return the extract whose scan counts the joint."""
        return CloseRows(thresholds, collision)

    def require_enough_classes(self, joint: Joint) -> None:
        """Refuse labels among which there is nothing to confuse."""
        n_present = np.count_nonzero(joint.class_sizes)
        if n_present < 2:
            raise InputError(
                f"The labels must hold at least two classes, but {joint.class_sizes.sum():,} usable rows of shape "
                f"({joint.n_rows}, {len(joint.thresholds)}) hold {n_present}."
            )

    def alignment_checks(self, overview: Overview, close_rows: CloseRows) -> AlignmentChecks | None:
        """Return the checks to make, if the task has any."""
        return None

    def scorer(self, of_method: Scorer, overview: Overview) -> Scorer:
        """Return what gives `Result.scores`."""
        return of_method

    def group_scores(self, overview: Overview) -> Reduction[GroupScores] | None:
        """Return the blank reduction that scores each group in the joint's pass, if the groups are ranked."""
        return None

    def rank_groups(self, engine: Reducer, joint: Joint, flagger: Flagger, scores: GroupScores) -> RankedGroups:
        """Count the issues of each group, in a pass, and return the groups worst first."""
        return _output.group_tables.ranked_by_issues(engine, flagger, scores)

    # The result's tables.

    def user_counts(self, counts: Counts) -> Counts:
        """Return the joint in the form whose matrices users get."""
        return counts

    def place_columns(self, block: OpenBlock, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return the columns that say where in their groups some rows of a block are."""
        return {}

    def issue_columns(self, issues: IssueFields, names: LabelNames) -> dict[str, np.ndarray | pa.Array]:
        """Return the columns of the issues that say what is wrong."""
        return {
            "given_label": names.labels(issues.given),
            "suggested_label": names.labels(issues.suggested),
            "given_prob": issues.given_prob,
            "suggested_prob": issues.suggested_prob,
        }

    def class_table(self, statistics: ClassStatistics, names: LabelNames) -> pa.Table:
        """Return `Result.classes`."""
        return _output.tables.class_table(statistics, names)

    def read_statistics(self, classes: pa.Table, pairs: pa.Table, names: LabelNames) -> ClassStatistics:
        """Return what a saved result's `classes` and `class_pairs` were made from."""
        return _output.tables.read_statistics(classes, pairs, names)

    def shaper(self, result: Result) -> Callable[[Any], object]:
        """Return a function that gives a flat NumPy or Dask array the shape in which the labels were passed."""
        if not result.group_shape:
            return _unchanged
        return methodcaller("reshape", result.n_groups, *result.group_shape)

    # The summary and the report.

    def class_sizes(self, counts: Counts) -> np.ndarray:
        """Return how often each of the user's classes or tags is given."""
        return counts.given_sizes

    def n_audited(self, result: Result) -> int:
        """Return what the flags are a share of. Padding and void pixels are not counted."""
        return int(result.counts.given_sizes.sum())

    def estimated_errors(self, counts: Counts) -> int | None:
        """Return the joint's count of wrong labels, if it is one."""
        return int(counts.given_sizes.sum() - counts.diagonal.sum())

    def error_rate_text(self, rate: float) -> str:
        return f"{rate:.1%}"

    def headline(self, result: Result) -> str:
        """Return the start of the summary's first sentence."""
        total = self.n_audited(result)
        text = f"{result.n_issues:,} of {total:,} {self.unit}s ({result.n_issues / total:.1%}) are probably mislabelled"
        if result.ranked_groups is None:
            return text
        n_flagged = np.count_nonzero(result.ranked_groups["issues"].to_numpy())
        return f"{text} in {n_flagged:,} of {result.n_groups:,} {self.group}s"

    def noise_lines(self, result: Result) -> list[str]:
        """Return the summary's lines on where the errors are."""
        counts = result.counts
        if not len(counts.cells):
            return []

        def name(index: np.integer) -> str:
            return printable(result.name_of(index))

        rates = 1 - counts.diagonal / np.maximum(counts.given_sizes, 1)
        classes = (f"{name(index)} ({rates[index]:.1%})" for index in counts.noisiest_classes[:N_NAMED])
        pairs = (
            f"{name(counts.labels[cell])} -> {name(counts.columns[cell])} ({counts.cells[cell]:,})"
            for cell in counts.largest_cells[:N_NAMED]
        )
        return [f"Noisiest classes: {', '.join(classes)}", f"Commonest errors, given -> true: {', '.join(pairs)}"]

    def problem_text(self, result: Result, example: Example) -> str:
        """Return what is wrong with an example, in a few words for the summary."""
        return f"{printable(result.name_of(example['label']))} -> {printable(result.name_of(example['suggested']))}"

    def report_cells(self, result: Result, example: Example) -> ReportCells:
        """Return what the report's table shows of an example."""
        findings: dict[str, str | float] = {
            "Given label": str(result.name_of(example["label"])),
            "P(given)": example["label_prob"],
            "Suggested label": str(result.name_of(example["suggested"])),
            "P(suggested)": example["suggested_prob"],
        }
        return ReportCells({"Row": example["row"]}, findings, example["label"], example["suggested"])

    def report_values(self, result: Result) -> dict[str, object]:
        """Return what the `report_section` needs besides the values that every page has."""
        return {}

    # Review and cleaning.

    def require_reviewable(self, option: Option) -> None:
        """Refuse an option of review, unless the task's rows can be reviewed."""
        if not self.has_one_label_a_row:
            raise InputError(t"{option} is for rows with one label each, and not for {self.option}.")

    def require_cleanable(self, action: str, has_decisions: bool) -> None:
        """Refuse what `clean` cannot do for this task."""
        if not self.has_one_label_a_row and (action not in ("drop", "annotate") or has_decisions):
            raise InputError(t"With {self.option}, whole rows can be dropped or annotated, by their flags alone.")

    def labels_to_check(self, issues: pa.Table, names: LabelNames) -> dict[str, np.ndarray | pa.Array]:
        """Return `given`, the label that `clean` must find for each issue, and its `position` if a row has several."""
        return {"given": names.classes(issues["given_label"]).astype(np.int32)}

    def has_label(self, labels: list[object], position: int, given: int, coder: LabelCoder, width: int) -> bool:
        """Return whether a row with a list of labels still has one of the `labels_to_check`."""
        return position < len(labels) and coder.code(labels[position]) == given


def _unchanged(array: object) -> object:
    return array
