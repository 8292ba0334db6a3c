"""What a result holds of people's work: their verdicts, and the spot check."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from . import measurement
from .measurement import Measurement, Stratum

VerdictName = Literal["keep", "relabel", "drop"]


class Verdict(NamedTuple):
    """A person's word on a row of the audited data. Classes are column numbers, and below 0 for none."""

    row: int
    id: str | None
    verdict: VerdictName
    label: int  # the right one, unless the row is to be dropped
    given: int

    @property
    def is_wrong(self) -> bool:
        return self.verdict == "drop" or self.label != self.given


def verdict_table(verdicts: Iterable[Verdict]) -> pa.Table:
    kinds = pa.int64(), pa.string(), pa.string(), pa.int64(), pa.int64()
    return pa.Table.from_pylist(
        [each._asdict() for each in verdicts], pa.schema(zip(Verdict._fields, kinds, strict=True))
    )


def verdicts_from(table: pa.Table) -> list[Verdict]:
    return [Verdict(**fields) for fields in table.to_pylist()]


@dataclass(eq=False)
class SpotCheck:
    """A sample of the rows, in random order, with the columns of the issues."""

    rows: pa.Table
    strata: list[Stratum]
    strata_of_rows: np.ndarray
    is_wrong: Mapping[int, bool] = field(default_factory=dict)  # by row, as far as the verdicts are known

    def measured(self, is_wrong: Mapping[int, bool]) -> Measurement | None:
        """None while too few rows have a verdict."""
        rows = self.rows["row"].to_pylist()
        is_judged = np.array([row in is_wrong for row in rows])
        if not measurement.is_enough(self.strata_of_rows, is_judged):
            return None
        answers = np.array([is_wrong[row] for row in rows if row in is_wrong])
        scores = np.array(self.rows["score"].to_pylist())[is_judged]
        return measurement.measure(self.strata, self.strata_of_rows[is_judged], scores, answers)

    def answers_in(self, verdicts: Iterable[Verdict]) -> dict[int, bool]:
        sampled = set(self.rows["row"].to_pylist())
        return {each.row: each.is_wrong for each in verdicts if each.row in sampled}

    @property
    def plain(self) -> dict[str, object]:
        """All but the rows, as JSON holds it."""
        return {
            "strata": [each._asdict() for each in self.strata],
            "strata_of_rows": self.strata_of_rows.tolist(),
            "is_wrong": [self.is_wrong.get(row) for row in self.rows["row"].to_pylist()],
        }

    @classmethod
    def of_saved(cls, rows: pa.Table, plain: Mapping[str, list]) -> "SpotCheck":
        answers = zip(rows["row"].to_pylist(), plain["is_wrong"], strict=True)
        return cls(
            rows,
            [Stratum(**each) for each in plain["strata"]],
            np.array(plain["strata_of_rows"]),
            {row: answer for row, answer in answers if answer is not None},
        )


class Review(NamedTuple):
    verdicts: tuple[Verdict, ...] = ()  # those that the audit was given, in row order
    spot_check: SpotCheck | None = None
    dropped_ids: tuple[str, ...] = ()  # of rows that are gone; the report hands their verdicts on

    @property
    def measurement(self) -> Measurement | None:
        return self.spot_check.measured(self.spot_check.is_wrong) if self.spot_check else None
