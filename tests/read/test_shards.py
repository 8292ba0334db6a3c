"""Input in many files gives the result of the whole."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from support import assert_same, python

import cl_fast
from cl_fast._synthetic import planted
from tests.read.exact_rows import LABELS, PROBS, N, clean, lists


@pytest.mark.parametrize("how", ["list", "glob", "folder"])
def test_shards(how, tmp_path):
    for name, array, borders in (("probs", PROBS, [1, 1, *range(100, 1100, 100)]), ("labels", LABELS, [333, 334])):
        (tmp_path / name).mkdir()
        for index, shard in enumerate(np.split(array, borders), 1):
            np.save(tmp_path / name / f"part{index}.npy", shard.astype("f4") if index == 5 else shard)
    listed = [str(tmp_path / "probs" / f"part{index}.npy") for index in range(1, 14)]
    probs = {"list": listed, "glob": str(tmp_path / "probs" / "part*.npy"), "folder": tmp_path / "probs"}[how]
    assert_same(cl_fast.audit(tmp_path / "labels", probs), clean())


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.slow
def test_ten_thousand_shards_with_few_open_files(tmp_path):
    labels, probs, _ = planted(20_000, 5)
    for index in range(10_000):
        np.save(tmp_path / f"probs{index}.npy", probs[2 * index : 2 * index + 2])
        np.save(tmp_path / f"labels{index}.npy", labels[2 * index : 2 * index + 2])
    np.save(tmp_path / "whole.npy", probs)
    code = """
import resource, cl_fast
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
print(*(cl_fast.audit("labels*.npy", probs).issues["row"].to_numpy().sum() for probs in ("probs*.npy", "whole.npy")))
"""
    assert (
        python("-c", code, cwd=tmp_path).split() == [str(np.flatnonzero(cl_fast.audit(labels, probs).mask).sum())] * 2
    )


def test_datasets_and_other_file_systems(tmp_path):
    table = pa.table({"label": LABELS, "probs": lists(), "loss": PROBS[:, 0]})
    for index in range(12):
        pq.write_table(table[index * 100 : index * 100 + 100], tmp_path / f"part-{index:02}.parquet")
    (tmp_path / "_SUCCESS").touch()
    remote = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    for source in (tmp_path, pyarrow.dataset.dataset(tmp_path), pyarrow.dataset.dataset("", filesystem=remote)):
        assert_same(cl_fast.audit(source), clean())


def test_a_table_partitioned_by_label(tmp_path):
    pq.write_to_dataset(pa.table({"label": LABELS, "probs": lists(), "key": np.arange(N)}), tmp_path, ["label"])
    assert (
        sorted(cl_fast.audit(tmp_path, id_col="key").issues["id"].to_pylist()) == np.flatnonzero(clean().mask).tolist()
    )


def test_a_result_saved_among_the_shards_is_not_one(tmp_path):
    np.save(tmp_path / "part0.npy", PROBS)
    clean().save(tmp_path / "out")
    assert_same(cl_fast.audit(LABELS, tmp_path), clean())
