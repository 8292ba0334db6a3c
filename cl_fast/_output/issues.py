"""The issues of some blocks, gathered and ranked."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._digest.digest import OpenBlock
from .._kernels import ranking, rules
from .._kernels.cuts import Numbering
from .._kernels.rules import ISSUE
from .._map.examples import ExamplePicker, Highlights, examples_of, plain_details
from .._map.flagger import Flagger
from .._read import arrow
from .._read.matrices import frozen
from .._read.overview import Overview
from .._reduce.counts import Counts
from .details import details_at
from .tables import BATCH_ROWS, Labels, batches_of, issue_table, table_of, wrap

MASK_ROWS = 1 << 24


class BlockIssues(NamedTuple):
    records: np.ndarray  # with `row` counted from the block's start
    details: pa.Table | None
    numbering: Numbering
    n_rows: int
    n_threads: int


def issues_in(flagger: Flagger, overview: Overview, block: OpenBlock) -> BlockIssues:
    records = flagger.issues(block)
    details = details_at(overview, block, records["row"])
    return BlockIssues(frozen(records), details, block.numbering, block.n_rows, block.n_threads)


def issue_schema(overview: Overview) -> pa.Schema:
    """Return the columns of the issues before there is one. The ids and the shown columns have no type yet."""
    kinds = dict.fromkeys(["id", *overview.shown] if overview.has_ids else overview.shown, pa.null())
    kinds |= dict.fromkeys(overview.task.place_names, pa.int64())
    if overview.has_words:
        kinds["word"] = pa.string()
    details = {name: pa.nulls(0, kind) for name, kind in kinds.items()}
    no_issues = np.empty(0, ISSUE[8])
    return issue_table(no_issues, np.empty(0, np.int64), Labels(overview.names), details, overview, n_threads=1).schema


class Issues:
    """A record of each flagged row of blocks that follow each other, in row order."""

    def __init__(self, blocks: Iterable[BlockIssues], overview: Overview, expected: int = 0) -> None:
        """`expected` may well be too many: room that stays unused is never touched, and so never resident."""
        self.records, self.n_rows, self.overview = np.empty(0, ISSUE[4]), 0, overview
        filled, details = 0, []
        for block in blocks:
            self._put(block, filled, expected)
            self._first_row, self._n_threads = block.numbering.first_row - self.n_rows, block.n_threads
            filled, self.n_rows = filled + len(block.records), self.n_rows + block.n_rows
            details += [] if block.details is None else [block.details]
        self.records = self.records[:filled]
        self._details: dict[str, tuple[pa.Array, pa.DataType]] = {}
        if details:
            with arrow.values.reading("the ids"):
                table = pa.concat_tables(details, promote_options="permissive")
            for name, column in zip(table.column_names, table.columns, strict=True):
                roomy = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(column.type, column.type)
                # `take` would join the chunks on each call.
                self._details[name] = column.cast(roomy).combine_chunks(), column.type

    def _put(self, block: BlockIssues, start: int, expected: int) -> None:
        records, stop = block.records, start + len(block.records)
        if stop > len(self.records) or records.itemsize > self.records.itemsize:
            held, widest = self.records[:start], max(self.records.dtype, records.dtype, key=lambda kind: kind.itemsize)
            self.records = np.empty(expected if stop <= expected else stop + start, widest)
            self.records[:start] = held
        rules.number_issues.across(block.n_threads, records, block.numbering, self.records[start:stop])

    def mask(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Of all of these blocks' rows, or of some."""
        mask, first = np.full(min(stop or self.n_rows, self.n_rows) - start, False), self._first_row + start
        rows = self.records["row"]
        for batch in batches_of(rows[bisect_left(rows, first) : bisect_left(rows, first + len(mask))]):
            mask[batch - first] = True
        return mask

    def masks(self) -> Iterator[np.ndarray]:
        """The mask in pieces."""
        return (self.mask(start, start + MASK_ROWS) for start in range(0, self.n_rows, MASK_ROWS))

    def _details_at(self, places: np.ndarray) -> dict[str, pa.Array]:
        return {name: column.take(wrap(places)).cast(kind) for name, (column, kind) in self._details.items()}

    def tables(self, worst_first: bool = True) -> Iterator[pa.Table]:
        """In tables of bounded size."""
        labels = Labels(self.overview.names)
        count = len(self.records)
        orders = (np.arange(start, min(start + BATCH_ROWS, count)) for start in range(0, max(count, 1), BATCH_ROWS))
        for order in batches_of(ranking.ascending(self.records["score"], self._n_threads)) if worst_first else orders:
            yield issue_table(self.records, order, labels, self._details_at(order), self.overview, self._n_threads)

    def table(self) -> pa.Table:
        return pa.concat_tables(self.tables())

    def highlights(self, counts: Counts) -> Highlights:
        places, class_issues = ExamplePicker(counts).pick(self.records)
        details = plain_details(table_of(self._details_at(places)).to_pylist(), self.overview.shown)
        return Highlights(class_issues, examples_of(self.records[places], details, self.overview.rows_together))
