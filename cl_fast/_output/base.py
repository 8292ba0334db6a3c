"""The output of an audit: its issues, its mask and its scores. Each engine keeps them in its own way."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from .._errors import InputError, Option
from .._map.examples import Highlights
from .._map.flagger import Flagger
from .._read.locations import Location
from .._reduce.joint import Joint
from .._storage.writing import SavedFile

NO_MASK = (
    "This result has no mask, as the rows of a Spark DataFrame have no order. Use .issues. That of a segmentation is "
    "in its saved result."
)


def require_scores(has_scores: bool) -> None:
    """Refuse to give every row's score unless the audit has kept those."""
    if not has_scores:
        raise InputError(
            t"This result has scores only for its issues. For every row's, audit with {Option('scores', True)}."
        )


class GatheredIssues(NamedTuple):
    """Issues that a task has summed up on the driver, as a record for each flagged row would be too many."""

    table: pa.Table
    highlights: Highlights

    @property
    def n_issues(self) -> int:
        return int(self.highlights.class_issues.sum())


class Flagging(NamedTuple):
    """What an engine needs to give an audit's `Output`."""

    flagger: Flagger
    joint: Joint
    has_scores: bool
    gathered: GatheredIssues | None = None


class Output(Protocol):
    """The issues, the mask and the scores of an audit, in the engine's own types. The last two are flat."""

    n_issues: int
    rows_are_ids: bool = False  # and not places, as in a Spark DataFrame with integer ids

    @property
    def highlights(self) -> Highlights: ...

    @property
    def mask(self) -> object: ...

    @property
    def issues(self) -> object: ...

    @property
    def scores(self) -> object: ...

    def issue_tables(self) -> Iterator[pa.Table]:
        """Yield the issues on this machine, in any order, in one table or more of bounded size."""
        yield self.issues

    def score_pieces(self) -> Iterator[np.ndarray] | None:
        """Return every row's score in row order, a piece at a time, or None if the output does not offer that."""
        return None

    def write(self, folder: Location) -> list[SavedFile]:
        """Write the issues, as a file or a folder of parts, and the mask and the scores if there are any."""
        ...
