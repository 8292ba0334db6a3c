"""The probabilities and the audit of the planted rows."""

import pytest

import cl_fast
from cl_fast import out_of_sample_probs
from tests.features.planted_rows import FEATURES, LABELS


@pytest.fixture(scope="module")
def probs():
    return out_of_sample_probs(LABELS, FEATURES)


@pytest.fixture(scope="module")
def expected():
    return cl_fast.audit(LABELS, features=FEATURES)
