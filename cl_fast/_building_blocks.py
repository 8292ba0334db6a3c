"""The steps of an audit as objects that users feed and merge themselves. docs/distributed.md shows how."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self, Unpack

import numpy as np

from . import _methods
from ._describe.inputs import describe
from ._digest.extracts import CloseRows
from ._engines.local import LocalEngine
from ._errors import InputError, require_choice, require_count
from ._map.flagger import Flagger
from ._methods.shared import MethodSettings
from ._options import CollisionName, Data, InputKeywords, MethodName, RankBy, split_keywords
from ._read.overview import Overview
from ._read.schema import Schema
from ._reduce.base import Keep, Reducer, Reduction, feed
from ._reduce.diagnosis import explaining_bad_rows
from ._reduce.joint import COLLISIONS, Joint, JointCounts
from ._reduce.thresholds import ThresholdSums, checked_percentile, checked_thresholds, find_percentiles
from ._tasks.classification import Classification


def _open(
    labels: Data, pred_probs: Data | None, n_classes: int, first_row: int, keywords: InputKeywords
) -> LocalEngine:
    require_count("first_row", first_row, 0)
    inputs, options = split_keywords(labels, pred_probs, {"n_classes": n_classes, **keywords})
    description = describe(Classification(), inputs, options, allow_empty=True)
    return LocalEngine(replace(description, first_row=int(first_row)), single_pass=True)


def _feed(batch: LocalEngine, reductions: Sequence[Reduction[object]]) -> None:
    with explaining_bad_rows(batch):
        for _ in batch.map(lambda block: feed([block], reductions)):  # no digest outlives its block
            pass


def _require_alike(one: object, other: object, settings: Callable[..., Sequence[object]]) -> None:
    if type(other) is not type(one) or not all(map(np.array_equal, settings(one), settings(other), strict=True)):  # type: ignore[arg-type]
        raise InputError(f"Cannot merge this {type(one).__name__} with a state of other classes, settings or round.")


class _Accumulator[Found]:
    """A step that sees every row once."""

    def __init__(self, blank: Callable[[], Reduction[Found]], n_classes: int, *settings: object) -> None:
        self._blank, self._state, self._settings = blank, blank(), (n_classes, *settings)
        self.n_classes, self.n_rows = n_classes, 0

    def update(
        self, labels: Data, pred_probs: Data | None = None, *, first_row: int = 0, **options: Unpack[InputKeywords]
    ) -> Self:
        """Adds a batch, in any form that `audit` takes. One that is refused leaves the state as it was."""
        batch, state = _open(labels, pred_probs, self.n_classes, first_row, options), self._blank()
        _feed(batch, [state])
        self._state.merge(state)
        self.n_rows += batch.overview.n_rows
        return self

    def merge(self, other: Self) -> Self:
        """Adds the rows that `other` has seen to this state, and returns it. Any order gives the same bits."""
        _require_alike(self, other, lambda each: each._settings)
        self._state.merge(other._state)
        self.n_rows += other.n_rows
        return self


class ThresholdAccumulator(_Accumulator):
    """The mean thresholds of `n_classes` classes."""

    def __init__(self, n_classes: int) -> None:
        require_count("n_classes", n_classes, 2)
        super().__init__(partial(ThresholdSums, int(n_classes)), int(n_classes))

    @property
    def class_sizes(self) -> np.ndarray:
        return self._state.finish().sizes

    def finish(self) -> np.ndarray:
        """The thresholds, as float64. Keep them with `numpy.save` to apply them to new data."""
        return self._state.finish().thresholds


class JointAccumulator(_Accumulator[Joint]):
    """Counts the confident joint for given thresholds, and checks every value on the way."""

    def __init__(self, thresholds: Sequence[float] | np.ndarray, collision: CollisionName = "argmax") -> None:
        require_choice("collision", collision, COLLISIONS)
        self.thresholds = checked_thresholds(thresholds)
        blank = partial(JointCounts, CloseRows(self.thresholds, COLLISIONS[collision]))
        super().__init__(blank, len(self.thresholds), self.thresholds, collision)

    def finish(self) -> Joint:
        """The joint, with `confident_joint` and `class_weights`."""
        return self._state.finish()


class _PassNeeded(Exception):
    """Its arguments are the blank reductions of a pass that the user has yet to feed."""


class _Replay:
    """Stands in for an engine: it answers each pass that the user has fed, and stops the caller at the next."""

    def __init__(self, overview: Overview, outcomes: list[list]) -> None:
        self.overview, self._outcomes = overview, iter(outcomes)

    def reduce[Found](self, *reductions: Reduction[Found]) -> list[Found]:
        if (outcomes := next(self._outcomes, None)) is None:
            raise _PassNeeded(*reductions)
        return outcomes


class _Rounds[Found]:
    """A step of several passes, which the user makes: while it is not `done`, feed it every row and call `next_round`.

    `step` is the same function that an engine runs. After each round it is run again from its start, on the outcomes
    so far, to learn which reductions come next. Unlike a paused function, that can be pickled.
    """

    def __init__(self, step: Callable[[Reducer], Found], n_rows: int, n_classes: int, *settings: object) -> None:
        self._step, self._settings, self.n_rows, self.n_classes = step, (n_rows, *settings), n_rows, n_classes
        self._outcomes: list[list] = []
        self._start_round()

    def _start_round(self) -> None:
        self._n_seen, self._is_numbered, self._is_spoilt = 0, True, False
        self._reductions: Sequence[Reduction[object]] = ()
        try:
            self._found = self._step(
                _Replay(Overview(Schema(Classification()), self.n_rows, self.n_classes), self._outcomes)
            )
        except _PassNeeded as needed:
            self._reductions = needed.args

    @property
    def done(self) -> bool:
        return not self._reductions

    def _require(self, done: bool) -> None:
        if self.done != done:
            state = "needs another round" if done else "is done"
            raise InputError(f"This {type(self).__name__} {state}. Loop `while not done`, then call finish().")

    def update(
        self,
        labels: Data,
        pred_probs: Data | None = None,
        *,
        first_row: int | None = None,
        **options: Unpack[InputKeywords],
    ) -> Self:
        """Adds a batch. Without `first_row` it follows the one before it, and this state cannot be merged."""
        self._require(done=False)
        batch = _open(labels, pred_probs, self.n_classes, self._n_seen if first_row is None else first_row, options)
        was_spoilt, self._is_spoilt = self._is_spoilt, True  # until the whole batch is in
        _feed(batch, self._reductions)
        self._n_seen += batch.overview.n_rows
        self._is_numbered, self._is_spoilt = self._is_numbered and first_row is not None, was_spoilt
        return self

    def merge(self, other: Self) -> Self:
        """Adds the rows that `other` has seen in this round to this state, and returns it."""
        _require_alike(self, other, lambda each: (len(each._outcomes), *each._settings))
        self._require(done=False)
        if not (self._is_numbered and other._is_numbered):
            raise InputError("To merge selection states, give each batch its first_row: ties go to the lower row.")
        for mine, theirs in zip(self._reductions, other._reductions, strict=True):
            mine.merge(theirs)
        self._n_seen, self._is_spoilt = self._n_seen + other._n_seen, self._is_spoilt or other._is_spoilt
        return self

    def next_round(self) -> None:
        self._require(done=False)
        if self._is_spoilt:
            raise InputError("A batch of this round was refused. Start again from the thresholds.")
        if self._n_seen != self.n_rows:
            raise InputError(
                f"This round saw {self._n_seen:,} rows, not {self.n_rows:,}. Each must see every row once."
            )
        self._outcomes = [*self._outcomes, [reduction.finish() for reduction in self._reductions]]
        self._start_round()


class PercentileThresholds(_Rounds[np.ndarray]):
    """Thresholds that equal `numpy.percentile` of each class's label probabilities. It works in rounds."""

    def __init__(self, counted: ThresholdAccumulator, percentile: float) -> None:
        sizes, percentile = counted.class_sizes, checked_percentile(percentile)
        step = partial(find_percentiles, sizes=sizes, percentile=percentile)
        super().__init__(step, counted.n_rows, counted.n_classes, sizes, percentile)

    def finish(self) -> np.ndarray:
        self._require(done=True)
        return self._found


