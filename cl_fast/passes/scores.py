"""A score for every row of a block."""

import numpy as np

from ..kernels import scan, scoring
from ..kernels.cuts import NORMALIZED_MARGIN, SELF_CONFIDENCE
from ..sources.blocks import Block

KINDS = {
    "self_confidence": SELF_CONFIDENCE,
    "normalized_margin": NORMALIZED_MARGIN,
    "confidence_weighted_entropy": scoring.ENTROPY,
}


class Scorer:
    """With `thresholds`, each class's is first taken off its probabilities, and the rows are scaled to sum to 1."""

    def __init__(self, kind: int, thresholds: np.ndarray | None = None) -> None:
        self.kind, self.shifts = kind, np.zeros((0, 2))
        self.needs_whole_rows = thresholds is not None or kind in (scoring.ENTROPY, scoring.CLIPPED_CONFIDENCE)
        if thresholds is not None:
            shifts = thresholds.max() - thresholds
            second, largest = np.sort(shifts)[-2:]
            self.shifts = np.stack([shifts, np.where(shifts == largest, second, largest)], axis=1)

    def fill(self, block: Block, scores: np.ndarray) -> None:
        """Rows that take no part get NaN, or False."""
        loaded, totals = block.whole, np.zeros((block.lanes, scan.N_TOTALS), np.int64)
        rows = loaded.rows
        if loaded.unlabelled or loaded.failed:
            scores[:] = np.nan if scores.dtype.kind == "f" else False
        if self.needs_whole_rows:
            terms = block.scratch.buffer(block.lanes, scan.TILE_VALUES + rows.longest, totals.dtype)
            shifts = self.shifts, float(self.shifts[:, 0].sum())
            scoring.score_whole_rows.across(block.lanes, rows, self.kind, *shifts, terms, scores, totals)
        else:
            scoring.score_rows.across(block.lanes, rows, self.kind, scores, totals, scan.width_hint(rows))
        total = totals.sum(axis=0).tolist()
        block.confirm(loaded, total[scan.ABSENT], total[scan.ODD])
