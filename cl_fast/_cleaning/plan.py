"""Decides what becomes of each row that was flagged or reviewed, before the data is read.

The plan is a table with an entry for each issue, each row of the spot check and each row with a verdict:

- `row` is the row's number in the user's table. A row can have several entries.
- `given`, `position`, `id` and the hashes of the shown columns are what the result knows of the row, for the checks.
  Of a tag, `position` is its column and `given` is 0 or 1.
- `is_flagged`, `is_reviewed`, `is_dropped` and `new_class` say what becomes of it.
- `score` and `suggested` are those of an issue.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from .._output.tables import LabelNames, table_of
from .._read.arrow.values import plain
from .._read.lookup import KeySet
from .._result.result import Result
from .._review.verdicts import NO_CLASS, AuditedRow, Match, ReviewedRow, reviewed_rows
from . import checks
from .job import Job


def _facts(rows: pa.Table, job: Job) -> dict[str, np.ndarray | pa.Array]:
    """Return the columns for the checks, from a table that is laid out as the issues are."""
    facts = {"row": rows[job.task.row_column]} | job.task.labels_to_check(rows, LabelNames(job.class_names))
    if "id" in rows.column_names:
        facts["id"] = checks.comparable_ids(plain(rows["id"]))
    for index, (name, kind) in enumerate(job.shown.items()):
        is_comparable = name in rows.column_names and checks.kind_of(rows[name].type) == kind
        hashes = checks.value_hashes(plain(rows[name])) if is_comparable else pa.nulls(len(rows), pa.int64())
        facts[checks.hash_column(index)] = hashes
    return facts


def _unchanged(count: int) -> dict[str, np.ndarray | pa.Array]:
    """Return the other columns, for entries that change nothing."""
    no = pa.array(np.zeros(count, bool))
    no_class = np.full(count, NO_CLASS, np.int32)
    return {
        "is_flagged": no,
        "is_reviewed": no,
        "is_dropped": no,
        "new_class": no_class,
        "score": np.full(count, np.nan),
        "suggested": no_class,
    }


def _issue_entries(issues: pa.Table, job: Job, agreed: KeySet, disputed: KeySet) -> pa.Table:
    """Return the entries for some issues. The action is not for rows on which reviewers agree or differ."""
    entries = _facts(issues, job) | _unchanged(len(issues))
    rows = np.asarray(entries["row"])
    is_flagged = ~agreed.contains(rows)
    is_acted_on = is_flagged & ~disputed.contains(rows)
    if job.action in ("drop", "relabel"):  # a disputed row stays as it is, so it does not count among those flags
        is_flagged = is_acted_on
    entries["is_flagged"] = pa.array(is_flagged)
    entries["score"] = issues["score"]
    if job.task.has_one_label_a_row:
        entries["suggested"] = LabelNames(job.class_names).classes(issues["suggested_label"]).astype(np.int32)
    if job.action == "drop":
        entries["is_dropped"] = entries["is_flagged"]
    if job.action == "relabel":
        entries["new_class"] = np.where(is_flagged, entries["suggested"], np.int32(NO_CLASS))
    return table_of(entries)


def _entries_to_check(rows: Sequence[AuditedRow], schema: pa.Schema) -> dict[str, np.ndarray | pa.Array]:
    """Return the columns of the issues' entries, for rows that stay as they are."""
    entries = {name: pa.nulls(len(rows)) for name in schema.names} | _unchanged(len(rows))
    entries["row"] = pa.array([row.number for row in rows])
    entries["given"] = pa.array([row.label for row in rows])
    if "id" in entries:
        entries["id"] = pa.array([row.id for row in rows], pa.large_string())
    return entries


def _verdict_entries(agreed: Sequence[ReviewedRow], schema: pa.Schema) -> pa.Table:
    entries = _entries_to_check([each.row for each in agreed], schema)
    new_classes = [NO_CLASS if each.right_label == each.row.label else each.right_label for each in agreed]
    entries["is_reviewed"] = pa.repeat(True, len(agreed))
    entries["is_dropped"] = pa.array([each.is_dropped for each in agreed])
    entries["new_class"] = pa.array(new_classes)
    return table_of(entries)


def plan_of(result: Result, matches: Sequence[Match], job: Job) -> Iterator[pa.Table]:
    """Yield the plan in one table or more, of bounded size and with one schema. The entries are in any order."""
    reviewed = reviewed_rows(matches)
    agreed_rows = [each for each in reviewed if not each.is_disputed]
    agreed = KeySet([each.row.number for each in agreed_rows])
    disputed = KeySet([each.row.number for each in reviewed if each.is_disputed])
    tables = (_issue_entries(issues, job, agreed, disputed) for issues in result.output.issue_tables())
    first = next(tables)
    schema = first.schema

    def conformed(entries: pa.Table) -> pa.Table:
        try:
            return entries.select(schema.names).cast(schema).combine_chunks()
        except pa.ArrowInvalid as error:
            raise checks.not_audited_error(f"its ids are of another kind ({error})") from error

    yield conformed(first)
    del first
    yield from map(conformed, tables)

    if agreed_rows:
        yield conformed(_verdict_entries(agreed_rows, schema))
    # What the audit saw of the other rows with verdicts, such as stale ones, helps to tell that this is its data.
    if others := {match.row for match in result.review.matches if match.row} - {each.row for each in agreed_rows}:
        yield conformed(table_of(_entries_to_check(list(others), schema)))
    sample = result.review.spot_check
    for rows in (sample and sample.rows, result.review.disputed_rows):
        if rows:
            yield conformed(table_of(_facts(rows, job) | _unchanged(len(rows))))
