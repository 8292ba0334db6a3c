"""A source of labelled rows, and the blocks that passes read from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..kernels import prepare
from ..kernels.cuts import Numbering
from ..kernels.jit import lanes_for_work
from ..kernels.rows import Dense, Rows
from ..kernels.scan import CLOSE
from . import matrices, scratch
from .columns import Column, Part, Shard
from .labels import IGNORED, LabelCoder

BLOCK_BYTES = 64 << 20
BLOCK_ROWS = 1 << 22  # kernels' 32-bit tags and fixed-point sums rely on it
COPIED_VALUES = 1 << 21  # a block that has to be converted should fit in the cache
THIN_FLOOR = CLOSE / 2  # below every clear rival
THIN_CLASSES, THIN_BYTES = 64, 8 << 30  # wide input this large may not stay in the system's cache
LANE_BYTES = 128 << 20  # for the counters and buffers of all lanes; very many classes get fewer lanes
_BY_POSITION = matrices.frozen(np.empty(0, np.int64))


class BadRows(Exception):
    """A pass met labels or values that it cannot use. Another pass finds out which."""


class Loaded(NamedTuple):
    rows: Rows
    unlabelled: int
    failed: int


@dataclass
class Source:
    labels: Column
    probs: Column
    n_classes: int
    coder: LabelCoder
    names: list[Any] | None = None
    ids: Column | None = None
    top_classes: Column | None = None
    logits: bool = False
    skip_invalid: bool = False
    threads: int | None = None
    same_ids: list[tuple[Column, Column]] = field(default_factory=list)  # columns of two tables that must be equal
    first_row: int = 0  # of this source, in the whole data set
    numbers: np.ndarray | None = None  # for each row, in place of its position
    span: range = field(init=False)

    def __post_init__(self) -> None:
        self.span = range(self.probs.shape[0])
        self.scratch = scratch.Scratch(scratch.BUDGET + 2 * sum(part.bytes_in_memory for part in self.probs.parts))

    @property
    def columns(self) -> dict[str, Column]:
        named = {name: getattr(self, name) for name in ("labels", "probs", "ids", "top_classes")}
        return {name: column for name, column in named.items() if column is not None}

    @cached_property
    def lanes(self) -> int:
        width = self._width(self.probs.parts[0])
        lanes = lanes_for_work(len(self.span) * (width + 16), self.threads)
        return max(min(lanes, LANE_BYTES // (32 * self.n_classes + 64 * width)), 1)

    @property
    def headings(self) -> dict[str, list[str]]:
        """The table columns that are read, by role."""
        return {role: list(column.headings) for role, column in self.columns.items() if column.headings}

    @property
    def one_score(self) -> bool:
        """Whether the input is the probability of class 1 alone."""
        return self.top_classes is None and self.probs.shape[1:] in ((), (1,)) and not self.logits

    @property
    def shards(self) -> list[Shard]:
        return self.probs.shards or self.labels.shards

    @property
    def holds_float32(self) -> bool:
        """Whether float32 holds every probability exactly."""
        narrow = all(part.item_size <= 4 for part in self.probs.parts)
        return narrow and not self.logits and self.probs.shape[1:] not in ((), (1,))

    @cached_property
    def thins(self) -> bool:
        """Whether to keep the large values of each row, so that the next pass need not read the input."""
        part = self.probs.parts[0]
        on_disk = not part.bytes_in_memory and self.probs.shape[0] * self.n_classes * part.item_size > THIN_BYTES
        return self._width(part) == self.n_classes >= THIN_CLASSES and (on_disk or part.costly or self.logits)

    @staticmethod
    def _width(part: Part) -> int:
        return part.stored or (part.shape[1] if len(part.shape) > 1 else 2)

    @cached_property
    def borders(self) -> list[int]:
        """Where blocks start, and the last one ends. No block spans two parts of the probabilities."""
        borders = {self.span.start, self.span.stop}
        for part, offset in zip(self.probs.parts, self.probs.borders, strict=False):
            # A mapped block is resident while it is in use; one in memory is so anyway.
            values = BLOCK_BYTES * (8 if part.bytes_in_memory else min(max(self.lanes // 8, 1), 3)) // part.item_size
            if part.costly or self.logits or len(part.shape) == 1 or self.top_classes is not None:
                values = min(values, COPIED_VALUES * max(self.lanes // 2, 1))
            size = min(max(values // self._width(part), 1), BLOCK_ROWS)
            seams = part.seams()
            if len(seams) * size > 64 * part.shape[0] or not seams:  # tiny batches are better joined
                seams = (0, part.shape[0])
            for start, stop in pairwise(seams):
                borders.update(row for row in range(offset + start, offset + stop, size) if row in self.span)
        return sorted(borders)

    def blocks(self) -> Iterator["Block"]:
        compared = self.same_ids
        try:
            for start, stop in pairwise(self.borders):
                for one, other in self.same_ids:
                    from .ids import require_same_ids

                    require_same_ids(one, other, range(start, stop), self.first_row)
                yield Block(self, start, stop)
            self.same_ids = []  # once is enough
        finally:
            for column in (*self.columns.values(), *(column for pair in compared for column in pair)):
                column.close()

    def portion(self, start: int, stop: int) -> "Source":
        """These rows alone, with only the parts that hold them: something small to pickle."""
        columns: dict[str, Any] = {name: column.portion(start, stop) for name, column in self.columns.items()}
        same_ids = [(one.portion(start, stop), other.portion(start, stop)) for one, other in self.same_ids]
        source = replace(self, same_ids=same_ids, **columns)
        source.span, source.scratch = range(start, stop), scratch.Scratch(scratch.BUDGET // 2)
        return source

    def verify(self) -> None:
        for column in self.columns.values():
            column.verify()


class Block:
    """A range of rows. Nothing is read until a pass asks, so a pass that works from scratch reads nothing."""

    def __init__(self, source: Source, start: int, stop: int) -> None:
        self.source, self.start, self.stop = source, start, stop
        self.n_rows, self.lanes, self.scratch = stop - start, source.lanes, source.scratch
        given = _BY_POSITION if source.numbers is None else matrices.frozen(source.numbers[start:stop])
        self.numbering = Numbering(source.first_row + start, given)

    def numbers_of(self, rows: np.ndarray) -> np.ndarray:
        return self.numbering.given[rows] if len(self.numbering.given) else self.numbering.first_row + rows

    @cached_property
    def labels(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's column number, and which rows are to be ignored."""
        column, coder, key = self.source.labels, self.source.coder, ("labels", self.start)
        if self.scratch.has(key):
            [codes] = self.scratch.recall(key, list)
            return codes, codes == IGNORED if coder.ignores else None
        coded: list[tuple[np.ndarray, np.ndarray | None]] = []
        looked_up = True
        for piece in column.batches(self.start, self.stop, 8 * BLOCK_ROWS):
            codes, ignored = coder.encode(piece, column.name)
            # A mapping holds a file open, and one block of probabilities can span thousands of label shards.
            coded.append((codes.copy() if coded else codes, ignored))
            looked_up &= coder.looks_up(piece)
        if len(coded) > 1:
            all_codes, all_ignored = zip(*coded, strict=True)
            codes = np.concatenate(all_codes, dtype=np.int64, casting="unsafe")
            ignored = np.concatenate(all_ignored) if coder.ignores else None
        if looked_up:  # that takes longer than the pass
            list(self.scratch.keep(key, [codes]))
        return codes, ignored

    @cached_property
    def matrix(self) -> matrices.Matrix:
        source, first_row = self.source, self.numbering.first_row
        [piece] = source.probs.read(self.start, self.stop)
        name = source.probs.parts[source.probs.index_at(self.start)].name
        if source.top_classes is not None:
            pieces = source.top_classes.read(self.start, self.stop)
            classes = np.asarray(pieces[0]) if len(pieces) == 1 else np.concatenate(pieces)
            return matrices.top_k(classes, piece, source.n_classes, name, first_row)
        if hasattr(piece, "indptr"):
            return matrices.compressed(piece, name, first_row)
        return matrices.dense(piece, name, source.logits, self.lanes)

    def faults(self) -> np.ndarray:
        """SOUND, FAILED or OUT_OF_RANGE for each row. The values of ignored rows do not matter."""
        codes, ignored = self.labels
        faults = np.empty(self.n_rows, np.uint8)
        prepare.find_faults.across(self.lanes, matrices.rows_of(codes, self.matrix, self.source.n_classes), faults)
        if ignored is not None:
            faults[ignored] = prepare.SOUND
        return faults

    @cached_property
    def _kept_labels(self) -> tuple[np.ndarray, int, int]:
        codes, ignored = self.labels
        unlabelled = 0 if ignored is None else int(np.count_nonzero(ignored))
        if not self.source.skip_invalid:
            return codes, unlabelled, 0
        failed = self.faults() == prepare.FAILED
        return np.where(failed, IGNORED, codes.astype(np.int64)), unlabelled, int(np.count_nonzero(failed))

    @cached_property
    def whole(self) -> Loaded:
        codes, unlabelled, failed = self._kept_labels
        return Loaded(matrices.rows_of(codes, self.matrix, self.source.n_classes), unlabelled, failed)

    def above(self, floor: float = 1.0) -> Loaded:
        """The rows with at least their label, their best rival and the values from `floor` up; the rest may be zero."""
        if floor <= THIN_FLOOR or not self.source.thins:
            return self.whole
        kept = list(self.scratch.recall(("thin", self.start), self._thin))
        if not kept:
            return self.whole
        (longest, unlabelled, failed), codes = kept[0].tolist(), kept[1]
        rows = matrices.rows_of(codes, matrices.Matrix(longest, *kept[2:]), self.source.n_classes)
        return Loaded(rows, unlabelled, failed)

    def _thin(self) -> list[Any]:
        rows, unlabelled, failed = self.whole
        matrix = matrices.thinned(rows, THIN_FLOOR, self.lanes) if isinstance(rows, Dense) else None
        if matrix is None:
            return []
        return [np.array([matrix.longest, unlabelled, failed]), self._kept_labels[0].copy(), *matrix[1:]]

    def confirm(self, loaded: Loaded, absent: int, odd: int) -> None:
        """Takes what a scan saw in passing: rows without a class, and values that may be no probabilities."""
        if absent != loaded.unlabelled + loaded.failed:
            raise BadRows
        if odd and np.count_nonzero(self.faults()) > loaded.failed:
            raise BadRows

    def ids_at(self, rows: np.ndarray) -> Any:
        """A table with the ids of these ascending rows of the block."""
        from .ids import ids_at

        assert self.source.ids is not None
        return ids_at(self.source.ids, range(self.start, self.stop), rows)
