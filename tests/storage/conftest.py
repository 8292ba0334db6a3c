"""A result, and a folder or a store to save it to."""

import pytest

import cl_fast
from tests.storage.shared import LABELS, PROBS


@pytest.fixture
def result():
    return cl_fast.audit(LABELS, PROBS, class_names=list("abcd"), ids=[f"x{row}" for row in range(3000)])


@pytest.fixture(params=["disk", pytest.param("store", marks=pytest.mark.slow)])
def target(request, tmp_path):
    return str(tmp_path / "out") if request.param == "disk" else request.getfixturevalue("url")("out")
