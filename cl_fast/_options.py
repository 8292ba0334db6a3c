"""The types of what users pass, and the options that say how to read it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Protocol, TypedDict

from ._ensemble import Ensemble
from ._errors import InputError, Option, require_choice, require_count

MethodName = Literal[
    "prune_by_noise_rate",
    "prune_by_class",
    "both",
    "confident_learning",
    "predicted_neq_given",
    "low_self_confidence",
    "low_normalized_margin",
    "prune_by_count",
    "posterior",
]
TaskName = Literal["classification", "multilabel", "tokens", "segmentation"]
RankBy = Literal["normalized_margin", "self_confidence", "posterior"]
CollisionName = Literal["argmax", "confident"]
BlankTags = Literal["absent", "unknown"]
OnInvalid = Literal["raise", "skip"]


class Shaped(Protocol):
    """An array, tensor, sparse matrix, series or frame."""

    @property
    def shape(self) -> object: ...


class ArrowColumn(Protocol):
    """A pyarrow Array or ChunkedArray."""

    @property
    def null_count(self) -> object: ...


class ArrowDataset(Protocol):
    """A `pyarrow.dataset.Dataset`."""

    def get_fragments(self) -> object: ...


PathLike = str | os.PathLike[str]
Data = PathLike | Sequence[object] | Shaped | ArrowColumn | ArrowDataset | Ensemble
ProbsColumn = str | Sequence[str] | Ensemble
Label = int | str
ClassNames = Data | Mapping[str, object] | Mapping[int, object]
IgnoreLabel = Label | float | Sequence[Label | float | None] | set[Label] | Shaped | None
Threshold = Literal["mean"] | float | Sequence[float] | Shaped
Keywords = dict[str, Any]  # passed on to another function, as cleanlab does
Progress = Callable[[str, int, int], None]  # the step's title, the rows done, the rows in all


class ReadingKeywords(TypedDict, total=False):
    """`InputKeywords` without `class_names`, for functions that have a parameter of that name."""

    ids: Data | None
    label_col: str | None
    probs_col: ProbsColumn | None
    id_col: str | None
    show_cols: str | Sequence[str]
    top_classes: Data | None
    top_classes_col: str | None
    n_classes: int | None
    logits: bool
    ignore_label: IgnoreLabel
    on_invalid: OnInvalid
    blank_tags: BlankTags | None
    threads: int | None


class InputKeywords(ReadingKeywords, total=False):
    """The options of `audit` that cleanlab's names and the building blocks take too."""

    class_names: ClassNames | None


@dataclass(frozen=True)
class Inputs:
    """The arguments of `audit` that hold data: each as the user passed it, or already opened. None is not passed.

    If only one of `labels` and `values` is passed, it is a table that holds both.
    """

    labels: object = None
    values: object = None  # probabilities, logits or features
    ids: object = None
    top_classes: object = None
    fold_by: object = None
    words: object = None
    lengths: object = None


@dataclass(frozen=True)
class InputOptions:
    """What the user has said of how to read the `Inputs`. `audit` describes each option."""

    class_names: ClassNames | None = None
    label_col: str | Sequence[str] | None = None  # several only for tags
    values_col: ProbsColumn | None = None  # `probs_col` or `features_col`
    id_col: str | None = None
    show_cols: str | Sequence[str] = ()
    top_classes_col: str | None = None
    fold_col: str | None = None  # `fold_by`, if that is text, which may name a column
    words_col: str | None = None
    n_classes: int | None = None
    logits: bool = False
    are_features: bool = False
    ignore_label: IgnoreLabel = ()
    on_invalid: OnInvalid = "raise"
    blank_tags: BlankTags | None = None
    check_alignment: bool = False  # a column that two tables share is then compared, if it looks like an id
    threads: int | None = None

    def __post_init__(self) -> None:
        require_choice("on_invalid", self.on_invalid, ("raise", "skip"))
        if self.blank_tags is not None:
            require_choice("blank_tags", self.blank_tags, ("absent", "unknown"))
        require_count("threads", self.threads, 1, optional=True)

    @property
    def shown(self) -> list[str]:
        """The distinct names in `show_cols`."""
        if self.show_cols is None:
            return []
        if isinstance(self.show_cols, str):
            return [self.show_cols]
        return list(dict.fromkeys(map(str, self.show_cols)))

    @property
    def values_option(self) -> str:
        """The name by which users know `values_col`."""
        return "features_col" if self.are_features else "probs_col"

    @property
    def named_columns(self) -> list[str]:
        """The table columns that the user has given a role, besides the values."""
        labels = self.label_col if isinstance(self.label_col, list | tuple) else [self.label_col]
        names = (*labels, self.id_col, self.top_classes_col, self.fold_col, self.words_col)
        return [str(name) for name in names if name is not None]


def _values_and_their_column(arguments: Keywords, are_features: bool) -> tuple[object, object]:
    """Return the features or else the probabilities, and the option that names their column. Refuse a mix."""
    if not are_features:
        if arguments.get("fold_by") is not None:
            raise InputError(t"{Option('fold_by')} is for features. Probabilities have been cross-validated already.")
        return arguments.get("pred_probs"), arguments.get("probs_col")
    for name in ("probs_col", "top_classes", "top_classes_col", "pred_probs"):
        if arguments.get(name) is not None:
            raise InputError(t"Pass features or probabilities, not both: leave out {Option(name)}.")
    if arguments.get("logits"):
        raise InputError(t"Pass features or probabilities, not both: leave out {Option('logits', True)}.")
    if isinstance(arguments["features"], Ensemble) or isinstance(arguments["features_col"], Ensemble):
        raise InputError("An Ensemble is of probabilities. Get each member's with out_of_sample_probs first.")
    return arguments["features"], arguments["features_col"]


def record_of[Record](record_type: type[Record], arguments: Keywords) -> Record:
    """Return a dataclass whose fields are the arguments of their names. The others keep their defaults."""
    names = (field.name for field in fields(record_type))  # type: ignore[arg-type]
    return record_type(**{name: arguments[name] for name in names if name in arguments})


def split_arguments(arguments: Keywords) -> tuple[Inputs, InputOptions]:
    """Return the data among the arguments of a function such as `audit`, and the options on how to read it."""
    are_features = arguments.get("features") is not None or arguments.get("features_col") is not None
    values, values_col = _values_and_their_column(arguments, are_features)
    fold_by = arguments.get("fold_by")
    fold_col = fold_by if isinstance(fold_by, str) else None
    arguments = arguments | {"values": values, "values_col": values_col, "are_features": are_features}
    return record_of(Inputs, arguments), record_of(InputOptions, arguments | {"fold_col": fold_col})


def split_keywords(labels: object, pred_probs: object, keywords: InputKeywords) -> tuple[Inputs, InputOptions]:
    """Sort the arguments of a function that takes `InputKeywords` into data and options. Refuse any other keyword."""
    for name in keywords:
        require_choice("option", name, InputKeywords.__annotations__)
    return split_arguments({"labels": labels, "pred_probs": pred_probs, **keywords})
