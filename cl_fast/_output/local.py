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
from .._storage.names import ISSUES_FILE, MASK_FILE, SCORES_FILE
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
    """An output that holds a record of each flagged row. All else is derived when it is asked for."""

    def __init__(
        self, issues: Issues, counts: Counts, scores: np.ndarray | None, highlights: Highlights | None
    ) -> None:
        self.n_issues = len(issues.records)
        self._issues = issues
        self._counts = counts
        self._scores = scores
        self._highlights = highlights

    @cached_property
    def highlights(self) -> Highlights:
        if self._highlights is None:
            return self._issues.highlights(self._counts)
        return self._highlights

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
        masks = (mask.data for mask in self._issues.masks())  # and not `self.mask`, which the user may have edited
        with ThreadPoolExecutor(1) as pool:
            mask_file = pool.submit(write_npy, folder, MASK_FILE, np.bool_, overview.shape, masks)
            files = [write_parquet(folder, ISSUES_FILE, self._issues.tables()), mask_file.result()]
        if self._scores is not None:
            files.append(write_npy(folder, SCORES_FILE, np.float64, overview.scores_shape, [self._scores.data]))
        return files
