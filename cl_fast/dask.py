"""`audit` on Dask, with whichever scheduler is current."""

from collections.abc import Sequence
from contextlib import nullcontext

from . import _pipeline
from ._audit import with_shared_parameters
from ._errors import needs_extra
from ._features.blas import blas_threads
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

with needs_extra("dask"):
    from ._engines.dask import inputs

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
    """Do as `cl_fast.audit` does, for Dask arrays, Dask DataFrames, or paths that the workers can open.

    Parameters
    ----------
    labels : Dask collection, array or path
        The given class of each row. A table may hold the probabilities too.
    pred_probs : Dask collection or path
        A row of out-of-sample probabilities for each label.

    Returns
    -------
    Result
        Its `mask` and `scores` are Dask arrays, and its `issues` a Dask DataFrame. The workers save them.

    Raises
    ------
    InputError
        For input or settings that cannot be used. The message names the cause.

    Examples
    --------
    >>> import dask.array as da
    >>> scores = da.from_array(np.array([0.1, 0.2, 0.9, 0.8, 0.9, 0.7]), chunks=3)
    >>> cl_fast.dask.audit(np.array([0, 0, 0, 1, 1, 1]), scores).mask.compute().tolist()
    [False, False, True, False, False, False]
    """
    request = Request.of(locals())
    engine = inputs.engine_for(request)
    # Dask's own processes give BLAS one thread each, but its threads do not.
    with blas_threads(threads or 1) if request.options.are_features else nullcontext():
        return _pipeline.run(request, engine)


audit.__doc__ = with_shared_parameters(audit.__doc__)
