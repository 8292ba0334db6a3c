"""The building blocks that see the rows in several rounds: percentile thresholds, and the cuts of a method."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import _methods
from .._errors import InputError
from .._map.flagger import Flagger
from .._methods.shared import MethodSettings
from .._options import Data, InputKeywords, MethodName, RankBy
from .._read.overview import Overview
from .._read.schema import Schema
from .._reduce.base import Keep, Reducer, Reduction
from .._reduce.diagnosis import explaining_bad_rows
from .._reduce.joint import Joint
from .._reduce.thresholds import checked_percentile, find_percentiles
from .._tasks.classification import Classification
from .accumulators import ThresholdAccumulator
from .batches import Mergeable, feed_batch, open_batch


class _PassNeeded(Exception):
    """Stops a step at a pass that the user has yet to feed. Its arguments are that pass's blank reductions."""


class _Replay:
    """Stands in for an engine: it answers each pass that the user has fed, and stops the caller at the next."""

    def __init__(self, overview: Overview, outcomes: list[list]) -> None:
        self.overview = overview
        self._outcomes = iter(outcomes)

    def reduce[Found](self, *reductions: Reduction[Found]) -> list[Found]:
        outcomes = next(self._outcomes, None)
        if outcomes is None:
            raise _PassNeeded(*reductions)
        return outcomes


class _Rounds[Found](Mergeable):
    """A step of several passes, which the user makes: while it is not `done`, feed it every row and call `next_round`.

    `step` is the same function that an engine runs. After each round it is run again from its start, on the outcomes
    so far, to learn which reductions come next. Unlike a paused function, that can be pickled.
    """

    def __init__(self, step: Callable[[Reducer], Found], n_rows: int, n_classes: int, *settings: ArrayLike) -> None:
        self._step = step
        self._settings = (n_rows, *settings)
        self.n_rows = n_rows
        self.n_classes = n_classes
        self._outcomes: list[list] = []  # of each round's reductions
        self._start_round()

    def _start_round(self) -> None:
        """Run the step until it ends, or asks for a pass that has not been fed."""
        self._round = len(self._outcomes)
        self._n_seen = 0
        self._is_numbered = True  # whether each batch has come with its `first_row`
        self._is_spoilt = False  # whether a batch was refused after some of its rows may have been added
        self._reductions: Sequence[Reduction[object]] = ()
        overview = Overview(Schema(Classification()), self.n_rows, self.n_classes)
        try:
            self._found = self._step(_Replay(overview, self._outcomes))
        except _PassNeeded as needed:
            self._reductions = needed.args

    @property
    def done(self) -> bool:
        """Whether no more rounds are needed, so that `finish` can be called.

        Examples
        --------
        >>> labels = np.array([0, 0, 0, 1, 1, 1])
        >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
        >>> joint = cl_fast.JointAccumulator([0.6, 0.7]).update(labels, probs).finish()
        >>> cl_fast.Selector(joint).done
        False
        """
        return not self._reductions

    def _require(self, done: bool) -> None:
        """Refuse a call that comes too early or too late."""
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
        """Add a batch of rows to this round. If its rows are refused, the round cannot be ended.

        Parameters
        ----------
        labels : array, table or path
            The batch's labels, in any form that `audit` takes, or a table that also holds the probabilities.
        pred_probs : array, table or path, optional
            The batch's out-of-sample probabilities, with a column for each class.
        first_row : int, optional
            The batch's place in the whole data set, which breaks ties. Without it the batch follows the one before
            it, and this state cannot be merged.
        **options
            How to read the batch, as for `audit`: `class_names`, `logits`, `ignore_label` and so on.

        Returns
        -------
        Self
            This state.

        Examples
        --------
        >>> labels = np.array([0, 0, 0, 1, 1, 1])
        >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
        >>> joint = cl_fast.JointAccumulator([0.6, 0.7]).update(labels, probs).finish()
        >>> selector = cl_fast.Selector(joint)
        >>> selector.update(labels[:4], probs[:4]).update(labels[4:], probs[4:]).next_round()
        >>> selector.done
        True
        """
        self._require(done=False)
        start = self._n_seen if first_row is None else first_row
        batch = open_batch(labels, pred_probs, self.n_classes, start, options)
        was_spoilt = self._is_spoilt
        self._is_spoilt = True  # until the whole batch is in
        feed_batch(batch, self._reductions)
        self._is_spoilt = was_spoilt
        self._n_seen += batch.overview.n_rows
        self._is_numbered &= first_row is not None
        return self

    def merge(self, other: Self) -> Self:
        """Add the rows that another state has seen in this round. Any order of merging gives the same bits.

        Parameters
        ----------
        other : Self
            A state of the same type, settings and round. Every batch of both must have had its `first_row`.

        Returns
        -------
        Self
            This state.

        Examples
        --------
        >>> labels = np.array([0, 0, 0, 1, 1, 1])
        >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
        >>> joint = cl_fast.JointAccumulator([0.6, 0.7]).update(labels, probs).finish()
        >>> one = cl_fast.Selector(joint).update(labels[:4], probs[:4], first_row=0)
        >>> other = cl_fast.Selector(joint).update(labels[4:], probs[4:], first_row=4)
        >>> one.merge(other).next_round()
        >>> one.done
        True
        """
        self._require_alike(other)
        self._require(done=False)
        if not (self._is_numbered and other._is_numbered):
            raise InputError("To merge selection states, give each batch its first_row: ties go to the lower row.")
        for mine, theirs in zip(self._reductions, other._reductions, strict=True):
            mine.merge(theirs)
        self._n_seen += other._n_seen
        self._is_spoilt |= other._is_spoilt
        return self

    def next_round(self) -> None:
        """End a round that has seen every row once, and start another if one is needed.

        Examples
        --------
        >>> labels = np.array([0, 0, 0, 1, 1, 1])
        >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
        >>> joint = cl_fast.JointAccumulator([0.6, 0.7]).update(labels, probs).finish()
        >>> selector = cl_fast.Selector(joint)
        >>> while not selector.done:
        ...     selector.update(labels, probs).next_round()
        >>> selector.done
        True
        """
        self._require(done=False)
        if self._is_spoilt:
            raise InputError("A batch of this round was refused. Start again from the thresholds.")
        if self._n_seen != self.n_rows:
            raise InputError(
                f"This round saw {self._n_seen:,} rows, not {self.n_rows:,}. Each must see every row once."
            )
        outcomes = [reduction.finish() for reduction in self._reductions]
        self._outcomes = [*self._outcomes, outcomes]
        self._start_round()


