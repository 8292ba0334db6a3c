"""Describes images: in stacks, channels first or last, or with an array or a file for each."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from string import digits
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from ..._errors import InputError, Option, listed
from ..._options import InputOptions, Inputs
from ..._read.description import Description
from ..._read.flat import as_one_row, flat_part, planar_part
from ..._read.groups import Groups
from ..._read.locations import Location
from ..._read.parts import Column, Part
from ..._read.png import mask_part
from ..._read.schema import Schema
from ..._recognise import is_data_frame, is_pandas
from .. import archives, files, formats, row_ids, shapes, single_label
from ..arguments import Flattened, Opened, part_of
from ..inferred import Inferred

if TYPE_CHECKING:
    from ..._tasks.base import Task

MOST_CLASSES = 4096
MOST_PIXELS = 2**31  # in one image
MASK_SUFFIXES = (".png", ".npy", ".npz")
VALUE_SUFFIXES = (".npy", *archives.SUFFIXES)
_TASK = Option("task", "segmentation")


def infer(task: Task, inputs: Inputs, options: InputOptions) -> Inferred:
    """Infer the schema of masks and their probabilities. That of the pixels is as for any rows."""
    masks, values = _flattened(task, inputs)
    pixels = single_label.infer(task, Inputs(masks, values), replace(options, id_col=None))
    return row_ids.infer_of_groups(pixels, inputs.ids, options, masks.groups.n_groups, [masks])


def open_as(inputs: Inputs, schema: Schema) -> Description:
    """Open masks and their probabilities as a row for each pixel."""
    masks, values = _flattened(schema.task, inputs)
    pixels = single_label.open_as(Inputs(masks, values), schema)
    if pixels.n_classes > MOST_CLASSES:
        raise InputError(
            f"{pixels.values.column.name} has {pixels.n_classes:,} classes, past the limit of {MOST_CLASSES:,}."
        )
    pixels = replace(pixels, groups=masks.groups)
    if masks.source.parts and inputs.ids is None:
        return replace(pixels, info=replace(pixels.info, ids=_file_names(masks.source.parts)))
    return row_ids.with_group_info(pixels, inputs.ids, [])


def _flattened(task: Task, inputs: Inputs) -> tuple[Flattened, Opened]:
    """Return the masks and the values with a pixel in each row. The masks' source has their files, if each has one."""
    if isinstance(inputs.labels, Flattened) and isinstance(inputs.values, Opened):
        return inputs.labels, inputs.values
    if inputs.labels is None or inputs.values is None:
        raise InputError(t"{_TASK} takes masks and probabilities as arrays or files, and not as a table.")
    labels, pred_probs = (list(each) if _is_series(each) else each for each in (inputs.labels, inputs.values))
    masks = _open(labels, "labels", MASK_SUFFIXES)
    values = _open(pred_probs, "pred_probs", VALUE_SUFFIXES)
    is_one_matrix = len(masks) == 1 and len(masks[0].shape) == 2 and not masks[0].name.lower().endswith(".png")
    if is_one_matrix and not isinstance(labels, list | tuple):  # tags or padded sentences would pass for one image
        error = shapes.task_error(task, Column.of(masks), has_classes=False)
        raise InputError(t"{error} If it is one image, put it and its probabilities in lists.")
    has_file_each = all(len(mask.shape) == 2 and mask.is_file for mask in masks)
    if has_file_each and len(masks) > 1:
        values = _paired(
            masks,
            values,
            is_in_order=not _was_listed(labels, len(masks)),
            values_in_order=not _was_listed(pred_probs, len(values)),
        )
    stacks = [_as_stack(task, mask) for mask in masks]
    sizes = np.repeat([stack.shape[-2:] for stack in stacks], [stack.shape[0] for stack in stacks], axis=0)
    groups = _groups_of(sizes)
    flat_values = _flat_values(task, values, sizes)
    _require_same_classes(flat_values)
    source = Opened(masks) if has_file_each else Opened()
    return Flattened(list(map(flat_part, stacks)), groups=groups, source=source), Opened(flat_values)


