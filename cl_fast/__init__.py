"""Finds mislabelled rows by Confident Learning. Start with `audit`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .api import audit
    from .passes.joint import JointAccumulator
    from .passes.selection import Selector
    from .passes.thresholds import PercentileThresholds, ThresholdAccumulator
    from .results.loading import load
    from .results.result import Result

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "JointAccumulator",
    "PercentileThresholds",
    "Result",
    "Selector",
    "ThresholdAccumulator",
    "audit",
    "load",
]

# Imported on first use, so that `cl-fast --help` does not wait for Numba, nor a worker for pyarrow.
_HOMES = {
    "audit": "api",
    "load": "results.loading",
    "Result": "results.result",
    "ThresholdAccumulator": "passes.thresholds",
    "PercentileThresholds": "passes.thresholds",
    "JointAccumulator": "passes.joint",
    "Selector": "passes.selection",
}
_MODULES = ("classification", "count", "dask", "dataset", "experimental", "filter", "rank", "spark")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
