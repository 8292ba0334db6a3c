"""The types of what users pass, and the options that say how to read it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, Self, TypedDict

from ._ensemble import Ensemble
from ._errors import InputError, require_choice, require_count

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
    @property
    def null_count(self) -> object: ...


class ArrowDataset(Protocol):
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
class InputOptions:
    """How to read the input. `audit` describes each."""

    class_names: ClassNames | None = None
    ids: Data | None = None
    label_col: str | None = None
    probs_col: ProbsColumn | None = None
    id_col: str | None = None
    show_cols: str | Sequence[str] = ()
    top_classes: Data | None = None
    top_classes_col: str | None = None
    n_classes: int | None = None
    logits: bool = False
    ignore_label: IgnoreLabel = ()
    on_invalid: OnInvalid = "raise"
    blank_tags: BlankTags | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        require_choice("on_invalid", self.on_invalid, ("raise", "skip"))
        if self.blank_tags is not None:
            require_choice("blank_tags", self.blank_tags, ("absent", "unknown"))
        require_count("threads", self.threads, 1, optional=True)
        require_count("n_classes", self.n_classes, 1 if isinstance(self, TaskOptions) else 2, optional=True)

    @property
    def shown(self) -> list[str]:
        names = [self.show_cols] if isinstance(self.show_cols, str) else self.show_cols
        return [] if names is None else list(dict.fromkeys(map(str, names)))

    @property
    def values_option(self) -> str:
        """What users call `probs_col`."""
        return "probs_col"

    @property
    def width(self) -> int | None:
        """How many values a row has, if that is known before any is read."""
        return self.n_classes

    def with_width(self, width: int) -> Self:
        return replace(self, n_classes=width)

    @property
    def named_columns(self) -> list[str]:
        """The table columns that have a role besides the values."""
        return [str(name) for name in (self.label_col, self.id_col, self.top_classes_col) if name is not None]

    @classmethod
    def of(cls, keywords: InputKeywords) -> InputOptions:
        for name in keywords:
            require_choice("option", name, cls.__dataclass_fields__)
        return cls(**keywords)


@dataclass(frozen=True)
class FeatureOptions(InputOptions):
    """The values are features, and `probs_col` is their column."""

    fold_by: Data | None = None
    seed: int = 0
    n_features: int | None = None

    @property
    def width(self) -> int | None:
        return self.n_features

    def with_width(self, width: int) -> Self:
        return replace(self, n_features=width)

    @property
    def values_option(self) -> str:
        return "features_col"

    @property
    def named_columns(self) -> list[str]:
        return super().named_columns + ([self.fold_by] if isinstance(self.fold_by, str) else [])


@dataclass(frozen=True)
class TaskOptions(InputOptions):
    """The labels are tags, or those of tokens or pixels."""

    task: TaskName = "multilabel"
    lengths: Data | None = None
    words: Data | None = None
    words_col: str | None = None
    tag_cols: Sequence[str] | None = None  # `label_col`, if that is a list
    # What the whole input has shown, and a partition alone might not:
    multi_hot: bool | None = None  # whether lists of tags hold 0 or 1 for each tag
    ids_by_sentence: bool | None = None  # or by token

    @property
    def named_columns(self) -> list[str]:
        return super().named_columns + ([] if self.words_col is None else [self.words_col]) + list(self.tag_cols or ())


def for_task(
    options: InputOptions,
    task: TaskName,
    lengths: Data | None = None,
    words: Data | None = None,
    words_col: str | None = None,
) -> InputOptions:
    for name, value in {"lengths": lengths, "words": words, "words_col": words_col}.items():
        if value is not None and task != "tokens":
            raise InputError(f'{name} is for sentences. Pass task="tokens".')
    if options.blank_tags is not None and task != "multilabel":
        raise InputError('blank_tags is for tags. Pass task="multilabel".')
    if task == "classification":
        return options
    if isinstance(options, FeatureOptions):
        raise InputError(f'task="{task}" needs probabilities or logits, and not features.')
    if task == "segmentation" and options.shown:
        raise InputError("show_cols is not for masks. Give the images ids, and join `groups` on those.")
    if task != "tokens" and (options.top_classes is not None or options.top_classes_col is not None):
        raise InputError(f'task="{task}" needs a value for every class, and not top-k input.')
    if task == "multilabel" and not isinstance(options.label_col, str | None):
        return TaskOptions(**vars(replace(options, label_col=None)), tag_cols=list(map(str, options.label_col)))
    return TaskOptions(**vars(options), task=task, lengths=lengths, words=words, words_col=words_col)
