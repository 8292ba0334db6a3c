"""The names and the partition columns of cleaned shards."""

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from tests.cleaning.named_rows import KEPT, TABLE, clean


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
