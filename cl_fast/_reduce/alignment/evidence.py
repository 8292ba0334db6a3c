"""What the checks share: their refusal, and how they weigh evidence."""

import math
from collections.abc import Sequence

import numpy as np

from ..._errors import InputError, Message, Option

# Log-likelihood ratios. A stretch needs more, as it is the best of very many that were tried.
EVIDENCE = 5
STRETCH_EVIDENCE = 25
MOST_NAMED = 6  # classes, tags or images in a message


def refusal(finding: Message) -> InputError:
    """Return the error for what a check has found, with the way to switch the checks off."""
    return InputError(t"{finding} If they are right as they are, pass {Option('check_alignment', False)}.")


def evidence_below(hits: float, trials: float, rate: float) -> float:
    """Return the log-likelihood ratio for a true rate of hits that is below `rate`."""
    if hits >= trials * rate:
        return 0.0
    rate = min(rate, 1 - 0.5 / trials)  # at a rate of 1, a single miss would be infinite evidence
    misses = trials - hits
    evidence = misses * math.log(misses / trials / (1 - rate))
    if hits:
        evidence += hits * math.log(hits / trials / rate)
    return evidence


def best_stretch(gains: np.ndarray) -> slice:
    """Return the shortest stretch with the largest sum. It is empty if no gain is positive."""
    totals = np.concatenate([[0], gains.cumsum()])
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    length = int(totals[stop::-1].argmin())
    return slice(stop - length, stop)


def first_few(findings: Sequence[str]) -> str:
    """Return as many findings as a message names, with commas between."""
    if len(findings) > MOST_NAMED:
        findings = [*findings[:MOST_NAMED], "..."]
    return ", ".join(findings)
