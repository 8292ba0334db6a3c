"""What the input says of some rows besides their labels: the id, the shown columns, a token's place and word."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from .._digest.digest import OpenBlock
from .._map.examples import Details, FindHighlights, Highlights, plain_details
from .._map.flagger import Flagger
from .._read import arrow
from .._read.overview import Overview
from .._read.row_info import shown_role
from .._reduce.base import Reducer
from .._reduce.counts import Counts
from .._reduce.group_scores import BlockGroups
from .tables import table_of

CONTEXT_WORDS = 40  # on each side of a flagged one, in a report


def _words_at(block: OpenBlock, rows: np.ndarray) -> pa.ChunkedArray:
    """Return the words of some ascending rows. These count from the block's start, and may lie a little outside it."""
    reader = block.input.reader.columns["words"]
    covered = range(rows[0], rows[-1] + 1) if len(rows) else range(1)
    start = block.digest.span.start
    span = range(start + covered.start, start + covered.stop)
    with arrow.values.reading(reader.column.name):
        return arrow.ids.ids_at(reader, span, rows - covered.start)["id"].cast(pa.string())


def details_at(overview: Overview, block: OpenBlock, rows: np.ndarray, with_words: bool = True) -> pa.Table | None:
    """Return the details of some ascending rows of a block, or None if the input has none."""
    columns = {}
    if overview.has_ids:
        columns["id"] = block.ids_at(rows)["id"]
    for name in overview.shown:
        columns[name] = block.input.reader.ids_at(block.digest.span, rows, shown_role(name))["id"]
    columns |= overview.task.place_columns(block, rows)
    if overview.has_words and with_words:
        columns["word"] = _words_at(block, rows)
    return table_of(columns) if columns else None


def _words_in_context(block: OpenBlock, rows: np.ndarray) -> Iterator[Details]:
    """Yield the word of each of some ascending rows, with the words before and after it in its sentence."""
    sentences = BlockGroups.of(block)
    places = sentences.at(rows)
    starts = np.maximum(rows - CONTEXT_WORDS, sentences.starts[places])
    stops = np.minimum(rows + CONTEXT_WORDS + 1, sentences.starts[places + 1])
    contexts = list(map(np.arange, starts, stops, strict=True))
    needed = np.unique(np.concatenate(contexts))
    words = [word or "" for word in _words_at(block, needed).to_pylist()]
    for start, at, stop in needed.searchsorted([starts, rows, stops]).T:
        yield {
            "before": " ".join(words[start:at]),
            "word": words[at],
            "after": " ".join(words[at + 1 : stop]).rstrip(),
        }


def _example_details(overview: Overview, block: OpenBlock, rows: np.ndarray) -> list[Details]:
    """Return the details of some ascending rows as plain values, with each word in its context."""
    table = details_at(overview, block, rows, with_words=False)
    details = [{} for _ in rows] if table is None else plain_details(table.to_pylist(), overview.shown)
    if overview.has_words and len(rows):
        for detail, words in zip(details, _words_in_context(block, rows), strict=True):
            detail.update(words)
    return details


def find_highlights(engine: Reducer, flagger: Flagger, counts: Counts) -> Highlights:
    """Count the issues of each class and pick the examples, in a pass of their own."""
    overview = engine.overview
    [highlights] = engine.reduce(
        FindHighlights(flagger, counts, overview.rows_together, partial(_example_details, overview))
    )
    return highlights
