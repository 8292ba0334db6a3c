"""Finds a stretch of images, or of rows of tags, whose labels belong to other predictions."""

import numpy as np

from .evidence import best_stretch
from .lags import Distance, find_shift

RUN_GROUPS = 16  # the sample has runs of so many groups
STANDARD_ERRORS = 6  # a stretch must fall short by so many, as it is the worst of very many that were tried
SHORTEST_STRETCH = 24  # in groups of the sample
NEIGHBOURHOOD = 32  # in groups of the sample
AS_UNEVEN = 0.8  # how much the own distance must vary from group to group, as a share of how the crossed one does
WEAKEST_MODEL = 0.15  # a model shows nothing unless it gains this share of what perfect predictions would
NEARLY_CHANCE = 0.7  # a prediction is poor at this share of the distance to the prediction of any group


def spread_runs(n_groups: int, wanted: int) -> np.ndarray:
    """Return the numbers of about `wanted` groups, in short runs that are spread evenly over all of them."""
    if wanted >= n_groups:
        return np.arange(n_groups)
    length = min(RUN_GROUPS, wanted)
    n_runs = wanted // length
    starts = np.arange(n_runs) * n_groups // n_runs
    return (starts[:, None] + np.arange(length)).reshape(-1)


def _partners(count: int, reach: int) -> np.ndarray:
    """Return for each of some groups another one, at random, that is at most about `reach` away."""
    order = (np.arange(count) // reach + np.random.default_rng(0).random(count)).argsort()
    partners = np.empty(count, np.int64)
    partners[order] = np.roll(order, 1)
    return partners


def _standard_error(values: np.ndarray) -> float:
    return float(values.std()) / len(values) ** 0.5


class _NeighbourTest:
    """Compares how near each group's labels are to its own predictions, and to those of a neighbour."""

    def __init__(self, labels: np.ndarray, predictions: np.ndarray, distance: Distance) -> None:
        self._labels = labels
        self._predictions = predictions
        self._distance = distance
        self._near = _partners(len(labels), NEIGHBOURHOOD)
        self._own = distance(labels, predictions)
        self._crossed = distance(labels, predictions[self._near])
        self._gains = self._crossed - self._own

    def stretch_at_chance(self) -> slice | None:
        """Return the groups, perhaps all, whose labels are no nearer to their own predictions than to a neighbour's."""
        stretch = best_stretch(self._gains.mean() / 2 - self._gains)
        other_gains = np.delete(self._gains, stretch)
        if len(other_gains) >= SHORTEST_STRETCH and other_gains.mean() > STANDARD_ERRORS * _standard_error(other_gains):
            if self._is_rest_sorted_by_score(stretch):
                return None
            expected_gain = float(other_gains.mean())
        else:
            # No sound groups to go by. Predictions that are any good gain about as much as they differ from each other.
            stretch = slice(0, len(self._gains))
            spreads = [self._distance(each, each[self._near]).mean() for each in (self._labels, self._predictions)]
            expected_gain = min(spreads) / 2
        if self._gains_nothing(stretch, expected_gain) and self._looks_shuffled(stretch, expected_gain):
            return stretch
        return None

    def _is_rest_sorted_by_score(self, stretch: slice) -> bool:
        """Return whether the groups outside a stretch are much nearer to their predictions at one end."""
        first, _, last = (third.mean() for third in np.array_split(np.delete(self._own, stretch), 3))
        return bool(max(first, last) > 2 * min(first, last) + 3 * _standard_error(self._own))

    def _gains_nothing(self, stretch: slice, expected_gain: float) -> bool:
        """Return whether a stretch clearly gains less than expected, and about nothing from end to end."""
        gains = self._gains[stretch]
        if len(gains) < SHORTEST_STRETCH:
            return False
        error = max(gains.std(), self._gains.std()) / len(gains) ** 0.5
        if gains.mean() > expected_gain - STANDARD_ERRORS * error:
            return False
        # Sorting by a score gives a stretch that is at chance as a whole, but is below it at one end.
        thirds = np.array_split(gains, 3)
        return not any(abs(third.mean()) > expected_gain / 8 + 3 * _standard_error(third) for third in thirds)

    def _looks_shuffled(self, stretch: slice, expected_gain: float) -> bool:
        """Return whether neither sorting nor a weak model explains why a stretch gains nothing."""
        labels = self._labels
        distance = self._distance
        far = _partners(len(labels), len(labels))
        own = self._own[stretch]
        # In sorted data a neighbour's prediction is as good as a group's own, but then both are good.
        is_poor = own.mean() > NEARLY_CHANCE * distance(labels, self._predictions[far])[stretch].mean()
        # Sorting gathers the groups that disagree too. But they are then alike, or each disagrees about as much.
        is_mixed = all(
            distance(each, each[self._near])[stretch].mean() > distance(each, each[far]).mean() / 2
            for each in (labels, self._predictions)
        )
        is_uneven = abs(np.diff(own)).mean() > AS_UNEVEN * abs(np.diff(self._crossed[stretch])).mean()
        has_skill = expected_gain > WEAKEST_MODEL * distance(labels, labels[far]).mean()
        return bool(is_poor and is_mixed and is_uneven and has_skill)


def describe_misaligned(
    labels: np.ndarray, predictions: np.ndarray, numbers: np.ndarray, distance: Distance, unit: str
) -> str | None:
    """Return a sentence on the groups that look misaligned, if any do. `numbers` are their places in the data set."""
    if shift := find_shift(labels, predictions, numbers, distance):
        stretch = numbers[shift.rows]
        finding = shift.describe(unit)
    elif len(labels) < SHORTEST_STRETCH:
        return None
    elif rows := _NeighbourTest(labels, predictions, distance).stretch_at_chance():
        stretch = numbers[rows]
        finding = "agree with the probabilities no better than chance"
    else:
        return None
    return f"In {unit}s {stretch[0]:,} to {stretch[-1]:,}, roughly, the labels {finding}."
