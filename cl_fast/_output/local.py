"""The output of an audit on one machine."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from .._map.examples import Highlights
from .._read.locations import Location
from .._reduce.counts import Counts
from .._storage.saving import ISSUES_FILE, MASK_FILE, SCORES_FILE
from .._storage.writing import SavedFile, write_npy, write_parquet
from .base import Flagging, Output, require_scores
from .details import find_highlights
from .issues import Issues, issues_in
from .packed import PackedOutput

if TYPE_CHECKING:
    from .._engines.local import LocalEngine


def output_of(engine: LocalEngine, flagging: Flagging) -> Output:
    """Go over the rows once more, and keep all that the result will be asked for."""
    overview = engine.overview
    flagger = flagging.flagger
    if flagging.gathered:
        score_pieces = engine.map(flagger.scorer.scores, "Scores") if flagging.has_scores else None
        return PackedOutput(flagging.gathered, overview, engine.map(flagger.mask), score_pieces)
    counts = flagging.joint.calibrated
    highlights = None
    if overview.has_words:  # the words around an example are not among the issues
        highlights = find_highlights(engine, flagger, counts)
    issues = Issues(engine.map(partial(issues_in, flagger, overview)), overview, expected=flagging.joint.n_suspects)
    scores = engine.scores(flagger.scorer) if flagging.has_scores else None
    return LocalOutput(issues, counts, scores, highlights)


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
