"""The softmax of logits, against NumPy's."""

import numpy as np
import pytest

from cl_fast._read import matrices


@pytest.mark.parametrize("n_classes", [2, 3, 8, 10, 17, 100, 1000, 30_000])
@pytest.mark.slow
def test_the_softmax_is_within_its_stated_error_and_alike_for_every_width(n_classes):
    rng = np.random.default_rng(0)
    logits = (rng.standard_normal((301, n_classes)) * rng.choice([0.1, 3, 20], (301, 1))).astype(np.float16)
    gaps = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    exact = np.exp(gaps) / np.exp(gaps).sum(axis=1, keepdims=True)
    probs = matrices.dense(logits, "logits", True, 1).values
    assert (abs(probs.reshape(exact.shape) - exact) <= np.where(gaps < -80, 2e-35, exact * 5e-6)).all()
    for dtype, n_threads in ((np.float32, 3), (np.float64, 1)):
        assert matrices.dense(logits.astype(dtype), "logits", True, n_threads).values.tobytes() == probs.tobytes()
