"""Refuses labels that, all rows together, agree with the model no better than chance."""

import math

import numpy as np

from ..._read.overview import Overview
from ..counts import Counts
from .evidence import EVIDENCE, evidence_below, refusal
from .runs import Agreement, RunSample

# A share of the way from chance to perfect agreement. 70% noise among ten classes leaves 0.22.
NEAR_CHANCE = 0.15
MANY_ROWS = 3000
SURE = 0.9  # a probability


def check_all_rows(
    counts: Counts, sample: RunSample | None, overview: Overview, near_chance: float = NEAR_CHANCE
) -> None:
    """Refuses agreement that is clearly below chance, or at chance on enough rows to show even a weak model."""
    excess, error = counts.excess_agreement()
    is_below_chance = excess < -5 * error and error < 0.1
    # A model of features that say nothing predicts only a few classes, which makes the error large.
    has_rows_enough = error < 0.02 or (overview.n_features > 0 and counts.given_sizes.sum() >= MANY_ROWS)
    is_at_chance = excess < 3 * error and has_rows_enough
    # Where neighbours are alike, shifted labels agree a little better than chance. A weak model would be unsure.
    is_sure_and_wrong = excess + 3 * error < near_chance and sample is not None and _is_sure(sample)
    if is_below_chance or is_sure_and_wrong or (is_at_chance and not (sample and _shows_skill(counts, sample))):
        if overview.n_features:
            raise refusal(
                "A linear model of the features predicts the labels no better than chance. Either the features say "
                "nothing of them, or the rows are misaligned: shifted, shuffled, or shards in another order."
            )
        raise refusal(
            "The labels agree with the probabilities no better than chance, so the rows or the columns look "
            "misaligned: shifted, shuffled, shards in another order, or classes in other columns."
        )


def _is_sure(sample: RunSample) -> bool:
    """Whether the model is sure of most rows that it disagrees on, and not of one class for all of them."""
    suspects = sample.rows[sample.rows["suspect"]]
    rivals = suspects["rival"][suspects["rival_prob"] > SURE]
    return 2 * len(rivals) > len(suspects) and int(np.bincount(rivals).max()) < SURE * len(rivals)


def _shows_skill(counts: Counts, sample: RunSample) -> bool:
    """What the joint as a whole can hide: a good argmax where thresholds rest on a few rows, or a good rare class."""
    whole = Agreement(sample.rows)
    if evidence_below(len(whole.suspects), whole.n_rows, 1 - whole.chance) > EVIDENCE:
        return True
    sizes, chances = counts.given_sizes, counts.true_sizes / counts.true_sizes.sum()
    rare = np.flatnonzero((counts.diagonal > 0) & (sizes < sizes.max() / 10))
    evidence = (evidence_below(sizes[at] - counts.diagonal[at], sizes[at], 1 - chances[at]) for at in rare)
    return any(each > 2 * EVIDENCE + math.log(len(rare)) for each in evidence)
