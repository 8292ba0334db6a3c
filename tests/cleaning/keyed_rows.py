"""An audited table with ids, and a way to save it."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import cl_fast
from cl_fast._synthetic import planted

LABELS, PROBS, _ = planted(600, 3)
ROWS = np.arange(600)
TABLE = pa.table(
    {
        "key": [f"k{row}" for row in ROWS],
        "number": ROWS + 1000,
        "label": LABELS,
        "text": [f" text {row}" if row % 5 else None for row in ROWS],
        "size": ROWS / 7,
    }
)
RESULT = cl_fast.audit(LABELS, PROBS)


def saved(table, path):
    (pq.write_table if path.suffix == ".parquet" else pyarrow.csv.write_csv)(table, path)
    return path
