"""Dask and Spark in turn."""

import pytest
from support import lib


@pytest.fixture(params=["dask", "spark"])
def engine(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return lib(f"cl_fast.{request.param}")
