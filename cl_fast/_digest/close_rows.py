"""The scan that counts the confident joint, and the extract of close rows that it finds on the way."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._kernels import planes, scan, tags, thinning
from .._kernels.entries import ENTRY
from .._kernels.kinds import Collision
from .._kernels.scan import Totals
from .._read.blocks import Block, require_sound
from .._read.matrices import float_size, frozen
from .._read.tag_pairs import pair_input
from .batches import PADDING, in_batches
from .digest import Extract, OpenBlock
from .label_rows import LabelRows
from .store import filled_parts

TABLE_CLASSES = 256  # beyond this nearly all of a K x K table is zero, and cells are listed instead
MOST_COUNTED_ROWS = 1 << 30  # a counter has 31 bits
SPARE_MARKS = 1024  # the kernel reads past the end of its marks, and threads must not share a cache line
SHORT_LIST = 1 << 20  # cells; a list up to this long is never merged early


class JointCounters:
    """What each thread has counted of the confident joint."""

    def __init__(self, n_threads: int, n_classes: int) -> None:
        self.counts = np.zeros((n_threads, n_classes + PADDING), np.int64)  # each class's size and diagonal, packed
        self.tabulate = n_classes <= TABLE_CLASSES
        n_cells = n_classes**2 if self.tabulate else 0
        self.table = np.zeros((n_threads, n_cells + PADDING), np.int64)
        self.listed: list[np.ndarray] = []  # without a table, the cell of each row that is off the diagonal
        self.highest_suspects = np.full(n_threads, -1.0)
        self.hard_rows = np.empty((n_threads, scan.TILE_ROWS + PADDING), np.int32)  # the kernel's scratch space
        self.n_rows = 0
        self.n_unlabelled = 0
        self.n_skipped = 0
        self.n_suspects = 0
        self.n_errors = 0
        self.n_listed = 0

    def is_full(self, n_cells: int) -> bool:
        """Return whether a counter could overflow, or the list has outgrown the `n_cells` it is to be merged with."""
        return self.n_rows > MOST_COUNTED_ROWS or self.n_listed > max(n_cells, SHORT_LIST)


class _RowsToScan(NamedTuple):
    """The rows of a block that have yet to be counted."""

    loaded: Block
    places: np.ndarray | None = None  # in the block, unless these are all of its rows
    n_absent: int = 0  # of the other rows, those without a class


class CloseRows:
    """The best rival of each close or off-diagonal row, and all clear rivals: a by-product of counting the joint."""

    name = "close rows"
    n_problems = 1  # sets of classes that no row is between. A quota that all classes share is set for each

    def __init__(self, thresholds: np.ndarray, collision: Collision) -> None:
        self.thresholds = thresholds
        self.n_classes = len(thresholds)
        self.collision = collision
        doubles = scan.padded(thresholds - scan.TOLERANCE)
        self._lowest_threshold = float(doubles[-1])
        singles = doubles.astype(np.float32)  # rounded up, a float32 threshold admits the same float32 values
        np.nextafter(singles, np.float32(np.inf), out=singles, where=singles < doubles)
        self._thresholds_by_size = {4: singles, 8: doubles}
        self._unpadded_thresholds = doubles[: self.n_classes]

    @property
    def has_one_rival(self) -> bool:
        """Whether each row is between just two classes."""
        return self.n_classes == 2

    def low_rows(self, highest: float, rivals: bool) -> Extract:
        """Return an extract with at least the rows whose label probability is `highest` or less."""
        return LabelRows.up_to(highest, self.n_classes, rivals)

    def _count_easy_rows(self, block: OpenBlock, counters: JointCounters) -> _RowsToScan | None:
        """Count the easy rows from the digest of narrow rows, and return the others. Return None if it cannot serve."""
        kept = block.digest.thinned.label_probs
        if kept is None or block.digest.thinned.hard_rows is None:
            return None
        if (self._unpadded_thresholds < kept.levels).any():  # a row that was taken for easy may have a confident rival
            return None
        rows, places = block.hard_rows(self.n_classes)
        if places is None:  # the store had no room for them
            return None
        n_threads = block.n_threads
        classes = block.workspace.store.get(kept.classes)
        label_probs = block.workspace.store.get(kept.values)
        thresholds = self._thresholds_by_size[float_size(rows)]
        totals = Totals.blank(n_threads)
        # Every row is counted as if it were easy, and the hard ones are then taken off again.
        if kept.in_runs:
            tiles = planes.Tiles.blank(n_threads)
            planes.count_runs.across(n_threads, classes, label_probs, thresholds, counters.counts, totals, tiles)
        else:
            thinning.count_labelled.across(n_threads, classes, label_probs, thresholds, counters.counts, totals)
        thinning.take_off.across(n_threads, classes, label_probs, thresholds, counters.counts, places)
        hard = Block(rows, block.numbering, kept.n_unlabelled, kept.n_skipped)
        return _RowsToScan(hard, places, Totals.of(totals).n_absent)

    def gather(self, block: OpenBlock, counters: JointCounters | None = None) -> Iterator[np.ndarray]:
        """Yield the block's entries. Also check every value, and add the block to `counters`."""
        n_threads = block.n_threads
        if counters is None:
            counters = JointCounters(n_threads, self.n_classes)
        to_scan = self._count_easy_rows(block, counters)
        if to_scan is None:
            to_scan = _RowsToScan(block.above(self._lowest_threshold))
        rows = to_scan.loaded.rows
        batch_totals: list[np.ndarray] = []

        def run(cursor: np.ndarray, buffers: np.ndarray) -> None:
            totals = Totals.blank(n_threads)
            cells = counters.table
            if not counters.tabulate:
                cells = block.workspace.buffer(n_threads, buffers.shape[1], cells.dtype)
            scan.count_joint.across(
                n_threads,
                cursor,
                buffers,
                rows,
                self._thresholds_by_size[float_size(rows)],
                self.collision.value,
                counters.counts,
                cells,
                counters.tabulate,
                totals,
                counters.highest_suspects,
                counters.hard_rows,
                scan.width_hint(rows),
            )
            batch_totals.append(totals)
            if to_scan.places is not None:
                thinning.renumber.across(n_threads, cursor, buffers, to_scan.places)
            if not counters.tabulate:
                for listed, count in zip(cells, totals["n_listed"], strict=False):
                    counters.listed.append(listed[:count].copy())

        least_room = 2 * (scan.TILE_VALUES + rows.longest)
        yield from in_batches(block, n_threads, ENTRY[float_size(rows)], rows.n_rows, least_room, run)
        total = Totals.of(*batch_totals)
        require_sound(to_scan.loaded, total._replace(n_absent=total.n_absent + to_scan.n_absent), n_threads)
        counters.n_rows += block.n_rows
        counters.n_unlabelled += int(to_scan.loaded.n_unlabelled)
        counters.n_skipped += int(to_scan.loaded.n_skipped)
        counters.n_suspects += total.n_suspects
        counters.n_errors += total.n_errors
        counters.n_listed += total.n_listed


