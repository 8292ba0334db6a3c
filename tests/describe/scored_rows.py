"""A table of labels and probabilities, and its plain audit."""

import numpy as np
import pyarrow as pa

import cl_fast
from cl_fast._synthetic import planted

N, NAMES = 1200, ["cat", "cow", "sea lion", "wildcat"]
LABELS, PROBS, _ = planted(N, 4, np.float64)
WORDS, IDS = np.array(NAMES)[LABELS], np.arange(N)
TABLE = pa.table({"label": LABELS, "probs": PROBS.tolist()})


def clean(**options):
    return cl_fast.audit(LABELS, PROBS, **options)
