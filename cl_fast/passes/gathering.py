"""The ways to get a block's entries. Each is a small object that travels with a pass, and keeps its work in scratch."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..kernels import cells, entries, scan
from ..kernels.cuts import HIGHEST, Grouping
from ..kernels.entries import CURSOR, ENTRY
from ..kernels.simd import WIDTH
from ..sources.blocks import Block
from ..sources.matrices import float_size, frozen

BUFFER_ENTRIES = 1 << 21  # over all lanes
LANE_STATE_BYTES = 64 << 20  # of a table that each lane has a copy of; a larger one gets fewer lanes
PRUNED_NEED, PRUNED_TOTAL = 64, 1 << 18  # cells that need few entries drop hopeless ones as they go
PADDING = 16  # rows that keep two lanes' counters off one cache line


def lanes_for(block: Block, state_bytes: int) -> int:
    return max(min(block.lanes, LANE_STATE_BYTES * max(block.lanes // 8, 1) // max(state_bytes, 1)), 1)


def drain(
    block: Block, lanes: int, dtype: np.dtype, count: int, least: int, run: Callable[[np.ndarray, np.ndarray], None]
) -> Iterator[np.ndarray]:
    """Calls a gathering kernel on `count` items until it is through, and yields each buffer-load of entries."""
    cursor = np.array([(count * lane // lanes, count * (lane + 1) // lanes, 0) for lane in range(lanes)], CURSOR)
    size = min(4 * count, BUFFER_ENTRIES) // lanes + least
    while True:
        buffers = block.scratch.buffer(lanes, size, dtype)
        run(cursor, buffers)
        progress = cursor.tolist()
        packed = np.empty(sum(filled for _, _, filled in progress), buffers.dtype)
        entries.pack.across(lanes, cursor, buffers, packed)
        yield frozen(packed)
        if all(at >= stop for at, stop, _ in progress):
            return


class Gatherer:
    def __init__(self) -> None:
        self.token = os.urandom(12)

    def _gather(self, block: Block) -> Iterator[np.ndarray]:
        raise NotImplementedError

    def batches(self, block: Block) -> Iterator[np.ndarray]:
        return block.scratch.recall((self.token, block.start), lambda: self._gather(block))


class JointLanes:
    """What each lane has counted of the confident joint."""

    TABLE_CLASSES = 256  # beyond this nearly all of a K x K table is zero, and cells are listed instead

    def __init__(self, lanes: int, n_classes: int) -> None:
        self.counts = np.zeros((lanes, n_classes + PADDING), np.int64)
        self.tabulate = n_classes <= self.TABLE_CLASSES
        self.table = np.zeros((lanes, n_classes**2 * self.tabulate + PADDING), np.int64)
        self.listed: list[np.ndarray] = []
        self.ceilings = np.full(lanes, -1.0)
        self.hard_rows = np.empty((lanes, scan.TILE_ROWS + PADDING), np.int32)
        self.suspects = self.errors = self.unlabelled = self.failed = self.n_listed = self.n_rows = 0

    def is_full(self, n_cells: int) -> bool:
        """Whether counters near their 31 bits, or the list has outgrown the `n_cells` that it will be merged with."""
        return self.n_rows > 1 << 30 or self.n_listed > max(n_cells, 1 << 20)


class CloseRows(Gatherer):
    """The best rival of each close or off-diagonal row, and all clear rivals: a by-product of counting the joint."""

    def __init__(self, thresholds: np.ndarray, collision: int) -> None:
        super().__init__()
        self.collision = collision
        self.bars = {8: np.full(len(thresholds) + WIDTH, np.nan)}
        self.bars[8][:-WIDTH] = thresholds - scan.TOLERANCE
        self.lowest_bar = float(self.bars[8][:-WIDTH].min())
        narrow = self.bars[8].astype(np.float32)  # rounded up, a float32 bar admits the same float32 values
        self.bars[4] = np.nextafter(narrow, np.float32(np.inf), out=narrow, where=narrow < self.bars[8])

    def _gather(self, block: Block) -> Iterator[np.ndarray]:
        return self.count(block, JointLanes(block.lanes, block.source.n_classes))

    def count(self, block: Block, state: JointLanes) -> Iterator[np.ndarray]:
        loaded = block.above(self.lowest_bar)
        rows, lanes = loaded.rows, block.lanes
        totals = np.zeros((lanes, scan.N_TOTALS), np.int64)
        absent = odd = 0

        def run(cursor: np.ndarray, buffers: np.ndarray) -> None:
            nonlocal absent, odd
            into = state.table if state.tabulate else block.scratch.buffer(lanes, buffers.shape[1], state.table.dtype)
            counters = (
                state.counts,
                into,
                state.tabulate,
                totals,
                state.ceilings,
                state.hard_rows,
                scan.width_hint(rows),
            )
            bars = self.bars[float_size(rows)]
            scan.count_joint.across(lanes, cursor, buffers, rows, bars, self.collision, *counters)
            for lane, total in enumerate(totals.tolist()):
                absent, odd = absent + total[scan.ABSENT], odd + total[scan.ODD]
                state.suspects, state.errors = state.suspects + total[scan.SUSPECTS], state.errors + total[scan.ERRORS]
                if total[scan.LISTED]:
                    state.listed.append(into[lane, : total[scan.LISTED]].copy())
                    state.n_listed += total[scan.LISTED]

        yield from drain(block, lanes, ENTRY[float_size(rows)], rows.n_rows, 2 * (scan.TILE_VALUES + rows.longest), run)
        block.confirm(loaded, absent, odd)
        state.n_rows += block.n_rows
        state.unlabelled, state.failed = state.unlabelled + loaded.unlabelled, state.failed + loaded.failed


class LabelRows(Gatherer):
    """The rows whose own probability is within their class's bounds."""

    def __init__(self, bounds: np.ndarray, rivals: bool = False, keep: bool = True) -> None:
        super().__init__()
        self.bounds, self.rivals, self.keep = bounds, rivals, keep

    @classmethod
    def up_to(cls, ceiling: float, n_classes: int, rivals: bool = False, keep: bool = True) -> "LabelRows":
        return cls(np.tile([-1.0, ceiling], (n_classes, 1)), rivals, keep)

    def batches(self, block: Block) -> Iterator[np.ndarray]:
        return super().batches(block) if self.keep else self._gather(block)

    def _gather(self, block: Block) -> Iterator[np.ndarray]:
        rows = block.above().rows

        def run(cursor: np.ndarray, buffers: np.ndarray) -> None:
            entries.gather_rows.across(block.lanes, cursor, buffers, rows, self.bounds, self.rivals)

        return drain(block, block.lanes, ENTRY[float_size(rows)], rows.n_rows, 1, run)


