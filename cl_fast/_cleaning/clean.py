"""`clean`."""

from collections.abc import Sequence
from typing import get_args

import pyarrow as pa

from .._errors import InputError, Option, require_choice
from .._options import Data, PathLike
from .._read.locations import Location
from .._recognise import is_dask_table
from .._result.loading import load
from .._result.result import Result
from .._review.decisions import DecisionFiles, Line, read_decisions
from .cleaned import Cleaned
from .columns import with_columns
from .destination import require_empty
from .find_reviewed import matches_for
from .job import Action, Job
from .local import LocalSource
from .plan import plan_of
from .source import Source


def _on_cluster(data: object, result: Result, lines: Sequence[Line], out: PathLike) -> Source | None:
    """Return the source for a Spark or Dask DataFrame, and None for any other data."""
    library = type(data).__module__.partition(".")[0]
    if library == "pyspark":
        from .spark.source import SparkSource

        return SparkSource(data, result, lines, str(out))
    if library in ("dask", "dask_expr") and is_dask_table(data):
        if not hasattr(data, "merge"):
            raise InputError("The data is a Dask Series. Pass its DataFrame, or to_frame().")
        from .dask import DaskSource

        return DaskSource(data, result)
    return None


def clean(
    data: Data,
    result: Result | PathLike,
    out: PathLike,
    *,
    action: Action | None = None,
    decisions: DecisionFiles | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    ids: Data | None = None,
) -> Cleaned:
    """Write a cleaned copy of the data into a new or empty folder.

    Parameters
    ----------
    data : path, glob, list of paths, table or array
        The rows that were audited, in the same order, with any other columns: Parquet, CSV, or `.npy` labels. A Spark
        or Dask DataFrame is cleaned on its cluster.
    result : Result or path
        Their audit, or the folder that it was saved in.
    out : path or URL
        A new or empty folder, outside the data.
    action : "keep", "drop", "relabel" or "annotate"
        What becomes of the flagged rows that have no verdict: they stay as they are, are left out, get their suggested
        label, or are marked in new columns. The default is "keep" if there are verdicts, and otherwise "drop".
    decisions : path, glob or list of paths
        CSV files of verdicts, to add to those that the audit was given. A verdict comes before the action.
    label_col, id_col : str
        The columns with the labels and the ids. By default, those that the audit read.
    ids : array, list or path
        The ids of the data's rows, if it has no column of them.

    Returns
    -------
    Cleaned
        The numbers of rows that were written, dropped and relabelled, and of the verdicts with each status.

    Raises
    ------
    InputError
        For data that is not what was audited, and for decisions that are from other data. Nothing is then written.

    Examples
    --------
    >>> labels = np.array([0, 0, 0, 1, 1, 1])
    >>> result = cl_fast.audit(labels, [0.1, 0.2, 0.9, 0.8, 0.9, 0.7])
    >>> cl_fast.clean(labels, result, "cleaned", action="relabel").n_relabelled
    1
    >>> np.load("cleaned/labels.npy").tolist()
    [0, 0, 1, 1, 1, 1]
    """
    folder = Location.of(out)
    require_empty(folder)
    lines = read_decisions(decisions)
    result = result if isinstance(result, Result) else load(result)
    has_decisions = bool(decisions)  # even an empty file says that a person is to decide
    if action is None:
        action = "keep" if has_decisions or result.review.matches else "drop"
    require_choice("action", action, get_args(Action))
    result.task.require_cleanable(action, has_decisions)

    source = _on_cluster(data, result, lines, out)
    if source and ids is not None:
        raise InputError(t"In a cluster's DataFrame, the ids are a column. Pass {Option('id_col')}.")
    source = source or LocalSource(data, result, label_col, ids, id_col)
    job = Job.of(result, action, from_text=any(table.from_text for table in source.tables))
    job = with_columns(job, source, result, label_col, id_col)
    matches = matches_for(lines, source, result, job)
    pa.default_memory_pool().release_unused()  # or the next step's memory would come on top
    tally = source.copy(result, plan_of(result, matches, job), job, folder)
    sample = result.review.spot_check
    return Cleaned(
        out=str(folder),
        action=action,
        n_rows=tally.n_rows,
        n_flagged=tally.n_flagged,
        n_reviewed=tally.n_reviewed,
        n_dropped=tally.n_dropped,
        n_relabelled=tally.n_relabelled,
        checked_by=tuple(sorted(tally.compared)),
        _matches=matches,
        _ignores_review=bool(sample and sample.is_wrong and not matches),
    )
