"""Fills Numba's cache ahead of time, by small audits of every kind that needs kernels of its own."""

import tempfile
from collections.abc import Sequence
from functools import partial

import numpy as np

from .._audit import audit
from .._ensemble import Ensemble
from .._kernels.compiler.jit import THREAD_WORK
from .._methods import METHODS
from .._options import TaskName
from .._synthetic import planted, planted_images, planted_tags

THREAD_COUNTS = (1, 2)  # a kernel is compiled apart for one thread and for several
MOST_CLASSES = 100  # rows of over 16 classes all take the same kernels, and from 64 on those that thin them too


class _Sliced:
    """An array as another library's would be read: thinned, with all threads on each block, as a large file is."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        self.shape = array.shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._array[rows]


def warm_up(dtypes: Sequence[str], widths: Sequence[int]) -> None:
    """Compile the kernels for probabilities of these types, with these numbers of classes."""
    for dtype in dtypes:
        for n_classes in {min(width, MOST_CLASSES) for width in widths}:
            _warm_up_rows(dtype, n_classes)
        _warm_up_groups(dtype)


def _logits_of(probs: np.ndarray) -> np.ndarray:
    return np.log(probs + 1e-4)


def _warm_up_rows(dtype: str, n_classes: int) -> None:
    """Audit rows with one label each, by every method and from every form of input."""
    # Enough rows for two threads. A weak model takes the search through each of its stages.
    n_rows = 2 * THREAD_WORK // (n_classes + 16) + 1
    labels, probs, _ = planted(n_rows, n_classes, dtype, accuracy=0.7)
    logits = _logits_of(probs)
    top_classes = np.argpartition(-probs, 1, axis=1)[:, :2]
    top_probs = np.take_along_axis(probs, top_classes, axis=1)
    for threads in THREAD_COUNTS:
        for method in METHODS:
            run = partial(audit, labels, method=method, threads=threads, scores=True)
            run(probs, top=n_rows // 10)
            run(_Sliced(probs), on_invalid="skip")
            run(top_probs, top_classes=top_classes, n_classes=n_classes)
            run(logits, logits=True, threshold=90)
            with tempfile.TemporaryDirectory(prefix="cl_fast-") as folder:
                run(probs).save(folder)
        audit(labels, features=logits, threads=threads)
        audit(labels, Ensemble([probs, probs]), threads=threads)


def _warm_up_groups(dtype: str) -> None:
    """Audit rows of tags, sentences and images."""
    tags, tag_probs, _ = planted_tags(THREAD_WORK // 50, 8, dtype=dtype)
    _warm_up_task("multilabel", tags, tag_probs)

    n_classes = 9
    sentence_length = 16
    labels, probs, _ = planted(THREAD_WORK // 8, n_classes, dtype)
    _warm_up_task("tokens", labels.reshape(-1, sentence_length), probs.reshape(-1, sentence_length, n_classes))

    masks, pixel_probs, _ = planted_images(2, 19, 256, 256, dtype)
    _warm_up_task("segmentation", masks, pixel_probs)


def _warm_up_task(task: TaskName, labels: np.ndarray, probs: np.ndarray) -> None:
    for threads in THREAD_COUNTS:
        run = partial(audit, labels, task=task, threads=threads, scores=True, check_alignment=False)
        run(probs)
        run(_logits_of(probs), logits=True)
