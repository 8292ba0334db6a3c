"""`audit` on Spark, and on Spark Connect."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import _pipeline
from ._audit import with_shared_parameters
from ._describe import files
from ._errors import InputError, needs_extra
from ._options import (
    BlankTags,
    ClassNames,
    CollisionName,
    Data,
    IgnoreLabel,
    MethodName,
    OnInvalid,
    ProbsColumn,
    RankBy,
    TaskName,
    Threshold,
)
from ._request import Request
from ._result.result import Result
from ._review.decisions import DecisionFiles

with needs_extra("spark"):
    from pyspark.sql import DataFrame

    from ._engines.spark import inputs
    from ._engines.spark.annotate import annotate
    from ._engines.spark.output import SparkOutput

__all__ = ["SparkResult", "audit"]


@dataclass(eq=False, repr=False, kw_only=True)
class SparkResult(Result):
    """The `Result` of an audit on Spark, which can also add the flags to the DataFrame that was audited.

    Examples
    --------
    >>> cl_fast.spark.audit(df).annotate().where("is_label_issue").show()  # doctest: +SKIP
    """

    output: SparkOutput
    df: DataFrame | None = None  # if that is what was audited

    def annotate(self) -> DataFrame:
        """Add the flags and the scores to the DataFrame that was audited.

        Returns
        -------
        DataFrame
            The input, with `is_label_issue`, `label_score` and, for flagged rows, `suggested_label`.

        Examples
        --------
        >>> result.annotate().where("NOT is_label_issue").write.parquet("kept")  # doctest: +SKIP
        """
        if self.df is None:
            raise InputError("annotate() needs the audit of a DataFrame. After one of paths, join `issues` on the id.")
        if not self.task.has_one_label_a_row:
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
    """Do as `cl_fast.audit` does, for a DataFrame, or for paths that the executors open, which is much faster.

    In a DataFrame with integer ids, ties go to the lower id; else they go to the earlier row.

    Parameters
    ----------
    df : DataFrame, path, glob or list of paths
        Holds the labels, and the probabilities as an array or ML vector column, or as a column for each class.
    pred_probs : path, glob or list of paths
        The probabilities, if they are in other files than the labels. A path in second place is taken for this.

    Returns
    -------
    SparkResult
        Its `issues` and `scores` are DataFrames, and `annotate` adds the flags to the input.

    Raises
    ------
    InputError
        For input or settings that cannot be used. The message names the cause.

    Examples
    --------
    >>> result = cl_fast.spark.audit(spark.read.parquet("scored"), "label", "probs", "id")  # doctest: +SKIP
    >>> result.issues.show(5)  # doctest: +SKIP
    """
    is_frame = hasattr(df, "sparkSession")
    if not is_frame and label_col is not None and not _is_column_name(label_col):
        pred_probs = label_col
        label_col = None
    request = Request.of(locals() | {"labels": df})
    engine = inputs.from_frame(request) if is_frame else inputs.from_files(request)
    return SparkResult(**vars(_pipeline.run(request, engine)), df=df if is_frame else None)


def _is_column_name(value: object) -> bool:
    return isinstance(value, str) and not files.looks_like_path(value)


audit.__doc__ = with_shared_parameters(audit.__doc__)
