"""Only the live rows are read from a folder that also holds dead ones, or it is refused."""

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.feather
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from support import assert_same, lib

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted
from tests.describe.scored_rows import LABELS, PROBS, TABLE, clean


def test_a_delta_table(tmp_path):
    deltalake = lib("deltalake")
    for _ in range(2):
        deltalake.write_deltalake(tmp_path / "t", TABLE, mode="overwrite")
    remote = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    listed = [tmp_path, tmp_path / "t", tmp_path / "t" / "*.parquet", ds.dataset(tmp_path / "t")]
    for source in (*listed, ds.dataset("t", filesystem=remote)):
        with pytest.raises(InputError, match=r"Delta.*to_pyarrow_dataset"):
            cl_fast.audit(source)
    table = deltalake.DeltaTable(tmp_path / "t")
    for source in (table.to_pyarrow_dataset(), table.file_uris()):
        assert_same(cl_fast.audit(source), clean())


def test_an_iceberg_table(tmp_path):
    for name in ("metadata", "data/day=1"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "metadata" / "00001-a.metadata.json").touch()
    pq.write_table(TABLE, tmp_path / "data" / "day=1" / "a.parquet")
    for source in (tmp_path, tmp_path / "data"):
        with pytest.raises(InputError, match="Iceberg"):
            cl_fast.audit(source)


def test_hugging_face_caches_are_passed_over(tmp_path):
    for name in ("data-00000-of-00001.arrow", "cache-5c1b7a.arrow"):
        pyarrow.feather.write_feather(TABLE, tmp_path / name)
    for source in (
        tmp_path,
        tmp_path / "*.arrow",
        ds.dataset(tmp_path, format="arrow"),
        tmp_path / "cache-5c1b7a.arrow",
    ):
        assert_same(cl_fast.audit(source), clean())


def test_fragments_that_cover_some_row_groups(tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet", row_group_size=200)
    whole = ds.dataset(tmp_path / "a.parquet")
    [file] = whole.get_fragments()
    fragments = [file.subset(row_group_ids=[4, 5]), file.subset(row_group_ids=[0, 2])]
    rows = np.r_[800:1200, :200, 400:600]
    result = cl_fast.audit(ds.FileSystemDataset(fragments, whole.schema, whole.format, whole.filesystem))
    assert_same(result, cl_fast.audit(LABELS[rows], PROBS[rows]))


@pytest.mark.parametrize("log", ["_spark_metadata/0", "day=1/_committed_123"])
def test_a_folder_whose_log_names_the_live_files_is_refused(log, tmp_path):
    labels, probs, _ = planted(2000, 4)
    table = pa.table({"label": labels, "probs": list(probs)})
    expected = cl_fast.audit(labels, probs).mask
    (tmp_path / "day=1").mkdir()
    (tmp_path / log).parent.mkdir(exist_ok=True)
    (tmp_path / log).write_text("v1")
    paths = [tmp_path / "day=1" / f"part-0000{index}.parquet" for index in range(2)]
    for path in paths:
        pq.write_table(table, path)
        path.with_suffix(".csv").write_text("label\n0\n1\n")
    for data in (tmp_path, f"{tmp_path}/*/*.parquet", f"{tmp_path}/*/*.csv", ds.dataset(paths)):
        with pytest.raises(InputError, match=r"superseded or deleted.*spark\.read"):
            cl_fast.audit(data, probs)
    assert np.array_equal(cl_fast.audit(paths[0]).mask, expected)
