"""Refuses decisions that do not fit the data: they are from other data, or a spreadsheet has changed their ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from .._errors import InputError
from .audited import AuditedData
from .decisions import Line
from .verdicts import NO_CLASS, AuditedRow, Match

FEW_LINES = 2  # so many may fail to fit in a file of any size
TELLING_LINES = 8  # unless other data would make so many lines stale, their number is not enough to go by
NEAR_CHANCE = 0.4  # a file with this share of the misfits that other data would give is taken to be from other data
CHANGED_UPSTREAM = 0.1  # the share of stale lines that is let pass in any case, if the data has kept its size
_ROUNDED = re.compile(r"[0-9][.,]?[0-9]*E\+[0-9]+")  # a long number as a spreadsheet shows it


class _MatchedLine(NamedTuple):
    """A line of decisions, and how its verdict stands to the data."""

    line: Line
    match: Match


def _as_number(text: str) -> Decimal | None:
    """Return the absolute number that a spreadsheet would take a cell for, or None."""
    try:
        number = Decimal(text.strip(" $€£%()").replace(",", "."))
    except InvalidOperation:
        return None
    return number.copy_abs() if number.is_finite() else None


def _is_rewritten(cell: str, original: str) -> bool:
    """Return whether a spreadsheet could have made the cell of the original: 16.1 of 16.10, or 1.2E+14 of a long id."""
    number = _as_number(cell)
    original_number = _as_number(original)
    if number is None or original_number is None:
        return False
    if number == original_number:
        return True
    is_close = abs(float(number) - float(original_number)) < float(original_number) / 1000
    return is_close and bool(_ROUNDED.fullmatch(cell))


def _last_unmoved_row(lines: Sequence[tuple[_MatchedLine, AuditedRow]]) -> int | None:
    """Return the last row that still has the id that a file gives it, or None unless most of its rows do."""
    # The report writes `n_rows`, and its files have lines of several rounds, between which rows may have moved.
    of_one_round = [(line.verdict, row) for (line, _), row in lines if line.verdict.n_rows is None]
    unmoved = [row.number for verdict, row in of_one_round if row.id == verdict.id]
    return max(unmoved) if 2 * len(unmoved) > len(of_one_round) else None


def require_ids_and_rows_agree(
    lines: Sequence[Line], found: Sequence[Match], rows: dict[int, AuditedRow], audited: AuditedData
) -> None:
    """Refuse a line whose row number has another id, unless the rows have moved since."""
    by_file: dict[str, list[tuple[_MatchedLine, AuditedRow]]] = defaultdict(list)  # each with the row at its number
    for line, match in zip(lines, found, strict=True):
        if audited.goes_by_id(line.verdict) and audited.counts_rows_of(line.verdict) and line.verdict.row in rows:
            by_file[line.file].append((_MatchedLine(line, match), rows[line.verdict.row]))
    for file in by_file.values():
        last_unmoved = _last_unmoved_row(file)
        for (line, match), row in file:
            if row.id is None or row.id == line.verdict.id:
                continue
            is_among_unmoved = line.verdict.n_rows is None and last_unmoved is not None and row.number < last_unmoved
            if _is_rewritten(line.verdict.id, row.id) or (match.row and is_among_unmoved):
                raise InputError(
                    f"{line.where} has the id {line.verdict.id!r}, but its row {row.number} has the id {row.id!r}. "
                    "If a spreadsheet changed the ids, delete the column id. If rows moved, delete the column row."
                )


def _cause(misfit: _MatchedLine, audited: AuditedData) -> str:
    """Return a sentence on why a line does not fit."""
    match = misfit.match
    verdict = match.verdict
    where = misfit.line.where
    if match.status == "no_class":
        return f"{where} has the label {verdict.label!r}, which is not a class."
    if match.status == "shared_id":
        return f"{where} has the id {verdict.id!r}, which several rows share. Add its row."
    if match.row:
        label = audited.name_of(match.row.label)
        return f"{where} was given for the label {verdict.given_label!r}, but {verdict.subject!r} has {label!r} here."
    if audited.goes_by_id(verdict):
        hint = " A spreadsheet seems to have rounded it." if _ROUNDED.fullmatch(verdict.id) else ""
        return f"{where} has the id {verdict.id!r}, which no row has.{hint}"
    if audited.counts_rows_of(verdict):
        return f"{where} is about row {verdict.row}, which is not among these {audited.n_rows:,} rows."
    return (
        f"{where} is about row {verdict.row} of another input, with {verdict.n_rows:,} rows; this has "
        f"{audited.n_rows:,}. Audit with ids, which last. If rows were only added at the end, delete the column n_rows."
    )


def _other_data_error(misfits: Sequence[_MatchedLine], n_lines: int, audited: AuditedData) -> InputError:
    return InputError(
        f"{misfits[0].line.file} seems to be from other data: {len(misfits):,} of {n_lines:,} verdicts do not fit. "
        f"{_cause(misfits[0], audited)} If the file is about this data, delete those lines."
    )


def _names_lost_class(match: Match, audited: AuditedData) -> bool:
    """Return whether a verdict fails because a class is gone or renamed. That tells nothing of the rows."""
    is_given_label_lost = match.status == "stale" and audited.class_of(match.verdict.given_label) == NO_CLASS
    return match.status == "no_class" or is_given_label_lost


def _is_absent(match: Match, audited: AuditedData, has_all: bool) -> bool:
    """Return whether a verdict's row should be in the data, and is not."""
    verdict = match.verdict
    if match.status == "done" and not match.row:  # a row to drop, which is hardly gone if the size is the same
        return verdict.n_rows == audited.n_rows
    could_be_found = audited.goes_by_id(verdict) or audited.counts_rows_of(verdict)
    return match.status in ("no_row", "shared_id") and (has_all or not could_be_found)


