"""Where a result's rows live. Each engine has its own place for them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa

from .._errors import InputError
from .._map.examples import Highlights
from .._reduce.counts import Counts
from .._storage.location import Location, SavedFile
from .._storage.saving import ISSUES_FILE, MASK_FILE, SCORES_FILE
from .._storage.writing import write_npy, write_parquet
from .issues import Issues

NO_MASK = (
    "This result has no mask, as the rows of a Spark DataFrame have no order. Use .issues. That of a segmentation is "
    "in its saved result."
)


def require_scores(has_scores: bool) -> None:
    if not has_scores:
        raise InputError("This result has scores only for its issues. For every row's, audit with scores=True.")


class Output(Protocol):
    """`mask`, `issues` and `scores` are of the engine's own types. The mask and the scores are flat."""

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
        """The issues on this machine, in any order, in one table or more of bounded size."""
        yield self.issues

    def score_pieces(self) -> Iterator[np.ndarray] | None:
        """Every row's score in row order, if there are such."""
        return None

    def write(self, folder: Location) -> list[SavedFile]:
        """Writes the issues, as a file or a folder of parts, and the mask and the scores if there are any."""
        ...


class LocalOutput(Output):
    """Holds a record of each flagged row. All else is derived when it is asked for."""

    def __init__(
        self, issues: Issues, counts: Counts, scores: np.ndarray | None, highlights: Highlights | None
    ) -> None:
        self._issues, self._counts, self._scores, self.n_issues = issues, counts, scores, len(issues.records)
        self._highlights = highlights

    @cached_property
    def highlights(self) -> Highlights:
        return self._highlights or self._issues.highlights(self._counts)

    @cached_property
    def mask(self) -> np.ndarray:
        return self._issues.mask()

    @cached_property
    def issues(self) -> pa.Table:
        return self._issues.table()

    @property
    def scores(self) -> np.ndarray | None:
        require_scores(self._scores is not None)
        return self._scores

    def issue_tables(self) -> Iterator[pa.Table]:
        return self._issues.tables(worst_first=False)

    def score_pieces(self) -> Iterator[np.ndarray] | None:
        return None if self._scores is None else iter([self._scores])

    def write(self, folder: Location) -> list[SavedFile]:
        overview = self._issues.overview

        def write_mask() -> SavedFile:
            pieces = (mask.data for mask in self._issues.masks())  # `mask` may be edited
            return write_npy(folder, MASK_FILE, np.bool_, overview.shape, pieces)

        with ThreadPoolExecutor(1) as pool:
            mask = pool.submit(write_mask)
            files = [write_parquet(folder, ISSUES_FILE, self._issues.tables()), mask.result()]
        if self._scores is not None:
            files.append(write_npy(folder, SCORES_FILE, np.float64, overview.scores_shape, [self._scores.data]))
        return files
