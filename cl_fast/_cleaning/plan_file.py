"""Gives a plan's entries back by row, in bounded memory. They come in any order, so they are sorted through a file."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._read.locations import Location
from .._storage.writing import write_behind

WINDOW_BITS = 20  # the entries of this many rows, as a power of two, are in memory at a time


class BatchEntries(NamedTuple):
    """The entries for a batch of rows."""

    entries: pa.RecordBatch
    places: np.ndarray  # of each entry's row in the batch, ascending


def _in_windows(entries: pa.Table, rows_are_ids: bool) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Split entries by the window of their rows. Rows that are ids come in any order, so they share one window."""
    windows = np.zeros(len(entries), np.int64) if rows_are_ids else entries["row"].to_numpy() >> WINDOW_BITS
    narrowest = np.min_scalar_type(windows.max(initial=0))
    order = windows.astype(narrowest).argsort(kind="stable")  # a radix sort, for a narrow type
    ordered = entries.take(order)
    windows = windows[order]
    starts = np.flatnonzero(np.diff(windows, prepend=-1)).tolist()
    for start, stop in pairwise([*starts, len(windows)]):
        yield int(windows[start]), ordered[start:stop].to_batches()[0]


class PlanFile:
    """A plan in an Arrow file. The object itself is small to pickle."""

    def __init__(self, plan: Iterator[pa.Table], file: Location, rows_are_ids: bool) -> None:
        self.file = file
        self.n_entries = 0
        self.drops_rows = False
        self.batches_of_windows = defaultdict[int, list[int]](list)  # their numbers in the file
        first = next(plan)
        with file.create() as sink, pa.ipc.new_file(sink, first.schema) as writer:

            def write(entries: pa.Table) -> None:
                self.n_entries += len(entries)
                self.drops_rows |= bool(pc.any(entries["is_dropped"]).as_py())
                for window, batch in _in_windows(entries, rows_are_ids):
                    self.batches_of_windows[window].append(writer.stats.num_record_batches)
                    writer.write_batch(batch)

            write_behind(write, chain([first], plan))
        pa.default_memory_pool().release_unused()  # or the copy's memory would come on top


class PlanReader:
    """Holds one window of a plan at a time, sorted by row."""

    def __init__(self, plan: PlanFile) -> None:
        self._plan = plan
        self._source = plan.file.open_for_arrow()
        self._file = pa.ipc.open_file(self._source)
        self._window = -1
        self._entries = pa.RecordBatch.from_pylist([], self._file.schema)

    def _entries_of(self, window: int) -> pa.RecordBatch:
        """Return a window's entries, sorted by row. They are read unless that window is the one that is held."""
        if window != self._window:
            batches = map(self._file.get_batch, self._plan.batches_of_windows.get(window, ()))
            entries = pa.concat_batches([self._entries[:0], *batches])
            self._entries = entries.take(entries["row"].to_numpy().argsort())
            self._window = window
        return self._entries

    def within(self, span: range) -> BatchEntries:
        """Return the entries for consecutive rows."""
        first_window = span.start >> WINDOW_BITS
        last_window = (span.stop - 1) >> WINDOW_BITS
        found = []
        for window in range(first_window, last_window + 1):
            entries = self._entries_of(window)
            start, stop = entries["row"].to_numpy().searchsorted([span.start, span.stop]).tolist()
            found.append(entries[start:stop])
        entries = found[0] if len(found) == 1 else pa.concat_batches(found)
        return BatchEntries(entries, entries["row"].to_numpy() - span.start)

    def among(self, numbers: np.ndarray) -> BatchEntries:
        """Return the entries for rows with these numbers, where the rows are ids."""
        entries = self._entries_of(0)
        rows = entries["row"].to_numpy()
        starts = rows.searchsorted(numbers)
        counts = rows.searchsorted(numbers, "right") - starts
        places = np.repeat(np.arange(len(numbers)), counts)
        ranks_in_row = np.arange(len(places)) - places.searchsorted(places)
        return BatchEntries(entries.take(starts[places] + ranks_in_row), places)

    def close(self) -> None:
        self._source.close()
