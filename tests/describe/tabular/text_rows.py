"""Rows to write as text, and their audit."""

import numpy as np

import cl_fast
from cl_fast._synthetic import planted

LABELS, PROBS, _ = planted(300, 3, np.float64)
EXPECTED = cl_fast.audit(LABELS, PROBS).mask


def scored(*columns):
    return [[*cells, *probs] for *cells, probs in zip(*columns, PROBS.tolist(), strict=True)]
