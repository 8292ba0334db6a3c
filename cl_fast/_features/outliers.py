"""Finds features whose spread comes from a few wild values, such as -999 for "missing", and limits those values."""

from typing import NamedTuple

import numpy as np

TYPICAL_QUANTILE = 0.9  # of the distances from the median. For a normal distribution that is 1.6 standard deviations
FEWEST_DISTANCES = 10  # that are not 0; fewer do not show what is typical of a sparse feature
WILD_SPREAD = 2  # typical distances; a root mean square above it comes from outliers
KEPT_RANGE = 2.5  # typical distances on each side of the median


class Limits(NamedTuple):
    """The range to which each of some features is clipped."""

    columns: np.ndarray = np.empty(0, np.int64)
    lowest: np.ndarray = np.empty(0)
    highest: np.ndarray = np.empty(0)

    def clip(self, rows: np.ndarray, centre: np.ndarray) -> None:
        """Clip rows from which `centre` has been taken off, in place. NaN and infinities stay as they are."""
        if not len(self.columns):
            return
        values = rows[:, self.columns]
        lowest = (self.lowest - centre[self.columns]).astype(rows.dtype)
        highest = (self.highest - centre[self.columns]).astype(rows.dtype)
        rows[:, self.columns] = np.clip(values, lowest, highest, out=values, where=np.isfinite(values))


def find_limits(rows: np.ndarray, centre: np.ndarray, means: np.ndarray, mean_squares: np.ndarray) -> Limits:
    """Return limits for the features that spread far more in all of the data than is typical of some random `rows`.

    The rows, the means and the mean squares are all about `centre`.
    """
    medians = np.median(rows, axis=0).astype(np.float64)
    distances = np.sort(abs(rows - medians), axis=0)
    counts = np.count_nonzero(distances, axis=0)
    places = len(rows) - 1 - (counts * (1 - TYPICAL_QUANTILE)).astype(np.int64)
    typical = distances[places, np.arange(len(medians))]
    with np.errstate(invalid="ignore"):  # a square can have overflowed
        squares_about_medians = mean_squares - 2 * means * medians + medians**2
        is_tame = squares_about_medians <= (WILD_SPREAD * typical) ** 2
    is_known = counts >= FEWEST_DISTANCES
    columns = np.flatnonzero(np.where(is_known, ~is_tame, ~np.isfinite(mean_squares)))
    middle = (centre + medians)[columns]
    reach = KEPT_RANGE * np.where(is_known, typical, 0)[columns]
    return Limits(columns, middle - reach, middle + reach)
