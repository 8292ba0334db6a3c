"""The quality of whole classes, under cleanlab's names. Tables are pandas DataFrames, so this needs an extra.

Each function works from labels and probabilities, from a `confident_joint`, or from a `joint` with `num_examples`.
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
    """Estimate how many wrong labels each class has, and how many of its rows went to other classes.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    class_names : sequence, mapping or path, optional
        The name of each column of the probabilities. The result then shows the names too.
    num_examples, joint, confident_joint : optional
        In place of the probabilities, pass the K x K counts, or P(given, true) and the number of rows.
    multi_label : bool
        True is refused. For tags, use `cl_fast.multilabel_classification.dataset`.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    DataFrame
        A row for each class, noisiest first. "Label Issues" and "Label Noise" are the number and the share of its
        labels that are wrong. The two "Inverse" columns are those of its true rows that have another label.

    Examples
    --------
    >>> table = cl_fast.dataset.rank_classes_by_label_quality(confident_joint=[[9, 1], [4, 6]])
    >>> table[["Class Index", "Label Issues", "Inverse Label Issues"]].to_numpy().tolist()
    [[1, 4, 1], [0, 1, 4]]
    """
    health = Health(
        labels,
        pred_probs,
        joint=joint,
        confident_joint=confident_joint,
        num_examples=num_examples,
        multi_label=multi_label,
        options={**options, "class_names": class_names},
    )
    return health.classes()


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
    """Estimate how often each pair of classes is confused in the labels.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    asymmetric : bool
        Whether to list the two directions of a pair apart. Class A is then the given label, and B the true one.
    class_names : sequence, mapping or path, optional
        The name of each column of the probabilities. The result then shows the names too.
    num_examples, joint, confident_joint : optional
        In place of the probabilities, pass the K x K counts, or P(given, true) and the number of rows.
    multi_label : bool
        True is refused. For tags, use `cl_fast.multilabel_classification.dataset`.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    DataFrame
        A row for each pair, most confused first, with the number of such rows and their share of all.

    Examples
    --------
    >>> table = cl_fast.dataset.find_overlapping_classes(confident_joint=[[9, 0, 1], [0, 7, 3], [0, 2, 8]])
    >>> table[["Class Index A", "Class Index B", "Num Overlapping Examples"]].to_numpy().tolist()
    [[1, 2, 5], [0, 2, 1], [0, 1, 0]]
    """
    health = Health(
        labels,
        pred_probs,
        joint=joint,
        confident_joint=confident_joint,
        num_examples=num_examples,
        multi_label=multi_label,
        options={**options, "class_names": class_names},
    )
    return health.pairs(asymmetric)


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
    """Estimate the share of the labels that are right.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    num_examples, joint, confident_joint : optional
        In place of the probabilities, pass the K x K counts, or P(given, true) and the number of rows.
    multi_label : bool
        True is refused. For tags, use `cl_fast.multilabel_classification.dataset`.
    verbose : bool
        Whether to print the score, and the number of wrong labels.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    float
        The share, in [0, 1].

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 1]
    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9]]
    >>> round(float(cl_fast.dataset.overall_label_health_score(labels, probs, verbose=False)), 2)
    0.83
    """
    health = Health(
        labels,
        pred_probs,
        joint=joint,
        confident_joint=confident_joint,
        num_examples=num_examples,
        multi_label=multi_label,
        options=options,
    )
    return health.score(verbose)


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
    """Estimate the share of right labels, the noise of each class and the overlap of each pair, from one count.

    Parameters
    ----------
    labels, pred_probs : array, table or path
        Each row's given class and out-of-sample probabilities, in any form that `cl_fast.audit` takes.
    asymmetric : bool
        As for `find_overlapping_classes`.
    class_names : sequence, mapping or path, optional
        The name of each column of the probabilities. The result then shows the names too.
    num_examples, joint, confident_joint : optional
        In place of the probabilities, pass the K x K counts, or P(given, true) and the number of rows.
    multi_label : bool
        True is refused. For tags, use `cl_fast.multilabel_classification.dataset`.
    verbose : bool
        Whether to print the tables and the score.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    dict
        "joint" is P(given, true). "overall_label_health_score", "classes_by_label_quality" and "overlapping_classes"
        are what the other three functions of this module return.

    Examples
    --------
    >>> summary = cl_fast.dataset.health_summary(confident_joint=[[9, 1], [4, 6]], verbose=False)
    >>> summary["joint"].round(2).tolist()
    [[0.45, 0.05], [0.2, 0.3]]
    """
    health = Health(
        labels,
        pred_probs,
        joint=joint,
        confident_joint=confident_joint,
        num_examples=num_examples,
        multi_label=multi_label,
        options={**options, "class_names": class_names},
    )
    classes = health.classes()
    pairs = health.pairs(asymmetric)
    if verbose:
        print(f"Classes, noisiest first:\n{classes}\n\nPairs, most confused first:\n{pairs}\n")
    return {
        "overall_label_health_score": health.score(verbose),
        "joint": health.joint,
        "classes_by_label_quality": classes,
        "overlapping_classes": pairs,
    }
