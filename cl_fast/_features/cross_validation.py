"""The order of the passes over features, written once for every engine."""

from collections.abc import Iterator
from typing import Protocol, Self

import numpy as np

from .._errors import InputError, Option, counted, listed
from .._kernels.compiler.jit import default_threads
from .._options import InputOptions
from .._read.labels import LabelCoder
from .._read.parts import NULLS
from .._reduce.base import Reducer
from .._reduce.diagnosis import Diagnosis
from . import fitting
from .blas import blas_threads
from .classes import CountLabelled, FindClasses, ModelClasses, require_few_enough
from .copies import find_copies
from .discriminants import FEWEST_ROWS
from .folds import N_FOLDS
from .model import Model
from .moments import GatherMoments, Moments, Sample
from .outliers import find_limits
from .preparation import Preparation

MOST_WEIGHTS = 1 << 25  # features times classes; the fit then takes 8 GB
TYPICAL_ROWS = 512  # of the sample, from which each feature's typical spread is taken
FEWEST_DISTINCT_ROWS = 50  # or a tenth of the sample, if that is fewer


class FeatureEngine(Reducer, Protocol):
    """An engine whose values are features."""

    driver_threads: int | None  # that the fit may use; None for all of this machine's

    def predicting(self, model: Model) -> Self:
        """Return an engine over the same rows, with the model's logits in place of their features."""
        ...


def _classes(engine: FeatureEngine, options: InputOptions) -> ModelClasses:
    """Return the classes that the user has named or counted, or else find them in a pass over the labels."""
    names = engine.overview.names
    if names is not None:
        if len(names) < 2 or options.n_classes not in (None, len(names)):
            wanted = options.n_classes or "two or more"
            raise InputError(t"{Option('class_names')} gives {len(names)} classes. There must be {wanted}.")
        return ModelClasses(len(names), names)
    if options.n_classes is not None:
        return ModelClasses(options.n_classes, None)
    [classes] = engine.reduce(FindClasses())
    return classes


def cross_validated[Chosen: FeatureEngine](engine: Chosen, options: InputOptions, seed: int) -> Chosen:
    """Fit the model to an engine's features. Return an engine that reads its out-of-sample logits."""
    overview = engine.overview
    classes = _classes(engine, options)
    require_few_enough(classes.n_classes)
    if overview.n_features * classes.n_classes > MOST_WEIGHTS:
        raise InputError(
            f"{overview.n_features:,} features times {classes.n_classes:,} classes is over the limit of "
            f"{MOST_WEIGHTS:,}. Reduce the features first, as with scikit-learn's TruncatedSVD."
        )
    coder = LabelCoder(classes.names, options.ignore_label, overview.has_text_labels)
    n_labelled = overview.n_rows
    if coder.ignores:
        [n_labelled] = engine.reduce(CountLabelled(coder))
    share = fitting.sample_rows(overview.n_features) / max(n_labelled, 1)

    def gather(preparation: Preparation) -> tuple[Moments, Sample]:
        """Return the moments of the prepared features and a sample of them, from one pass. Refuse bad rows."""
        [gathered] = engine.reduce(GatherMoments(coder, classes.n_classes, preparation, share))
        moments = gathered.moments
        assert moments is not None
        if gathered.has_bad_rows:  # a model of zeros passes them on, to be explained as those of probabilities are
            weights = np.zeros((N_FOLDS, overview.n_features, classes.n_classes), np.float32)
            zeros = fitting.Fitted(moments.centre, weights, biases=weights[:, 0])
            predicting = engine.predicting(Model(classes, coder, preparation, zeros))
            [error] = predicting.reduce(Diagnosis(predicting.overview))
            raise error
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
    """Return the preparation for the outliers and the copies that the sample shows. This clips its rows."""
    limits = find_limits(sample.rows[:TYPICAL_ROWS], moments.centre, moments.means, moments.mean_squares)
    # A part of the rows would hold few of the pairs. And among that many rows, one has little sway over the model.
    if len(sample.rows) < moments.sizes.sum():
        return Preparation(seed, limits)
    limits.clip(sample.rows, moments.centre)
    with np.errstate(over="ignore", invalid="ignore"):  # the fit refuses features that are too large
        return Preparation(seed, limits, find_copies(sample.rows, sample.hashes))


def _require_two_classes(moments: Moments) -> None:
    """Refuse labels whose usable rows hold fewer than two classes."""
    n_present = np.count_nonzero(moments.sizes.sum(axis=0))
    if n_present < 2 or not moments.samples:
        raise InputError(
            f"The labels must hold at least two classes, but {moments.sizes.sum():,} usable rows hold {n_present}."
        )


def _require_folds(moments: Moments, sample: Sample, has_groups: bool) -> None:
    """Refuse rows that cannot be dealt into folds from which each other's labels can be learnt."""
    n_distinct = len(np.unique(sample.hashes))
    if not has_groups and n_distinct < min(FEWEST_DISTINCT_ROWS, len(sample.rows) // 10):
        raise InputError(
            t"The features have only {counted(n_distinct, 'distinct row', 'distinct rows')}, and copies of a row are "
            t"never used to judge it. If equal rows are separate examples, pass their ids or numbers as "
            t"{Option('fold_by')}."
        )
    if np.count_nonzero(moments.sizes.sum(axis=1)) < 2:
        raise InputError(
            t"All of the rows fall into one fold, so none is left to learn from. Pass more rows, more groups in "
            t"{Option('fold_by')}, or another seed."
        )


def _notes(classes: ModelClasses, preparation: Preparation, fitted: fitting.Fitted) -> Iterator[str]:
    """Yield what the summary must say of the model."""
    if len(fitted.unjudged):
        labels = classes.names or range(classes.n_classes)
        names = [labels[index] for index in fitted.unjudged.tolist()]
        yield (
            f"{counted(len(fitted.unjudged), 'class is', 'classes are')} too small to judge, with fewer than "
            f"{FEWEST_ROWS} rows outside one fold, so no row of theirs is flagged: {listed(names, 5)}."
        )
    columns = preparation.limits.columns
    if len(columns):
        yield (
            f"{counted(len(columns), 'feature has', 'features have')} values far outside their usual range, which "
            f"were clipped. Counting from 0, they are {listed(columns.tolist(), 5)}."
        )
    spelt_as_null = [name for name in classes.names or () if name in NULLS]
    if spelt_as_null:
        yield f"{listed(spelt_as_null)} is read as a class. If it marks rows without a label, pass it as ignore_label."
