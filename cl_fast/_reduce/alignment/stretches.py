"""Refuses stretches of rows, and shards, whose labels belong to other rows."""

import math
from collections.abc import Sequence

import numpy as np

from ..._errors import listed
from ..._read.overview import Overview
from ..._read.parts import Shard
from ..joint import Joint
from .evidence import EVIDENCE, STRETCH_EVIDENCE, best_stretch, evidence_below, refusal
from .lags import find_shift
from .runs import RUN_ROWS, Agreement, RunSample, chance_of_match, predictions_of

SHORTEST_STRETCH = 5  # runs of the sample
MOST_STRETCHES = 4  # that a message names
FEWEST_CHANGES = 50  # of the label from one sampled row to the next, for a shift to show
LONGEST_SHIFT = 8  # rows, within a stretch
FEWEST_SUSPECTS = 10  # among the sampled rows of a stretch
FEWEST_OTHER_ROWS = 64  # of the sample, with which a stretch is compared
HIGHEST_CHANCE = 0.99  # of agreement; above it nearly all rows have one class, and no skill can show
SWAPPED_FIT = 3  # how many times better two shards must fit each other than themselves
LOWEST_RATE = 0.02  # of agreement; any that is lower counts as this
CONFIDENT_RATIO = 0.6  # of the share of all rows that are confident, which that of shuffled suspects must exceed


def check_stretches(joint: Joint, sample: RunSample, overview: Overview, can_be_sorted: bool) -> None:
    """Refuse stretches of rows whose agreement is at chance while that of the rest is not."""
    stretches = _poor_stretches(joint, sample)
    if not stretches:
        return
    is_poor = np.zeros(len(sample.rows), bool)
    for runs in stretches:
        is_poor[runs] = True
    rest = Agreement(sample.rows[~is_poor])
    # The first and the last run may be partly in order.
    found = [runs for runs in stretches if _is_misaligned(sample.rows[runs][1:-1], rest, joint, can_be_sorted)]
    if not found:
        return
    spans = [range(runs.start * sample.spacing, min(runs.stop * sample.spacing, sample.n_rows)) for runs in found]
    where = " and ".join(f"{span.start:,} to {span.stop - 1:,}" for span in spans)
    files = [shard.name for shard in overview.shards if any(_is_mostly_in(shard.rows, span) for span in spans)]
    in_files = f"that is in {listed(files, 6)}, " if files else ""
    unit = overview.task.unit
    raise refusal(
        f"In {unit}s {where}, roughly, {in_files}the labels agree with the probabilities no better than chance; "
        f"elsewhere {rest.rate:.0%} agree. Those {unit}s look misaligned: shifted, shuffled, or shards in "
        "another order. A batch that was labelled at random looks the same."
    )


def check_shift(sample: RunSample, overview: Overview) -> None:
    """Refuse rows that fit the predictions a few rows further on."""
    if sample.n_changes < FEWEST_CHANGES:
        return
    places = np.flatnonzero(sample.labels >= 0)
    # Counted without the rows that have no label, such as word pieces, and with a gap after each run.
    numbers = np.arange(len(places)) + places // RUN_ROWS
    if shift := find_shift(sample.labels.take(places), sample.predictions.take(places), numbers, np.not_equal):
        runs = places[shift.rows] // RUN_ROWS
        last = min((runs[-1] + 1) * sample.spacing, sample.n_rows) - 1
        unit = overview.task.unit
        raise refusal(
            f"In {unit}s {runs[0] * sample.spacing:,} to {last:,}, roughly, the labels {shift.describe(unit)}. They "
            f"look misaligned: shifted, as by {unit}s that only one input has. A model that lags looks the same."
        )


def _is_mostly_in(rows: range, span: range) -> bool:
    """Return whether over half of the rows lie in the span."""
    n_inside = min(rows.stop, span.stop) - max(rows.start, span.start)
    return 2 * n_inside > len(rows)


