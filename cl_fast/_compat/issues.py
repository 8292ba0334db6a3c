"""The part of `find_label_issues` that rows and tokens share."""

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
    return_indices_ranked_by: ScoreName | None,
    *,
    rank_by_kwargs: Keywords | None = None,
    filter_by: MethodName = "prune_by_noise_rate",
    frac_noise: float = 1.0,
    num_to_remove_per_class: ArrayLike | None = None,
    min_examples_per_class: int = 1,
    confident_joint: ArrayLike | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Return a mask of the flagged rows, or their numbers. The options are those of `filter.find_label_issues`."""
    settings = _methods.checked(MethodSettings(filter_by, frac_noise, min_examples_per_class))
    n_classes = engine.overview.n_classes
    rank_by_kwargs = rank_by_kwargs or {}
    if return_indices_ranked_by is not None:  # before the passes, which may be long
        ranking.require_score(return_indices_ranked_by, **rank_by_kwargs)
    counts = None if confident_joint is None else Counts.from_dense(confident_joint, n_classes)
    removals = shared.removals(num_to_remove_per_class, filter_by, n_classes)
    mask = shared.mask(engine, shared.count_joint(engine), replace(settings, counts=counts, removals=removals))
    if verbose:
        print(f"{np.count_nonzero(mask):,} label issues found.")
    if return_indices_ranked_by is None:
        return mask
    return ranking.worst_first(engine, mask, return_indices_ranked_by, **rank_by_kwargs)
