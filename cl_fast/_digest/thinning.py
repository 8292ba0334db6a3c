"""Decides what to keep of a block's values, so that input which is dear to read is read once."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .._kernels.rows import Dense
from .._read.blocks import Block, BlockInput
from .._read.description import WIDE, Description
from .._read.values import TopK
from . import hard_rows, label_probs, large_values
from .hard_rows import HardRows
from .label_probs import LabelProbs, Levels
from .large_values import LargeValues
from .store import Store

ASSUMED_MEMORY = 16 << 30  # bytes, where the system does not say
WIDE_BYTES = 8 << 30  # wide rows thin to so little that it pays well before the system's cache is full
ROWS_PER_CELL = 100  # with fewer, some quota of the joint mostly needs rivals that are not among the large values


class Thinned(NamedTuple):
    """What is kept of a block's values, if anything: the large ones of wide rows, or the label's of narrow ones."""

    large_values: LargeValues | None = None
    label_probs: LabelProbs | None = None
    hard_rows: HardRows | None = None


@cache
def cache_bytes() -> int:
    """Return how much of a file the system is likely to cache: most of the machine's memory, or of a container's."""
    memory = ASSUMED_MEMORY
    with suppress(AttributeError, ValueError, OSError):  # Windows does not say
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(ValueError, OSError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory * 2 // 3


def _is_slow_to_read(description: Description) -> bool:
    """Return whether the values have to be decoded, or are too many for the system's cache."""
    column = description.values.column
    part = column.parts[0]
    if part.needs_decoding:
        return True
    if part.bytes_in_memory:
        return False
    size = column.shape[0] * description.n_classes * part.item_size
    return size > cache_bytes() or (size > WIDE_BYTES and description.n_classes >= WIDE)


def is_worth_thinning(description: Description) -> bool:
    """Return whether a thinned copy is cheaper than reading the input again. If not, the digest is a view of it."""
    values = description.values
    part = values.column.parts[0]
    if not values.can_be_thinned:
        return False
    if description.has_images and (values.are_logits or part.is_planar):
        return True
    if isinstance(values, TopK):
        return part.needs_decoding
    if part.values_per_row:
        return False
    if values.are_logits and description.n_classes >= WIDE:  # the softmax costs more than reading does
        return True
    return _is_slow_to_read(description)


def _thin_narrow(block: Block, levels: Levels, n_threads: int, store: Store) -> Thinned:
    """Keep each row's label probability, and the hard rows whole."""
    if not isinstance(block.rows, Dense):
        return Thinned()
    split = label_probs.split(block, levels, n_threads, store)
    if split is None:
        return Thinned()
    hard = hard_rows.keep(block.rows, split.hard_places, store, with_values=True)
    return Thinned(label_probs=split.label_probs, hard_rows=hard)


def _thin_planes(source: BlockInput, levels: Levels, n_threads: int, store: Store) -> Thinned:
    """Keep each pixel's label probability, and the hard pixels as rows, of images with a plane for each class."""
    labels = source.labels()
    split = label_probs.split_planes(labels, source.reader.values(source.span), levels, n_threads, store)
    if split is None:
        return Thinned()
    hard = hard_rows.keep_pixels(labels.rows, split.hard_places, split.hard_values, store)
    return Thinned(label_probs=split.label_probs, hard_rows=hard)


def _thin_wide(source: BlockInput, n_threads: int, store: Store) -> Thinned:
    """Keep each row's large values. Keep the close rows whole too, if they will be needed and are dear to read."""
    description = source.reader.description
    needs_close_rows = description.values.column.shape[0] < ROWS_PER_CELL * description.n_classes**2
    with_values = needs_close_rows and _is_slow_to_read(description)
    # The softmax of the whole block is made only if something needs it.
    as_logits = description.values.are_logits and not (with_values or description.schema.skip_invalid)
    block = source.logits() if as_logits else source.block
    if not isinstance(block.rows, Dense):
        return Thinned()
    thinned = large_values.thin(block, as_logits, n_threads, store)
    if thinned is None:
        return Thinned()
    hard = hard_rows.keep(block.rows, thinned.close_places, store, with_values)
    return Thinned(large_values=thinned.large_values, hard_rows=hard)


def thin(source: BlockInput, levels: Levels, n_threads: int, store: Store) -> Thinned:
    """Put what later passes need of a block's values in the store. The result is empty if that cannot be done."""
    description = source.reader.description
    if isinstance(description.values, TopK):
        return Thinned(large_values=large_values.keep_whole(source.block, store))
    if source.part.is_planar and not (description.values.are_logits or description.schema.skip_invalid):
        return _thin_planes(source, levels, n_threads, store)
    if description.n_classes < WIDE:
        return _thin_narrow(source.block, levels, n_threads, store)
    return _thin_wide(source, n_threads, store)
