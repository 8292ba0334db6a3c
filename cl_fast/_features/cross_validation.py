"""The order of the passes over features, written once for every engine."""

from collections.abc import Iterator
from typing import Protocol, Self

import numpy as np

from .._errors import InputError, counted, listed
from .._kernels.compiler.jit import default_threads
from .._options import InputOptions
from .._read.labels import LabelCoder
from .._read.parts import NULLS
from .._reduce.base import Reducer
from .._reduce.diagnosis import Diagnosis
from . import fitting
from .blas import blas_threads
from .classes import Classes, CountLabelled, FindClasses, require_few_enough
from .copies import find_copies
from .discriminants import FEWEST_ROWS
from .folds import N_FOLDS
from .model import Model
from .moments import GatherMoments, Moments, Sample
from .outliers import find_limits
from .preparation import Preparation

MOST_WEIGHTS = 1 << 25  # features times classes; the fit then takes 8 GB
TYPICAL_ROWS = 512  # of the sample, from which each feature's typical spread is taken
FEWEST_DISTINCT_ROWS = 50


class FeatureEngine(Reducer, Protocol):
    """An engine whose values are features."""

    driver_threads: int | None  # that the fit may use; None for all of this machine's

    def predicting(self, model: Model) -> Self:
        """An engine over the same rows, with the model's logits in place of their features."""
        ...


def _classes(engine: FeatureEngine, options: InputOptions) -> Classes:
    names = engine.overview.names
    if names is None and options.n_classes is None:
        return engine.reduce(FindClasses())[0]
    if names is not None and (len(names) < 2 or options.n_classes not in (None, len(names))):
        raise InputError(f"class_names gives {len(names)} classes. There must be {options.n_classes or 'two or more'}.")
    return Classes(options.n_classes or len(names or ()), names)


def cross_validated[Chosen: FeatureEngine](engine: Chosen, options: InputOptions, seed: int) -> Chosen:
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

    def gather(preparation: Preparation) -> tuple[Moments, Sample]:
        [gathered] = engine.reduce(GatherMoments(coder, classes.n_classes, preparation, share))
        moments = gathered.moments
        assert moments is not None
        if gathered.has_bad_rows:  # a model of zeros passes them on, to be explained as those of probabilities are
            weights = np.zeros((N_FOLDS, overview.n_features, classes.n_classes), np.float32)
            blank = Model(classes, coder, preparation, fitting.Fitted(moments.centre, weights, weights[:, 0]))
            predicting = engine.predicting(blank)
            raise predicting.reduce(Diagnosis(predicting.overview))[0]
        _require_two_classes(moments)
        return moments, moments.take_sample(seed)

    with blas_threads(engine.driver_threads or default_threads()):
        moments, sample = gather(Preparation(seed))
        preparation = _prepared(moments, sample, seed)
        if len(preparation.limits.columns) or len(preparation.copies.hashes):
            del moments, sample  # or two of each would be in memory
            moments, sample = gather(preparation)
        _require_folds(moments, sample, has_groups=overview.has_fold_groups)
        fitted = fitting.fit(moments, sample)
    notes = tuple(_notes(classes, preparation, fitted))
    return engine.predicting(Model(classes, coder, preparation, fitted, notes))


def _prepared(moments: Moments, sample: Sample, seed: int) -> Preparation:
    """Look in the sample for outliers and for copies. This clips its rows."""
    limits = find_limits(sample.rows[:TYPICAL_ROWS], moments.centre, moments.means, moments.mean_squares)
    # A part of the rows would hold few of the pairs. And among that many rows, one has little sway over the model.
    if len(sample.rows) < moments.sizes.sum():
        return Preparation(seed, limits)
    limits.clip(sample.rows, moments.centre)
    with np.errstate(over="ignore", invalid="ignore"):  # the fit refuses features that are too large
        return Preparation(seed, limits, find_copies(sample.rows, sample.hashes))


def _require_two_classes(moments: Moments) -> None:
    if (n_present := np.count_nonzero(moments.sizes.sum(axis=0))) < 2 or not moments.samples:
        raise InputError(
            f"The labels must hold at least two classes, but {moments.sizes.sum():,} usable rows hold {n_present}."
        )


def _require_folds(moments: Moments, sample: Sample, has_groups: bool) -> None:
    """Refuse rows that cannot be dealt into folds from which each other's labels can be learnt."""
    n_distinct = len(np.unique(sample.hashes))
    if not has_groups and n_distinct < min(FEWEST_DISTINCT_ROWS, len(sample.rows) // 10):
        raise InputError(
            f"The features have only {counted(n_distinct, 'distinct row', 'distinct rows')}, and copies of a row are "
            "never used to judge it. If equal rows are separate examples, pass their ids or numbers as fold_by."
        )
    if np.count_nonzero(moments.sizes.sum(axis=1)) < 2:
        raise InputError(
            "All of the rows fall into one fold, so none is left to learn from. Pass more rows, more groups in "
            "fold_by, or another seed."
        )


def _notes(classes: Classes, preparation: Preparation, fitted: fitting.Fitted) -> Iterator[str]:
    """Yield what the summary must say of the model."""
    if len(fitted.unjudged):
        names = (classes.names[index] if classes.names else index for index in fitted.unjudged.tolist())
        yield (
            f"{counted(len(fitted.unjudged), 'class is', 'classes are')} too small to judge, with fewer than "
            f"{FEWEST_ROWS} rows outside one fold, so no row of theirs is flagged: {listed(names, 5)}."
        )
    if len(columns := preparation.limits.columns):
        yield (
            f"{counted(len(columns), 'feature has', 'features have')} values far outside their usual range, which "
            f"were clipped. Counting from 0, they are {listed(columns.tolist(), 5)}."
        )
    if spelt_as_null := [name for name in classes.names or () if name in NULLS]:
        yield f"{listed(spelt_as_null)} is read as a class. If it marks rows without a label, pass it as ignore_label."
