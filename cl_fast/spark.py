"""`audit` on Spark, and on Spark Connect."""

import inspect
from collections.abc import Sequence

from . import _pipeline
from ._audit import shared_parameters
from ._errors import needs_extra
from ._methods.selection import Selection
from ._options import ClassNames, CollisionName, IgnoreLabel, InputOptions, MethodName, OnInvalid, RankBy, Threshold
from ._result import Result

with needs_extra("spark"):
    from pyspark.sql import DataFrame

    from ._engines.spark.annotate import annotate
    from ._engines.spark.engine import SparkEngine
    from ._engines.spark.outputs import SparkFlags

__all__ = ["SparkResult", "audit"]


class SparkResult(Result):
    flags: SparkFlags

    def annotate(self) -> DataFrame:
        """The input, with `is_label_issue`, `label_score` and, for flagged rows, `suggested_label`."""
        return annotate(self.flags.engine, self.flags.flagger)


def audit(
    df: DataFrame,
    label_col: str | None = None,
    probs_col: str | Sequence[str] | None = None,
    id_col: str | None = None,
    *,
    method: MethodName = "prune_by_noise_rate",
    threshold: Threshold = "mean",
    collision: CollisionName = "argmax",
    frac_noise: float = 1.0,
    min_examples_per_class: int = 1,
    top: int | None = None,
    rank_by: RankBy | None = None,
    check_alignment: bool = True,
    scores: bool = False,
    class_names: ClassNames | None = None,
    top_classes_col: str | None = None,
    n_classes: int | None = None,
    logits: bool = False,
    ignore_label: IgnoreLabel = (),
    on_invalid: OnInvalid = "raise",
    threads: int | None = None,
) -> SparkResult:
    """`cl_fast.audit` for a DataFrame.

    The result's `issues` and `scores` are DataFrames. Ties go to the lower id if ids are integers, and else to the
    earlier row.

    Parameters
    ----------
    df : DataFrame
        Holds the labels, and the probabilities as an array or ML vector column, or as a column for each class.
    """
    selection = Selection(method, frac_noise, min_examples_per_class, top, rank_by)
    settings = _pipeline.Settings(selection, threshold, collision, check_alignment, scores)
    options = InputOptions(
        class_names=class_names,
        label_col=label_col,
        probs_col=probs_col,
        id_col=id_col,
        top_classes_col=top_classes_col,
        n_classes=n_classes,
        logits=logits,
        ignore_label=ignore_label,
        on_invalid=on_invalid,
        threads=threads,
    )
    engine = SparkEngine(df, options)
    joint, flagger = _pipeline.run(engine, settings)
    return SparkResult.of(engine.overview, settings, joint, SparkFlags(engine, settings, joint, flagger))


audit.__doc__ = f"{inspect.getdoc(audit)}\n{shared_parameters('ids', 'top_classes')}"
