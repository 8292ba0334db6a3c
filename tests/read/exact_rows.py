"""Rows whose probabilities every float type holds exactly, and their plain audit."""

import numpy as np
import pyarrow as pa

import cl_fast
from cl_fast._synthetic import planted

N, NAMES = 1200, ["cat", "dog", "고양이", "tench, Tinca", "NA"]
LABELS, PROBS = planted(N, 5)[:2]
PROBS = np.round(PROBS.astype(np.float64) * 256) / 256  # bfloat16 holds these too
TEXT, IDS = np.array(NAMES)[LABELS], [f"img/{row}.png" for row in range(N)]


def clean(**options):
    return cl_fast.audit(LABELS, PROBS, **options)


def lists(kind=None, values=PROBS):
    fixed = pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
    return fixed.cast(kind) if kind else fixed
