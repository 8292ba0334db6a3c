"""Rows with ties, a cluster on this machine, and the comparison with a local audit."""

import numpy as np
from support import assert_same_estimates, lib, tied

LABELS, PROBS = tied(12_000, 6)
SKEWED = (1, 0, 9000, 0, 2, *[333] * 9)


def cluster(processes):
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    return lib("distributed").LocalCluster(2, threads_per_worker=1 if processes else 2, processes=processes, **options)


def check(result, expected):
    assert isinstance(result.mask, lib("dask.array").Array)
    assert np.array_equal(result.mask.compute(), expected.mask)
    assert_same_estimates(result, expected)