def _require_most_fit(file: list[_MatchedLine], audited: AuditedData, has_all: bool) -> None:
    """Refuse a file in which the lines that are stale or have no row are more than a few, and more than the others."""
    telling = [each for each in file if not _names_lost_class(each.match, audited)]
    misfits = [each for each in telling if each.match.status == "stale" or _is_absent(each.match, audited, has_all)]
    if any(each.match.row for each in file):  # then as many rows may have been added as were dropped
        misfits = [each for each in misfits if each.match.status != "done"]
    if len(misfits) > max(len(telling) - len(misfits), FEW_LINES):
        raise _other_data_error(misfits, len(file), audited)


def _require_any_use(lines: list[_MatchedLine], audited: AuditedData, has_all: bool) -> None:
    """Refuse decisions of which none names both a row and a class, however few they are."""
    if all(each.match.status == "no_class" or _is_absent(each.match, audited, has_all) for each in lines):
        raise InputError(f"No verdict fits this data. {_cause(lines[0], audited)}")


def _require_few_stale_by_number(stale: list[_MatchedLine], audited: AuditedData) -> None:
    """Refuse more than a few stale lines that go by their row number, as it may name another example by now."""
    by_number = [each for each in stale if not audited.goes_by_id(each.line.verdict)]
    if len(by_number) > FEW_LINES:
        raise InputError(
            f"{len(by_number):,} verdicts do not fit the labels at their row numbers, which may be from another input. "
            f"{_cause(by_number[0], audited)} If only those labels have changed, delete their lines, or audit with ids."
        )


def _n_stale_by_chance(matches: list[Match], audited: AuditedData) -> float:
    """Return how many of these verdicts would be stale, were their rows drawn from the data at random."""
    fitting_labels = Counter((audited.class_of(match.verdict.given_label), match.right_label) for match in matches)
    return sum(count * (1 - audited.share_of(set(labels))) for labels, count in fitting_labels.items())


def _require_all_or_none_applied(lines: list[_MatchedLine], audited: AuditedData) -> None:
    """Refuse corrections of which a good part is in the data already, and a good part is not.

    With two classes a correction fits every row. But `clean` applies all of them, where chance would apply some.
    """
    corrections = [each.match for each in lines if each.match.verdict.verdict == "relabel"]
    statuses = Counter(match.status for match in corrections)
    new_labels = Counter(match.right_label for match in corrections)
    n_done_by_chance = sum(count * audited.share_of({label}) for label, count in new_labels.items())
    minority_by_chance = min(n_done_by_chance, len(corrections) - n_done_by_chance)
    minority = min(statuses["done"], statuses["applies"])
    if minority > max(NEAR_CHANCE * minority_by_chance, FEW_LINES):
        first = lines[0].line
        raise InputError(
            f"{first.file} may be from other data. It was made for {first.verdict.n_rows:,} rows, and these are "
            f"{audited.n_rows:,}. Of its corrections, {statuses['done']:,} are in the data already and "
            f"{statuses['applies']:,} are not. If it is about this data, delete its columns n_rows and row."
        )


def _require_better_than_chance(lines: list[_MatchedLine], audited: AuditedData, is_whole_file: bool) -> None:
    """Refuse the lines of one round, given on data of one size, if their labels fit little better than by chance.

    With few classes, many lines fit the rows of other data by chance. So the stale ones are compared with the number
    that would be stale there.
    """
    stale = [each for each in lines if each.match.status == "stale"]
    _require_few_stale_by_number(stale, audited)

    n_stale_by_chance = _n_stale_by_chance([each.match for each in lines], audited)
    has_same_size = lines[0].line.verdict.n_rows in (None, audited.n_rows)
    # Of many small rounds, one will have a few stale lines by bad luck.
    n_by_bad_luck = FEW_LINES if is_whole_file else TELLING_LINES
    n_changed_upstream = CHANGED_UPSTREAM * len(lines) if has_same_size else 0
    if len(stale) > max(NEAR_CHANCE * n_stale_by_chance, n_by_bad_luck, n_changed_upstream):
        raise _other_data_error(stale, len(lines), audited)

    if not has_same_size and n_stale_by_chance < TELLING_LINES:
        _require_all_or_none_applied(lines, audited)


def require_same_data(lines: Sequence[Line], matches: Sequence[Match], audited: AuditedData, has_all: bool) -> None:
    """Refuse a file of which most lines do not fit the data, or whose labels fit it no better than chance."""
    by_file: dict[str, list[_MatchedLine]] = defaultdict(list)
    by_round: dict[tuple[str, int | None], list[_MatchedLine]] = defaultdict(list)
    matched_lines = list(map(_MatchedLine, lines, matches, strict=True))
    for each in matched_lines:
        line, match = each
        by_file[line.file].append(each)
        has_label = line.verdict.given_label and not _names_lost_class(match, audited)
        if match.row and has_label and match.status != "replaced":
            by_round[line.file, line.verdict.n_rows].append(each)
    for file in by_file.values():
        _require_most_fit(file, audited, has_all)
    if lines:
        _require_any_use(matched_lines, audited, has_all)
    n_rounds = Counter(name for name, _ in by_round)
    for (name, _), same_round in by_round.items():
        _require_better_than_chance(same_round, audited, is_whole_file=n_rounds[name] == 1)
