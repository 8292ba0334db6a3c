"""The engine of one machine. Its digest is in memory or in a scratch file."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from .._digest import store
from .._digest.digest import Digest, OpenBlock, Workspace, read_input, reopen
from .._map.flagger import Flagger
from .._map.scorer import Scorer
from .._options import Progress
from .._read.description import Description
from .._reduce.base import Outcome, Reduction, feed

Mapped = TypeVar("Mapped")


class LocalEngine:
    """With `single_pass`, it spends nothing on a digest that no later pass would read."""

    def __init__(self, description: Description, progress: Progress | None = None, single_pass: bool = False) -> None:
        self.description, self.overview, self.n_threads = description, description.overview, description.n_threads
        self._progress, self._single_pass = progress, single_pass
        self._store = store.Store(store.BUDGET + 2 * sum(part.bytes_in_memory for part in description.probs.parts))
        self._digest: Digest | None = None

    def _blocks(self, title: str) -> Iterator[OpenBlock]:
        if self._digest is None:
            blocks = read_input(self.description, Workspace(self._store, self.n_threads), not self._single_pass)
        else:
            blocks = reopen(self._digest, self.description)
        for block in blocks:
            if self._progress:
                self._progress(title, block.digest.span.start, self.overview.n_rows)
            yield block

    def reduce(self, *reductions: Reduction[Outcome]) -> list[Outcome]:
        self._digest = Digest(feed(self._blocks(reductions[0].title), reductions), self._store, self.n_threads)
        return [reduction.finish() for reduction in reductions]

    def map(self, function: Callable[[OpenBlock], Mapped], title: str = "Flags") -> Iterator[Mapped]:
        """An iterator. At its end, it refuses a file that has changed since it was described."""
        yield from map(function, self._blocks(title))
        self.description.verify()

    def _fill(self, out: np.ndarray, fill: Callable[[OpenBlock, np.ndarray], None], title: str) -> np.ndarray:
        """Each block writes to its own rows of `out`, which spares a copy."""
        list(self.map(lambda block: fill(block, out[block.digest.span.start : block.digest.span.stop]), title))
        return out

    def mask(self, flagger: Flagger) -> np.ndarray:
        blank = np.full(self.overview.n_rows, False)  # zeros() would fault each page twice, to read and to write
        return self._fill(blank, flagger.mark, "Flags")

    def scores(self, scorer: Scorer, dtype: np.dtype | type = np.float64) -> np.ndarray:
        return self._fill(np.empty(self.overview.n_rows, dtype), scorer.fill, "Scores")