def _groups_of(sizes: np.ndarray) -> Groups:
    """Return where images lie among the pixels, from the height and the width of each."""
    if (sizes < 1).any() or (sizes.prod(axis=1) > MOST_PIXELS).any():
        raise InputError(
            f"An image must have 1 to {MOST_PIXELS:,} pixels. The sizes run from {sizes.min()} to {sizes.max()}."
        )
    if len(sizes) and (sizes == sizes[0]).all():
        return Groups.of_shape(len(sizes), tuple(sizes[0].tolist()))
    return Groups.of_lengths(sizes.prod(axis=1), widths=sizes[:, 1].copy())


def _is_series(value: object) -> TypeGuard[Iterable[object]]:
    return is_pandas(value) and not is_data_frame(value)


def _open(value: object, name: str, suffixes: tuple[str, ...]) -> list[Part]:
    """Open a stack of images, a list of them, or files. Of a folder, take those with the first suffix that any has."""
    if isinstance(value, Opened):
        return list(value.parts)
    if files.names_files(value):
        return list(map(_open_file, files.expand(value, partial(files.with_suffixes, suffixes))))
    if isinstance(value, list | tuple) and value and np.ndim(value[0]) >= 2:
        arrays = (each if hasattr(each, "shape") else np.asarray(each) for each in value)
        return [part_of(each, f"{name}[{index}]") for index, each in enumerate(arrays)]
    if is_data_frame(value):
        raise InputError(t"{name} is a table. {_TASK} takes arrays, or files of them.")
    return [part_of(value, name)]


def _open_file(file: Location) -> Part:
    path = file.path
    if path.lower().endswith((".jpg", ".jpeg")):
        raise InputError(f"{path} is a JPEG, which does not keep the values of its pixels. Masks must be PNG or .npy.")
    opened = mask_part(file) if path.lower().endswith(".png") else formats.open_file(file, lambda _: False)
    if not isinstance(opened, Part):
        raise InputError(t"{path} is a table. {_TASK} takes .npy files, and masks also as PNG.")
    return opened


def _was_listed(value: object, n_files: int) -> bool:
    """Return whether the files come from a folder or a pattern, and so are not in an order of the user's own."""
    paths = value if isinstance(value, list | tuple) else [value]
    return files.names_files(value) and len(paths) < n_files


def _keys(parts: Sequence[Part]) -> list[tuple[int | str, ...]]:
    """Return what tells the files apart, with numbers kept whole.

    That is each path without what all of them start and end with, such as the folder and `_mask.png`.
    """
    paths = [part.name for part in parts]
    start = len(_shared_start(paths).rstrip(digits))
    end = len(_shared_start([path[start:][::-1] for path in paths]).rstrip(digits))
    return [tuple(files.natural_order(path[start : len(path) - end])) for path in paths]


def _shared_start(texts: Sequence[str]) -> str:
    letters = zip(min(texts), max(texts), strict=False)
    return "".join(pair[0] for pair in takewhile(lambda pair: pair[0] == pair[1], letters))


def _paired(masks: list[Part], values: list[Part], is_in_order: bool, values_in_order: bool) -> list[Part]:
    """Return the probabilities in the order of the masks' files. An order that the user gave counts if names fail."""
    are_shards = len(values) != len(masks) and sum(part.shape[0] for part in values) == len(masks)
    if are_shards or not all(part.is_file for part in values):
        if not is_in_order and [mask.name for mask in masks] != sorted(mask.name for mask in masks):
            raise InputError(
                "The masks' names sort differently as text and as numbers, and the probabilities have no names to "
                "go by. Pass a list of the masks' files, in the order of the probabilities."
            )
        return values
    keys = _keys(masks)
    value_keys = _keys(values)
    if len(keys) == len(set(keys)) == len(value_keys) and set(keys) == set(value_keys):
        by_key = dict(zip(value_keys, values, strict=True))
        return [by_key[key] for key in keys]
    if is_in_order and values_in_order:
        return values
    names = {key: Path(part.name).name for key, part in zip([*keys, *value_keys], [*masks, *values], strict=True)}
    unmatched = [names[key] for key in set(keys) ^ set(value_keys)]
    raise InputError(
        f"The {len(masks):,} masks and the {len(values):,} files of probabilities differ in their names: only one side "
        f"has {listed(sorted(unmatched), 5)}. Name them alike, or pass two lists of files in the same order."
    )


