"""`audit` on Spark, and on Spark Connect."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace

from . import _pipeline
from ._audit import shared_parameters
from ._describe import files
from ._describe.features import choose_values
from ._errors import InputError, needs_extra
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
    RankBy,
    TaskName,
    Threshold,
    for_task,
)
from ._result.result import Result
from ._review.decisions import DecisionFiles, read_decisions

with needs_extra("spark"):
    from pyspark.sql import DataFrame

    from ._engines.spark import inputs
    from ._engines.spark.annotate import annotate
    from ._engines.spark.output import SparkOutput

__all__ = ["SparkResult", "audit"]


@dataclass(frozen=True, eq=False, repr=False)
class SparkResult(Result):
    output: SparkOutput
    df: DataFrame | None = None  # if that is what was audited

    def annotate(self) -> DataFrame:
        """The input, with `is_label_issue`, `label_score` and, for flagged rows, `suggested_label`."""
        if self.df is None:
            raise InputError("annotate() needs the audit of a DataFrame. After one of paths, join `issues` on the id.")
        if self.task != "classification":
            raise InputError("annotate() is for rows with one label. For tags or tokens, join `issues` on the id.")
        if self.review.agreed_rows and not self.output.rows_are_ids:
            raise InputError(
                "With decisions, annotate() needs integer ids. Use cl_fast.clean, or join `issues` on the id."
            )
        return annotate(self.df, self.output.engine, self.output.flagger)


def audit(
    df: DataFrame | Data,
    label_col: str | Data | None = None,
    probs_col: ProbsColumn | None = None,
    id_col: str | None = None,
    *,
    pred_probs: Data | None = None,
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
    top_classes_col: str | None = None,
    ids: Data | None = None,
    top_classes: Data | None = None,
    n_classes: int | None = None,
    logits: bool = False,
    ignore_label: IgnoreLabel = (),
    on_invalid: OnInvalid = "raise",
    threads: int | None = None,
) -> SparkResult:
    """`cl_fast.audit` for a DataFrame, or for paths that the executors open, which is much faster.

    The result's `issues` and `scores` are DataFrames. In a DataFrame with integer ids, ties go to the lower id; else
    they go to the earlier row.

    Parameters
    ----------
    df : DataFrame, path, glob or list of paths
        Holds the labels, and the probabilities as an array or ML vector column, or as a column for each class.
    pred_probs : path, glob or list of paths
        The probabilities, if they are in other files than the labels. A path in second place is taken for this.
    """
    is_frame = hasattr(df, "sparkSession")
    if not is_frame and label_col is not None and not _is_column_name(label_col):
        label_col, pred_probs = None, label_col
    selection = MethodSettings(
        _pipeline.method_for(task, method), frac_noise, min_examples_per_class, top, rank_by, max_score
    )
    settings = _pipeline.Settings(
        selection, threshold, collision, check_alignment, scores, seed, task, spot_check, read_decisions(decisions)
    )
    options = InputOptions(
        class_names=class_names,
        label_col=None if label_col is None else str(label_col),
        probs_col=probs_col,
        id_col=id_col,
        show_cols=show_cols,
        top_classes_col=top_classes_col,
        ids=ids,
        top_classes=top_classes,
        n_classes=n_classes,
        logits=logits,
        ignore_label=ignore_label,
        on_invalid=on_invalid,
        blank_tags=blank_tags,
        threads=threads,
    )
    pred_probs, options = choose_values(pred_probs, options, features, features_col, fold_by, seed)
    options = for_task(options, task, lengths, words, words_col)
    if is_frame and pred_probs is not None:
        raise InputError(f"A DataFrame holds the values too: pass {options.values_option}, the name of their column.")
    if is_frame:
        engine = inputs.from_frame(df, options, check_alignment)
    else:
        engine = inputs.from_files(df, pred_probs, options, check_alignment)
    if isinstance(options, FeatureOptions):
        engine = cross_validated(engine, options)
    outcome = _pipeline.run(engine, settings)
    result = SparkResult.of(engine.overview, settings, outcome, SparkOutput(engine, settings, outcome))
    return replace(result, df=df if is_frame else None)


def _is_column_name(value: object) -> bool:
    return isinstance(value, str) and not files.looks_like_path(value)


audit.__doc__ = f"{inspect.getdoc(audit)}\n{shared_parameters()}"
