"""Refuses a member of an ensemble that is misaligned. In the mean, the other members would hide that."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from .._errors import InputError, Option, listed
from .._read.blocks import InputReader
from .._read.description import Description
from .._read.parts import Column

N_SPANS = 8  # runs of rows that are sampled
SPAN_ROWS = 256
FEWEST_SPAN_ROWS = SPAN_ROWS // 2  # for a span to be judged
MOST_VALUES = 1 << 21  # in a member's sample

# In standard errors above chance. A member is refused below the first, if another is above the second.
NO_SKILL = 3
CLEAR_SKILL = 12

# Correlations between two members.
ALIKE = 0.6
ALIKE_IN_ONE_CLASS = 0.4
UNRELATED = 0.15

LONGEST_LAG = 8  # rows by which a member is shifted to compare it
FEWEST_CLASS_ROWS = 8  # that a member puts in a class, for its column to be compared
MOST_COLUMNS = 64  # that are compared, the least alike


def _reachable_row(column: Column, row: int) -> int:
    """Return the last row up to this one that a reader of the column can jump to."""
    index = column.index_at(row)
    part_start = column.borders[index]
    starts = (part_start + offset for offset in column.parts[index].decoding_offsets)
    return max((start for start in starts if start <= row), default=row)


def _sampled_spans(members: Sequence[Description]) -> list[range]:
    """Return short runs of rows, spread over the input as far as every reader can jump there."""
    first = members[0]
    step = first.values.rows_together  # a span has all the tags of its rows
    last_start = max(len(first.span) // step - SPAN_ROWS, 0)
    starts = {last_start * index // (N_SPANS - 1) * step for index in range(N_SPANS)}
    borders: set[int] = set()
    for member in members:
        borders.update(member.values.column.borders)
        for column in (member.values.column, member.labels):
            starts = {_reachable_row(column, start) for start in starts}
    borders |= starts
    size = step * min(SPAN_ROWS * N_SPANS // len(starts), MOST_VALUES // first.n_classes // len(starts) + 1)
    spans = []
    for start in sorted(starts):
        next_border = min(border for border in borders if border > start)
        spans.append(range(start, min(start + size, next_border)))
    return spans


class _MemberSample(NamedTuple):
    """A member's sampled rows. Those that have no label or no usable values are 0 in both matrices."""

    name: str
    labels: np.ndarray  # 1 in the column of each row's class, or of its tags
    probs: np.ndarray
    span_numbers: np.ndarray  # which span each row is from

    @classmethod
    def of(cls, member: Description, spans: Sequence[range]) -> _MemberSample:
        labels, probs = zip(*(_read(member, span) for span in spans), strict=True)
        span_numbers = np.repeat(np.arange(len(spans)), list(map(len, probs)))
        return cls(member.values.column.name, np.concatenate(labels), np.concatenate(probs), span_numbers)

    @property
    def is_used(self) -> np.ndarray:
        """Whether each row has a label and usable values."""
        return self.probs.any(axis=1)


def _read(member: Description, span: range) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels and the probabilities of some rows, as `_MemberSample` has them."""
    with closing(InputReader(member, n_threads=1)) as reader:
        rows = member.values.block_input(reader, span).dense_rows()
        probs = rows.probs.astype(np.float32)
    are_probabilities = (abs(probs - 0.5) < 0.6).all(axis=1, keepdims=True)  # in [0, 1], give or take 0.1
    is_usable = rows.is_labelled & are_probabilities
    is_finite = np.isfinite(probs).all(axis=1, keepdims=True)
    if 2 * np.count_nonzero(is_usable) < np.count_nonzero(rows.is_labelled & is_finite):
        raise InputError(
            t"In the Ensemble, {member.values.column.name} has values from {np.nanmin(probs):g} to "
            t"{np.nanmax(probs):g}. The members must all be probabilities or, with {Option('logits', True)}, all "
            t"logits."
        )
    return rows.is_given & is_usable, np.where(is_usable, probs, 0)


def _skill(sample: _MemberSample) -> float:
    """Return by how many standard errors the labels' probabilities exceed those of the same labels shuffled."""
    is_used = sample.is_used
    if not is_used.any():
        return 0.0
    labels = sample.labels[is_used] - sample.labels[is_used].mean(axis=0, dtype=np.float32)
    probs = sample.probs[is_used] - sample.probs[is_used].mean(axis=0)
    gains = np.einsum("ij,ij->i", labels, probs)
    by_chance = np.einsum("ij,ij->i", np.random.default_rng(0).permutation(labels), probs)
    return float(gains.sum() / np.sqrt(by_chance @ by_chance + 1e-12))


def _standardised(values: np.ndarray, axis: int | None) -> np.ndarray:
    """Centre the columns, and scale each or all together so that a sum of products is a correlation."""
    centred = values - values.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=axis), 1e-9)


