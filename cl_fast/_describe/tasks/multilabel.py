"""Describes rows that have any number of tags: multi-hot, sparse, or as lists of numbers or names."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from ..._errors import InputError
from ..._options import Label, TaskOptions
from ..._read import arrow
from ..._read.description import Description
from ..._read.flat import converted_part, flat_part
from ..._read.groups import Groups
from ..._read.labels import IGNORED, LabelCoder, ignored_labels
from ..._read.parts import NULLS, Column, ColumnReader, Part
from ..._read.tag_pairs import MultiHot, TagLists
from .. import id_columns, naming, samples, shapes, single_label, tabular
from ..arguments import Opened, as_lists, open_argument
from ..class_names import class_names_from, wants_sorted
from ..single_label import Checks

MOST_TAGS = shapes.MAX_CLASSES // 2
TELLING_LISTS, MOST_LISTS_SEEN = 256, 1 << 16


def describe(labels: object, pred_probs: object, options: TaskOptions, checks: Checks) -> Description:
    is_sorted = wants_sorted(options.class_names)
    names, is_one_table = (
        None if is_sorted else class_names_from(options.class_names),
        single_label.in_one_table(labels, pred_probs),
    )
    opened_probs = open_argument(labels if pred_probs is None else pred_probs, "pred_probs")
    if opened_probs.tables:
        probs, names = tabular.tag_columns.probabilities(opened_probs.tables, options, names, is_one_table)
    elif labels is None or pred_probs is None:
        raise InputError("Pass both labels and pred_probs, or one table that holds both.")
    else:
        probs = opened_probs.column("probs_col", options.probs_col)
    n_rows, n_tags = probs.shape[0], _count_tags(probs, names, options)

    opened_labels = opened_probs if is_one_table else _open_labels(labels, n_rows)
    opened_labels.take_blank_rows(n_rows)
    if opened_labels.tables:
        taken = probs.headings if is_one_table else ()
        tags, probs, names = tabular.tag_columns.labels(
            opened_labels.tables, opened_probs.tables, probs, options, names, taken
        )
    else:
        tags = opened_labels.column("label_col", options.label_col)
    shapes.check_lengths_agree(tags, probs, "probabilities", checks.allow_empty)
    is_listed = len(tags.shape) == 1 and bool(opened_labels.tables)
    first_lists = _first_lists(tags, n_tags) if is_listed else []
    multi_hot = _are_multi_hot(first_lists, n_tags, options) if is_listed else True
    if names is None and is_sorted:
        names = naming.sorted_labels(tags, options.ignore_label, n_tags) if multi_hot is False else None
    elif names is None:
        noted = single_label.class_label_names(opened_labels, tags)
        names = class_names_from(noted) if noted and len(noted) == n_tags and len(probs.headings) < 2 else None
        names = names or naming.from_headings(probs.headings, (tag for each in first_lists for tag in each))
    elif options.class_names is None and multi_hot is not None and len(tags.headings) < 2 and len(probs.headings) < 2:
        tabular.structs.require_matchable(
            names, [0] if multi_hot else [tag for each in first_lists for tag in each], probs
        )

    flat_probs = _flattened(probs, [flat_part(part) for part in _with_columns(probs).parts])
    if checks.check_sample and n_rows and options.logits:
        samples.require_logits(flat_probs)
    described = Description(
        labels=_flat_labels(tags, is_listed, multi_hot is not False, n_tags, names, options),
        probs=flat_probs,
        n_classes=2 * n_tags,
        coder=LabelCoder(None, IGNORED if ignored_labels(options.ignore_label) or options.blank_tags else ()),
        span=range(n_rows * n_tags),
        names=names,
        logits=options.logits,
        task="multilabel",
        groups=Groups.of_shape(n_rows, (n_tags,)),
        multi_hot=multi_hot,
        skip_invalid=options.on_invalid == "skip",
        threads=options.threads,
    )
    described = id_columns.with_group_ids(described, options, [opened_probs, opened_labels], checks.check_alignment)
    same = id_columns.by_group(id_columns.shared_index(labels, pred_probs)) if checks.check_alignment else []
    return replace(described, same_ids=[*described.same_ids, *same])


def _count_tags(probs: Column, names: Sequence[Label] | None, options: TaskOptions) -> int:
    if len(probs.shape) > 2:
        raise shapes.task_error("multilabel", probs, has_classes=True)
    n_tags = probs.shape[1] if len(probs.shape) == 2 else 1
    if n_tags > MOST_TAGS or probs.shape[0] * n_tags > shapes.MAX_ROWS or (probs.shape[0] and not n_tags):
        raise InputError(
            f"{probs.name} has shape {probs.shape}. There must be 1 to {MOST_TAGS:,} tags, and at most "
            f"{shapes.MAX_ROWS:,} values."
        )
    shapes.check_class_count(probs, n_tags, names, options.n_classes)
    return max(n_tags, 1)


def _open_labels(labels: object, n_rows: int) -> Opened:
    lists = as_lists(labels)
    if lists is None:
        return open_argument(labels, "labels", n_rows)
    if isinstance(lists, Sequence):
        lists = arrow.values.from_lists(lists, "labels")
    table = arrow.frames.one_column(lists, "labels")
    table.has_header = False
    return Opened([], [table])


def _could_be_either(values: list[object], n_tags: int) -> bool:
    """As [0, 1] can be, with two tags."""
    return len(values) == n_tags <= 2 and set(values) == set(range(n_tags))


def _first_lists(tags: Column, n_tags: int) -> list[list[object]]:
    """Some that show how the lists are to be read."""
    found, n_seen = list[list[object]](), 0
    with closing(ColumnReader(tags)) as reader:
        for piece in reader.batches(range(tags.shape[0]), most_bytes=1 << 16):
            lists = piece.drop_null().to_pylist()
            found, n_seen = found + [each for each in lists if not _could_be_either(each, n_tags)], n_seen + len(lists)
            if len(found) >= TELLING_LISTS or n_seen >= MOST_LISTS_SEEN:
                break
    return found[:TELLING_LISTS]


def _are_multi_hot(first_lists: list[list[object]], n_tags: int, options: TaskOptions) -> bool | None:
    """By the majority, so that a few bad rows are refused as such. None if nothing tells."""
    if options.multi_hot is not None or not first_lists:
        return options.multi_hot
    marks = [0, 1, None, *ignored_labels(options.ignore_label)]

    def is_multi_hot(values: list[object]) -> bool:
        is_about_full = len(values) == n_tags or len(values) > max(n_tags / 2, 4)
        return is_about_full and all(value in marks or value != value for value in values)

    return 2 * sum(map(is_multi_hot, first_lists)) > len(first_lists)


def _with_columns(column: Column) -> Column:
    """One tag may come as a vector."""
    if len(column.shape) > 1:
        return column
    return column._replace(parts=tuple(part._replace(shape=(*part.shape, 1)) for part in column.parts))


def _flattened(column: Column, parts: list[Part]) -> Column:
    return Column.of(parts, column.headings)._replace(name=column.name)


def _flat_labels(
    tags: Column, is_listed: bool, multi_hot: bool, n_tags: int, names: list[Label] | None, options: TaskOptions
) -> Column:
    if not is_listed and tags.shape[0] and _with_columns(tags).parts[0].shape[1:] != (n_tags,):
        if len(tags.shape) == 1 and isinstance(samples.first_values(tags, 1)[0], str):
            raise InputError(
                f"{tags.name} has one text for each row. Split each into a list of tags, as with str.split. For one "
                'class a row, pass task="classification".'
            )
        raise shapes.task_error(
            "multilabel", tags, has_classes=False, detail=f", and the probabilities {n_tags:,} columns"
        )
    coder = LabelCoder(names, options.ignore_label)
    blanks = options.blank_tags
    if blanks is None and any(each in (None, *NULLS) or each != each for each in ignored_labels(options.ignore_label)):
        blanks = "unknown"

    def flat(part: Part) -> Part:
        if multi_hot:
            return converted_part(part, n_tags, MultiHot(part.name, n_tags, options.ignore_label, blanks).convert)
        return converted_part(part, n_tags, TagLists(part.name, n_tags, coder, blanks).convert)

    return _flattened(tags, list(map(flat, tags.parts)))
