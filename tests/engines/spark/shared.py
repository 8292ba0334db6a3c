"""Rows with ties, and the comparisons with a local audit."""

import numpy as np
import pyarrow as pa
import pytest
from support import assert_same_estimates, tied

import cl_fast

F = pytest.importorskip("pyspark.sql.functions", reason="needs the extra 'spark'")


LABELS, PROBS = tied(6000, 6)
TABLE = pa.table({"id": np.arange(6000), "label": LABELS, "probs": pa.array(PROBS.tolist(), pa.list_(pa.float32()))})
LAYOUTS = [
    lambda df: df.repartition(3),
    lambda df: df.repartitionByRange(3, "label").sortWithinPartitions("label"),
    lambda df: df.repartition(4, F.col("id") < 10),  # skewed, and some are empty
]


def expected(table=TABLE, **options):
    return cl_fast.audit(table, **options)


def check(result, local):
    assert result.issues.toArrow().to_pydict() == local.issues.to_pydict()
    assert_same_estimates(result, local)


def check_annotated(result, local, key="id"):
    annotated = result.annotate().select(key, "is_label_issue", "label_score", "suggested_label").toArrow().sort_by(key)
    assert np.array_equal(annotated["is_label_issue"], local.mask)
    assert annotated["label_score"].null_count == 0
    flagged = annotated.take(local.issues["row"])
    assert flagged["label_score"].to_pylist() == local.issues["score"].to_pylist()
    assert flagged["suggested_label"].to_pylist() == local.issues["suggested_label"].to_pylist()
