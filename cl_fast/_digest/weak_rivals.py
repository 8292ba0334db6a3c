"""The extract for those cells of the joint whose quotas the clear rivals do not fill."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels import scan, weak_rivals
from .._kernels.cuts import MAX_KEY, Grouping
from .._kernels.entries import ENTRY
from .._kernels.rows import Rows
from .._read.matrices import ALL_ROWS, float_size, frozen
from .batches import in_batches, threads_for_state
from .close_rows import CloseRows
from .digest import OpenBlock

# A cell that needs few entries drops hopeless ones as it goes. With few cells, each may need more and still do so.
PRUNED_NEED = 64
PRUNED_TOTAL = 1 << 15
HEAP_ITEM_BYTES = 16  # a key and a row


class Pruning(NamedTuple):
    """The best entries that each thread has seen of each cell. Carried from block to block, they drop ever more."""

    heaps: np.ndarray
    loosest: np.ndarray


@dataclass(frozen=True, eq=False)
class WeakRivals:
    """The entries of some cells with a margin in (low, high]: of the close rows if those are given, or of all.

    An entry is dropped only once `needs` better ones and one more have been seen, so those that decide stay.
    """

    grouping: Grouping
    needs: np.ndarray
    low: float
    high: float
    close_rows: CloseRows | None

    @property
    def name(self) -> str:
        return f"rivals with margins up to {self.high}"

    def _heap_starts(self) -> np.ndarray:
        """Return where each cell's heap starts, and where the last ends. A cell that is not pruned has none."""
        is_pruned = self.needs <= max(PRUNED_NEED, PRUNED_TOTAL // len(self.needs))
        # One more than is needed, so that the search can tell whether its cut falls within a tie.
        return np.concatenate([[0], np.cumsum((self.needs + 1) * is_pruned)])

    def blank_pruning(self, block: OpenBlock) -> Pruning:
        """Return empty heaps, for as many threads as can afford them."""
        size = int(self._heap_starts()[-1])
        n_classes = len(self.grouping.starts) - 1
        n_threads = threads_for_state(block, HEAP_ITEM_BYTES * size)
        return Pruning(
            heaps=np.full((n_threads, size + 1, 2), MAX_KEY), loosest=np.full((n_threads, n_classes, 2), MAX_KEY)
        )

    def _rows(self, block: OpenBlock) -> tuple[Rows, np.ndarray]:
        """Return the fewest values that hold these margins and, unless all rows are there, each row's place in them."""
        if self.high <= -scan.NEAR:
            return block.above().rows, ALL_ROWS
        if self.close_rows is None:
            return block.whole().rows, ALL_ROWS
        rows, kept_rows = block.hard_rows(self.close_rows.n_classes)
        if kept_rows is None:
            return rows, ALL_ROWS
        places = np.full(block.n_rows, -1, np.int32)
        places[kept_rows] = np.arange(len(kept_rows))
        return rows, frozen(places)

    def gather(self, block: OpenBlock, pruning: Pruning | None = None) -> Iterator[np.ndarray]:
        """Yield the block's entries, but for those that `pruning` shows to be hopeless. Add the others to it."""
        rows, places = self._rows(block)
        if pruning is None:
            pruning = self.blank_pruning(block)
        n_threads = min(len(pruning.heaps), block.n_threads)
        heap_starts = self._heap_starts()
        most_cells = int(np.diff(self.grouping.starts).max())  # of one label, and so the most entries of one row

        def entries_of(close: np.ndarray, count: int) -> Iterator[np.ndarray]:
            def run(cursor: np.ndarray, buffers: np.ndarray) -> None:
                weak_rivals.gather_cells.across(
                    n_threads,
                    cursor,
                    buffers,
                    rows,
                    places,
                    close,
                    self.grouping,
                    block.numbering,
                    self.low,
                    self.high,
                    heap_starts,
                    pruning.heaps,
                    pruning.loosest,
                )

            return in_batches(block, n_threads, close.dtype, count, most_cells, run)

        if self.close_rows is None:  # given no entries, the kernel goes over all rows
            yield from entries_of(frozen(np.empty(0, ENTRY[float_size(rows)])), rows.n_rows)
        else:
            for close in block.batches(self.close_rows):
                yield from entries_of(close, len(close))
