"""What a tool wrote, it reads back from the cleaned copy with the same schema. Spark's are in test_spark_clean.py."""

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from support import lib

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted

NAMES = ["cat", "dog, wild", "fox"]
LABELS, PROBS, _ = planted(600, 3)
WORDS = np.array(NAMES)[LABELS]
RESULT = cl_fast.audit(LABELS, PROBS, class_names=NAMES, scores=True)
KEPT = np.flatnonzero(~RESULT.mask)
RELABELLED = WORDS.copy()
RELABELLED[RESULT.issues["row"].to_numpy()] = RESULT.issues["suggested_label"].to_pylist()
TABLE = pa.table({"n": np.arange(600), "label": WORDS})
ADDED = ["is_label_issue", "label_score", "suggested_label", "sample_weight"]
each_action = pytest.mark.parametrize("action", ["drop", "relabel", "annotate"])


def clean(data, folder, action="drop", result=RESULT):
    cl_fast.clean(data, result, folder / "out", action=action, label_col="label")
    return folder / "out"


def edited(frame, action):
    """What a pandas frame should become, but for the added columns."""
    frame = frame.copy()
    if action == "relabel":
        frame.loc[:, "label"] = RELABELLED
    return frame.iloc[KEPT] if action == "drop" else frame


def pandas_frame():
    pd = lib("pandas")
    return pd.DataFrame(
        {
            "label": pd.Categorical(WORDS),
            "count": pd.array([None, *range(599)], "Int16"),
            "when": pd.date_range("2027-01-01", periods=600, tz="Europe/Paris"),
            "wait": pd.to_timedelta(np.arange(600), "s"),
            "month": pd.period_range("2000-01", periods=600, freq="M"),
            "span": pd.interval_range(0, 600),
            "text": pd.array([f"t{row}" for row in range(600)], "string"),
        }
    )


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


@each_action
@pytest.mark.parametrize("form", ["from_pandas", "named", "read_parquet", "files"])
def test_dask(form, action, tmp_path):
    dd, pd = lib("dask.dataframe"), lib("pandas")
    frame = pandas_frame().drop(columns=["month", "span"]).assign(note=[None] * 300 + ["x"] * 300)
    frame.index.name = "key" if form == "named" else None
    data = dd.from_pandas(frame, npartitions=3)
    if form in ("read_parquet", "files"):
        data.to_parquet(tmp_path / "data")
        data = dd.read_parquet(tmp_path / "data")
    out = clean(tmp_path / "data" if form == "files" else data, tmp_path, action)
    found, expected = dd.read_parquet(out).compute(), edited(data.compute(), action)
    if form == "from_pandas":
        found.index = expected.index
    pd.testing.assert_frame_equal(found[frame.columns], expected, check_index_type=False)
    assert len(lib("polars").read_parquet(out)) == len(expected)
    if action == "annotate":
        assert np.array_equal(found["label_score"], RESULT.scores)


@pytest.mark.slow
def test_a_dask_frame_is_cleaned_by_the_workers(tmp_path, monkeypatch):
    dd, distributed = lib("dask.dataframe"), lib("distributed")
    frame = TABLE.to_pandas()
    result = cl_fast.audit(frame, PROBS, class_names=NAMES, id_col="n")
    (tmp_path / "a.csv").write_text(f"id,verdict\n{KEPT[-1]},drop\n")
    monkeypatch.setattr(pq, "ParquetWriter", None)  # in this process
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**cluster):
        data = dd.from_pandas(frame, npartitions=4)
        cl_fast.clean(data, result, tmp_path / "out", action="drop", decisions=tmp_path / "a.csv")
        with pytest.raises(InputError, match="has the id"):
            cl_fast.clean(data.assign(n=data["n"] + 1), result, tmp_path / "refused")
    assert pq.read_table(tmp_path / "out")["n"].to_pylist() == KEPT[:-1].tolist()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "out"]


@pytest.mark.parametrize("names", [("data.arrow.0000", "data.arrow.0001"), ("a.arrow", "a.feather")])
def test_shards_get_distinct_names(names, tmp_path):
    for name, rows in zip(names, (TABLE[:300], TABLE[300:]), strict=True):
        pyarrow.feather.write_feather(rows, tmp_path / name)
    (tmp_path / "notes.txt").touch()
    assert pq.read_table(clean([tmp_path / name for name in names], tmp_path)).equals(TABLE.take(KEPT))


