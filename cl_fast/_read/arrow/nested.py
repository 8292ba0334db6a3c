"""Reads a table that has a sentence in each row as one that has a token in each."""

import numpy as np
import pyarrow as pa

from ..._errors import InputError
from .tables import Batches, Table
from .values import item_type, list_lengths, plain, reading

_BATCH_ROWS = 1 << 14


def lengths_in(table: Table, column: str) -> np.ndarray:
    """Return the length of each list in a column, with 0 for a null."""
    lengths = [np.empty(0, np.int64)]
    if table.n_rows:
        with reading(table.name):
            lengths += [list_lengths(plain(batch.column(0))) for _, batch in table.batches([column], 0, _BATCH_ROWS)]
    return np.concatenate(lengths)


class FlatTable(Table):
    """The columns of lists in a table of sentences, with a row for each token."""

    def __init__(self, table: Table, starts: np.ndarray) -> None:
        """Take `starts` for the first token of each of the table's sentences, and then the end of the last."""
        self._table = table
        self._starts = starts - starts[0]
        self.name = table.name
        self.n_rows = int(self._starts[-1])
        self.location = table.location
        self.needs_decoding = table.needs_decoding
        self.has_header = table.has_header
        self.layout = table.layout
        self.batch_offsets = self._starts[list(table.batch_offsets)].tolist()
        self.decoding_offsets = self._starts[list(table.decoding_offsets)].tolist()
        kinds = ((field.name, item_type(field.type)) for field in table.schema)
        self.schema = pa.schema([(name, kind) for name, kind in kinds if kind is not None], table.schema.metadata)

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        n_begun = min(int(self._starts.searchsorted(row, "right")), self._table.n_rows)  # sentences, up to that token
        first_sentence = max(n_begun - 1, 0)
        sentences_per_batch = size * self._table.n_rows // max(self.n_rows, 1) + 1
        for sentence, batch in self._table.batches(columns, first_sentence, sentences_per_batch):
            flat = [self._flattened(batch[name], name, sentence) for name in columns]
            yield int(self._starts[sentence]), pa.record_batch(flat, columns)

    def _flattened(self, column: pa.Array, name: str, first_sentence: int) -> pa.Array:
        """Return the tokens of a column of sentences. Refuse a sentence that is not as long as its labels."""
        lists = plain(column)
        lengths = list_lengths(lists)
        expected = np.diff(self._starts[first_sentence : first_sentence + len(lists) + 1])
        differing = np.flatnonzero(lengths != expected)
        if len(differing):
            at = differing[0]
            raise InputError(
                f"In row {first_sentence + at} of {self.name}, {name!r} has {lengths[at]} tokens "
                f"and the labels have {expected[at]}."
            )
        return lists.flatten()
