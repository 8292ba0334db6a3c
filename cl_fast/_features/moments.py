"""All that the model needs of the features, from one pass: their moments, and a bounded sample."""

from typing import NamedTuple, Self

import numpy as np

from .._digest.digest import OpenBlock
from .._kernels.features import add_finite_rows
from .._read import matrices
from .._read.labels import LabelCoder
from .._reduce.base import Reduction
from .folds import N_FOLDS, folds_of, seeded_hashes
from .preparation import Preparation, flat_values

GRAM_ROWS = 2048  # that are gathered for one product, at least
CENTRE_ROWS = 64  # the first rows, whose median is the centre


class Sample(NamedTuple):
    """Some labelled rows, drawn at random."""

    rows: np.ndarray  # less the centre
    labels: np.ndarray
    folds: np.ndarray
    hashes: np.ndarray  # of the rows' values


def _random_order(labels: np.ndarray, folds: np.ndarray, hashes: np.ndarray, seed: int) -> np.ndarray:
    """Return a random order of rows that does not depend on the order in which they came, and that spreads copies."""
    by_hash = np.lexsort((labels, folds, hashes))
    hashes = hashes[by_hash]
    nth_copy = np.arange(len(hashes)) - hashes.searchsorted(hashes)
    return by_hash[seeded_hashes(hashes + nth_copy.astype(np.uint64), seed + 1).argsort(kind="stable")]


class Moments(NamedTuple):
    """The sums and the products of the labelled rows' features, less `centre`, and a sample of those rows in pieces."""

    centre: np.ndarray
    gram: np.ndarray  # [feature, feature]
    sums: np.ndarray  # [fold, class, feature]
    sizes: np.ndarray  # [fold, class]
    samples: list[Sample]

    def about(self, centre: np.ndarray) -> Moments:
        """Return the same moments about another centre."""
        shift = self.centre - centre
        total = self.sums.sum(axis=(0, 1))
        gram = self.gram + np.outer(total + self.sizes.sum() * shift, shift)
        gram += np.outer(shift, total)
        samples = [sample._replace(rows=sample.rows + shift.astype(np.float32)) for sample in self.samples]
        return self._replace(centre=centre, gram=gram, sums=self.sums + self.sizes[..., None] * shift, samples=samples)

    def merged(self, other: Moments) -> Moments:
        """Return the moments of both sets of rows, about this centre."""
        other = other.about(self.centre)
        return Moments(
            centre=self.centre,
            gram=self.gram + other.gram,
            sums=self.sums + other.sums,
            sizes=self.sizes + other.sizes,
            samples=self.samples + other.samples,
        )

    @property
    def means(self) -> np.ndarray:
        return self.sums.sum(axis=(0, 1)) / self.sizes.sum()

    @property
    def mean_squares(self) -> np.ndarray:
        return self.gram.diagonal() / self.sizes.sum()

    def take_sample(self, seed: int) -> Sample:
        """Return the sample in one piece and in random order. Its pieces are let go of as they are copied."""
        labels = np.concatenate([sample.labels for sample in self.samples])
        folds = np.concatenate([sample.folds for sample in self.samples])
        hashes = np.concatenate([sample.hashes for sample in self.samples])
        rows = np.empty((len(labels), len(self.centre)), np.float32)
        order = _random_order(labels, folds, hashes, seed)
        places = order.argsort()
        while self.samples:
            piece = self.samples.pop().rows
            rows[places[-len(piece) :]] = piece
            places = places[: -len(piece)]
        return Sample(rows, labels[order], folds[order], hashes[order])


