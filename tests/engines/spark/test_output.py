"""A result on Spark: annotated, scored, saved, reviewed and cleaned."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from spark_sessions import SPARK_MARKS

import cl_fast
from tests.engines.spark.shared import LABELS, TABLE, F, check, check_annotated, expected

pytestmark = SPARK_MARKS


def test_annotate_after_a_join_with_string_ids(spark):
    df = spark.createDataFrame(TABLE).withColumn("id", F.format_string("im%05d", "id"))
    notes = df.select("id", F.repeat(F.sha2("id", 512), 20).alias("notes"))
    result = cl_fast.spark.audit(df.join(notes.hint("merge"), "id"), "label", "probs", "id")
    annotated = result.annotate().drop("notes").toArrow()
    flagged = annotated.filter(annotated["is_label_issue"])
    assert len(annotated) == 6000
    assert sorted(flagged["id"].to_pylist()) == sorted(result.issues.toArrow()["id"].to_pylist())
    assert annotated["suggested_label"].null_count == 6000 - result.n_issues


def test_other_columns_may_be_anything(spark):
    odd = ["interval '1-2' year to month as a", "make_interval(1, 2, 3, 4) as b", "array(interval 3 month) as c"]
    df = spark.createDataFrame(TABLE).selectExpr("*", *odd, "1 as twice", "2 as twice")
    result = cl_fast.spark.audit(df, id_col="id")
    check_annotated(result, expected(id_col="id"))
    annotated = result.annotate()
    assert annotated.dtypes[:-3] == df.dtypes
    as_text = [f"cast({name} as string)" for name in "abc"]
    assert annotated.selectExpr(*as_text).first() == df.selectExpr(*as_text).first()
    with pytest.raises(cl_fast.InputError, match="named twice"):
        cl_fast.spark.audit(df, "twice")


@pytest.mark.parametrize("top", [0, None])
def test_executors_save_to_a_store(top, spark, url):
    cl_fast.spark.audit(spark.createDataFrame(TABLE), id_col="id", top=top).save(url("out"))
    assert cl_fast.load(url("out")).issues.to_pydict() == expected(id_col="id", top=top).issues.to_pydict()


@pytest.mark.parametrize("method", ["both", "posterior"])
def test_scores(method, spark, tmp_path):
    result = cl_fast.spark.audit(spark.createDataFrame(TABLE).repartition(3), id_col="id", method=method, scores=True)
    result.save(tmp_path)
    scores = expected(id_col="id", method=method, scores=True).scores
    for table in (result.scores.toArrow().sort_by("row"), cl_fast.load(tmp_path).scores):
        assert table.to_pydict() == {"row": list(range(6000)), "id": list(range(6000)), "score": scores.tolist()}
    assert np.array_equal(result.annotate().toArrow().sort_by("id")["label_score"], scores)


def test_a_parquet_file_from_audit_to_clean(spark, tmp_path):
    table = TABLE.append_column("path", pa.array([f"{row}.png" for row in range(6000)])).drop_columns("id")
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=1000)
    df, local = spark.read.parquet(str(path)), expected(table, id_col="path")
    for source in (path, df):
        result = cl_fast.spark.audit(source, "label", id_col="path", scores=True)
        assert [row.asDict() for row in result.issues.collect()] == local.issues.to_pylist()
        result.save(tmp_path / "out")
        assert cl_fast.load(tmp_path / "out").issues.to_pylist() == local.issues.to_pylist()
    flagged = result.annotate().where("is_label_issue").collect()
    assert sorted(row.path for row in flagged) == sorted(local.issues["id"].to_pylist())
    timed = df.withColumn("when", F.current_timestamp())
    for name, audited in (("by id", result), ("by position", expected(table))):
        cl_fast.clean(timed, audited, tmp_path / name, action="annotate")
        assert pq.read_table(tmp_path / name)["is_label_issue"].to_pylist().count(True) == local.n_issues
    assert cl_fast.clean(timed, result, tmp_path / "new", action="relabel").n_relabelled == local.n_issues
    columns = df.select("label", *(df["probs"][index].alias(f"p{index}") for index in range(6)))
    assert cl_fast.spark.audit(columns).n_issues == local.n_issues


@pytest.mark.parametrize("ids", ["id", "key", "files"])
def test_review_and_clean(ids, spark, tmp_path):
    table = TABLE.append_column("key", [[f"k{row}" for row in range(6000)]]).append_column(
        "half", [np.arange(6000) / 2]
    )
    options = {"id_col": "key" if ids == "key" else "id", "show_cols": ["key", "half"], "spot_check": 50}
    worst = expected(table, **options).issues["id"][:2].to_pylist()
    (tmp_path / "a.csv").write_text(f"id,verdict,label\n{worst[0]},keep\n{worst[1]},relabel,5\n")
    pq.write_table(table, tmp_path / "a.parquet")
    data = str(tmp_path / "a.parquet") if ids == "files" else spark.createDataFrame(table)
    data = data.repartition(3) if ids == "id" else data
    local, result = (
        expected(table, decisions=tmp_path / "a.csv", **options),
        cl_fast.spark.audit(data, decisions=tmp_path / "a.csv", **options),
    )
    check(result, local)
    assert result.spot_check.to_pylist() == local.spot_check.to_pylist()
    result.save(tmp_path / "saved")
    cl_fast.clean(table, local, tmp_path / "local", action="relabel")
    cl_fast.clean(data, result, tmp_path / "live", action="relabel", decisions=tmp_path / "a.csv")
    cl_fast.clean(tmp_path / "a.parquet", tmp_path / "saved", tmp_path / "loaded", action="relabel")
    labels = [pq.read_table(tmp_path / name).sort_by("id")["label"].to_pylist() for name in ("local", "live", "loaded")]
    assert labels[0] == labels[1] == labels[2] != LABELS.tolist()
