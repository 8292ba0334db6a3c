"""Each of Dask's schedulers in turn, and the rows as files."""

import numpy as np
import pytest
from support import lib

from tests.engines.dask.shared import LABELS, PROBS, cluster


@pytest.fixture(scope="module", params=["threaded", "cluster of processes", "cluster of threads"])
def scheduler(request):
    if request.param == "threaded":
        yield
        return
    with cluster("processes" in request.param) as local, lib("distributed").Client(local):
        yield


@pytest.fixture
def paths(tmp_path):
    np.save(tmp_path / "labels.npy", LABELS)
    for index, shard in enumerate(np.split(PROBS, [5, 5, 7000])):
        np.save(tmp_path / f"probs{index}.npy", shard)
    return tmp_path / "labels.npy", str(tmp_path / "probs*.npy")
