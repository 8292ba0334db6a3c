"""The extracts that hold entries: the (row, rival) pairs that could decide a flag."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels import entries, planes, scan, tags, thinning, weak_rivals
from .._kernels.cuts import MAX_KEY, Grouping
from .._kernels.entries import CURSOR, ENTRY
from .._kernels.kinds import Collision
from .._kernels.rows import Rows
from .._kernels.scan import Totals
from .._read.blocks import Block, require_sound
from .._read.matrices import ALL_ROWS, float_size, frozen
from .._read.tag_pairs import pair_input
from .digest import Extract, OpenBlock

BUFFER_ENTRIES = 1 << 21  # over all threads
THREAD_STATE_BYTES = 64 << 20  # of a table that each thread has a copy of; a larger one gets fewer threads
PRUNED_NEED, PRUNED_TOTAL = 64, 1 << 18  # cells that need few entries drop hopeless ones as they go
PADDING = 16  # counters that keep two threads' off one cache line
TABLE_CLASSES = 256  # beyond this nearly all of a K x K table is zero, and cells are listed instead


def threads_for_state(block: OpenBlock, state_bytes: int) -> int:
    budget = THREAD_STATE_BYTES * max(block.n_threads // 8, 1)
    return max(min(block.n_threads, budget // max(state_bytes, 1)), 1)


def in_batches(
    block: OpenBlock,
    n_threads: int,
    dtype: np.dtype,
    count: int,
    least_room: int,
    run: Callable[[np.ndarray, np.ndarray], None],
) -> Iterator[np.ndarray]:
    """Calls `run(cursor, buffers)` on `count` items until it is through, and yields each buffer-load of records."""
    shares = [(count * thread // n_threads, count * (thread + 1) // n_threads, 0) for thread in range(n_threads)]
    cursor = np.array(shares, CURSOR)
    buffers = block.workspace.buffer(n_threads, min(4 * count, BUFFER_ENTRIES) // n_threads + least_room, dtype)
    while True:
        run(cursor, buffers)
        progress = cursor.tolist()
        packed = np.empty(sum(filled for _, _, filled in progress), dtype)
        entries.pack.across(n_threads, cursor, buffers, packed)
        yield frozen(packed)
        if all(at >= stop for at, stop, _ in progress):
            return


class JointCounters:
    """What each thread has counted of the confident joint."""

    def __init__(self, n_threads: int, n_classes: int) -> None:
        self.counts = np.zeros((n_threads, n_classes + PADDING), np.int64)
        self.tabulate = n_classes <= TABLE_CLASSES
        self.table = np.zeros((n_threads, n_classes**2 * self.tabulate + PADDING), np.int64)
        self.listed: list[np.ndarray] = []
        self.highest_suspects = np.full(n_threads, -1.0)
        self.hard_rows = np.empty((n_threads, scan.TILE_ROWS + PADDING), np.int32)
        self.n_suspects = self.n_errors = self.n_unlabelled = self.n_skipped = self.n_listed = self.n_rows = 0

    def is_full(self, n_cells: int) -> bool:
        """Whether counters near their 31 bits, or the list has outgrown the `n_cells` that it will be merged with."""
        return self.n_rows > 1 << 30 or self.n_listed > max(n_cells, 1 << 20)


class CloseRows:
    """The best rival of each close or off-diagonal row, and all clear rivals: a by-product of counting the joint."""

    name = "close rows"
    n_problems = 1  # sets of classes that no row is between. Quotas that all classes share are set for each

    def __init__(self, thresholds: np.ndarray, collision: Collision) -> None:
        self.thresholds = thresholds
        self.n_classes = len(thresholds)
        self.collision = collision
        wide = scan.padded(thresholds - scan.TOLERANCE)
        self.lowest_threshold = float(wide[-1])
        narrow = wide.astype(np.float32)  # rounded up, a float32 threshold admits the same float32 values
        np.nextafter(narrow, np.float32(np.inf), out=narrow, where=narrow < wide)
        self._thresholds_by_size = {4: narrow, 8: wide}

    @property
    def has_one_rival(self) -> bool:
        return self.n_classes == 2

    def low_rows(self, highest: float, rivals: bool) -> Extract:
        """Return an extract with at least the rows whose label probability is up to `highest`, that of a suspect."""
        return LabelRows.up_to(highest, self.n_classes, rivals)

    def _count_easy_rows(self, block: OpenBlock, counters: JointCounters) -> tuple[Block, np.ndarray, int] | None:
        """From the digest of narrow rows, if that holds. Gives the hard rows, their places, and the rows left out."""
        kept, store = block.digest.thinned.label_probs, block.workspace.store
        if kept is None or block.digest.thinned.hard_rows is None:
            return None
        if (self._thresholds_by_size[8][: self.n_classes] < kept.levels).any():
            return None
        rows, places = block.hard_rows(self.n_classes)
        if places is None:  # the store had no room for them
            return None
        thresholds, n_threads = self._thresholds_by_size[float_size(rows)], block.n_threads
        arguments, totals = (
            (store.get(kept.classes), store.get(kept.values), thresholds, counters.counts),
            Totals.blank(n_threads),
        )
        if kept.in_runs:
            planes.count_runs.across(n_threads, *arguments, totals, planes.Tiles.blank(n_threads))
        else:
            thinning.count_labelled.across(n_threads, *arguments, totals)
        thinning.take_off.across(n_threads, *arguments, places)
        return Block(rows, block.numbering, kept.n_unlabelled, kept.n_skipped), places, Totals.of(totals).n_absent

    def gather(self, block: OpenBlock, counters: JointCounters | None = None) -> Iterator[np.ndarray]:
        """Also checks every value, and adds the block to `counters`."""
        n_threads, counted = block.n_threads, counters or JointCounters(block.n_threads, self.n_classes)
        left = self._count_easy_rows(block, counted)
        loaded, places, n_absent = left or (block.above(self.lowest_threshold), None, 0)
        rows = loaded.rows
        thresholds = self._thresholds_by_size[float_size(rows)]
        seen: list[np.ndarray] = []

        def run(cursor: np.ndarray, buffers: np.ndarray) -> None:
            totals, cells = Totals.blank(n_threads), counted.table
            if not counted.tabulate:
                cells = block.workspace.buffer(n_threads, buffers.shape[1], cells.dtype)
            scan.count_joint.across(
                n_threads,
                *(cursor, buffers, rows, thresholds, self.collision.value),
                *(counted.counts, cells, counted.tabulate, totals, counted.highest_suspects, counted.hard_rows),
                scan.width_hint(rows),
            )
            seen.append(totals)
            if places is not None:
                thinning.renumber.across(n_threads, cursor, buffers, places)
            if not counted.tabulate:
                counted.listed += [mine[:count].copy() for mine, count in zip(cells, totals["n_listed"], strict=False)]

        least_room = 2 * (scan.TILE_VALUES + rows.longest)
        yield from in_batches(block, n_threads, ENTRY[float_size(rows)], rows.n_rows, least_room, run)
        total = Totals.of(*seen)
        require_sound(loaded, total._replace(n_absent=total.n_absent + n_absent), n_threads)
        counted.n_rows += block.n_rows
        counted.n_suspects += total.n_suspects
        counted.n_errors += total.n_errors
        counted.n_listed += total.n_listed
        counted.n_unlabelled += loaded.n_unlabelled
        counted.n_skipped += loaded.n_skipped


class ClosePairs(CloseRows):
    """The same for multi-label data. Only the hard pairs are made into rows."""

    def __init__(self, thresholds: np.ndarray, collision: Collision) -> None:
        super().__init__(thresholds, collision)
        self.n_problems = self.n_classes // 2

    @property
    def has_one_rival(self) -> bool:
        return True

    def low_rows(self, highest: float, rivals: bool) -> Extract:
        return self  # a pair's two probabilities sum to 1, so such pairs are close

    def _count_easy_rows(self, block: OpenBlock, counters: JointCounters) -> tuple[Block, np.ndarray, int]:
        pairs, n_threads = pair_input(block.input).pairs, block.n_threads
        view, n_hard = pairs.tags, np.empty(n_threads, np.int64)
        thresholds, counts = (
            view.in_chunks(self._thresholds_by_size[8][: self.n_classes]),
            view.blank_chunks(n_threads, 1),
        )
        hard = block.workspace.buffer(n_threads, block.n_rows // n_threads + 2 * view.tile, np.dtype(np.int32))
        marks = np.empty((n_threads, tags.CHUNK + 1024), np.uint8)
        tags.count_easy_pairs.across(
            n_threads, view, view.tile, thresholds, counts.reshape(n_threads, -1), marks, hard, n_hard
        )
        counters.counts[0, : self.n_classes] += view.by_class(counts)[:, 0]
        places = frozen(np.concatenate([mine[:count] for mine, count in zip(hard, n_hard, strict=True)]))
        return pair_input(block.input).as_rows(places), places, pairs.n_unlabelled + pairs.n_skipped


class LabelRows(NamedTuple):
    """The rows whose label probability is within their class's bounds."""

    name: str
    bounds: np.ndarray  # the lowest and the highest, for each class
    rivals: bool = False  # whether to find each row's best rival too

    @classmethod
    def up_to(cls, highest: float, n_classes: int, rivals: bool = False) -> LabelRows:
        return cls(f"rows up to {highest}{' with rivals' * rivals}", np.tile([-1.0, highest], (n_classes, 1)), rivals)

    def gather(self, block: OpenBlock) -> Iterator[np.ndarray]:
        rows = (block.above() if self.rivals else block.with_label_probs()).rows

        def run(cursor: np.ndarray, buffers: np.ndarray) -> None:
            entries.gather_rows.across(block.n_threads, cursor, buffers, rows, self.bounds, self.rivals)

        return in_batches(block, block.n_threads, ENTRY[float_size(rows)], rows.n_rows, 1, run)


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
        """One more than is needed, so that the search can tell whether its cut falls within a tie."""
        is_pruned = self.needs <= max(PRUNED_NEED, PRUNED_TOTAL // len(self.needs) // 8)
        return np.concatenate([[0], np.cumsum((self.needs + 1) * is_pruned)])

    def blank_pruning(self, block: OpenBlock) -> Pruning:
        size, n_classes = int(self._heap_starts()[-1]), len(self.grouping.starts) - 1
        n_threads = threads_for_state(block, 16 * size)
        return Pruning(np.full((n_threads, size + 1, 2), MAX_KEY), np.full((n_threads, n_classes, 2), MAX_KEY))

    def _rows(self, block: OpenBlock) -> tuple[Rows, np.ndarray]:
        """The fewest values that hold these margins. If those are not of all rows, each row's place among them."""
        kept_rows = None
        if self.high <= -scan.NEAR:
            rows = block.above().rows
        elif self.close_rows is None:
            rows = block.whole().rows
        else:
            rows, kept_rows = block.hard_rows(self.close_rows.n_classes)
        if kept_rows is None:
            return rows, ALL_ROWS
        places = np.full(block.n_rows, -1, np.int32)
        places[kept_rows] = np.arange(len(kept_rows))
        return rows, frozen(places)

    def gather(self, block: OpenBlock, pruning: Pruning | None = None) -> Iterator[np.ndarray]:
        rows, places = self._rows(block)
        pruning = pruning or self.blank_pruning(block)
        n_threads = min(len(pruning.heaps), block.n_threads)
        limits = self.grouping, block.numbering, self.low, self.high, self._heap_starts(), *pruning
        widest = int(np.diff(self.grouping.starts).max())
        all_rows = [frozen(np.empty(0, ENTRY[float_size(rows)]))]
        for close in block.batches(self.close_rows) if self.close_rows else all_rows:

            def run(cursor: np.ndarray, buffers: np.ndarray, close: np.ndarray = close) -> None:
                weak_rivals.gather_cells.across(n_threads, cursor, buffers, rows, places, close, *limits)

            count = len(close) if self.close_rows else rows.n_rows
            yield from in_batches(block, n_threads, close.dtype, count, widest, run)
