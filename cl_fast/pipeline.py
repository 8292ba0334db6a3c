"""The order of the passes, written once for every engine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from . import alignment
from .errors import InputError, require_choice
from .passes.base import Diagnosis, Pass, Together
from .passes.flagging import Flagger
from .passes.joint import COLLISIONS, Joint, JointAccumulator
from .passes.sample import RunSample
from .passes.search import Rounds
from .passes.selection import Selection, Selector
from .passes.thresholds import PercentileThresholds, ThresholdAccumulator, checked_thresholds, require_percentile
from .sources.blocks import BadRows, Block, Source
from .sources.columns import Shard
from .sources.opening import InputOptions

P = TypeVar("P", bound=Pass)
R = TypeVar("R", bound=Rounds)
Progress = Callable[[str, int, int], None]  # the pass's title, the rows done, the rows in all


@dataclass(frozen=True)
class Settings(Selection):
    threshold: Any = "mean"
    collision: str = "argmax"
    check_alignment: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("collision", self.collision, COLLISIONS)
        if np.ndim(self.threshold) == 0 and self.threshold != "mean":
            require_percentile(self.threshold)
            if 0 < self.threshold < 1:
                raise InputError(
                    f"threshold={self.threshold} looks like a probability, but one number is a percentile, out of 100. "
                    f"For a percentile, pass threshold={100 * self.threshold:g}. For a probability, pass one for each "
                    f"class: numpy.full(K, {self.threshold}), or on the command line a .npy file of that."
                )

    @property
    def selection(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Selection)}

    @property
    def plain(self) -> dict[str, Any]:
        """As JSON holds them."""
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()} | {"rank_by": self.score}


def split_options(options: dict[str, Any]) -> tuple[Settings, InputOptions]:
    known = {kind: [field.name for field in fields(kind)] for kind in (Settings, InputOptions)}
    for name in options:
        require_choice("option", name, known[Settings] + known[InputOptions])
    settings, inputs = ({name: options[name] for name in names if name in options} for names in known.values())
    return Settings(**settings), InputOptions(**inputs)


class Executor:
    """Feeds every block of a data set to a pass."""

    n_rows: int
    n_classes: int
    names: list[Any] | None
    columns: dict[str, list[str]]  # the table columns that are read, by role
    one_score: bool  # the input is the probability of class 1 alone
    shards: Sequence[Shard] = ()

    def run(self, state: P) -> P:
        """Takes a state that has seen nothing, and returns one that has seen all rows."""
        raise NotImplementedError

    def repeat(self, state: R) -> R:
        while not state.done:
            state = self.run(state)
            state.next_round()
        return state

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except BadRows:
            raise self.run(Diagnosis(self.n_classes)).error() from None


class Local(Executor):
    def __init__(self, source: Source, progress: Progress | None = None) -> None:
        self.source, self.n_classes, self.names, self._progress = source, source.n_classes, source.names, progress
        self.n_rows, self.columns, self.one_score = len(source.span), source.headings, source.one_score
        self.shards = source.shards

    def blocks(self, title: str) -> Iterator[Block]:
        for block in self.source.blocks():
            if self._progress:
                self._progress(title, block.start, len(self.source.span))
            yield block

    def run(self, state: P) -> P:
        for block in self.blocks(state.title):
            state.add(block)
        return state

    def mask(self, flagger: Flagger) -> np.ndarray:
        mask = np.full(len(self.source.span), False)  # zeros() would fault each page twice, to read and to write
        for block in self.blocks("Flags"):
            flagger.mark(block, mask[block.start : block.stop])
        self.source.verify()
        return mask


def find_thresholds(executor: Executor, threshold: Any = "mean") -> np.ndarray:
    if np.ndim(threshold):
        return checked_thresholds(threshold, executor.n_classes)
    with executor.explaining():
        sums = executor.run(ThresholdAccumulator(executor.n_classes))
        return sums.finish() if threshold == "mean" else executor.repeat(PercentileThresholds(sums, threshold)).finish()


def count_joint(executor: Executor, threshold: Any = "mean", collision: str = "argmax") -> Joint:
    accumulator = JointAccumulator(find_thresholds(executor, threshold), collision)
    with executor.explaining():
        return _with_rows(executor.run(accumulator).finish())


def _with_rows(joint: Joint) -> Joint:
    if not joint.class_sizes.any():
        raise InputError(
            f"No rows are left: {joint.n_unlabelled:,} have no label, and {joint.n_failed:,} were skipped."
        )
    return joint


def select(executor: Executor, joint: Joint, **selection: Any) -> Flagger:
    with executor.explaining():
        return executor.repeat(Selector(joint, **selection)).finish()


def _require_two_classes(joint: Joint) -> None:
    if np.count_nonzero(joint.class_sizes) < 2:
        raise InputError(
            f"The labels must hold at least two classes, but {joint.class_sizes.sum():,} usable rows of shape "
            f"({joint.n_rows}, {len(joint.thresholds)}) hold {np.count_nonzero(joint.class_sizes)}."
        )


def _count_aligned_joint(executor: Executor, settings: Settings) -> Joint:
    accumulator = JointAccumulator(find_thresholds(executor, settings.threshold), settings.collision)
    with executor.explaining():
        states: Any = executor.run(Together(accumulator, RunSample(accumulator.close_rows, executor.n_rows))).states
    joint = _with_rows(states[0].finish())
    _require_two_classes(joint)
    alignment.check_columns(joint, executor.names)
    if executor.one_score and np.ndim(settings.threshold) == 0 and settings.threshold == "mean":
        alignment.check_binary_scores(joint)
    alignment.check_stretches(joint, states[1], executor.shards)
    alignment.check_shards(states[1], executor.shards)
    alignment.check_all_rows(joint, states[1])
    return joint


def audit(executor: Executor, settings: Settings) -> tuple[Joint, Flagger]:
    if settings.check_alignment:
        joint = _count_aligned_joint(executor, settings)
    else:
        joint = count_joint(executor, settings.threshold, settings.collision)
        _require_two_classes(joint)
    return joint, select(executor, joint, **settings.selection)