def _moved_columns(sample: _MemberSample, best: _MemberSample) -> list[int]:
    """Return the columns that are like another column of the best member, and unlike their own."""
    columns = np.flatnonzero(np.minimum(sample.probs.sum(axis=0), best.probs.sum(axis=0)) >= FEWEST_CLASS_ROWS)
    mine = _standardised(sample.probs[:, columns], axis=0)
    theirs = _standardised(best.probs[:, columns], axis=0)
    correlations = np.einsum("ij,ij->j", mine, theirs)
    n_unlike = min(np.count_nonzero(correlations < ALIKE / 2), MOST_COLUMNS)
    unlike = np.sort(correlations.argsort()[:n_unlike])
    is_moved = (mine[:, unlike].T @ theirs[:, unlike] > ALIKE).any(axis=1)
    moved = columns[unlike[is_moved]].tolist()
    return moved if len(moved) > 1 else []  # one column cannot move alone


def _unrelated_spans(sample: _MemberSample, best: _MemberSample) -> list[int]:
    """Return the spans in which a member has nothing in common with the best one, if elsewhere it has much."""
    is_used = sample.is_used & best.is_used
    correlations = {}
    for number in np.unique(sample.span_numbers).tolist():
        rows = (sample.span_numbers == number) & is_used
        if np.count_nonzero(rows) < FEWEST_SPAN_ROWS:
            continue
        mine = sample.probs[rows]
        theirs = best.probs[rows]
        if theirs.var(axis=0).sum() > best.probs.var(axis=0).sum() / 2:  # in sorted data, a span is all one class
            correlations[number] = float((_standardised(mine, axis=None) * _standardised(theirs, axis=None)).sum())
    if max(correlations.values(), default=0) < ALIKE:
        return []
    return [number for number, correlation in correlations.items() if correlation < UNRELATED]


def _is_shifted(mine: np.ndarray, theirs: np.ndarray) -> bool:
    """Return whether two members' probabilities are unrelated as they lie, and alike a few rows apart."""
    # The steps from row to row are compared, as a run of one class would make any near rows alike.
    mine = _standardised(np.diff(mine, axis=0), axis=None)
    theirs = _standardised(np.diff(theirs, axis=0), axis=None)
    if np.einsum("ij,ij", mine, theirs) >= UNRELATED:
        return False
    for lag in range(1, LONGEST_LAG + 1):
        if_behind = np.einsum("ij,ij", mine[lag:], theirs[:-lag])
        if_ahead = np.einsum("ij,ij", theirs[lag:], mine[:-lag])
        if max(if_behind, if_ahead) > ALIKE_IN_ONE_CLASS:
            return True
    return False


def _shifted_spans(sample: _MemberSample, best: _MemberSample) -> list[int]:
    """Return the spans in which a member is far more like the best one a few rows further on.

    That also shows in sorted data, where a span is all one class: two models find the same rows hard.
    """
    is_used = sample.is_used & best.is_used
    shifted = []
    for number in np.unique(sample.span_numbers).tolist():
        rows = sample.span_numbers == number
        can_be_judged = np.count_nonzero(rows) >= FEWEST_SPAN_ROWS and is_used[rows].all()
        if can_be_judged and _is_shifted(sample.probs[rows], best.probs[rows]):
            shifted.append(number)
    return shifted if len(shifted) > 1 else []  # in one, two outliers can meet by chance


def _refusal(finding: str) -> InputError:
    return InputError(
        t"In the Ensemble, {finding} If they are right as they are, pass {Option('check_alignment', False)}."
    )


def require_aligned(members: Sequence[Description]) -> None:
    """Refuse a member whose rows or columns do not line up with those of the one that agrees best with the labels."""
    first = members[0]
    spans = _sampled_spans(members)
    samples = [_MemberSample.of(member, spans) for member in members]
    skills = list(map(_skill, samples))
    best = samples[int(np.argmax(skills))]
    are_rows_independent = not first.has_images  # a few runs of pixels show too little of an image
    for sample, skill in zip(samples, skills, strict=True):
        if sample is best:
            continue
        if are_rows_independent and skill < NO_SKILL and max(skills) > CLEAR_SKILL:
            raise _refusal(
                f"{sample.name} agrees with the labels no better than chance, while {best.name} does. Its rows or "
                "columns look misaligned."
            )
        if columns := _moved_columns(sample, best):
            names = first.schema.class_names
            classes = [names[column] if names else column for column in columns]
            raise _refusal(
                f"the columns of {listed(classes, 6)} look misaligned: {sample.name} and {best.name} differ in their "
                "order."
            )
        if not are_rows_independent:
            continue
        if misaligned := _unrelated_spans(sample, best) or _shifted_spans(sample, best):
            row = spans[misaligned[0]].start // first.values.rows_together
            raise _refusal(
                f"{sample.name} has nothing in common with {best.name} around row {row:,}, but much with other rows. "
                "Its rows look misaligned."
            )
