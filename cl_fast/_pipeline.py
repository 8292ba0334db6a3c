"""The order of the passes, written once for every engine."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from . import _methods
from ._errors import InputError, require_choice
from ._map.flagger import Flagger
from ._methods.selection import Selection
from ._options import CollisionName, Threshold
from ._reduce import alignment
from ._reduce.base import Engine, Reduction
from ._reduce.diagnosis import explaining_bad_rows
from ._reduce.joint import COLLISIONS, Joint, JointCounts, require_rows
from ._reduce.sample import RunSample
from ._reduce.thresholds import checked_percentile, find_thresholds


@dataclass(frozen=True)
class Settings:
    """What an audit is to find. `audit` describes each."""

    selection: Selection
    threshold: Threshold
    collision: CollisionName
    check_alignment: bool
    scores: bool

    def __post_init__(self) -> None:
        object.__setattr__(self, "selection", _methods.checked(self.selection))
        require_choice("collision", self.collision, COLLISIONS)
        is_percentile = not self.has_mean_thresholds and np.asarray(self.threshold, object).ndim == 0
        if is_percentile and 0 < (percentile := checked_percentile(self.threshold)) < 1:
            raise InputError(
                f"threshold={percentile} looks like a probability, but one number is a percentile, out of 100. "
                f"For a percentile, pass threshold={100 * percentile:g}. For a probability, pass one for each "
                f"class: numpy.full(K, {percentile}), or on the command line a .npy file of that."
            )

    @property
    def has_mean_thresholds(self) -> bool:
        return isinstance(self.threshold, str) and self.threshold == "mean"

    @property
    def plain(self) -> dict[str, object]:
        """As JSON holds them."""
        values = vars(self.selection) | vars(self)
        names = (name for name in values if name not in ("selection", "counts", "removals"))
        return {name: np.asarray(values[name]).tolist() for name in names}


def run(engine: Engine[object], settings: Settings) -> tuple[Joint, Flagger]:
    """Thresholds, the joint, and the method's own passes. Mapping the flagger over the rows is left to the engine."""
    with explaining_bad_rows(engine):
        counts = JointCounts(find_thresholds(engine, settings.threshold), COLLISIONS[settings.collision])
        reductions: list[Reduction[object]] = [counts]
        if settings.check_alignment:
            reductions.append(RunSample(counts.close_rows, engine.overview.n_rows))
        found = engine.reduce(*reductions)
        joint = require_rows(cast(Joint, found[0]))
        if (n_present := np.count_nonzero(joint.class_sizes)) < 2:
            raise InputError(
                f"The labels must hold at least two classes, but {joint.class_sizes.sum():,} usable rows of shape "
                f"({joint.n_rows}, {len(joint.thresholds)}) hold {n_present}."
            )
        if settings.check_alignment:
            alignment.require_aligned(joint, cast(RunSample, found[1]), engine.overview, settings.has_mean_thresholds)
        return joint, _methods.select(engine, joint, settings.selection)
