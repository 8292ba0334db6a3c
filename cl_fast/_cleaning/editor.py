"""Decides what becomes of each row, and checks on the way that the rows are those that were audited."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from .._errors import InputError, listed
from .._read.arrow.ids import differ
from .._read.arrow.tables import Table
from .._read.labels import LabelCoder
from .._read.parts import Piece
from .._results.findings import Findings
from .._results.outputs import FLAG, SCORE, SUGGESTION, WEIGHT, Labels
from .._results.review import Verdict
from . import groups
from .flagged import FlaggedRows, places_among

Action = Literal["drop", "relabel", "annotate"]
NO_ROWS = np.empty(0, np.int64)


@dataclass(repr=False)
class Cleaned:
    """What `clean` changed. A row with a verdict is not counted as flagged."""

    out: str
    action: Action
    n_rows: int = 0
    n_flagged: int = 0
    n_reviewed: int = 0
    n_dropped: int = 0
    n_relabelled: int = 0

    @property
    def n_written(self) -> int:
        return self.n_rows - self.n_dropped

    def __repr__(self) -> str:
        done = {"drop": "dropped", "relabel": "given their suggested label", "annotate": "marked"}[self.action]
        lines = [
            f"Kept {self.n_written:,} of {self.n_rows:,} rows in {self.out}: "
            f"{self.n_dropped:,} dropped, {self.n_relabelled:,} relabelled.",
            f"Flagged rows that were {done}: {self.n_flagged:,}",
        ]
        return "\n".join(lines + [f"Rows that follow a person's verdict: {self.n_reviewed:,}"] * bool(self.n_reviewed))


class Roles(NamedTuple):
    """The names of columns."""

    labels: str
    ids: str | None


class Edits(NamedTuple):
    """For a batch of rows."""

    keep: np.ndarray
    given: np.ndarray  # each row's class, or -1
    relabelled: np.ndarray  # ascending places
    new_classes: np.ndarray
    added: dict[str, pa.Array]  # columns, for `annotate`


def not_audited_error(cause: str) -> InputError:
    return InputError(f"This is not the data that was audited: {cause}. Pass the same rows, in the same order.")


class _Scores:
    """Hands out every row's score in order, or NaN if the result has none."""

    def __init__(self, result: Findings) -> None:
        self._pieces = None if result.task == "tokens" else result.flags.score_pieces()
        self._rest = np.empty(0)

    def take(self, count: int) -> np.ndarray:
        scores, filled = np.full(count, np.nan), 0
        while self._pieces and filled < count:
            piece = self._rest if len(self._rest) else next(self._pieces)
            taken, self._rest = piece[: count - filled], piece[count - filled :]
            scores[filled : filled + len(taken)] = taken
            filled += len(taken)
        return scores