class PercentileThresholds(_Rounds[np.ndarray]):
    """Finds thresholds that equal `numpy.percentile` of each class's label probabilities, batch by batch.

    It works in rounds: while it is not `done`, give it every row once and call `next_round`.

    Parameters
    ----------
    counted : ThresholdAccumulator
        One that has seen every row, and so knows the size of each class.
    percentile : float
        From 0 to 100.

    Examples
    --------
    >>> labels = np.array([0, 0, 0, 1, 1, 1])
    >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
    >>> medians = cl_fast.PercentileThresholds(cl_fast.ThresholdAccumulator(2).update(labels, probs), 50)
    >>> while not medians.done:
    ...     medians.update(labels, probs).next_round()
    >>> medians.finish()
    array([0.8, 0.7])
    """

    def __init__(self, counted: ThresholdAccumulator, percentile: float) -> None:
        sizes = counted.class_sizes
        percentile = checked_percentile(percentile)
        step = partial(find_percentiles, sizes=sizes, percentile=percentile)
        super().__init__(step, counted.n_rows, counted.n_classes, sizes, percentile)

    def finish(self) -> np.ndarray:
        """Return the thresholds, once the rounds are `done`.

        Returns
        -------
        numpy.ndarray
            A float64 for each class. A class without rows has 2.0, which no probability reaches.

        Examples
        --------
        >>> labels = np.array([0, 0, 0, 1, 1, 1])
        >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
        >>> highest = cl_fast.PercentileThresholds(cl_fast.ThresholdAccumulator(2).update(labels, probs), 100)
        >>> while not highest.done:
        ...     highest.update(labels, probs).next_round()
        >>> highest.finish()
        array([0.9, 0.8])
        """
        self._require(done=True)
        return self._found


