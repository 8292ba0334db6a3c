"""An audited table, and what each action should make of it."""

import numpy as np
import pyarrow as pa

import cl_fast
from cl_fast._synthetic import planted

NAMES = ["cat", "a much longer dog", "fox"]
LABELS, PROBS, _ = planted(1000, 3)
WORDS = np.array(NAMES)[LABELS]
RESULT = cl_fast.audit(LABELS, PROBS, class_names=NAMES, ids=np.arange(1000) + 7, scores=True)
WORST, SUGGESTED = (RESULT.issues[name].to_pylist() for name in ("row", "suggested_label"))
SOUND = np.flatnonzero(~RESULT.mask)[:2].tolist()
OTHER = NAMES[LABELS[SOUND[0]] - 1]
TABLE = pa.table(
    {
        "id": np.arange(1000) + 7,
        "label": WORDS,
        "a.b": [[{"x": row}] for row in range(1000)],
        "when": pa.array(np.arange(1000), pa.timestamp("ms", "UTC")),
        "text": [None if row % 7 == 0 else f'"{row}",\n' for row in range(1000)],
    },
    metadata={"owner": "me"},
)


def expected(action):
    """Which rows stay, their labels and their flags, with the verdicts of `decisions`."""
    words, is_flagged = WORDS.copy(), RESULT.mask.copy()
    is_flagged[WORST[:3]] = False
    keep = ~is_flagged if action == "drop" else np.full(1000, True)
    keep[[WORST[1], SOUND[1]]] = False
    if action == "relabel":
        words[WORST[3:]] = SUGGESTED[3:]
    words[[WORST[2], SOUND[0]]] = SUGGESTED[2], OTHER
    return keep, words, is_flagged


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
