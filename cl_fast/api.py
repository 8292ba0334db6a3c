"""`audit`, on one machine."""

from typing import Any

from . import pipeline
from .passes.joint import Joint
from .results.flags import Flags, LocalFlags
from .results.result import Result
from .sources.opening import open_source


def result_of(executor: pipeline.Executor, settings: pipeline.Settings, joint: Joint, flags: Flags) -> Result:
    rows = joint.n_rows, joint.n_unlabelled, joint.n_failed
    return Result(
        settings.plain,
        executor.names,
        joint.thresholds,
        *rows,
        joint.calibrated,
        flags,
        joint.n_suspects,
        executor.columns,
    )


def audit(labels: Any, pred_probs: Any = None, *, progress: pipeline.Progress | None = None, **options: Any) -> Result:
    """Finds the rows that are probably mislabelled.

    `labels` has a class for each row, and `pred_probs` a row of out-of-sample probabilities. Each is an array, a table,
    a path, a glob or a list of paths; one table may hold both. `progress(step, rows_done, rows)` is called per block.

    What to flag (docs/method.md): method, threshold, collision, frac_noise, min_examples_per_class, top, rank_by,
    check_alignment.

    How to read (docs/inputs.md): class_names, ids, label_col, probs_col, id_col, top_classes, top_classes_col,
    n_classes, logits, ignore_label, on_invalid, threads.

    Raises `InputError` for input or settings that cannot be used.
    """
    settings, inputs = pipeline.split_options(options)
    local = pipeline.Local(open_source(labels, pred_probs, inputs, check_alignment=settings.check_alignment), progress)
    joint, flagger = pipeline.audit(local, settings)
    flags = LocalFlags(local.blocks("Flags"), flagger, joint.n_suspects, joint.calibrated)
    local.source.verify()
    return result_of(local, settings, joint, flags)
