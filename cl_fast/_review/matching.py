"""Matches verdicts with rows. The audit, `measure`, the report and `clean` all do that here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from .._errors import InputError
from . import fit
from .audited import Audited
from .decisions import Line
from .status import with_statuses
from .verdicts import AuditedRow, Match, Verdict


def _ids_of_several_rows(lines: Sequence[Line]) -> set[str]:
    """Return the ids that the lines give to two rows in data of one size. They are shared, or rows have moved."""
    numbers = defaultdict(set)
    for verdict, _, _ in lines:
        if verdict.id and verdict.row is not None:
            numbers[verdict.id, verdict.n_rows].add(verdict.row)
    return {text for (text, _), rows in numbers.items() if len(rows) > 1}


class _RowIndex:
    """The rows that are known, by number and by id."""

    def __init__(self, rows: Iterable[AuditedRow], audited: Audited, lines: Sequence[Line], has_all: bool) -> None:
        self._audited = audited
        self._has_all = has_all
        self.by_number = {row.number: row for row in rows}
        self._by_id: dict[str | None, list[AuditedRow]] = defaultdict(list)
        for row in self.by_number.values():
            self._by_id[row.id].append(row)
        self._ids_repeat = any(len(rows) > 1 for text, rows in self._by_id.items() if text)
        self._ids_of_several_rows = _ids_of_several_rows(lines)

    def _by_its_id(self, verdict: Verdict) -> Match:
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
        may_be_twin = is_drop and self._ids_repeat and (verdict.n_rows or 0) > self._audited.n_rows
        if len(rows) > 1 or may_be_twin:
            return Match(verdict, "shared_id")
        return Match(verdict, "applies", rows[0])

    def find(self, line: Line) -> Match:
        """Return the verdict with its row. Where there is one, `with_statuses` has yet to decide the status."""
        verdict = line.verdict
        if self._audited.goes_by_id(verdict):
            return self._by_its_id(verdict)
        if verdict.row is None:
            raise InputError(f"{line.where} has only an id, and the audit has no ids. Audit with id_col or ids.")
        row = self.by_number.get(verdict.row) if self._audited.counts_rows_of(verdict) else None
        return Match(verdict, "applies" if row else "no_row", row)


def _completed(match: Match, audited: Audited) -> Match:
    """Fill in what a hand-written line leaves out, so that no later round takes it for another example's."""
    verdict = match.verdict
    row = match.row
    if row is None:
        return match
    if not verdict.id:
        verdict = verdict._replace(id=row.id or "")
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
    audited: Audited,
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
    fit.require_ids_and_rows_agree(lines, found, index.by_number, audited)

    # A line can stand in a file twice, as when its reviewer changed their mind and changed it back.
    matches: list[Match] = []
    places: dict[tuple[Verdict, int], int] = {}
    repeats: Counter[tuple[str | None, Verdict]] = Counter()

    def add(match: Match, file: str | None) -> int:
        repeats[file, match.verdict] += 1
        place = places.setdefault((match.verdict, repeats[file, match.verdict]), len(matches))
        if place == len(matches):
            matches.append(match)
        return place

    for match in earlier:
        add(match, None)
    line_places = [add(_completed(match, audited), line.file) for line, match in zip(lines, found, strict=True)]
    matches = with_statuses(matches, audited, newest=set(line_places))
    fit.require_same_data(lines, [matches[place] for place in line_places], audited, has_all)
    return tuple(matches)
