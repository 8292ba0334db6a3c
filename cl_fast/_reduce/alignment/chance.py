"""Refuses labels that, all rows together, agree with the model no better than chance."""

import math

import numpy as np

from ..._read.overview import Overview
from ..counts import Counts
from .evidence import EVIDENCE, evidence_below, refusal
from .runs import Agreement, RunSample

# A share of the way from chance to perfect agreement. 70% noise among ten classes leaves 0.22.
NEAR_CHANCE = 0.15
SURE = 0.9  # a probability
# Standard errors: within which agreement is at chance, and by which it must fall short to be below chance.
ERRORS_AT_CHANCE = 3
ERRORS_BELOW_CHANCE = 5
# The largest standard errors with which those two findings count.
LARGEST_ERROR_AT_CHANCE = 0.02
LARGEST_ERROR_BELOW_CHANCE = 0.1
MANY_ROWS = 3000
RARE_RATIO = 10  # a class is rare if the largest has over this many times its rows


def check_all_rows(
    counts: Counts, sample: RunSample | None, overview: Overview, near_chance: float = NEAR_CHANCE
) -> None:
    """Refuse agreement that is clearly below chance, or at chance on enough rows to show even a weak model."""
    if not _is_no_better_than_chance(counts, sample, overview, near_chance):
        return
    if overview.n_features:
        raise refusal(
            "A linear model of the features predicts the labels no better than chance. Either the features say "
            "nothing of them, or the rows are misaligned: shifted, shuffled, or shards in another order."
        )
    raise refusal(
        "The labels agree with the probabilities no better than chance, so the rows or the columns look "
        "misaligned: shifted, shuffled, shards in another order, or classes in other columns."
    )


def _is_no_better_than_chance(counts: Counts, sample: RunSample | None, overview: Overview, near_chance: float) -> bool:
    """Return whether the agreement is below chance, near it with a model that is sure, or at it with no skill shown."""
    excess, error = counts.excess_agreement()
    if excess < -ERRORS_BELOW_CHANCE * error and error < LARGEST_ERROR_BELOW_CHANCE:
        return True
    # Where neighbours are alike, shifted labels agree a little better than chance. A weak model would be unsure.
    if excess + ERRORS_AT_CHANCE * error < near_chance and sample is not None and _is_sure(sample):
        return True
    # A model of features that say nothing predicts only a few classes, which makes the error large.
    has_many_rows_of_features = overview.n_features > 0 and counts.given_sizes.sum() >= MANY_ROWS
    has_rows_enough = error < LARGEST_ERROR_AT_CHANCE or has_many_rows_of_features
    if excess < ERRORS_AT_CHANCE * error and has_rows_enough:
        return sample is None or not _shows_skill(counts, sample)
    return False


def _is_sure(sample: RunSample) -> bool:
    """Return whether the model is sure of most rows that it disagrees on, and not of one class for all of them."""
    suspects = sample.rows[sample.rows["suspect"]]
    rivals = suspects["rival"][suspects["rival_prob"] > SURE]
    return 2 * len(rivals) > len(suspects) and int(np.bincount(rivals).max()) < SURE * len(rivals)


def _shows_skill(counts: Counts, sample: RunSample) -> bool:
    """Return whether the model has skill that the joint as a whole hides.

    That is a good argmax where the thresholds rest on a few rows, or a rare class that it finds.
    """
    whole = Agreement(sample.rows)
    if evidence_below(len(whole.suspects), whole.n_rows, 1 - whole.chance) > EVIDENCE:
        return True
    sizes = counts.given_sizes
    chances = counts.true_sizes / counts.true_sizes.sum()
    rare = np.flatnonzero((counts.diagonal > 0) & (sizes < sizes.max() / RARE_RATIO))
    evidence = (evidence_below(sizes[at] - counts.diagonal[at], sizes[at], 1 - chances[at]) for at in rare)
    return any(each > 2 * EVIDENCE + math.log(len(rare)) for each in evidence)  # the more are tried, the more it takes