class GatherMoments(Reduction["GatherMoments"]):
    """Gathers the `moments` of the features, with about `sample_share` of the rows for their sample.

    Unlike other reductions it sums floats, so the order of the blocks moves its last digits.
    """

    title = "Fitting"

    def __init__(self, coder: LabelCoder, n_classes: int, preparation: Preparation, sample_share: float) -> None:
        self._coder = coder
        self._n_classes = n_classes
        self._preparation = preparation
        self._highest_hash = np.uint64(min(int(sample_share * 2**64), 2**64 - 1))
        self.moments: Moments | None = None
        self.has_bad_rows = False
        self._waiting = np.empty((0, 0), np.float32)  # room for rows that are not in the Gram matrix yet
        self._n_waiting = 0

    def _blank_moments(self, piece: np.ndarray, name: str) -> Moments:
        """Return moments of no rows, about a centre near these. Products about it lose no digits to an offset."""
        rows = matrices.as_floats(matrices.as_rows(piece[:CENTRE_ROWS]), name).astype(np.float64)
        rows = rows.reshape(len(rows), -1)
        rows = rows[(abs(rows) < 1e38).all(axis=1)]
        width = rows.shape[1]
        centre = np.median(rows, axis=0).astype(np.float32) if len(rows) else np.zeros(width)
        return Moments(
            centre=centre.astype(np.float64),
            gram=np.zeros((width, width)),
            sums=np.zeros((N_FOLDS, self._n_classes, width)),
            sizes=np.zeros((N_FOLDS, self._n_classes), np.int64),
            samples=[],
        )

    def add(self, block: OpenBlock) -> OpenBlock:
        reader = block.input.reader
        span = block.digest.span
        description = reader.description
        codes = self._coder.read(reader.columns["labels"], span)
        piece = reader.columns["probs"].read(span)
        name = description.values.column.name
        if self.moments is None:
            self.moments = self._blank_moments(piece, name)
        moments = self.moments
        classes = codes.classes.astype(np.int64)
        chosen = np.flatnonzero((classes >= 0) & (classes < self._n_classes))
        labels = classes[chosen]

        preparation = self._preparation
        width = len(moments.centre)
        values = flat_values(piece, name, width)
        hashes = preparation.hashes(values, width)
        folds = folds_of(hashes, span, reader.columns.get("fold_groups"), preparation.seed)[chosen]
        rows = preparation.centred(values, chosen, moments.centre, self._room(len(chosen), width))
        groups = folds.astype(np.int64) * self._n_classes + labels
        is_finite = np.empty(len(rows), np.bool_)
        add_finite_rows(rows, groups, moments.sums.reshape(moments.sizes.size, -1), is_finite)
        moments.sizes[:] += np.bincount(groups[is_finite], minlength=moments.sizes.size).reshape(N_FOLDS, -1)
        self.has_bad_rows |= len(chosen) + codes.n_ignored < len(span)
        self.has_bad_rows |= not (description.schema.skip_invalid or is_finite.all())

        # By the rows' numbers: by their values, a million copies of one row would all be taken.
        is_sampled = seeded_hashes(block.numbers_of(chosen), preparation.seed + 1) <= self._highest_hash
        taken = np.flatnonzero(is_sampled & is_finite)
        if len(taken):
            moments.samples.append(Sample(rows[taken], labels[taken], folds[taken], hashes[chosen[taken]]))
        return block

    def _room(self, count: int, width: int) -> np.ndarray:
        """Return room for more rows. They wait until there are enough for a product that costs more than adding it."""
        if self._n_waiting + count > len(self._waiting):
            self._add_waiting_rows()
        if count > len(self._waiting):
            self._waiting = np.empty((max(count, GRAM_ROWS), width), np.float32)
        self._n_waiting += count
        return self._waiting[self._n_waiting - count : self._n_waiting]

    def _add_waiting_rows(self) -> None:
        """Add the products of the waiting rows to the Gram matrix."""
        if self.moments is not None and self._n_waiting:
            rows = self._waiting[: self._n_waiting]
            self._n_waiting = 0
            with np.errstate(over="ignore", invalid="ignore"):  # the fit refuses features that are too large
                self.moments.gram[:] += rows.T @ rows

    def finish(self) -> Self:
        self._add_waiting_rows()
        self._waiting = np.empty((0, 0), np.float32)
        return self

    def __getstate__(self) -> dict[str, object]:
        return vars(self.finish())

    def merge(self, other: Self) -> None:
        mine = self.finish().moments
        theirs = other.finish().moments
        self.has_bad_rows |= other.has_bad_rows
        if mine is None:
            self.moments = theirs
        elif theirs is not None:
            self.moments = mine.merged(theirs)
