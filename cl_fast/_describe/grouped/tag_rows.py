"""Rows that have any number of tags: multi-hot, sparse, or as lists of numbers or names."""

from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from ..._errors import InputError, Option
from ..._options import InputOptions, Inputs, Label
from ..._read.description import Description
from ..._read.flat import converted_part, flat_part
from ..._read.groups import Groups
from ..._read.labels import IGNORED, LabelCoder, ignored_labels
from ..._read.parts import NULLS, Column, ColumnReader, Part
from ..._read.schema import Schema
from ..._read.tag_lists import MultiHot, TagLists
from ..._read.tag_pairs import TagValues
from ..._recognise import is_nan, is_pandas
from .. import naming, row_ids, samples, shapes, tabular
from ..arguments import Opened, as_lists, open_argument, open_lists
from ..class_names import class_names_from, wants_sorted
from ..inferred import Inferred, given_schema, hub_class_names, in_one_table, open_values, values_column

if TYPE_CHECKING:
    from ..._tasks.base import Task

MOST_TAGS = shapes.MAX_CLASSES // 2
TELLING_LISTS = 256  # that are looked at to learn how the lists are to be read
MOST_LISTS_SEEN = 1 << 16  # in the search for those


def infer(task: Task, inputs: Inputs, options: InputOptions) -> Inferred:
    """Infer the columns, whether lists of tags are multi-hot, and the names of the tags."""
    if not isinstance(options.label_col, str | None):
        options = replace(options, label_col=list(map(str, options.label_col)) or None)
    schema = given_schema(task, options)
    values = open_values(inputs, schema)
    if values.tables:
        schema = tabular.tag_columns.infer_values(schema, values.tables, options, in_one_table(inputs))
    else:
        values.choose("probs_col", options.values_col)  # refuses the name of a column
    probs = values_column(values, schema)
    n_tags = _count_tags(probs, schema)
    shapes.check_class_count(probs, n_tags, schema.class_names, schema.width)

    labels = _open_labels(inputs, values)
    labels.take_blank_rows(values.n_rows)
    if labels.tables:
        value_headings = values.headings(schema.value_cols)
        schema = tabular.tag_columns.infer_labels(schema, labels.table, value_headings, options, labels is values)
    elif isinstance(options.label_col, str):
        labels.choose("label_col", options.label_col)  # likewise
    tags = _labels_column(labels, schema)
    first_lists = []
    if _are_lists(labels, tags):
        first_lists = _first_lists(tags, n_tags)
        schema = replace(schema, multi_hot=_are_multi_hot(first_lists, n_tags, options))
    first_tags = [tag for each in first_lists for tag in each]
    schema = replace(schema, class_names=_tag_names(labels, values, schema, options, first_tags, n_tags))

    rows = Inferred(replace(inputs, labels=labels, values=values), schema)
    holders = row_ids.holders(options.id_col, values, labels, schema)
    return row_ids.infer_of_groups(rows, inputs.ids, options, values.n_rows, holders)


def _tag_names(
    labels: Opened, values: Opened, schema: Schema, options: InputOptions, first_tags: list[object], n_tags: int
) -> list[Label] | None:
    """Return the name of each tag: as the schema has them, sorted, as Hugging Face noted them, or from headings."""
    value_headings = values.headings(schema.value_cols)
    label_headings = labels.headings(schema.label_cols)
    if schema.class_names is not None:
        are_from_pairs = options.class_names is None and len(label_headings) < 2 and len(value_headings) < 2
        if are_from_pairs and schema.multi_hot is not None:
            first_labels = [0] if schema.multi_hot else first_tags
            tabular.structs.require_matchable(schema.class_names, first_labels, values_column(values, schema))
        return schema.class_names
    if wants_sorted(options.class_names):
        if schema.multi_hot is not False:
            return None
        return naming.sorted_labels(_labels_column(labels, schema), options.ignore_label, n_tags)
    noted = hub_class_names(labels, label_headings)
    if noted and len(noted) == n_tags and len(value_headings) < 2:
        return class_names_from(noted)
    return naming.from_headings(value_headings, first_tags)


def open_as(inputs: Inputs, schema: Schema) -> Description:
    """Open rows of tags as a row for each pair of a row and a tag."""
    values = open_values(inputs, schema)
    labels = _open_labels(inputs, values)
    probs = values_column(values, schema)
    tags = _labels_column(labels, schema)
    n_tags = _count_tags(probs, schema)
    shapes.check_lengths_agree(tags, probs, "probabilities")
    flat_labels = _flat_labels(tags, _are_lists(labels, tags), n_tags, schema)
    shapes.check_class_count(probs, n_tags, schema.class_names, schema.width)

    flat_probs = _flattened(probs, [flat_part(part) for part in _with_columns(probs).parts])
    has_unknown_tags = ignored_labels(schema.ignore_label) or schema.blank_tags
    pairs = Description(
        schema,
        labels=flat_labels,
        coder=LabelCoder(None, IGNORED if has_unknown_tags else ()),
        values=TagValues(flat_probs, 2 * n_tags, schema.are_logits),
        span=range(values.n_rows * n_tags),
        groups=Groups.of_shape(values.n_rows, (n_tags,)),
    )
    same_ids = row_ids.shared_index(labels, values) if schema.compares_indexes else []
    return row_ids.with_group_info(pairs, inputs.ids, row_ids.holders(schema.id_col, values, labels, schema), same_ids)


