"""What the driver knows of the whole data set, wherever its rows are."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from .._options import Label
from .parts import Shard
from .schema import Schema

if TYPE_CHECKING:
    from .._tasks.base import Task


class Overview(NamedTuple):
    """The sizes of the data set, its schema, and what messages and the summary say of how it was read."""

    schema: Schema
    n_rows: int  # with one label each: tokens or pixels, say
    n_classes: int
    width: int = 0  # how many classes, tags or features users count
    rows_together: int = 1  # consecutive rows that are one row to users
    n_groups: int = 0
    group_shape: tuple[int, ...] = ()  # of the labels of a group, if all have the same
    n_features: int = 0  # if the input is features, also once a model stands in for them
    columns: Mapping[str, list[str]] = {}  # the headings of the table columns that are read, by role
    forms: Mapping[str, str] = {}  # by role: what was guessed of a file's layout
    shards: Sequence[Shard] = ()
    is_one_score: bool = False  # the input is the probability of class 1 alone
    has_text_labels: bool = False
    has_ids: bool = False
    has_words: bool = False
    has_fold_groups: bool = False
    are_rows_matched: bool = False  # by being in one table, or by ids, and not just by their positions
    model_notes: Sequence[str] = ()  # what the summary must say of a model that was fitted to features

    @property
    def task(self) -> Task:
        return self.schema.task

    @property
    def names(self) -> list[Label] | None:
        """The label of each class or tag. Without names, the labels are column numbers."""
        return self.schema.class_names

    @property
    def shown(self) -> list[str]:
        """The columns of `show_cols`."""
        return self.columns.get("shown", [])

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the mask: that of the labels, or flat if the groups differ in size."""
        return (self.n_groups, *self.group_shape) if self.group_shape else (self.n_rows,)

    @property
    def scores_shape(self) -> tuple[int, ...]:
        return self.shape if self.task.scores_each_label else (self.n_groups,)