@pytest.mark.parametrize("form", ["hive", "row groups", "directory", "filename", "one folder"])
def test_partition_columns_stay(form, tmp_path):
    years = np.full(600, 2026) if form == "one folder" else 2025 + np.arange(600) // 300
    table = TABLE.append_column("year", pa.array(years, pa.int32()))
    flavor = {"directory": None, "filename": "filename"}.get(form, "hive")
    partitioning = ds.partitioning(table.select(["year"]).schema, flavor=flavor)
    options = {"format": "parquet", "partitioning": partitioning}
    ds.write_dataset(table, tmp_path / "data", max_rows_per_group=100, use_threads=False, **options)
    data = ds.dataset(tmp_path / "data", **options)
    if form == "row groups":
        fragments = [part for fragment in data.get_fragments() for part in fragment.split_by_row_group()]
        data = ds.FileSystemDataset(fragments, data.schema, data.format, data.filesystem)
    out = clean(data, tmp_path)
    assert ds.dataset(out, **options).to_table().equals(table.take(KEPT))
    assert pq.read_table(out)["year"].to_pylist() == years[KEPT].tolist()


@pytest.mark.parametrize("given", ["runs/lr=0.1/d.parquet", "runs/lr=0.1", "runs/lr=0.1/*.parquet"])
def test_a_folder_above_the_data_gives_no_column(given, tmp_path):
    (tmp_path / "runs" / "lr=0.1").mkdir(parents=True)
    pq.write_table(TABLE, tmp_path / "runs" / "lr=0.1" / "d.parquet")
    assert pq.read_table(clean(tmp_path / given, tmp_path)).equals(TABLE.take(KEPT))


def test_views_within_maps(tmp_path):
    def with_map(text):
        return TABLE.append_column("map", pa.array([[("a", "b")]] * 600, pa.map_(text, text)))

    assert pq.read_table(clean(with_map(pa.string_view()), tmp_path)).equals(with_map(pa.large_string()).take(KEPT))


@each_action
@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"price": "1,443"}, {}),
        ({"price": "1,443"}, {"sep": "\t"}),
        ({"price": 1.5}, {"sep": ";", "decimal": ","}),
        ({"price": 1.5}, {"sep": "\t", "decimal": ","}),
        ({}, {}),
    ],
    ids=str,
)
def test_pandas_reads_text_as_it_read_the_input(columns, options, action, tmp_path):
    pd = lib("pandas")
    pd.DataFrame({"label": WORDS, **columns}).to_csv(tmp_path / "a.csv", index=False, **options)
    frame = pd.read_csv(tmp_path / "a.csv", **options)
    found = pd.read_csv(clean(tmp_path / "a.csv", tmp_path, action) / "a.csv", **options)
    pd.testing.assert_frame_equal(found[frame.columns], edited(frame, action).reset_index(drop=True))
    if action == "annotate":
        np.testing.assert_allclose(found["sample_weight"], RESULT.class_weights[LABELS] * ~RESULT.mask)


@pytest.mark.parametrize(("line", "expected"), [("{n},0{label}\n", "0,03\n"), ("{n}, {label}.0\n", "0, 3.0\n")])
def test_a_class_that_no_row_has_is_spelt_like_the_others(line, expected, tmp_path):
    (tmp_path / "a.csv").write_text("n,label\n" + "".join(line.format(n=n, label=LABELS[n]) for n in range(600)))
    (tmp_path / "decisions.csv").write_text("row,label\n0,3\n")
    result = cl_fast.audit(LABELS, np.pad(PROBS, ((0, 0), (0, 1))))
    cl_fast.clean(tmp_path / "a.csv", result, tmp_path / "out", decisions=tmp_path / "decisions.csv")
    assert (tmp_path / "out" / "a.csv").read_text().splitlines(keepends=True)[1] == expected


def test_each_text_shard_keeps_its_own_spelling(tmp_path):
    (tmp_path / "data").mkdir()
    lines = {"a.csv": "{}, {}\n", "b.csv": "{},{}.0\n"}

    def text(name, labels):
        rows = range(300) if name == "a.csv" else range(300, 600)
        return "n,label\n" + "".join(lines[name].format(row, labels[row]) for row in rows)

    for name in lines:
        (tmp_path / "data" / name).write_text(text(name, LABELS))
    out = clean(tmp_path / "data", tmp_path, "relabel")
    for name in lines:
        assert (out / name).read_text() == text(name, [NAMES.index(word) for word in RELABELLED])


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
