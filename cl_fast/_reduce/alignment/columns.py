"""Refuses probabilities whose columns are not the classes that they are taken for."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..counts import Counts
from ..joint import Joint
from .evidence import EVIDENCE, evidence_below, first_few, refusal

SWAPPED_AGREEMENT = 0.25  # less than 70% noise leaves


def check_columns(joint: Joint, names: Sequence[object] | None) -> None:
    """Refuses classes that are in each other's columns."""
    if swapped := _swapped_classes(joint):
        name = (lambda index: index) if names is None else names.__getitem__
        moves = [f"{name(label)!r} as {name(column)!r}" for label, column in swapped]
        raise refusal(
            f"The columns look misaligned: the model predicts the rows labelled {first_few(moves)}. "
            "Put the columns, or class_names, in the model's order. Sorted as text, 10 comes before 2."
        )


def _swapped_classes(joint: Joint) -> list[tuple[int, int]]:
    """Each class that has changed places, with the column that it is in."""
    counts, n_rows = joint.counted, int(joint.class_sizes.sum())
    # With two classes the argmax shows a swap even if the model never finds the rare one.
    if len(counts.diagonal) == 2:
        swapped = evidence_below(n_rows - joint.n_suspects, n_rows, SWAPPED_AGREEMENT) > EVIDENCE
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
        return evidence_below(stayed, stayed + moved, SWAPPED_AGREEMENT) > EVIDENCE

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


def check_binary_scores(joint: Joint) -> None:
    """Refuses one column of scores that is the model's confidence in its prediction, and not P(class 1)."""
    negatives, positives = joint.class_sizes.tolist()
    mean_score = (negatives * (1 - joint.thresholds[0]) + positives * joint.thresholds[1]) / (negatives + positives)
    # Every negative row is a suspect and no positive one: the score hardly ever falls below a half.
    never_negative = abs(joint.n_suspects - negatives) <= negatives // 100
    if never_negative and negatives >= 30 and mean_score - positives / (negatives + positives) > 0.2:
        raise refusal(
            "The scores are above 0.5 for the rows of both classes, so they look like the model's confidence in "
            "whichever class it predicted. Pass the probability of class 1, or the predictions as top_classes."
        )
