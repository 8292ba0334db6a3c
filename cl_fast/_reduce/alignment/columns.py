"""Refuses probabilities whose columns are not the classes that they are taken for."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..._errors import Option
from ..joint import Joint
from .evidence import EVIDENCE, evidence_below, first_few, refusal

SWAPPED_AGREEMENT = 0.25  # classes that agree less are swapped; even 70% noise leaves more
SHORTEST_CHAIN = 4  # classes in a permutation that is not seen as a cycle
FEWEST_NEGATIVES = 30  # rows of class 0, for a column of scores to be checked
SCORE_SURPLUS = 0.2  # by which the mean of such scores must exceed the share of class 1


def check_columns(joint: Joint, names: Sequence[object] | None) -> None:
    """Refuse classes that are in each other's columns."""
    swapped = _swapped_classes(joint)
    if not swapped:
        return
    if names is None:
        names = range(len(joint.class_sizes))
    moves = [f"{names[label]!r} as {names[column]!r}" for label, column in swapped.items()]
    raise refusal(
        t"The columns look misaligned: the model predicts the rows labelled {first_few(moves)}. "
        t"Put the columns, or {Option('class_names')}, in the model's order. Sorted as text, 10 comes before 2."
    )


def _swapped_classes(joint: Joint) -> dict[int, int]:
    """Return the column that each class is in, for the classes that have changed places, in their order."""
    counts = joint.counted
    # With two classes the argmax shows a swap even if the model never finds the rare one.
    if len(counts.diagonal) == 2:
        n_rows = int(joint.class_sizes.sum())
        is_swapped = evidence_below(n_rows - joint.n_suspects, n_rows, SWAPPED_AGREEMENT) > EVIDENCE
        return {0: 1, 1: 0} if is_swapped else {}

    ahead = np.flatnonzero(counts.cells > 2 * counts.diagonal[counts.labels])
    if len(ahead) < 2:
        return {}
    ahead = ahead[counts.cells[ahead].argsort(kind="stable")]  # so each class's largest cell is last, and is kept
    cell_of = dict(zip(counts.labels[ahead].tolist(), ahead.tolist(), strict=True))
    moves = {label: int(counts.columns[cell]) for label, cell in cell_of.items()}

    def n_moved(labels: list[int]) -> int:
        return int(counts.cells[[cell_of[label] for label in labels]].sum())

    def is_clear(labels: list[int]) -> bool:
        n_stayed = int(counts.diagonal[labels].sum())
        return evidence_below(n_stayed, n_stayed + n_moved(labels), SWAPPED_AGREEMENT) > EVIDENCE

    # In a long permutation, one class that the model fails on breaks the cycle, and leaves a chain.
    label_moved_to = {column: label for label, column in moves.items() if column in moves}
    chain = list(label_moved_to.values())
    is_long = len(chain) >= max(np.count_nonzero(joint.class_sizes) / 2, SHORTEST_CHAIN)
    # Each of its classes goes to one column, where shuffled rows would be scattered.
    if is_long and 4 * n_moved(chain) > counts.given_sizes[chain].sum() and is_clear(chain):
        swapped = chain
    else:
        # Classes that the model merely fails on lose their rows to good ones. Swapped ones lose them to each other.
        swapped = [label for cycle in filter(is_clear, _cycles(moves)) for label in cycle]
    return {label: moves[label] for label in sorted(swapped)}


def _cycles(moves: dict[int, int]) -> Iterator[list[int]]:
    """Yield each list of classes in which every one moves to the next, and the last to the first."""
    unseen = dict(moves)
    for label in moves:
        path = []
        while label in unseen:
            path.append(label)
            label = unseen.pop(label)
        if label in path:
            yield path[path.index(label) :]


def check_binary_scores(joint: Joint) -> None:
    """Refuse one column of scores that is the model's confidence in its prediction, and not P(class 1)."""
    n_negatives, n_positives = joint.class_sizes.tolist()
    n_rows = n_negatives + n_positives
    mean_score = (n_negatives * (1 - joint.thresholds[0]) + n_positives * joint.thresholds[1]) / n_rows
    # Every negative row is a suspect and no positive one: the score hardly ever falls below a half.
    is_never_negative = abs(joint.n_suspects - n_negatives) <= n_negatives // 100
    if is_never_negative and n_negatives >= FEWEST_NEGATIVES and mean_score - n_positives / n_rows > SCORE_SURPLUS:
        raise refusal(
            t"The scores are above 0.5 for the rows of both classes, so they look like the model's confidence in "
            t"whichever class it predicted. Pass the probability of class 1, or the predictions as "
            t"{Option('top_classes')}."
        )
