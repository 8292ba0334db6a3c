"""A table with columns to show, its audit, and files of decisions on it."""

import numpy as np
import pyarrow as pa

import cl_fast
from cl_fast._synthetic import planted

NAMES = ["cat", "dog", "fox"]
LABELS, PROBS, TRUTH = planted(3000, 3)
WORDS = np.array(NAMES)[LABELS]
TABLE = pa.table(
    {"key": [f"k{row}" for row in range(3000)], "text": [f"text {row}" for row in range(3000)], "label": WORDS}
).append_column("size", pa.array(np.arange(3000) / 2))
PLAIN = cl_fast.audit(LABELS, PROBS, class_names=NAMES)
WORST = PLAIN.issues["row"].to_pylist()


def audit(table=TABLE, **options):
    return cl_fast.audit(table, PROBS, **{"class_names": NAMES, "label_col": "label", **options})


def written(folder, text, name="decisions.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def true_verdicts(folder, rows):
    lines = (f"{row},relabel,{NAMES[TRUTH[row]]}\n" if TRUTH[row] != LABELS[row] else f"{row},keep\n" for row in rows)
    return written(folder, "row,verdict,label\n" + "".join(lines))
