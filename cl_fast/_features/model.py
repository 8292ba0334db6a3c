"""The cross-validated model, and the reader that gives its logits in place of the features."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._errors import InputError
from .._kernels.features import centre_rows
from .._read import matrices
from .._read.derived import derived_part, kept_open
from .._read.description import COPIED_VALUES, Description, Overview
from .._read.labels import LabelCoder
from .._read.parts import Column, ColumnReader, Part, Piece, RowReader
from .classes import Classes
from .folds import N_FOLDS, folds_of


def centred(piece: Piece, name: str, chosen: np.ndarray, centre: np.ndarray, out: np.ndarray) -> np.ndarray:
    """The chosen rows of a piece of features, less the centre, at the start of the float32 matrix `out`."""
    floats = matrices.as_floats(matrices.filled(piece), name)
    if floats.size != len(floats) * len(centre):
        raise InputError(f"{name} has rows of {len(centre):,} features, and others of {floats[0].size:,}.")
    values = matrices.for_kernels(floats)
    centre_rows(values, chosen, centre.astype(f"f{max(values.itemsize, 4)}"), out)
    return out[: len(chosen)]


@dataclass(frozen=True, eq=False)
class Model:
    """For each fold, a linear model that has seen no label of that fold."""

    classes: Classes
    coder: LabelCoder
    seed: int
    centre: np.ndarray  # which float32 holds exactly
    weights: np.ndarray  # [fold, feature, class]
    biases: np.ndarray  # [fold, class]

    def overview(self, of_features: Overview) -> Overview:
        return of_features._replace(n_classes=self.classes.n_classes, names=self.classes.names)

    def describe(self, of_features: Description) -> Description:
        """The same rows, with the model's logits for their values."""
        features, n_classes = of_features.probs, self.classes.n_classes
        groups = of_features.fold_groups and kept_open(of_features.fold_groups)

        def logits_of(part: Part, first_row: int) -> Part:
            span = range(first_row, first_row + part.shape[0])
            source = replace(of_features, fold_groups=groups).partition(span)
            reader = partial(_LogitReader, self, source)
            return derived_part(
                part.name, span, n_classes, 4, reader, [source.probs, *filter(None, [source.fold_groups])]
            )

        parts = tuple(map(logits_of, features.parts, features.borders[:-1], strict=True))
        logits = Column(features.name, (features.shape[0], n_classes), parts, features.borders, features.headings)
        return replace(
            of_features,
            probs=logits,
            logits=True,
            holds_features=False,
            n_classes=n_classes,
            names=self.classes.names,
            coder=self.coder,
        )


class _LogitReader(RowReader):
    def __init__(self, model: Model, source: Description) -> None:
        self._model, self._source, self._features = model, source, ColumnReader(source.probs)
        self._groups = source.fold_groups and ColumnReader(source.fold_groups)
        # The weights are read anew for each product, so wide features still come some thousands at a time.
        self._step = max(COPIED_VALUES // len(model.centre), 2048)
        self._buffer = np.empty((self._step, len(model.centre)), np.float32)

    def read(self, start: int, stop: int) -> np.ndarray:
        logits, first_row = np.empty((stop - start, self._model.classes.n_classes), np.float32), self._source.span.start
        for at in range(start, stop, self._step):
            span = range(first_row + at, first_row + min(at + self._step, stop))
            self._predict(span, logits[at - start :])
        return logits

    def _predict(self, span: range, logits: np.ndarray) -> None:
        model, folds = self._model, folds_of(self._source, span, self._groups, self._model.seed)
        order = folds.argsort(kind="stable")
        rows = centred(self._features.read(span), self._source.probs.name, order, model.centre, self._buffer)
        borders = folds[order].searchsorted(np.arange(N_FOLDS + 1))
        for fold in range(N_FOLDS):
            inside = slice(*borders[fold : fold + 2])
            with np.errstate(invalid="ignore", over="ignore"):  # a row with NaN or an infinity stays a failed one
                product = rows[inside] @ model.weights[fold]
                product += model.biases[fold]
            logits[order[inside]] = product

    def close(self) -> None:
        for reader in filter(None, (self._features, self._groups)):
            reader.close()
