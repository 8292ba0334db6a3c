"""Turns the joint into quotas, and quotas into cuts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, require_choice, require_count
from ..kernels import cuts
from ..kernels.entries import OFF_DIAGONAL, SUSPECT
from ..kernels.rows import SLACK
from ..kernels.scan import CLOSE, NEAR
from .counts import Counts
from .flagging import CutFlagger, FlaggedRows, Flagger, Rule
from .gathering import CellRows, Gatherer, LabelRows
from .joint import Joint
from .posterior import Census, PosteriorFlagger
from .search import CutSearch, Rounds, by_cell, by_class, together

PRUNING = ("prune_by_noise_rate", "prune_by_class", "both")
LOWEST = ("low_self_confidence", "low_normalized_margin")
METHODS = (*PRUNING, "confident_learning", "predicted_neq_given", *LOWEST, "posterior")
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
            require_choice("rank_by", self.rank_by, ["posterior"] if self.method == "posterior" else SCORES)

    @property
    def score(self) -> str:
        own = {"low_self_confidence": "self_confidence", "posterior": "posterior"}
        return self.rank_by or own.get(self.method, "normalized_margin")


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
        self._sizes = joint.class_sizes
        # Clear rivals fill most cells. The others go on to these margins, in the close rows and at last in all rows, as
        # far as a suspect's can reach. With two classes, the close rows hold every entry that can lead to a flag.
        farthest = max(joint.ceiling, CLOSE) + 2 * SLACK
        self._depths = [-CLOSE, *[-NEAR] * joint.thinned, CLOSE, farthest] if self.n_classes > 2 else [CLOSE]
        self._steps: list[tuple[str, Any]] = []
        self._flagger: Any
        if self.selection.method == "posterior":
            counts = counts or joint.calibrated
            self._flagger = PosteriorFlagger(joint, counts)
            self._steps.append(("census", Census(self._flagger, counts)))
        else:
            self._plan_cuts(joint, counts, removals)
        self._next_step()

    def _plan_cuts(self, joint: Joint, counts: Counts | None, removals: np.ndarray | None) -> None:
        method, close = self.selection.method, joint.close_rows
        self._flagger = CutFlagger(joint, close, SUSPECT, [], SCORES[self.selection.score])
        if method in PRUNING and joint.n_suspects:
            self._plan_pruning(joint, counts or joint.calibrated, removals)
        elif method == "confident_learning":
            self._flagger.marks |= OFF_DIAGONAL
        elif method in LOWEST:
            # There are no more errors than suspects, so no row that scores above every suspect is among the lowest.
            by_margin = method == "low_normalized_margin"
            rows = close if by_margin else LabelRows.up_to(joint.ceiling, self.n_classes, rivals=True)
            self._flagger = CutFlagger(joint, rows, 0, [], SCORES[self.selection.score])
            self._plan(
                "rows", rows, together(SCORES[method[4:]]), [joint.n_errors], 0.0, 0.5 if by_margin else joint.ceiling
            )
        if self.selection.top is not None:
            self._plan_limit([min(self.selection.top, joint.n_suspects)])

    def _plan_limit(self, quotas: Any) -> None:
        """Keeps the worst of the flags: one number of them, or one for each class."""
        grouping = by_class(self.n_classes) if len(quotas) > 1 else together(cuts.SELF_CONFIDENCE)
        self._plan("limit", FlaggedRows(self._flagger), grouping, quotas, 0.0, 1.5)

    def _plan_posterior(self, census: Census) -> None:
        spare = np.maximum(self._sizes - self.selection.min_examples_per_class, 0)
        if (census.class_candidates > spare).any():
            self._plan_limit(np.minimum(census.class_candidates, spare))
        count = int(census.n_errors * self.selection.frac_noise)
        self._plan_limit([count if self.selection.top is None else min(count, self.selection.top)])

    def _plan(
        self, step: str, gatherer: Gatherer, grouping: cuts.Grouping, quotas: Any, low: float, high: float
    ) -> None:
        search = CutSearch(gatherer, grouping, np.asarray(quotas), low, high, self.n_rows)
        self._steps.insert(0 if step == "deeper" else len(self._steps), (step, search))

    def _plan_pruning(self, joint: Joint, counts: Counts, removals: np.ndarray | None) -> None:
        sizes, keep = joint.class_sizes, int(self.selection.min_examples_per_class)
        fraction = float(self.selection.frac_noise)
        if removals is not None:
            removals = np.clip(removals, 0, np.maximum(sizes - keep, 0))
            counts = Counts(np.zeros_like(sizes), counts.labels, counts.columns, counts.cells).scaled(removals)
        if self.selection.method != "prune_by_class":
            quotas = counts.cell_quotas(sizes, keep, fraction) if removals is None else counts.cells
            grouping = by_cell(counts.labels, counts.columns, self.n_classes)
            self._plan("clear", joint.close_rows, grouping, quotas, -1.0, self._depths[0])
        if self.selection.method != "prune_by_noise_rate":
            quotas = counts.class_quotas(sizes, keep, fraction) if removals is None else removals
            rows = LabelRows.up_to(joint.ceiling, self.n_classes)
            self._plan("classes", rows, by_class(self.n_classes), quotas, 0.0, joint.ceiling)

    def _settings(self) -> tuple[Any, ...]:
        return repr(self.selection), self._flagger.close_rows.bars[8][: self.n_classes], *super()._settings()

    def _advance(self, search: CutSearch) -> None:
        search.advance()
        self._next_step()

    def _next_step(self) -> None:
        while self._steps and self._steps[0][1].done:
            self._conclude(*self._steps.pop(0))
        self.search = self._steps[0][1] if self._steps else None

    def _conclude(self, step: str, search: Any) -> None:
        if step == "census":
            return self._plan_posterior(search)
        flagger, found = self._flagger, search.cuts
        if step == "limit":
            flagger.limits.append(found[:-1])
        elif step == "deeper":
            flagger.rules[-1].append(Rule(search.gatherer, search.grouping, found))
        else:  # the candidates carry all that a cut by class or score looks at
            flagger.rules.append([Rule(flagger.candidates, search.grouping, found)])
        if step in ("clear", "deeper") and len(self._depths) > 1 and search.shortfalls.any():
            short = np.flatnonzero(search.shortfalls)
            needs, labels = search.shortfalls[short], search.grouping.starts.searchsorted(short, "right") - 1
            grouping = by_cell(labels, search.grouping.columns[short], self.n_classes)
            low, high = self._depths.pop(0), self._depths[0]
            rows = CellRows(grouping, needs, low, high, flagger.close_rows if high <= CLOSE else None)
            self._plan("deeper", rows, grouping, needs, low, high)

    def finish(self) -> Flagger:
        self._require(done=True)
        return self._flagger
