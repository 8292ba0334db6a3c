"""What the building blocks share: opening a batch, feeding it to reductions, and the check before a merge."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._describe.inputs import describe
from .._engines.local import LocalEngine
from .._errors import InputError, require_count
from .._options import Data, InputKeywords, split_keywords
from .._reduce.base import Reduction, feed
from .._reduce.diagnosis import explaining_bad_rows
from .._tasks.classification import Classification


def open_batch(
    labels: Data, pred_probs: Data | None, n_classes: int, first_row: int, keywords: InputKeywords
) -> LocalEngine:
    """Return an engine over one batch, whose rows are numbered from `first_row`."""
    require_count("first_row", first_row, 0)
    inputs, options = split_keywords(labels, pred_probs, {"n_classes": n_classes, **keywords})
    description = describe(Classification(), inputs, options, allow_empty=True)
    return LocalEngine(replace(description, first_row=int(first_row)), single_pass=True)


def feed_batch(batch: LocalEngine, reductions: Sequence[Reduction[object]]) -> None:
    """Add a batch's rows to the reductions. Refuse bad rows."""
    with explaining_bad_rows(batch):
        for _ in batch.map(lambda block: feed([block], reductions)):  # no digest outlives its block
            pass


class Mergeable:
    """A state that can be merged with others of its type, its settings and its round."""

    _settings: tuple[ArrayLike, ...]
    _round = 0

    def _require_alike(self, other: Self) -> None:
        """Refuse a state that cannot be merged with this one."""
        is_alike = (
            type(other) is type(self)
            and other._round == self._round
            and all(map(np.array_equal, self._settings, other._settings, strict=True))
        )
        if not is_alike:
            name = type(self).__name__
            raise InputError(f"Cannot merge this {name} with a state of other classes, settings or round.")
