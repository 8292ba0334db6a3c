"""What the verdicts on a stratified sample say of the whole data set. docs/review.md has the method."""

import math
from typing import NamedTuple

import numpy as np

N_DRAWS = 4000  # samples from the posterior of the errors in each stratum
PRIOR_ROWS = 1.5  # the prior's weight, as rows that are imagined among the flagged ones, and as many among the others
INTERVAL_QUANTILES = (0.025, 0.975)


class Stratum(NamedTuple):
    """Rows with neighbouring scores, which are all flagged or all not."""

    size: int
    flagged: bool


class Interval(NamedTuple):
    """A share, with its 95% interval. All three values are NaN where there is nothing to be a share of.

    Attributes
    ----------
    estimate : float
        The share, from 0 to 1.
    low, high : float
        The ends of the interval, which always includes the estimate.
    """

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        if math.isnan(self.estimate):
            return "unknown"
        return f"{self.estimate:.1%} ({self.low:.1%} to {self.high:.1%})"


class Measurement(NamedTuple):
    """What the verdicts on the spot check say of all the audited rows.

    Attributes
    ----------
    error_rate : Interval
        The share of the audited rows that is mislabelled. Both "relabel" and "drop" count as wrong.
    precision : Interval
        The share of the flagged rows that is mislabelled.
    recall : Interval
        The share of the mislabelled rows that is flagged.
    cut : float or None
        The score up to which flagging would give the best F1, to pass as `max_score`. None if no label was wrong.
    n_reviewed : int
        The number of reviewed rows that the measurement rests on.
    """

    error_rate: Interval
    precision: Interval
    recall: Interval
    cut: float | None
    n_reviewed: int

    def __str__(self) -> str:
        lines = [
            f"Measured error rate: {self.error_rate}, from {self.n_reviewed:,} reviewed rows, with 95% intervals",
            f"Flags: precision {self.precision}, recall {self.recall}",
        ]
        if self.cut is not None:
            lines.append(f"Suggested cut: a score of {self.cut}")
        return "\n".join(lines)

    @property
    def plain(self) -> dict[str, object]:
        """The attributes as values for JSON. An unknown interval is None."""
        values: dict[str, object] = self._asdict()
        for name, value in values.items():
            if isinstance(value, Interval):
                values[name] = None if math.isnan(value.estimate) else value._asdict()
        return values


def _interval(part: float, total: float, part_draws: np.ndarray, total_draws: np.ndarray | float) -> Interval:
    """Return the share that a part is of a total, with the interval that draws of the two give."""
    if not total:
        return Interval(math.nan, math.nan, math.nan)
    estimate = float(part / total)
    low, high = np.quantile(part_draws / total_draws, INTERVAL_QUANTILES).tolist()
    return Interval(estimate, min(low, estimate), max(high, estimate))


def _draw_errors(sizes: np.ndarray, n_judged: np.ndarray, n_wrong: np.ndarray, is_flagged: np.ndarray) -> np.ndarray:
    """Return draws from the posterior of the number of wrong rows, with a column for each stratum."""
    rng = np.random.default_rng(0)
    # The prior is spent where a verdict stands for the most rows.
    weights = sizes / n_judged
    prior = PRIOR_ROWS * weights / np.where(is_flagged, weights[is_flagged].sum(), weights[~is_flagged].sum())
    # Its rows are wrong in some draws and right in others, so that it pushes neither end of an interval inward.
    imagined_wrong = prior * rng.beta(0.5, 0.5, (N_DRAWS, 1)).clip(1e-6, 1 - 1e-6)
    rates = rng.beta(n_wrong + imagined_wrong, n_judged - n_wrong + prior - imagined_wrong)
    return np.asarray(n_wrong + rng.binomial(sizes - n_judged, rates))


def _short_number_between(low: float, high: float) -> float:
    """Return a number from `low` to below `high` that has few digits, as people will type it, or else `low`."""
    for n_digits in range(2, 17):
        number = round((low + high) / 2, n_digits)
        if low <= number < high:
            return number
    return low


def _best_cut(scores: np.ndarray, is_wrong: np.ndarray, weights: np.ndarray) -> float | None:
    """Return the score up to which flagging gives the best F1, where each row stands for `weights` rows."""
    if not is_wrong.any():
        return None
    distinct, places = np.unique(scores, return_inverse=True)
    n_flagged = np.bincount(places, weights).cumsum()
    n_found = np.bincount(places, weights * is_wrong).cumsum()
    half_f1 = n_found / (n_flagged + n_found[-1])
    last_flagged = int(half_f1.argmax())
    first_unflagged = min(last_flagged + 1, len(distinct) - 1)
    return _short_number_between(float(distinct[last_flagged]), float(distinct[first_unflagged]))


def measure(strata: list[Stratum], strata_of_rows: np.ndarray, scores: np.ndarray, is_wrong: np.ndarray) -> Measurement:
    """Estimate the rates from the rows of the sample that have a verdict. Each stratum must have one at least."""
    sizes = np.array([stratum.size for stratum in strata])
    is_flagged = np.array([stratum.flagged for stratum in strata])
    n_judged = np.bincount(strata_of_rows)
    n_wrong = np.bincount(strata_of_rows, is_wrong)
    errors = sizes * n_wrong / n_judged
    draws = _draw_errors(sizes, n_judged, n_wrong, is_flagged)

    n_flagged = sizes[is_flagged].sum()
    n_found = errors[is_flagged].sum()
    found_draws = draws[:, is_flagged].sum(axis=1)
    error_draws = draws.sum(axis=1)
    return Measurement(
        error_rate=_interval(errors.sum(), sizes.sum(), error_draws, sizes.sum()),
        precision=_interval(n_found, n_flagged, found_draws, n_flagged),
        recall=_interval(n_found, errors.sum(), found_draws, error_draws),
        cut=_best_cut(scores, is_wrong, weights=(sizes / n_judged)[strata_of_rows]),
        n_reviewed=len(scores),
    )
