"""Decides which of the verdicts on a row hold. docs/review.md has the rules."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from .._errors import InputError
from .audited import AuditedData
from .verdicts import NO_CLASS, AuditedRow, Match, Status, Verdict

DROPPED = -2  # in place of the class that a verdict gives its row
EVERYONE = None  # in place of a reviewer
ANY_LABEL = None  # in place of the label that a reviewer saw


class _Claim(NamedTuple):
    """A verdict on a row, with its labels as columns."""

    place: int  # among all verdicts
    verdict: Verdict
    seen: int  # the label that the reviewer saw
    right: int  # the one that the row should have, or DROPPED
    is_newest: bool  # whether it is in the files of this call, and not only in the result

    @property
    def has_no_class(self) -> bool:
        """Whether the new label is not one of the classes."""
        return self.verdict.verdict == "relabel" and self.right == NO_CLASS

    @property
    def is_signed(self) -> bool:
        """Whether the verdict has a name or a time. Those with neither could each be anybody's."""
        return bool(self.verdict.reviewer or self.verdict.time)


def _claim_of(place: int, verdict: Verdict, row: AuditedRow, audited: AuditedData, is_newest: bool) -> _Claim:
    """Look up the classes of a verdict's labels. One that names no given label saw the row's own."""
    seen = audited.class_of(verdict.given_label) if verdict.given_label else row.label
    if verdict.verdict == "relabel":
        right = audited.class_of(verdict.label)
    elif verdict.verdict == "drop":
        right = DROPPED
    else:
        right = seen
    return _Claim(place, verdict, seen, right, is_newest)


def _time_of(verdict: Verdict) -> datetime:
    """Return when a verdict was given. A time without a zone is in UTC."""
    try:
        time = datetime.fromisoformat(verdict.time)
    except ValueError:
        raise InputError(
            f"The verdicts on {verdict.subject!r} differ, and the time {verdict.time!r} does not tell which is the "
            "latest. Write it as 2027-01-31T14:05:00Z."
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _in_order(claims: list[_Claim]) -> list[_Claim]:
    """Return the claims in order of time. A line without one comes after all that stand above it."""
    if len({claim.right for claim in claims}) == 1:  # their order changes nothing, so their times need not be read
        return claims
    latest = datetime.min.replace(tzinfo=UTC)
    times = {}
    for claim in claims:
        times[claim.place] = _time_of(claim.verdict) if claim.verdict.time else latest
        latest = max(latest, times[claim.place])
    return sorted(claims, key=lambda claim: times[claim.place])


def _current_places(claims: list[_Claim], row: AuditedRow) -> set[int]:
    """Return the places of the claims that are about the row as it is now.

    One that corrects an earlier correction counts too, so that uncleaned data ends as it would after both rounds.
    """
    usable = [claim for claim in claims if not claim.has_no_class]
    labels = {row.label}
    while following := {claim.right for claim in usable if claim.seen in labels} - labels:
        labels |= following
    return {claim.place for claim in usable if claim.seen in labels or claim.right == row.label}


def _replaced_places(ordered: list[_Claim], current: set[int]) -> set[int]:
    """Return the places of the claims that a later one replaces: the same reviewer's, or one that settles the row.

    A later claim that is stale replaces only those that are about the label that it saw.
    """
    replaced = set()
    later: set[tuple[str | None, int | None]] = set()  # whose claims are replaced, and those about which label
    corrected_later = set()  # the labels that later claims change or drop
    for claim in reversed(ordered):
        reviewers = (claim.verdict.reviewer, EVERYONE) if claim.is_signed else (EVERYONE,)
        if any((reviewer, seen) in later for reviewer in reviewers for seen in (claim.seen, ANY_LABEL)):
            replaced.add(claim.place)
        # Nobody can be asked about an unsigned correction, and whoever judged its outcome came after it.
        if not claim.is_signed and claim.right != claim.seen and claim.right in corrected_later:
            replaced.add(claim.place)
        is_current = claim.place in current
        if claim.is_signed or claim.verdict.settles:
            whose = EVERYONE if claim.verdict.settles else claim.verdict.reviewer
            about = ANY_LABEL if is_current else claim.seen
            later.add((whose, about))
        if is_current and claim.right != claim.seen:
            corrected_later.add(claim.seen)
    # Where nothing tells who gave them, a file that is passed to `clean` or `measure` overrides the audit's.
    unsigned = [claim for claim in ordered if not claim.is_signed]
    if any(claim.is_newest and claim.place in current for claim in unsigned):
        replaced |= {claim.place for claim in unsigned if not claim.is_newest}
    return replaced


def _statuses(claims: list[_Claim], row: AuditedRow) -> dict[int, Status]:
    """Return the status of each claim on one row, by its place."""
    current = _current_places(claims, row)
    replaced = _replaced_places(_in_order(claims), current) if len(claims) > 1 else set()
    remaining = [claim for claim in claims if claim.place not in replaced and not claim.has_no_class]
    # Those who saw the same label differ, or agree, also after one's correction has been made.
    seen = {claim.seen for claim in remaining if claim.place in current}
    standing = {claim.place: claim for claim in remaining if claim.seen in seen}
    opinions = {claim.right for claim in standing.values()}
    statuses: dict[int, Status] = {}
    for claim in claims:
        if claim.place in replaced:
            statuses[claim.place] = "replaced"
        elif claim.has_no_class:
            statuses[claim.place] = "no_class"
        elif claim.place not in standing:  # the row's label has changed, and it may have been judged again since
            statuses[claim.place] = "replaced" if standing else "stale"
        elif len(opinions) > 1:
            statuses[claim.place] = "disputed"
        else:
            statuses[claim.place] = "done" if claim.right == row.label else "applies"
    return statuses


def with_statuses(matches: Sequence[Match], audited: AuditedData, newest: Collection[int]) -> list[Match]:
    """Return the matches, with the status of each that has a row. `newest` are the places of those just read."""
    rows: dict[int, AuditedRow] = {}
    claims_on: dict[int, list[_Claim]] = defaultdict(list)
    for place, match in enumerate(matches):
        if match.row:
            row = rows.setdefault(match.row.number, match.row)
            claims_on[row.number].append(_claim_of(place, match.verdict, row, audited, place in newest))
    decided = list(matches)
    for number, claims in claims_on.items():
        row = rows[number]
        statuses = _statuses(claims, row)
        for claim in claims:
            right_label = NO_CLASS if claim.right == DROPPED else claim.right
            decided[claim.place] = Match(claim.verdict, statuses[claim.place], row, right_label)
    return decided
