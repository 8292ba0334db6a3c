"""What an audit is asked to do: the arguments of `audit`, checked, for any engine."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from . import _methods
from ._errors import InputError, Option, require_choice, require_count
from ._methods.shared import MethodSettings
from ._options import CollisionName, InputOptions, Inputs, Keywords, Threshold, record_of, split_arguments
from ._reduce.joint import COLLISIONS
from ._reduce.thresholds import checked_percentile
from ._review import sampling
from ._review.decisions import Line, read_decisions
from ._tasks import checked_task
from ._tasks.base import Task

METHOD_SETTINGS = ("method", "frac_noise", "min_examples_per_class", "top", "rank_by", "max_score")


@dataclass(frozen=True)
class Request:
    """The data, how to read it, and what to find in it. `audit` describes each setting."""

    task: Task
    inputs: Inputs
    options: InputOptions
    method: MethodSettings
    threshold: Threshold
    collision: CollisionName
    scores: bool
    seed: int
    spot_check: int | None
    verdict_lines: Sequence[Line]  # of the files in `decisions`

    @classmethod
    def of(cls, arguments: Keywords) -> Request:
        """Return the request that the arguments of an `audit` make, given by their names."""
        inputs, options = split_arguments(arguments)
        task = checked_task(arguments["task"], inputs, options)
        if arguments["method"] is None:
            arguments = arguments | {"method": task.default_method}
        method = _methods.checked(record_of(MethodSettings, arguments))
        task.require_method(method.method)
        require_count("seed", arguments["seed"], 0)
        return cls(
            task,
            inputs,
            options,
            method,
            threshold=arguments["threshold"],
            collision=arguments["collision"],
            scores=arguments["scores"],
            seed=int(arguments["seed"]),
            spot_check=arguments["spot_check"],
            verdict_lines=read_decisions(arguments["decisions"]),
        )

    def __post_init__(self) -> None:
        require_choice("collision", self.collision, COLLISIONS)
        self._require_reviewable()
        if not self.has_mean_thresholds and np.asarray(self.threshold, object).ndim == 0:
            _require_no_probability(checked_percentile(self.threshold))

    def _require_reviewable(self) -> None:
        """Refuse a spot check of a size that cannot be drawn, and the options of review for a task that has none."""
        require_count("spot_check", self.spot_check, sampling.FEWEST_ROWS, optional=True)
        if self.spot_check is not None and self.spot_check > sampling.MOST_ROWS:
            raise InputError(
                t"{Option('spot_check', int(self.spot_check))} is over the limit of {sampling.MOST_ROWS:,} rows."
            )
        is_passed = {
            "decisions": bool(self.verdict_lines),
            "spot_check": self.spot_check is not None,
            "max_score": self.method.max_score is not None,
        }
        for name in is_passed:
            if is_passed[name]:
                self.task.require_reviewable(Option(name))

    @property
    def has_mean_thresholds(self) -> bool:
        return isinstance(self.threshold, str) and self.threshold == "mean"

    @property
    def settings(self) -> dict[str, object]:
        """The settings that a result keeps, as JSON holds them."""
        values = {name: getattr(self.method, name) for name in METHOD_SETTINGS}
        values |= {
            "threshold": self.threshold,
            "collision": self.collision,
            "check_alignment": self.options.check_alignment,
            "scores": self.scores,
            "seed": self.seed,
            "spot_check": self.spot_check,
        }
        return {name: np.asarray(value).tolist() for name, value in values.items()}


def _require_no_probability(percentile: float) -> None:
    """Refuse a percentile below 1, which is far more likely to be meant as a probability."""
    if 0 < percentile < 1:
        as_percentile = float(f"{100 * percentile:g}")
        meant = Option("threshold", int(as_percentile) if as_percentile.is_integer() else as_percentile)
        raise InputError(
            t"{Option('threshold', percentile)} looks like a probability, but one number is a percentile, out of 100. "
            t"For a percentile, pass {meant}. For a probability, pass one for each class: numpy.full(K, {percentile}), "
            t"or on the command line a .npy file of that."
        )
