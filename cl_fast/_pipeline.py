"""The order of the passes, written once for every engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa

from . import _methods
from ._errors import InputError, require_choice, require_count
from ._map.flagger import Flagger, Unreviewed
from ._map.scorer import TagScorer
from ._methods.shared import MethodSettings
from ._options import CollisionName, MethodName, TaskName, Threshold
from ._output.group_tables import PixelIssues, rank_groups
from ._read.lookup import KeySet
from ._reduce import alignment
from ._reduce.base import Engine
from ._reduce.cut_search import EarlyHistograms
from ._reduce.diagnosis import explaining_bad_rows
from ._reduce.group_scores import GroupScores, ScoreGroups
from ._reduce.joint import COLLISIONS, Joint, JointCounts, require_rows
from ._reduce.thresholds import checked_percentile, find_thresholds
from ._review import sampling
from ._review.decisions import Line
from ._review.state import MOST_LISTED_ROWS, Review
from ._review.verdicts import reviewed_rows
from ._tasks.base import TASKS


@dataclass(frozen=True)
class Settings:
    """What an audit is to find. `audit` describes each."""

    selection: MethodSettings
    threshold: Threshold
    collision: CollisionName
    check_alignment: bool
    scores: bool
    seed: int
    task: TaskName = "classification"
    spot_check: int | None = None
    decisions: Sequence[Line] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "selection", _methods.checked(self.selection))
        require_choice("collision", self.collision, COLLISIONS)
        require_count("spot_check", self.spot_check, sampling.FEWEST_ROWS, optional=True)
        if (self.spot_check or 0) > sampling.MOST_ROWS:
            raise InputError(f"spot_check={self.spot_check} is over the limit of {sampling.MOST_ROWS:,} rows.")
        for_rows = {
            "decisions": self.decisions or None,
            "spot_check": self.spot_check,
            "max_score": self.selection.max_score,
        }
        for name, value in for_rows.items():
            if value is not None and self.task != "classification":
                raise InputError(f'{name} is for rows with one label each, and not for task="{self.task}".')
        is_percentile = not self.has_mean_thresholds and np.asarray(self.threshold, object).ndim == 0
        if is_percentile and 0 < (percentile := checked_percentile(self.threshold)) < 1:
            raise InputError(
                f"threshold={percentile} looks like a probability, but one number is a percentile, out of 100. "
                f"For a percentile, pass threshold={100 * percentile:g}. For a probability, pass one for each "
                f"class: numpy.full(K, {percentile}), or on the command line a .npy file of that."
            )

    @property
    def has_mean_thresholds(self) -> bool:
        return isinstance(self.threshold, str) and self.threshold == "mean"

    @property
    def plain(self) -> dict[str, object]:
        """As JSON holds them."""
        values = vars(self.selection) | vars(self)
        names = (name for name in values if name not in ("selection", "counts", "removals", "task", "decisions"))
        return {name: np.asarray(values[name]).tolist() for name in names}


class Outcome(NamedTuple):
    joint: Joint
    flagger: Flagger
    review: Review
    notes: Sequence[str]  # from the checks of alignment
    groups: pa.Table | None = None  # sentences or images, worst first
    pixel_issues: PixelIssues | None = None


def method_for(task: TaskName, method: MethodName | None) -> MethodName:
    require_choice("task", task, TASKS)
    return _methods.checked(MethodSettings(TASKS[task].method if method is None else method), task).method


def _count(engine: Engine[object], settings: Settings) -> tuple[Joint, GroupScores | None, list[str]]:
    """The thresholds and the joint, with all that can share the joint's pass, and the notes of its checks."""
    overview = engine.overview
    counts = JointCounts(find_thresholds(engine, settings.threshold), COLLISIONS[settings.collision], overview.n_tags)
    samples = alignment.blank_samples(overview, counts.close_rows) if settings.check_alignment else []
    margins = _methods.METHODS[settings.selection.method].bin_early(counts.close_rows, overview.n_rows)
    groups = ScoreGroups(overview) if overview.task in ("tokens", "segmentation") else None
    found = iter(engine.reduce(*(each for each in (counts, *samples, margins, groups) if each)))
    joint = require_rows(cast(Joint, next(found)))
    samples = [cast(alignment.Sample, next(found)) for _ in samples]
    if margins:
        joint = replace(joint, margins=cast(EarlyHistograms, next(found)))
    if not overview.n_tags and (n_present := np.count_nonzero(joint.class_sizes)) < 2:
        raise InputError(
            f"The labels must hold at least two classes, but {joint.class_sizes.sum():,} usable rows of shape "
            f"({joint.n_rows}, {len(joint.thresholds)}) hold {n_present}."
        )
    if samples:
        alignment.require_aligned(engine, joint, samples, settings.has_mean_thresholds)
    return joint, cast(GroupScores | None, next(found, None)), alignment.notes_on(samples, overview)


def _review_of(engine: Engine[object], joint: Joint, lines: Sequence[Line]) -> Review:
    """Match the verdicts with their rows, and collect the disputed rows for the report."""
    if not lines:
        return Review()
    from ._review import audited, checksums, finding, matching  # they need pyarrow.compute, which is slow to import

    overview = engine.overview
    wanted = finding.Wanted.of([line.verdict for line in lines], overview.has_ids)
    [rows] = engine.reduce(finding.FindRows(wanted, overview.n_classes))
    data = audited.Audited(overview.n_rows, overview.names, joint.class_sizes, overview.has_ids)
    numbers = {line.verdict.row for line in checksums.lines_to_check(lines, data)}
    if overview.shown and (to_check := [row for row in rows if row.number in numbers]):
        [described] = engine.reduce(finding.DescribeRows(to_check, overview))
        checksums.require_same_examples(lines, checksums.checksums_in(described, overview.columns), data)
    matches = matching.match_verdicts(lines, rows, data)
    disputed = [each.row for each in reviewed_rows(matches) if each.is_disputed]
    if not disputed:
        return Review(matches)
    [described] = engine.reduce(finding.DescribeRows(disputed[:MOST_LISTED_ROWS], overview))
    return Review(matches, disputed_rows=described)


def _select(engine: Engine[object], joint: Joint, settings: Settings) -> tuple[Flagger, Review]:
    """Find the flags, without the rows that have been reviewed, and draw the spot check."""
    review = _review_of(engine, joint, settings.decisions)
    selection = settings.selection
    found = _methods.unlimited(engine, joint, selection)
    if settings.spot_check or not review.agreed_rows:
        flagger = _methods.within_top(engine, joint, selection, found)
    if settings.spot_check:
        # The draw takes no notice of the verdicts, so that the same data gives the same rows once they have them.
        sample = sampling.draw(engine, flagger, settings.spot_check, settings.seed)
        review.spot_check = sample.answered_by(review.agreed_rows)
    if review.agreed_rows:
        unreviewed = Unreviewed(found, KeySet([each.row.number for each in review.agreed_rows]))
        flagger = _methods.within_top(engine, joint, selection, Flagger(unreviewed, found.scorer))
    return flagger, review


def run(engine: Engine[object], settings: Settings) -> Outcome:
    """Thresholds, the joint, and the method's own passes. Mapping the flagger over the rows is left to the engine."""
    with explaining_bad_rows(engine):
        joint, group_scores, notes = _count(engine, settings)
        flagger, review = _select(engine, joint, settings)
        if joint.n_tags:
            flagger = replace(flagger, scorer=TagScorer(joint.n_tags))
        if group_scores is None:
            return Outcome(joint, flagger, review, notes)
        return Outcome(joint, flagger, review, notes, *rank_groups(engine, joint, flagger, group_scores))
