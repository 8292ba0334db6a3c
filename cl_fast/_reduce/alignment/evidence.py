"""What the checks share: their refusal, and how they weigh evidence."""

import math
from collections.abc import Sequence

import numpy as np

from ..._errors import InputError

# Log-likelihood ratios. A stretch needs more, as it is the best of very many that were tried.
EVIDENCE = 5
STRETCH_EVIDENCE = 25
MOST_NAMED = 6  # classes, tags or images in a message


def refusal(finding: str) -> InputError:
    return InputError(f"{finding} If they are right as they are, pass check_alignment=False.")


def evidence_below(hits: float, trials: float, rate: float) -> float:
    """The log-likelihood ratio for a true rate below `rate`."""
    if hits >= trials * rate:
        return 0.0
    rate, misses = min(rate, 1 - 0.5 / trials), trials - hits
    return (hits and hits * math.log(hits / trials / rate)) + misses * math.log(misses / trials / (1 - rate))


def best_stretch(gains: np.ndarray) -> slice:
    """Return the shortest stretch with the largest sum. It is empty if no gain is positive."""
    totals = np.concatenate([[0], gains.cumsum()])
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return slice(stop - int(totals[stop::-1].argmin()), stop)


def first_few(findings: Sequence[str]) -> str:
    return ", ".join(findings if len(findings) <= MOST_NAMED else [*findings[:MOST_NAMED], "..."])
