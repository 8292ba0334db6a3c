"""The building blocks that see every row once: the mean thresholds, and the confident joint."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._digest.close_rows import CloseRows
from .._errors import require_choice, require_count
from .._options import CollisionName, Data, InputKeywords
from .._reduce.base import Reduction
from .._reduce.joint import COLLISIONS, Joint, JointCounts
from .._reduce.thresholds import ClassMeans, ThresholdSums, checked_thresholds
from .batches import Mergeable, feed_batch, open_batch


class _Accumulator[Found](Mergeable):
    """A step that sees every row once."""

    def __init__(self, blank: Callable[[], Reduction[Found]], n_classes: int, *settings: ArrayLike) -> None:
        self._blank = blank
        self._state = blank()
        self._settings = (n_classes, *settings)
        self.n_classes = n_classes
        self.n_rows = 0

    def update(
        self, labels: Data, pred_probs: Data | None = None, *, first_row: int = 0, **options: Unpack[InputKeywords]
    ) -> Self:
        """Add a batch of rows. One that is refused leaves the state as it was.

        Parameters
        ----------
        labels : array, table or path
            The batch's labels, in any form that `audit` takes, or a table that also holds the probabilities.
        pred_probs : array, table or path, optional
            The batch's out-of-sample probabilities, with a column for each class.
        first_row : int, default 0
            The batch's place in the whole data set, by which messages number its rows.
        **options
            How to read the batch, as for `audit`: `class_names`, `logits`, `ignore_label` and so on.

        Returns
        -------
        Self
            This state.

        Examples
        --------
        >>> sums = cl_fast.ThresholdAccumulator(2)
        >>> sums.update([0, 1], [[0.9, 0.1], [0.2, 0.8]]).update([1], [[0.4, 0.6]]).n_rows
        3
        """
        batch = open_batch(labels, pred_probs, self.n_classes, first_row, options)
        state = self._blank()
        feed_batch(batch, [state])
        self._state.merge(state)
        self.n_rows += batch.overview.n_rows
        return self

    def merge(self, other: Self) -> Self:
        """Add the rows that another state has seen. Any order of merging gives the same bits.

        Parameters
        ----------
        other : Self
            A state of the same type, with the same classes and settings.

        Returns
        -------
        Self
            This state.

        Examples
        --------
        >>> one = cl_fast.ThresholdAccumulator(2).update([0], [[0.75, 0.25]])
        >>> other = cl_fast.ThresholdAccumulator(2).update([1], [[0.5, 0.5]])
        >>> one.merge(other).finish()
        array([0.75, 0.5 ])
        """
        self._require_alike(other)
        self._state.merge(other._state)
        self.n_rows += other.n_rows
        return self


class ThresholdAccumulator(_Accumulator[ClassMeans]):
    """Finds each class's threshold, batch by batch: the mean probability that its rows give their label.

    Parameters
    ----------
    n_classes : int
        The number of classes, 2 or more.

    Attributes
    ----------
    n_classes : int
        As it was given.
    n_rows : int
        How many rows have been added.

    Examples
    --------
    >>> labels = np.array([0, 0, 0, 1, 1, 1])
    >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
    >>> sums = cl_fast.ThresholdAccumulator(n_classes=2)
    >>> for rows in (slice(0, 4), slice(4, 6)):
    ...     sums = sums.update(labels[rows], probs[rows])
    >>> sums.finish()
    array([0.6, 0.7])
    """

    def __init__(self, n_classes: int) -> None:
        require_count("n_classes", n_classes, 2)
        super().__init__(partial(ThresholdSums, int(n_classes)), int(n_classes))

    @property
    def class_sizes(self) -> np.ndarray:
        """How many of the rows so far have each label.

        Examples
        --------
        >>> sums = cl_fast.ThresholdAccumulator(2).update([0, 0, 1], [[1.0, 0.0], [0.5, 0.5], [0.5, 0.5]])
        >>> sums.class_sizes
        array([2, 1])
        """
        return self._state.finish().sizes

    def finish(self) -> np.ndarray:
        """Return the thresholds of the rows so far. Keep them with `numpy.save` to apply them to new data.

        Returns
        -------
        numpy.ndarray
            A float64 for each class. A class without rows has 2.0, which no probability reaches.

        Examples
        --------
        >>> sums = cl_fast.ThresholdAccumulator(2).update([0, 0, 1], [[1.0, 0.0], [0.5, 0.5], [0.5, 0.5]])
        >>> sums.finish()
        array([0.75, 0.5 ])
        """
        return self._state.finish().thresholds


class JointAccumulator(_Accumulator[Joint]):
    """Counts the confident joint for given thresholds, batch by batch, and checks every value on the way.

    Parameters
    ----------
    thresholds : sequence of float
        For each class, the probability from which a row is confidently in it.
    collision : {"argmax", "confident"}, default "argmax"
        Where a row is counted that is confident in several classes: in its likeliest class of all, or in the
        likeliest of those.

    Attributes
    ----------
    thresholds : numpy.ndarray
        The thresholds that are used, as float64.
    n_classes : int
        The number of thresholds.
    n_rows : int
        How many rows have been added.

    Examples
    --------
    >>> labels = np.array([0, 0, 0, 1, 1, 1])
    >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
    >>> thresholds = cl_fast.ThresholdAccumulator(2).update(labels, probs).finish()
    >>> cl_fast.JointAccumulator(thresholds).update(labels, probs).finish().confident_joint
    array([[2, 1],
           [0, 3]])
    """

    def __init__(self, thresholds: Sequence[float] | np.ndarray, collision: CollisionName = "argmax") -> None:
        require_choice("collision", collision, COLLISIONS)
        self.thresholds = checked_thresholds(thresholds)
        blank = partial(JointCounts, CloseRows(self.thresholds, COLLISIONS[collision]))
        super().__init__(blank, len(self.thresholds), self.thresholds, collision)

    def finish(self) -> Joint:
        """Return the joint of the rows so far.

        Returns
        -------
        Joint
            What `Selector` takes. Its `confident_joint` has the calibrated counts, indexed [given, true], and its
            `class_weights` a weight for each class.

        Examples
        --------
        >>> labels = np.array([0, 0, 0, 1, 1, 1])
        >>> probs = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])
        >>> joint = cl_fast.JointAccumulator([0.6, 0.7]).update(labels, probs).finish()
        >>> joint.confident_joint
        array([[2, 1],
               [0, 3]])
        """
        return self._state.finish()
