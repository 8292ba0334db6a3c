"""`audit`, on one machine."""

import inspect
from collections.abc import Sequence

from . import _pipeline
from ._describe.inputs import describe
from ._engines.local import LocalEngine
from ._options import (
    BlankTags,
    ClassNames,
    CollisionName,
    Data,
    IgnoreLabel,
    MethodName,
    OnInvalid,
    ProbsColumn,
    Progress,
    RankBy,
    TaskName,
    Threshold,
)
from ._request import Request
from ._result.result import Result
from ._review.decisions import DecisionFiles


def audit(
    labels: Data | None = None,
    pred_probs: Data | None = None,
    *,
    task: TaskName = "classification",
    blank_tags: BlankTags | None = None,
    lengths: Data | None = None,
    words: Data | None = None,
    words_col: str | None = None,
    features: Data | None = None,
    features_col: str | Sequence[str] | None = None,
    fold_by: Data | None = None,
    seed: int = 0,
    method: MethodName | None = None,
    threshold: Threshold = "mean",
    collision: CollisionName = "argmax",
    frac_noise: float = 1.0,
    min_examples_per_class: int = 1,
    top: int | None = None,
    rank_by: RankBy | None = None,
    max_score: float | None = None,
    decisions: DecisionFiles | None = None,
    spot_check: int | None = None,
    show_cols: str | Sequence[str] = (),
    check_alignment: bool = True,
    scores: bool = False,
    class_names: ClassNames | None = None,
    ids: Data | None = None,
    label_col: str | None = None,
    probs_col: ProbsColumn | None = None,
    id_col: str | None = None,
    top_classes: Data | None = None,
    top_classes_col: str | None = None,
    n_classes: int | None = None,
    logits: bool = False,
    ignore_label: IgnoreLabel = (),
    on_invalid: OnInvalid = "raise",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Find the rows that are probably mislabelled.

    Parameters
    ----------
    labels : array, table, path, glob or list of paths
        The given class of each row. A table may hold the probabilities too.
    pred_probs : array, table, path, glob, list of paths or Ensemble
        A row of out-of-sample probabilities for each label. docs/inputs.md lists every form.
    progress : callable
        Called with the step's title, the rows done and the rows in all, for each block.
    task : "classification", "multilabel", "tokens" or "segmentation"
        What has a label: each row, each tag of a row, each token of a sentence, or each pixel of an image.
    blank_tags : "absent" or "unknown"
        For tags, what an empty cell, NaN or a null list means. Unknown tags are left out.
    lengths : array or path
        For tokens in flat arrays, how many each sentence has.
    words : list, array or path
        For tokens, their text, in the shape of the labels.
    words_col : str
        The same, as a table column. One named "tokens" or "words" is taken by itself.
    features : array, table, path, glob or list of paths
        Embeddings or other features, in place of `pred_probs`. A linear model is cross-validated on them.
    features_col : str or list of str
        The table column with the features, or a pattern or list for one column a feature.
    fold_by : array, path or str
        A group for each row, or the table column that has it. The rows of a group are never split between folds.
    seed : int
        Decides the folds, and the rows of the spot check.
    method : str
        Which rows to flag. docs/method.md defines each, and docs/quality.md helps to choose. The default is
        "prune_by_noise_rate", and for segmentation "prune_by_count".
    threshold : "mean", a percentile, or a probability for each class
        From what probability on a row is confident in a class.
    collision : "argmax" or "confident"
        What a row that is confident in several classes counts as: its argmax, or the likeliest of those classes.
    frac_noise : float in (0, 1]
        Scales how many rows are flagged.
    min_examples_per_class : int
        How many rows each class keeps unflagged.
    top : int
        Keeps at most this many flags, the worst.
    rank_by : "normalized_margin" or "self_confidence"
        The score that orders the flags. Each method has a default; `posterior` has only its own.
    max_score : float
        Flags every row with a score up to this, in place of the method's choice. `Result.measure` suggests one.
    decisions : path, glob or list of paths
        CSV files of verdicts, as the report gives them. Those rows are not flagged again.
    spot_check : int
        Draws this many rows, flagged or not. From their verdicts, `Result.measure` tells how many labels are wrong.
    show_cols : str or list of str
        Table columns, such as the text, to carry into the issues, the summary and the report.
    check_alignment : bool
        Whether to refuse labels and probabilities that look shifted or swapped.
    scores : bool
        Whether `result.scores` gives every row's score, and `save` writes it.
    class_names : sequence, mapping or path
        The label of each column. Labels that are not column numbers need it, unless the headings name them.
    ids : array, table or path
        An id for each row, for the result's tables.
    label_col : str
        The table column with the labels. It need not be named if only one could be meant.
    probs_col : str, list of str or Ensemble
        The table column with the probabilities, or a pattern or list for one column a class.
    id_col : str
        The table column with the ids. If two tables have it, they must agree.
    top_classes : array, table or path
        For top-k input, the class of each probability.
    top_classes_col : str
        The same, as a table column.
    n_classes : int
        How many classes top-k input has. For features with labels that count from 0, it spares a pass.
    logits : bool
        Whether the values are logits or log-probabilities.
    ignore_label : label, list of labels, or None
        The label of rows that have none. With any value, None too, null labels are also left out.
    on_invalid : "raise" or "skip"
        What becomes of rows with NaN, infinity or only zeros.
    threads : int
        How many cores to use. By default all, and on a cluster those of a task.

    Returns
    -------
    Result
        The flags as `mask` and `issues`, and the estimates of the noise. Printing it gives a summary.

    Raises
    ------
    InputError
        For input or settings that cannot be used. The message names the cause.

    Examples
    --------
    >>> labels = ["cat", "cat", "cat", "dog", "dog", "dog"]
    >>> pred_probs = [[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.1, 0.9], [0.3, 0.7]]
    >>> result = cl_fast.audit(labels, pred_probs, class_names=["cat", "dog"])
    >>> result.issues.select(["row", "given_label", "suggested_label"]).to_pylist()
    [{'row': 2, 'given_label': 'cat', 'suggested_label': 'dog'}]
    """
    request = Request.of(locals())
    return _pipeline.run(request, LocalEngine(describe(request.task, request.inputs, request.options), progress))


def with_shared_parameters(docstring: str | None) -> str:
    """Return the docstring of an engine's `audit`, with the entries of the options that all engines take."""
    own, _, rest = inspect.cleandoc(docstring or "").partition("\n\nReturns\n")
    shared = (inspect.getdoc(audit) or "").partition("for each block.\n")[2].partition("\n\nReturns\n")[0]
    return f"{own}\n{shared}\n\nReturns\n{rest}"
