"""The values that the input has for each row: probabilities or logits, the top few of those, or features."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from .._kernels.rows import Rows
from .._recognise import is_csr
from . import matrices
from .blocks import BlockInput, InputReader
from .labels import LabelCoder
from .parts import Column, Part


def stored_width(part: Part) -> int:
    """Return how many values a part stores for each row. One score counts as the two probabilities that it gives."""
    if part.values_per_row:
        return part.values_per_row
    return part.shape[1] if len(part.shape) > 1 else 2


@dataclass(frozen=True, eq=False)
class Values:
    """A probability or a logit for each class, or that of class 1 alone. Subclasses are the other kinds."""

    column: Column
    n_classes: int
    are_logits: bool = False

    can_be_thinned: ClassVar[bool] = True

    @property
    def n_columns(self) -> int:
        """How wide the rows are that kernels get."""
        return self.n_classes

    @property
    def width(self) -> int:
        """How many classes, tags or features users count."""
        return self.n_classes

    @property
    def n_outcomes(self) -> int:
        """How many probabilities of a row sum to 1."""
        return self.n_classes

    @property
    def rows_together(self) -> int:
        """How many consecutive rows are one row to users. No block splits them."""
        return 1

    @property
    def is_one_score(self) -> bool:
        """Whether each row has the probability of class 1 alone."""
        return self.column.shape[1:] in ((), (1,)) and not self.are_logits

    @property
    def columns(self) -> dict[str, Column]:
        """The columns that are read, by their role."""
        return {"probs": self.column}

    def is_copied(self, part: Part) -> bool:
        """Return whether kernels get a copy of a part's values, and not a view of them."""
        return part.needs_decoding or self.are_logits or len(part.shape) == 1

    def values_in_block(self, part: Part) -> int:
        """Return how many values a block of this part holds for each row."""
        return stored_width(part)

    def partition(self, span: range) -> Self:
        """Return the same values, knowing only the parts that hold these rows."""
        return replace(self, column=self.column.partition(span))

    def block_input(self, reader: InputReader, span: range, classes: np.ndarray | None = None) -> BlockInput:
        """Return the way to the input of a block. `classes` are its labels' columns, if the digest has them."""
        return BlockInput(reader, span, classes)

    def matrix(self, reader: InputReader, span: range, chosen: np.ndarray, softmax: bool) -> matrices.Matrix:
        """Read some rows in the layout of the kernels. `InputReader.rows` explains the last two arguments."""
        piece = reader.values(span)
        name = reader.part_at(span).name
        if is_csr(piece):
            return matrices.compressed(piece, name, reader.description.first_row + span.start)
        return matrices.dense(piece, name, self.are_logits and softmax, reader.n_threads, chosen)


@dataclass(frozen=True, eq=False, kw_only=True)
class TopK(Values):
    """The largest few probabilities of each row. A second column has their classes."""

    classes: Column
    coder: LabelCoder  # for classes that are given by name

    @property
    def is_one_score(self) -> bool:
        return False

    @property
    def columns(self) -> dict[str, Column]:
        return {"probs": self.column, "top_classes": self.classes}

    def is_copied(self, part: Part) -> bool:
        return True

    def partition(self, span: range) -> Self:
        return replace(self, column=self.column.partition(span), classes=self.classes.partition(span))

    def matrix(self, reader: InputReader, span: range, chosen: np.ndarray, softmax: bool) -> matrices.Matrix:
        piece = reader.values(span)
        name = reader.part_at(span).name
        classes = np.asarray(reader.columns["top_classes"].read(span))
        if classes.dtype.kind in "OUST":
            classes = self.coder.columns_of(classes.reshape(-1), name).reshape(classes.shape)
        return matrices.top_k(classes, piece, self.n_classes, name, reader.description.first_row + span.start)


class _FeatureInput(BlockInput):
    """A block of features."""

    def rows_to_fingerprint(self) -> Rows:
        """Return the rows with the label 0, so that the first feature is hashed. A label is no column here."""
        return matrices.relabelled(self.block.rows, np.zeros(len(self.span), np.uint8))


@dataclass(frozen=True, eq=False)
class Features(Values):
    """Embeddings or other features. The classes are not known until a model has been fitted to them."""

    n_classes: int = 0

    can_be_thinned = False

    @property
    def width(self) -> int:
        return math.prod(self.column.shape[1:])

    @property
    def n_columns(self) -> int:
        return max(self.width, 2)  # one value is read as two, as the score of class 1 is

    @property
    def is_one_score(self) -> bool:
        return False

    def is_copied(self, part: Part) -> bool:
        return True

    def values_in_block(self, part: Part) -> int:
        return part.shape[-1] if part.values_per_row else stored_width(part)  # sparse features are filled in

    def block_input(self, reader: InputReader, span: range, classes: np.ndarray | None = None) -> BlockInput:
        return _FeatureInput(reader, span, classes)
