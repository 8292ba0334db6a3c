"""The columns that say something of the rows besides their labels and values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from .parts import Column


def shown_role(name: str) -> str:
    """Return the role under which a reader has one of the columns of `show_cols`."""
    return f"shown {name}"


@dataclass(frozen=True, eq=False)
class RowInfo:
    """Columns with a value for each row or, if they are marked `by_group`, for each group."""

    ids: Column | None = None
    shown: Mapping[str, Column] = field(default_factory=dict)  # read only at the rows that people will see
    same_ids: Sequence[tuple[Column, Column]] = ()  # columns of two tables that must be equal
    fold_groups: Column | None = None  # rows with the same value share a fold
    words: Column | None = None

    @property
    def columns(self) -> dict[str, Column]:
        """Those that there are, by their role, without the shown ones."""
        by_role = {"ids": self.ids, "fold_groups": self.fold_groups, "words": self.words}
        return {role: column for role, column in by_role.items() if column is not None}

    def converted(self, convert: Callable[[Column], Column]) -> Self:
        """Return the same with each column converted."""
        return replace(
            self,
            shown={name: convert(column) for name, column in self.shown.items()},
            same_ids=[(convert(one), convert(other)) for one, other in self.same_ids],
            **{role: convert(column) for role, column in self.columns.items()},
        )
