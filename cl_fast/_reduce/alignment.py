"""Refuses labels and probabilities that do not belong together. docs/inputs.md says what each check can see.

Wrong labels are what an audit is for, so each check looks for a pattern that label noise does not make.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from .._errors import InputError, listed
from .._read.description import Overview
from .._read.parts import Shard
from .counts import Counts
from .joint import Joint
from .sample import RunSample
from .tag_counts import TagCounts

# Log-likelihood ratios. A stretch needs more, as it is the best of very many that were tried.
EVIDENCE, STRETCH_EVIDENCE = 5, 25
SWAPPED_AGREEMENT = 0.25  # less than 70% noise leaves
SHORTEST_STRETCH = 5  # runs of the sample
MOST_STRETCHES = 4  # that a message names


def require_aligned(joint: Joint, sample: RunSample, overview: Overview, has_mean_thresholds: bool) -> None:
    """The checks that name a cause come before the one that cannot."""
    if not overview.n_features:  # a model of features has learnt its columns from the labels
        _check_columns(joint, overview.names)
    if overview.one_score and has_mean_thresholds:
        _check_binary_scores(joint)
    if overview.task != "segmentation":  # neighbouring pixels are wrong together
        _check_stretches(joint, sample, overview.shards)
        _check_shards(sample, overview.shards)
    _check_all_rows(joint.counted, sample, bool(overview.n_features))


def require_tags_aligned(joint: Joint) -> None:
    _check_all_rows(TagCounts.of(joint.counted), None, from_features=False)


def _refusal(finding: str) -> InputError:
    return InputError(f"{finding} If they are right as they are, pass check_alignment=False.")


def _evidence_below(hits: float, trials: float, rate: float) -> float:
    """The log-likelihood ratio for a true rate below `rate`."""
    if hits >= trials * rate:
        return 0.0
    rate, misses = min(rate, 1 - 0.5 / trials), trials - hits
    return (hits and hits * math.log(hits / trials / rate)) + misses * math.log(misses / trials / (1 - rate))


def _check_columns(joint: Joint, names: Sequence[object] | None) -> None:
    """Refuses classes that are in each other's columns."""
    if swapped := _swapped_classes(joint):
        name = (lambda index: index) if names is None else names.__getitem__
        moves = [f"{name(label)!r} as {name(column)!r}" for label, column in swapped[:6]]
        raise _refusal(
            f"The columns look misaligned: the model predicts the rows labelled {', '.join(moves)}"
            f"{', ...' * (len(swapped) > 6)}. Put the columns, or class_names, in the model's order. "
            "Sorted as text, 10 comes before 2."
        )


def _swapped_classes(joint: Joint) -> list[tuple[int, int]]:
    """Each class that has changed places, with the column that it is in."""
    counts, n_rows = joint.counted, int(joint.class_sizes.sum())
    # With two classes the argmax shows a swap even if the model never finds the rare one.
    if len(counts.diagonal) == 2:
        swapped = _evidence_below(n_rows - joint.n_suspects, n_rows, SWAPPED_AGREEMENT) > EVIDENCE
        return [(0, 1), (1, 0)] * swapped
    ahead = np.flatnonzero(counts.cells > 2 * counts.diagonal[counts.labels])
    if len(ahead) < 2:
        return []
    ahead = ahead[counts.cells[ahead].argsort(kind="stable")]
    cell_of = dict(zip(counts.labels[ahead].tolist(), ahead.tolist(), strict=True))  # the largest of each class
    moves = {label: int(counts.columns[cell]) for label, cell in cell_of.items()}

    def is_clear(labels: list[int]) -> bool:
        stayed = int(counts.diagonal[labels].sum())
        moved = int(counts.cells[[cell_of[label] for label in labels]].sum())
        return _evidence_below(stayed, stayed + moved, SWAPPED_AGREEMENT) > EVIDENCE

    # Classes that the model merely fails on lose their rows to good ones. Swapped classes lose them to each other.
    swapped_labels = [label for cycle in _cycles(moves) if is_clear(cycle) for label in cycle]
    # In a long permutation, one class that the model fails on breaks the cycle.
    chained = list({column: label for label, column in moves.items() if column in moves}.values())
    if len(chained) >= max(np.count_nonzero(joint.class_sizes) / 2, 4) and _hold_most(counts, chained, cell_of):
        swapped_labels = chained if is_clear(chained) else swapped_labels
    return [(label, moves[label]) for label in sorted(swapped_labels)]


def _hold_most(counts: Counts, labels: list[int], cell_of: dict[int, int]) -> bool:
    """Whether these classes each go to one column, and are not scattered as shuffled rows are."""
    return bool(4 * counts.cells[[cell_of[label] for label in labels]].sum() > counts.given_sizes[labels].sum())


def _cycles(moves: dict[int, int]) -> Iterator[list[int]]:
    unseen = dict(moves)
    for start in moves:
        path, at = [], start
        while at in unseen:
            path.append(at)
            at = unseen.pop(at)
        if at in path:
            yield path[path.index(at) :]


