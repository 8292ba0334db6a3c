"""What the verdicts on a stratified sample say of the whole data set. docs/review.md has the method."""

import math
from typing import NamedTuple

import numpy as np

N_DRAWS = 4000  # from the posterior of the errors in each stratum
PRIOR_ROWS = 1.5  # that are imagined among the flagged rows, and as many among the others


class Stratum(NamedTuple):
    """Rows with neighbouring scores."""

    size: int
    flagged: bool


class Interval(NamedTuple):
    """A share, with its 95% interval. It is NaN where there is nothing to be a share of."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return "unknown" if math.isnan(self.estimate) else f"{self.estimate:.1%} ({self.low:.1%} to {self.high:.1%})"


class Measurement(NamedTuple):
    error_rate: Interval  # of the audited rows, the share that is mislabelled
    precision: Interval  # of the flagged rows, the same
    recall: Interval  # of the mislabelled rows, the share that is flagged
    cut: float | None  # flagging the scores up to this would give the best F1; None if no label was wrong
    n_reviewed: int

    def __str__(self) -> str:
        lines = [
            f"Measured error rate: {self.error_rate}, from {self.n_reviewed:,} reviewed rows, with 95% intervals",
            f"Flags: precision {self.precision}, recall {self.recall}",
        ]
        return "\n".join(lines + ([] if self.cut is None else [f"Suggested cut: a score of {self.cut}"]))

    @property
    def plain(self) -> dict[str, object]:
        """As JSON holds it."""
        values: dict[str, object] = self._asdict()
        for name, value in values.items():
            if isinstance(value, Interval):
                values[name] = None if math.isnan(value.estimate) else value._asdict()
        return values


def _interval(found: float, total: float, found_draws: np.ndarray, total_draws: np.ndarray | float) -> Interval:
    if not total:
        return Interval(math.nan, math.nan, math.nan)
    estimate = float(found / total)
    low, high = np.quantile(found_draws / total_draws, [0.025, 0.975]).tolist()
    return Interval(estimate, min(low, estimate), max(high, estimate))


def _draw_errors(sizes: np.ndarray, judged: np.ndarray, wrong: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """Draws x strata: how many rows may be wrong. The prior is spent where a verdict stands for the most rows."""
    rng, weights = np.random.default_rng(0), sizes / judged
    prior = PRIOR_ROWS * weights / np.where(flagged, weights[flagged].sum(), weights[~flagged].sum())
    # In some draws they are wrong and in others right, so that the prior pushes neither end of an interval inward.
    imagined_wrong = prior * rng.beta(0.5, 0.5, (N_DRAWS, 1)).clip(1e-6, 1 - 1e-6)
    rates = rng.beta(wrong + imagined_wrong, judged - wrong + prior - imagined_wrong)
    return np.asarray(wrong + rng.binomial(sizes - judged, rates))


def _best_cut(scores: np.ndarray, is_wrong: np.ndarray, weights: np.ndarray) -> float | None:
    if not is_wrong.any():
        return None
    levels, places = np.unique(scores, return_inverse=True)
    flags, found = np.bincount(places, weights).cumsum(), np.bincount(places, weights * is_wrong).cumsum()
    best = int((found / (flags + found[-1])).argmax())
    last_in, first_out = float(levels[best]), float(levels[min(best + 1, len(levels) - 1)])
    short = (round((last_in + first_out) / 2, digits) for digits in range(2, 17))  # people will type it
    return next((cut for cut in short if last_in <= cut < first_out), last_in)


def measure(strata: list[Stratum], strata_of_rows: np.ndarray, scores: np.ndarray, is_wrong: np.ndarray) -> Measurement:
    """From the rows of the sample that have a verdict. Each stratum has one at least."""
    sizes, flagged = np.array([each.size for each in strata]), np.array([each.flagged for each in strata])
    judged, wrong = np.bincount(strata_of_rows), np.bincount(strata_of_rows, is_wrong)
    errors, draws = sizes * wrong / judged, _draw_errors(sizes, judged, wrong, flagged)
    found, found_draws, all_draws = errors[flagged].sum(), draws[:, flagged].sum(axis=1), draws.sum(axis=1)
    return Measurement(
        error_rate=_interval(errors.sum(), sizes.sum(), all_draws, sizes.sum()),
        precision=_interval(found, sizes[flagged].sum(), found_draws, sizes[flagged].sum()),
        recall=_interval(found, errors.sum(), found_draws, all_draws),
        cut=_best_cut(scores, is_wrong, (sizes / judged)[strata_of_rows]),
        n_reviewed=len(scores),
    )
