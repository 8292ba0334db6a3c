"""What the input says of some rows besides their labels: the id, the shown columns, a token's place and word."""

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
from .tables import wrap

CONTEXT_WORDS = 40  # on each side of a flagged one, in a report


def _words_at(block: OpenBlock, rows: np.ndarray) -> pa.ChunkedArray:
    """These ascending rows count from the block's start, and may lie a little outside it."""
    reader, start = block.input.reader.columns["words"], block.digest.span.start
    first, stop = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 1)
    with arrow.values.reading(reader.column.name):
        return arrow.ids.ids_at(reader, range(start + first, start + stop), rows - first)["id"].cast(pa.string())


def details_at(overview: Overview, block: OpenBlock, rows: np.ndarray, with_words: bool = True) -> pa.Table | None:
    """For these ascending rows of the block."""
    columns = {"id": block.ids_at(rows)["id"]} if overview.has_ids else {}
    for name in overview.shown:
        columns[name] = block.input.reader.ids_at(block.digest.span, rows, shown_role(name))["id"]
    columns |= {name: wrap(places) for name, places in overview.task.place_columns(block, rows).items()}
    if overview.has_words and with_words:
        columns["word"] = _words_at(block, rows)
    return pa.Table.from_arrays(list(columns.values()), list(columns)) if columns else None


def example_details(overview: Overview, block: OpenBlock, rows: np.ndarray) -> list[Details]:
    """The same as plain values, with the words before and after each."""
    table = details_at(overview, block, rows, with_words=False)
    details = [{} for _ in rows] if table is None else plain_details(table.to_pylist(), overview.shown)
    if not (overview.has_words and len(rows)):
        return details
    found = BlockGroups.of(block)
    places = found.at(rows)
    firsts = np.maximum(rows - CONTEXT_WORDS, found.starts[places])
    stops = np.minimum(rows + CONTEXT_WORDS + 1, found.starts[places + 1])
    needed = np.unique(np.concatenate(list(map(np.arange, firsts, stops, strict=True))))
    words = [word or "" for word in _words_at(block, needed).to_pylist()]
    for detail, (first, at, stop) in zip(details, needed.searchsorted([firsts, rows, stops]).T, strict=True):
        detail |= {
            "before": " ".join(words[first:at]),
            "word": words[at],
            "after": " ".join(words[at + 1 : stop]).rstrip(),
        }
    return details


def find_highlights(engine: Reducer, flagger: Flagger, counts: Counts) -> Highlights:
    overview = engine.overview
    return engine.reduce(FindHighlights(flagger, counts, overview.rows_together, partial(example_details, overview)))[0]
