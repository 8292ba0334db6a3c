"""Matches verdicts with rows. The audit, `measure`, the report and `clean` all do that here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from .._errors import InputError, Option
from . import misfits
from .audited import AuditedData
from .decisions import Line
from .status import with_statuses
from .verdicts import AuditedRow, Match, Verdict


def _ids_of_several_rows(lines: Sequence[Line]) -> set[str]:
    """Return the ids that the lines give to two rows in data of one size. They are shared, or rows have moved."""
    numbers = defaultdict(set)
    for line in lines:
        verdict = line.verdict
        if verdict.id and verdict.row is not None:
            numbers[verdict.id, verdict.n_rows].add(verdict.row)
    return {text for (text, _), rows in numbers.items() if len(rows) > 1}


class _RowIndex:
    """The rows that are known, by number and by id."""

    def __init__(self, rows: Iterable[AuditedRow], audited: AuditedData, lines: Sequence[Line], has_all: bool) -> None:
        self._audited = audited
        self._has_all = has_all
        self.by_number = {row.number: row for row in rows}
        self._by_id: dict[str | None, list[AuditedRow]] = defaultdict(list)
        for row in self.by_number.values():
            self._by_id[row.id].append(row)
        self._ids_repeat = any(len(rows) > 1 for text, rows in self._by_id.items() if text)
        self._ids_of_several_rows = _ids_of_several_rows(lines)

    def _find_by_id(self, verdict: Verdict) -> Match:
        """Return the verdict with the row that has its id. Where several do, its row number must tell which."""
        rows = self._by_id.get(verdict.id, [])
        is_drop = verdict.verdict == "drop"
        if self._audited.counts_rows_of(verdict):
            if exact := [row for row in rows if row.number == verdict.row]:
                return Match(verdict, "applies", exact[0])
            may_be_shared = self._ids_repeat or verdict.id in self._ids_of_several_rows
            if may_be_shared and not self._has_all:  # it may be about an unknown row with this id
                return Match(verdict, "no_row")
        if not rows:
            return Match(verdict, "done" if self._has_all and is_drop else "no_row")
        # Where ids repeat and rows have gone, the one row that is left may not be the one to drop.
        has_lost_rows = verdict.n_rows is not None and verdict.n_rows > self._audited.n_rows
        may_be_twin = is_drop and self._ids_repeat and has_lost_rows
        if len(rows) > 1 or may_be_twin:
            return Match(verdict, "shared_id")
        return Match(verdict, "applies", rows[0])

    def find(self, line: Line) -> Match:
        """Return the verdict with its row. Where there is one, `with_statuses` has yet to decide the status."""
        verdict = line.verdict
        if self._audited.goes_by_id(verdict):
            return self._find_by_id(verdict)
        if verdict.row is None:
            raise InputError(
                t"{line.where} has only an id, and the audit has no ids. "
                t"Audit with {Option('id_col')} or {Option('ids')}."
            )
        if self._audited.counts_rows_of(verdict) and verdict.row in self.by_number:
            return Match(verdict, "applies", self.by_number[verdict.row])
        return Match(verdict, "no_row")


class _MergedFiles:
    """The verdicts of several files, in which one that several of them hold is kept once.

    A verdict that one file holds twice is kept twice, as its reviewer may have changed their mind and changed it back.
    """

    def __init__(self) -> None:
        self.matches: list[Match] = []
        self._counts: Counter[tuple[str | None, Verdict]] = Counter()  # of each verdict in each file
        self._places: dict[tuple[Verdict, int], int] = {}  # of a verdict's first copy in any file, its second, ...

    def add(self, match: Match, file: str | None) -> int:
        """Keep a verdict unless another file has supplied it, and return its place in `matches`."""
        self._counts[file, match.verdict] += 1
        copy = (match.verdict, self._counts[file, match.verdict])
        place = self._places.setdefault(copy, len(self.matches))
        if place == len(self.matches):
            self.matches.append(match)
        return place


def _completed(match: Match, audited: AuditedData) -> Match:
    """Fill in what a hand-written line leaves out, so that no later round takes it for another example's."""
    verdict = match.verdict
    row = match.row
    if row is None:
        return match
    if row.id and not verdict.id:
        verdict = verdict._replace(id=row.id)
    if verdict.row is None or verdict.n_rows is None:
        verdict = verdict._replace(row=row.number, n_rows=audited.n_rows)
    # A row that has the new label already does not tell which one the reviewer saw.
    is_relabelled = verdict.verdict == "relabel" and audited.class_of(verdict.label) == row.label
    if not (verdict.given_label or is_relabelled):
        verdict = verdict._replace(given_label=audited.name_of(row.label))
    return match._replace(verdict=verdict)


def match_verdicts(
    lines: Sequence[Line],
    rows: Iterable[AuditedRow],
    audited: AuditedData,
    earlier: Sequence[Match] = (),
    has_all: bool = True,
) -> tuple[Match, ...]:
    """Return every verdict with its row and its status. Refuse a file that is from other data.

    Parameters
    ----------
    lines
        The verdicts to match. One that several files hold is kept once.
    rows
        The rows that they name, by id or by number.
    earlier
        Verdicts that were matched with the same data before. They keep their rows, and come first.
    has_all
        False if `rows` are only those that a result knows. A verdict on any other then has the status "no_row".
    """
    index = _RowIndex(rows, audited, lines, has_all)
    found = [index.find(line) for line in lines]
    misfits.require_ids_and_rows_agree(lines, found, index.by_number, audited)

    merged = _MergedFiles()
    for match in earlier:
        merged.add(match, file=None)
    line_places = [merged.add(_completed(match, audited), line.file) for line, match in zip(lines, found, strict=True)]
    matches = with_statuses(merged.matches, audited, newest=set(line_places))
    misfits.require_same_data(lines, [matches[place] for place in line_places], audited, has_all)
    return tuple(matches)
