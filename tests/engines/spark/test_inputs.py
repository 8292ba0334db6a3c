"""Spark reads each form of input as one machine does, or refuses it."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from spark_sessions import SPARK_MARKS
from support import assert_close, members

import cl_fast
from cl_fast._synthetic import planted, planted_features
from tests.engines.spark.shared import LABELS, PROBS, TABLE, F, check, expected

pytestmark = SPARK_MARKS


def test_vectors_names_and_rows_without_ids(spark, tmp_path):
    from pyspark.ml.linalg import Vectors

    names = list("abcdef")
    vectors = [
        Vectors.dense(p) if row % 2 else Vectors.sparse(6, {i: p[i] for i in np.flatnonzero(p)})
        for row, p in enumerate(PROBS.tolist())
    ]
    rows = [(row / 2, names[label], vector) for row, (label, vector) in enumerate(zip(LABELS, vectors, strict=True))]
    df = spark.createDataFrame(rows, ["a.weight", "label", "probability"])
    result, local = cl_fast.spark.audit(df, class_names=names), cl_fast.audit(LABELS, PROBS, class_names=names)
    check(result, local)
    assert result.annotate().columns[:3] == df.columns
    assert np.array_equal(result.annotate().select("is_label_issue").toArrow()[0], local.mask)
    local.save(tmp_path)
    result.save(tmp_path)
    assert cl_fast.load(tmp_path).issues.to_pydict() == local.issues.to_pydict()
    assert not (tmp_path / "mask.npy").exists()


def test_errors_are_those_of_audit(spark):
    df = spark.createDataFrame(TABLE)
    with pytest.raises(cl_fast.InputError, match="1-based"):
        cl_fast.spark.audit(df.withColumn("label", F.col("label") + 1), id_col="id")
    with pytest.raises(cl_fast.InputError, match="label_col"):
        cl_fast.spark.audit(df.withColumnRenamed("label", "kind"))
    with pytest.raises(cl_fast.InputError, match="no rows"):
        cl_fast.spark.audit(df.limit(0), id_col="id")
    with pytest.raises(cl_fast.InputError, match="its own id"):
        cl_fast.spark.audit(df.withColumn("id", F.lit(1)), id_col="id")


def test_repeated_integer_ids_are_refused(spark):
    df = spark.createDataFrame(TABLE)
    for repeated in (df.withColumn("id", F.col("id") % 10), df.withColumn("id", F.col("id") % 3000)):
        with pytest.raises(cl_fast.InputError, match=r"id 0 is in .* its own id"):
            cl_fast.spark.audit(repeated, id_col="id", method="predicted_neq_given")


def test_misread_input_is_refused(spark):
    df = spark.createDataFrame(TABLE)
    with pytest.raises(cl_fast.InputError, match="Leave out logits"):
        cl_fast.spark.audit(df, id_col="id", logits=True)
    with pytest.raises(cl_fast.InputError, match="model's predictions"):
        cl_fast.spark.audit(df.withColumnRenamed("label", "prediction"), id_col="id")
    shifted = TABLE.set_column(1, "label", pa.array(np.r_[LABELS[:3000], np.roll(LABELS[3000:], 1)]))
    with pytest.raises(cl_fast.InputError, match=r"rows [23],\d+ to 5,999"):
        cl_fast.spark.audit(spark.createDataFrame(shifted), id_col="id")


def test_headings_with_a_prefix(spark):
    names = np.array(list("abcdef"))
    table = pa.table(
        {"id": TABLE["id"], "y": names[LABELS], **{f"p_{n}": p for n, p in zip(names, PROBS.T, strict=True)}}
    )
    check(cl_fast.spark.audit(spark.createDataFrame(table), id_col="id"), expected(table, id_col="id"))


@pytest.mark.parametrize("method", ["prune_by_noise_rate", "posterior"])
def test_paths_that_the_executors_open(method, spark, tmp_path, monkeypatch):
    monkeypatch.setattr("cl_fast._engines.spark.inputs.TASK_BYTES", 30_000)
    table = TABLE.set_column(0, "id", pa.array([f"im{row}" for row in range(6000)], pa.large_string()))
    for index, start in enumerate((0, 4000)):
        pq.write_table(table[start : start + 4000], tmp_path / f"{index}.parquet", row_group_size=700)
    result = cl_fast.spark.audit(tmp_path / "*.parquet", "label", id_col="id", method=method, scores=True)
    local = expected(table, id_col="id", method=method, scores=True)
    check(result, local)
    result.save(tmp_path / "out")
    assert np.array_equal(cl_fast.load(tmp_path / "out").scores["score"], local.scores)
    with pytest.raises(cl_fast.InputError, match="join `issues`"):
        result.annotate()


def test_npy_paths_and_their_errors(spark, tmp_path):
    labels, probs, _ = planted(5000, 100, accuracy=0.5)
    np.save(tmp_path / "labels.npy", labels)
    np.save(tmp_path / "logits.npy", np.log(probs))
    paths = str(tmp_path / "labels.npy"), str(tmp_path / "logits.npy")
    check(cl_fast.spark.audit(*paths, logits=True), cl_fast.audit(*paths, logits=True))
    with pytest.raises(cl_fast.InputError, match="log-probabilities"):
        cl_fast.spark.audit(paths[0], pred_probs=paths[1])


def test_features(spark, tmp_path):
    labels, features, _ = planted_features(6000, 16, 4)
    table = pa.table({"id": np.arange(6000), "label": np.array(list("abcd"))[labels], "e": list(features)})
    table = table.append_column("group", pa.array(np.arange(6000) // 3))
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=1000)
    for options in ({"fold_by": "group"}, {"seed": 3}):
        options |= {"label_col": "label", "features_col": "e", "id_col": "id"}
        local = cl_fast.audit(table, **options)
        assert_close(cl_fast.spark.audit(path, **options), local)
        result = cl_fast.spark.audit(spark.createDataFrame(table).repartition(3), **options)
        assert_close(result, local)
    flagged = {row.id for row in result.annotate().where("is_label_issue").collect()}
    assert flagged == {row.id for row in result.issues.collect()}
    df = spark.createDataFrame(table.drop_columns("group")).coalesce(1)
    failed = df.limit(9).withColumn("e", F.lit(None).cast("array<float>"))
    options = {"label_col": "label", "features_col": "e", "on_invalid": "skip", "check_alignment": False}
    assert cl_fast.spark.audit(df.union(failed), **options).n_skipped == 9
    with pytest.raises(cl_fast.InputError, match=r"ragged lists: .*\(3,\) and others \(16,\)"):
        cl_fast.spark.audit(df.union(df.withColumn("e", F.slice("e", 1, 3))), **options)
    assert len(flagged ^ set(local.issues["id"].to_pylist())) <= 2


def test_an_ensemble(spark, tmp_path):
    labels, (a, b), mean = members(4000, 5)
    local, table = cl_fast.audit(labels, mean), pa.table({"label": labels, "a": list(a), "b": list(b)})
    check(cl_fast.spark.audit(spark.createDataFrame(table), probs_col=cl_fast.Ensemble(["a", "b"], [3, 1])), local)
    paths = [str(tmp_path / f"{name}.npy") for name in ("labels", "a", "b")]
    for path, array in zip(paths, (labels, a, b), strict=True):
        np.save(path, array)
    check(cl_fast.spark.audit(paths[0], cl_fast.Ensemble(paths[1:], [3, 1])), local)
