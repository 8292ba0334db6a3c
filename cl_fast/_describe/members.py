"""Refuses a member of an ensemble that is misaligned. In the mean, the other members would hide that."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from .._errors import InputError, Option, listed
from .._read.blocks import InputReader
from .._read.description import Description

PLACES = 8
ROWS = 256  # at each place
MOST_VALUES = 1 << 21
CHANCE = 3  # standard errors; a member is refused below this, if another is above the next
SKILL = 12
ALIKE = 0.6  # a correlation between two members
ALIKE_IN_ONE_CLASS = 0.4
UNRELATED = 0.15
LONGEST_LAG = 8
FEWEST_ROWS = 8  # that a member puts in a class, for its column to be compared
MOST_COLUMNS = 64  # that are compared, the least alike


def _sampled_spans(members: Sequence[Description]) -> list[range]:
    """Short runs of rows, spread over the input as far as every reader can jump there."""
    n_rows = len(members[0].span)
    step = members[0].values.rows_together  # a span has all the tags of its rows
    last = max(n_rows // step - ROWS, 0)
    starts = {last * place // (PLACES - 1) * step for place in range(PLACES)}
    for column in (column for member in members for column in (member.values.column, member.labels)):
        moved = set()
        for start in starts:
            index = column.index_at(start)
            offsets, within = column.parts[index].decoding_offsets, start - column.borders[index]
            moved.add(start - within + max((each for each in offsets if each <= within), default=within))
        starts = moved
    size = step * min(ROWS * PLACES // len(starts), MOST_VALUES // members[0].n_classes // len(starts) + 1)
    borders = {border for member in members for border in member.values.column.borders} | starts
    return [range(at, min(at + size, *(each for each in borders if each > at))) for at in sorted(starts)]


class _Sample(NamedTuple):
    """A member's sampled rows. Those that have no label or no usable values are 0 in both matrices."""

    name: str
    labels: np.ndarray  # 1 in the column of each row's class, or of its tags
    probs: np.ndarray
    places: np.ndarray  # which span each row is from

    @classmethod
    def of(cls, member: Description, spans: Sequence[range]) -> _Sample:
        labels, probs = zip(*(_read(member, span) for span in spans), strict=True)
        places = np.repeat(np.arange(len(spans)), list(map(len, probs)))
        return cls(member.values.column.name, np.concatenate(labels), np.concatenate(probs), places)


def _read(member: Description, span: range) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels and the probabilities of some rows, as `_Sample` has them."""
    with closing(InputReader(member, n_threads=1)) as reader:
        rows = member.values.block_input(reader, span).dense_rows()
        probs = rows.probs.astype(np.float32)
    is_usable = rows.is_labelled & (abs(probs - 0.5) < 0.6).all(axis=1, keepdims=True)
    is_finite = np.isfinite(probs).all(axis=1, keepdims=True)
    if 2 * np.count_nonzero(is_usable) < np.count_nonzero(rows.is_labelled & is_finite):
        raise InputError(
            t"In the Ensemble, {member.values.column.name} has values from {np.nanmin(probs):g} to "
            t"{np.nanmax(probs):g}. The members must all be probabilities or, with {Option('logits', True)}, all "
            t"logits."
        )
    return rows.is_given & is_usable, np.where(is_usable, probs, 0)


def _skill(sample: _Sample) -> float:
    """By how many standard errors the labels' probabilities exceed those of the same labels shuffled."""
    is_used = sample.probs.any(axis=1)
    if not is_used.any():
        return 0.0
    labels = sample.labels[is_used] - sample.labels[is_used].mean(axis=0, dtype=np.float32)
    probs = sample.probs[is_used] - sample.probs[is_used].mean(axis=0)
    gains = np.einsum("ij,ij->i", labels, probs)
    by_chance = np.einsum("ij,ij->i", np.random.default_rng(0).permutation(labels), probs)
    return float(gains.sum() / np.sqrt(by_chance @ by_chance + 1e-12))


def _unit(values: np.ndarray, axis: int | None) -> np.ndarray:
    """Centre the columns, and scale each or all together so that a sum of products is a correlation."""
    centred = values - values.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=axis), 1e-9)