def _check_binary_scores(joint: Joint) -> None:
    """Refuses one column of scores that is the model's confidence in its prediction, and not P(class 1)."""
    negatives, positives = joint.class_sizes.tolist()
    mean_score = (negatives * (1 - joint.thresholds[0]) + positives * joint.thresholds[1]) / (negatives + positives)
    # Every negative row is a suspect and no positive one: the score hardly ever falls below a half.
    never_negative = abs(joint.n_suspects - negatives) <= negatives // 100
    if never_negative and negatives >= 30 and mean_score - positives / (negatives + positives) > 0.2:
        raise _refusal(
            "The scores are above 0.5 for the rows of both classes, so they look like the model's confidence in "
            "whichever class it predicted. Pass the probability of class 1, or the predictions as top_classes."
        )


def _check_all_rows(counts: Counts, sample: RunSample | None, from_features: bool) -> None:
    """Refuses agreement that is clearly below chance, or at chance on enough rows to show even a weak model."""
    excess, error = counts.excess_agreement()
    is_below_chance, is_at_chance = excess < -5 * error and error < 0.1, excess < 3 * error and error < 0.02
    if is_below_chance or (is_at_chance and not (sample and _shows_skill(counts, sample))):
        if from_features:
            raise _refusal(
                "A linear model of the features predicts the labels no better than chance. Either the features say "
                "nothing of them, or the rows are misaligned: shifted, shuffled, or shards in another order."
            )
        raise _refusal(
            "The labels agree with the probabilities no better than chance, so the rows or the columns look "
            "misaligned: shifted, shuffled, shards in another order, or classes in other columns."
        )


def _shows_skill(counts: Counts, sample: RunSample) -> bool:
    """What the joint as a whole can hide: a good argmax where thresholds rest on a few rows, or a good rare class."""
    whole = _Agreement(sample.rows)
    if _evidence_below(len(whole.suspects), whole.n_rows, 1 - whole.chance) > EVIDENCE:
        return True
    sizes, chances = counts.given_sizes, counts.true_sizes / counts.true_sizes.sum()
    rare = np.flatnonzero((counts.diagonal > 0) & (sizes < sizes.max() / 10))
    evidence = (_evidence_below(sizes[at] - counts.diagonal[at], sizes[at], 1 - chances[at]) for at in rare)
    return any(each > 2 * EVIDENCE + math.log(len(rare)) for each in evidence)


def _check_stretches(joint: Joint, sample: RunSample, shards: Sequence[Shard]) -> None:
    """Refuses stretches of rows whose agreement is at chance while that of the rest is not."""
    stretches = _poor_stretches(joint, sample)
    if not stretches:
        return
    is_poor = np.zeros(len(sample.rows), bool)
    for runs in stretches:
        is_poor[runs] = True
    rest = _Agreement(sample.rows[~is_poor])
    # The first and the last run may be partly in order.
    found = [runs for runs in stretches if _is_misaligned(sample.rows[runs][1:-1], rest, joint)]
    if not found:
        return
    spans = [range(runs.start * sample.spacing, min(runs.stop * sample.spacing, sample.n_rows)) for runs in found]
    where = " and ".join(f"{span.start:,} to {span.stop - 1:,}" for span in spans)
    files = [shard.name for shard in shards if any(_is_mostly_in(shard.rows, span) for span in spans)]
    raise _refusal(
        f"In rows {where}, roughly, {f'that is in {listed(files, 6)}, ' * bool(files)}the labels agree with the "
        f"probabilities no better than chance; elsewhere {rest.rate:.0%} agree. Those rows look misaligned: shifted, "
        "shuffled, or shards in another order."
    )


def _is_mostly_in(rows: range, span: range) -> bool:
    return 2 * (min(rows.stop, span.stop) - max(rows.start, span.start)) > len(rows)


