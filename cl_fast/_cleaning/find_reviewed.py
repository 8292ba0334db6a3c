"""Finds the rows of the verdicts that are passed to `clean`, and adds them to those of the audit."""

from collections.abc import Sequence

from .._errors import InputError, Option
from .._read.arrow.ids import as_ids
from .._read.arrow.values import plain
from .._result.result import Result
from .._review.audited import AuditedData
from .._review.checksums import checksums_in, lines_to_check, require_same_examples
from .._review.decisions import Line
from .._review.finding import Wanted
from .._review.known import held_rows, rows_in
from .._review.matching import match_verdicts
from .._review.verdicts import AuditedRow, Match, Verdict
from .job import Job
from .source import Source


def _known_rows(result: Result, lines: Sequence[Line], audited: AuditedData) -> dict[int, AuditedRow]:
    """Return the rows that the result holds, by number. Of its issues, they are only those that the lines name."""
    wanted = Wanted.of([line.verdict for line in lines], result.has_ids)
    tables = []
    if result.review.spot_check:
        tables.append(result.review.spot_check.rows)
    for issues in result.output.issue_tables():
        ids = as_ids(plain(issues["id"]), from_text=False) if "id" in issues.column_names else None
        places = wanted.places_in(issues["row"].to_numpy(), ids)
        tables.append(issues.take(places))
    if lines_to_check(lines, audited):
        checksums: dict[int, str] = {}
        for table in tables:
            checksums |= checksums_in(table, result.columns)
        require_same_examples(lines, checksums, audited)
    rows = held_rows(result)
    for table in tables:
        rows += rows_in(table, result)
    return {row.number: row for row in rows}


def _lines_to_look_up(
    lines: Sequence[Line], known: dict[int, AuditedRow], result: Result, audited: AuditedData
) -> list[Line]:
    """Return the lines whose row only the data can tell. Those that the report wrote are seldom among them."""
    matched = {match.verdict for match in result.review.matches if match.status != "shared_id"}

    def names_known_row(verdict: Verdict) -> bool:
        if verdict.row not in known or not audited.counts_rows_of(verdict):
            return False
        return not audited.goes_by_id(verdict) or known[verdict.row].id == verdict.id

    return [line for line in lines if line.verdict not in matched and not names_known_row(line.verdict)]


def _renumbered(found: Sequence[AuditedRow], known: dict[int, AuditedRow], n_rows: int) -> list[AuditedRow]:
    """Give rows that were found in another order the numbers that the audit had for them, or else unused ones."""
    numbers = {row.id: row.number for row in known.values()}
    return [row._replace(number=numbers.get(row.id, n_rows + index)) for index, row in enumerate(found)]


def _require_rows_for_ids(lines: Sequence[Line], known: dict[int, AuditedRow]) -> None:
    """Refuse a verdict whose id is neither in the result nor in the data, as it would be lost."""
    known_ids = {row.id for row in known.values()}
    for line in lines:
        if line.verdict.id and line.verdict.id not in known_ids:
            raise InputError(
                t"{line.where} has the id {line.verdict.id!r}. The result holds only the ids of flagged and reviewed "
                t"rows, and no column of the data has them. Pass {Option('ids')} or {Option('id_col')}."
            )


def matches_for(lines: Sequence[Line], source: Source, result: Result, job: Job) -> tuple[Match, ...]:
    """Return the audit's verdicts and those of these lines, each with its row and its status."""
    if not lines:
        return result.review.matches
    # Either can have ids without the other: the audit may have got them apart from the data, or `clean` alone has them.
    data_has_ids = job.id_col is not None or source.has_own_ids
    audited = AuditedData.of(result, has_ids=data_has_ids or result.has_ids)
    known = _known_rows(result, lines, audited)
    open_lines = _lines_to_look_up(lines, known, result, audited)
    if result.has_ids and not data_has_ids:
        _require_rows_for_ids(open_lines, known)
        open_lines = [line for line in open_lines if not line.verdict.id]

    found = []
    if open_lines:
        found = source.find(Wanted.of([line.verdict for line in open_lines], data_has_ids), job)
    if found and source.goes_by_id(job) and not job.rows_are_ids:
        found = _renumbered(found, known, result.n_rows)
    # Of a row that both have, the record with an id counts.
    rows = known | {row.number: row for row in found if data_has_ids or row.number not in known}
    return match_verdicts(lines, rows.values(), audited, earlier=result.review.matches)
