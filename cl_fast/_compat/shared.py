"""What the functions under cleanlab's names share."""

from contextlib import closing
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .. import _methods
from .._describe.inputs import describe, describe_labels
from .._digest.batches import PADDING
from .._engines.local import LocalEngine
from .._errors import InputError, Option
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
FEW_CLASSES = 32  # with up to this many, successive rows often add to one count, and would wait for each other
COUNT_COPIES = 8  # that such rows take in turn


def require_one_class_a_row(multi_label: bool) -> None:
    """Refuse `multi_label=True`, for a function that has no form for tags."""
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
    """Describe the input as `audit` would, and return an engine over it."""
    inputs, reading = split_keywords(labels, pred_probs, options)
    inputs = replace(inputs, lengths=lengths)
    description = describe(checked_task(task, inputs, reading), inputs, reading)
    return LocalEngine(description, single_pass=single_pass)


def task_of(multi_label: bool) -> TaskName:
    """Return the task that cleanlab's `multi_label` stands for."""
    return "multilabel" if multi_label else "classification"


def mask(engine: LocalEngine, joint: joint.Joint, settings: MethodSettings) -> np.ndarray:
    """Run a method, and return whether it flags each flat row."""
    with explaining_bad_rows(engine):
        return engine.mask(_methods.select(engine, joint, settings))


def removals(given: ArrayLike | None, method: str, n_classes: int) -> np.ndarray | None:
    """Return `num_to_remove_per_class` with a count for each class, if it is given. Refuse one that is not valid."""
    if given is None:
        return None
    counts = np.full(n_classes, given) if np.ndim(given) == 0 else np.asarray(given)
    if method not in PRUNING:
        raise InputError(f"num_to_remove_per_class needs filter_by to be one of {PRUNING}.")
    has_a_number_each = counts.shape == (n_classes,) and counts.dtype.kind in "iuf"
    if not has_a_number_each or (counts < 0).any() or (counts % 1 != 0).any():
        raise InputError(f"num_to_remove_per_class must be 1 or {n_classes} whole numbers, 0 or more. Got {given!r}.")
    return counts.astype(np.int64)


def float_type(engine: LocalEngine) -> np.dtype:
    """Return the type in which cleanlab would answer: a float as wide as those of the input."""
    values = engine.description.values
    size = max(part.item_size for part in values.column.parts)
    if values.are_logits or size not in (2, 4):
        return np.dtype(np.float64)
    return np.dtype(f"f{size}")


def class_means(engine: LocalEngine) -> ClassMeans:
    """Find each class's size and mean label probability, in a pass."""
    with explaining_bad_rows(engine):
        return find_means(engine)


def count_joint(
    engine: LocalEngine, threshold: Threshold = "mean", collision: Collision = Collision.ARGMAX
) -> joint.Joint:
    """Find the thresholds and count the confident joint. Refuse a file that has changed meanwhile."""
    with explaining_bad_rows(engine):
        counted = joint.count_joint(engine, threshold, collision)
    engine.description.verify()
    return counted


def row_values(engine: LocalEngine, scorer: Scorer, dtype: np.dtype | type) -> np.ndarray:
    """Return what a scorer gives each row, as `dtype`."""
    written = np.float32 if dtype == np.float16 else dtype  # kernels cannot write float16
    with explaining_bad_rows(engine):
        return engine.scores(scorer, written).astype(dtype, copy=False)


def class_sizes(labels: Data | None, n_classes: int, keywords: InputKeywords) -> np.ndarray:
    """Count the rows of each class, from the labels alone. Refuse labels that are not among the classes."""
    _, options = split_keywords(labels, None, keywords)
    column, coder = describe_labels(labels, options)
    n_rows = column.shape[0]
    n_threads = threads_for_work(4 * n_rows, options.threads)
    n_copies = COUNT_COPIES if n_classes <= FEW_CLASSES else 1
    counts = np.zeros((n_threads, n_copies, 1 + n_classes + PADDING), np.int64)
    n_unlabelled = 0
    with closing(ColumnReader(column)) as reader:
        for piece in reader.batches(range(n_rows), LABEL_BYTES):
            codes = coder.encode(piece, column.name)
            n_unlabelled += codes.n_ignored
            rows = matrices.rows_of(codes.classes, matrices.NO_VALUES, n_classes)
            scoring.count_labels.across(n_threads, rows, n_copies - 1, counts)
    totals = counts.sum(axis=(0, 1))
    n_without_class = totals[0]
    if n_without_class > n_unlabelled or n_without_class == n_rows:
        raise InputError(
            t"{n_without_class - n_unlabelled:,} of the {n_rows:,} labels are not among the {n_classes} classes. "
            t"Use 0..{n_classes - 1}, or pass {Option('class_names')} or {Option('ignore_label')}."
        )
    return totals[1 : n_classes + 1]


def calibrated(confident_joint: object, labels: Data | None, pred_probs: Data | None, options: InputKeywords) -> Counts:
    """Return a confident joint that a user has given, scaled to the sizes of the classes.

    Probabilities are read too if there are any, as they can name the classes and have rows to skip.
    """
    if pred_probs is None:
        counts = Counts.from_dense(confident_joint)
        sizes = class_sizes(labels, len(counts.diagonal), options)
    else:
        engine = open_engine(labels, pred_probs, options, single_pass=True)
        counts = Counts.from_dense(confident_joint, engine.overview.n_classes)
        sizes = class_means(engine).sizes
    return scaled(counts, sizes)


def scaled(counts: Counts, sizes: np.ndarray) -> Counts:
    """Return a joint whose rows are scaled to sum to the `sizes`."""
    # As when counting, a class that nothing was counted for keeps its rows on the diagonal.
    diagonal = np.where(counts.given_sizes > 0, counts.diagonal, 1)
    return Counts(diagonal, counts.labels, counts.columns, counts.cells).scaled(sizes)


def joint_from(
    confident_joint: object, labels: Data | None, pred_probs: Data | None, options: InputKeywords
) -> np.ndarray:
    """Return P(given, true) from a confident joint, which is calibrated first if there are labels."""
    if labels is None:
        counts = Counts.from_dense(confident_joint, whole=False)
    else:
        counts = calibrated(confident_joint, labels, pred_probs, options)
    return counts.dense(counts.diagonal.sum() + counts.cells.sum())
