"""Puts the guesses about each argument together, for rows with one label each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._errors import InputError
from .._options import FeatureOptions, InputOptions, Label
from .._read import arrow
from .._read.description import Description
from .._read.labels import UNKNOWN, LabelCoder, as_number
from .._read.parts import Column
from . import features, headings, id_columns, naming, samples, shapes, tabular
from .arguments import Opened, open_argument
from .class_names import class_names_from, wants_sorted


class Checks(NamedTuple):
    allow_empty: bool
    check_sample: bool  # for the whole input, and not for one of its partitions
    check_alignment: bool  # a column that two tables share is then compared if it looks like an id


def in_one_table(labels: object, pred_probs: object) -> bool:
    is_same_path = isinstance(labels, str) and isinstance(pred_probs, str) and labels == pred_probs
    return labels is None or pred_probs is None or labels is pred_probs or is_same_path


class _Columns(NamedTuple):
    opened_labels: Opened
    opened_probs: Opened
    opened_top: Opened
    labels: Column
    probs: Column
    top_classes: Column | None
    names: list[Label] | None


def _is_label(options: InputOptions, names: list[Label] | None, columns: Sequence[str]) -> Callable[[str], bool]:
    """Tells the first line of a text file of labels from a header."""
    known = names or naming.from_headings(columns, ())
    coder = LabelCoder(known, options.ignore_label, from_text=True)
    is_any_word = names is None and (isinstance(options, FeatureOptions) or wants_sorted(options.class_names))

    def is_label(line: str) -> bool:
        if options.label_col is not None:
            return False
        if is_any_word:
            return not headings.LABEL_HEADER.fullmatch(line.strip())
        is_known = coder.code(line) != UNKNOWN or as_number(line.strip()) is not None
        return is_known or (names is None and naming.names_within(columns, [line]) is not None)

    return is_label


def _choose_columns(labels: object, pred_probs: object, options: InputOptions) -> _Columns:
    given_names = None if wants_sorted(options.class_names) else class_names_from(options.class_names)
    is_one_table, role = (
        in_one_table(labels, pred_probs),
        "features" if isinstance(options, FeatureOptions) else "pred_probs",
    )
    opened_probs = open_argument(labels if pred_probs is None else pred_probs, role)
    if opened_probs.tables:
        probs, names = tabular.columns.probabilities(opened_probs.tables, options, given_names, is_one_table)
    elif labels is None or pred_probs is None:
        raise InputError(f"Pass both labels and {role}, or one table that holds both.")
    else:
        probs, names = opened_probs.column(options.values_option, options.probs_col), given_names
    opened_top = opened_probs if options.top_classes is None else open_argument(options.top_classes, "top_classes")
    top_classes = _top_classes(opened_top, options, probs)
    columns = probs.headings if top_classes is None and role == "pred_probs" else ()

    is_label = _is_label(options, names, columns)
    opened_labels = opened_probs if is_one_table else open_argument(labels, "labels", probs.shape[0], is_label)
    if opened_probs.take_blank_rows(opened_labels.n_rows):
        return _choose_columns(opened_labels, opened_probs, options)
    opened_labels.take_blank_rows(opened_probs.n_rows)
    taken = [*options.named_columns, *(probs.headings if is_one_table else ())]
    taken += top_classes.headings if top_classes and is_one_table else ()
    label_column = labels_in(opened_labels, options, taken)
    width = probs.shape[1] if len(probs.shape) == 2 and probs.shape[1] > 1 else 2
    noted = class_label_names(opened_labels, label_column) if options.class_names is None else None
    if noted and (role == "features" or top_classes is not None or len(noted) == width):
        return _choose_columns(opened_labels, opened_probs, replace(options, class_names=noted))
    if wants_sorted(options.class_names) and role == "pred_probs":
        width = width if top_classes is None else options.n_classes or 0
        found = naming.sorted_labels(label_column, options.ignore_label, width)
        return _choose_columns(opened_labels, opened_probs, replace(options, class_names=found))
    if names is None:
        names = naming.from_headings_and_labels(probs, label_column, options.ignore_label) if len(columns) > 1 else None
    elif given_names is None:
        tabular.structs.require_matchable(names, samples.first_values(label_column), probs)
    return _Columns(opened_labels, opened_probs, opened_top, label_column, probs, top_classes, names)


def class_label_names(opened: Opened, labels: Column) -> list[str] | None:
    """Those that Hugging Face's `datasets` has noted for the column, unless they could be taken for its numbers."""
    if not opened.tables or len(labels.headings) != 1:
        return None
    names = arrow.hub.class_label_names(opened.table.schema, labels.headings[0])
    return None if names and all(map(str.isdecimal, names)) else names


def describe(labels: object, pred_probs: object, options: InputOptions, checks: Checks) -> Description:
    allow_empty, check_sample, check_alignment = checks
    opened_labels, opened_probs, opened_top, label_column, probs, top_classes, names = _choose_columns(
        labels, pred_probs, options
    )
    n_rows, is_one_table = probs.shape[0], opened_labels is opened_probs
    are_features = isinstance(options, FeatureOptions)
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
        shown=id_columns.find_shown(options, n_rows, [opened_labels, opened_probs]),
        top_classes=top_classes,
        logits=options.logits,
        holds_features=are_features,
        fold_groups=groups,
        skip_invalid=options.on_invalid == "skip",
        threads=options.threads,
        same_ids=same_ids,
        is_one_table=is_one_table,
    )


def labels_in(opened: Opened, options: InputOptions, taken: Sequence[str | None]) -> Column:
    return opened.column("label_col", options.label_col, lambda table: tabular.columns.guess_labels(table, taken))


def _top_classes(opened: Opened, options: InputOptions, probs: Column) -> Column | None:
    if options.top_classes is None and options.top_classes_col is None:
        return None
    if opened.tables:
        return tabular.columns.top_classes(opened.tables, options.top_classes_col, probs.headings)
    return opened.column("top_classes_col", options.top_classes_col)
