"""The schema: every answer that was inferred from the input, or given by the user."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from .._options import BlankTags, IgnoreLabel, Label

if TYPE_CHECKING:
    from .._tasks.base import Task


@dataclass(frozen=True)
class InfoColumns:
    """The names of the table columns that say which example a row is, or a group of rows."""

    ids: str | None = None
    shown: tuple[str, ...] = ()
    shared_ids: str | None = None  # in several tables, which must agree in it


@dataclass(frozen=True)
class Schema:
    """All that is needed to read the input, or any partition of it, without a guess.

    It is inferred once, on the driver. Workers open their partitions with it, and the result saves it for `clean`.
    The names of columns are as their table spells them. An argument that is not a table has none.
    """

    task: Task
    label_cols: tuple[str, ...] = ()
    value_cols: tuple[str, ...] = ()
    top_class_cols: tuple[str, ...] = ()
    fold_col: str | None = None
    words_col: str | None = None
    of_rows: InfoColumns = InfoColumns()
    of_groups: InfoColumns = InfoColumns()
    ids_by_group: bool = False  # whether the argument `ids` has one for each group, and not for each row
    class_names: list[Label] | None = None
    width: int | None = None  # how many classes, tags or features there must be, if that is known before reading
    are_logits: bool = False
    are_features: bool = False
    multi_hot: bool | None = True  # whether lists of tags hold 0 or 1 for each tag; None if no row has shown that
    ignore_label: IgnoreLabel = ()
    blank_tags: BlankTags | None = None
    skip_invalid: bool = False
    compares_indexes: bool = False  # of pandas objects
    members: tuple[Schema, ...] = ()  # of an ensemble
    weights: tuple[float, ...] = ()  # of the members

    def changed(self, **answers: object) -> Self:
        """Return the schema with other answers, which then hold for each member of an ensemble too."""
        members = tuple(member.changed(**answers) for member in self.members)
        return replace(self, members=members, **answers)  # type: ignore[arg-type]
