"""Fills Numba's cache ahead of time, by small audits of every kind that needs kernels of its own."""

import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from .._audit import audit
from .._ensemble import Ensemble
from .._kernels.compiler.jit import THREAD_WORK
from .._methods import METHODS
from .._options import TaskName
from .._synthetic import planted, planted_images, planted_tags


class _Sliced:
    """An array as another library's would be read: thinned, with all threads on each block, as a large file is."""

    def __init__(self, array: np.ndarray) -> None:
        self._array, self.shape = array, array.shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._array[rows]


def warm_up(dtypes: Sequence[str], widths: Sequence[int]) -> None:
    # Rows of over 16 classes all take the same kernels, and from 64 on those that thin them too.
    for dtype, n_classes in product(dtypes, {min(width, 100) for width in widths}):
        # Enough rows for two threads. A weak model takes the search through each of its stages.
        n_rows = 2 * THREAD_WORK // (n_classes + 16) + 1
        labels, probs, _ = planted(n_rows, n_classes, dtype, accuracy=0.7)
        logits = np.log(probs + 1e-4)
        top_classes = np.argpartition(-probs, 1, axis=1)[:, :2]
        top_probs = np.take_along_axis(probs, top_classes, axis=1)
        for threads, method in product((1, 2), METHODS):
            run = partial(audit, labels, method=method, threads=threads, scores=True)
            run(probs, top=n_rows // 10)
            run(_Sliced(probs), on_invalid="skip")
            run(top_probs, top_classes=top_classes, n_classes=n_classes)
            run(logits, logits=True, threshold=90)
            with tempfile.TemporaryDirectory(prefix="cl_fast-") as folder:
                run(probs).save(folder)
        for threads in (1, 2):
            audit(labels, features=logits, threads=threads)
            audit(labels, Ensemble([probs, probs]), threads=threads)
    for dtype in dtypes:
        _warm_up_tasks(dtype)


def _warm_up_tasks(dtype: str) -> None:
    tags, tag_probs, _ = planted_tags(THREAD_WORK // 50, 8, dtype=dtype)
    labels, token_probs, _ = planted(THREAD_WORK // 8, 9, dtype)
    masks, pixel_probs, _ = planted_images(2, 19, 256, 256, dtype)
    inputs: dict[TaskName, tuple[np.ndarray, np.ndarray]] = {
        "multilabel": (tags, tag_probs),
        "tokens": (labels.reshape(-1, 16), token_probs.reshape(-1, 16, 9)),
        "segmentation": (masks, pixel_probs),
    }
    for threads, (task, (given, probs)) in product((1, 2), inputs.items()):
        run = partial(audit, given, task=task, threads=threads, scores=True, check_alignment=False)
        run(probs)
        run(np.log(probs + 1e-4), logits=True)
