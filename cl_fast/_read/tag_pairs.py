"""Reads multi-label data as pairs of a row and a tag. Tag j has the classes 2j, for absent, and 2j + 1."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._kernels import tags
from .._kernels.rows import Rows
from .._kernels.tags import Tags
from . import matrices
from .blocks import Block, BlockInput, DenseRows, InputReader, numbering_of
from .parts import Part
from .values import Values


class Pairs(NamedTuple):
    """A block of pairs as the kernels for tags read it, and how many of them are left out."""

    tags: Tags
    n_unlabelled: int
    n_skipped: int


class PairInput(BlockInput):
    """A block of pairs. Scans read them where they lie, and only the hard ones are made into rows."""

    def _tags(self) -> Tags:
        values = self.description.values
        labels = matrices.frozen(self.codes.classes.astype(np.int8, copy=False))
        floats = matrices.as_floats(self.reader.values(self.span), self.part.name)
        if floats.ndim == 2:  # an ensemble's mean has the probabilities of absent and of present
            complements, probs = (matrices.for_kernels(np.ascontiguousarray(column)) for column in floats.T)
            return Tags(labels, probs, complements, base=0.0, sign=1.0, n_tags=values.width)
        given = matrices.for_kernels(floats)
        if not values.are_logits:
            return Tags(labels, given, given, base=1.0, sign=-1.0, n_tags=values.width)
        probs, complements = np.empty((2, len(given)), np.float32)
        tags.sigmoids.across(self.reader.n_threads, given, probs, complements)
        return Tags(
            labels, matrices.frozen(probs), matrices.frozen(complements), base=0.0, sign=1.0, n_tags=values.width
        )

    @cached_property
    def pairs(self) -> Pairs:
        pairs = self._tags()
        if not self.description.schema.skip_invalid:
            return Pairs(pairs, self.codes.n_ignored, n_skipped=0)
        failed = ~np.isfinite(matrices.floats_of(pairs.probs)) & (pairs.labels >= 0)
        labels = matrices.frozen(pairs.labels | -failed.view(np.int8))
        return Pairs(pairs._replace(labels=labels), self.codes.n_ignored, int(np.count_nonzero(failed)))

    def as_rows(self, chosen: np.ndarray | None) -> Block:
        """Return the chosen pairs, or all, as sparse rows over the classes of all tags."""
        pairs = self.pairs
        count = len(pairs.tags.labels if chosen is None else chosen)
        classes = np.empty(count, np.int32)
        columns = np.empty(2 * count, np.int32)
        values = np.empty(2 * count)
        places = matrices.ALL_ROWS if chosen is None else chosen
        tags.as_rows.across(self.reader.n_threads, pairs.tags, places, classes, columns, values)
        starts = np.arange(0, 2 * count + 1, 2)
        matrix = matrices.Matrix(2, matrices.frozen(values), matrices.frozen(starts), matrices.frozen(columns))
        rows = matrices.rows_of(classes, matrix, self.description.n_classes)
        return Block(rows, numbering_of(self.description, self.span), pairs.n_unlabelled, pairs.n_skipped)

    def _read(self, softmax: bool) -> Block:
        return self.as_rows(None)

    def given_probs(self) -> np.ndarray:
        return matrices.floats_of(self.pairs.tags.probs)

    def dense_rows(self) -> DenseRows:
        labels = self.codes.classes.reshape(-1, self.description.values.width)
        return DenseRows(labels > 0, labels >= 0, self.given_probs().reshape(labels.shape))

    def rows_to_fingerprint(self) -> Rows:
        """Return one pair of each row, which will do."""
        n_tags = self.description.values.width
        rows = np.arange(len(self.span) // n_tags)
        first_row = (self.description.first_row + self.span.start) // n_tags
        chosen = rows * n_tags + (first_row + rows) % n_tags
        return self.as_rows(matrices.frozen(chosen.astype(np.int32))).rows


def pair_input(source: BlockInput) -> PairInput:
    """Return the input of a block that is known to be of pairs."""
    assert isinstance(source, PairInput)
    return source


@dataclass(frozen=True, eq=False)
class TagValues(Values):
    """A probability or a logit for each pair of a row and a tag, in one flat column."""

    can_be_thinned = False

    @property
    def width(self) -> int:
        return self.n_classes // 2

    @property
    def rows_together(self) -> int:
        return self.width

    @property
    def n_outcomes(self) -> int:
        return 2

    def is_copied(self, part: Part) -> bool:
        return part.needs_decoding or self.are_logits

    def block_input(self, reader: InputReader, span: range, classes: np.ndarray | None = None) -> BlockInput:
        return PairInput(reader, span, classes)
