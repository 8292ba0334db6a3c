"""Finds a stretch of images, or of rows of tags, whose labels belong to other predictions."""

import numpy as np

from .evidence import best_stretch
from .lags import Distance, find_shift

RUN_GROUPS = 16
STANDARD_ERRORS = 6  # by which a stretch must fall short; it is the worst of very many that were tried
SHORTEST_STRETCH = 24  # groups of the sample
NEIGHBOURHOOD = 32  # likewise
AS_UNEVEN = 0.8  # from one group to the next, as the distance to a neighbour's prediction
WEAKEST_MODEL = 0.15  # as a share of what perfect predictions would gain; a weaker one shows nothing
NEARLY_CHANCE = 0.7  # of the distance to the prediction of any group


def spread_runs(n_groups: int, wanted: int) -> np.ndarray:
    """Return the numbers of about `wanted` groups, in short runs that are spread evenly over all of them."""
    if wanted >= n_groups:
        return np.arange(n_groups)
    length = min(RUN_GROUPS, wanted)
    n_runs = wanted // length
    return (np.arange(n_runs)[:, None] * n_groups // n_runs + np.arange(length)).reshape(-1)


def _partners(count: int, reach: int) -> np.ndarray:
    """Return for each of some groups another one, at random, that is at most about `reach` away."""
    order = (np.arange(count) // reach + np.random.default_rng(0).random(count)).argsort()
    partners = np.empty(count, np.int64)
    partners[order] = np.roll(order, 1)
    return partners


def _error(values: np.ndarray) -> float:
    """Return the standard error of the mean."""
    return float(values.std()) / len(values) ** 0.5


def _stretch_at_chance(labels: np.ndarray, predictions: np.ndarray, distance: Distance) -> slice | None:
    """Return the groups, perhaps all, whose labels are no nearer to their own predictions than to a neighbour's."""
    if len(labels) < SHORTEST_STRETCH:
        return None
    near = _partners(len(labels), NEIGHBOURHOOD)
    own = distance(labels, predictions)
    crossed = distance(labels, predictions[near])
    gains = crossed - own

    def is_at_chance(stretch: slice, expected_gain: float) -> bool:
        if len(gains[stretch]) < SHORTEST_STRETCH:
            return False
        error = max(gains[stretch].std(), gains.std()) / len(gains[stretch]) ** 0.5
        if gains[stretch].mean() > expected_gain - STANDARD_ERRORS * error:
            return False
        # Sorting by a score gives a stretch that is at chance as a whole, but is below it at one end.
        if any(
            abs(third.mean()) > expected_gain / 8 + 3 * _error(third) for third in np.array_split(gains[stretch], 3)
        ):
            return False
        far = _partners(len(labels), len(labels))
        label_spread = distance(labels, labels[far]).mean()
        # In sorted data a neighbour's prediction is as good as a group's own, but then both are good.
        is_poor = own[stretch].mean() > NEARLY_CHANCE * distance(labels, predictions[far])[stretch].mean()
        # Sorting gathers the groups that disagree too. But they are then alike, or each disagrees about as much.
        is_mixed = all(
            distance(each, each[near])[stretch].mean() > distance(each, each[far]).mean() / 2
            for each in (labels, predictions)
        )
        is_uneven = abs(np.diff(own[stretch])).mean() > AS_UNEVEN * abs(np.diff(crossed[stretch])).mean()
        return bool(is_poor and is_mixed and is_uneven and expected_gain > WEAKEST_MODEL * label_spread)

    stretch = best_stretch(gains.mean() / 2 - gains)
    rest = np.delete(gains, stretch)
    if len(rest) >= SHORTEST_STRETCH and rest.mean() > STANDARD_ERRORS * _error(rest):
        first, _, last = (third.mean() for third in np.array_split(np.delete(own, stretch), 3))
        is_sorted_by_score = max(first, last) > 2 * min(first, last) + 3 * _error(own)
        return stretch if not is_sorted_by_score and is_at_chance(stretch, float(rest.mean())) else None
    # With no sound groups to go by: predictions that are any good gain about as much as they differ from each other.
    spread = min(distance(each, each[near]).mean() for each in (labels, predictions))
    everything = slice(0, len(labels))
    return everything if is_at_chance(everything, spread / 2) else None


def describe_misaligned(
    labels: np.ndarray, predictions: np.ndarray, numbers: np.ndarray, distance: Distance, unit: str
) -> str | None:
    """Return a sentence on the groups that look misaligned, if any do. `numbers` are their places in the data set."""
    if shift := find_shift(labels, predictions, numbers, distance):
        stretch = numbers[shift.rows]
        finding = shift.describe(unit)
    elif rows := _stretch_at_chance(labels, predictions, distance):
        stretch = numbers[rows]
        finding = "agree with the probabilities no better than chance"
    else:
        return None
    return f"In {unit}s {stretch[0]:,} to {stretch[-1]:,}, roughly, the labels {finding}."
