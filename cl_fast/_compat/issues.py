"""`find_label_issues`, once the input is open."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .. import _methods
from .._engines.local import LocalEngine
from .._methods.shared import MethodSettings
from .._options import Keywords, MethodName
from .._reduce.counts import Counts
from . import ranking, shared
from .ranking import ScoreName


def find(
    engine: LocalEngine,
    return_indices_ranked_by: ScoreName | None = None,
    *,
    rank_by_kwargs: Keywords | None = None,
    filter_by: MethodName = "prune_by_noise_rate",
    frac_noise: float = 1.0,
    num_to_remove_per_class: ArrayLike | None = None,
    min_examples_per_class: int = 1,
    confident_joint: ArrayLike | None = None,
    verbose: bool = False,
) -> np.ndarray:
    selection, n_classes = (
        _methods.checked(MethodSettings(filter_by, frac_noise, min_examples_per_class)),
        engine.overview.n_classes,
    )
    if return_indices_ranked_by is not None:
        ranking.require_method(return_indices_ranked_by, **rank_by_kwargs or {})
    counts = None if confident_joint is None else Counts.from_dense(confident_joint, n_classes)
    removals = shared.removals(num_to_remove_per_class, filter_by, n_classes)
    mask = shared.mask(engine, shared.count_joint(engine), replace(selection, counts=counts, removals=removals))
    if verbose:
        print(f"{np.count_nonzero(mask):,} label issues found.")
    if return_indices_ranked_by is None:
        return mask
    return ranking.ordered(engine, mask, return_indices_ranked_by, **rank_by_kwargs or {})
