"""The quality of whole tags. Tables are pandas DataFrames. `**options` are the input options of `audit`."""

from typing import TYPE_CHECKING, Any, Unpack

from numpy.typing import ArrayLike

from .. import _compat
from .._options import ClassNames, Data, InputKeywords, ReadingKeywords

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "common_multilabel_issues",
    "multilabel_health_summary",
    "overall_multilabel_health_score",
    "rank_classes_by_multilabel_quality",
]


def common_multilabel_issues(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    class_names: ClassNames | None = None,
    confident_joint: ArrayLike | None = None,
    **options: Unpack[ReadingKeywords],
) -> "pd.DataFrame":
    """For each tag, how often it is spurious and how often missing, commonest first."""
    named: InputKeywords = {**options, "class_names": class_names}
    return _compat.health.TagHealth(labels, pred_probs, confident_joint, named).common_issues()


def rank_classes_by_multilabel_quality(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    class_names: ClassNames | None = None,
    joint: ArrayLike | None = None,
    confident_joint: ArrayLike | None = None,
    **options: Unpack[ReadingKeywords],
) -> "pd.DataFrame":
    """A row for each tag, most spurious first. `joint` is another name for `confident_joint`, and takes counts."""
    named: InputKeywords = {**options, "class_names": class_names}
    return _compat.health.TagHealth(labels, pred_probs, confident_joint if joint is None else joint, named).classes()


def overall_multilabel_health_score(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    confident_joint: ArrayLike | None = None,
    **options: Unpack[InputKeywords],
) -> float:
    """The share of rows without a flagged tag."""
    return _compat.health.TagHealth(labels, pred_probs, confident_joint, options).score


def multilabel_health_summary(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    class_names: ClassNames | None = None,
    num_examples: int | None = None,
    confident_joint: ArrayLike | None = None,
    verbose: bool = True,
    **options: Unpack[ReadingKeywords],
) -> dict[str, Any]:
    """The other three, from one audit. `num_examples` has no effect."""
    named: InputKeywords = {**options, "class_names": class_names}
    health = _compat.health.TagHealth(labels, pred_probs, confident_joint, named)
    classes, common = health.classes(), health.common_issues()
    if verbose:
        print(f"Tags, most spurious first:\n{classes}\n\nCommonest issues:\n{common}\n\nHealth {health.score:.2f}.")
    return {
        "overall_multilabel_health_score": health.score,
        "classes_by_multilabel_quality": classes,
        "common_multilabel_issues": common,
    }
