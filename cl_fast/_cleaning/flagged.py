"""Gives a result's issues back by row, in bounded memory. They come worst first, so they are sorted through a file."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._read.arrow.values import is_text
from .._results.findings import Findings
from .._results.outputs import PROBLEMS, Labels, table_of
from .._results.writing import write_behind

WINDOW_BITS = 20  # the issues of this many rows, as a power of two, are in memory at a time


def _wide(kind: pa.DataType) -> pa.DataType:
    """One type for the ids of all shards."""
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return pa.int64()
    return pa.large_string() if is_text(kind) else kind


def _needed(issues: pa.Table, result: Findings) -> pa.Table:
    """`row` is that of the user's table. `given` and `suggested` are column numbers; of a tag, `given` is 0 or 1."""
    labels = Labels(result.class_names)
    columns = {"row": issues["sentence" if result.task == "tokens" else "row"], "score": issues["score"]}
    if result.task == "multilabel":
        columns |= {"given": pc.equal(issues["problem"], PROBLEMS[1]).cast(pa.int64()), "position": issues["column"]}
    else:
        columns |= {name: labels.classes(issues[f"{name}_label"]).astype(np.int32) for name in ("given", "suggested")}
        columns |= {"position": issues["position"]} if result.task == "tokens" else {}
    if "id" in issues.column_names:
        columns["id"] = issues["id"].cast(_wide(issues["id"].type))
    return table_of(columns).combine_chunks()


def _by_row(tables: list[pa.Table]) -> tuple[np.ndarray, pa.Table]:
    table = pa.concat_tables(tables).combine_chunks()
    table = table.take(table["row"].to_numpy().argsort())
    return table["row"].to_numpy(), table


def _in_windows(table: pa.Table) -> Iterator[tuple[int, pa.RecordBatch]]:
    windows = table["row"].to_numpy() >> WINDOW_BITS
    order = windows.astype(np.min_scalar_type(windows.max(initial=0))).argsort(kind="stable")  # a radix sort
    ordered, windows = table.take(order), windows[order]
    for start, stop in pairwise([*np.flatnonzero(np.diff(windows, prepend=-1)).tolist(), len(windows)]):
        yield int(windows[start]), ordered[start:stop].to_batches()[0]


class FlaggedRows:
    def __init__(self, result: Findings, scratch: Path) -> None:
        tables = (_needed(table, result) for table in result.flags.issue_tables())
        first = next(tables)
        self._empty, self._window = first.schema.empty_table(), -1
        # Rows that are ids come in any order, so all of their issues are held.
        self._held = _by_row([first, *tables] if result.flags.rows_are_ids else [self._empty])
        self._batches = defaultdict[int, list[int]](list)  # where in the file each window's are
        with pa.OSFile(str(scratch), "wb") as sink, pa.ipc.new_file(sink, first.schema) as writer:

            def spill(table: pa.Table) -> None:
                for window, batch in _in_windows(table.cast(first.schema)):
                    self._batches[window].append(writer.stats.num_record_batches)
                    writer.write_batch(batch)

            write_behind(spill, () if result.flags.rows_are_ids else chain([first], tables))
        self._source = pa.OSFile(str(scratch))
        self._file = pa.ipc.open_file(self._source)

    def within(self, span: range) -> tuple[np.ndarray, pa.Table]:
        """The issues of these rows, and the place of each among them."""
        found = [self._empty]
        for window in range(span.start >> WINDOW_BITS, ((span.stop - 1) >> WINDOW_BITS) + 1):
            if window != self._window:
                batches = (pa.table(self._file.get_batch(index)) for index in self._batches.get(window, ()))
                self._window, self._held = window, _by_row([self._empty, *batches])
            rows, table = self._held
            found.append(table[slice(*rows.searchsorted([span.start, span.stop]).tolist())])
        issues = pa.concat_tables(found).combine_chunks()
        return issues["row"].to_numpy() - span.start, issues

    def among(self, numbers: np.ndarray) -> tuple[np.ndarray, pa.Table]:
        """The same, where the rows are ids."""
        rows, table = self._held
        places, at = places_among(rows, numbers)
        return places, table.take(at)

    def close(self) -> None:
        self._source.close()


def places_among(ascending: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the numbers are in the first array, and where."""
    at = ascending.searchsorted(numbers)
    places = np.flatnonzero(ascending.take(at, mode="clip") == numbers) if len(ascending) else at[:0]
    return places, at[places]
