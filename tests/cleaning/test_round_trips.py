"""What a tool wrote, it reads back from the cleaned copy with the same schema. Spark's are in test_spark.py."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import lib

import cl_fast
from cl_fast import InputError
from tests.cleaning.named_rows import (
    KEPT,
    LABELS,
    NAMES,
    PROBS,
    RELABELLED,
    RESULT,
    TABLE,
    WORDS,
    clean,
    each_action,
    edited,
    pandas_frame,
)

ADDED = ["is_label_issue", "label_score", "suggested_label", "sample_weight"]


@each_action
@pytest.mark.parametrize("index", ["continued", "restarted", "named", "shifted", "text"])
def test_pandas_shards(index, action, tmp_path):
    pd = lib("pandas")
    frame = pandas_frame()
    indexes = {
        "named": pd.RangeIndex(600, name="key"),
        "shifted": pd.RangeIndex(50, 650),
        "text": frame["text"].tolist(),
    }
    frame.index = indexes.get(index, frame.index)
    (tmp_path / "data").mkdir()
    for start in (0, 200, 400):
        shard = frame.iloc[start : start + 200]
        (shard.reset_index(drop=True) if index == "restarted" else shard).to_parquet(tmp_path / f"data/{start}.parquet")
    out = clean(tmp_path / "data", tmp_path, action)
    found = pd.concat(map(pd.read_parquet, sorted(out.iterdir())))
    expected = edited(frame, action)
    if index in ("continued", "restarted"):
        found.index = expected.index
        assert lib("polars").scan_parquet(out).collect_schema().names()[:8] == [*frame, *ADDED[: action == "annotate"]]
    pd.testing.assert_frame_equal(found[frame.columns], expected, check_index_type=False)
    assert len({pq.read_schema(path).remove_metadata() for path in out.iterdir()}) == 1


@each_action
@pytest.mark.parametrize("form", ["parquet", "arrow", "frame"])
def test_polars(form, action, tmp_path):
    pl = lib("polars")
    frame = pl.DataFrame({"n": range(600), "label": pl.Series(WORDS, dtype=pl.Enum(NAMES))}).with_columns(
        kind=pl.col("label").cast(pl.String).cast(pl.Categorical),
        pair=pl.struct(a=pl.col("n").cast(pl.UInt8, strict=False), b=pl.col("n").cast(pl.String)),
        fixed=pl.concat_list(pl.col("n").cast(pl.String), pl.lit("x")).list.to_array(2),
        price=pl.col("n").cast(pl.Decimal(10, 2)),
        when=pl.col("n").cast(pl.Datetime("ns", "UTC")),
        time=pl.col("n").cast(pl.Time),
        wait=pl.col("n").cast(pl.Duration("ms")),
    )
    frame.write_parquet(tmp_path / "parquet")
    frame.write_ipc(tmp_path / "arrow")
    [copy] = clean(frame if form == "frame" else tmp_path / form, tmp_path, action).iterdir()
    found = pl.read_parquet(copy).select(frame.columns)
    expected = frame.with_columns(label=pl.Series(RELABELLED if action == "relabel" else WORDS, dtype=pl.Enum(NAMES)))
    assert found.schema == frame.schema
    assert found.equals(expected[KEPT] if action == "drop" else expected)


DUCKDB_COLUMNS = """(n % 9)::UTINYINT AS tiny, n::DECIMAL(9, 2) AS price, n::DECIMAL(30, 2) AS big, uuid() AS uuid,
    [n, NULL] AS list, {'a': n} AS struct, MAP {'k': n} AS map, DATE '2027-01-01' AS day, TIME '10:00' AS time,
    now() AS now, TIMESTAMP_NS '2027-01-01' AS ns, '{"a": 1}'::JSON AS json, 'x'::BLOB AS blob,
    'a'::ENUM('a', 'b') AS enum"""


def written_by_duckdb(columns, folder):
    database = lib("duckdb").connect()
    database.register("rows", TABLE)
    database.sql(f"COPY (SELECT *, {columns} FROM rows) TO '{folder}/a.parquet'")
    return database


@each_action
@pytest.mark.parametrize("columns", [DUCKDB_COLUMNS, "TIMETZ '10:00:00+00' AS x"], ids=["usual", "timetz"])
def test_duckdb(columns, action, tmp_path):
    database = written_by_duckdb(columns, tmp_path)
    out = clean(tmp_path / "a.parquet", tmp_path, action)
    before, after = (database.read_parquet(str(folder / "a.parquet")) for folder in (tmp_path, out))
    assert after.types[: len(before.types)] == before.types
    others = ", ".join(f'"{name}"' for name in before.columns if name != "label")
    assert after.select(others).except_(before.select(others)).fetchall() == []


@each_action
@pytest.mark.parametrize("column", ["INTERVAL 3 DAY AS x", "{'a': 1}::VARIANT AS x"], ids=["interval", "variant"])
def test_a_duckdb_type_that_the_copy_would_lose_is_refused(column, action, tmp_path):
    written_by_duckdb(column, tmp_path)
    with pytest.raises(InputError, match="could not keep"):
        clean(tmp_path / "a.parquet", tmp_path, action)
    assert [path.name for path in tmp_path.iterdir()] == ["a.parquet"]


@each_action
@pytest.mark.parametrize("form", ["dataset", "saved", "parquet"])
def test_hugging_face(form, action, tmp_path):
    datasets = lib("datasets")
    features = datasets.Features({"label": datasets.ClassLabel(names=NAMES), "words": [datasets.Value("string")]})
    dataset = datasets.Dataset.from_dict({"label": LABELS, "words": [["a"]] * 600}, features)
    dataset.save_to_disk(tmp_path / "saved", num_shards=3)
    dataset.to_parquet(tmp_path / "parquet" / "a.parquet")
    out = clean(dataset if form == "dataset" else tmp_path / form, tmp_path, action)
    found = datasets.Dataset.from_parquet(sorted(map(str, out.iterdir())), cache_dir=str(tmp_path / "cache"))
    assert {name: found.features[name] for name in features} == dataset.features
    expected = {"drop": WORDS[KEPT], "relabel": RELABELLED, "annotate": WORDS}[action]
    assert [NAMES[label] for label in found["label"]] == expected.tolist()


def test_views_within_maps(tmp_path):
    def with_map(text):
        return TABLE.append_column("map", pa.array([[("a", "b")]] * 600, pa.map_(text, text)))

    assert pq.read_table(clean(with_map(pa.string_view()), tmp_path)).equals(with_map(pa.large_string()).take(KEPT))


def test_a_class_outside_a_polars_enum_is_refused(tmp_path):
    pl = lib("polars")
    result = cl_fast.audit(LABELS, np.pad(PROBS, ((0, 0), (0, 1))), class_names=[*NAMES, "owl"])
    (tmp_path / "a.csv").write_text("row,label\n0,owl\n")
    frame = pl.DataFrame({"label": pl.Series(WORDS, dtype=pl.Enum(NAMES))})
    with pytest.raises(InputError, match="no value 'owl'"):
        cl_fast.clean(frame, result, tmp_path / "out", decisions=tmp_path / "a.csv")


@pytest.mark.filterwarnings("ignore")
def test_pandas_reads_added_columns_beside_numbered_ones(tmp_path):
    pd = lib("pandas")
    cl_fast.clean(pd.DataFrame({0: WORDS, 1: 0.5}), RESULT, tmp_path / "out", action="annotate", label_col="0")
    assert list(pd.read_parquet(tmp_path / "out")) == ["0", "1", *ADDED]


@pytest.mark.parametrize("n_plain", [0, 100])
def test_pandas_shards_with_and_without_an_index(n_plain, tmp_path):
    pd = lib("pandas")
    frame = TABLE.to_pandas().rename_axis("key")
    (tmp_path / "data").mkdir()
    frame[:n_plain].to_parquet(tmp_path / "data" / "a.parquet", index=False)
    frame[n_plain:].to_parquet(tmp_path / "data" / "b.parquet")
    pd.DataFrame().to_parquet(tmp_path / "data" / "c.parquet")
    out = clean(tmp_path / "data", tmp_path)
    assert pq.read_schema(out / "a.parquet").names == pq.read_schema(out / "b.parquet").names
