"""The order of the passes over features, written once for every engine."""

from typing import Protocol, Self

import numpy as np

from .._errors import InputError
from .._kernels.compiler.jit import default_threads
from .._options import FeatureOptions
from .._read.labels import LabelCoder
from .._reduce.base import Reducer
from .._reduce.diagnosis import Diagnosis
from . import fitting
from .blas import blas_threads
from .classes import Classes, CountLabelled, FindClasses, require_few_enough
from .folds import N_FOLDS
from .model import Model
from .moments import GatherMoments

MOST_WEIGHTS = 1 << 25  # features times classes; the fit then takes 8 GB


class FeatureEngine(Reducer, Protocol):
    def predicting(self, model: Model) -> Self:
        """An engine over the same rows, with the model's logits in place of their features."""
        ...


def _classes(engine: FeatureEngine, options: FeatureOptions) -> Classes:
    names = engine.overview.names
    if names is None and options.n_classes is None:
        return engine.reduce(FindClasses())[0]
    if names is not None and (len(names) < 2 or options.n_classes not in (None, len(names))):
        raise InputError(f"class_names gives {len(names)} classes. There must be {options.n_classes or 'two or more'}.")
    return Classes(options.n_classes or len(names or ()), names)


def cross_validated[Chosen: FeatureEngine](
    engine: Chosen, options: FeatureOptions, driver_threads: int | None = None
) -> Chosen:
    """Fits the model to an engine's features. Returns an engine that reads its out-of-sample logits."""
    overview, classes = engine.overview, _classes(engine, options)
    require_few_enough(classes.n_classes)
    if overview.n_features * classes.n_classes > MOST_WEIGHTS:
        raise InputError(
            f"{overview.n_features:,} features times {classes.n_classes:,} classes is over the limit of "
            f"{MOST_WEIGHTS:,}. Reduce the features first, as with scikit-learn's TruncatedSVD."
        )
    coder = LabelCoder(classes.names, options.ignore_label, overview.has_text_labels)
    n_labelled = engine.reduce(CountLabelled(coder))[0] if coder.ignores else overview.n_rows
    share = fitting.sample_rows(overview.n_features) / max(n_labelled, 1)
    [gathered] = engine.reduce(GatherMoments(coder, classes.n_classes, options.seed, share))
    moments = gathered.moments
    assert moments is not None
    if gathered.has_bad_rows:  # a model of zeros passes them on, to be explained as those of probabilities are
        weights = np.zeros((N_FOLDS, overview.n_features, classes.n_classes), np.float32)
        blank = Model(classes, coder, options.seed, moments.centre, weights, weights[:, 0])
        predicting = engine.predicting(blank)
        raise predicting.reduce(Diagnosis(predicting.overview))[0]
    with blas_threads(driver_threads or default_threads()):
        fitted = fitting.fit(moments)
    return engine.predicting(Model(classes, coder, options.seed, *fitted))
