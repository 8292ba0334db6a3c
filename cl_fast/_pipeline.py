"""The order of an audit's passes, written once for every engine and every task."""

from dataclasses import replace
from typing import NamedTuple, Protocol

from . import _methods
from ._features.cross_validation import FeatureEngine, cross_validated
from ._map.flagger import Flagger, Unreviewed
from ._output.base import Flagging, Output
from ._read.lookup import KeySet
from ._reduce.base import Reducer, SharedPass
from ._reduce.diagnosis import explaining_bad_rows
from ._reduce.group_scores import GroupScores
from ._reduce.joint import COLLISIONS, Joint, JointCounts, require_rows
from ._reduce.thresholds import find_thresholds
from ._request import Request
from ._result.result import Result
from ._review import sampling
from ._review.state import Review


class Engine(FeatureEngine, Protocol):
    """Holds a data set and its digest, and makes passes over them."""

    def output(self, flagging: Flagging) -> Output:
        """Return the issues, the mask and the scores that a flagger gives, in the engine's own collections."""
        ...


class _JointPass(NamedTuple):
    """What the pass that counts the joint finds."""

    joint: Joint
    group_scores: GroupScores | None
    notes: list[str]  # from the checks of alignment


def run(request: Request, engine: Engine) -> Result:
    """Audit an engine's data: the thresholds, the joint, the method's own passes, the review, and the output."""
    task = request.task
    if request.options.are_features:
        engine = cross_validated(engine, request.options, request.seed)
    overview = engine.overview
    with explaining_bad_rows(engine):
        joint, group_scores, notes = _count_joint(engine, request)
        flagger, review = _choose_flags(engine, joint, request)
        flagger = replace(flagger, scorer=task.scorer(flagger.scorer, overview))
        groups = None if group_scores is None else task.rank_groups(engine, joint, flagger, group_scores)
        output = engine.output(Flagging(flagger, joint, request.scores, gathered=groups.issues if groups else None))
    counts = task.user_counts(joint.calibrated)
    return Result(
        schema=overview.schema,
        settings=request.settings,
        thresholds=counts.by_class(joint.thresholds),
        counts=counts,
        output=output,
        n_rows=joint.n_rows // overview.rows_together,
        n_unlabelled=joint.n_unlabelled,
        n_skipped=joint.n_skipped,
        n_disagreeing=joint.n_suspects,
        n_features=overview.n_features,
        n_groups=overview.n_groups,
        group_shape=overview.group_shape,
        ranked_groups=groups.table if groups else None,
        columns=dict(overview.columns),
        forms=dict(overview.forms),
        input_notes=[*notes, *overview.model_notes],
        review=review,
    )


def _count_joint(engine: Reducer, request: Request) -> _JointPass:
    """Find the thresholds, and count the joint together with all that can share its pass."""
    task = request.task
    overview = engine.overview
    close_rows = task.close_rows(find_thresholds(engine, request.threshold), COLLISIONS[request.collision])
    counts = JointCounts(close_rows)
    checks = task.alignment_checks(overview, close_rows) if request.options.check_alignment else None
    samples = checks.samples if checks else ()
    margins = _methods.METHODS[request.method.method].bin_early(close_rows, overview.n_rows)
    groups = task.group_scores(overview)
    found = SharedPass(engine, counts, *samples, margins, groups)

    joint = require_rows(found[counts])
    task.require_enough_classes(joint)
    if margins:
        joint = replace(joint, margins=found[margins])
    notes = checks.run(engine, joint, found, request.has_mean_thresholds) if checks else []
    return _JointPass(joint, found[groups] if groups else None, notes)


def _choose_flags(engine: Reducer, joint: Joint, request: Request) -> tuple[Flagger, Review]:
    """Run the method, leave out the rows that have been reviewed, and draw the spot check."""
    review = Review()
    if request.verdict_lines:
        from ._review.passes import review_of  # it needs pyarrow.compute, which is slow to import

        review = review_of(engine, joint, request.verdict_lines)
    unlimited = _methods.unlimited(engine, joint, request.method)
    if request.spot_check or not review.agreed_rows:
        flagger = _methods.within_top(engine, joint, request.method, unlimited)
    if request.spot_check:
        # The draw takes no notice of the verdicts, so that the same data gives the same rows once they have them.
        sample = sampling.draw(engine, flagger, request.spot_check, request.seed)
        review = replace(review, spot_check=sample.answered_by(review.agreed_rows))
    if review.agreed_rows:
        unreviewed = Unreviewed(unlimited, KeySet([each.row.number for each in review.agreed_rows]))
        flagger = _methods.within_top(engine, joint, request.method, Flagger(unreviewed, unlimited.scorer))
    return flagger, review
