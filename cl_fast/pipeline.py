"""The order of the passes, written once for every engine."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from .errors import InputError, require_choice
from .passes.base import Diagnosis, Pass
from .passes.flagging import Flagger
from .passes.joint import COLLISIONS, Joint, JointAccumulator
from .passes.search import Rounds
from .passes.selection import Selection, Selector
from .passes.thresholds import PercentileThresholds, ThresholdAccumulator, checked_thresholds, require_percentile
from .sources.blocks import BadRows, Block, Source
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

    n_classes: int
    names: list[Any] | None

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
        joint = executor.run(accumulator).finish()
    if not joint.class_sizes.any():
        raise InputError(
            f"No rows are left: {joint.n_unlabelled:,} have no label, and {joint.n_failed:,} were skipped."
        )
    return joint


def select(executor: Executor, joint: Joint, **selection: Any) -> Flagger:
    with executor.explaining():
        return executor.repeat(Selector(joint, **selection)).finish()


def audit(executor: Executor, settings: Settings) -> tuple[Joint, Flagger]:
    joint = count_joint(executor, settings.threshold, settings.collision)
    if np.count_nonzero(joint.class_sizes) < 2:
        raise InputError(
            f"The labels must hold at least two classes, but {joint.class_sizes.sum():,} usable rows of shape "
            f"({joint.n_rows}, {executor.n_classes}) hold {np.count_nonzero(joint.class_sizes)}."
        )
    if settings.check_alignment:
        _check_alignment(joint)
    return joint, select(executor, joint, **settings.selection)


def _check_alignment(joint: Joint) -> None:
    """Refuses agreement that is clearly below chance, or at chance on enough rows to show even a weak model."""
    excess, error = joint.counted.excess_agreement()
    if (excess < -5 * error and error < 0.1) or (excess < 3.5 * error and error < 0.02):
        raise InputError(
            "The labels agree with the probabilities no better than chance, so the rows or the columns look "
            "misaligned: shifted, shuffled, shards in another order, or classes in other columns. "
            "If they are right as they are, pass check_alignment=False."
        )
