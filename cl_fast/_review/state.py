"""What a result holds of people's work: their verdicts, and the spot check."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from .measurement import Measurement
from .spot_check import SpotCheck
from .verdicts import Match, ReviewedRow, reviewed_rows

MOST_LISTED_ROWS = 20_000  # in one list of the report


@dataclass(frozen=True, eq=False)
class Review:
    """The verdicts that an audit was given, and the rows that it offers for review besides its issues."""

    matches: tuple[Match, ...] = ()  # every verdict that the audit was given, in the order of its files
    spot_check: SpotCheck | None = None
    disputed_rows: pa.Table | None = None  # their `row`, `id`, shown columns and `given_label`, for the report

    @cached_property
    def agreed_rows(self) -> list[ReviewedRow]:
        """The rows on which the reviewers agree, in row order. They are not flagged."""
        return [each for each in reviewed_rows(self.matches) if not each.is_disputed]

    @property
    def measurement(self) -> Measurement | None:
        """What the spot check says of the data, or None without one that has enough answers."""
        return self.spot_check.measurement if self.spot_check else None
