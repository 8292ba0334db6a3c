"""What the functions under cleanlab's names share."""

from typing import Any

import numpy as np

from . import pipeline
from .errors import InputError, require_choice
from .kernels import scoring
from .kernels.jit import lanes_for_work
from .passes.counts import Counts
from .passes.scores import Scorer
from .passes.thresholds import ThresholdAccumulator
from .sources import matrices
from .sources.blocks import BLOCK_ROWS
from .sources.labels import LabelCoder
from .sources.opening import InputOptions, open_labels, open_source


def input_options(options: dict[str, Any], multi_label: bool = False) -> InputOptions:
    if multi_label:
        raise InputError("Multi-label data is not supported: pass one class for each row, and multi_label=False.")
    for name in options:
        require_choice("option", name, InputOptions.__dataclass_fields__)
    return InputOptions(**options)


def open_local(labels: Any, pred_probs: Any, options: dict[str, Any], multi_label: bool = False) -> pipeline.Local:
    return pipeline.Local(open_source(labels, pred_probs, input_options(options, multi_label)))


def float_type(local: pipeline.Local) -> np.dtype:
    """The reference answers in the float width of its input."""
    size = 8 if local.source.logits else max(part.item_size for part in local.source.probs.parts)
    return np.dtype(f"f{size if size in (2, 4) else 8}")


def scores_of(local: pipeline.Local, scorer: Scorer, dtype: Any) -> np.ndarray:
    scores = np.empty(len(local.source.span), np.float32 if dtype == np.float16 else dtype)
    with local.explaining():
        for block in local.blocks("Scores"):
            scorer.fill(block, scores[block.start : block.stop])
    local.source.verify()
    return scores.astype(dtype, copy=False)


def class_sizes(labels: Any, n_classes: int, options: InputOptions) -> np.ndarray:
    column = open_labels(labels, options)
    coder = LabelCoder(options.names, options.ignore_label, column.parts[0].from_text)
    lanes, copies = lanes_for_work(4 * column.shape[0], options.threads), 8 if n_classes <= 32 else 1
    counts, unlabelled = np.zeros((lanes, copies, n_classes + 17), np.int64), 0
    for start in range(0, column.shape[0], BLOCK_ROWS):
        for piece in column.read(start, min(start + BLOCK_ROWS, column.shape[0])):
            codes, ignored = coder.encode(piece, column.name)
            unlabelled += 0 if ignored is None else int(np.count_nonzero(ignored))
            scoring.count_labels.across(
                lanes, matrices.rows_of(codes, matrices.NO_VALUES, n_classes), copies - 1, counts
            )
    sizes = counts.sum(axis=(0, 1))
    if sizes[0] > unlabelled or sizes[0] == column.shape[0]:
        raise InputError(
            f"{sizes[0] - unlabelled:,} of the {column.shape[0]:,} labels are not among the {n_classes} classes. "
            f"Use 0..{n_classes - 1}, or pass class_names or ignore_label."
        )
    return sizes[1 : n_classes + 1]


def calibrated(confident_joint: Any, labels: Any, pred_probs: Any, options: InputOptions) -> Counts:
    """Probabilities, if there are any, can name the classes and have rows to skip."""
    if pred_probs is None:
        counts = Counts.from_dense(confident_joint)
        sizes = class_sizes(labels, len(counts.diagonal), options)
    else:
        local = pipeline.Local(open_source(labels, pred_probs, options))
        counts = Counts.from_dense(confident_joint, local.n_classes)
        with local.explaining():
            sizes = local.run(ThresholdAccumulator(local.n_classes)).class_sizes
    # As when counting, a class that nothing was counted for keeps its rows on the diagonal.
    diagonal = np.where(counts.given_sizes > 0, counts.diagonal, 1)
    return Counts(diagonal, counts.labels, counts.columns, counts.cells).scaled(sizes)
