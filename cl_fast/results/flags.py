"""Where a result's flagged rows live. Each engine has its own place for them."""

import io
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..kernels import ranking
from ..kernels.flags import ISSUE
from ..passes.counts import Counts
from ..passes.flagging import Flagger
from ..passes.tally import Shortlist
from ..sources.blocks import Block
from ..sources.tables import reading
from .location import Location, SavedFile
from .storage import ISSUES_FILE, MASK_FILE
from .tables import Labels, batches_of, issue_table, wrap

NO_MASK = "This result has no mask, as the rows of a Spark DataFrame have no order. Use .issues."
Examples = list[dict[str, Any]]


class Flags:
    n_issues: int
    mask: Any
    issues: Any
    class_issues: Any
    examples: Any  # the shortlist, worst first

    def write(self, folder: Location) -> list[SavedFile]:
        """Writes ISSUES_FILE, a file or a folder of parts, and MASK_FILE if the rows have an order."""
        raise NotImplementedError


def examples_of(issues: np.ndarray, ids: list[Any]) -> Examples:
    """Shortlisted issues, given in row order, as plain values that JSON can hold."""
    rows = [dict(zip(issues.dtype.names or (), issue, strict=True)) for issue in issues.tolist()]
    for row, value in zip(rows, ids, strict=False):
        row["id"] = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return sorted(rows, key=lambda row: row["score"])


def numbered(issues: np.ndarray, block: Block) -> np.ndarray:
    issues = issues if issues.flags.writeable else issues.copy()
    issues["row"] = block.numbers_of(issues["row"])
    return issues


def write_parquet(folder: Location, name: str, tables: Iterable[pa.Table]) -> SavedFile:
    import pyarrow.parquet as pq

    def fill(file: io.RawIOBase) -> None:
        remaining = iter(tables)
        first = next(remaining)
        repeating = [column for column in first.column_names if column.endswith("_label")]
        with pq.ParquetWriter(file, first.schema, use_dictionary=repeating) as writer:
            writer.write_table(first)
            del first
            for table in remaining:
                writer.write_table(table)

    return folder.write_file(name, fill)


def write_mask(folder: Location, n_rows: int, pieces: Iterable[bytes | memoryview]) -> SavedFile:
    def fill(file: io.RawIOBase) -> None:
        np.lib.format.write_array_header_1_0(file, {"descr": "|b1", "fortran_order": False, "shape": (n_rows,)})
        file.writelines(pieces)

    return folder.write_file(MASK_FILE, fill)


class LocalFlags(Flags):
    """Holds a record of each flagged row. All else is derived when it is asked for."""

    def __init__(self, blocks: Iterable[Block], flagger: Flagger, most: int, counts: Counts | None = None) -> None:
        """`most` should bound the number of issues; room that stays unused is never touched, and so never resident."""
        self._counts, self.n_issues, self._n_rows = counts, 0, 0
        self._records, ids = np.empty(0, ISSUE[4]), []
        for block in blocks:
            issues = flagger.issues(block)
            if block.source.ids:
                ids.append(block.ids_at(issues["row"]))
            issues = numbered(issues, block)
            self._append(issues, most)
            self._first_row = block.numbering.first_row - self._n_rows
            self._n_rows, self._lanes, self._names = self._n_rows + block.n_rows, block.lanes, block.source.names
        self._records = self._records[: self.n_issues]
        self._ids = self._id_type = None
        if ids:
            with reading("the ids"):
                column = pa.concat_tables(ids, promote_options="permissive")["id"]
            self._id_type = column.type
            roomy = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(column.type, column.type)
            self._ids = column.cast(roomy).combine_chunks()  # `take` would join the chunks on each call

    def _append(self, issues: np.ndarray, most: int) -> None:
        if not self.n_issues:
            self._records, self.n_issues = issues, len(issues)
            return
        stop = self.n_issues + len(issues)
        if stop > len(self._records) or issues.itemsize > self._records.itemsize:
            held = self._records[: self.n_issues]
            self._records = np.empty(
                most if stop <= most else 2 * stop, max(held.dtype, issues.dtype, key=lambda kind: kind.itemsize)
            )
            _copy(held, self._records[: self.n_issues])
        _copy(issues, self._records[self.n_issues : stop])
        self.n_issues = stop

    def _fresh_mask(self) -> np.ndarray:
        mask = np.full(self._n_rows, False)
        for rows in batches_of(self._records["row"]):
            mask[rows - self._first_row] = True
        return mask

    mask = cached_property(_fresh_mask)

    def tables(self) -> Iterator[pa.Table]:
        labels = Labels(self._names)
        for order in batches_of(ranking.ascending(self._records["score"], self._lanes)):
            ids = None if self._ids is None else self._ids.take(wrap(order)).cast(self._id_type)
            yield issue_table(self._records, order, labels, ids, self._lanes)

    @cached_property
    def issues(self) -> pa.Table:
        return pa.concat_tables(self.tables())

    @cached_property
    def _shortlist(self) -> tuple[np.ndarray, np.ndarray]:
        assert self._counts is not None
        return Shortlist(self._counts)(self._records)

    @cached_property
    def class_issues(self) -> np.ndarray:
        return self._shortlist[1]

    @cached_property
    def examples(self) -> Examples:
        places = self._shortlist[0]
        return examples_of(self._records[places], [] if self._ids is None else self._ids.take(wrap(places)).to_pylist())

    def write(self, folder: Location) -> list[SavedFile]:
        issues = write_parquet(folder, ISSUES_FILE, self.tables())
        return [issues, write_mask(folder, self._n_rows, [self._fresh_mask().data])]  # the user may have edited `mask`


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    if source.dtype == target.dtype:  # as bytes, NumPy does not go field by field
        source, target = source.view(np.uint8), target.view(np.uint8)
    target[:] = source