class ClosePairs(CloseRows):
    """The close rows of multi-label data, each a pair of a row and a tag. Only the hard pairs are made into rows."""

    def __init__(self, thresholds: np.ndarray, collision: Collision) -> None:
        super().__init__(thresholds, collision)
        self.n_problems = self.n_classes // 2

    @property
    def has_one_rival(self) -> bool:
        return True

    def low_rows(self, highest: float, rivals: bool) -> Extract:
        return self  # a pair's two probabilities sum to 1, so such pairs are close

    def _count_easy_rows(self, block: OpenBlock, counters: JointCounters) -> _RowsToScan:
        n_threads = block.n_threads
        source = pair_input(block.input)
        view = source.pairs.tags
        thresholds = view.in_chunks(self._unpadded_thresholds)
        counts = view.blank_chunks(n_threads, 1)
        marks = np.empty((n_threads, tags.CHUNK + SPARE_MARKS), np.uint8)
        hard = block.workspace.buffer(n_threads, block.n_rows // n_threads + 2 * view.tile, np.dtype(np.int32))
        n_hard = np.empty(n_threads, np.int64)
        tags.count_easy_pairs.across(
            n_threads, view, view.tile, thresholds, counts.reshape(n_threads, -1), marks, hard, n_hard
        )
        counters.counts[0, : self.n_classes] += view.by_class(counts)[:, 0]
        places = frozen(filled_parts(hard, n_hard))
        return _RowsToScan(source.as_rows(places), places, source.pairs.n_unlabelled + source.pairs.n_skipped)