class BatchFlagger:
    """Flags any batch by cuts that were found on the whole data set."""

    def __init__(self, flagger: Flagger, joint: Joint) -> None:
        self._flagger, self._close_rows, self._n_rows = flagger, joint.close_rows, joint.n_rows

    def flag(
        self,
        labels: Data,
        pred_probs: Data | None = None,
        *,
        first_row: int | None = None,
        **options: Unpack[InputKeywords],
    ) -> np.ndarray:
        """The mask of a batch, in any form that `audit` takes. `first_row` is its place in the whole data set."""
        batch = _open(labels, pred_probs, self._close_rows.n_classes, first_row or 0, options)
        if first_row is None and batch.overview.n_rows != self._n_rows:
            raise InputError("To flag a part of the data set, pass its first_row: ties go to the lower row.")
        with explaining_bad_rows(batch):
            batch.reduce(Keep(self._close_rows))  # checks the values
            return batch.mask(self._flagger)


class Selector(_Rounds[Flagger]):
    """Finds the cuts of a method over the whole data set, in rounds. The options are those of `audit`."""

    def __init__(
        self,
        joint: Joint,
        *,
        method: MethodName = "prune_by_noise_rate",
        frac_noise: float = 1.0,
        min_examples_per_class: int = 1,
        top: int | None = None,
        rank_by: RankBy | None = None,
    ) -> None:
        self._joint = joint
        selection = _methods.checked(MethodSettings(method, frac_noise, min_examples_per_class, top, rank_by))
        settings = repr(selection), joint.thresholds, joint.class_sizes, joint.counted.cells
        step = partial(_methods.select, joint=joint, selection=selection)
        super().__init__(step, joint.n_rows, len(joint.thresholds), *settings)

    def finish(self) -> BatchFlagger:
        self._require(done=True)
        return BatchFlagger(self._found, self._joint)
