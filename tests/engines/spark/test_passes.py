"""Spark's passes over any partitions, and the scratch files that it keeps between them."""

import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from spark_sessions import SPARK_MARKS
from support import METHODS, lib

import cl_fast
from cl_fast._synthetic import planted
from tests.engines.spark.shared import LAYOUTS, TABLE, check, check_annotated, expected

SparkEngine = pytest.importorskip("cl_fast._engines.spark.engine").SparkEngine
pytestmark = SPARK_MARKS


@pytest.mark.parametrize(
    ("index", "settings"), list(enumerate([*({"method": method} for method in METHODS), {"threshold": 90}])), ids=str
)
def test_methods_and_partitions(index, settings, spark):
    df = LAYOUTS[index % 3](spark.createDataFrame(TABLE))
    check(cl_fast.spark.audit(df, "label", "probs", "id", **settings), expected(id_col="id", **settings))


def test_many_partitions_merge_as_a_tree(spark):
    result = cl_fast.spark.audit(spark.createDataFrame(TABLE).repartition(10), id_col="id", method="confident_learning")
    check_annotated(result, expected(id_col="id", method="confident_learning"))


def test_partitions_that_differ_between_passes(spark):
    def shuffled(batches):
        for batch in batches:
            yield batch.take(np.random.default_rng().permutation(len(batch)))

    df = spark.createDataFrame(TABLE)
    df = df.mapInArrow(shuffled, df.schema)
    check_annotated(cl_fast.spark.audit(df, id_col="id"), expected(id_col="id"))
    result = cl_fast.spark.audit(df, "label")
    assert result.classes["estimated_errors"].equals(expected(id_col="id").classes["estimated_errors"])
    with pytest.raises(Exception, match="differed between"):
        result.annotate().collect()
    spark.catalog.clearCache()
    with pytest.raises(Exception, match="differed between"):
        result.issues.collect()


def test_partitions_of_nulls_or_of_another_width(spark, tmp_path):
    def with_partition(probs):
        pq.write_table(TABLE.drop_columns("id"), tmp_path / "a.parquet")
        pq.write_table(
            pa.table({"label": [0] * 5, "probs": pa.array([probs] * 5, TABLE["probs"].type)}), tmp_path / "b.parquet"
        )
        return spark.read.parquet(str(tmp_path / "a.parquet")).union(spark.read.parquet(str(tmp_path / "b.parquet")))

    result = cl_fast.spark.audit(with_partition(None), on_invalid="skip")
    assert (result.n_issues, result.n_skipped) == (expected(id_col="id").n_issues, 5)
    with pytest.raises(cl_fast.InputError, match=r"6 classes.*\(5, 2\)|ragged"):
        cl_fast.spark.audit(with_partition([0.5, 0.5]))


def test_a_digest_that_cannot_be_made_again_drops_no_issue(spark):
    """The last digest is lost, and is made again from the first, whose scratch files are gone."""
    before = scratch_folders(spark)
    result = cl_fast.spark.audit(spark.createDataFrame(TABLE), id_col="id", method="confident_learning")
    for folder in scratch_folders(spark) - before:
        shutil.rmtree(folder)
    assert result.issues.count() == result.n_issues
    context = spark.sparkContext._jsc
    context.getPersistentRDDs()[max(context.getPersistentRDDs())].unpersist(True)
    with pytest.raises(Exception, match="Audit again"):
        result.issues.count()


@pytest.mark.parametrize(("n_classes", "accuracy"), [(10, 0.94), (100, 0.94), (100, 0.3)])
def test_a_dataframe_crosses_once(n_classes, accuracy, spark, tmp_path, monkeypatch):
    """Every pass reads the digest, though a weak model's flat rows have none."""
    labels, probs, _ = planted(20_000, n_classes, accuracy=accuracy)
    table = pa.table({"label": labels, "probs": pa.array(list(probs), pa.list_(pa.float32()))})
    log, jobs, run = str(tmp_path / "rows"), [], SparkEngine._run

    def logged(batches):
        for batch in batches:
            with open(log, "a") as file:
                print(len(batch), file=file)
            yield batch

    def counted(engine, packs, *arguments):
        jobs.append(packs is engine.input)
        return run(engine, packs, *arguments)

    monkeypatch.setattr(SparkEngine, "_run", counted)
    df = spark.createDataFrame(table)
    check(cl_fast.spark.audit(df.mapInArrow(logged, df.schema)), expected(table))
    assert np.loadtxt(log).sum() == 20_000
    if accuracy > 0.9:
        assert not any(jobs)
    if n_classes == 10:
        assert len(jobs) == 4


def scratch_folders(spark):
    def listed(batches):
        for _ in batches:
            names = [str(each) for each in Path(os.environ["SPARK_LOCAL_DIRS"].partition(",")[0]).glob("cl_fast-*")]
            yield pa.record_batch({"name": pa.array(names, pa.string())})

    listed.__module__ = "__main__"
    return {row.name for row in spark.range(0, 1, 1, 1).mapInArrow(listed, "name string").collect()}


@pytest.mark.parametrize("as_frame", [False, True])
def test_scratch_files_can_be_lost_and_are_removed(as_frame, spark, tmp_path, monkeypatch):
    """As when every task runs on another executor than the one before."""
    labels, probs, _ = planted(5000, 100)
    table = pa.table({"label": labels, "probs": pa.array(list(probs), pa.list_(pa.float32()))})
    pq.write_table(table, path := str(tmp_path / "a.parquet"), row_group_size=1000)
    source, before, run = spark.read.parquet(path) if as_frame else path, scratch_folders(spark), SparkEngine._run
    check(cl_fast.spark.audit(source), expected(table))
    [folder] = scratch_folders(spark) - before
    gc.collect()

    def losing(engine, *arguments):
        for each in scratch_folders(spark) - {folder}:
            shutil.rmtree(each)
        return run(engine, *arguments)

    monkeypatch.setattr(SparkEngine, "_run", losing)
    check(cl_fast.spark.audit(source), expected(table))
    assert not os.path.exists(folder)


def test_the_audit_runs_where_persist_is_refused(spark, monkeypatch):
    def refuse(*_):
        raise lib("pyspark.errors").AnalysisException("PERSIST TABLE is not supported on serverless compute.")

    df = spark.createDataFrame(TABLE)
    monkeypatch.setattr(type(df), "persist", refuse)
    check(cl_fast.spark.audit(df, id_col="id"), expected(id_col="id"))
