"""Where the sentences, images, or rows of tags lie among the flat rows that are audited."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Groups:
    """The flat rows of some consecutive groups. Groups and rows are counted as the columns count them."""

    starts: np.ndarray | range  # the first row of each, and the end of the last; a range if all have one size
    shape: tuple[int, ...] = ()  # of the labels of each, if all have the same
    widths: np.ndarray | None = None  # of images that differ
    first: int = 0  # in a partition, how many groups come before these

    @classmethod
    def of_lengths(cls, lengths: np.ndarray, widths: np.ndarray | None = None) -> Groups:
        """Return groups that have these numbers of rows."""
        starts = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=starts[1:])
        return cls(starts, widths=widths)

    @classmethod
    def of_shape(cls, n_groups: int, shape: tuple[int, ...]) -> Groups:
        """Return groups whose labels all have one shape."""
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
        """The rows of all the groups."""
        return range(self.starts[0], self.starts[-1])

    @property
    def all_starts(self) -> np.ndarray:
        """`starts`, always as an array."""
        return self.starts_of(range(self.first, self.first + self.n_groups))

    def at(self, rows: np.ndarray) -> np.ndarray:
        """Return the group of each row."""
        if isinstance(self.starts, range):
            return self.first + (rows - self.starts.start) // self.starts.step
        return self.first + self.starts.searchsorted(rows, "right") - 1

    def covering(self, span: range) -> range:
        """Return the groups with a row in the span, and those without rows that lie in it or at its ends."""
        first, last = self.at(np.array([span.start, span.stop - 1])).tolist()
        if isinstance(self.starts, range):
            return range(first, last + 1)
        first_within = self.first + self.starts.searchsorted(span.start)
        last_within = self.first + self.starts.searchsorted(span.stop, "right") - 2
        return range(min(first, first_within), max(last, last_within) + 1)

    def _stored_starts(self, groups: range) -> np.ndarray | range:
        return self.starts[groups.start - self.first : groups.stop - self.first + 1]

    def starts_of(self, groups: range) -> np.ndarray:
        """Return the first row of each of these groups, and the end of the last."""
        starts = self._stored_starts(groups)
        if isinstance(starts, range):
            return np.arange(starts.start, starts.stop, starts.step)
        return starts

    def widths_of(self, groups: range) -> np.ndarray:
        """Return the width of each of these images."""
        if self.widths is None:
            return np.full(len(groups), self.shape[-1])
        return self.widths[groups.start - self.first : groups.stop - self.first]

    def partition(self, span: range) -> Groups:
        """Return only the groups that cover these rows: something small to pickle."""
        groups = self.covering(span)
        widths = None if self.widths is None else self.widths_of(groups)
        return replace(self, starts=self._stored_starts(groups), widths=widths, first=groups.start)
