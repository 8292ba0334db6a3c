"""The extract of rows that are chosen by their label's probability."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._kernels import entries
from .._kernels.entries import ENTRY
from .._read.matrices import float_size
from .batches import in_batches
from .digest import OpenBlock


class LabelRows(NamedTuple):
    """The rows whose label probability is within their class's bounds."""

    name: str
    bounds: np.ndarray  # the lowest and the highest, for each class
    rivals: bool = False  # whether to find each row's best rival too

    @classmethod
    def up_to(cls, highest: float, n_classes: int, rivals: bool = False) -> LabelRows:
        """Return the extract with one upper bound for all classes, and no lower one."""
        name = f"rows up to {highest}"
        if rivals:
            name += " with rivals"
        return cls(name, np.tile([-1.0, highest], (n_classes, 1)), rivals)

    def gather(self, block: OpenBlock) -> Iterator[np.ndarray]:
        """Yield an entry for each of the block's rows that is within its bounds."""
        rows = block.above().rows if self.rivals else block.with_label_probs().rows

        def run(cursor: np.ndarray, buffers: np.ndarray) -> None:
            entries.gather_rows.across(block.n_threads, cursor, buffers, rows, self.bounds, self.rivals)

        return in_batches(block, block.n_threads, ENTRY[float_size(rows)], rows.n_rows, least_room=1, run=run)
