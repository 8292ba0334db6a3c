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
from .runs import RUN_ROWS, Agreement, RunSample, matching, predictions_of

SHORTEST_STRETCH = 5  # runs of the sample
FEWEST_CHANGES = 50
MOST_STRETCHES = 4  # that a message names


def check_stretches(joint: Joint, sample: RunSample, overview: Overview, can_be_sorted: bool) -> None:
    """Refuses stretches of rows whose agreement is at chance while that of the rest is not."""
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
    if sample.n_changes < FEWEST_CHANGES:  # a shift shows only where the label changes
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
    return 2 * (min(rows.stop, span.stop) - max(rows.start, span.start)) > len(rows)


def check_shards(sample: RunSample, shards: Sequence[Shard]) -> None:
    """Refuses two shards that have changed places in data that is sorted by class, where no stretch looks shuffled."""
    if len(shards) < 3:
        return
    overall = 1 - int(sample.n_suspects.sum()) / max(int(sample.n_labelled.sum()), 1)
    poor = {}
    for shard in shards:
        runs = slice(-(-shard.rows.start // sample.spacing), shard.rows.stop // sample.spacing)
        n_rows = int(sample.n_labelled[runs].sum())
        n_suspects = int(sample.n_suspects[runs].sum())
        if n_rows and evidence_below(n_rows - n_suspects, n_rows, overall / 2) > STRETCH_EVIDENCE:
            poor[shard.name] = runs
    if len(poor) != 2:
        return
    one, other = (Agreement(sample.rows[runs]) for runs in poor.values())
    crossed = min(matching(one.labels, other.predictions), matching(other.labels, one.predictions))
    if crossed > 3 * max(one.rate, other.rate, 0.02):
        raise refusal(f"The shards {listed(poor)} look misaligned: the labels of each fit the other's probabilities.")


def _poor_stretches(joint: Joint, sample: RunSample) -> list[slice]:
    """The stretches of runs whose agreement is nearer to chance than to that of the whole, by maximum subarray."""
    sizes = joint.class_sizes.astype(np.float64)
    n_rows = float(sizes.sum())
    chance, overall = float(sizes @ sizes) / n_rows**2, 1 - joint.n_suspects / n_rows
    gains = sample.n_suspects - sample.n_labelled * (1 - (chance + overall) / 2)
    stretches: list[slice] = []
    while len(stretches) < MOST_STRETCHES and overall > chance and gains.max() > 0:
        runs = best_stretch(gains)
        if runs.stop - runs.start < SHORTEST_STRETCH:
            break
        stretches.append(runs)
        gains[runs] = -sample.n_rows
    return sorted(stretches, key=lambda runs: runs.start)


def _is_mixed(classes: np.ndarray, elsewhere: np.ndarray) -> bool:
    """Whether the classes come in the shares that they have elsewhere, and in no order."""
    here, there = (matching(each, each) - 1 / len(each) for each in (classes, elsewhere))
    squared_distance = here + there - 2 * matching(classes, elsewhere)
    error = math.sqrt(2 * max(here, there, 1 / len(classes))) * (1 / len(classes) + 1 / len(elsewhere))
    repeats = float(np.mean(classes[1:] == classes[:-1]))
    return squared_distance < 5 * error + there / 20 and repeats < here + 0.3 * (1 - here)


def _best_shifted_rate(runs: np.ndarray) -> float:
    """The best agreement of the labels with the predictions a few rows before or after them."""
    labels = runs["label"]
    predictions = predictions_of(runs)
    pairs = ((labels, predictions), (predictions, labels))
    return max(float(np.mean((a[:, by:] == b[:, :-by]) & (a[:, by:] >= 0))) for by in range(1, 9) for a, b in pairs)


def _has_trend(values: np.ndarray) -> bool:
    earlier, later = np.array_split(values, 2)
    return bool(np.median(earlier) < np.quantile(later, 0.1) or np.median(later) < np.quantile(earlier, 0.1))


def _is_misaligned(runs: np.ndarray, rest: Agreement, joint: Joint, can_be_sorted: bool) -> bool:
    here = Agreement(runs)
    if len(here.suspects) < 10 or rest.n_rows < 64 or rest.chance > 0.99:
        return False
    skill = (rest.rate - rest.chance) / (1 - rest.chance)
    expected = here.chance + skill * (1 - here.chance)
    error = math.sqrt(here.chance * (1 - here.chance) / here.n_rows)
    if evidence_below(here.n_agreeing, here.n_rows, expected) < STRETCH_EVIDENCE:
        return False
    if _best_shifted_rate(runs) > max(here.rate + 0.8 * (expected - here.rate), here.chance + 0.3):
        return True
    if here.rate > here.chance + (expected - here.chance) / 8 + 2 * error:
        return False
    if evidence_below(here.n_agreeing, here.n_rows, here.chance) > EVIDENCE:  # all wrong, not shuffled
        return False
    if not can_be_sorted:
        return True
    # Sorting also gathers the rows that disagree: by label or by true class, by confidence, or by a score.
    is_mixed = _is_mixed(here.labels, rest.labels) and _is_mixed(here.predictions, rest.predictions)
    is_confident = here.suspects["confident"].mean() > 0.6 * joint.counted.given_sizes.sum() / joint.class_sizes.sum()
    label_probs, rival_probs = here.suspects["label_prob"], here.suspects["rival_prob"]
    is_sorted = any(map(_has_trend, (label_probs, rival_probs, label_probs - rival_probs)))
    return bool(is_mixed and is_confident and not is_sorted)
