"""Matches verdicts with the rows that a result holds, for where the data itself is not at hand."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from .._output.tables import LabelNames
from .audited import AuditedData
from .checksums import checksums_in, require_same_examples
from .decisions import Line
from .finding import rows_of
from .matching import match_verdicts
from .verdicts import AuditedRow, Match

if TYPE_CHECKING:
    from .._result.result import Result


def rows_in(table: pa.Table, result: Result) -> list[AuditedRow]:
    """Return the rows of a table that has the issues' columns `row`, `given_label` and, if there are ids, `id`."""
    ids = table["id"] if "id" in table.column_names else None
    classes = LabelNames(result.class_names).classes(table["given_label"])
    return rows_of(table["row"].to_numpy(), ids, classes, result.n_classes)


def held_rows(result: Result) -> list[AuditedRow]:
    """Return the rows that have a verdict or are in the spot check."""
    rows = [match.row for match in result.review.matches if match.row]
    if result.review.spot_check:
        rows += rows_in(result.review.spot_check.rows, result)
    return rows


def match_with_held_rows(
    result: Result, lines: Sequence[Line], more_rows: Iterable[AuditedRow] = ()
) -> tuple[Match, ...]:
    """Return the result's verdicts and those of these lines. One on a row that it lacks gets the status "no_row"."""
    review = result.review
    if not lines:
        return review.matches
    audited = AuditedData.of(result, result.has_ids)
    if review.spot_check:
        require_same_examples(lines, checksums_in(review.spot_check.rows, result.columns), audited)
    rows = [*held_rows(result), *more_rows]
    return match_verdicts(lines, rows, audited, earlier=review.matches, has_all=False)