class CellRows(Gatherer):
    """The entries of some cells with a score in (low, high]: of the close rows if those are given, or of all."""

    def __init__(self, grouping: Grouping, needs: np.ndarray, low: float, high: float, close: CloseRows | None) -> None:
        super().__init__()
        self.grouping, self.low, self.high, self.close = grouping, low, high, close
        # One more than is needed, so that the search can tell whether its cut falls between twins.
        self.starts = np.concatenate(
            [[0], np.cumsum(np.where(needs <= max(PRUNED_NEED, PRUNED_TOTAL // len(needs) // 8), needs + 1, 0))]
        )
        self.widest = int(np.diff(grouping.starts).max())

    def _gather(self, block: Block) -> Iterator[np.ndarray]:
        rows = (block.above() if self.high <= -scan.NEAR else block.whole).rows
        lanes = lanes_for(block, 16 * int(self.starts[-1]))
        # Kept with the scratch, the heaps go on pruning from block to block of one reading.
        heaps, loosest, seen = block.scratch.notes.get(self.token, (None, None, set()))
        if heaps is None or block.start in seen:
            heaps = np.full((lanes, self.starts[-1] + 1, 2), HIGHEST)
            loosest, seen = np.full((lanes, rows.n_classes, 2), HIGHEST), set()
        seen.add(block.start)
        block.scratch.notes.clear()
        block.scratch.notes[self.token] = heaps, loosest, seen
        limits: tuple[Any, ...] = self.grouping, block.numbering, self.low, self.high, self.starts, heaps, loosest
        everything = [frozen(np.empty(0, ENTRY[float_size(rows)]))]
        for close in self.close.batches(block) if self.close else everything:

            def run(cursor: np.ndarray, buffers: np.ndarray, close: np.ndarray = close) -> None:
                cells.gather_cells.across(lanes, cursor, buffers, rows, close, *limits)

            yield from drain(block, lanes, close.dtype, len(close) if self.close else rows.n_rows, self.widest, run)
