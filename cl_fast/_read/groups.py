"""Where the sentences, images, or rows of tags lie among the flat rows that are audited."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Groups:
    """Groups and rows are counted as the columns count them."""

    starts: np.ndarray | range  # the first row of each, and the end of the last; a range if all have one size
    shape: tuple[int, ...] = ()  # of the labels of each, if all have the same
    widths: np.ndarray | None = None  # of images that differ
    first: int = 0  # in a partition, how many groups come before these

    @classmethod
    def of_lengths(cls, lengths: np.ndarray, widths: np.ndarray | None = None) -> Groups:
        starts = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=starts[1:])
        return cls(starts, widths=widths)

    @classmethod
    def of_shape(cls, n_groups: int, shape: tuple[int, ...]) -> Groups:
        size = max(int(np.prod(shape)), 1)
        return cls(range(0, n_groups * size + 1, size), shape)

    @property
    def n_groups(self) -> int:
        return len(self.starts) - 1

    @property
    def are_images(self) -> bool:
        """Whether each group has a height and a width."""
        return len(self.shape) == 2 or self.widths is not None

    @property
    def rows(self) -> range:
        return range(self.starts[0], self.starts[-1])

    @property
    def all_starts(self) -> np.ndarray:
        return self.starts_of(range(self.first, self.first + self.n_groups))

    def at(self, rows: np.ndarray) -> np.ndarray:
        """The group of each row."""
        if isinstance(self.starts, range):
            return self.first + (rows - self.starts.start) // self.starts.step
        return self.first + self.starts.searchsorted(rows, "right") - 1

    def covering(self, span: range) -> range:
        """The groups with a row in the span, and those without rows that lie in it or at its ends."""
        first, last = self.at(np.array([span.start, span.stop - 1])).tolist()
        if isinstance(self.starts, range):
            return range(first, last + 1)
        first_empty, last_empty = self.starts.searchsorted(span.start), self.starts.searchsorted(span.stop, "right") - 2
        return range(min(first, self.first + first_empty), max(last, self.first + last_empty) + 1)

    def starts_of(self, groups: range) -> np.ndarray:
        """With the end of the last."""
        starts = self.starts[groups.start - self.first : groups.stop - self.first + 1]
        return np.arange(starts.start, starts.stop, starts.step) if isinstance(starts, range) else starts

    def widths_of(self, groups: range) -> np.ndarray:
        if self.widths is None:
            return np.full(len(groups), self.shape[-1])
        return self.widths[groups.start - self.first : groups.stop - self.first]

    def partition(self, span: range) -> Groups:
        groups = self.covering(span)
        starts = self.starts[groups.start - self.first : groups.stop - self.first + 1]
        widths = None if self.widths is None else self.widths_of(groups)
        return replace(self, starts=starts, widths=widths, first=groups.start)
