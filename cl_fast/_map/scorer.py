"""A score for every row of a block. `audit`, Spark's `annotate` and `rank` all take theirs from a `Scorer`."""

from typing import Protocol

import numpy as np

from .._digest.digest import OpenBlock
from .._kernels import rules, scan, scoring, tags
from .._kernels.kinds import Score
from .._kernels.scan import Totals
from .._read.blocks import require_sound
from .._read.matrices import float_size
from .._read.tag_pairs import pair_input

SCORES = {"normalized_margin": Score.NORMALIZED_MARGIN, "self_confidence": Score.SELF_CONFIDENCE}


class Scorer(Protocol):
    """Scores the rows of a block. The lower a score, the likelier the label is wrong."""

    rows_per_score: int = 1

    def fill(self, block: OpenBlock, scores: np.ndarray) -> None:
        """Write a value for each row into `scores`. Rows that are left out get NaN, or False."""
        ...

    def scores(self, block: OpenBlock) -> np.ndarray:
        """Return the block's scores as float64."""
        scores = np.empty(block.n_rows // self.rows_per_score)
        self.fill(block, scores)
        return scores

    def issues_at(self, block: OpenBlock, places: np.ndarray) -> np.ndarray:
        """Return an ISSUE record with a score for each of these ascending rows, flagged or not."""
        raise TypeError(f"{type(self).__name__} does not score single labels.")


class RowScorer(Scorer):
    """The scores that a row has on its own.

    With `thresholds`, each class's is first taken off its probabilities, and the row is scaled to sum to 1.
    """

    def __init__(self, kind: Score, thresholds: np.ndarray | None = None) -> None:
        self._kind = kind
        self._shifts = np.zeros((0, 2))  # each class's, and the largest of the other classes'
        self._sums_rows = thresholds is not None or kind in (Score.ENTROPY, Score.CLIPPED_CONFIDENCE)
        if thresholds is not None:
            shifts = thresholds.max() - thresholds
            second, largest = np.sort(shifts)[-2:]
            self._shifts = np.stack([shifts, np.where(shifts == largest, second, largest)], axis=1)

    def fill(self, block: OpenBlock, scores: np.ndarray) -> None:
        if self._kind == Score.UNCHECKED_CONFIDENCE:
            loaded = block.with_label_probs()
        elif self._sums_rows:
            loaded = block.whole()
        else:
            loaded = block.above()
        n_threads = block.n_threads
        rows = loaded.rows
        kind = self._kind.value
        totals = Totals.blank(n_threads)
        if loaded.n_unlabelled or loaded.n_skipped:
            scores[:] = np.nan if scores.dtype.kind == "f" else False
        if self._sums_rows:
            terms = block.workspace.buffer(n_threads, scan.TILE_VALUES + rows.longest, np.dtype(np.int64))
            shift_sum = float(self._shifts[:, 0].sum())
            scoring.score_whole_rows.across(n_threads, rows, kind, self._shifts, shift_sum, terms, scores, totals)
        else:
            scoring.score_rows.across(n_threads, rows, kind, scores, totals, scan.width_hint(rows))
        require_sound(loaded, Totals.of(totals), n_threads)

    def issues_at(self, block: OpenBlock, places: np.ndarray) -> np.ndarray:
        rows = block.above().rows
        issues = np.empty(len(places), rules.ISSUE[float_size(rows)])
        rules.describe_rows(rows, places, self._kind.value, issues)
        return issues


class TagScorer(Scorer):
    """Gives each of the user's rows the lowest label probability of its tags."""

    def __init__(self, n_tags: int) -> None:
        self.rows_per_score = n_tags

    def fill(self, block: OpenBlock, scores: np.ndarray) -> None:
        tags.lowest_label_probs.across(block.n_threads, pair_input(block.input).pairs.tags, scores)
