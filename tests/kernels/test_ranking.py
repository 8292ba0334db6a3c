"""The ranking is a stable argsort, on any number of threads."""

import numpy as np
import pytest

from cl_fast._kernels import ranking


@pytest.mark.parametrize("count", [0, 1, 10, 5000, 9999])
def test_ranking_is_a_stable_argsort(count):
    rng = np.random.default_rng(0)
    scores = rng.choice([-1.0, -0.0, 0.0, 0.5, np.nan, -np.inf], 5000) * (1 + rng.integers(0, 50, 5000) * 2.0**-52)
    assert np.array_equal(ranking.lowest(scores, count, 2), scores.argsort(kind="stable")[:count])


@pytest.mark.slow
def test_ranking_in_several_threads():
    scores = np.random.default_rng(0).integers(0, 1000, 3 << 20) / 1000
    assert np.array_equal(ranking.ascending(scores, 3), scores.argsort(kind="stable"))
