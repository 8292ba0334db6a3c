"""Refuses a member of an ensemble that is misaligned. In the mean, the other members would hide that."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from .._errors import InputError
from .._read import matrices
from .._read.blocks import InputReader
from .._read.description import Description

PLACES, ROWS, MOST_VALUES = 8, 256, 1 << 21
CHANCE, SKILL = 3, 12  # standard errors: a member is refused below the first, if another is above the second


def _sampled_spans(members: Sequence[Description]) -> list[range]:
    """Short runs of rows, spread over the input as far as every reader can jump there."""
    n_rows = len(members[0].span)
    starts = {n_rows * place // PLACES for place in range(PLACES)}
    for column in (column for member in members for column in (member.probs, member.labels)):
        moved = set()
        for start in starts:
            index = column.index_at(start)
            offsets, within = column.parts[index].decoding_offsets, start - column.borders[index]
            moved.add(start - within + max((each for each in offsets if each <= within), default=within))
        starts = moved
    size = min(ROWS * PLACES // len(starts), MOST_VALUES // members[0].n_classes // len(starts) + 1)
    borders = {border for member in members for border in member.probs.borders} | starts
    return [range(at, min(at + size, *(each for each in borders if each > at))) for at in sorted(starts)]


def _skill(member: Description, spans: Sequence[range]) -> float:
    """By how many standard errors the labels' probabilities exceed those of the same labels shuffled."""
    all_labels, all_probs = [], []
    for span in spans:
        with closing(InputReader(member, n_threads=1)) as reader:
            all_labels.append(reader.codes(span).classes.astype(np.int64))
            piece = matrices.filled(reader.columns["probs"].read(span))
            matrix = matrices.dense(piece, member.probs.name, member.logits, n_threads=1)
            values = matrices.values_of(matrices.rows_of(all_labels[-1], matrix, member.n_classes))
            all_probs.append(values.reshape(len(span), -1).astype(np.float64))
    labels, probs = np.concatenate(all_labels), np.concatenate(all_probs)
    usable = (labels >= 0) & (labels < member.n_classes) & (abs(probs) < 2).all(axis=1)
    labels, probs = labels[usable], probs[usable]
    if not len(labels):
        return 0.0
    shares = np.bincount(labels, minlength=member.n_classes) / len(labels)
    probs -= probs.mean(axis=0)
    probs -= (probs @ shares)[:, None]
    return float(probs[np.arange(len(labels)), labels].sum() / np.sqrt((probs**2 @ shares).sum() + 1e-12))


def require_aligned(members: Sequence[Description]) -> None:
    spans = _sampled_spans(members)
    skills = [_skill(member, spans) for member in members]
    if min(skills) < CHANCE and max(skills) > SKILL:
        worst, best = (members[skills.index(pick(skills))].probs.name for pick in (min, max))
        raise InputError(
            f"In the Ensemble, {worst} agrees with the labels no better than chance, while {best} does. Its rows or "
            "columns look misaligned. If they are right as they are, pass check_alignment=False."
        )
