"""Refuses labels and probabilities that do not belong together. docs/inputs.md says what each check can see.

Wrong labels are what an audit is for, so each check looks for a pattern that label noise does not make. The checks go
by the joint, and by samples that are drawn in the joint's own pass.
"""

from collections.abc import Sequence

from ..._digest.extracts import CloseRows
from ..._read.description import Overview
from ..base import Reducer
from ..joint import Joint
from ..tag_counts import TagCounts
from .borders import BorderSample, check_borders, could_hide_a_shift
from .chance import check_all_rows
from .columns import check_binary_scores, check_columns
from .images import ImageSample, check_images, check_orientation
from .runs import FEWEST_RUNS, RunSample
from .schemes import check_scheme
from .stretches import check_shards, check_shift, check_stretches
from .swapped_tags import TagSample, check_tags

type Sample = RunSample | BorderSample | TagSample | ImageSample


def blank_samples(overview: Overview, close_rows: CloseRows) -> list[Sample]:
    """Return the reductions that draw what a task's checks need. They must come after that of the joint."""
    if overview.task == "multilabel":
        return [TagSample(overview)]
    if overview.task == "segmentation":  # no stretch is looked for among pixels, so a few runs will do
        return [RunSample(close_rows, overview.n_rows, FEWEST_RUNS), ImageSample(close_rows, overview)]
    runs = RunSample(close_rows, overview.n_rows)
    if overview.task == "tokens":
        return [runs]
    return [runs, BorderSample(close_rows, overview)]


def require_aligned(engine: Reducer, joint: Joint, samples: Sequence[Sample], has_mean_thresholds: bool) -> None:
    """Refuse what the samples show to be misaligned. The checks that name a cause come before the one that cannot."""
    overview = engine.overview
    match samples:
        case [TagSample() as tags]:
            check_tags(engine, joint, tags)
            check_all_rows(TagCounts.of(joint.counted), None, overview)
        case [RunSample() as runs, ImageSample() as images]:
            check_orientation(images)
            check_columns(joint, overview.names)
            check_images(images)
            check_all_rows(joint.counted, runs, overview)
        case [RunSample() as runs]:
            check_columns(joint, overview.names)
            check_shift(runs, overview)
            check_scheme(runs, overview)
            check_stretches(joint, runs, overview)
            check_all_rows(joint.counted, runs, overview)
        case [RunSample() as runs, BorderSample() as borders]:
            if runs.has_alike_neighbours(joint.class_sizes):  # in other data, a shift leaves agreement at chance
                check_borders(borders, runs, overview.n_classes)
                check_shift(runs, overview)
            if not overview.n_features:  # a model of features has learnt its columns from the labels
                check_columns(joint, overview.names)
            if overview.one_score and has_mean_thresholds:
                check_binary_scores(joint)
            check_stretches(joint, runs, overview)
            check_shards(runs, overview.shards)
            check_all_rows(joint.counted, runs, overview)


def notes_on(samples: Sequence[Sample], overview: Overview) -> list[str]:
    """Return a caution if the checks have found signs of a fault, but too few to refuse the input."""
    if overview.are_rows_matched:
        return []
    match samples:
        case [RunSample() as runs, BorderSample() as borders] if could_hide_a_shift(borders, runs):
            return [
                "The rows are sorted by class, and the model disagrees with the labels where the classes meet. If one "
                "input has lost a row, the flags are on the wrong rows: give both inputs ids, or check their order."
            ]
    return []
