"""What the input is, once nothing is left to guess."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._errors import listed
from .._kernels.compiler.jit import threads_for_work
from .._options import Label, TaskName
from .groups import Groups
from .labels import LabelCoder
from .parts import Column, Part, Shard, Stamp, thread_map

BLOCK_BYTES = 64 << 20
BLOCK_ROWS = 1 << 22  # kernels' 32-bit tags and fixed-point sums rely on it
COPIED_VALUES = 1 << 21  # a block that has to be converted should fit in the cache
WIDE = 64  # classes from which a row is thinned to its large values
THREAD_BYTES = 128 << 20  # for the counters and buffers of all threads; very many classes get fewer threads


class Overview(NamedTuple):
    """What the driver knows of the whole data set, wherever its rows are."""

    n_rows: int
    n_classes: int
    names: list[Label] | None
    columns: dict[str, list[str]]  # the table columns that are read, by role
    one_score: bool  # the input is the probability of class 1 alone
    shards: Sequence[Shard]
    has_text_labels: bool = False
    n_features: int = 0  # if the input is features
    forms: Mapping[str, str] = {}  # by role: what was guessed of a file's layout
    has_ids: bool = False
    has_words: bool = False
    task: TaskName = "classification"
    n_groups: int = 0
    group_shape: tuple[int, ...] = ()  # of the labels of a group, if all have the same
    are_rows_matched: bool = False  # by being in one table, or by ids, and not just by their positions
    model_notes: Sequence[str] = ()  # what the summary must say of a model that was fitted to features

    @property
    def n_tags(self) -> int:
        """0 unless the task is multi-label. Each tag is two of the classes."""
        return self.n_classes // 2 if self.task == "multilabel" else 0

    @property
    def shown(self) -> list[str]:
        """The columns of `show_cols`."""
        return self.columns.get("shown", [])

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the mask: that of the labels, or flat if the groups differ in size."""
        return (self.n_groups, *self.group_shape) if self.group_shape else (self.n_rows,)

    @property
    def scores_shape(self) -> tuple[int, ...]:
        return (self.n_groups,) if self.n_tags else self.shape

    @property
    def width(self) -> int:
        """How many values the user has for a row, a token or a pixel."""
        return self.n_features or self.n_tags or self.n_classes


def shown_role(name: str) -> str:
    return f"shown {name}"


def stored_width(part: Part) -> int:
    return part.values_per_row or (part.shape[1] if len(part.shape) > 1 else 2)