class Editor:
    """Takes the batches in order."""

    def __init__(
        self, result: Findings, flagged: FlaggedRows, verdicts: Sequence[Verdict], coder: LabelCoder, cleaned: Cleaned
    ) -> None:
        self.result, self.cleaned, self._flagged, self._coder = result, cleaned, flagged, coder
        fields = [(each.row, each.given, each.label, each.verdict == "drop") for each in verdicts]
        self._reviewed, self._seen, self._said, self._is_dropped = np.array(fields, np.int64).reshape(-1, 4).T.copy()
        self._sizes, self._n_issues = np.zeros(result.n_classes + 1, np.int64), 0
        self._scores, self._labels = _Scores(result), Labels(result.class_names)

    def _find(self, count: int, ids: pa.Array | None) -> tuple[np.ndarray, pa.Table, np.ndarray, np.ndarray]:
        """The places and the table of the issues, and the places and the numbers of the verdicts."""
        if self.result.flags.rows_are_ids:
            numbers = numbers_of(ids)
            return *self._flagged.among(numbers), *places_among(self._reviewed, numbers)
        span = range(self.cleaned.n_rows, self.cleaned.n_rows + count)
        verdicts = np.arange(*self._reviewed.searchsorted([span.start, span.stop]))
        return *self._flagged.within(span), self._reviewed[verdicts] - span.start, verdicts

    def _require_same_ids(self, ids: pa.Array | None, places: np.ndarray, issues: pa.Table) -> None:
        if ids is None or "id" not in issues.column_names or not len(places):
            return
        here, then = ids.take(places), issues["id"].combine_chunks()
        if len(differing := np.flatnonzero(differ(here, then))):
            at = int(differing[0])
            row = self.cleaned.n_rows + places[at]
            raise not_audited_error(f"row {row} has the id {here[at].as_py()!r}, and had {then[at].as_py()!r}")

    def _require_same_labels(self, given: np.ndarray, places: np.ndarray, then: np.ndarray) -> None:
        if len(differing := np.flatnonzero((given[places] != then) & (then >= 0))):
            place, label = places[differing[0]], self.result.name_of(then[differing[0]])
            raise not_audited_error(f"row {self.cleaned.n_rows + place} no longer has the label {label!r}")

    def _classes(self, labels: Piece) -> np.ndarray:
        classes = self._coder.columns_of(labels, "The data")
        classes[classes.view(np.uint64) >= self.result.n_classes] = -1
        self._sizes += np.bincount(classes + 1, minlength=len(self._sizes))
        return classes

    def edit(self, labels: Piece, ids: pa.Array | None) -> Edits:
        count, action = len(labels), self.cleaned.action
        places, issues, reviewed, verdicts = self._find(count, ids)
        self._require_same_ids(ids, places, issues)
        self._n_issues += len(places)
        is_flagged, given, suggested = np.zeros(count, bool), NO_ROWS, NO_ROWS
        is_flagged[places] = True
        is_flagged[reviewed] = False
        if self.result.task == "classification":
            given, suggested = self._classes(labels), issues["suggested"].to_numpy()
            self._require_same_labels(given, places, issues["given"].to_numpy())
            self._require_same_labels(given, reviewed, self._seen[verdicts])
        elif (place := groups.first_changed(self.result, self._coder, labels, places, issues)) is not None:
            raise not_audited_error(f"row {self.cleaned.n_rows + place} has other labels than it had")

        keep = ~is_flagged if action == "drop" else np.ones(count, bool)
        keep[reviewed] = self._is_dropped[verdicts] == 0
        is_changed = keep[reviewed] & (self._said[verdicts] != self._seen[verdicts])
        relabelled, new = reviewed[is_changed], self._said[verdicts][is_changed]
        if action == "relabel":
            relabelled = np.append(relabelled, places[is_flagged[places]])
            new = np.append(new, suggested[is_flagged[places]])
        order = relabelled.argsort(kind="stable")
        edits = Edits(keep, given, relabelled[order], new[order], {})
        if action == "annotate":
            edits.added.update(self._annotations(edits, is_flagged, places, issues))

        self.cleaned.n_rows += count
        self.cleaned.n_flagged += int(np.count_nonzero(is_flagged))
        self.cleaned.n_reviewed += len(reviewed)
        self.cleaned.n_dropped += count - int(np.count_nonzero(keep))
        self.cleaned.n_relabelled += len(relabelled)
        return edits

    def _annotations(
        self, edits: Edits, is_flagged: np.ndarray, places: np.ndarray, issues: pa.Table
    ) -> dict[str, pa.Array]:
        scores = self._scores.take(len(is_flagged))
        np.fmin.at(scores, places, issues["score"].to_numpy())  # a sentence can have several issues
        added = {FLAG: pa.array(is_flagged), SCORE: pa.array(scores, from_pandas=True)}
        if self.result.task != "classification":
            return added
        suggested, final = np.zeros(len(is_flagged), np.int64), edits.given.copy()
        suggested[places], final[edits.relabelled] = issues["suggested"].to_numpy(), edits.new_classes
        counts = self.result.counts
        weights = np.append(counts.class_weights * (counts.given_sizes > 0), 0)[final] * (edits.keep & ~is_flagged)
        return added | {SUGGESTION: self._labels(suggested, ~is_flagged), WEIGHT: pa.array(weights)}

    def require_whole(self) -> None:
        """Rows that the audit skipped may have any label, so a class can have more rows than it counted."""
        if self._n_issues != self.result.n_issues:
            raise not_audited_error(f"it has {self._n_issues:,} of the {self.result.n_issues:,} flagged rows")
        if self.result.task != "classification":
            return
        for index in np.flatnonzero(self._sizes[1:] < self.result.counts.given_sizes)[:1]:
            label, size = self.result.name_of(index), self.result.counts.given_sizes[index]
            raise not_audited_error(f"{self._sizes[index + 1]:,} rows have the label {label!r}, and {size:,} had it")


def added_fields(editor: Editor, table: Table) -> list[pa.Field]:
    kinds = {FLAG: pa.bool_(), SCORE: pa.float64()} if editor.cleaned.action == "annotate" else {}
    if kinds and editor.result.task == "classification":
        kinds |= {SUGGESTION: Labels(editor.result.class_names)(NO_ROWS).type, WEIGHT: pa.float64()}
    if taken := [name for name in kinds if name in table.schema.names]:
        raise InputError(f"{table.name} has the columns {listed(taken)} already. Rename them.")
    return [pa.field(*each) for each in kinds.items()]


def numbers_of(ids: pa.Array | None) -> np.ndarray:
    """For a result whose rows are its ids."""
    try:
        if ids is not None:
            return np.asarray(ids.cast(pa.int64()).to_numpy())
    except pa.ArrowException:
        pass
    raise InputError(
        "This result knows its rows by their integer ids. Pass id_col, a column that has one for each row."
    )
