"""The engine of one machine. Its digest is in memory or in a scratch file."""

import copy
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np

from .. import _output
from .._digest import store
from .._digest.digest import OpenBlock
from .._features.blas import blas_threads
from .._features.model import Model
from .._map.flagger import Flagger
from .._map.scorer import Scorer
from .._options import Progress
from .._read.description import Description
from .._reduce.base import Reduction, feed
from .partitions import Partition, divide

if TYPE_CHECKING:
    from .._output.base import Flagging, Output

MOST_READERS = 8  # each has a decoder's buffers, and a copy of the pass's state
GRAM_BYTES = 128 << 20  # for the Gram matrices of all readers; BLAS gets the cores that this leaves idle


def _count_readers(description: Description, n_features: int, n_threads: int) -> int:
    """Return how many threads read partitions of their own.

    A block that has to be decoded is small, and is best left to one thread from start to end. Other blocks are shared
    by all threads, in one partition.
    """
    part = description.values.column.parts[0]
    are_image_files = description.has_images and part.is_file  # one thread works while another waits
    if n_threads == 1 or not (part.needs_decoding or description.schema.are_features or are_image_files):
        return 1
    columns = [*description.columns.values(), *(column for pair in description.info.same_ids for column in pair)]
    if not all(each.is_shareable for column in columns for each in column.parts):
        return 1
    gram_bytes = 16 * n_features**2
    return max(min(n_threads, MOST_READERS, GRAM_BYTES // max(gram_bytes, 1)), 1)


class LocalEngine:
    """Runs each pass on the cores of this machine. With `single_pass`, it makes no digest, as none would be read."""

    def __init__(self, description: Description, progress: Progress | None = None, single_pass: bool = False) -> None:
        self.description = description
        self.overview = description.overview
        self.n_threads = description.n_threads
        self.driver_threads = description.threads
        self._progress = progress
        self._single_pass = single_pass
        budget = store.BUDGET + 2 * sum(part.bytes_in_memory for part in description.values.column.parts)
        count = _count_readers(description, self.overview.n_features, self.n_threads)
        if count == 1:
            self._partitions = [Partition(description, store.Store(budget))]
        else:
            self._partitions = divide(
                description, count, lambda: store.Store(budget // 4 // count), splits_row_groups=False
            )

    def predicting(self, model: Model) -> LocalEngine:
        """Return an engine over the same rows, with a model's logits in place of their features."""
        engine = LocalEngine(model.describe(self.description), self._progress, self._single_pass)
        engine.overview = model.overview(self.overview)
        return engine

    def _sharing_cores(self, n_readers: int) -> AbstractContextManager[object]:
        """Return a context in which the readers of features share the cores for their matrix products."""
        return blas_threads(max(self.n_threads // n_readers, 1)) if self.overview.n_features else nullcontext()

    def _blocks(self, title: str) -> Iterator[OpenBlock]:
        for partition in self._partitions:
            for block in partition.open(self.n_threads, not self._single_pass):
                if self._progress:
                    self._progress(title, block.digest.span.start, self.overview.n_rows)
                yield block

    def reduce[Found](self, *reductions: Reduction[Found]) -> list[Found]:
        with self._sharing_cores(len(self._partitions)):
            if len(self._partitions) == 1:
                self._partitions = [self._partitions[0].after(feed(self._blocks(reductions[0].title), reductions))]
            else:
                self._feed_in_threads(reductions)
        return [reduction.finish() for reduction in reductions]

    def _feed_in_threads(self, reductions: Sequence[Reduction[object]]) -> None:
        """Feed each partition in a thread. This one takes the first, and reports the progress of all by its own."""
        first, *others = self._partitions
        copies = [copy.deepcopy(reductions) for _ in others]
        stop = threading.Event()

        def run(partition: Partition, mine: Sequence[Reduction[object]]) -> Partition:
            blocks = partition.open(1, not self._single_pass)
            return partition.after(feed(takewhile(lambda _: not stop.is_set(), blocks), mine))

        def reported(blocks: Iterator[OpenBlock]) -> Iterator[OpenBlock]:
            for block in blocks:
                if self._progress:
                    done = block.digest.span.start * self.overview.n_rows // len(first.description.span)
                    self._progress(reductions[0].title, done, self.overview.n_rows)
                yield block

        with ThreadPoolExecutor(len(others)) as pool:
            try:
                running = pool.map(run, others, copies)
                first = first.after(feed(reported(first.open(1, not self._single_pass)), reductions))
                self._partitions = [first, *running]
            finally:
                stop.set()
        for theirs in copies:
            for mine, other in zip(reductions, theirs, strict=True):
                mine.merge(other)
        if "pyarrow" in sys.modules:  # it keeps the memory that each thread has freed
            sys.modules["pyarrow"].default_memory_pool().release_unused()

    def map[Mapped](self, function: Callable[[OpenBlock], Mapped], title: str = "Flags") -> Iterator[Mapped]:
        """Yield the function's value for each block. At the end, refuse a file that has changed since it was opened."""
        with self._sharing_cores(1):
            yield from map(function, self._blocks(title))
        self.description.verify()

    def fill(self, out: np.ndarray, fill: Callable[[OpenBlock, np.ndarray], None], title: str) -> np.ndarray:
        """Have each block write to its own share of `out`, which spares a copy, and return `out`."""
        step = self.overview.n_rows // len(out) if len(out) else 1

        def fill_block(block: OpenBlock) -> None:
            fill(block, out[block.digest.span.start // step : block.digest.span.stop // step])

        list(self.map(fill_block, title))
        return out

    def mask(self, flagger: Flagger) -> np.ndarray:
        """Return the flags of all rows, as a flat array."""
        blank = np.full(self.overview.n_rows, False)  # zeros() would fault each page twice, to read and to write
        return self.fill(blank, flagger.mark, "Flags")

    def scores(self, scorer: Scorer, dtype: np.dtype | type = np.float64) -> np.ndarray:
        """Return the scores of all rows, as a flat array."""
        return self.fill(np.empty(self.overview.n_rows // scorer.rows_per_score, dtype), scorer.fill, "Scores")

    def output(self, flagging: Flagging) -> Output:
        return _output.local.output_of(self, flagging)
