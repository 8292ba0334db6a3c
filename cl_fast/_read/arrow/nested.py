"""Reads a table that has a sentence in each row as one that has a token in each."""

import numpy as np
import pyarrow as pa

from ..._errors import InputError
from .tables import Batches, Table
from .values import item_type, list_lengths, plain, reading

_BATCH_ROWS = 1 << 14


def lengths_in(table: Table, column: str) -> np.ndarray:
    with reading(table.name):
        batches = table.batches([column], 0, _BATCH_ROWS) if table.n_rows else ()
        return np.concatenate([np.empty(0, np.int64), *(list_lengths(plain(batch.column(0))) for _, batch in batches)])


class FlatTable(Table):
    """Has the table's columns of lists. `starts` are the first token of each of its sentences, and the end."""

    def __init__(self, table: Table, starts: np.ndarray) -> None:
        self._table, self._starts = table, starts - starts[0]
        self.name = table.name
        self.n_rows = int(self._starts[-1])
        self.location = table.location
        self.needs_decoding, self.has_header = table.needs_decoding, table.has_header
        self.batch_offsets = self._starts[list(table.batch_offsets)].tolist()
        self.decoding_offsets = self._starts[list(table.decoding_offsets)].tolist()
        kinds = ((field.name, item_type(field.type)) for field in table.schema)
        self.schema = pa.schema([(name, kind) for name, kind in kinds if kind is not None], table.schema.metadata)
        self.layout = table.layout

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        first = max(min(int(self._starts.searchsorted(row, "right")), self._table.n_rows) - 1, 0)
        n_sentences = size * self._table.n_rows // max(self.n_rows, 1) + 1
        for sentence, batch in self._table.batches(columns, first, n_sentences):
            flat = [self._flattened(batch[name], name, sentence) for name in columns]
            yield int(self._starts[sentence]), pa.record_batch(flat, columns)

    def _flattened(self, column: pa.Array, name: str, first: int) -> pa.Array:
        lists = plain(column)
        lengths, expected = list_lengths(lists), np.diff(self._starts[first : first + len(lists) + 1])
        if len(differing := np.flatnonzero(lengths != expected)):
            at = differing[0]
            raise InputError(
                f"In row {first + at} of {self.name}, {name!r} has {lengths[at]} tokens "
                f"and the labels have {expected[at]}."
            )
        return lists.flatten()
