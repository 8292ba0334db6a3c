"""What the functions under cleanlab's names share."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .. import _methods
from .._describe.inputs import describe, describe_labels
from .._engines.local import LocalEngine
from .._errors import InputError
from .._kernels import scoring
from .._kernels.compiler.jit import threads_for_work
from .._kernels.kinds import Collision
from .._map.scorer import Scorer
from .._methods.shared import MethodSettings
from .._options import Data, InputKeywords, TaskName, Threshold, split_keywords
from .._read import matrices
from .._read.labels import LABEL_BYTES
from .._read.parts import ColumnReader
from .._reduce import joint
from .._reduce.counts import Counts
from .._reduce.diagnosis import explaining_bad_rows
from .._reduce.thresholds import ClassMeans, find_means
from .._tasks import checked_task

PRUNING = tuple(name for name, method in _methods.METHODS.items() if method.has_quotas)


def require_one_class_a_row(multi_label: bool) -> None:
    if multi_label:
        raise InputError("This function is for one class a row. For tags, see cl_fast.multilabel_classification.")


def open_engine(
    labels: Data | None,
    pred_probs: Data | None,
    options: InputKeywords,
    task: TaskName = "classification",
    *,
    lengths: Data | None = None,
    single_pass: bool = False,
) -> LocalEngine:
    inputs, reading = split_keywords(labels, pred_probs, options)
    inputs = replace(inputs, lengths=lengths)
    description = describe(checked_task(task, inputs, reading), inputs, reading)
    return LocalEngine(description, single_pass=single_pass)


def task_of(multi_label: bool) -> TaskName:
    return "multilabel" if multi_label else "classification"


def mask(engine: LocalEngine, joint: joint.Joint, selection: MethodSettings) -> np.ndarray:
    with explaining_bad_rows(engine):
        return engine.mask(_methods.select(engine, joint, selection))


def removals(given: ArrayLike | None, method: str, n_classes: int) -> np.ndarray | None:
    """From `num_to_remove_per_class`."""
    if given is None:
        return None
    counts = np.full(n_classes, given) if np.ndim(given) == 0 else np.asarray(given)
    if method not in PRUNING:
        raise InputError(f"num_to_remove_per_class needs filter_by to be one of {PRUNING}.")
    if counts.shape != (n_classes,) or counts.dtype.kind not in "iuf" or ((counts < 0) | (counts % 1 != 0)).any():
        raise InputError(f"num_to_remove_per_class must be 1 or {n_classes} whole numbers, 0 or more. Got {given!r}.")
    return counts.astype(np.int64)


def float_type(engine: LocalEngine) -> np.dtype:
    """The reference answers in the float width of its input."""
    size = (
        8
        if engine.description.values.are_logits
        else max(part.item_size for part in engine.description.values.column.parts)
    )
    return np.dtype(f"f{size if size in (2, 4) else 8}")


def class_means(engine: LocalEngine) -> ClassMeans:
    with explaining_bad_rows(engine):
        return find_means(engine)


def count_joint(
    engine: LocalEngine, threshold: Threshold = "mean", collision: Collision = Collision.ARGMAX
) -> joint.Joint:
    with explaining_bad_rows(engine):
        counted = joint.count_joint(engine, threshold, collision)
    engine.description.verify()
    return counted


def row_values(engine: LocalEngine, scorer: Scorer, dtype: np.dtype | type) -> np.ndarray:
    """Kernels cannot write float16."""
    with explaining_bad_rows(engine):
        return engine.scores(scorer, np.float32 if dtype == np.float16 else dtype).astype(dtype, copy=False)


def class_sizes(labels: Data | None, n_classes: int, keywords: InputKeywords) -> np.ndarray:
    _, options = split_keywords(labels, None, keywords)
    column, coder = describe_labels(labels, options)
    n_rows, reader = column.shape[0], ColumnReader(column)
    n_threads, copies = threads_for_work(4 * n_rows, options.threads), 8 if n_classes <= 32 else 1
    counts, n_unlabelled = np.zeros((n_threads, copies, n_classes + 17), np.int64), 0
    for piece in reader.batches(range(n_rows), LABEL_BYTES):
        codes = coder.encode(piece, column.name)
        n_unlabelled += codes.n_ignored
        rows = matrices.rows_of(codes.classes, matrices.NO_VALUES, n_classes)
        scoring.count_labels.across(n_threads, rows, copies - 1, counts)
    reader.close()
    sizes = counts.sum(axis=(0, 1))
    n_absent = sizes[0]
    if n_absent > n_unlabelled or n_absent == n_rows:
        raise InputError(
            f"{n_absent - n_unlabelled:,} of the {n_rows:,} labels are not among the {n_classes} classes. "
            f"Use 0..{n_classes - 1}, or pass class_names or ignore_label."
        )
    return sizes[1 : n_classes + 1]


def calibrated(confident_joint: object, labels: Data | None, pred_probs: Data | None, options: InputKeywords) -> Counts:
    """Probabilities, if there are any, can name the classes and have rows to skip."""
    if pred_probs is None:
        counts = Counts.from_dense(confident_joint)
        sizes = class_sizes(labels, len(counts.diagonal), options)
    else:
        engine = open_engine(labels, pred_probs, options, single_pass=True)
        counts = Counts.from_dense(confident_joint, engine.overview.n_classes)
        sizes = class_means(engine).sizes
    return scaled(counts, sizes)


def scaled(counts: Counts, sizes: np.ndarray) -> Counts:
    """As when counting, a class that nothing was counted for keeps its rows on the diagonal."""
    diagonal = np.where(counts.given_sizes > 0, counts.diagonal, 1)
    return Counts(diagonal, counts.labels, counts.columns, counts.cells).scaled(sizes)


def joint_from(
    confident_joint: object, labels: Data | None, pred_probs: Data | None, options: InputKeywords
) -> np.ndarray:
    """P(given, true), calibrated if there are labels."""
    if labels is None:
        counts = Counts.from_dense(confident_joint, whole=False)
    else:
        counts = calibrated(confident_joint, labels, pred_probs, options)
    return counts.dense(counts.diagonal.sum() + counts.cells.sum())
