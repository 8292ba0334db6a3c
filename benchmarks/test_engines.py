"""Dask beside the local run, and Spark beside a pass that does nothing."""

import tracemalloc

import numpy as np
import pyarrow.parquet as pq
import pytest
from measure import against, best, local_cluster, seconds, shape, write_parquet_parts

import cl_fast
from cl_fast._engines import cluster as cluster_passes

SHAPES = [(100_000_000, 10), (1_000_000, 1000)]
SPARK_SHAPES = [(10_000_000, 10), (1_500_000, 70), (200_000, 1000)]


def observed(function, monkeypatch):
    """The driver's peak of traced memory, the passes, and the most bytes that a task sent back."""
    sizes, finish = [], cluster_passes.finish

    def counting(partials, n_rows):
        partials = list(partials)
        sizes.append(max(map(len, partials)))
        return finish(partials, n_rows)

    with monkeypatch.context() as patch:
        patch.setattr(cluster_passes, "finish", counting)
        tracemalloc.start()
        function()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return {"driver MB": peak / 1e6, "passes": len(sizes), "kB from a task": f"{max(sizes) / 1e3:,.0f}"}


def with_a_tenth(whole, tenth):
    return whole | {"driver MB at N/10": tenth["driver MB"]}


@pytest.mark.parametrize(("n_rows", "n_classes"), SHAPES)
def test_dask(n_rows, n_classes, rows, files, timed, record, monkeypatch):
    pytest.importorskip("distributed")
    paths, tenth = files(rows(n_rows), n_classes), files(rows(n_rows) // 10, n_classes)
    expected, local = cl_fast.audit(*paths), best(lambda: cl_fast.audit(*paths))
    row = {"input": shape(rows(n_rows), n_classes), "local s": local}
    row["threads, over local"] = against(best(lambda: cl_fast.dask.audit(*paths)) / local, most=2)
    with local_cluster():
        assert np.array_equal(cl_fast.dask.audit(*paths).mask.compute(), expected.mask)
        tiny = files(5000, n_classes)
        row["fixed s"] = fixed = best(lambda: cl_fast.dask.audit(*tiny))
        row["LocalCluster"] = against((timed(lambda: cl_fast.dask.audit(*paths)) - fixed) / local, most=1.5)
        runs = (observed(lambda each=each: cl_fast.dask.audit(*each), monkeypatch) for each in (paths, tenth))
        record("Dask on files", row | with_a_tenth(*runs))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("n_rows", "n_classes"), SPARK_SHAPES)
def test_spark(n_rows, n_classes, spark, rows, files, folder, timed, record, monkeypatch):
    paths = files(rows(n_rows), n_classes)
    labels, probs = (np.load(path, mmap_mode="r") for path in paths)
    parts = write_parquet_parts(folder, labels, probs)
    df, tenth = spark.read.parquet(*parts), spark.read.parquet(parts[0])
    pq.write_table(pq.read_table(parts[0])[:5000], tiny := str(folder / "tiny.parquet"), 2500)
    cl_fast.spark.audit(tenth)  # the workers start, and load the kernels

    def idle_pass(df):
        return df.mapInArrow(lambda batches: (b.select([0])[:0] for b in batches), "label int").count()

    def less_fixed(function, whole, tiny):
        """Seconds without the engine's fixed cost, and that cost: the time on a tiny input."""
        fixed = min(seconds(lambda: function(tiny)) for _ in range(2))
        return min(seconds(lambda: function(whole)) for _ in range(2)) - fixed, fixed

    tiny_frame = spark.read.parquet(tiny)
    idle, _ = less_fixed(idle_pass, df, tiny_frame)
    on_frame, frame_fixed = less_fixed(cl_fast.spark.audit, df, tiny_frame)
    on_paths, paths_fixed = less_fixed(cl_fast.spark.audit, parts, tiny)
    local = timed(lambda: cl_fast.audit(parts), rounds=2)
    assert cl_fast.spark.audit(parts).class_pairs.equals(cl_fast.audit(*paths).class_pairs)
    row = {"input": shape(*probs.shape), "local s": local, "paths s": on_paths, "paths, fixed s": paths_fixed}
    row |= {"over local": against(on_paths / local, most=1.5), "DataFrame s": on_frame, "fixed s": frame_fixed}
    row |= {"over an idle mapInArrow": against(on_frame / idle, most=2)}
    record("Spark, local[*], from Parquet", row | observed(lambda: cl_fast.spark.audit(parts), monkeypatch))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("n_rows", "n_classes"), SHAPES)
def test_spark_on_npy(n_rows, n_classes, spark, rows, files, timed, record):
    paths, tiny = files(rows(n_rows), n_classes), files(5000, n_classes)
    local, fixed = timed(lambda: cl_fast.audit(*paths)), best(lambda: cl_fast.spark.audit(*tiny))
    row = {"input": shape(rows(n_rows), n_classes), "local s": local, "fixed s": fixed}
    ratio = (best(lambda: cl_fast.spark.audit(*paths)) - fixed) / local
    record("Spark, local[*], from .npy", row | {"over local": against(ratio, most=1.5)})
