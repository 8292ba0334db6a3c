"""Refuses tags that are in each other's columns, and rows of tags that are shifted."""

from typing import Self

import numpy as np

from ..._digest.digest import OpenBlock
from ..._errors import InputError, Option
from ..._read.matrices import floats_of
from ..._read.overview import Overview
from ..._read.tag_pairs import pair_input
from ..base import Reducer, Reduction
from ..joint import Joint
from .evidence import first_few, refusal
from .misplaced_groups import describe_misaligned, spread_runs
from .rare_tags import misplaced_rare_tags

FEWEST_PAIRS = 1 << 17  # of a row and a tag, in the sample
MOST_PAIRS = 1 << 22
SAMPLED_SHARE = 1 / 1024
MOST_ROWS_OF_FEW_TAGS = 1 << 13
FEWEST_ROWS = 5  # of the sample that have a tag, and that lack it, for the tag to be checked
RARE = 20  # rows of the sample; a tag with fewer can be misplaced without showing there
MOST_COMPARED = 256  # tags, the worst
MARGIN = 0.15  # by which a tag must correlate better with another column than with its own, besides chance
SMALLEST_NORM = 1e-12  # so that a constant column is not divided by 0


class TagSample(Reduction["TagSample"]):
    """Short runs of rows with all of their tags and probabilities. A pair that is left out has 0 for both."""

    def __init__(self, overview: Overview) -> None:
        n_pairs = max(min(FEWEST_PAIRS, MOST_ROWS_OF_FEW_TAGS * overview.width), overview.n_rows * SAMPLED_SHARE)
        wanted = max(int(min(n_pairs, MOST_PAIRS)) // overview.width, 1)
        self.numbers = spread_runs(overview.n_groups, wanted)
        # Both by the first row of their block.
        self._label_pieces: dict[int, np.ndarray] = {}
        self._prob_pieces: dict[int, np.ndarray] = {}

    def add(self, block: OpenBlock) -> OpenBlock:
        pairs = pair_input(block.input).pairs.tags
        first_row = block.numbering.first_row // pairs.n_tags
        first, stop = self.numbers.searchsorted([first_row, first_row + block.n_rows // pairs.n_tags])
        chosen = self.numbers[first:stop] - first_row
        labels = pairs.labels.reshape(-1, pairs.n_tags)[chosen]
        probs = floats_of(pairs.probs).reshape(-1, pairs.n_tags)[chosen].astype(np.float32)
        probs[labels < 0] = 0
        self._label_pieces[first_row] = labels > 0
        self._prob_pieces[first_row] = probs
        return block

    def merge(self, other: Self) -> None:
        self._label_pieces |= other._label_pieces
        self._prob_pieces |= other._prob_pieces

    def finish(self) -> Self:
        first_rows = sorted(self._label_pieces)
        self.labels = np.concatenate([self._label_pieces[row] for row in first_rows], dtype=np.float32)
        self.probs = np.concatenate([self._prob_pieces[row] for row in first_rows])
        self.n_present = np.einsum("ij->j", self.labels)
        return self


def _misplaced_tags(sample: TagSample) -> dict[int, int]:
    """Return the other column that a tag fits, for each tag that has one.

    The two must correlate far better than the tag does with its own column, and than that column with its own tag.
    """
    n_rows = len(sample.labels)
    n_present = sample.n_present
    sizes = np.minimum(n_present, n_rows - n_present)
    probs = sample.probs - np.einsum("ij->j", sample.probs) / n_rows
    probs /= np.maximum(np.sqrt(np.einsum("ij,ij->j", probs, probs)), SMALLEST_NORM)
    label_norms = np.maximum(np.sqrt(n_present * (1 - n_present / n_rows)), SMALLEST_NORM)
    own = np.einsum("ij,ij->j", sample.labels, probs) / label_norms
    tags = np.flatnonzero(sizes >= FEWEST_ROWS)
    tags = np.sort(tags[own[tags].argsort(kind="stable")[:MOST_COMPARED]])
    if len(tags) < 2:
        return {}
    # No matrix product: the threads of BLAS would go on spinning, and slow the next pass.
    probs = probs.take(tags, axis=1)
    sums = [np.einsum("ij->j", probs.compress(sample.labels[:, tag] > 0, axis=0)) for tag in tags]
    correlations = np.array(sums) / label_norms[tags, None]
    columns = tags[correlations.argmax(axis=1)]
    leads = correlations.max(axis=1) - np.maximum(own[tags], own[columns])
    is_misplaced = leads > MARGIN + 1 / np.sqrt(sizes[tags])
    return dict(zip(tags[is_misplaced].tolist(), columns[is_misplaced].tolist(), strict=True))


def _if_chained(moves: dict[int, int]) -> dict[int, int]:
    """Return the moves in the order of the tags, or none unless some tag's new column is that of another moved tag.

    A tag that has taken another's column has displaced that tag. Without that, two tags are merely confused.
    """
    if any(column in moves for column in moves.values()):
        return dict(sorted(moves.items()))
    return {}


def _squared_distance(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean distance of each row from the one at its place among the others."""
    differences = rows - others
    return np.einsum("ij,ij->i", differences, differences)


def check_tags(engine: Reducer, joint: Joint, sample: TagSample) -> None:
    """Refuse tags that are never absent, rows that are misaligned, and tags that are in each other's columns."""
    if not joint.class_sizes[0::2].any():
        raise InputError(
            t"No tag is absent from any row, so nothing can be judged. An absent tag is 0, and not the "
            t"{Option('ignore_label')}; if it is blank, pass {Option('blank_tags', 'absent')}."
        )
    n_tags = sample.labels.shape[1]
    moves = _if_chained(_misplaced_tags(sample))
    of_rows = describe_misaligned(sample.labels, sample.probs, sample.numbers, _squared_distance, "row")
    # Each fault can look a little like the other: shifted rows like a few moved tags, and many moved tags like a shift.
    if of_rows and 2 * len(moves) < min(n_tags, MOST_COMPARED):
        raise refusal(f"{of_rows} They look misaligned: shifted, shuffled, or shards in another order.")
    if not moves and len(sample.numbers) < engine.overview.n_groups:
        moves = _if_chained(misplaced_rare_tags(engine, joint, is_rare=sample.n_present < RARE))
    if moves:
        names = engine.overview.names or range(n_tags)
        findings = [f"{names[tag]!r} fits the column of {names[column]!r}" for tag, column in moves.items()]
        raise refusal(
            t"The tags look misaligned: {first_few(findings)}. Put the columns, or {Option('class_names')}, in the "
            t"model's order."
        )