def _moved_columns(sample: _Sample, best: _Sample) -> list[int]:
    """Return the columns that are like another column of the best member, and unlike their own."""
    columns = np.flatnonzero(np.minimum(sample.probs.sum(axis=0), best.probs.sum(axis=0)) >= FEWEST_ROWS)
    mine = _unit(sample.probs[:, columns], axis=0)
    theirs = _unit(best.probs[:, columns], axis=0)
    own = np.einsum("ij,ij->j", mine, theirs)
    unlike = np.sort(own.argsort()[: min(np.count_nonzero(own < ALIKE / 2), MOST_COLUMNS)])
    is_moved = (mine[:, unlike].T @ theirs[:, unlike] > ALIKE).any(axis=1)
    return columns[unlike[is_moved]].tolist() if np.count_nonzero(is_moved) > 1 else []


def _unrelated_places(sample: _Sample, best: _Sample) -> list[int]:
    """Return the spans in which a member has nothing in common with the best one, if elsewhere it has much."""
    correlations = {}
    for place in np.unique(sample.places).tolist():
        rows = (sample.places == place) & sample.probs.any(axis=1) & best.probs.any(axis=1)
        if np.count_nonzero(rows) < ROWS // 2:
            continue
        mine = sample.probs[rows]
        theirs = best.probs[rows]
        if theirs.var(axis=0).sum() > best.probs.var(axis=0).sum() / 2:  # in sorted data, a span is all one class
            correlations[place] = float((_unit(mine, axis=None) * _unit(theirs, axis=None)).sum())
    if max(correlations.values(), default=0) < ALIKE:
        return []
    return [place for place, correlation in correlations.items() if correlation < UNRELATED]


def _shifted_places(sample: _Sample, best: _Sample) -> list[int]:
    """Return the spans in which a member is far more like the best one a few rows further on.

    That also shows in sorted data, where a span is all one class: two models find the same rows hard.
    """
    places = []
    for place in np.unique(sample.places).tolist():
        rows = sample.places == place
        if (
            np.count_nonzero(rows) < ROWS // 2
            or not (sample.probs[rows].any(axis=1) & best.probs[rows].any(axis=1)).all()
        ):
            continue
        # The steps from row to row, as a run of one class would make any near rows alike.
        mine = _unit(np.diff(sample.probs[rows], axis=0), axis=None)
        theirs = _unit(np.diff(best.probs[rows], axis=0), axis=None)
        if np.einsum("ij,ij", mine, theirs) < UNRELATED:
            pairs = ((mine, theirs), (theirs, mine))
            lagged = (np.einsum("ij,ij", a[lag:], b[:-lag]) for lag in range(1, LONGEST_LAG + 1) for a, b in pairs)
            if max(lagged) > ALIKE_IN_ONE_CLASS:
                places.append(place)
    return places if len(places) > 1 else []  # in one, two outliers can meet by chance


def _refusal(finding: str) -> InputError:
    return InputError(f"In the Ensemble, {finding} If they are right as they are, pass check_alignment=False.")


def require_aligned(members: Sequence[Description]) -> None:
    """Compare each member with the one that agrees best with the labels."""
    first = members[0]
    spans = _sampled_spans(members)
    samples = [_Sample.of(member, spans) for member in members]
    skills = list(map(_skill, samples))
    best = samples[int(np.argmax(skills))]
    are_rows_independent = not first.has_images  # a few runs of pixels show too little of an image
    for sample, skill in zip(samples, skills, strict=True):
        if sample is best:
            continue
        if are_rows_independent and skill < CHANCE and max(skills) > SKILL:
            raise _refusal(
                f"{sample.name} agrees with the labels no better than chance, while {best.name} does. Its rows or "
                "columns look misaligned."
            )
        if columns := _moved_columns(sample, best):
            names = listed(
                (first.schema.class_names[column] if first.schema.class_names else column for column in columns), 6
            )
            raise _refusal(
                f"the columns of {names} look misaligned: {sample.name} and {best.name} differ in their order."
            )
        if are_rows_independent and (places := _unrelated_places(sample, best) or _shifted_places(sample, best)):
            row = spans[places[0]].start // first.values.rows_together
            raise _refusal(
                f"{sample.name} has nothing in common with {best.name} around row {row:,}, but much with other rows. "
                "Its rows look misaligned."
            )
