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
from .tables import LabelNames, batch_spans, batches_of, issue_table, table_of, wrap

MASK_ROWS = 1 << 24  # in each piece of a mask that is written
LARGE_TYPES = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}  # one array of these can exceed 2 GB


class BlockIssues(NamedTuple):
    """The flagged rows of one block, and what is needed to join them with those of others."""

    records: np.ndarray  # with `row` counted from the block's start
    details: pa.Table | None
    numbering: Numbering
    n_rows: int
    n_threads: int


def issues_in(flagger: Flagger, overview: Overview, block: OpenBlock) -> BlockIssues:
    """Flag the rows of a block, and read the details of those that are flagged."""
    records = flagger.issues(block)
    details = details_at(overview, block, records["row"])
    return BlockIssues(frozen(records), details, block.numbering, block.n_rows, block.n_threads)


def issue_schema(overview: Overview) -> pa.Schema:
    """Return the columns of the issues before there is one. The ids and the shown columns have no type yet."""
    kinds = {"id": pa.null()} if overview.has_ids else {}
    kinds |= dict.fromkeys(overview.shown, pa.null())
    kinds |= dict.fromkeys(overview.task.place_names, pa.int64())
    if overview.has_words:
        kinds["word"] = pa.string()
    details = {name: pa.nulls(0, kind) for name, kind in kinds.items()}
    no_issues = np.empty(0, ISSUE[8])
    return issue_table(
        no_issues, np.empty(0, np.int64), LabelNames(overview.names), details, overview, n_threads=1
    ).schema


class _DetailColumn(NamedTuple):
    """A column of details as one array, since `take` would join its chunks on each call."""

    values: pa.Array
    kind: pa.DataType  # as the input has it


def _joined_details(tables: list[pa.Table]) -> dict[str, _DetailColumn]:
    """Return the columns of several blocks' details, by name."""
    if not tables:
        return {}
    with arrow.values.reading("the ids"):
        table = pa.concat_tables(tables, promote_options="permissive")
    details = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        large = column.cast(LARGE_TYPES.get(column.type, column.type))
        details[name] = _DetailColumn(large.combine_chunks(), column.type)
    return details


class Issues:
    """A record of each flagged row of some consecutive blocks, in row order."""

    def __init__(self, blocks: Iterable[BlockIssues], overview: Overview, expected: int = 0) -> None:
        """Gather the blocks' issues, in room for the `expected` number.

        That may well be too many: room that stays unused is never touched, and so never resident.
        """
        self.overview = overview
        self.records = np.empty(0, ISSUE[4])
        self._n_rows = 0
        n_issues = 0
        details = []
        for block in blocks:
            self._put(block, n_issues, expected)
            self._first_row = block.numbering.first_row - self._n_rows
            self._n_threads = block.n_threads
            self._n_rows += block.n_rows
            n_issues += len(block.records)
            if block.details is not None:
                details.append(block.details)
        self.records = self.records[:n_issues]
        self._details = _joined_details(details)

    def _put(self, block: BlockIssues, start: int, expected: int) -> None:
        """Copy a block's records to `start`, with their rows' numbers. Make more or wider room first, if need be."""
        stop = start + len(block.records)
        is_wider = block.records.itemsize > self.records.itemsize
        if stop > len(self.records) or is_wider:
            earlier = self.records[:start]
            size = expected if stop <= expected else stop + start
            dtype = block.records.dtype if is_wider else earlier.dtype
            self.records = np.empty(size, dtype)
            self.records[:start] = earlier
        rules.number_issues.across(block.n_threads, block.records, block.numbering, self.records[start:stop])

    def _mask_of(self, start: int, stop: int) -> np.ndarray:
        """Return the mask of some rows, which count from the start of the first block."""
        mask = np.full(stop - start, False)
        first = self._first_row + start
        rows = self.records["row"]
        flagged = rows[bisect_left(rows, first) : bisect_left(rows, first + len(mask))]
        for batch in batches_of(flagged):
            mask[batch - first] = True
        return mask

    def mask(self) -> np.ndarray:
        """Return whether each row of the blocks is flagged."""
        return self._mask_of(0, self._n_rows)

    def masks(self) -> Iterator[np.ndarray]:
        """Yield the mask in pieces."""
        for start in range(0, self._n_rows, MASK_ROWS):
            yield self._mask_of(start, min(start + MASK_ROWS, self._n_rows))

    def _details_at(self, places: np.ndarray) -> dict[str, pa.Array]:
        return {name: column.values.take(wrap(places)).cast(column.kind) for name, column in self._details.items()}

    def tables(self, worst_first: bool = True) -> Iterator[pa.Table]:
        """Yield the issues in one table or more of bounded size: the worst first, or else in row order."""
        names = LabelNames(self.overview.names)
        if worst_first:
            batches = batches_of(ranking.ascending(self.records["score"], self._n_threads))
        else:
            batches = (np.arange(span.start, span.stop) for span in batch_spans(len(self.records)))
        for places in batches:
            yield issue_table(self.records, places, names, self._details_at(places), self.overview, self._n_threads)

    def table(self) -> pa.Table:
        """Return all issues, the worst first."""
        return pa.concat_tables(self.tables())

    def highlights(self, counts: Counts) -> Highlights:
        """Count the issues of each class, and pick the examples."""
        places, class_issues = ExamplePicker(counts).pick(self.records)
        details = plain_details(table_of(self._details_at(places)).to_pylist(), self.overview.shown)
        return Highlights(class_issues, examples_of(self.records[places], details, self.overview.rows_together))