class BatchFlagger:
    """Flags any batch by cuts that were found on the whole data set. Get one from `Selector.finish`.

    Examples
    --------
    >>> labels = np.array([0, 0, 0, 1, 1, 1])
    >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
    >>> joint = cl_fast.JointAccumulator([0.6, 0.7]).update(labels, probs).finish()
    >>> selector = cl_fast.Selector(joint)
    >>> while not selector.done:
    ...     selector.update(labels, probs).next_round()
    >>> selector.finish().flag(labels, probs)
    array([False, False,  True, False, False, False])
    """

    def __init__(self, flagger: Flagger, joint: Joint) -> None:
        self._flagger = flagger
        self._close_rows = joint.close_rows
        self._n_rows = joint.n_rows

    def flag(
        self,
        labels: Data,
        pred_probs: Data | None = None,
        *,
        first_row: int | None = None,
        **options: Unpack[InputKeywords],
    ) -> np.ndarray:
        """Return which rows of a batch are probably mislabelled.

        Parameters
        ----------
        labels : array, table or path
            The batch's labels, in any form that `audit` takes, or a table that also holds the probabilities.
        pred_probs : array, table or path, optional
            The batch's out-of-sample probabilities, with a column for each class.
        first_row : int, optional
            The batch's place in the whole data set, which breaks ties. It is needed unless the batch is all of it.
        **options
            How to read the batch, as for `audit`: `class_names`, `logits`, `ignore_label` and so on.

        Returns
        -------
        numpy.ndarray
            A bool for each row, which is true if the row is flagged.

        Examples
        --------
        >>> labels = np.array([0, 0, 0, 1, 1, 1])
        >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
        >>> joint = cl_fast.JointAccumulator([0.6, 0.7]).update(labels, probs).finish()
        >>> selector = cl_fast.Selector(joint)
        >>> while not selector.done:
        ...     selector.update(labels, probs).next_round()
        >>> selector.finish().flag(labels[2:4], probs[2:4], first_row=2)
        array([ True, False])
        """
        batch = open_batch(labels, pred_probs, self._close_rows.n_classes, first_row or 0, options)
        if first_row is None and batch.overview.n_rows != self._n_rows:
            raise InputError("To flag a part of the data set, pass its first_row: ties go to the lower row.")
        with explaining_bad_rows(batch):
            batch.reduce(Keep(self._close_rows))  # checks the values
            return batch.mask(self._flagger)


class Selector(_Rounds[Flagger]):
    """Finds the cuts of a method over the whole data set, batch by batch.

    It works in rounds: while it is not `done`, give it every row once and call `next_round`.

    Parameters
    ----------
    joint : Joint
        From a `JointAccumulator` that has seen every row.
    method : str, default "prune_by_noise_rate"
        How to choose the rows to flag. `audit` describes this and the other options.
    frac_noise : float, default 1.0
        The share of the estimated errors to flag, in (0, 1].
    min_examples_per_class : int, default 1
        How many rows each class must keep.
    top : int, optional
        Flag no more than this many rows, the worst.
    rank_by : str, optional
        The score that says which rows are the worst. The default is the method's own.

    Examples
    --------
    >>> labels = np.array([0, 0, 0, 1, 1, 1])
    >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
    >>> joint = cl_fast.JointAccumulator([0.6, 0.7]).update(labels, probs).finish()
    >>> selector = cl_fast.Selector(joint)
    >>> while not selector.done:
    ...     selector.update(labels, probs).next_round()
    >>> np.flatnonzero(selector.finish().flag(labels, probs))
    array([2])
    """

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
        settings = _methods.checked(MethodSettings(method, frac_noise, min_examples_per_class, top, rank_by))
        step = partial(_methods.select, joint=joint, settings=settings)
        must_match = (repr(settings), joint.thresholds, joint.class_sizes, joint.counted.cells)
        super().__init__(step, joint.n_rows, len(joint.thresholds), *must_match)

    def finish(self) -> BatchFlagger:
        """Return what flags rows by the cuts, once the rounds are `done`.

        Returns
        -------
        BatchFlagger
            Its `flag` gives the mask of any batch. It can be pickled.

        Examples
        --------
        >>> labels = np.array([0, 0, 0, 1, 1, 1])
        >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
        >>> joint = cl_fast.JointAccumulator([0.6, 0.7]).update(labels, probs).finish()
        >>> selector = cl_fast.Selector(joint)
        >>> while not selector.done:
        ...     selector.update(labels, probs).next_round()
        >>> flagger = selector.finish()
        >>> flagger.flag(labels[:3], probs[:3], first_row=0)
        array([False, False,  True])
        """
        self._require(done=True)
        return BatchFlagger(self._found, self._joint)
