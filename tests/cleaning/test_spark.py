"""Spark reads the cleaned copy of its files and of its DataFrames as it read the data."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from spark_sessions import SPARK_MARKS

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted, planted_tags

F = pytest.importorskip("pyspark.sql.functions", reason="needs the extra 'spark'")
pytestmark = SPARK_MARKS

NAMES = ["cat", "dog", "fox"]
LABELS, PROBS, _ = planted(900, 3)
TABLE = pa.table(
    {"id": np.arange(900), "key": [f"k{row}" for row in range(900)], "the.label": np.array(NAMES)[LABELS], "y": LABELS}
)
OPTIONS = {"class_names": NAMES, "label_col": "the.label"}
RESULT = cl_fast.audit(TABLE, PROBS, id_col="id", **OPTIONS)
TYPES = {
    "months": "INTERVAL '1-2' YEAR TO MONTH",
    "hours": "INTERVAL '1 02:03' DAY TO MINUTE",
    "instant": "TIMESTAMP '2027-01-01 10:00:00'",
    "far": "named_struct('until', TIMESTAMP '9999-12-31 00:00:00')",
    "local": "TIMESTAMP_NTZ '2027-01-01 10:00:00'",
    "price": "CAST(id AS DECIMAL(9, 2))",
    "map": "map('a', array(CAST(y AS TINYINT)))",
}


def frame_of(spark, **more):
    from pyspark.ml.functions import array_to_vector

    df = spark.createDataFrame(TABLE).withColumns({name: F.expr(text) for name, text in (TYPES | more).items()})
    return df.withColumn("features", array_to_vector(F.array(F.col("y") * 1.0))).withMetadata("y", {"a": 1})


def as_text(df, names):
    return df.orderBy("id").select(*(F.col(f"`{name}`").cast("string") for name in names)).collect()


def assert_read_back(spark, df, out, action):
    found = spark.read.parquet(str(out))
    assert [(each.name, each.dataType.simpleString(), each.metadata) for each in found.schema][: len(df.columns)] == [
        (each.name, each.dataType.simpleString(), each.metadata) for each in df.schema
    ]
    assert len(found.columns) == len(df.columns) + 4 * (action == "annotate")
    kept = df.where(~F.col("id").isin(RESULT.issues["id"].to_pylist())) if action == "drop" else df
    assert as_text(found, df.columns) == as_text(kept, df.columns)
    return found


@pytest.mark.parametrize(("action", "codec"), [("drop", "lz4"), ("annotate", "snappy")])
def test_files(action, codec, spark, tmp_path):
    df = frame_of(spark)
    df.where("id < 0").coalesce(1).write.parquet(str(tmp_path / "none"), compression=codec)
    df.coalesce(1).write.parquet(str(tmp_path / "data"), compression=codec)
    next((tmp_path / "none").glob("*.parquet")).rename(tmp_path / "data" / "a.parquet")
    cl_fast.clean(tmp_path / "data", RESULT, tmp_path / "out", action=action)
    assert_read_back(spark, df, tmp_path / "out", action)


@pytest.mark.parametrize("form", ["files", "frame"])
def test_variants(form, spark, tmp_path):
    df = frame_of(spark, variant="""parse_json('{"a": [1, "b"]}')""").coalesce(1)
    df.write.parquet(str(tmp_path / "data"))
    cl_fast.clean(df if form == "frame" else tmp_path / "data", RESULT, tmp_path / "out", action="annotate")
    found = assert_read_back(spark, df, tmp_path / "out", "annotate")
    pytest.importorskip("pyspark.ml.classification").LogisticRegression(
        labelCol="y", weightCol="sample_weight", maxIter=1
    ).fit(found)


@pytest.mark.parametrize(
    ("action", "options"),
    [
        ("drop", {}),
        ("relabel", {"id_col": "key"}),
        ("annotate", {"id_col": "key", "show_cols": "y"}),
        ("annotate", {"id_col": "id", "scores": True}),
    ],
    ids=str,
)
def test_a_frame_gives_what_a_table_gives(action, options, spark, tmp_path, monkeypatch):
    result = cl_fast.audit(TABLE, PROBS, **OPTIONS, **options)
    name = options.get("id_col")
    rows = [*result.issues["row"].to_pylist()[:2], *np.flatnonzero(~result.mask)[-2:].tolist()]
    subjects = TABLE[name].take(rows).to_pylist() if name else rows
    lines = map(
        "{},{}\n".format, subjects, ["keep,", "drop,", "drop,", f"relabel,{NAMES[LABELS[rows[3]] - 1]}"], strict=True
    )
    (tmp_path / "a.csv").write_text(f"{'id' if name else 'row'},verdict,label\n" + "".join(lines))
    settings = {"action": action, "decisions": tmp_path / "a.csv"}
    local = cl_fast.clean(TABLE, result, tmp_path / "local", **settings)

    df = spark.createDataFrame(TABLE)
    df = df.repartition(3, "y") if name == "key" else df.repartitionByRange(3, "id").sortWithinPartitions("id")
    monkeypatch.setattr(type(df), "toLocalIterator", None)
    cleaned = cl_fast.clean(df, result, tmp_path / "a [b]", **settings)
    found = pq.read_table(tmp_path / "a [b]")
    assert (found.sort_by("id") if name == "key" else found).to_pylist() == pq.read_table(
        tmp_path / "local"
    ).to_pylist()
    assert str(cleaned).splitlines()[1:] == str(local).splitlines()[1:]


def test_rows_of_tags(spark, tmp_path):
    tags, probs, _ = planted_tags(900, 5)
    table = pa.table({"id": np.arange(900), "tags": [np.flatnonzero(row).tolist() for row in tags]})
    result = cl_fast.audit(table, probs, task="multilabel", label_col="tags", id_col="id")
    cl_fast.clean(spark.createDataFrame(table), result, tmp_path / "out")
    assert sorted(pq.read_table(tmp_path / "out")["id"].to_pylist()) == np.flatnonzero(~result.mask.any(1)).tolist()


def test_other_rows_are_refused(spark, tmp_path):
    df = spark.createDataFrame(TABLE)
    for other, message in (
        (df.where("id > 0"), "899 rows"),
        (df.withColumn("id", F.col("id") + 5000), "not every flagged"),
        (df.withColumn("id", 899 - F.col("id")), "no longer has the label"),
    ):
        with pytest.raises(InputError, match=message):
            cl_fast.clean(other, RESULT, tmp_path / "out")
    assert list(tmp_path.iterdir()) == []
    df.coalesce(1).write.parquet(str(tmp_path / "the data"))
    with pytest.raises(InputError, match="inside the data"):
        cl_fast.clean(spark.read.parquet(str(tmp_path / "the data")), RESULT, tmp_path / "the data" / "out")


def test_ids_that_spark_read_as_numbers(spark, tmp_path):
    result = cl_fast.audit(
        TABLE.set_column(0, "id", [[f"{row:05}" for row in range(900)]]), PROBS, id_col="id", **OPTIONS
    )
    assert cl_fast.clean(spark.createDataFrame(TABLE), result, tmp_path / "out").n_dropped == result.n_issues


def test_repeated_ids_are_matched_by_position(spark, tmp_path):
    table = TABLE.set_column(0, "id", [np.arange(900) // 2])
    result = cl_fast.audit(table, PROBS, id_col="id", **OPTIONS)
    cl_fast.clean(spark.createDataFrame(table), result, tmp_path / "out")
    assert pq.read_table(tmp_path / "out").to_pylist() == table.filter(~result.mask).to_pylist()
