"""Describes any input, as its task or its being an ensemble asks."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from .._ensemble import Ensemble
from .._errors import InputError
from .._named_probs import NamedProbs
from .._options import InputOptions, TaskName, TaskOptions
from .._read.description import Description
from .._read.files import without_secrets
from .._read.labels import LabelCoder
from .._read.parts import Column
from . import archives, files, single_label
from .arguments import Opened, open_argument
from .class_names import class_names_from
from .ensembles import describe_ensemble
from .single_label import Checks
from .tasks import multilabel, segmentation, tokens

DESCRIBERS: dict[TaskName, Callable[[object, object, TaskOptions, Checks], Description]] = {
    "multilabel": multilabel.describe,
    "tokens": tokens.describe,
    "segmentation": segmentation.describe,
}


def describe(
    labels: object,
    pred_probs: object,
    options: InputOptions,
    *,
    allow_empty: bool = False,
    check_sample: bool = True,
    check_alignment: bool = False,
) -> Description:
    """With one of `labels` and `pred_probs` None, the other is a table that holds both. `Checks` has the keywords."""
    if labels is None and pred_probs is None:
        raise InputError("Pass labels and pred_probs or features, or one table that holds both.")
    checks = Checks(allow_empty, check_sample, check_alignment)
    if any(isinstance(each, Ensemble) for each in (labels, pred_probs, options.probs_col)):
        return describe_ensemble(labels, pred_probs, options, partial(describe, **checks._asdict()), checks)
    labels, pred_probs, options = _with_arrays_chosen(labels, pred_probs, options)
    if options.class_names is None and isinstance(pred_probs, NamedProbs):
        options = replace(options, class_names=pred_probs.class_names)
    if isinstance(options, TaskOptions):
        return DESCRIBERS[options.task](labels, pred_probs, options, checks)
    return single_label.describe(labels, pred_probs, options, checks)


def _array_in(value: object, name: object) -> Opened | None:
    """If the value is paths of archives, the array of this name in each."""
    first = value[0] if isinstance(value, list | tuple) and value else value
    if not (isinstance(name, str) and isinstance(first, str | os.PathLike)):
        return None
    if not without_secrets(os.fspath(first)).lower().endswith(archives.SUFFIXES):
        return None
    return Opened([archives.open_array(file, name) for file in files.expand(value)], [])


def _with_arrays_chosen(labels: object, probs: object, options: InputOptions) -> tuple[object, object, InputOptions]:
    """In an archive, `label_col` and `probs_col` name arrays."""
    label_array = _array_in(probs if labels is None else labels, options.label_col)
    probs_array = _array_in(labels if probs is None else probs, options.probs_col)
    if label_array:
        labels, probs, options = label_array, labels if probs is None else probs, replace(options, label_col=None)
    return (labels, probs_array, replace(options, probs_col=None)) if probs_array else (labels, probs, options)


def describe_labels(labels: object, options: InputOptions) -> tuple[Column, LabelCoder]:
    """For the few functions that take no probabilities."""
    column = single_label.labels_in(open_argument(labels, "labels", n_rows=-1), options, ())
    return column, LabelCoder(class_names_from(options.class_names), options.ignore_label, column.parts[0].from_text)


def resolved(description: Description, options: InputOptions) -> InputOptions:
    """Options that leave nothing to guess, so that every partition of a table is read as this one is."""
    headings, columns = description.labels.headings, description.probs.headings
    probs_col = columns[0] if len(columns) == 1 else columns or None
    options = replace(options, label_col=headings[0] if len(headings) == 1 else options.label_col)
    options = replace(options, class_names=description.names, show_cols=list(description.shown))
    if options.id_col is not None and description.ids and description.ids.headings:
        options = replace(options, id_col=description.ids.headings[0])
    if isinstance(options, TaskOptions):
        [words_col] = (description.words and description.words.headings) or [options.words_col]
        options = replace(options, words_col=words_col, multi_hot=description.multi_hot)
    return options if isinstance(options.probs_col, Ensemble) else replace(options, probs_col=probs_col)
