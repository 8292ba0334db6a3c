"""The data that is to be cleaned, wherever it is."""

from collections.abc import Iterator
from typing import Protocol

import pyarrow as pa

from .._read.arrow.tables import Table
from .._read.locations import Location
from .._result.result import Result
from .._review.finding import Wanted
from .._review.verdicts import AuditedRow
from .checks import Tally
from .job import Job


class Source(Protocol):
    """Files or a table on this machine, a Dask DataFrame or a Spark DataFrame."""

    tables: list[Table]  # its shards, or on a cluster its first rows; none for an array of labels
    has_own_ids: bool = False  # whether ids were passed apart from it

    def goes_by_id(self, job: Job) -> bool:
        """Return whether the rows are joined with the plan by their ids, so that their order does not matter."""
        return False

    def find(self, wanted: Wanted, job: Job) -> list[AuditedRow]:
        """Read the labels and the ids, and return the wanted rows."""

    def copy(self, result: Result, plan: Iterator[pa.Table], job: Job, out: Location) -> Tally:
        """Check the rows, and write their copy into a new or empty folder."""