def _as_stack(task: Task, masks: Part) -> Part:
    """Return masks with one axis for the images, and two for their pixels."""
    if len(masks.shape) == 3 or (len(masks.shape) == 4 and masks.shape[1] == 1):
        return masks
    if len(masks.shape) == 4 and masks.shape[3] == 1:  # as Keras has them
        return masks._replace(shape=masks.shape[:3])
    if len(masks.shape) == 2:
        return as_one_row(masks)
    raise shapes.task_error(task, Column.of([masks]), has_classes=False)


def _flat_values(task: Task, values: Sequence[Part], sizes: np.ndarray) -> list[Part]:
    """Return the values with a pixel in each row.

    The masks' sizes tell which axis has the classes. If both ends fit, it is the first.
    """
    is_one_each = len(values) == len(sizes) or all(len(part.shape) == 2 for part in values)
    most_axes_of_one = 3 if is_one_each else 2
    stacks = [as_one_row(part) if len(part.shape) <= most_axes_of_one else part for part in values]
    if len(sizes) == 1 and stacks[0].shape[-2:] != tuple(sizes[0]) != stacks[0].shape[1:3]:
        raise shapes.task_error(task, Column.of(values[:1]), has_classes=True)
    if (count := sum(stack.shape[0] for stack in stacks)) != len(sizes):
        raise InputError(f"The lengths differ: there are {len(sizes):,} masks, and probabilities for {count:,} images.")
    parts = []
    first = 0
    for stack, given in zip(stacks, values, strict=True):
        wanted = sizes[first : first + stack.shape[0]]
        if len(stack.shape) == 4 and stack.shape[1] > 1 and (wanted == stack.shape[2:]).all():
            parts.append(planar_part(stack))
        elif len(stack.shape) in (3, 4) and stack.shape[1:-2] in ((), (1,)) and (wanted == stack.shape[-2:]).all():
            parts.append(flat_part(stack))
        elif len(stack.shape) == 4 and (wanted == stack.shape[1:3]).all():
            parts.append(flat_part(stack, has_classes=True))
        else:
            size = " x ".join(map(str, wanted[0]))
            raise InputError(
                f"{given.name} has shape {given.shape}, but mask {first} is {size}. Pass K x {size} or "
                f"{size} x K values for each image. If the model's output is smaller, resize it first."
            )
        first += len(wanted)
    return parts


def _require_same_classes(parts: Sequence[Part]) -> None:
    for part in parts:
        if part.shape[0] and parts[0].shape[0] and part.shape[1:] != parts[0].shape[1:]:
            counts = [each.shape[1] if len(each.shape) > 1 else 1 for each in (parts[0], part)]
            raise InputError(f"{parts[0].name} has {counts[0]} values for each pixel, and {part.name} has {counts[1]}.")


def _file_names(masks: Sequence[Part]) -> Column:
    """Return the ids of masks in files: their paths from the folder that all are in."""
    folder = os.path.commonpath([os.path.dirname(os.path.abspath(mask.name)) for mask in masks])
    names = np.array([os.path.relpath(mask.name, folder) for mask in masks], object)
    part = part_of(names, "the masks' names")._replace(is_file=True)  # so that they may go to the workers
    return Column.of([part])._replace(by_group=True)
