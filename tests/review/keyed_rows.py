"""A table with ids, its audit, and files of decisions on it."""

import numpy as np
import pyarrow as pa

import cl_fast
from cl_fast._synthetic import planted

NAMES = ["cat", "dog", "fox"]
LABELS, PROBS, TRUTH = planted(3000, 3)
WORDS = np.array(NAMES)[LABELS]
TABLE = pa.table({"key": [f"k{row}" for row in range(3000)], "label": WORDS})
FLAGGED = cl_fast.audit(LABELS, PROBS).issues["row"].to_pylist()


def audit(table=TABLE, probs=PROBS, **options):
    return cl_fast.audit(table, probs, **{"class_names": NAMES, "label_col": "label", "id_col": "key", **options})


def written(folder, text, name="decisions.csv"):
    (folder / name).write_text(text)
    return folder / name


def true_lines(rows, labels=LABELS, truth=TRUTH):
    """As the report writes them."""
    lines = ["row,id,verdict,label,given_label,n_rows\n"]
    for row in rows:
        verdict = "keep," if labels[row] == truth[row] else f"relabel,{NAMES[truth[row]]}"
        lines.append(f"{row},k{row},{verdict},{NAMES[labels[row]]},{len(labels)}\n")
    return "".join(lines)
