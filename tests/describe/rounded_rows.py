"""Rows whose probabilities survive being written as text, and their audit."""

import numpy as np

import cl_fast
from cl_fast._synthetic import planted

NAMES = ["owl", "ant", "red fox", "bee"]
LABELS, PROBS, _ = planted(300, 4, np.float64)
PROBS = np.maximum(PROBS.round(4), 1e-4)
WORDS = [NAMES[label] for label in LABELS]
EXPECTED = cl_fast.audit(LABELS, PROBS, class_names=NAMES)


def lines(rows, delimiter=",", spell=str):
    return "".join(delimiter.join(map(spell, row)) + "\n" for row in rows)


HEADER, BODY = lines([NAMES]), lines(PROBS)
