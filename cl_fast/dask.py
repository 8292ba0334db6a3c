"""`audit` on Dask, with whichever scheduler is current."""

import inspect
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from . import _pipeline
from ._audit import shared_parameters
from ._describe.class_names import class_names_from, wants_sorted
from ._describe.features import choose_values
from ._errors import needs_extra
from ._features.blas import blas_threads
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

with needs_extra("dask"):
    from dask import is_dask_collection

    from ._engines.dask import inputs
    from ._engines.dask.output import DaskOutput

__all__ = ["audit"]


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
) -> Result:
    """`cl_fast.audit` for Dask arrays, Dask DataFrames, or paths that the workers can open.

    The result's `mask` and `scores` are Dask arrays, and its `issues` a Dask DataFrame. The workers save them.

    Parameters
    ----------
    labels : Dask collection, array or path
        The given class of each row. A table may hold the probabilities too.
    pred_probs : Dask collection or path
        A row of out-of-sample probabilities for each label.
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
    names = class_names if wants_sorted(class_names) else class_names_from(class_names)
    options = replace(options, threads=threads or 1, class_names=names)  # a task has one core
    pred_probs, options = choose_values(pred_probs, options, features, features_col, fold_by, seed)
    options = for_task(options, task, lengths, words, words_col)
    if not any(map(is_dask_collection, (*inputs.members_of(labels), *inputs.members_of(pred_probs)))):
        engine = inputs.from_files(labels, pred_probs, options, check_alignment)
    elif pred_probs is None:
        engine = inputs.from_collections(None, labels, options, check_alignment)
    else:
        engine = inputs.from_collections(labels, pred_probs, options, check_alignment)
    # Dask's own processes give BLAS one thread each, but its threads do not.
    with blas_threads(threads or 1) if isinstance(options, FeatureOptions) else nullcontext():
        if isinstance(options, FeatureOptions):
            engine = cross_validated(engine, options)
        outcome = _pipeline.run(engine, settings)
        flags = DaskOutput(engine, settings, outcome)
    return Result.of(engine.overview, settings, outcome, flags)


audit.__doc__ = f"{inspect.getdoc(audit)}\n{shared_parameters()}"
