"""The quality of whole tags, of which there are K. Tables are pandas DataFrames, so this needs an extra.

A spurious tag is one that a row has and should not have. A missing tag is the reverse.
"""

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
    """Count how often each tag is flagged as spurious, and how often as missing.

    Parameters
    ----------
    labels, pred_probs : list, array, table or path
        Each row's tags, and an out-of-sample probability for each tag, in any form that `cl_fast.audit` takes.
    class_names : sequence, mapping or path, optional
        The name of each column of the probabilities. The result then shows the names too.
    confident_joint : array of shape (K, 2, 2), optional
        Each tag's counts, to use in place of those that the probabilities give.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    DataFrame
        Two rows for each tag, commonest first. "In Given Label" is true in the one that counts spurious tags.

    Examples
    --------
    >>> labels = [[0], [0], [0, 1], [1], [1], [1]]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.9, 0.1], [0.2, 0.8], [0.1, 0.9], [0.1, 0.7]]
    >>> table = cl_fast.multilabel_classification.dataset.common_multilabel_issues(labels, probs)
    >>> table[["Class Index", "In Given Label", "Num Examples"]].head(1).to_dict("records")
    [{'Class Index': 1, 'In Given Label': True, 'Num Examples': 1}]
    """
    health = _compat.health.TagHealth(labels, pred_probs, confident_joint, {**options, "class_names": class_names})
    return health.common_issues()


def rank_classes_by_multilabel_quality(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    class_names: ClassNames | None = None,
    joint: ArrayLike | None = None,
    confident_joint: ArrayLike | None = None,
    **options: Unpack[ReadingKeywords],
) -> "pd.DataFrame":
    """Order the tags by how often they are flagged as spurious.

    Parameters
    ----------
    labels, pred_probs : list, array, table or path
        Each row's tags, and an out-of-sample probability for each tag, in any form that `cl_fast.audit` takes.
    class_names : sequence, mapping or path, optional
        The name of each column of the probabilities. The result then shows the names too.
    joint : array of shape (K, 2, 2), optional
        Another name for `confident_joint`. It too takes counts.
    confident_joint : array of shape (K, 2, 2), optional
        Each tag's counts, to use in place of those that the probabilities give.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    DataFrame
        A row for each tag, worst first. "Label Issues" counts where it is spurious, and "Inverse Label Issues" where
        it is missing. The two "Noise" columns are those as shares of all rows.

    Examples
    --------
    >>> labels = [[0], [0], [0, 1], [1], [1], [1]]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.9, 0.1], [0.2, 0.8], [0.1, 0.9], [0.1, 0.7]]
    >>> table = cl_fast.multilabel_classification.dataset.rank_classes_by_multilabel_quality(labels, probs)
    >>> table[["Class Index", "Label Issues"]].to_numpy().tolist()
    [[1, 1], [0, 0]]
    """
    counts = confident_joint if joint is None else joint
    return _compat.health.TagHealth(labels, pred_probs, counts, {**options, "class_names": class_names}).classes()


def overall_multilabel_health_score(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    confident_joint: ArrayLike | None = None,
    **options: Unpack[InputKeywords],
) -> float:
    """Return the share of the rows that have no flagged tag.

    Parameters
    ----------
    labels, pred_probs : list, array, table or path
        Each row's tags, and an out-of-sample probability for each tag, in any form that `cl_fast.audit` takes.
    confident_joint : array of shape (K, 2, 2), optional
        Each tag's counts, to use in place of those that the probabilities give.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    float
        The share, in [0, 1].

    Examples
    --------
    >>> labels = [[0], [0], [0, 1], [1], [1], [1]]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.9, 0.1], [0.2, 0.8], [0.1, 0.9], [0.1, 0.7]]
    >>> score = cl_fast.multilabel_classification.dataset.overall_multilabel_health_score(labels, probs)
    >>> round(float(score), 2)
    0.83
    """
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
    """Return the share of sound rows, the worst tags and the commonest issues, from one audit.

    Parameters
    ----------
    labels, pred_probs : list, array, table or path
        Each row's tags, and an out-of-sample probability for each tag, in any form that `cl_fast.audit` takes.
    class_names : sequence, mapping or path, optional
        The name of each column of the probabilities. The result then shows the names too.
    num_examples : int, optional
        Has no effect.
    confident_joint : array of shape (K, 2, 2), optional
        Each tag's counts, to use in place of those that the probabilities give.
    verbose : bool
        Whether to print the tables and the score.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    dict
        "overall_multilabel_health_score", "classes_by_multilabel_quality" and "common_multilabel_issues" are what the
        other three functions of this module return.

    Examples
    --------
    >>> labels = [[0], [0], [0, 1], [1], [1], [1]]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.9, 0.1], [0.2, 0.8], [0.1, 0.9], [0.1, 0.7]]
    >>> summary = cl_fast.multilabel_classification.dataset.multilabel_health_summary(labels, probs, verbose=False)
    >>> summary["classes_by_multilabel_quality"]["Class Index"].tolist()
    [1, 0]
    """
    health = _compat.health.TagHealth(labels, pred_probs, confident_joint, {**options, "class_names": class_names})
    classes = health.classes()
    common = health.common_issues()
    if verbose:
        print(f"Tags, most spurious first:\n{classes}\n\nCommonest issues:\n{common}\n\nHealth {health.score:.2f}.")
    return {
        "overall_multilabel_health_score": health.score,
        "classes_by_multilabel_quality": classes,
        "common_multilabel_issues": common,
    }
