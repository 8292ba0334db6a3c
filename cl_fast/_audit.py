"""`audit`, on one machine."""

import inspect
from collections.abc import Sequence
from functools import partial

from . import _pipeline
from ._describe.features import choose_values
from ._describe.inputs import describe
from ._engines.local import LocalEngine
from ._features.cross_validation import cross_validated
from ._methods.shared import MethodSettings
from ._options import (
    BlankTags,
    ClassNames,
    CollisionName,
    Data,
    FeatureOptions,
    IgnoreLabel,
    InputOptions,
    MethodName,
    OnInvalid,
    ProbsColumn,
    Progress,
    RankBy,
    TaskName,
    Threshold,
    for_task,
)
from ._output.base import LocalOutput, Output
from ._output.details import find_highlights
from ._output.issues import Issues, issues_in
from ._output.pixels import PixelOutput
from ._result.result import Result
from ._review.decisions import DecisionFiles, read_decisions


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
    """Finds the rows that are probably mislabelled.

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

    Raises
    ------
    InputError
        For input or settings that cannot be used. The message names the cause.
    """
    selection = MethodSettings(
        _pipeline.method_for(task, method), frac_noise, min_examples_per_class, top, rank_by, max_score
    )
    settings = _pipeline.Settings(
        selection, threshold, collision, check_alignment, scores, seed, task, spot_check, read_decisions(decisions)
    )
    options = InputOptions(
        class_names=class_names,
        ids=ids,
        label_col=label_col,
        probs_col=probs_col,
        id_col=id_col,
        show_cols=show_cols,
        top_classes=top_classes,
        top_classes_col=top_classes_col,
        n_classes=n_classes,
        logits=logits,
        ignore_label=ignore_label,
        on_invalid=on_invalid,
        blank_tags=blank_tags,
        threads=threads,
    )
    pred_probs, options = choose_values(pred_probs, options, features, features_col, fold_by, seed)
    options = for_task(options, task, lengths, words, words_col)
    description = describe(labels, pred_probs, options, check_alignment=check_alignment)
    engine = LocalEngine(description, progress)
    if isinstance(options, FeatureOptions):
        engine = cross_validated(engine, options, threads)
    outcome = _pipeline.run(engine, settings)
    return Result.of(engine.overview, settings, outcome, _flags(engine, outcome, scores))


def _flags(engine: LocalEngine, outcome: _pipeline.Outcome, with_scores: bool) -> Output:
    overview, flagger, counts = engine.overview, outcome.flagger, outcome.joint.calibrated
    if outcome.pixel_issues:
        pixel_scores = engine.map(flagger.scorer.scores, "Scores") if with_scores else None
        return PixelOutput(outcome.pixel_issues, overview, engine.map(flagger.mask), pixel_scores)
    highlights = find_highlights(engine, flagger, counts) if overview.has_words else None
    issues = Issues(engine.map(partial(issues_in, flagger, overview)), overview, expected=outcome.joint.n_suspects)
    return LocalOutput(issues, counts, engine.scores(flagger.scorer) if with_scores else None, highlights)


def shared_parameters() -> str:
    """The docstring entries of the options that every engine's `audit` takes."""
    return (inspect.getdoc(audit) or "").partition("for each block.\n")[2]