@dataclass(frozen=True, eq=False)
class Description:
    """The files or arrays, their columns and the classes: of the whole input, or of one partition of it."""

    labels: Column
    probs: Column
    n_classes: int
    coder: LabelCoder
    span: range  # the rows of the columns that belong to this partition
    names: list[Label] | None = None
    ids: Column | None = None
    shown: Mapping[str, Column] = field(default_factory=dict)  # read only at the rows that people will see
    top_classes: Column | None = None
    logits: bool = False
    holds_features: bool = False  # in place of probabilities; `n_classes` is then their number, and 2 at least
    fold_groups: Column | None = None  # rows with the same value share a fold
    task: TaskName = "classification"
    groups: Groups | None = field(default=None, repr=False)  # for every task but classification
    words: Column | None = None
    multi_hot: bool | None = None  # of tags, whether they came as 0 or 1 for each
    skip_invalid: bool = False
    threads: int | None = None
    same_ids: Sequence[tuple[Column, Column]] = ()  # columns of two tables that must be equal
    is_one_table: bool = False  # of the labels and the values
    first_row: int = 0  # the place of the columns' first row in the whole data set
    first_group: int = 0  # and that of their first group
    numbers: np.ndarray | None = field(default=None, repr=False)  # for each row, in place of its position

    def __str__(self) -> str:
        lines = [f"{len(self.span):,} rows, {self.n_classes:,} classes{', as logits' * self.logits}"]
        for role, column in self.columns.items():
            lines.append(f"{role}: {column.name}, shape {column.shape} {listed(column.headings, 4)}".rstrip())
        return "\n".join(lines + [f"class names: {listed(self.names or ())}"] * bool(self.names))

    @cached_property
    def columns(self) -> dict[str, Column]:
        by_role = {"labels": self.labels, "probs": self.probs, "ids": self.ids, "top_classes": self.top_classes}
        by_role |= {"fold_groups": self.fold_groups, "words": self.words}
        by_role |= {shown_role(name): column for name, column in self.shown.items()}
        return {role: column for role, column in by_role.items() if column is not None}

    @property
    def overview(self) -> Overview:
        used = {role: column for role, column in self.columns.items() if role not in map(shown_role, self.shown)}
        headings = {role: list(column.headings) for role, column in used.items() if column.headings}
        headings |= {"shown": list(self.shown)} if self.shown else {}
        is_one_value = self.top_classes is None and self.probs.shape[1:] in ((), (1,))
        return Overview(
            n_rows=len(self.span),
            n_classes=self.n_classes,
            names=self.names,
            columns=headings,
            one_score=is_one_value and not (self.logits or self.holds_features or self.groups),
            shards=() if self.groups else self.probs.shards or self.labels.shards,
            has_text_labels=any(part.from_text for part in self.labels.parts),
            n_features=math.prod(self.probs.shape[1:]) * self.holds_features,
            forms={role: column.parts[0].form for role, column in used.items() if column.parts[0].form},
            has_ids=self.ids is not None,
            has_words=self.words is not None,
            are_rows_matched=self.is_one_table or bool(self.same_ids),
            task=self.task,
            n_groups=self.groups.n_groups if self.groups else 0,
            group_shape=self.groups.shape if self.groups else (),
        )

    @property
    def n_tags(self) -> int:
        return self.n_classes // 2 if self.task == "multilabel" else 0

    def span_in(self, column: Column, span: range) -> range:
        """The values of a column that go with these rows."""
        return self.groups.covering(span) if self.groups and column.by_group else span

    @property
    def n_threads(self) -> int:
        width = stored_width(self.probs.parts[0])
        read = sum(map(stored_width, self.probs.parts[0].sources))
        n_threads = threads_for_work(len(self.span) * (width + read + 16), self.threads)
        return max(min(n_threads, THREAD_BYTES // (32 * self.n_classes + 64 * width)), 1)

    def _block_rows(self, part: Part, n_threads: int) -> int:
        # A mapped block is resident while it is in use; one in memory is so anyway.
        values = BLOCK_BYTES * (8 if part.bytes_in_memory else min(max(n_threads // 8, 1), 3)) // part.item_size
        is_copied = part.needs_decoding or self.logits or self.holds_features or self.top_classes is not None
        if self.logits and self.n_classes >= WIDE and not (part.needs_decoding or self.n_tags):
            values = min(values, 3 * COPIED_VALUES * max(n_threads // 2, 1))  # thinned a tile at a time, as a rule
        elif is_copied or (len(part.shape) == 1 and not self.n_tags):
            values = min(values, COPIED_VALUES * max(n_threads // 2, 1))
        width = part.shape[-1] if self.holds_features and part.values_per_row else stored_width(part)
        size = max(min(values // width, BLOCK_ROWS), self.n_tags, 1)
        return size - size % part.group_rows or size

    def block_spans(self, n_threads: int) -> list[range]:
        """The rows of each block. No block spans two parts of the probabilities, nor splits the tags of a row."""
        borders = {self.span.start, self.span.stop}
        for part, offset in zip(self.probs.parts, self.probs.borders, strict=False):
            size, offsets = self._block_rows(part, n_threads), part.batch_offsets
            if size < part.group_rows:
                offsets = range(0, part.shape[0] + 1, part.group_rows)
            elif len(offsets) * size > 64 * part.shape[0] or not offsets:  # tiny batches are better joined
                offsets = (0, part.shape[0])
            for start, stop in pairwise(offsets):
                borders.update(row for row in range(offset + start, offset + stop, size) if row in self.span)
        return [range(*span) for span in pairwise(sorted(borders))]

    def partition(self, span: range) -> Description:
        """These rows alone, with only the parts that hold them: something small to pickle."""

        def part_of(column: Column) -> Column:
            return column.partition(self.span_in(column, span))

        groups = self.groups and self.groups.partition(span)
        return replace(
            self,
            span=span,
            labels=part_of(self.labels),
            probs=part_of(self.probs),
            ids=self.ids and part_of(self.ids),
            shown={name: part_of(column) for name, column in self.shown.items()},
            top_classes=self.top_classes and part_of(self.top_classes),
            fold_groups=self.fold_groups and part_of(self.fold_groups),
            groups=groups,
            words=self.words.partition(groups.rows) if self.words and groups else None,
            same_ids=[(part_of(one), part_of(other)) for one, other in self.same_ids],
        )

    @property
    def stamps(self) -> list[Stamp]:
        """One for each file."""
        parts = (part for column in self.columns.values() for part in column.parts)
        return list({stamp.path: stamp for part in parts for stamp in part.stamps}.values())

    def verify(self) -> None:
        """Refuses a file that has changed since it was described."""
        stamps = self.stamps
        for stamp in stamps:
            if not stamp.filesystem:
                stamp.verify()
        thread_map(Stamp.verify, [stamp for stamp in stamps if stamp.filesystem])
