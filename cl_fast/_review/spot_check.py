"""The sample that reviewers judge so that the error rate can be measured, and their answers so far."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from .._errors import counted
from . import measurement
from .measurement import Measurement, Stratum
from .verdicts import ReviewedRow

ENOUGH_ROWS = 100  # so many answers give a measurement, however large the sample is


@dataclass(frozen=True, eq=False)
class SpotCheck:
    """A stratified sample of the rows, with the columns of the issues, in the order in which to review them."""

    rows: pa.Table
    strata: list[Stratum]
    strata_of_rows: np.ndarray
    is_wrong: Mapping[int, bool] = field(default_factory=dict)  # by row number, for the rows that have an answer

    @cached_property
    def _answers(self) -> list[bool | None]:
        """Whether each row is wrong, in the order of the sample, or None where it has no answer."""
        return [self.is_wrong.get(number) for number in self.rows["row"].to_pylist()]

    def answered_by(self, reviewed: Iterable[ReviewedRow]) -> SpotCheck:
        """Return the same sample with the answers of these rows in place of its own. A disputed row gives none."""
        sampled = set(self.rows["row"].to_pylist())
        answering = (each for each in reviewed if each.row.number in sampled and not each.is_disputed)
        return replace(self, is_wrong={each.row.number: each.is_wrong for each in answering})

    @property
    def _n_needed(self) -> int:
        """How many rows from the start need an answer: a third of the sample, and one row of each stratum."""
        _, first_places = np.unique(self.strata_of_rows, return_index=True)
        return max(min(len(self.rows) // 3, ENOUGH_ROWS), int(first_places.max()) + 1)

    @property
    def _n_usable(self) -> int:
        """How many rows precede the first one without an answer.

        Later answers would bias a measurement: people skip rows that look right, and review the flagged ones apart.
        """
        return [*self._answers, None].index(None)

    @cached_property
    def measurement(self) -> Measurement | None:
        """What the answers say of the whole data set, or None while there are too few."""
        count = self._n_usable
        if count < self._n_needed:
            return None
        scores = np.array(self.rows["score"][:count].to_pylist())
        is_wrong = np.array(self._answers[:count])
        return measurement.measure(self.strata, self.strata_of_rows[:count], scores, is_wrong)

    def _first_open_row(self) -> str:
        """Return the words that name the first row without an answer."""
        [row] = self.rows[self._n_usable : self._n_usable + 1].to_pylist()
        if row.get("id") is None:
            return f"row {row['row']}"
        return f"the id {row['id']!r}"

    @property
    def shortfall(self) -> str:
        """A message that says which rows have to be reviewed before there is a measurement."""
        n_missing = self._answers[: self._n_needed].count(None)
        return (
            f"Review {counted(n_missing, 'more row', 'more rows')} in the report's tab Spot check, starting at "
            f"{self._first_open_row()}. A measurement needs an undisputed verdict on each of the first "
            f"{self._n_needed:,} of its {len(self.rows):,} rows."
        )

    @property
    def unused_note(self) -> str | None:
        """A message on the answers that a measurement leaves out, if it leaves out any."""
        n_unused = len(self.is_wrong) - self._n_usable
        if not (n_unused and self.measurement):
            return None
        return (
            f"The measurement stops at {self._first_open_row()}, the first row of the spot check without an undisputed "
            f"verdict. It leaves out {counted(n_unused, 'verdict', 'verdicts')} further on."
        )

    @property
    def plain(self) -> dict[str, object]:
        """The strata and the answers, as values for JSON. The rows are saved apart."""
        return {
            "strata": [each._asdict() for each in self.strata],
            "strata_of_rows": self.strata_of_rows.tolist(),
            "is_wrong": self._answers,
        }

    @classmethod
    def of_saved(cls, rows: pa.Table, plain: Mapping[str, list]) -> SpotCheck:
        """Put a sample together again from its rows and its `plain` values."""
        answers = zip(rows["row"].to_pylist(), plain["is_wrong"], strict=True)
        return cls(
            rows=rows,
            strata=[Stratum(**each) for each in plain["strata"]],
            strata_of_rows=np.array(plain["strata_of_rows"]),
            is_wrong={row: answer for row, answer in answers if answer is not None},
        )
