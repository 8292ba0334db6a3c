"""The cross-validated model, and the reader that gives its logits in place of the features."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._read.derived import derived_part, kept_open
from .._read.description import COPIED_VALUES, Description
from .._read.labels import LabelCoder
from .._read.overview import Overview
from .._read.parts import Column, ColumnReader, Part, RowReader
from .._read.values import Values
from .classes import ModelClasses
from .discriminants import ABSENT
from .fitting import Fitted
from .folds import N_FOLDS, folds_of
from .preparation import Preparation, flat_values

LOGIT_BYTES = 4  # they are float32
FEWEST_ROWS_AT_ONCE = 2048  # the weights are read anew for each product, so even wide features come this many at a time


@dataclass(frozen=True, eq=False)
class Model:
    """For each fold, a linear model that has seen no label of that fold."""

    classes: ModelClasses
    coder: LabelCoder
    preparation: Preparation
    fitted: Fitted
    notes: tuple[str, ...] = ()  # for the summary

    def overview(self, of_features: Overview) -> Overview:
        """Return the overview of the same rows, with the model's classes."""
        schema = replace(of_features.schema, class_names=self.classes.names)
        return of_features._replace(schema=schema, n_classes=self.classes.n_classes, model_notes=self.notes)

    def describe(self, of_features: Description) -> Description:
        """Return the same rows, with the model's logits for their values."""
        features = of_features.values.column
        n_classes = self.classes.n_classes
        info = of_features.info
        if info.fold_groups:
            info = replace(info, fold_groups=kept_open(info.fold_groups))
        whole = replace(of_features, labels=kept_open(of_features.labels), info=info)

        def logits_of(part: Part, first_row: int) -> Part:
            span = range(first_row, first_row + part.shape[0])
            source = whole.partition(span)
            sources = [source.values.column]
            if source.info.fold_groups:
                sources.append(source.info.fold_groups)
            return derived_part(part.name, span, n_classes, LOGIT_BYTES, partial(_LogitReader, self, source), sources)

        parts = tuple(map(logits_of, features.parts, features.borders[:-1], strict=True))
        logits = Column(features.name, (features.shape[0], n_classes), parts, features.borders, features.headings)
        schema = replace(of_features.schema, class_names=self.classes.names, are_features=False, are_logits=True)
        return replace(of_features, schema=schema, values=Values(logits, n_classes, are_logits=True), coder=self.coder)


class _LogitReader(RowReader):
    """Reads the features of one part, and gives each row the logits of its fold's model."""

    def __init__(self, model: Model, source: Description) -> None:
        self._model = model
        self._source = source
        self._features = ColumnReader(source.values.column)
        self._labels = ColumnReader(source.labels)
        self._groups = ColumnReader(source.info.fold_groups) if source.info.fold_groups else None
        self._width = len(model.fitted.centre)
        self._step = max(COPIED_VALUES // self._width, FEWEST_ROWS_AT_ONCE)
        self._buffer = np.empty((self._step, self._width), np.float32)

    def read(self, start: int, stop: int) -> np.ndarray:
        logits = np.empty((stop - start, self._model.classes.n_classes), np.float32)
        first_row = self._source.span.start
        for at in range(start, stop, self._step):
            span = range(first_row + at, first_row + min(at + self._step, stop))
            self._predict(span, logits[at - start :])
            self._accept_unjudged(span, logits[at - start :])
        return logits

    def _predict(self, span: range, logits: np.ndarray) -> None:
        """Write the logits of a span of rows to the start of `logits`."""
        preparation = self._model.preparation
        fitted = self._model.fitted
        values = flat_values(self._features.read(span), self._source.values.column.name, self._width)
        folds = folds_of(preparation.hashes(values, self._width), span, self._groups, preparation.seed)
        order = folds.argsort(kind="stable")
        rows = preparation.centred(values, order, fitted.centre, self._buffer)
        borders = folds[order].searchsorted(np.arange(N_FOLDS + 1))
        for fold in range(N_FOLDS):
            inside = slice(borders[fold], borders[fold + 1])
            with np.errstate(invalid="ignore", over="ignore"):  # a row with NaN or an infinity stays a failed one
                product = rows[inside] @ fitted.weights[fold]
                product += fitted.biases[fold]
            logits[order[inside]] = product

    def _accept_unjudged(self, span: range, logits: np.ndarray) -> None:
        """Give each row of a class that is too small to judge a probability of 1 for its label."""
        unjudged = self._model.fitted.unjudged
        if not len(unjudged):
            return
        labels = self._model.coder.read(self._labels, span).classes
        rows = np.flatnonzero(np.isin(labels, unjudged))
        rows = rows[np.isfinite(logits[rows]).all(axis=1)]
        logits[rows] = ABSENT
        logits[rows, labels[rows].astype(np.int64)] = 0

    def close(self) -> None:
        for reader in filter(None, (self._features, self._labels, self._groups)):
            reader.close()