def _check_shards(sample: RunSample, shards: Sequence[Shard]) -> None:
    """Refuses two shards that have changed places in data that is sorted by class, where no stretch looks shuffled."""
    if len(shards) < 3:
        return
    overall = 1 - int(sample.n_suspects.sum()) / max(int(sample.n_labelled.sum()), 1)
    poor = {}
    for shard in shards:
        runs = slice(-(-shard.rows.start // sample.spacing), shard.rows.stop // sample.spacing)
        n_rows = int(sample.n_labelled[runs].sum())
        n_suspects = int(sample.n_suspects[runs].sum())
        if n_rows and _evidence_below(n_rows - n_suspects, n_rows, overall / 2) > STRETCH_EVIDENCE:
            poor[shard.name] = runs
    if len(poor) != 2:
        return
    one, other = (_Agreement(sample.rows[runs]) for runs in poor.values())
    crossed = min(_matching(one.labels, other.predictions), _matching(other.labels, one.predictions))
    if crossed > 3 * max(one.rate, other.rate, 0.02):
        raise _refusal(f"The shards {listed(poor)} look misaligned: the labels of each fit the other's probabilities.")


def _poor_stretches(joint: Joint, sample: RunSample) -> list[slice]:
    """The stretches of runs whose agreement is nearer to chance than to that of the whole, by maximum subarray."""
    sizes = joint.class_sizes.astype(np.float64)
    n_rows = float(sizes.sum())
    chance, overall = float(sizes @ sizes) / n_rows**2, 1 - joint.n_suspects / n_rows
    gains = sample.n_suspects - sample.n_labelled * (1 - (chance + overall) / 2)
    stretches: list[slice] = []
    while len(stretches) < MOST_STRETCHES and overall > chance and gains.max() > 0:
        totals = np.concatenate([[0], gains.cumsum()])
        stop = int((totals - np.minimum.accumulate(totals)).argmax())
        start = stop - int(totals[stop::-1].argmin())
        if stop - start < SHORTEST_STRETCH:
            break
        stretches.append(slice(start, stop))
        gains[start:stop] = -sample.n_rows
    return sorted(stretches, key=lambda runs: runs.start)


class _Agreement:
    """How often the sampled rows agree with their labels, and how often they would if they were shuffled."""

    def __init__(self, runs: np.ndarray) -> None:
        rows = runs[runs["labelled"]]
        self.labels, self.predictions = rows["label"], np.where(rows["suspect"], rows["rival"], rows["label"])
        self.suspects = rows[rows["suspect"]]
        self.n_rows, self.n_agreeing = len(rows), len(rows) - len(self.suspects)
        self.rate = self.n_agreeing / max(self.n_rows, 1)
        self.chance = _matching(self.labels, self.predictions)


def _matching(classes: np.ndarray, others: np.ndarray) -> float:
    """The chance that one drawn from each is the same class."""
    ordered = np.sort(others)
    matches = ordered.searchsorted(classes, "right") - ordered.searchsorted(classes)
    return float(matches.sum()) / max(len(classes) * len(others), 1)


def _is_mixed(classes: np.ndarray, elsewhere: np.ndarray) -> bool:
    """Whether the classes come in the shares that they have elsewhere, and in no order."""
    here, there = (_matching(each, each) - 1 / len(each) for each in (classes, elsewhere))
    squared_distance = here + there - 2 * _matching(classes, elsewhere)
    error = math.sqrt(2 * max(here, there, 1 / len(classes))) * (1 / len(classes) + 1 / len(elsewhere))
    repeats = float(np.mean(classes[1:] == classes[:-1]))
    return squared_distance < 5 * error + there / 20 and repeats < here + 0.3 * (1 - here)


def _best_shifted_rate(runs: np.ndarray) -> float:
    """The best agreement of the labels with the predictions a few rows before or after them."""
    labels, predictions = runs["label"], np.where(runs["suspect"], runs["rival"], runs["label"])
    pairs = ((labels, predictions), (predictions, labels))
    return max(float(np.mean((a[:, by:] == b[:, :-by]) & (a[:, by:] >= 0))) for by in range(1, 9) for a, b in pairs)


def _has_trend(values: np.ndarray) -> bool:
    earlier, later = np.array_split(values, 2)
    return bool(np.median(earlier) < np.quantile(later, 0.1) or np.median(later) < np.quantile(earlier, 0.1))


def _is_misaligned(runs: np.ndarray, rest: _Agreement, joint: Joint) -> bool:
    here = _Agreement(runs)
    if len(here.suspects) < 10 or rest.n_rows < 64 or rest.chance > 0.99:
        return False
    skill = (rest.rate - rest.chance) / (1 - rest.chance)
    expected = here.chance + skill * (1 - here.chance)
    error = math.sqrt(here.chance * (1 - here.chance) / here.n_rows)
    if _evidence_below(here.n_agreeing, here.n_rows, expected) < STRETCH_EVIDENCE:
        return False
    if _best_shifted_rate(runs) > max(here.rate + 0.8 * (expected - here.rate), here.chance + 0.3):
        return True
    if here.rate > here.chance + (expected - here.chance) / 8 + 2 * error:
        return False
    if _evidence_below(here.n_agreeing, here.n_rows, here.chance) > EVIDENCE:  # all wrong, not shuffled
        return False
    # Sorting also gathers the rows that disagree: by label or by true class, by confidence, or by a score.
    is_mixed = _is_mixed(here.labels, rest.labels) and _is_mixed(here.predictions, rest.predictions)
    is_confident = here.suspects["confident"].mean() > 0.6 * joint.counted.given_sizes.sum() / joint.class_sizes.sum()
    label_probs, rival_probs = here.suspects["label_prob"], here.suspects["rival_prob"]
    is_sorted = any(map(_has_trend, (label_probs, rival_probs, label_probs - rival_probs)))
    return bool(is_mixed and is_confident and not is_sorted)
