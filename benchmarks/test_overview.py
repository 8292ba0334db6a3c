"""The first table of docs/performance.md: each way in, in seconds, beside the same job with cleanlab."""

from functools import partial

import numpy as np
import pyarrow.parquet as pq
import pytest
from cleanlab.filter import find_label_issues as reference
from measure import best, evict, figure, local_cluster, seconds, shape, write_parquet_parts
from scipy.special import softmax

import cl_fast


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("n_rows", "n_classes"), [(10_000_000, 10), (2_000_000, 100), (200_000, 1000)])
def test_overview(n_rows, n_classes, spark, rows, files, folder, timed, record):
    paths = files(rows(n_rows), n_classes)
    labels, probs = map(np.load, paths)
    logits, parts = np.log(probs), write_parquet_parts(folder, labels, probs)

    def cold(function):
        evict(paths)
        return seconds(function)

    def their_parquet():
        table = pq.read_table(parts)
        matrix = table["probs"].combine_chunks().flatten().to_numpy().reshape(-1, n_classes)
        reference(table["label"].to_numpy(), matrix, n_jobs=1)

    def pair(ours, theirs):
        return f"{figure(ours)} / {figure(theirs)}"

    row = {"input": shape(*probs.shape)}
    in_memory = timed(lambda: cl_fast.audit(labels, probs))
    row["memory"] = pair(in_memory, best(lambda: reference(labels, probs, n_jobs=1), False))
    from_disk = np.median([cold(lambda: cl_fast.audit(*paths)) for _ in range(3)])
    row["cold .npy"] = pair(from_disk, cold(lambda: reference(*map(np.load, paths), n_jobs=1)))
    row["Parquet"] = pair(best(lambda: cl_fast.audit(parts)), best(their_parquet, False))
    row["logits"] = pair(
        best(lambda: cl_fast.audit(labels, logits, logits=True)),
        best(lambda: reference(labels, softmax(logits, axis=1), n_jobs=1), False),
    )
    with local_cluster():
        row["Dask, .npy"] = best(lambda: cl_fast.dask.audit(*paths))
    row["Spark, Parquet paths"] = best(partial(cl_fast.spark.audit, parts))
    row["Spark DataFrame"] = min(seconds(lambda: cl_fast.spark.audit(spark.read.parquet(*parts))) for _ in range(2))
    record("Seconds: cl_fast / cleanlab", row)
