"""Puts the guesses about each argument together, for rows with one label each."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._errors import InputError
from .._options import FeatureOptions, InputOptions, Label
from .._read.description import Description
from .._read.labels import UNKNOWN, LabelCoder, as_number
from .._read.parts import NULLS, Column
from . import features, headings, id_columns, samples, shapes, tabular
from .arguments import Opened, open_argument
from .class_names import class_names_from


class Checks(NamedTuple):
    allow_empty: bool
    check_sample: bool  # for the whole input, and not for one of its partitions
    check_alignment: bool  # a column that two tables share is then compared if it looks like an id


def in_one_table(labels: object, pred_probs: object) -> bool:
    is_same_path = isinstance(labels, str) and isinstance(pred_probs, str) and labels == pred_probs
    return labels is None or pred_probs is None or labels is pred_probs or is_same_path


def describe(labels: object, pred_probs: object, options: InputOptions, checks: Checks) -> Description:
    allow_empty, check_sample, check_alignment = checks
    names, is_one_table = class_names_from(options.class_names), in_one_table(labels, pred_probs)
    are_features = isinstance(options, FeatureOptions)
    role = "features" if are_features else "pred_probs"
    opened_probs = open_argument(labels if pred_probs is None else pred_probs, role)
    if opened_probs.tables:
        probs = tabular.columns.probabilities(opened_probs.tables, options, names, is_one_table)
    elif labels is None or pred_probs is None:
        raise InputError(f"Pass both labels and {role}, or one table that holds both.")
    else:
        probs = opened_probs.column(options.values_option, options.probs_col)
    n_rows = probs.shape[0]

    opened_top = opened_probs if options.top_classes is None else open_argument(options.top_classes, "top_classes")
    top_classes = _top_classes(opened_top, options, probs)
    naming = naming_headings(probs) if names is None and top_classes is None and not are_features else ()
    if naming:
        names = names_from(naming, ())

    def is_label(line: str) -> bool:
        if options.label_col is not None:
            return False
        if are_features and names is None:  # any word can be a class
            return not tabular.columns.LABEL_HEADER.fullmatch(line.strip())
        is_known = LabelCoder(names, options.ignore_label, from_text=True).code(line) != UNKNOWN
        return is_known or as_number(line.strip()) is not None or _names_within(naming, [line]) is not None

    opened_labels = opened_probs if is_one_table else open_argument(labels, "labels", n_rows, is_label)
    taken = [*options.named_columns, *(probs.headings if is_one_table else ())]
    label_column = labels_in(opened_labels, options, taken)
    if naming:
        names = names_from(naming, samples.first_values(label_column))
    ids = id_columns.find_ids(options, n_rows, [opened_probs, opened_labels])

    groups = None
    if isinstance(options, FeatureOptions):
        n_classes, check_sample = max(features.count_features(probs, options.n_features), 2), False
        shapes.check_same_rows(label_column, probs, "features", allow_empty)
        features.require_without_labels(probs, [*label_column.headings, getattr(labels, "name", None)])
        groups = features.find_groups(options.fold_by, n_rows, [opened_probs, opened_labels])
    else:
        n_classes = shapes.count_classes(probs, top_classes, names, options.n_classes, options.logits)
        shapes.check_same_rows(label_column, probs, "probabilities", allow_empty)
        shapes.check_widths(label_column, probs, n_classes)
    shapes.check_lengths(probs, ids, top_classes)
    if check_sample and n_rows and options.logits:
        samples.require_logits(probs)
    elif check_sample and n_rows and probs.headings and probs.shape[1:] == () and top_classes is None:
        tabular.columns.require_positive_scores(opened_probs.table, probs, label_column.headings * is_one_table)
    same_ids = id_columns.shared_ids([opened_probs, opened_labels, opened_top], ids, options, guess=check_alignment)
    if check_alignment:
        same_ids += id_columns.shared_index(labels, pred_probs)
    return Description(
        labels=label_column,
        probs=probs,
        n_classes=n_classes,
        coder=LabelCoder(names, options.ignore_label, any(part.from_text for part in label_column.parts)),
        span=range(n_rows),
        names=names,
        ids=ids,
        top_classes=top_classes,
        logits=options.logits,
        holds_features=are_features,
        fold_groups=groups,
        skip_invalid=options.on_invalid == "skip",
        threads=options.threads,
        same_ids=same_ids,
    )


def labels_in(opened: Opened, options: InputOptions, taken: Sequence[str | None]) -> Column:
    return opened.column("label_col", options.label_col, lambda table: tabular.columns.guess_labels(table, taken))


def _top_classes(opened: Opened, options: InputOptions, probs: Column) -> Column | None:
    if options.top_classes is None and options.top_classes_col is None:
        return None
    name = options.top_classes_col
    return opened.column(
        "top_classes_col", name, lambda table: tabular.columns.guess_top_classes(table, probs.headings)
    )


def naming_headings(probs: Column) -> Sequence[str]:
    """Headings that may name the classes. Whether they do so after a prefix, only the labels can tell."""
    return probs.headings if len(probs.headings) > 1 and not headings.merely_count(probs.headings) else ()


def names_from(naming: Sequence[str], labels: Iterable[object]) -> list[Label] | None:
    whole = [int(name) for name in naming] if all(map(str.isdecimal, naming)) else naming
    return _names_within(naming, labels) or class_names_from(whole)


def _names_within(columns: Sequence[str], labels: Iterable[object]) -> list[Label] | None:
    """The classes, if the labels are words that the headings have after a prefix."""
    texts = dict.fromkeys(label.strip() for label in labels if isinstance(label, str))
    words = [text for text in texts if text not in NULLS and as_number(text) is None]
    return None if set(words) & set(columns) else class_names_from(headings.names_within(columns, words))
