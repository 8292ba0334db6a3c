"""Turns the joint into quotas, and quotas into cuts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, require_choice, require_count
from ..kernels import cuts
from ..kernels.entries import OFF_DIAGONAL, SUSPECT
from ..kernels.scan import CLOSE
from .counts import Counts
from .flagging import CutFlagger, FlaggedRows, Flagger, Rule
from .gathering import CellRows, Gatherer, LabelRows
from .joint import Joint
from .search import CutSearch, Rounds, by_cell, by_class, scores_of, together

PRUNING = ("prune_by_noise_rate", "prune_by_class", "both")
METHODS = (*PRUNING, "confident_learning", "predicted_neq_given", "low_self_confidence", "low_normalized_margin")
SCORES = {"normalized_margin": cuts.NORMALIZED_MARGIN, "self_confidence": cuts.SELF_CONFIDENCE}


@dataclass(frozen=True)
class Selection:
    """Which rows to flag. docs/method.md describes each setting."""

    method: str = "prune_by_noise_rate"
    frac_noise: float = 1.0
    min_examples_per_class: int = 1
    top: int | None = None
    rank_by: str | None = None

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        if not isinstance(self.frac_noise, int | float | np.number) or not 0 < self.frac_noise <= 1:
            raise InputError(f"frac_noise={self.frac_noise!r} is not valid. Pass a number in (0, 1].")
        require_count("min_examples_per_class", self.min_examples_per_class, 0)
        require_count("top", self.top, 0, optional=True)
        if self.rank_by is not None:
            require_choice("rank_by", self.rank_by, SCORES)

    @property
    def score(self) -> str:
        return self.rank_by or ("self_confidence" if self.method == "low_self_confidence" else "normalized_margin")


class Selector(Rounds):
    """Finds the cuts of a method over the whole data set, and ends in a `Flagger`.

    `counts` takes the place of the calibrated joint, and `removals` says how many rows each class is to lose.
    """

    title = "Selection"

    def __init__(
        self, joint: Joint, *, counts: Counts | None = None, removals: np.ndarray | None = None, **selection: Any
    ) -> None:
        self.selection = Selection(**selection)
        self.n_classes, self.n_rows = len(joint.thresholds), joint.n_rows
        method, close = self.selection.method, joint.close_rows
        self._flagger: Any = CutFlagger(joint, close, SUSPECT, [], SCORES[self.selection.score])
        self._steps: list[tuple[str, CutSearch]] = []
        if method in PRUNING:
            self._plan_pruning(joint, counts or joint.calibrated, removals)
        elif method == "confident_learning":
            self._flagger.marks |= OFF_DIAGONAL
        elif method.startswith("low_"):
            # There are no more errors than suspects, so no row that scores above every suspect is among the lowest.
            by_margin = method == "low_normalized_margin"
            rows = close if by_margin else LabelRows.up_to(joint.ceiling, self.n_classes, rivals=True)
            self._flagger = CutFlagger(joint, rows, 0, [], SCORES[self.selection.score])
            self._plan("rows", rows, together(SCORES[method[4:]]), [joint.n_errors], 0.0, 0.5 if by_margin else joint.ceiling)
        if self.selection.top is not None:
            quota = [min(self.selection.top, joint.n_suspects)]
            self._plan("top", FlaggedRows(self._flagger), together(cuts.SELF_CONFIDENCE), quota, 0.0, 1.5)
        self._next_step()

    def _plan(self, step: str, gatherer: Gatherer, grouping: cuts.Grouping, quotas: Any, low: float, high: float) -> None:
        search = CutSearch(gatherer, grouping, np.asarray(quotas), low, high, self.n_rows)
        self._steps.insert(0 if step in ("close", "far") else len(self._steps), (step, search))

    def _plan_pruning(self, joint: Joint, counts: Counts, removals: np.ndarray | None) -> None:
        sizes, keep = joint.class_sizes, int(self.selection.min_examples_per_class)
        fraction = float(self.selection.frac_noise)
        if removals is not None:
            removals = np.clip(removals, 0, np.maximum(sizes - keep, 0))
            counts = Counts(np.zeros_like(sizes), counts.labels, counts.columns, counts.cells).scaled(removals)
        if self.selection.method != "prune_by_class":
            quotas = counts.cell_quotas(sizes, keep, fraction) if removals is None else counts.cells
            grouping = by_cell(counts.labels, counts.columns, self.n_classes)
            self._plan("clear", joint.close_rows, grouping, quotas, -1.0, -CLOSE)
        if self.selection.method != "prune_by_noise_rate":
            quotas = counts.class_quotas(sizes, keep, fraction) if removals is None else removals
            rows = LabelRows.up_to(joint.ceiling, self.n_classes)
            self._plan("classes", rows, by_class(self.n_classes), quotas, 0.0, joint.ceiling)

    def _advance(self, search: CutSearch) -> None:
        search.advance()
        self._next_step()

    def _next_step(self) -> None:
        while self._steps and self._steps[0][1].done:
            self._conclude(*self._steps.pop(0))
        self.search = self._steps[0][1] if self._steps else None

    def _conclude(self, step: str, search: CutSearch) -> None:
        flagger, found = self._flagger, search.cuts
        if step == "top":
            flagger.last = (float(scores_of(found[0, :1])[0]), int(found[0, 1])) if found[0, 0] > cuts.LOWEST else (-1, 0)
        elif step in ("close", "far"):
            flagger.rules[-1].append(Rule(search.gatherer, search.grouping, found))
        else:  # the candidates carry all that a cut by class or score looks at
            flagger.rules.append([Rule(flagger.candidates, search.grouping, found)])
        # Clear rivals fill most cells. The others go on to the close rows, and at last to all rows, unless there are
        # two classes: then a row that is not close cannot be flagged.
        if (step == "clear" or (step == "close" and self.n_classes > 2)) and search.shortfalls.any():
            short = np.flatnonzero(search.shortfalls)
            needs, labels = search.shortfalls[short], search.grouping.starts.searchsorted(short, "right") - 1
            grouping = by_cell(labels, search.grouping.columns[short], self.n_classes)
            low, high, close = (-CLOSE, CLOSE, flagger.close_rows) if step == "clear" else (CLOSE, 1.5, None)
            self._plan("close" if close else "far", CellRows(grouping, needs, low, high, close), grouping, needs, low, high)

    def finish(self) -> Flagger:
        self._require(done=True)
        return self._flagger
