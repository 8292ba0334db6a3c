"""Reviewers' verdicts, and how each of them stands to the rows of an audit."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import pyarrow as pa

from .._errors import counted, listed
from .._options import Label

VerdictName = Literal["keep", "relabel", "drop"]
Status = Literal[
    "applies",  # the row still has the label that the reviewer saw, and `clean` will change or drop it
    "done",  # the row has the right label, or it was to be dropped and is gone
    "replaced",  # by a later verdict
    "disputed",  # reviewers differ on the row
    "stale",  # the row has neither the label that the reviewer saw nor the new one
    "no_class",  # the new label is not one of the classes
    "no_row",  # no known row has the id or the number
    "shared_id",  # several rows have the id, and nothing tells which is meant
]
HOLDING = ("applies", "done", "disputed")  # the statuses of verdicts that say something of a row as it is now
NO_CLASS = -1
MOST_NAMED = 5  # rows or labels in a note


class Verdict(NamedTuple):
    """A reviewer's statement that an example, which had one label, should have another, the same, or none.

    The fields are the columns of a file of decisions. Empty ones are "" or None.
    """

    row: int | None
    id: str
    verdict: VerdictName
    label: str = ""  # the new one, for "relabel"
    given_label: str = ""  # the one that the reviewer saw
    n_rows: int | None = None  # the size of the data that `row` counts in
    reviewer: str = ""
    time: str = ""
    settles: bool = False  # whether it replaces the earlier verdicts of other reviewers too
    checksum: str = ""  # of the shown columns, where there is no id

    @property
    def subject(self) -> str | int | None:
        """The id or else the row number, to name the example in a message."""
        return self.id or self.row


class AuditedRow(NamedTuple):
    """A row of the audited data."""

    number: int
    id: str | None
    label: int  # the column of its class, or NO_CLASS


class Match(NamedTuple):
    """A verdict, with the row that it is about in the audited data."""

    verdict: Verdict
    status: Status
    row: AuditedRow | None = None
    right_label: int = NO_CLASS  # the class that the verdict gives the row; none for "drop"


class ReviewedRow(NamedTuple):
    """What all of the verdicts on a row come to."""

    row: AuditedRow
    is_dropped: bool
    right_label: int  # the row's own label, unless it is to be relabelled
    is_disputed: bool

    @property
    def is_wrong(self) -> bool:
        """Whether the reviewers agree that the row is to be dropped or relabelled."""
        return self.is_dropped or self.right_label != self.row.label


def label_text(column: int, names: Sequence[Label] | None) -> str:
    """Return a class as a file of decisions spells it, and "" for NO_CLASS."""
    if column < 0:
        return ""
    return str(names[column] if names else column)


def reviewed_rows(matches: Iterable[Match]) -> list[ReviewedRow]:
    """Return the rows whose verdicts apply, are done or are disputed, in row order."""
    found = {}
    for verdict, status, row, right_label in matches:
        if row is None or status not in HOLDING:
            continue
        is_dropped = status == "applies" and verdict.verdict == "drop"
        is_relabelled = status == "applies" and not is_dropped
        label = right_label if is_relabelled else row.label
        found[row.number] = ReviewedRow(row, is_dropped, label, is_disputed=status == "disputed")
    return [found[number] for number in sorted(found)]


def count_statuses(matches: Iterable[Match]) -> dict[str, int]:
    """Return how many verdicts have each status."""
    counts = Counter(match.status for match in matches)
    return {status: counts[status] for status in get_args(Status)}


_PROBLEMS: dict[Status, str] = {
    "stale": "stale, as the row's label has changed since the review",
    "no_class": "for a label that is not one of the classes",
    "no_row": "for a row that is not in the data",
    "shared_id": "for an id that several rows share",
}


def notes_on(matches: Sequence[Match]) -> Iterator[str]:
    """Yield a sentence on each kind of verdict that changes nothing, although its reviewer meant it to."""
    disputed = {match.row: match.verdict.subject for match in matches if match.status == "disputed"}
    if disputed:
        rows = counted(len(disputed), "row is", "rows are")
        named = listed(disputed.values(), MOST_NAMED)
        yield f"{rows} disputed, as reviewers differ: {named}. Settle them in the report."
    for status, problem in _PROBLEMS.items():
        verdicts = [match.verdict for match in matches if match.status == status]
        if not verdicts:
            continue
        finding = f"{counted(len(verdicts), 'verdict is', 'verdicts are')} {problem}"
        if status == "no_class":
            labels = dict.fromkeys(verdict.label for verdict in verdicts)
            yield f"{finding}: {listed(labels, MOST_NAMED)}."
            yield "If a class has been renamed, rename it in the decisions too."
        else:
            subjects = dict.fromkeys(verdict.subject for verdict in verdicts)
            yield f"{finding}: {listed(subjects, MOST_NAMED)}."
    if gone := [match.verdict.subject for match in matches if match.status == "done" and match.row is None]:
        rows = counted(len(gone), "row to drop is", "rows to drop are")
        yield f"{rows} not in the data: {listed(gone, MOST_NAMED)}."


_PUBLIC_FIELDS = [
    ("row", pa.int64()),
    ("id", pa.string()),
    ("verdict", pa.string()),
    ("label", pa.string()),
    ("given_label", pa.string()),
    ("n_rows", pa.int64()),
    ("reviewer", pa.string()),
    ("time", pa.string()),
    ("settles", pa.bool_()),
    ("checksum", pa.string()),
    ("status", pa.string()),
    ("current_row", pa.int64()),
]
_SAVED_FIELDS = [*_PUBLIC_FIELDS, ("current_id", pa.string()), ("current_class", pa.int64()), ("class", pa.int64())]


def saved_table(matches: Iterable[Match]) -> pa.Table:
    """Return the table that a result saves, from which `matches_in` gets all of the fields back."""
    records = []  # each has the values of _SAVED_FIELDS, in their order
    for match in matches:
        row = (None, None, None) if match.row is None else match.row
        records.append((*match.verdict, match.status, *row, match.right_label))
    columns = {name: [record[at] for record in records] for at, (name, _) in enumerate(_SAVED_FIELDS)}
    return pa.table(columns, pa.schema(_SAVED_FIELDS))


def public_table(matches: Iterable[Match]) -> pa.Table:
    """Return the verdicts as users see them: the columns of their file, `status` and `current_row`."""
    return saved_table(matches).select([name for name, _ in _PUBLIC_FIELDS])


def matches_in(table: pa.Table) -> tuple[Match, ...]:
    """Read the table that `saved_table` made."""
    matches = []
    for fields in table.to_pylist():
        verdict = Verdict(**{name: fields[name] for name in Verdict._fields})
        row = None
        if fields["current_row"] is not None:
            row = AuditedRow(fields["current_row"], fields["current_id"], fields["current_class"])
        matches.append(Match(verdict, fields["status"], row, fields["class"]))
    return tuple(matches)


def matches_of_format_2(
    saved: Iterable[dict], dropped_ids: Iterable[str], names: Sequence[Label] | None, n_rows: int
) -> tuple[Match, ...]:
    """Convert what format 2 saved: one verdict a row, with its classes as columns, and the ids that were gone."""
    matches = []
    for fields in saved:
        name = fields["verdict"]
        verdict = Verdict(
            row=fields["row"],
            id=fields["id"] or "",
            verdict=name,
            label=label_text(fields["label"], names) if name == "relabel" else "",
            given_label=label_text(fields["given"], names),
            n_rows=n_rows,
        )
        row = AuditedRow(number=fields["row"], id=fields["id"], label=fields["given"])
        matches.append(Match(verdict, "done" if name == "keep" else "applies", row, fields["label"]))
    matches += [Match(Verdict(row=None, id=gone, verdict="drop"), "done") for gone in dropped_ids]
    return tuple(matches)
