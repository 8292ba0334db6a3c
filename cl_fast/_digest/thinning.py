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

WIDE_BYTES = 8 << 30  # wide rows thin to so little that it pays well before the system's cache is full
ROWS_PER_CELL = 100  # with fewer, some quota of the joint mostly needs rivals that are not among the large values


class Thinned(NamedTuple):
    """Wide rows have their large values, narrow ones their label's probability. With neither, this is empty."""

    large_values: LargeValues | None = None
    label_probs: LabelProbs | None = None
    hard_rows: HardRows | None = None


@cache
def cache_bytes() -> int:
    """How much of a file the system can be expected to keep: most of the machine's memory, or of a container's."""
    memory = 16 << 30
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
    return _is_slow_to_read(description) or (values.are_logits and description.n_classes >= WIDE)


def _thin_narrow(block: Block, levels: Levels, n_threads: int, store: Store) -> Thinned:
    if not isinstance(block.rows, Dense) or not (split := label_probs.split(block, levels, n_threads, store)):
        return Thinned()
    return Thinned(label_probs=split[0], hard_rows=hard_rows.keep(block.rows, split[1], store, with_values=True))


def _thin_planes(source: BlockInput, levels: Levels, n_threads: int, store: Store) -> Thinned:
    labels, pixels = source.labels(), source.reader.values(source.span)
    if not (split := label_probs.split_planes(labels, pixels, levels, n_threads, store)):
        return Thinned()
    return Thinned(label_probs=split[0], hard_rows=hard_rows.keep_pixels(labels.rows, *split[1:], store))


def thin(source: BlockInput, levels: Levels, n_threads: int, store: Store) -> Thinned:
    description = source.reader.description
    if isinstance(description.values, TopK):
        return Thinned(large_values.keep_whole(source.block, store))
    if source.part.is_planar and not (description.values.are_logits or description.schema.skip_invalid):
        return _thin_planes(source, levels, n_threads, store)
    if description.n_classes < WIDE:
        return _thin_narrow(source.block, levels, n_threads, store)
    is_needed = description.values.column.shape[0] < ROWS_PER_CELL * description.n_classes**2
    with_values = is_needed and _is_slow_to_read(description)
    # The softmax of the whole block is made only if something needs it.
    as_logits = description.values.are_logits and not (with_values or description.schema.skip_invalid)
    block = source.logits() if as_logits else source.block
    if not isinstance(block.rows, Dense) or not (thinned := large_values.thin(block, as_logits, n_threads, store)):
        return Thinned()
    return Thinned(large_values=thinned[0], hard_rows=hard_rows.keep(block.rows, thinned[1], store, with_values))
