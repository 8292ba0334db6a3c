"""Finds mislabelled rows by Confident Learning. Start with `audit`."""

from typing import TYPE_CHECKING

from ._csv import Csv
from ._ensemble import Ensemble
from ._errors import InputError
from ._lazy import import_on_first_use
from ._version import __version__

if TYPE_CHECKING:
    from . import (  # noqa: F401
        classification,
        count,
        dask,
        dataset,
        experimental,
        filter,
        multilabel_classification,
        rank,
        segmentation,
        spark,
        token_classification,
    )
    from ._audit import audit
    from ._building_blocks import JointAccumulator, PercentileThresholds, Selector, ThresholdAccumulator
    from ._cleaning.clean import clean
    from ._out_of_sample import out_of_sample_probs
    from ._result.loading import load
    from ._result.result import Result
else:
    # Imported on first use, so that `cl-fast --help` does not wait for Numba, nor a worker for pyarrow.
    __getattr__ = import_on_first_use(
        __name__,
        {
            "_audit": ["audit"],
            "_building_blocks": ["JointAccumulator", "PercentileThresholds", "Selector", "ThresholdAccumulator"],
            "_cleaning.clean": ["clean"],
            "_out_of_sample": ["out_of_sample_probs"],
            "_result.loading": ["load"],
            "_result.result": ["Result"],
        },
    )

__all__ = [
    "Csv",
    "Ensemble",
    "InputError",
    "JointAccumulator",
    "PercentileThresholds",
    "Result",
    "Selector",
    "ThresholdAccumulator",
    "__version__",
    "audit",
    "clean",
    "load",
    "out_of_sample_probs",
]


def __dir__() -> list[str]:
    return __all__
