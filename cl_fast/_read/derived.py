"""Parts whose rows are computed from other columns, as an ensemble's mean and a model's logits are."""

import threading
from collections.abc import Callable, Sequence

from .parts import Column, Part, Piece, RowReader


def derived_part(
    name: str, span: range, width: int, item_size: int, reader: Callable[[], RowReader], sources: Sequence[Column]
) -> Part:
    """Return a part whose rows are computed from the rows in `span` of other columns.

    The first of those columns must have these rows in one part.
    """
    parts = tuple(part for column in sources for part in column.parts)
    shift = sources[0].borders[0] - span.start
    return Part(
        name,
        shape=(len(span), width),
        open=reader,
        item_size=item_size,
        needs_decoding=True,
        is_file=all(part.is_file for part in parts),
        decoding_offsets=[min(max(offset + shift, 0), len(span)) for offset in parts[0].decoding_offsets],
        sources=parts,
    )


class _KeptOpen(RowReader):
    """Stands in for a part's `open`, and for its readers. Each thread's stays open until it has read the last row."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._threads = threading.local()

    def __reduce__(self) -> tuple[type, tuple[Part]]:
        return _KeptOpen, (self._part,)

    def __call__(self) -> RowReader:
        return self

    def read(self, start: int, stop: int) -> Piece:
        reader = vars(self._threads).pop("reader", None)  # taken out, so that one that fails is not used again
        if reader is None:
            reader = self._part.open()
        piece = reader.read(start, stop)
        if stop < self._part.shape[0]:
            self._threads.reader = reader
        else:
            reader.close()
        return piece


def kept_open(column: Column) -> Column:
    """Return the column with readers that stay open, so that several derived parts can read it in turn.

    Each of them would otherwise decode a file from its start.
    """
    parts = (part._replace(open=_KeptOpen(part)) if part.decoding_offsets else part for part in column.parts)
    return column._replace(parts=tuple(parts))
