"""What `clean` returns."""

from dataclasses import dataclass

from .._errors import counted, listed
from .._review.verdicts import Match, count_statuses, notes_on
from .job import Action

_DONE_TO_FLAGS = {"drop": "dropped", "relabel": "given their suggested label", "annotate": "marked"}


@dataclass(frozen=True, repr=False)
class Cleaned:
    """What `clean` changed. Print it for a summary.

    Attributes
    ----------
    out : str
        The folder that holds the copy.
    action : "keep", "drop", "relabel" or "annotate"
        What became of the flagged rows that have no verdict.
    n_rows : int
        The number of rows in the data.
    n_written : int
        The number of rows in the copy.
    n_flagged : int
        The number of flagged rows, without those that follow a verdict.
    n_reviewed : int
        The number of rows that follow a verdict.
    n_dropped, n_relabelled : int
        The numbers of rows that were left out and that got another label, by a verdict or by the action.
    verdicts : dict
        The number of verdicts with each status.
    checked_by : tuple of str
        What was compared with the audit besides the labels: the ids and the shown columns.
    """

    out: str
    action: Action
    n_rows: int
    n_flagged: int
    n_reviewed: int
    n_dropped: int
    n_relabelled: int
    checked_by: tuple[str, ...]
    _matches: tuple[Match, ...]
    _ignores_review: bool  # the result was measured from verdicts, which `clean` was not given

    @property
    def n_written(self) -> int:
        return self.n_rows - self.n_dropped

    @property
    def verdicts(self) -> dict[str, int]:
        return count_statuses(self._matches)

    def __repr__(self) -> str:
        lines = [
            f"Kept {self.n_written:,} of {self.n_rows:,} rows in {self.out}: "
            f"{self.n_dropped:,} dropped, {self.n_relabelled:,} relabelled."
        ]
        if self._matches:
            lines.append(f"Rows that follow a person's verdict: {self.n_reviewed:,}")
        if self.action != "keep":
            lines.append(f"Flagged rows that were {_DONE_TO_FLAGS[self.action]}: {self.n_flagged:,}")
        elif self.n_flagged:
            lines.append(
                f"{counted(self.n_flagged, 'flagged row was', 'flagged rows were')} not reviewed, and stayed. "
                "To act on those too, choose the action drop, relabel or annotate."
            )
        lines += notes_on(self._matches)
        if self._ignores_review:
            lines.append(
                "The verdicts that this result was measured by were not applied. To apply them, pass decisions."
            )
        if self.checked_by:
            lines.append(f"The rows were checked against the audit by their labels and {listed(self.checked_by)}.")
        elif self.n_flagged or self.n_reviewed:
            lines.append(
                "The rows were matched by their position and label alone. If rows with the same label have changed "
                "places since the audit, this copy is wrong. To rule that out, give the audit and the data ids."
            )
        return "\n".join(lines)