def check_shards(sample: RunSample, shards: Sequence[Shard]) -> None:
    """Refuse two shards that have changed places in data that is sorted by class, where no stretch looks shuffled."""
    if len(shards) < 3:
        return
    overall = 1 - int(sample.n_suspects.sum()) / max(int(sample.n_labelled.sum()), 1)
    poor = {}
    for shard in shards:
        runs = slice(-(-shard.rows.start // sample.spacing), shard.rows.stop // sample.spacing)  # wholly in it
        n_rows = int(sample.n_labelled[runs].sum())
        n_suspects = int(sample.n_suspects[runs].sum())
        if n_rows and evidence_below(n_rows - n_suspects, n_rows, overall / 2) > STRETCH_EVIDENCE:
            poor[shard.name] = runs
    if len(poor) != 2:
        return
    one, other = (Agreement(sample.rows[runs]) for runs in poor.values())
    crossed = min(chance_of_match(one.labels, other.predictions), chance_of_match(other.labels, one.predictions))
    if crossed > SWAPPED_FIT * max(one.rate, other.rate, LOWEST_RATE):
        raise refusal(f"The shards {listed(poor)} look misaligned: the labels of each fit the other's probabilities.")


def _poor_stretches(joint: Joint, sample: RunSample) -> list[slice]:
    """Return the stretches of runs whose agreement is nearer to chance than to that of all rows."""
    sizes = joint.class_sizes.astype(np.float64)
    n_rows = float(sizes.sum())
    chance = float(sizes @ sizes) / n_rows**2
    overall = 1 - joint.n_suspects / n_rows
    gains = sample.n_suspects - sample.n_labelled * (1 - (chance + overall) / 2)
    stretches: list[slice] = []
    while len(stretches) < MOST_STRETCHES and overall > chance and gains.max() > 0:
        runs = best_stretch(gains)
        if runs.stop - runs.start < SHORTEST_STRETCH:
            break
        stretches.append(runs)
        gains[runs] = -sample.n_rows  # so that no later stretch overlaps it
    return sorted(stretches, key=lambda runs: runs.start)


def _is_mixed(classes: np.ndarray, elsewhere: np.ndarray) -> bool:
    """Return whether the classes come in the shares that they have elsewhere, and in no order."""
    # The sums of the squared shares, without the matches of a row with itself.
    here = chance_of_match(classes, classes) - 1 / len(classes)
    there = chance_of_match(elsewhere, elsewhere) - 1 / len(elsewhere)
    squared_distance = here + there - 2 * chance_of_match(classes, elsewhere)
    error = math.sqrt(2 * max(here, there, 1 / len(classes))) * (1 / len(classes) + 1 / len(elsewhere))
    has_same_shares = squared_distance < 5 * error + there / 20
    repeats = float(np.mean(classes[1:] == classes[:-1]))
    is_unordered = repeats < here + 0.3 * (1 - here)
    return has_same_shares and is_unordered


def _best_shifted_rate(runs: np.ndarray) -> float:
    """Return the best agreement of the labels with the predictions a few rows before or after them."""
    labels = runs["label"]
    predictions = predictions_of(runs)
    rates = []
    for shift in range(1, LONGEST_SHIFT + 1):
        for later, earlier in ((labels, predictions), (predictions, labels)):
            agrees = (later[:, shift:] == earlier[:, :-shift]) & (later[:, shift:] >= 0)
            rates.append(float(np.mean(agrees)))
    return max(rates)


def _has_trend(values: np.ndarray) -> bool:
    """Return whether the median of either half of the values lies below nine tenths of the other half."""
    earlier, later = np.array_split(values, 2)
    return bool(np.median(earlier) < np.quantile(later, 0.1) or np.median(later) < np.quantile(earlier, 0.1))


def _is_misaligned(runs: np.ndarray, rest: Agreement, joint: Joint, can_be_sorted: bool) -> bool:
    """Return whether runs that agree poorly look shifted or shuffled, and not merely hard, wrong or sorted."""
    here = Agreement(runs)
    if len(here.suspects) < FEWEST_SUSPECTS or rest.n_rows < FEWEST_OTHER_ROWS or rest.chance > HIGHEST_CHANCE:
        return False
    skill = (rest.rate - rest.chance) / (1 - rest.chance)
    expected = here.chance + skill * (1 - here.chance)
    if evidence_below(here.n_agreeing, here.n_rows, expected) < STRETCH_EVIDENCE:
        return False
    mostly_restored = here.rate + 0.8 * (expected - here.rate)
    well_above_chance = here.chance + 0.3
    if _best_shifted_rate(runs) > max(mostly_restored, well_above_chance):
        return True
    error = math.sqrt(here.chance * (1 - here.chance) / here.n_rows)
    if here.rate > here.chance + (expected - here.chance) / 8 + 2 * error:  # some of the model's skill is left
        return False
    if evidence_below(here.n_agreeing, here.n_rows, here.chance) > EVIDENCE:  # all wrong, not shuffled
        return False
    return not can_be_sorted or _is_unsorted(here, rest, joint)


def _is_unsorted(here: Agreement, rest: Agreement, joint: Joint) -> bool:
    """Return whether sorting cannot be what has gathered the rows of a stretch that disagree.

    They could be sorted by label or by true class, by confidence, or by a score.
    """
    is_mixed = _is_mixed(here.labels, rest.labels) and _is_mixed(here.predictions, rest.predictions)
    least_confident = CONFIDENT_RATIO * joint.counted.given_sizes.sum() / joint.class_sizes.sum()
    is_confident = here.suspects["confident"].mean() > least_confident
    label_probs = here.suspects["label_prob"]
    rival_probs = here.suspects["rival_prob"]
    has_trend = any(map(_has_trend, (label_probs, rival_probs, label_probs - rival_probs)))
    return bool(is_mixed and is_confident and not has_trend)