def _count_tags(probs: Column, schema: Schema) -> int:
    """Return how many tags some probabilities are of. Refuse shapes and sizes that cannot be audited."""
    if len(probs.shape) > 2:
        raise shapes.task_error(schema.task, probs, has_classes=True)
    n_tags = probs.shape[1] if len(probs.shape) == 2 else 1
    if n_tags > MOST_TAGS or probs.shape[0] * n_tags > shapes.MAX_ROWS or (probs.shape[0] and not n_tags):
        raise InputError(
            f"{probs.name} has shape {probs.shape}. There must be 1 to {MOST_TAGS:,} tags, and at most "
            f"{shapes.MAX_ROWS:,} values."
        )
    return max(n_tags, 1)


def _open_labels(inputs: Inputs, values: Opened) -> Opened:
    if in_one_table(inputs):
        return values
    lists = as_lists(inputs.labels)
    if lists is None:
        return open_argument(inputs.labels, "labels", values.n_rows)
    original = inputs.labels if is_pandas(inputs.labels) else None
    return replace(open_lists(lists, "labels"), original=original)


def _labels_column(labels: Opened, schema: Schema) -> Column:
    return tabular.tag_columns.labels_column(labels.tables, schema.label_cols) if labels.tables else labels.column()


def _are_lists(labels: Opened, tags: Column) -> bool:
    return bool(labels.tables) and len(tags.shape) == 1


def _could_be_either(values: list[object], n_tags: int) -> bool:
    """Return whether a list could be multi-hot or name its tags, as [0, 1] can with two tags."""
    return len(values) == n_tags <= 2 and set(values) == set(range(n_tags))


def _first_lists(tags: Column, n_tags: int) -> list[list[object]]:
    """Return the first lists that show how all are to be read."""
    found: list[list[object]] = []
    n_seen = 0
    with closing(ColumnReader(tags)) as reader:
        for piece in reader.batches(range(tags.shape[0]), most_bytes=1 << 16):
            lists = piece.drop_null().to_pylist()
            found += [each for each in lists if not _could_be_either(each, n_tags)]
            n_seen += len(lists)
            if len(found) >= TELLING_LISTS or n_seen >= MOST_LISTS_SEEN:
                break
    return found[:TELLING_LISTS]


def _are_multi_hot(first_lists: list[list[object]], n_tags: int, options: InputOptions) -> bool | None:
    """Return whether the lists have 0 or 1 for each tag, or None if there are none to tell.

    The majority decides, so that a few bad rows are refused as such.
    """
    if not first_lists:
        return None
    marks = [0, 1, None, *ignored_labels(options.ignore_label)]

    def is_multi_hot(values: list[object]) -> bool:
        is_about_full = len(values) == n_tags or len(values) > max(n_tags / 2, 4)
        return is_about_full and all(value in marks or is_nan(value) for value in values)

    return 2 * sum(map(is_multi_hot, first_lists)) > len(first_lists)


def _with_columns(column: Column) -> Column:
    """Return a column as a matrix, since one tag may come as a vector."""
    if len(column.shape) > 1:
        return column
    return column._replace(parts=tuple(part._replace(shape=(*part.shape, 1)) for part in column.parts))


def _flattened(column: Column, parts: list[Part]) -> Column:
    return Column.of(parts, column.headings)._replace(name=column.name)


def _flat_labels(tags: Column, are_lists: bool, n_tags: int, schema: Schema) -> Column:
    """Return a column with 1, 0 or IGNORED for each pair of a row and a tag."""
    if not are_lists and tags.shape[0] and _with_columns(tags).parts[0].shape[1:] != (n_tags,):
        if len(tags.shape) == 1 and isinstance(samples.first_values(tags, 1)[0], str):
            raise InputError(
                t"{tags.name} has one text for each row. Split each into a list of tags, as with str.split. For one "
                t"class a row, pass {Option('task', 'classification')}."
            )
        detail = f", and the probabilities {n_tags:,} columns"
        raise shapes.task_error(schema.task, tags, has_classes=False, detail=detail)
    coder = LabelCoder(schema.class_names, schema.ignore_label)
    blanks = schema.blank_tags
    if blanks is None and any(each in (None, *NULLS) or is_nan(each) for each in ignored_labels(schema.ignore_label)):
        blanks = "unknown"

    def flat(part: Part) -> Part:
        if are_lists and schema.multi_hot is False:
            return converted_part(part, n_tags, TagLists(part.name, n_tags, coder, blanks).convert)
        return converted_part(part, n_tags, MultiHot(part.name, n_tags, schema.ignore_label, blanks).convert)

    return _flattened(tags, list(map(flat, tags.parts)))
