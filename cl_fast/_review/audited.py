"""What the matching of verdicts needs to know of the audited data as a whole."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._options import Label
from .._read.labels import LabelCoder
from .verdicts import NO_CLASS, Verdict, label_text

if TYPE_CHECKING:
    from .._result.result import Result


class AuditedData:
    """The size and the classes of the data, and whether its rows have ids."""

    def __init__(self, n_rows: int, names: Sequence[Label] | None, class_sizes: np.ndarray, has_ids: bool) -> None:
        self.n_rows = n_rows
        self.n_classes = len(class_sizes)
        self.has_ids = has_ids
        self._names = names
        self._shares = class_sizes / class_sizes.sum()
        self._coder = LabelCoder(names, (), from_text=True)
        self._class_by_label: dict[str, int] = {}

    @classmethod
    def of(cls, result: Result, has_ids: bool) -> AuditedData:
        """Describe the data that a result is about."""
        return cls(result.n_rows, result.class_names, result.counts.given_sizes, has_ids)

    def class_of(self, label: str) -> int:
        """Return the column of a label as a file spells it, or NO_CLASS."""
        if label not in self._class_by_label:
            column = self._coder.code(label)
            self._class_by_label[label] = column if 0 <= column < self.n_classes else NO_CLASS
        return self._class_by_label[label]

    def name_of(self, column: int) -> str:
        """Return a class as a file spells it, and "" for NO_CLASS."""
        return label_text(column, self._names)

    def share_of(self, columns: set[int]) -> float:
        """Return the share of the rows that has any of these classes."""
        return float(sum(self._shares[column] for column in columns - {NO_CLASS}))

    def goes_by_id(self, verdict: Verdict) -> bool:
        """Return whether a verdict's row is looked up by its id, and not by its number."""
        return self.has_ids and bool(verdict.id)

    def counts_rows_of(self, verdict: Verdict) -> bool:
        """Return whether a verdict has a row number, and nothing says that it counts in data of another size."""
        return verdict.row is not None and verdict.n_rows in (None, self.n_rows)
