"""The steps of an audit as objects that users feed and merge themselves. docs/distributed.md shows how."""

from .accumulators import JointAccumulator, ThresholdAccumulator
from .rounds import BatchFlagger, PercentileThresholds, Selector

__all__ = ["BatchFlagger", "JointAccumulator", "PercentileThresholds", "Selector", "ThresholdAccumulator"]
