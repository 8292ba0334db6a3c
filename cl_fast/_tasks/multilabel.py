"""Rows that have any number of tags."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import _output
from .._describe.grouped import tag_rows
from .._describe.inferred import Inferred
from .._digest.close_rows import ClosePairs, CloseRows
from .._errors import InputError, printable
from .._kernels.kinds import Collision
from .._map.examples import Example
from .._map.scorer import Scorer, TagScorer
from .._options import InputOptions, Inputs, Label, MethodName
from .._read.description import Description
from .._read.labels import LabelCoder
from .._read.overview import Overview
from .._read.schema import Schema
from .._reduce.alignment.chance import check_all_rows
from .._reduce.alignment.swapped_tags import TagSample, check_tags
from .._reduce.base import Reducer, SharedPass
from .._reduce.counts import Counts
from .._reduce.joint import Joint
from .._reduce.tag_counts import TagCounts
from .._reduce.thresholds import TagThresholdSums
from .base import N_NAMED, AlignmentChecks, ReportCells, Task

if TYPE_CHECKING:
    import pyarrow as pa

    from .._output.tables import ClassStatistics, IssueFields, LabelNames
    from .._result.result import Result

ABSENT = 0
PRESENT = 1
PROBLEMS = ("missing", "spurious")  # of a flagged tag that is absent, and of one that is present
LISTED_TAGS = 30  # in the report
EXTRA_CLEAN_ROWS = 5  # that each tag is given when they are ranked, so that rare ones do not lead by chance


class TagChecks:
    """The checks of alignment for tags."""

    def __init__(self, overview: Overview) -> None:
        self._rows = TagSample(overview)
        self.samples = (self._rows,)

    def run(self, engine: Reducer, joint: Joint, found: SharedPass, has_mean_thresholds: bool) -> list[str]:
        check_tags(engine, joint, found[self._rows])
        check_all_rows(TagCounts.of(joint.counted), None, engine.overview)
        return []


class NoisyTag(NamedTuple):
    """A tag, how many rows have it, and its flags."""

    name: Label
    size: int
    missing: int
    spurious: int


class Multilabel(Task):
    """Each tag is a problem of its own with two classes: tag j is absent in class 2j, and present in class 2j + 1.

    Each pair of a row and a tag is a flat row, so the joint of all tags is one sparse table.
    """

    name = "multilabel"
    unit = "pair"
    flagged_unit = "tag"
    units_title = "Pairs of a row and a tag"
    group = "row"
    subject = "tags"
    class_word = "tag"
    classes_word = "tags"
    expected_labels = "a column for each tag, or a list of tags for each row"
    expected_values = "a matrix with a column for each tag"
    own_options = ("blank_tags",)
    own_columns = ("tag", "column", "problem", "tag_prob")
    fewest_classes = 1
    takes_top_k = False
    scores_each_label = False
    confuses_classes = False
    report_section = "tags.html"

    def infer(self, inputs: Inputs, options: InputOptions) -> Inferred:
        return tag_rows.infer(self, inputs, options)

    def open(self, inputs: Inputs, schema: Schema) -> Description:
        return tag_rows.open_as(inputs, schema)

    def require_method(self, method: MethodName) -> None:
        if method == "posterior":
            raise InputError('The method "posterior" is not for multi-label data. Choose another, such as the default.')

    def threshold_sums(self, n_classes: int) -> TagThresholdSums:
        return TagThresholdSums(n_classes)

    def thresholds_by_class(self, given: object, overview: Overview) -> np.ndarray:
        n_tags = overview.width
        thresholds = np.asarray(given, object)
        if thresholds.shape not in ((2,), (n_tags, 2)):
            raise InputError(
                f"Each tag has a threshold for being absent and one for being present. Pass those two, or {n_tags} x 2."
            )
        return np.broadcast_to(thresholds, (n_tags, 2)).reshape(-1)

    def close_rows(self, thresholds: np.ndarray, collision: Collision) -> CloseRows:
        return ClosePairs(thresholds, collision)

    def require_enough_classes(self, joint: Joint) -> None:
        """Accept any tags, since a tag that no row has can still be missing."""

    def alignment_checks(self, overview: Overview, close_rows: CloseRows) -> AlignmentChecks:
        return TagChecks(overview)

    def scorer(self, of_method: Scorer, overview: Overview) -> Scorer:
        return TagScorer(overview.width)

    def user_counts(self, counts: Counts) -> TagCounts:
        return TagCounts.of(counts)

    def issue_columns(self, issues: IssueFields, names: LabelNames) -> dict[str, np.ndarray | pa.Array]:
        tags = issues.given >> 1
        is_present = issues.given & 1
        return {
            "tag": names.labels(tags),
            "column": tags,
            "problem": _output.tables.texts_at(PROBLEMS, is_present),
            "tag_prob": np.where(is_present, issues.given_prob, issues.suggested_prob),
        }

    def class_table(self, statistics: ClassStatistics, names: LabelNames) -> pa.Table:
        counts = statistics.counts
        sizes = counts.by_class(counts.given_sizes)
        issues = counts.by_class(statistics.issues)
        errors = counts.by_class(counts.given_sizes - counts.diagonal)
        return _output.tables.table_of(
            {
                "label": names.labels(np.arange(len(sizes))),
                "size": sizes[:, PRESENT],
                "absent_size": sizes[:, ABSENT],
                "threshold": statistics.thresholds[:, PRESENT],
                "absent_threshold": statistics.thresholds[:, ABSENT],
                "issues": issues.sum(axis=1),
                "missing": issues[:, ABSENT],
                "spurious": issues[:, PRESENT],
                "estimated_missing": errors[:, ABSENT],
                "estimated_spurious": errors[:, PRESENT],
            }
        )

    def read_statistics(self, classes: pa.Table, pairs: pa.Table, names: LabelNames) -> ClassStatistics:
        def by_tag(if_absent: str, if_present: str) -> np.ndarray:
            return np.stack([classes[if_absent].to_numpy(), classes[if_present].to_numpy()], axis=-1)

        errors = by_tag("estimated_missing", "estimated_spurious")
        right = by_tag("absent_size", "size") - errors
        joints = np.where(np.eye(2, dtype=bool), right[:, :, None], errors[:, :, None])
        return _output.tables.ClassStatistics(
            counts=TagCounts.from_tables(joints),
            thresholds=by_tag("absent_threshold", "threshold"),
            issues=by_tag("missing", "spurious").reshape(-1),
        )

    def class_sizes(self, counts: Counts) -> np.ndarray:
        return counts.given_sizes[PRESENT::2]

    def error_rate_text(self, rate: float) -> str:
        return f"{rate:.2%} of the pairs of a row and a tag"

    def headline(self, result: Result) -> str:
        missing, spurious = result.output.highlights.class_issues.reshape(-1, 2).sum(axis=0)
        return f"{missing:,} tags are probably missing and {spurious:,} spurious in {result.n_rows:,} rows"

    def _noisiest_tags(self, result: Result, count: int) -> list[NoisyTag]:
        """Return the tags with the most flags, as a share of the rows that have them or should."""
        missing, spurious = result.output.highlights.class_issues.reshape(-1, 2).T
        sizes = self.class_sizes(result.counts)
        shares = (missing + spurious) / (sizes + missing + EXTRA_CLEAN_ROWS)
        tags = (-shares).argsort(kind="stable")[: min(count, np.count_nonzero(shares))]
        return [NoisyTag(result.name_of(tag), sizes[tag], missing[tag], spurious[tag]) for tag in tags]

    def noise_lines(self, result: Result) -> list[str]:
        tags = [
            f"{printable(tag.name)} ({tag.missing:,} missing, {tag.spurious:,} spurious)"
            for tag in self._noisiest_tags(result, N_NAMED)
        ]
        return [f"Noisiest tags: {', '.join(tags)}"] if tags else []

    def problem_text(self, result: Result, example: Example) -> str:
        tag, is_present = divmod(example["label"], 2)
        return f"{printable(result.name_of(tag))} {PROBLEMS[is_present]}"

    def report_cells(self, result: Result, example: Example) -> ReportCells:
        tag, is_present = divmod(example["label"], 2)
        findings: dict[str, str | float] = {
            "Tag": str(result.name_of(tag)),
            "Problem": PROBLEMS[is_present],
            "Probability of the tag": example["label_prob"] if is_present else example["suggested_prob"],
        }
        return ReportCells({"Row": example["row"]}, findings, given=tag, suggested=tag)

    def report_values(self, result: Result) -> dict[str, object]:
        return {"tags": self._noisiest_tags(result, LISTED_TAGS)}

    def labels_to_check(self, issues: pa.Table, names: LabelNames) -> dict[str, np.ndarray | pa.Array]:
        import pyarrow.compute as pc  # slow to import, and only cleaning needs it

        return {"given": pc.equal(issues["problem"], PROBLEMS[PRESENT]).cast("int32"), "position": issues["column"]}

    def has_label(self, labels: list[object], position: int, given: int, coder: LabelCoder, width: int) -> bool:
        fits_as_multi_hot = len(labels) == width and (labels[position] == 1) == given
        return fits_as_multi_hot or (position in map(coder.code, labels)) == given
