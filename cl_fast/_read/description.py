"""The input, opened as its schema says, and its division into blocks."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from .._errors import listed
from .._kernels.compiler.jit import threads_for_work
from .groups import Groups
from .labels import LabelCoder
from .locations import Location
from .overview import Overview
from .parts import Column, Part, thread_map
from .row_info import RowInfo, shown_role
from .schema import Schema
from .values import Values, stored_width

BLOCK_BYTES = 64 << 20
BLOCK_ROWS = 1 << 22  # the 32-bit rows of entries and the fixed-point sums rely on it
COPIED_VALUES = 1 << 21  # a block that has to be converted should fit in the cache
WIDE = 64  # classes from which a row is thinned to its large values
THREAD_BYTES = 128 << 20  # for the counters and buffers of all threads; very many classes get fewer threads


@dataclass(frozen=True, eq=False)
class Description:
    """The columns of the whole input, or of one partition of it, as flat rows with one label each."""

    schema: Schema
    labels: Column
    coder: LabelCoder
    values: Values
    span: range  # the rows of the columns that belong to this partition
    info: RowInfo = field(default_factory=RowInfo)
    groups: Groups | None = field(default=None, repr=False)  # sentences, images or rows of tags
    is_one_table: bool = False  # of the labels and the values
    threads: int | None = None
    first_row: int = 0  # the place of the columns' first row in the whole data set
    first_group: int = 0  # and that of their first group
    numbers: np.ndarray | None = field(default=None, repr=False)  # for each row, in place of its position

    def __str__(self) -> str:
        lines = [f"{len(self.span):,} rows, {self.n_classes:,} classes"]
        if self.values.are_logits:
            lines[0] += ", as logits"
        for role, column in self.columns.items():
            lines.append(f"{role}: {column.name}, shape {column.shape} {listed(column.headings, 4)}".rstrip())
        if self.schema.class_names:
            lines.append(f"class names: {listed(self.schema.class_names)}")
        return "\n".join(lines)

    @property
    def n_classes(self) -> int:
        return self.values.n_classes

    @property
    def has_images(self) -> bool:
        """Whether the rows are the pixels of images, in which neighbours are alike."""
        return self.groups is not None and self.groups.are_images

    @property
    def _unshown_columns(self) -> dict[str, Column]:
        return {"labels": self.labels} | self.values.columns | self.info.columns

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Every column that a pass may read, by its role."""
        return self._unshown_columns | {shown_role(name): column for name, column in self.info.shown.items()}

    @property
    def overview(self) -> Overview:
        used = self._unshown_columns
        headings = {role: list(column.headings) for role, column in used.items() if column.headings}
        if self.info.shown:
            headings["shown"] = list(self.info.shown)
        overview = Overview(
            schema=self.schema,
            n_rows=len(self.span),
            n_classes=self.n_classes,
            width=self.values.width,
            rows_together=self.values.rows_together,
            n_features=self.values.width if self.schema.are_features else 0,
            columns=headings,
            forms={role: column.parts[0].form for role, column in used.items() if column.parts[0].form},
            has_text_labels=any(part.from_text for part in self.labels.parts),
            has_ids=self.info.ids is not None,
            has_words=self.info.words is not None,
            has_fold_groups=self.info.fold_groups is not None,
            are_rows_matched=self.is_one_table or bool(self.info.same_ids),
        )
        if self.groups:
            return overview._replace(n_groups=self.groups.n_groups, group_shape=self.groups.shape)
        shards = self.values.column.shards or self.labels.shards
        return overview._replace(is_one_score=self.values.is_one_score, shards=shards)

    def span_in(self, column: Column, span: range) -> range:
        """Return the places in a column of the values that go with these rows."""
        return self.groups.covering(span) if self.groups and column.by_group else span

    @property
    def n_threads(self) -> int:
        """As many threads as the work repays, and as their counters and buffers have room for."""
        part = self.values.column.parts[0]
        width = stored_width(part)
        n_values_read = width + sum(map(stored_width, part.sources))
        n_threads = threads_for_work(len(self.span) * (n_values_read + 16), self.threads)
        thread_bytes = 32 * self.values.n_columns + 64 * width
        return max(min(n_threads, THREAD_BYTES // thread_bytes), 1)

    def _block_rows(self, part: Part, n_threads: int) -> int:
        """Return how many rows a block of this part has."""
        values = self.values
        # A mapped block is resident while it is in use; one in memory is so anyway.
        scale = 8 if part.bytes_in_memory else min(max(n_threads // 8, 1), 3)
        n_values = scale * BLOCK_BYTES // part.item_size
        n_copied = COPIED_VALUES * max(n_threads // 2, 1)
        if values.are_logits and values.can_be_thinned and self.n_classes >= WIDE and not part.needs_decoding:
            n_values = min(n_values, 3 * n_copied)  # thinned a tile at a time, as a rule
        elif values.is_copied(part):
            n_values = min(n_values, n_copied)
        n_rows = max(min(n_values // values.values_in_block(part), BLOCK_ROWS), values.rows_together)
        if n_rows < part.group_rows:
            return n_rows
        return n_rows - n_rows % part.group_rows

    def block_spans(self, n_threads: int) -> list[range]:
        """Return the rows of each block. No block spans two parts of the values, nor splits the tags of a row."""
        column = self.values.column
        borders = {self.span.start, self.span.stop}
        for part, offset in zip(column.parts, column.borders, strict=False):
            size = self._block_rows(part, n_threads)
            offsets = part.batch_offsets
            if size < part.group_rows:
                offsets = range(0, part.shape[0] + 1, part.group_rows)
            elif len(offsets) * size > 64 * part.shape[0] or not offsets:  # tiny batches are better joined
                offsets = (0, part.shape[0])
            for start, stop in pairwise(offsets):
                borders.update(row for row in range(offset + start, offset + stop, size) if row in self.span)
        return [range(*span) for span in pairwise(sorted(borders))]

    def partition(self, span: range) -> Description:
        """Return these rows alone, with only the parts that hold them: something small to pickle."""
        info = self.info.converted(lambda column: column.partition(self.span_in(column, span)))
        groups = self.groups and self.groups.partition(span)
        if groups and self.info.words:  # a report shows a word within its whole sentence
            info = replace(info, words=self.info.words.partition(groups.rows))
        return replace(
            self,
            schema=replace(self.schema, label_layouts=()),  # each part has its own
            span=span,
            labels=self.labels.partition(span),
            values=self.values.partition(span),
            info=info,
            groups=groups,
        )

    @property
    def files(self) -> list[Location]:
        """Each file that is read, with its stamp."""
        parts = (part for column in self.columns.values() for part in column.parts)
        return list({file.path: file for part in parts for file in part.locations}.values())

    def verify(self) -> None:
        """Refuse a file that has changed since it was opened."""
        files = self.files
        for file in files:
            if not file.store:
                file.verify()
        thread_map(Location.verify, [file for file in files if file.store])
