"""The quality of whole classes, under cleanlab's names. Tables are pandas DataFrames.

Each function works from labels and probabilities, from a `confident_joint`, or from a `joint` with `num_examples`.
`**options` are the input options of `audit`.
"""

from typing import TYPE_CHECKING, Any, Unpack

from numpy.typing import ArrayLike

from ._compat.health import Health
from ._options import ClassNames, Data, InputKeywords, ReadingKeywords

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["find_overlapping_classes", "health_summary", "overall_label_health_score", "rank_classes_by_label_quality"]


def rank_classes_by_label_quality(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    class_names: ClassNames | None = None,
    num_examples: int | None = None,
    joint: ArrayLike | None = None,
    confident_joint: ArrayLike | None = None,
    multi_label: bool = False,
    **options: Unpack[ReadingKeywords],
) -> "pd.DataFrame":
    """A row for each class, noisiest first."""
    named: InputKeywords = {**options, "class_names": class_names}
    return Health(labels, pred_probs, joint, confident_joint, num_examples, multi_label, named).classes()


def find_overlapping_classes(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    asymmetric: bool = False,
    class_names: ClassNames | None = None,
    num_examples: int | None = None,
    joint: ArrayLike | None = None,
    confident_joint: ArrayLike | None = None,
    multi_label: bool = False,
    **options: Unpack[ReadingKeywords],
) -> "pd.DataFrame":
    """A row for each pair of classes, most confused first; with `asymmetric`, for each direction."""
    named: InputKeywords = {**options, "class_names": class_names}
    return Health(labels, pred_probs, joint, confident_joint, num_examples, multi_label, named).pairs(asymmetric)


def overall_label_health_score(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    num_examples: int | None = None,
    confident_joint: ArrayLike | None = None,
    joint: ArrayLike | None = None,
    multi_label: bool = False,
    verbose: bool = True,
    **options: Unpack[InputKeywords],
) -> float:
    """The estimated share of labels that are right."""
    return Health(labels, pred_probs, joint, confident_joint, num_examples, multi_label, options).score(verbose)


def health_summary(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    asymmetric: bool = False,
    class_names: ClassNames | None = None,
    num_examples: int | None = None,
    joint: ArrayLike | None = None,
    confident_joint: ArrayLike | None = None,
    multi_label: bool = False,
    verbose: bool = True,
    **options: Unpack[ReadingKeywords],
) -> dict[str, Any]:
    """The other three and the joint, from one count."""
    named: InputKeywords = {**options, "class_names": class_names}
    health = Health(labels, pred_probs, joint, confident_joint, num_examples, multi_label, named)
    classes, pairs = health.classes(), health.pairs(asymmetric)
    if verbose:
        print(f"Classes, noisiest first:\n{classes}\n\nPairs, most confused first:\n{pairs}\n")
    return {
        "overall_label_health_score": health.score(verbose),
        "joint": health.joint,
        "classes_by_label_quality": classes,
        "overlapping_classes": pairs,
    }
