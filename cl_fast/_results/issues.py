"""The issues of some blocks, gathered and ranked."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._digest.digest import OpenBlock
from .._kernels import ranking, rules
from .._kernels.cuts import Numbering
from .._kernels.rules import ISSUE
from .._map.examples import ExamplePicker, Highlights, examples_of
from .._map.flagger import Flagger
from .._options import Label
from .._read import arrow
from .._read.matrices import frozen
from .._reduce.counts import Counts
from .outputs import Labels, batches_of, issue_table, wrap


class BlockIssues(NamedTuple):
    records: np.ndarray  # with `row` counted from the block's start
    ids: pa.Table | None
    numbering: Numbering
    n_rows: int
    n_threads: int


def issues_in(flagger: Flagger, with_ids: bool, block: OpenBlock) -> BlockIssues:
    records = flagger.issues(block)
    ids = block.ids_at(records["row"]) if with_ids else None
    return BlockIssues(frozen(records), ids, block.numbering, block.n_rows, block.n_threads)


class Issues:
    """A record of each flagged row of blocks that follow each other, in row order."""

    def __init__(self, blocks: Iterable[BlockIssues], names: list[Label] | None, expected: int = 0) -> None:
        """`expected` may well be too many: room that stays unused is never touched, and so never resident."""
        self.records, self.n_rows, self._names = np.empty(0, ISSUE[4]), 0, names
        filled, ids = 0, []
        for block in blocks:
            self._put(block, filled, expected)
            self._first_row, self._n_threads = block.numbering.first_row - self.n_rows, block.n_threads
            filled, self.n_rows = filled + len(block.records), self.n_rows + block.n_rows
            ids += [] if block.ids is None else [block.ids]
        self.records = self.records[:filled]
        self._ids = self._id_type = None
        if ids:
            with arrow.values.reading("the ids"):
                column = pa.concat_tables(ids, promote_options="permissive")["id"]
            self._id_type = column.type
            roomy = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(column.type, column.type)
            self._ids = column.cast(roomy).combine_chunks()  # `take` would join the chunks on each call

    def _put(self, block: BlockIssues, start: int, expected: int) -> None:
        records, stop = block.records, start + len(block.records)
        if stop > len(self.records) or records.itemsize > self.records.itemsize:
            held, widest = self.records[:start], max(self.records.dtype, records.dtype, key=lambda kind: kind.itemsize)
            self.records = np.empty(expected if stop <= expected else stop + start, widest)
            self.records[:start] = held
        rules.number_issues.across(block.n_threads, records, block.numbering, self.records[start:stop])

    def mask(self) -> np.ndarray:
        mask = np.full(self.n_rows, False)
        for rows in batches_of(self.records["row"]):
            mask[rows - self._first_row] = True
        return mask

    def tables(self) -> Iterator[pa.Table]:
        """Worst first, in tables of bounded size."""
        labels = Labels(self._names)
        for order in batches_of(ranking.ascending(self.records["score"], self._n_threads)):
            ids = None if self._ids is None else self._ids.take(wrap(order)).cast(self._id_type)
            yield issue_table(self.records, order, labels, ids, self._n_threads)

    def table(self) -> pa.Table:
        return pa.concat_tables(self.tables())

    def highlights(self, counts: Counts) -> Highlights:
        places, class_issues = ExamplePicker(counts).pick(self.records)
        ids = [] if self._ids is None else self._ids.take(wrap(places)).to_pylist()
        return Highlights(class_issues, examples_of(self.records[places], ids))
