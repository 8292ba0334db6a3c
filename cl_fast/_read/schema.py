"""The schema: every answer that was inferred from the input, or given by the user."""

from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Self

from .._options import BlankTags, IgnoreLabel, Keywords, Label
from . import arrow

if TYPE_CHECKING:
    from .._tasks.base import Task
    from .arrow.layouts import TextLayout

# The fields that are saved as they are, and those that JSON turns into lists.
_SAVED = ("fold_col", "words_col", "ids_by_group", "are_logits", "are_features", "multi_hot", "ids_beside_labels")
_SAVED_TUPLES = ("label_cols", "value_cols", "top_class_cols")


@dataclass(frozen=True)
class InfoColumns:
    """The names of the table columns that say which example a row is, or a group of rows."""

    ids: str | None = None
    shown: tuple[str, ...] = ()
    shared_ids: str | None = None  # in several tables, which must agree in it


@dataclass(frozen=True)
class WordPairing:
    """How a sentence's list of words goes with its tokens."""

    by_position: bool  # whether there is a word for each position, and not one for each label
    pads_with_ignored: bool  # whether a label in `ignore_label` is padding, as -100 is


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
    word_pairing: WordPairing | None = None  # None if no sentence has shown that
    ignore_label: IgnoreLabel = ()
    blank_tags: BlankTags | None = None
    skip_invalid: bool = False
    compares_indexes: bool = False  # of pandas objects
    label_layouts: tuple[TextLayout, ...] = ()  # of the delimited text files that hold the labels
    ids_beside_labels: bool = False  # whether those files hold the ids too
    members: tuple[Schema, ...] = ()  # of an ensemble
    weights: tuple[float, ...] = ()  # of the members

    def changed(self, **answers: object) -> Self:
        """Return the schema with other answers, which then hold for each member of an ensemble too."""
        members = tuple(member.changed(**answers) for member in self.members)
        return replace(self, members=members, **answers)  # type: ignore[arg-type]

    @property
    def id_col(self) -> str | None:
        """The column with the ids of the rows or of their groups."""
        return self.of_rows.ids or self.of_groups.ids

    @property
    def plain(self) -> dict[str, object]:
        """What was inferred, as JSON holds it. A result saves its task and its classes apart."""
        keys_by_layout = defaultdict(list)  # a thousand shards mostly have one
        for layout in self.label_layouts:
            keys_by_layout[replace(layout, file_key="")].append(layout.file_key)
        return {name: getattr(self, name) for name in (*_SAVED, *_SAVED_TUPLES)} | {
            "of_rows": asdict(self.of_rows),
            "of_groups": asdict(self.of_groups),
            "label_layouts": [{"layout": layout.plain, "file_keys": keys} for layout, keys in keys_by_layout.items()],
        }

    @classmethod
    def from_plain(cls, task: Task, class_names: list[Label] | None, plain: Keywords | None) -> Schema:
        """Return the schema that a result saved. One that saved none knows only its task and its classes."""
        if plain is None:
            return cls(task, class_names=class_names)
        answers: Keywords = {name: plain[name] for name in _SAVED}
        answers |= {name: tuple(plain[name]) for name in _SAVED_TUPLES}
        for name in ("of_rows", "of_groups"):
            answers[name] = InfoColumns(**plain[name] | {"shown": tuple(plain[name]["shown"])})
        layouts = []
        for each in plain["label_layouts"]:
            layout = arrow.layouts.TextLayout.from_plain(each["layout"])
            layouts += [replace(layout, file_key=key) for key in each["file_keys"]]
        return cls(task, class_names=class_names, label_layouts=tuple(layouts), **answers)
