"""DataFrames with columns of any type, results that are coalesced, and odd settings."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from spark_sessions import SPARK_MARKS
from support import lib, tied

import cl_fast

F = pytest.importorskip("pyspark.sql.functions", reason="needs the extra 'spark'")
pytestmark = SPARK_MARKS


LABELS, PROBS = tied(3000, 6)
TABLE = pa.table({"n": np.arange(3000), "label": LABELS, "probs": pa.array(PROBS.tolist(), pa.list_(pa.float32()))})
LOCAL = cl_fast.audit(LABELS, PROBS, scores=True)
EVERY_TYPE = {
    "tinyint": "cast(n % 100 as tinyint)",
    "smallint": "cast(n as smallint)",
    "int": "cast(n as int)",
    "float": "cast(n as float)",
    "double": "cast(n / 3 as double)",
    "decimal": "cast(n / 4 as decimal(20, 2))",
    "boolean": "n % 2 = 0",
    "string": "if(n % 2 = 0, concat('text ', n), null)",
    "collated": "collate(cast(n as string), 'UTF8_LCASE')",
    "varchar": "cast(n as varchar(9))",
    "char": "cast(n as char(9))",
    "binary": "unhex('ff00')",
    "date": "date_add(date'2020-01-01', cast(n as int))",
    "timestamp": "timestamp_seconds(n)",
    "timestamp_ntz": "cast(timestamp_seconds(n) as timestamp_ntz)",
    "time": "make_time(n % 24, 0, 0)",
    "day_time": "make_dt_interval(cast(n as int))",
    "year_month": "make_ym_interval(cast(n as int))",
    "calendar": "make_interval(0, 1, 0, cast(n as int))",
    "void": "null",
    "array": "array(timestamp_seconds(n), null)",
    "map": "map('a', n)",
    "struct": "named_struct('at', timestamp_seconds(n), 'span', make_ym_interval(1), 'more', array(n))",
    "variant": "parse_json(concat('{\"n\": ', n, '}'))",
    "geometry": "st_geomfromwkb(unhex('0101000000000000000000F03F0000000000000040'))",
    "geography": "st_geogfromwkb(unhex('0101000000000000000000F03F0000000000000040'))",
}


@pytest.fixture
def every_type(spark):
    spark.conf.set("spark.sql.timeType.enabled", "true")
    df = spark.createDataFrame(TABLE).withColumns({f"a {name}": F.expr(sql) for name, sql in EVERY_TYPE.items()})
    return df.withColumn("a vector", lib("pyspark.ml.functions").array_to_vector("probs"))


def test_unused_columns_of_every_type(every_type):
    result = cl_fast.spark.audit(every_type, "label", "probs")
    assert result.issues.toArrow().to_pydict() == LOCAL.issues.to_pydict()
    annotated = result.annotate()
    assert annotated.dtypes[:-3] == every_type.dtypes
    as_text = [F.col(name).cast("string") for name in every_type.columns if "geo" not in name]
    assert annotated.select(as_text).collect() == every_type.select(as_text).collect()
    assert np.array_equal(annotated.select("is_label_issue").toArrow()[0], LOCAL.mask)


def test_shown_columns_of_every_type(every_type, tmp_path):
    shown = every_type.columns[3:]
    result = cl_fast.spark.audit(every_type, "LABEL", "probs", "N", show_cols=shown, spot_check=30)
    issues = result.issues.toArrow()
    rows = issues["row"].to_pylist()
    assert rows == LOCAL.issues["row"].to_pylist()
    assert issues["a int"].to_pylist() == rows
    assert [each.timestamp() for each in issues["a timestamp"].to_pylist()] == rows
    assert issues["a variant"].to_pylist() == [f'{{"n":{row}}}' for row in rows]
    result.save(tmp_path / "out")
    loaded = cl_fast.load(tmp_path / "out")
    assert set(shown) < set(loaded.issues.column_names)
    assert f"  {rows[0]}: {rows[0] % 100} | " in str(loaded)
    lib("jinja2")
    loaded.report(tmp_path / "report.html")
    storable = every_type.drop("a calendar", "a void")  # which Parquet has no type for
    assert cl_fast.clean(storable, result, tmp_path / "cleaned").n_dropped == len(rows)


def test_results_can_be_coalesced_and_united(spark):
    df = spark.createDataFrame(TABLE)
    result = cl_fast.spark.audit(df, "label", "probs", scores=True, show_cols="n")
    assert np.array_equal(result.scores.coalesce(1).toArrow()["score"], LOCAL.scores)
    assert np.array_equal(result.scores.union(result.scores).toArrow()["row"], np.tile(np.arange(3000), 2))
    for annotated in (result.annotate().coalesce(1), result.annotate().where("n < 0").union(result.annotate())):
        assert np.array_equal(annotated.toArrow()["is_label_issue"], LOCAL.mask)
    halves = df.where("n < 1000").union(df.where("n >= 1000")).coalesce(3)
    assert cl_fast.spark.audit(halves, "label", "probs").issues.toArrow().to_pydict() == LOCAL.issues.to_pydict()


def test_settings_that_cannot_be_read(spark, tmp_path, monkeypatch):
    get = type(spark.conf).get

    def refuse(conf, name, *default):
        if not name.startswith("spark.sql."):
            raise lib("pyspark.errors").AnalysisException("[CONFIG_NOT_AVAILABLE]")
        return get(conf, name, *default)

    pq.write_table(TABLE, path := str(tmp_path / "a.parquet"))
    monkeypatch.setattr(type(spark.conf), "get", refuse)
    assert cl_fast.spark.audit(path, "label").n_issues == LOCAL.n_issues
